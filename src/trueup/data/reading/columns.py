"""Choosing each column's type, by the same rules for every input format.

`type_table` first types each column alone. If a column's decimal mark or date order is ambiguous, the options and
the other columns then decide it.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar, get_args

import polars as pl

from trueup.data.reading import dates, durations, numbers
from trueup.data.reading.cells import (
    Parsed,
    as_text,
    distinct,
    excerpt,
    is_placeholder,
    mostly_parsed,
    unparsed_cells,
)
from trueup.data.reading.levels import read_words
from trueup.data.running import each_part
from trueup.data.yes_no import truth_of
from trueup.errors import InputError
from trueup.options.shared import ReadOptions
from trueup.results.common import ColumnType, DateOrder, DecimalMark
from trueup.text import count, listed, named

_SAMPLE = 16
_Choice = TypeVar("_Choice")
_ORDERS = {"dmy": "day first", "mdy": "month first"}


@dataclass(frozen=True)
class Conventions:
    """The decimal mark and the order of day and month, for columns in which they are ambiguous."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class TypedColumn:
    """A typed column. `unreadable` counts the cells that failed to parse."""

    type: ColumnType
    parsed: Parsed
    unreadable: int = 0


def type_column(cells: pl.Series, forced: ColumnType | None, conventions: Conventions) -> TypedColumn:
    """Type a column as `forced`, or by its contents if that is None."""
    if cells.dtype == pl.Duration:
        seconds = cells.dt.total_microseconds() / 10**6
        column = type_column(seconds, forced, conventions)
        return TypedColumn(column.type, Parsed(column.parsed.values, remarks=(durations.IN_SECONDS,)))
    stored = _as_stored(cells, forced) if forced not in ("category", "text") else None
    if stored is not None:
        return stored
    if forced in ("number", "date"):
        text = as_text(cells)
        parsed = (_forced_numbers if forced == "number" else _forced_dates)(text, conventions)
        return _column(forced, parsed, unparsed_cells(text, parsed.values))
    words = cells if cells.dtype == pl.Enum else as_text(cells)
    return _as_words(words, distinct(words), forced) if forced else _infer_type(words, conventions)


def _as_stored(cells: pl.Series, forced: ColumnType | None) -> TypedColumn | None:
    """Keep a column that is already stored as numbers or dates. Return None if it must be typed from its text."""
    kind = cells.dtype
    if kind in (pl.Date, pl.Datetime) and forced != "number" and cells.count():
        if getattr(kind, "time_zone", None):
            cells = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        values = dates.in_range(cells.cast(dates.DATETIME, strict=False))
        return TypedColumn("date", Parsed(values), values.null_count() - cells.null_count())
    if not kind.is_numeric() or forced == "date":
        return None
    # Converting through text keeps a 32-bit 0.1 as 0.1, and rounds a decimal only once.
    values = (cells if kind.is_integer() or kind == pl.Float64 else cells.cast(pl.String)).cast(pl.Float64)
    values = numbers.finite(values)
    if not forced:
        if not values.count() or (not kind.is_float() and numbers.are_long_keys(cells, values)):
            return None
        if as_dates := dates.dates_from_numbers(values, certain=False):
            return TypedColumn("date", as_dates)
    return TypedColumn("number", Parsed(values), values.null_count() - cells.null_count())


