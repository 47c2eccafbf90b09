"""The untyped cells that every reader returns, and building their columns from Python objects."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.errors import InputError

EXACT_INTEGERS = 2**53
# The scale of a batch that is read only to learn a table's columns and size.
GLIMPSE = 0.002
# The longest duration that fits in 64 bits of microseconds.
_MOST_DAYS = 2**63 // (86_400 * 10**6) - 1


@dataclass(frozen=True)
class Raw:
    """The cells below the header as they were read, and the header's names ("" for a column without one).

    `lines` holds each row's number in the text file or on the sheet, and `unit` is the word for that number.
    Formats that nobody edits by hand, such as Parquet, have no `lines`. `semicolons` is true if fields were
    separated by semicolons, which suggests a decimal comma. `at_end` is false if more batches follow.
    `not_data` has, by reason, the positions of rows such as totals. It is None until they have been looked for.
    `file_notes` has the notes on single files of a folder, each with its files' names, in a batch of a share.
    """

    columns: list[pl.Series]
    names: list[str]
    notes: list[str] = field(default_factory=list)
    lines: NDArray[np.int64] | None = None
    unit: str = "line"
    semicolons: bool = False
    at_end: bool = True
    not_data: Mapping[str, NDArray[np.intp]] | None = None
    file_notes: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0


def column_of(cells: Sequence[object]) -> pl.Series:
    """Build a column from Python objects, as JSON, database drivers and pandas give them.

    The column has the objects' type if they all share one, and is text otherwise.
    """
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return _text_column(cells)
    values = [_plain(cell) for cell in cells] if kinds - {int, float, bool, date} else list(cells)
    kinds = set(map(type, values)) - {type(None)}
    largest = max((abs(value) for value in values if type(value) is int), default=0)
    if kinds == {int} and largest < 2**63:
        return pl.Series(values, dtype=pl.Int64)
    if kinds <= {int, float} and largest < EXACT_INTEGERS:
        return pl.Series(values, dtype=pl.Float64, strict=False).fill_nan(None)
    if kinds in ({bool}, {date}, {datetime}, {timedelta}):
        return pl.Series(values)
    return _text_column([_spell(value) for value in values])


def _plain(cell: object) -> object:
    """Convert a NumPy scalar or a Decimal to a built-in type, and a datetime to naive UTC.

    A time or a duration that is out of range, as some drivers give for infinity, becomes None.
    """
    if isinstance(cell, np.datetime64):
        return cell.astype("datetime64[us]").item()
    if isinstance(cell, np.generic):
        return cell.item()
    if isinstance(cell, Decimal):
        if cell.is_nan():
            return None
        return int(cell) if cell.is_finite() and cell == cell.to_integral_value() else float(cell)
    try:
        if isinstance(cell, datetime):
            naive = cell.astimezone(UTC) if cell.tzinfo else cell
            return datetime.combine(naive.date(), naive.time())
    except OverflowError:
        return None
    return None if isinstance(cell, timedelta) and abs(cell.days) > _MOST_DAYS else cell


def _spell(value: object) -> str | None:
    """Return a value as text, or None for a blank."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        # `str` refuses an integer of more than 4,300 digits.
        return str(Decimal(value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bytes | memoryview):
        try:
            return bytes(value).decode()
        except UnicodeDecodeError:
            return value.hex()
    if isinstance(value, list | dict):
        try:
            return json.dumps(value, ensure_ascii=False, default=str)
        except (TypeError, ValueError, RecursionError):
            pass
    try:
        return str(value)
    except (ValueError, RecursionError):
        raise InputError(
            f"A cell holds a {type(value).__name__} that is nested too deeply, or has too long a number in it."
        ) from None


def _text_column(cells: Sequence[object]) -> pl.Series:
    try:
        return pl.Series(cells, dtype=pl.String)
    except (TypeError, UnicodeError):
        # Half of a surrogate pair, left where an emoji was cut in two, has no place in UTF-8.
        return pl.Series(
            [cell and str(cell).encode(errors="replace").decode() for cell in cells], dtype=pl.String
        )
