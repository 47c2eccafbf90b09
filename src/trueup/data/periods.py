"""Time in a table: when each row was taken, when its outcome is final, and which period it belongs to."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from trueup.data.features import MICROSECONDS_A_DAY, Category, feature_of
from trueup.data.table import Table
from trueup.errors import InputError
from trueup.options.shared import ROW_ORDER
from trueup.stats.arrays import Floats, Index

MOST_PERIODS = 120
_SPANS = 12
_EPOCH = datetime(1970, 1, 1)
_UNITS = {
    "d": "d",
    "day": "d",
    "w": "w",
    "week": "w",
    "m": "mo",
    "mo": "mo",
    "month": "mo",
    "q": "q",
    "quarter": "q",
    "y": "y",
    "year": "y",
}
_PERIOD = re.compile(r"(?:FY ?)?(\d{4})[-/ _.]?(?:([QHMPW])?(\d{1,2}))?", re.IGNORECASE)
_MONTHS_IN = {"Q": 3, "H": 6}


def as_span(text: str) -> tuple[int, str] | None:
    """The number and the unit, as polars writes it, of a span such as `90d` or `3 months`. None for other text."""
    match = re.fullmatch(r"(\d{1,5}) ?([a-z]*?)s?", text.strip().lower())
    return (int(match[1]), _UNITS[match[2]]) if match and match[2] in _UNITS else None


def times_of(table: Table, name: str) -> Floats:
    """Return a column as times. Dates and periods such as 2024-Q1 become days since 1970, and a blank is NaN.

    Other numbers are returned unchanged.
    """
    column = feature_of(table.frame[name], table.types[name])
    if not isinstance(column, Category):
        return _year_months(column.values) if holds_year_months(table, name) else column.values
    starts = [_period_start(level) for level in column.levels]
    if None in starts:
        raise InputError(
            f"--time: `{name}` holds `{column.level(starts.index(None))}`, which is not a date, a number or a period "
            f"such as 2024-Q1. If the rows are already in time order, pass `--time {ROW_ORDER}`."
        )
    return np.array([*starts, np.nan], dtype=np.float64)[column.codes]


def holds_year_months(table: Table, name: str) -> bool:
    """Whether a number column is months written as 202401."""
    if table.types[name] != "number":
        return False
    values = table.frame[name].drop_nulls().unique().to_numpy()
    return bool(
        len(values)
        and (np.isin(values % 100, np.arange(1, 13)) & (values > 190000) & (values < 220000)).all()
    )


def _year_months(values: Floats) -> Floats:
    months = np.nan_to_num((values // 100 - 1970) * 12 + values % 100 - 1).astype(np.int64)
    return np.where(
        np.isnan(values), np.nan, months.astype("datetime64[M]").astype("datetime64[D]").astype(np.float64)
    )


def _period_start(text: str) -> float | None:
    match = _PERIOD.fullmatch(text)
    if match is None:
        return None
    year, unit, number = int(match[1]), (match[2] or "M").upper(), int(match[3] or 1)
    try:
        if unit == "W":
            return _days(datetime.fromisocalendar(year, number, 1))
        return _days(datetime(year, (number - 1) * _MONTHS_IN.get(unit, 1) + 1, 1))
    except ValueError:
        return None


def _days(moment: datetime) -> float:
    moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return (moment - _EPOCH) / timedelta(days=1)


@dataclass(frozen=True)
class Clock:
    """Each row's time. If `dated`, it is in days since 1970, and otherwise in the column's own units."""

    name: str
    times: Floats
    dated: bool

    @classmethod
    def of(cls, table: Table, name: str) -> "Clock":
        if name == ROW_ORDER:
            return cls(name, table.position.astype(np.float64), False)
        return cls(
            name, times_of(table, name), table.types[name] != "number" or holds_year_months(table, name)
        )

    def moment(self, text: str, flag: str) -> float:
        """Parse a time that the user gave to `flag`, into the units of `times`."""
        try:
            if not self.dated:
                return float(text)
            return _period_start(text.strip()) or _days(datetime.fromisoformat(text.strip()))
        except ValueError:
            wanted = "a date such as 2025-06-30" if self.dated else f"a number, since `{self.name}` is one"
            raise InputError(f"{flag}: `{text}` is not {wanted}.") from None

    def after(self, horizon: str) -> Floats:
        """Return each row's time plus a `horizon` such as `90d`, which is when its label is final."""
        if not self.dated:
            match = re.fullmatch(r"(\d{1,5}) ?s?", horizon.strip().lower())
            if match is None or not int(match[1]):
                raise InputError(
                    f"--horizon: `{self.name}` is a number, so give a whole number of its own units, not `{horizon}`."
                )
            return self.times + int(match[1])
        number, unit = as_span(horizon) or (0, "")
        if not number:
            raise InputError(f"--horizon: `{horizon}` is not a span such as 90d, 8w, 3m or 1y.")
        values, which = np.unique(self.times, return_inverse=True)
        moments = pl.Series(np.rint(values * MICROSECONDS_A_DAY).astype(np.int64)).cast(pl.Datetime("us"))
        label_final_at = (
            moments.dt.offset_by(f"{number}{unit}").dt.epoch("us").to_numpy() / MICROSECONDS_A_DAY
        )
        return np.asarray(label_final_at[which])

    def spell(self, time: float) -> str:
        """Format a time as a date, or as a number if the column is not dated."""
        return str(np.datetime64(int(np.floor(time)), "D")) if self.dated else f"{time:.10g}"

    def periods(self) -> tuple[Index, Floats] | None:
        """Return each row's period and each period's start.

        The periods are the distinct times if those are few, and otherwise calendar months. The result is None if
        there are many times and they are not dates.
        """
        starts, which = np.unique(self.times, return_inverse=True)
        if len(starts) > MOST_PERIODS or (self.dated and len(starts) > 1 and np.median(np.diff(starts)) < 7):
            if not self.dated:
                return None
            months = np.floor(self.times).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]")
            starts, which = np.unique(months.astype("datetime64[D]").astype(np.float64), return_inverse=True)
        return which, starts

    def period_of(self, starts: Floats) -> Index:
        """Return the number of each row's period, given their `starts`. An earlier time belongs to the first."""
        return np.maximum(np.searchsorted(starts, self.times, side="right") - 1, 0)


