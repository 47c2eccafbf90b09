"""Removing what is not data from a table: empty rows and columns, units, totals and row numbers."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.data import limits
from trueup.data.names import is_unnamed, named_as_pandas_index
from trueup.data.reading.cells import (
    as_text,
    excerpt,
    is_placeholder,
    is_value,
    matches,
    tidy_names,
    tidy_text,
)
from trueup.data.reading.raw import Raw
from trueup.data.table import fold_name
from trueup.errors import InputError
from trueup.text import named

# polars treats a name of this form as a pattern that selects columns, so such a column is renamed.
_PATTERN = re.compile(r"\*|\^.*\$")
_TOTAL = re.compile(
    r"(?:grand |sub)?(?:totals?|totale|totaal|sum|summe|gesamt|average|mean):?", re.IGNORECASE
)
_REMARK = re.compile(r"```|#\s|\(\d+ \w+.*\)$|\D+:\s|(?:\S+\s+){4}")
_RULE = re.compile(r":?[-=+]{2,}:?")
_BRACKETED = re.compile(r"\[.*\]|\(.*\)|-")
_ROWS_CHECKED = 20


@dataclass(frozen=True)
class Layout:
    """The data cells, each kept row's position among the rows read, and counts of the rows left out by reason."""

    cells: pl.DataFrame
    position: NDArray[np.intp]
    left_out: dict[str, int]
    notes: list[str]


def lay_out(raw: Raw, name: str, wanted: Collection[str], at_start: bool = True) -> Layout:
    """Name the columns, and keep the rows that are data. `at_start` is true only for the first batch."""
    limits.check_width(len(raw.names), name)
    raw = with_rows_marked(raw, name, at_start)
    notes, is_data = list(raw.notes), np.ones(raw.height, dtype=bool)
    left_out = {reason: len(rows) for reason, rows in (raw.not_data or {}).items() if len(rows)}
    for rows in (raw.not_data or {}).values():
        is_data[rows] = False
    position = np.flatnonzero(is_data)
    if not len(position) and at_start:
        raise InputError(f"{name} has a header but no rows." if raw.names else f"{name} is empty.")
    columns = [_rows_of(column, position) for column in raw.columns]
    cells = pl.DataFrame(_named_columns(columns, raw.names, name, wanted, notes))
    _check_cell_length(cells, name)
    return Layout(cells, position, left_out, notes)


def with_rows_marked(raw: Raw, name: str, at_start: bool) -> Raw:
    """Return one file's cells with `not_data` filled in, and a note for each such row that is not empty."""
    if raw.not_data is not None:
        return raw
    empty = _empty_rows(raw)
    not_data, notes = {"empty row": np.flatnonzero(empty)}, list(raw.notes)
    if raw.lines is not None and not empty.all():
        _refuse_second_header(raw, name)
        for row, what in _extra_rows(raw, np.flatnonzero(~empty), at_start).items():
            not_data[what] = np.append(not_data.get(what, np.zeros(0, np.intp)), row)
            notes.append(f"{raw.unit.title()} {raw.lines[row]:,} is left out: it is a {what}.")
    return replace(raw, notes=notes, not_data=not_data)


def _rows_of(column: pl.Series, position: NDArray[np.intp]) -> pl.Series:
    """Return a column's rows at `position`, without copying if they are consecutive."""
    if not len(position):
        return column.clear()
    first, last = int(position[0]), int(position[-1])
    return (
        column.slice(first, len(position)) if last - first + 1 == len(position) else column.gather(position)
    )


def _blank(column: pl.Series) -> NDArray[np.bool_]:
    if column.dtype not in (pl.String, pl.Enum):
        return column.is_null().to_numpy()
    # A comparison is much faster than the pattern, and shows that most cells start with a visible character.
    if column.dtype == pl.String and ((column >= "!") & (column < "~")).all(ignore_nulls=False):
        return np.zeros(len(column), dtype=bool)
    return matches(column, r"^[\s\x00\u200b\ufeff]*$").fill_null(True).to_numpy()


