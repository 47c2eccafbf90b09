"""What a single cell of text means."""

import re
import unicodedata
from collections.abc import Sequence

import polars as pl

# Among numbers or dates, each of these is a blank. Among words, it is a word like any other.
PLACEHOLDERS = frozenset(
    {"", "na", "n/a", "n.a.", "n/d", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n"}
    | {"none", "nil", "missing", "unknown", "(blank)", "?", ".", "..", "-", "--", "---", "–", "—"}
    | {"0000-00-00", "0000-00-00 00:00:00"}
)
# What a failed calculation leaves behind. It is unreadable, and no sign that the column holds words.
FAILURE = r"(?i)^(?:[-+]?(?:inf|infinity|∞)|#[\w/ ]+[!?]|#{2,}|err:\d+)$"

_INVISIBLE = "[\x00\u00ad\u200b\u200e\u200f\u2060\ufeff]"
_ODD_SPACES = "[\u00a0\u2007\u2009\u202f]"
_VALUE = re.compile(
    r"[-+−(]?\s?[^\w\s]?\s?-?[.,]?\d[\d\s.,:/'TZ+-]*(?:[eE][-+]?\d+)?\s?(?:[^\w\s]|[AP]M)?\)?"
)


def distinct(cells: pl.Series) -> pl.Series:
    """Each filled cell once, in the order of the rows."""
    levels = cells.unique(maintain_order=True)
    return levels.drop_nulls() if levels.has_nulls() else levels


def tidy_text(cells: pl.Series) -> pl.Series:
    """Cells without surrounding spaces or invisible marks, and null where nothing else is left."""
    if cells.str.contains(r"[^ -~]").any():
        cells = cells.str.replace_all(_INVISIBLE, "").str.replace_all(_ODD_SPACES, " ").str.normalize("NFC")
    return cells.str.strip_chars().replace("", None)


def tidy_name(cell: str | None) -> str:
    """A header cell as a column's name, on one line."""
    if not cell:
        return ""
    visible = re.sub(_ODD_SPACES, " ", re.sub(_INVISIBLE, "", cell))
    return " ".join(part.strip() for part in unicodedata.normalize("NFC", visible).splitlines()).strip()


def tidy_names(row: Sequence[str | None]) -> list[str]:
    """A row of cells, each as `tidy_name` gives it."""
    cells = [cell or "" for cell in row]
    whole = "".join(cells)
    return list(map(str.strip if whole.isascii() and whole.isprintable() else tidy_name, cells))


def is_placeholder(cell: str) -> bool:
    return cell.strip().lower() in PLACEHOLDERS


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date. This is a quick guess, for telling names from data."""
    return len(cell) < 60 and _VALUE.fullmatch(cell) is not None


def excerpt(cell: str) -> str:
    """The start of a cell, for a message."""
    line = " ".join(cell[:200].split())
    return f"`{line}`" if len(line) <= 40 else f"`{line[:37]}...`"