def _infer_type(words: pl.Series, conventions: Conventions) -> TypedColumn:
    """Find the type of a text column. A sample chooses the types to try, and all cells must then confirm one."""
    looks_numeric = _worth_trying(words, numbers.may_be_number)
    if looks_numeric and (column := _as_numbers(as_text(words), conventions)):
        return column
    levels = distinct(words)
    # The first sample misses the numbers of a column that is nearly all blank.
    if (
        not looks_numeric
        and _worth_trying(levels, numbers.may_be_number)
        and (column := _as_numbers(as_text(words), conventions))
    ):
        return column
    if _worth_trying(levels, dates.may_be_date):
        text = as_text(words)
        parsed = dates.parse_dates(text, conventions.date_order)
        failed = unparsed_cells(text, parsed.values)
        if mostly_parsed(parsed.values, failed):
            return _column("date", parsed, failed)
    if _worth_trying(levels, durations.may_be_duration):
        text = as_text(words)
        parsed = durations.parse_durations(text)
        failed = unparsed_cells(text, parsed.values)
        read = text.filter(parsed.values.is_not_null())
        if mostly_parsed(parsed.values, failed) and not durations.are_times_of_day(read):
            return _column("number", parsed, failed)
    return _as_words(words, levels, None)


def _worth_trying(cells: pl.Series, test: Callable[[str], bool]) -> bool:
    """Whether at least a third of an evenly spaced sample of the cells pass `test`."""
    spread = {cells[row] for row in range(0, len(cells), max(1, len(cells) // _SAMPLE))}
    sample = [cell for cell in spread if cell and not is_placeholder(cell)]
    return bool(sample) and 3 * sum(map(test, sample)) >= len(sample)


def _as_numbers(text: pl.Series, conventions: Conventions) -> TypedColumn | None:
    parsed = numbers.parse_numbers(text, conventions.decimal)
    failed = unparsed_cells(text, parsed.values)
    if not mostly_parsed(parsed.values, failed) or numbers.are_codes(text, parsed.values):
        return None
    as_dates = dates.dates_from_numbers(parsed.values, certain=False)
    return _column("date", as_dates, failed) if as_dates else _column("number", parsed, failed)


def _as_words(text: pl.Series, levels: pl.Series, forced: ColumnType | None) -> TypedColumn:
    values, kind, remarks = read_words(text, levels, forced)
    return TypedColumn(kind, Parsed(values, remarks=remarks))


def _forced_numbers(text: pl.Series, conventions: Conventions) -> Parsed:
    """Parse a column that must be numbers. It may be written as durations, or as yes and no for 1 and 0."""
    parsed = numbers.parse_numbers(text, conventions.decimal)
    if parsed.values.null_count() == text.null_count():
        return parsed
    timed = durations.parse_durations(text)
    if timed.values.count() > parsed.values.count():
        return timed
    words = distinct(text.filter(parsed.values.is_null()))
    truths = {word: float(truth) for word in words if (truth := truth_of(word)) is not None}
    # Among other numbers, such as amounts, a `no` or an `n` is a stray cell and not a 0.
    if not truths or not parsed.values.drop_nulls().is_in([0.0, 1.0]).all():
        return parsed
    as_numbers = text.replace_strict(truths, default=None, return_dtype=pl.Float64)
    return replace(parsed, values=parsed.values.fill_null(as_numbers))


def _forced_dates(text: pl.Series, conventions: Conventions) -> Parsed:
    parsed = dates.parse_dates(text, conventions.date_order)
    if parsed.values.count():
        return parsed
    return dates.dates_from_numbers(numbers.parse_numbers(text, "point").values, certain=True) or parsed


def _column(kind: ColumnType, parsed: Parsed, failed: pl.Series) -> TypedColumn:
    return TypedColumn(kind, parsed, len(failed))


@dataclass(frozen=True)
class TypedColumns:
    """A table's typed columns, the notes on how they were read, and the conventions that were used.

    `unreadable` counts by column the cells that failed to parse. It `assumes_point` if a number was ambiguous, and
    nothing gave the decimal mark.
    """

    frame: pl.DataFrame
    types: dict[str, ColumnType]
    unreadable: dict[str, int]
    notes: list[str]
    conventions: Conventions
    assumes_point: bool


def type_table(
    cells: pl.DataFrame,
    forced: Mapping[str, ColumnType],
    options: ReadOptions,
    semicolons: bool,
    usual: Conventions,
) -> TypedColumns:
    """Type every column of `cells`. `forced` gives the types that the caller has fixed.

    If the file used `semicolons`, an ambiguous decimal mark is refused, where otherwise it is taken to be a point.
    The `usual` conventions apply when neither the options nor the cells decide.
    """
    given = Conventions(options.decimal, options.date_order)
    alone = each_part(lambda each: type_column(each, forced.get(each.name), given), cells, len(cells))
    columns = dict(zip(cells.columns, alone, strict=True))
    settled = Conventions(
        options.decimal or _proven(columns, get_args(DecimalMark)) or usual.decimal,
        options.date_order or _proven(columns, get_args(DateOrder)) or usual.date_order,
    )
    ambiguous = [name for name, column in columns.items() if column.parsed.ambiguous_cell]
    for name in ambiguous:
        _refuse_ambiguous(name, columns[name], settled, semicolons)
        if settled != given:
            columns[name] = type_column(cells[name], forced.get(name), settled)
    notes = _notes(columns)
    if borrowed := [name for name in ambiguous if columns[name].type == "date"]:
        order = _ORDERS[str(settled.date_order)]
        notes.append(f"Dates in {named(borrowed)} are read {order}, as other dates are written.")
    return TypedColumns(
        pl.DataFrame({name: column.parsed.values for name, column in columns.items()}),
        {name: column.type for name, column in columns.items()},
        {name: column.unreadable for name, column in columns.items() if column.unreadable},
        notes,
        settled,
        settled.decimal is None and any(columns[name].type == "number" for name in ambiguous),
    )


def _proven(columns: Mapping[str, TypedColumn], choices: tuple[_Choice, ...]) -> _Choice | None:
    """Return the one convention that the columns prove, or None if they prove none or several."""
    proven = [each for each in choices if any(each in column.parsed.proven for column in columns.values())]
    return proven[0] if len(proven) == 1 else None


def _refuse_ambiguous(name: str, column: TypedColumn, settled: Conventions, semicolons: bool) -> None:
    """Raise InputError if a column's date order or decimal mark is still ambiguous."""
    cell, proven = excerpt(column.parsed.ambiguous_cell or ""), column.parsed.proven
    if column.type == "date" and proven:
        raise InputError(
            f"The dates in `{name}` are written both day first ({excerpt(proven['dmy'])}) and month first "
            f"({excerpt(proven['mdy'])}). Correct the column, or pass `--date-order dmy` or `--date-order mdy` "
            "to read it one way, with blanks for the dates that do not fit."
        )
    if column.type == "date" and settled.date_order is None:
        raise InputError(
            f"The order of day and month in `{name}` cannot be told, as in {cell}. "
            "Pass `--date-order dmy` for day first, or `--date-order mdy` for month first."
        )
    if column.type == "number" and settled.decimal is None and (semicolons or proven):
        raise InputError(
            f"In `{name}`, it cannot be told whether {cell} has a decimal mark or a thousands separator. "
            "Name the decimal mark with `--decimal point` or `--decimal comma`."
        )


def _notes(columns: Mapping[str, TypedColumn]) -> list[str]:
    """Return one sentence for each kind of change, naming all the columns that it was made in."""
    remarks = defaultdict(list)
    for name, column in columns.items():
        for remark in column.parsed.remarks:
            remarks[remark].append(name)
    return [remark.format(named(names)) for remark, names in remarks.items()]


def unreadable_notes(unreadable: Mapping[str, int]) -> list[str]:
    """Return the report's sentence on cells that failed to parse, or an empty list if there were none.

    Like every note, it quotes no cell, because notes are stored in reports and pages.
    """
    if not unreadable:
        return []
    places = listed(f"{cells:,} in `{name}`" for name, cells in unreadable.items())
    total = count(sum(unreadable.values()), "cell")
    return [f"{total} could not be read as a finite number or a date, and became blank: {places}."]