def _empty_rows(raw: Raw) -> NDArray[np.bool_]:
    empty = np.ones(raw.height, dtype=bool)
    for column in raw.columns:
        rows = np.flatnonzero(empty)
        if not len(rows):
            break
        empty[rows] = _blank(_rows_of(column, rows))
    return empty


def _row(raw: Raw, row: int) -> list[str]:
    return tidy_names([column[int(row)] for column in raw.columns])


def _refuse_second_header(raw: Raw, name: str) -> None:
    assert raw.lines is not None
    titles = [(place, title) for place, title in enumerate(raw.names) if title and not is_value(title)]
    if len(titles) < 2:
        return
    place, title = titles[-1]
    alike = matches(raw.columns[place], rf"(?i)^\s*{pl.escape_regex(title[:100])}").arg_true()
    for row in alike.head(_ROWS_CHECKED):
        cells = _row(raw, row)
        if all(fold_name(cells[place]) == fold_name(title) for place, title in titles):
            raise InputError(
                f"{name}: the header appears twice, again at {raw.unit} {raw.lines[row]:,}, as it does when "
                f"files are joined. Delete that {raw.unit}."
            )


def _extra_rows(raw: Raw, rows: NDArray[np.intp], at_start: bool) -> dict[int, str]:
    """Find the first and last rows that are not data, such as units or totals. Map each row to its description."""
    extras = {}
    first = _row(raw, rows[0])
    if at_start and all(_RULE.fullmatch(cell) for cell in first if cell):
        extras[int(rows[0])] = "ruled line"
    elif at_start and _are_units(first, raw, rows[1 : 1 + _ROWS_CHECKED]):
        extras[int(rows[0])] = "row of units"
    for row in rows[:0:-1][: _ROWS_CHECKED if raw.at_end else 0]:
        cells = _row(raw, row)
        filled = [cell for cell in cells if cell]
        if len(filled) == 1 and len(cells) > 1 and cells[0] and _REMARK.match(cells[0]):
            extras[int(row)] = "remark below the table"
        elif _is_total(cells, raw, int(row), at_start):
            extras[int(row)] = "row of totals"
        else:
            break
    return extras


def _are_units(cells: list[str], raw: Raw, below: NDArray[np.intp]) -> bool:
    """Whether a row holds units: each filled cell is in brackets, or is a word above numbers or dates."""
    if any(map(is_value, cells)) or all(map(is_placeholder, cells)) or len(cells) < 2:
        return False
    for cell, column in zip(cells, raw.columns, strict=True):
        if cell:
            under = tidy_names(column.gather(below).to_list())
            given = [each for each in under if not is_placeholder(each)]
            fits = _BRACKETED.fullmatch(cell) or (given and all(map(is_value, given)))
            if cell in under or not fits:
                return False
    return True


def _is_total(cells: list[str], raw: Raw, row: int, whole: bool) -> bool:
    """Whether a row holds totals, and is not a customer named `Total`.

    It must have a blank in a column that is usually filled, or a number that is the sum of the rows above. Unless
    the batch is the `whole` table, only part of that sum is known, and the number must exceed it.
    """
    words = [place for place, cell in enumerate(cells) if not is_placeholder(cell) and not is_value(cell)]
    if len(words) != 1 or not _TOTAL.fullmatch(cells[words[0]]):
        return False
    if (as_text(raw.columns[words[0]].head(row)).str.strip_chars() == cells[words[0]]).any():
        return False
    for cell, column in zip(cells, raw.columns, strict=True):
        if not cell and _blank(column.head(row)).mean() < 0.5:
            return True
        numbers = as_text(column.head(row + 1)).cast(pl.Float64, strict=False).to_numpy()
        with np.errstate(all="ignore"):
            above, total = numbers[:-1], numbers[-1]
            adds_up = np.isclose(np.nansum(above), total) if whole else total > np.nansum(above)
            if adds_up and total > np.nanmax(above, initial=0):
                return True
    return False


