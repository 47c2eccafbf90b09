"""Columns derived from two or three others, for leaks that show only in an equality, a difference or a ratio."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, permutations, product

import numpy as np

from trueup.data.features import Category, Feature, Features, Number
from trueup.search.stepwise import correlations
from trueup.stats.arrays import Floats, Index, Labels, Mask

_MOST_DATES = 8
_MOST_CLOSE_PAIRS = 60
_MOST_RATIO_COLUMNS = 15
# Two columns move together from this correlation, and a date moves with a ratio from the second.
_CLOSE, _CLOSE_TO_RATIO = 0.7, 0.95
# Every pair of this many columns is tried on this many rows of each class. Those that reach the AUC there go on.
_MOST_PAIRED, _TRIAL_ROWS, _PROMISING_AUC, _MOST_PROMISING = 60, 100, 0.87, 30
_MONTH_NAMES = "january,february,march,april,may,june,july,august,september,october,november,december"
_MONTHS = {name[:size]: month for month, name in enumerate(_MONTH_NAMES.split(","), 1) for size in (3, None)}


@dataclass(frozen=True)
class Gap:
    """A derived column. The first of `columns` is the likeliest to have been set late, and `text` follows its name."""

    columns: tuple[str, ...]
    text: str
    values: Floats | Mask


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
            text = "compared with " + " / ".join(f"`{name}`" for name in second)
            yield Gap((first, *second), text, values - slope * other)


def gaps_from(clock: Number, features: Features) -> Iterator[Gap]:
    """Each column that is in the clock's units, minus the row's time.

    This shows a last visit that follows the row's date.
    """
    first, last = clock.values.min(), clock.values.max()
    for column in features.numbers:
        if column.is_date == clock.is_date and (
            column.is_date or first <= _median(column.values) <= 2 * last - first
        ):
            yield Gap((column.name, clock.name), f"minus `{clock.name}`", column.values - clock.values)


def comparisons(features: Features, y: Labels, rows: Index, alone: Mapping[str, float]) -> Iterator[Gap]:
    """The equalities, differences and ratios of two columns that separate the classes in a small sample of `rows`.

    `alone` is each column's AUC. Of a pair, the column with the higher one comes first.
    """
    trial = [
        (own := rows[y[rows] == side])[:: max(len(own) // _TRIAL_ROWS, 1)][:_TRIAL_ROWS] for side in (0, 1)
    ]
    ranked = sorted(features, key=lambda column: -alone[column.name])
    numbers = [column for column in ranked if isinstance(column, Number)][:_MOST_PAIRED]
    found: list[tuple[float, Number, Number, str]] = []
    for place, first in enumerate(numbers):
        others = [each for each in numbers[place + 1 :] if each.is_date == first.is_date]
        if not others:
            continue
        seconds = [np.array([each.values[part] for each in others]) for part in trial]
        for words, combine in _COMPARISONS.items():
            negatives, positives = (
                combine(first.values[part], own) for part, own in zip(trial, seconds, strict=True)
            )
            auc = _trial_auc(negatives, positives)
            if auc.max() >= max(_PROMISING_AUC, alone[first.name]):
                found.append((float(auc.max()), first, others[int(auc.argmax())], words))
    for _, first, second, words in sorted(found, key=lambda each: -each[0])[:_MOST_PROMISING]:
        values = _COMPARISONS[words](first.values, second.values)
        yield Gap((first.name, second.name), words.format(f"`{second.name}`"), values)
    yield from _equal_levels([column for column in ranked if isinstance(column, Category)][:_MOST_PAIRED])


def _trial_auc(negatives: Floats, positives: Floats) -> Floats:
    """For each row of the two matrices, the AUC of its values in their better direction. A blank ties with all."""
    above = np.count_nonzero(positives[:, :, None] > negatives[:, None, :], axis=(1, 2))
    below = np.count_nonzero(positives[:, :, None] < negatives[:, None, :], axis=(1, 2))
    return np.asarray(0.5 + np.abs(above - below) / (2 * positives.shape[1] * negatives.shape[1]))


def _equal_levels(categories: Sequence[Category]) -> Iterator[Gap]:
    """Whether two categories are equal, for those that share most of their levels, as an old and a new plan do."""
    levels = {each.name: set(each.levels) for each in categories if 2 < len(each.levels) <= _MOST_PAIRED}
    alike = (
        (first, second)
        for first, second in combinations((each for each in categories if each.name in levels), 2)
        if 2 * len(levels[first.name] & levels[second.name]) > len(levels[first.name] | levels[second.name])
    )
    for first, second in islice(alike, _MOST_CLOSE_PAIRS):
        codes = np.array([*map(second.code, first.levels), second.code(None)], dtype=second.codes.dtype)
        # Columns with the same levels have the same codes.
        equal = (first.codes if first.levels.equals(second.levels) else codes[first.codes]) == second.codes
        yield Gap((first.name, second.name), f"being equal to `{second.name}`", equal)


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
        if abs(correlations(np.column_stack([date.values[rows], sampled]))[0, 1]) >= _CLOSE_TO_RATIO:
            yield date.name, (above.name, below.name), date.values, _ratio(above.values, below.values)


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below == 0, np.nan, below)


# Each way to compare two number columns, by the words that follow the first column's name.
_COMPARISONS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "being equal to {}": lambda first, second: (first == second).astype(np.float64),
    "minus {}": lambda first, second: first - second,
    "divided by {}": _ratio,
}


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
