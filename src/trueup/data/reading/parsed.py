"""A column read as numbers or as dates, and whether that is what it holds."""

from dataclasses import dataclass, field

import polars as pl

from trueup.data.reading.cells import FAILURE, PLACEHOLDERS, is_placeholder

# A column is still one of numbers or dates with this share of other things in it.
_STRAY_SHARE = 0.05
# With so few values that repeat, a word among them is one more level, as in 0, 1, 2, 3+.
_FEW_VALUES = 10
_MANY_VALUES = 20
# Python is quicker than a polars query on so few, which counts over thousands of columns.
_FEW_CELLS = 500


@dataclass(frozen=True)
class Parsed:
    """`values` is null where a cell is blank or could not be read.

    Some cells can be read under two conventions (1,234 or 01/02/2024). `doubt` is such a cell, if the column
    does not settle it, and `shown` holds the conventions that its other cells prove, each with one such cell.
    `remarks` are sentences for the report, with `{}` for the names of the columns that they are true of.
    """

    values: pl.Series
    shown: dict[str, str] = field(default_factory=dict)
    doubt: str | None = None
    remarks: tuple[str, ...] = ()


def unread(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The cells that gave no value, though they are neither blank nor a placeholder."""
    if values.null_count() == cells.null_count():
        return cells.clear()
    failed = cells.filter(values.is_null()).drop_nulls()
    if len(failed) <= _FEW_CELLS:
        return pl.Series([cell for cell in failed.to_list() if not is_placeholder(cell)], dtype=pl.String)
    return failed.filter(~failed.str.strip_chars().str.to_lowercase().is_in(list(PLACEHOLDERS)))


def mostly_read(values: pl.Series, failed: pl.Series) -> bool:
    """Whether the cells that failed are strays in a column of values, and not a sign of another type."""
    read = values.count()
    if not read or failed.is_empty():
        return read > 0
    words = failed.filter(~failed.str.strip_chars().str.contains(FAILURE))
    if words.is_empty():
        return True
    distinct, kinds = values.drop_nulls().n_unique(), words.n_unique()
    if distinct <= _FEW_VALUES and read >= 3 * distinct:
        return False
    # Keys such as 536365 and C536379 are codes, however few of them have a letter.
    keys = words.unique().str.contains(r"^\s*(?:[A-Za-z]+-?\d+|\d+-?[A-Za-z]+\d*)\s*$").sum()
    if keys >= 3 and values.dtype.is_float() and (values == values.floor()).all():
        return False
    if distinct >= _MANY_VALUES and (kinds == 1 or (kinds == 2 and len(words) < read)):
        return True
    return len(words) <= _STRAY_SHARE * (read + len(words)) or (len(words) == 1 and read >= 4)