def _named_columns(
    columns: list[pl.Series], titles: list[str], name: str, wanted: Collection[str], notes: list[str]
) -> dict[str, pl.Series]:
    """Return the columns by name, and append to `notes`.

    An unnamed column is dropped if it is empty or holds row numbers. So is a column that repeats both the name and
    the cells of an earlier one, as the key of a join does.
    """
    asked = set(map(fold_name, wanted))
    kept: dict[str, pl.Series] = {}
    unnamed = []
    repeated: dict[str, None] = {}
    for place, (title, column) in enumerate(zip(titles, columns, strict=True)):
        label = title or _free_name(str(place), titles)
        if _PATTERN.fullmatch(title):
            label = _free_name(title, titles)
            notes.append(f"The column `{title}` is called `{label}`, because its name reads as a pattern.")
        if is_unnamed(title) and fold_name(label) not in asked:
            if _blank(column).all():
                continue
            # A Parquet file from pandas has its index last.
            if (not kept or named_as_pandas_index(title)) and _holds_row_numbers(column):
                notes.append("A column of row numbers with no name of its own is left out.")
                continue
        if label in kept:
            if not _same_cells(kept[label], column):
                raise InputError(
                    f"{name}: the name {excerpt(title)} appears twice in the header, for columns "
                    f"{titles.index(title) + 1} and {place + 1}, and their cells differ. Rename or remove one of them."
                )
            repeated[label] = None
            continue
        kept[label] = column
        if not title:
            unnamed.append(label)
    if not kept and len(columns[0]):
        raise InputError(f"{name} has no columns but its row numbers.")
    if unnamed:
        notes.append(f"A column without a name is named by its position, counted from 0: {named(unnamed)}.")
    if repeated:
        notes.append(f"Of the columns with the same name and the same cells, one is kept: {named(repeated)}.")
    return kept


def _same_cells(one: pl.Series, other: pl.Series) -> bool:
    if one.dtype in (pl.String, pl.Enum) and other.dtype in (pl.String, pl.Enum):
        one, other = as_text(one), as_text(other)
        return one.equals(other) or tidy_text(one).equals(tidy_text(other))
    comparable = one.dtype == other.dtype or (one.dtype.is_numeric() and other.dtype.is_numeric())
    return comparable and one.equals(other)


def _free_name(name: str, taken: list[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _holds_row_numbers(column: pl.Series) -> bool:
    """Whether a column holds row numbers, possibly shuffled or filtered, and not identifiers."""
    if column.dtype not in (pl.String, pl.Enum) and not column.dtype.is_integer():
        return False
    text = tidy_text(column.cast(pl.String))
    if text.has_nulls() or not text.str.contains(r"^(?:0|[1-9][0-9]{0,9})$").all():
        return False
    numbers = text.cast(pl.Int64).to_numpy()
    # The index of concatenated frames starts again from 0 several times.
    counts_up = numbers[0] <= 1 and (np.diff(numbers) == 1).sum() > 0.9 * len(numbers)
    return bool(counts_up or (text.n_unique() == len(numbers) and numbers.max() <= 20 * len(numbers)))


def _check_cell_length(cells: pl.DataFrame, name: str) -> None:
    for longest in cells.select(pl.col(pl.String).str.len_bytes().max()):
        if (longest[0] or 0) > limits.CELL_LENGTH:
            too_long = (cells[longest.name].str.len_chars() > limits.CELL_LENGTH).arg_true()
            if len(too_long):
                raise InputError(
                    f"{name}: a cell of {excerpt(longest.name)}, in row {too_long[0] + 1:,} of the data, is past "
                    f"the limit of {limits.CELL_LENGTH:,} characters."
                )
