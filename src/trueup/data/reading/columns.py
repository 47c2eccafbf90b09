"""Typing one column, by the same rules whatever it came in."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from trueup.data.reading import dates, numbers
from trueup.data.reading.cells import is_placeholder
from trueup.data.reading.levels import read_words
from trueup.data.reading.parsed import Parsed, mostly_read, unread
from trueup.results.common import ColumnType

_SAMPLE = 30


@dataclass(frozen=True)
class Conventions:
    """The decimal mark and the order of day and month, for columns that do not show their own."""

    decimal: str | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class Column:
    """A typed column. `unreadable` counts the cells that held something else, and `stray` is one of them."""

    type: ColumnType
    parsed: Parsed
    unreadable: int = 0
    stray: str | None = None


def type_column(cells: pl.Series, forced: ColumnType | None, conventions: Conventions) -> Column:
    """Type a column by what is in it, or as `forced`."""
    if cells.dtype == pl.Duration:
        seconds = cells.dt.total_microseconds() / 10**6
        column = type_column(seconds, forced, conventions)
        return Column(column.type, Parsed(column.parsed.values, remarks=("Durations in {} are in seconds.",)))
    stored = _as_stored(cells, forced) if forced not in ("category", "text") else None
    if stored is not None:
        return stored
    text = _as_text(cells)
    if forced == "number":
        return _column("number", text, numbers.parse_numbers(text, conventions.decimal))
    if forced == "date":
        return _column("date", text, _forced_dates(text, conventions))
    found = None if forced else _recognise(text, conventions)
    if found is not None:
        return found
    values, kind, remarks = read_words(text, forced)
    return Column(kind, Parsed(values, remarks=remarks))


def _as_stored(cells: pl.Series, forced: ColumnType | None) -> Column | None:
    """A column that came as numbers or dates, and can stay so."""
    kind = cells.dtype
    if kind in (pl.Date, pl.Datetime) and forced != "number" and cells.count():
        if getattr(kind, "time_zone", None):
            cells = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        values = dates.in_range(cells.cast(dates.DATETIME, strict=False))
        return Column("date", Parsed(values), values.null_count() - cells.null_count())
    if not kind.is_numeric() or forced == "date":
        return None
    # By way of their text, a 32-bit 0.1 stays 0.1 and a decimal is rounded once.
    values = (cells if kind.is_integer() or kind == pl.Float64 else cells.cast(pl.String)).cast(pl.Float64)
    values = numbers.finite(values)
    if not forced:
        if not values.count() or (not kind.is_float() and numbers.reaches_inexact(values)):
            return None
        if as_dates := dates.dates_from_numbers(values, certain=False):
            return Column("date", as_dates)
    lost = values.null_count() - cells.null_count()
    return Column("number", Parsed(values), lost, "inf" if lost else None)


def _as_text(cells: pl.Series) -> pl.Series:
    """Cells as a person would type them: 12 and not 12.0, and a date without its midnight."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype == pl.Datetime:
        text = cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        return text.str.strip_suffix(" 00:00:00")
    text = cells.cast(pl.String)
    return text.str.replace(r"\.0+$", "") if cells.dtype.is_numeric() else text


def _recognise(text: pl.Series, conventions: Conventions) -> Column | None:
    """The column as numbers or dates, if it is. A sample says what to try, and every cell decides."""
    sample = _sample(text)
    if _worth_trying(sample, numbers.may_be_number):
        parsed = numbers.parse_numbers(text, conventions.decimal)
        failed = unread(text, parsed.values)
        if mostly_read(parsed.values, failed):
            if numbers.are_codes(text, parsed.values):
                return None
            as_dates = dates.dates_from_numbers(parsed.values, certain=False)
            return _column("date" if as_dates else "number", text, as_dates or parsed, failed)
    if _worth_trying(sample, dates.may_be_date):
        parsed = dates.parse_dates(text, conventions.date_order)
        failed = unread(text, parsed.values)
        if mostly_read(parsed.values, failed):
            return _column("date", text, parsed, failed)
    return None


def _sample(text: pl.Series) -> list[str]:
    """Distinct cells from all along the column, or from its distinct values if those cells are few."""
    spread = set(text.gather_every(max(1, len(text) // _SAMPLE)).to_list())
    sample = [cell for cell in spread if cell and not is_placeholder(cell)]
    if len(sample) > 2 or any(map(numbers.may_be_number, sample)):
        return sample
    levels = text.unique(maintain_order=True).head(_SAMPLE).to_list()
    return [cell for cell in levels if cell and not is_placeholder(cell)]


def _worth_trying(sample: list[str], test: Callable[[str], bool]) -> bool:
    return bool(sample) and 3 * sum(map(test, sample)) >= len(sample)


def _forced_dates(text: pl.Series, conventions: Conventions) -> Parsed:
    parsed = dates.parse_dates(text, conventions.date_order)
    if parsed.values.count():
        return parsed
    return dates.dates_from_numbers(numbers.parse_numbers(text, "point").values, certain=True) or parsed


def _column(kind: ColumnType, text: pl.Series, parsed: Parsed, failed: pl.Series | None = None) -> Column:
    failed = unread(text, parsed.values) if failed is None else failed
    return Column(kind, parsed, len(failed), failed[0] if len(failed) else None)
