"""Rules on cells of text that every column type shares: blanks, cleaning, and cells that fail to parse."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

# In a number or date column, each of these is a blank. In a category it is an ordinary level.
PLACEHOLDERS = frozenset(
    {"", "na", "n/a", "n.a.", "n/d", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n"}
    | {"none", "nil", "missing", "unknown", "(blank)", "?", ".", "..", "-", "--", "---", "–", "—"}
    | {"0000-00-00", "0000-00-00 00:00:00"}
)
# Error values from a calculation, such as `inf` or `#DIV/0!`. They do not suggest that the column holds words.
FAILURE = r"(?i)^(?:[-+]?(?:inf|infinity|∞)|#[\w/ ]+[!?]|#{2,}|err:\d+)$"

_INVISIBLE = "[\x00\u00ad\u200b\u200e\u200f\u2060\ufeff]"
_ODD_SPACES = "[\u00a0\u2007\u2009\u202f]"
_VALUE = re.compile(
    r"[-+−(]?\s?[^\w\s]?\s?-?[.,]?\d[\d\s.,:/'TZ+-]*(?:[eE][-+]?\d+)?\s?(?:[^\w\s]|[AP]M)?\)?"
)
# A column is still typed as numbers or dates if at most this share of its cells fail to parse.
_MAX_FAILED_SHARE = 0.05
# In a column with this few distinct values, a word is one more level, as in 0, 1, 2, 3+.
_FEW_VALUES = 10
_MANY_VALUES = 20
# On this few cells Python is faster than a polars query, which matters with thousands of columns.
_FEW_CELLS = 500
_MANY_CELLS = 20_000


def distinct(cells: pl.Series) -> pl.Series:
    """Return the distinct non-null cells as text, in order of first appearance."""
    if isinstance(kind := cells.dtype, pl.Enum):
        # The first cells usually have every category.
        levels = cells.head(_FEW_CELLS).unique(maintain_order=True).drop_nulls()
        if len(levels) < len(kind.categories):
            levels = cells.unique(maintain_order=True).drop_nulls()
        return levels.cast(pl.String)
    levels = cells if _all_differ(cells) else cells.unique(maintain_order=True)
    return levels.drop_nulls() if levels.has_nulls() else levels


def _all_differ(cells: pl.Series) -> bool:
    """Whether hashes prove that a long column has no repeats. For identifiers that is ten times as fast as `unique`."""
    if len(cells) < _MANY_CELLS or cells.head(_FEW_CELLS).n_unique() < _FEW_CELLS:
        return False
    return bool(np.diff(np.sort(cells.hash().to_numpy())).all())


def matches(cells: pl.Series, pattern: str) -> pl.Series:
    """Whether each cell of text, or of an Enum, contains the pattern. It is null for a blank."""
    if isinstance(cells.dtype, pl.Enum):
        return cells.dtype.categories.str.contains(pattern).gather(cells.to_physical())
    return cells.str.contains(pattern)


def as_text(cells: pl.Series) -> pl.Series:
    """Convert cells to text as a person would type them: 12 and not 12.0, and a date without 00:00:00."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype == pl.Datetime:
        text = cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        return text.str.strip_suffix(" 00:00:00")
    text = cells.cast(pl.String)
    return text.str.replace(r"\.0+$", "") if cells.dtype.is_numeric() else text


def tidy_text(cells: pl.Series) -> pl.Series:
    """Remove surrounding spaces and invisible characters. A cell that is then empty becomes null."""
    if cells.str.contains(r"[^ -~]").any():
        cells = cells.str.replace_all(_INVISIBLE, "").str.replace_all(_ODD_SPACES, " ").str.normalize("NFC")
    return cells.str.strip_chars().replace("", None)


def tidy_name(cell: str | None) -> str:
    """Clean a header cell into a column name on one line."""
    if not cell:
        return ""
    visible = re.sub(_ODD_SPACES, " ", re.sub(_INVISIBLE, "", cell))
    return " ".join(part.strip() for part in unicodedata.normalize("NFC", visible).splitlines()).strip()


def tidy_names(row: Sequence[str | None]) -> list[str]:
    """Apply `tidy_name` to every cell of a row."""
    cells = [cell or "" for cell in row]
    whole = "".join(cells)
    return list(map(str.strip if whole.isascii() and whole.isprintable() else tidy_name, cells))


def is_placeholder(cell: str) -> bool:
    """Whether a cell is a usual spelling of a missing value, such as `NA` or `?`."""
    return cell.strip().lower() in PLACEHOLDERS


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date. This is a quick guess, for telling names from data."""
    return len(cell) < 60 and _VALUE.fullmatch(cell) is not None


def excerpt(cell: str) -> str:
    """Return the start of a cell in backticks, for a message."""
    line = " ".join(cell[:200].split())
    return f"`{line}`" if len(line) <= 40 else f"`{line[:37]}...`"


@dataclass(frozen=True)
class Parsed:
    """The result of parsing a column of text. `values` is null where a cell is blank or failed to parse.

    Some cells have two readings (1,234 or 01/02/2024). `ambiguous_cell` is one such cell, if the column does not decide
    between the readings. `proven` maps each convention that the column proves to one cell that proves it. `remarks`
    are sentences for the report, with `{}` in place of the column names.
    """

    values: pl.Series
    proven: dict[str, str] = field(default_factory=dict)
    ambiguous_cell: str | None = None
    remarks: tuple[str, ...] = ()


def unparsed_cells(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Return the cells that failed to parse, other than blanks and placeholders."""
    if values.null_count() == cells.null_count():
        return cells.clear()
    failed = cells.filter(values.is_null()).drop_nulls()
    if len(failed) <= _FEW_CELLS:
        return pl.Series([cell for cell in failed.to_list() if not is_placeholder(cell)], dtype=pl.String)
    return failed.filter(~failed.str.strip_chars().str.to_lowercase().is_in(list(PLACEHOLDERS)))


def mostly_parsed(values: pl.Series, failed: pl.Series) -> bool:
    """Whether a column keeps the type of `values` although the cells in `failed` did not parse."""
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
    return len(words) <= _MAX_FAILED_SHARE * (read + len(words)) or (len(words) == 1 and read >= 4)
