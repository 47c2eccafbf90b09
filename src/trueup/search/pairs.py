"""Leaks that show only between columns: the gap between two dates, or between two figures that should agree."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice, permutations, product

import numpy as np

from trueup.data.features import Category, Feature, Features, Number
from trueup.search.stepwise import correlations
from trueup.stats.arrays import Floats, Index, Labels

_MOST_DATES = 8
_MOST_CLOSE_PAIRS = 60
_MOST_RATIO_COLUMNS = 15
_CLOSE = 0.7
_MONTH_NAMES = "january,february,march,april,may,june,july,august,september,october,november,december"
_MONTHS = {name[:size]: month for month, name in enumerate(_MONTH_NAMES.split(","), 1) for size in (3, None)}


@dataclass(frozen=True)
class Gap:
    """A derived column. The first of `columns` is the one most likely to have been set late."""

    columns: tuple[str, ...]
    text: str
    values: Floats


def gaps(features: Features, y: Labels, rows: Index) -> Iterator[Gap]:
    """The gaps worth trying, for all rows, chosen and fitted on `rows` alone."""
    dates = [column for column in features.numbers if column.is_date][:_MOST_DATES]
    for pair in combinations(dates, 2):
        early, late = sorted(pair, key=lambda column: np.nan_to_num(_median(column.values[rows])))
        yield Gap((late.name, early.name), f"minus `{early.name}`", late.values - early.values)
    if dates:
        for parts, days in islice(_assembled_dates(features, features[rows]), 4):
            text = "minus the date in " + ", ".join(f"`{part}`" for part in parts)
            yield from (Gap((date.name, *parts), text, date.values - days) for date in dates)
    # Figures that move together in the commoner class, such as a start date and a tenure, and part in the other.
    usual = rows[y[rows] == np.bincount(y[rows]).argmax()]
    for first, second, values, other in _close_pairs(features, usual):
        known = usual[~np.isnan(values[usual] + other[usual])]
        if len(known) >= 20 and np.ptp(other[known]):
            slope = np.polyfit(other[known] - other[known].mean(), values[known], 1)[0]
            text = "set against " + " / ".join(f"`{name}`" for name in second)
            yield Gap((first, *second), text, values - slope * other)


def gaps_from(clock: Number, features: Features) -> Iterator[Gap]:
    """Each column in the clock's own units, less the row's time: a last visit that stops at the outcome shows so."""
    first, last = clock.values.min(), clock.values.max()
    for column in features.numbers:
        if column.is_date == clock.is_date and (
            column.is_date or first <= _median(column.values) <= 2 * last - first
        ):
            yield Gap((column.name, clock.name), f"minus `{clock.name}`", column.values - clock.values)


def _median(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan


def _close_pairs(features: Features, rows: Index) -> Iterator[tuple[str, tuple[str, ...], Floats, Floats]]:
    numbers = features.numbers
    if len(numbers) < 2:
        return
    rows = rows[:: max(len(rows) // 3000, 1)]
    close = np.abs(np.triu(correlations(np.array([column.values[rows] for column in numbers]).T), 1))
    pairs = np.argwhere(close >= _CLOSE)
    for a, b in pairs[np.argsort(-close[close >= _CLOSE], kind="stable")][:_MOST_CLOSE_PAIRS]:
        first, second = (numbers[a], numbers[b]) if numbers[a].is_date else (numbers[b], numbers[a])
        if not second.is_date:
            yield first.name, (second.name,), first.values, second.values
    # A span of time is often present only as a total over a rate.
    amounts = [
        column for column in numbers if not column.is_date and len(np.unique(column.values[rows])) > 20
    ]
    dates = [column for column in numbers if column.is_date][:_MOST_DATES]
    for date, (above, below) in product(dates, permutations(amounts[:_MOST_RATIO_COLUMNS], 2)):
        sampled = _ratio(above.values[rows], below.values[rows])
        if abs(correlations(np.column_stack([date.values[rows], sampled]))[0, 1]) >= 0.95:
            yield date.name, (above.name, below.name), date.values, _ratio(above.values, below.values)


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below == 0, np.nan, below)


def _assembled_dates(features: Features, sample: Features) -> Iterator[tuple[tuple[str, str, str], Floats]]:
    """Dates that are kept as a year, a month and a day in three columns, recognised by their values."""
    years = [column for column in sample.numbers if _whole_within(column, 1950, 2100, reaching=1950)]
    months = [column for column in sample.numbers if _whole_within(column, 1, 12, reaching=11)]
    named = [column for column in sample.categories if _month_numbers(column) is not None]
    days = [column for column in sample.numbers if _whole_within(column, 1, 31, reaching=28)]
    any_months: list[Feature] = [*named, *months]
    for year, month, day in product(years, any_months, days):
        column = features.columns[month.name]
        numbers = column.values if isinstance(column, Number) else _month_numbers(column)
        assert numbers is not None
        since_1970 = (features.number(year.name).values - 1970) * 12 + numbers - 1
        known = np.abs(since_1970) < 1e5
        first_day = (
            np.where(known, since_1970, 0).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]")
        )
        total = np.where(known, first_day.astype(np.float64), np.nan) + features.number(day.name).values - 1
        yield (year.name, month.name, day.name), total


def _whole_within(column: Number, low: int, high: int, reaching: int) -> bool:
    values = column.values[~column.blank]
    whole = len(values) > 0 and not column.is_date and bool((values == np.rint(values)).all())
    return whole and low <= values.min() and reaching <= values.max() <= high


def _month_numbers(column: Category) -> Floats | None:
    if not 2 <= len(column.levels) <= 24 or not all(level.lower() in _MONTHS for level in column.levels):
        return None
    return np.array([*(_MONTHS[level.lower()] for level in column.levels), np.nan])[column.codes]