def outline(clocks: Iterable[Clock]) -> Clock:
    """A clock with few times and no blank, which has the periods and the last time of all the `clocks` together."""
    pieces, dated = [], False
    for clock in clocks:
        times, dated = np.unique(clock.times[~np.isnan(clock.times)]), dated or clock.dated
        # Past so many times, only their months or their range count.
        rest = times[MOST_PERIODS:]
        pieces += [
            times[: MOST_PERIODS + 1],
            rest[-1:],
            *([np.unique(np.floor(rest))] if clock.dated else []),
        ]
    return replace(clock, times=np.unique(np.concatenate(pieces)), dated=dated)


@dataclass(frozen=True)
class Timeline:
    """The periods of a table, with their `names`, their `starts` and their `sizes`, and its `last` time."""

    names: tuple[str, ...]
    starts: Floats
    sizes: Index
    last: float

    @classmethod
    def of(cls, clocks: Callable[[], Iterable[Clock]], fewest: int) -> "Timeline":
        """`clocks` gives the times of the table's parts, of which none may be blank.

        Many distinct numbers are cut into twelve equal spans. A period with fewer than `fewest` rows joins the one
        before it, or else the first that has enough. There are no periods if none has.
        """

        def sizes(starts: Floats) -> Index:
            counts = [np.bincount(each.period_of(starts), minlength=len(starts)) for each in clocks()]
            return np.asarray(np.sum(counts, axis=0))

        clock = outline(clocks())
        if (periods := clock.periods()) is None:
            starts = np.linspace(clock.times[0], clock.times[-1], _SPANS + 1)[:-1]
            # Rounded edges name the periods without showing one row's own time.
            digits = 1 - int(np.floor(np.log10(starts[1] - starts[0])))
            starts = np.floor(starts * 10.0**digits) / 10.0**digits
        else:
            starts = periods[1]
        named: dict[str, float] = {}
        for start in starts[sizes(starts) >= fewest]:
            named.setdefault(clock.spell(start), start)
        starts = np.array([*named.values()])
        return cls(tuple(named), starts, sizes(starts), float(clock.times[-1]))
