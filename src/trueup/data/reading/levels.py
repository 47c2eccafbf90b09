"""Typing a column of words as a category or as free text, and merging spellings of one level."""

import unicodedata
from collections import defaultdict

import polars as pl

from trueup.data.reading.cells import as_text, is_placeholder, tidy_text
from trueup.results.common import ColumnType

_UNTIDY = r"^ | $|^$|[^ -~]"
_BOOLEAN = r"(?i)^(?:true|false)$"
# Spellings are compared in a column with at most this many levels.
_COMPARED = 20_000
_WORDS_OF_PROSE = 4
_PUNCTUATION = str.maketrans("\u2018\u2019“”–—", "''\"\"--")


def read_words(
    cells: pl.Series, levels: pl.Series, forced: ColumnType | None
) -> tuple[pl.Series, ColumnType, tuple[str, ...]]:
    """Return the trimmed cells, their type (category or text) and remarks. `levels` are the distinct cells.

    An Enum stays one if it is a category and none of its cells changes.
    """
    if levels.str.contains(f"{_UNTIDY}|{_BOOLEAN}").any():
        tidy = tidy_text(levels)
        tidy = tidy.str.to_lowercase().zip_with(tidy.str.contains(_BOOLEAN).fill_null(False), tidy)
        if not tidy.equals(levels):
            cells, levels = as_text(cells).replace(levels, tidy), tidy.unique().drop_nulls()
    if not forced and len(levels) == 1 and not cells.has_nulls() and is_placeholder(levels[0]):
        return cells.clear(len(cells)), "category", ()
    if forced == "text" or (not forced and _is_text(cells, levels)):
        return as_text(cells), "text", ()
    respelled = _respellings(cells, levels) if len(levels) <= _COMPARED else {}
    if not respelled:
        return cells, "category", ()
    remark = "In {}, levels that differ only in letter case or punctuation take their commonest spelling."
    return as_text(cells).replace(respelled), "category", (remark,)


def _is_text(cells: pl.Series, levels: pl.Series) -> bool:
    if len(levels) <= 2 or 2 * len(levels) <= cells.count():
        return False
    if len(levels) == cells.count():
        return True
    return levels.str.count_matches(r"\S+").sum() >= _WORDS_OF_PROSE * len(levels)


def _respellings(cells: pl.Series, levels: pl.Series) -> dict[str, str]:
    """Map each less common spelling of a level to its most common spelling."""
    spellings = defaultdict(list)
    for level in levels.to_list():
        spellings[level_key(level)].append(level)
    groups = [group for group in spellings.values() if len(group) > 1]
    if not groups:
        return {}
    rows = dict(cells.rename("level").value_counts().iter_rows())
    ranked = (sorted(group, key=lambda level: (-rows[level], level)) for group in groups)
    return {other: usual for usual, *others in ranked for other in others}


def level_key(level: str) -> str:
    """Return a key that is equal for all spellings of one level.

    Letter case, spacing and a closing full stop are ignored, except in a short code or a code with digits.
    """
    plain = level if level.isascii() else unicodedata.normalize("NFKC", level).translate(_PUNCTUATION)
    key = " ".join(plain.casefold().split()).removesuffix(".")
    is_code = (len(key) < 3 and key != "no") or (" " not in key and any(map(str.isdigit, key)))
    return level if is_code else key
