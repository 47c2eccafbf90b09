"""Reading the column that says which arm of a campaign each customer was in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trueup.data.table import Table, fold_name
from trueup.data.yes_no import truth_of
from trueup.errors import InputError
from trueup.stats.arrays import Index
from trueup.text import count, named, suggestion

MOST_ARMS = 20
BLANK_ARM = "(blank)"


@dataclass(frozen=True)
class Arms:
    """The arms' `names`, the control first and the others sorted, and each row's place among them, or -1 if blank."""

    names: tuple[str, ...]
    codes: Index


def read_arms(table: Table, column: str, control: str) -> Arms:
    """Labels that differ only in letter case or spacing are one arm. An empty `control` means the blank cells."""
    cells = table.frame[column]
    counts = cells.drop_nulls().rename("cell").value_counts().sort("count", "cell", descending=[True, False])
    spellings: dict[str, list[object]] = {}
    for cell in counts["cell"].head(10 * MOST_ARMS):
        spellings.setdefault(_key(str(cell)), []).append(cell)
    if len(spellings) > MOST_ARMS or len(counts) > 10 * MOST_ARMS:
        raise InputError(
            f"--arm: `{column}` has {count(len(counts), 'different value')}, and a campaign can have up to {MOST_ARMS} "
            "arms. Name the column that says which offer each customer got."
        )
    rows = {
        _spelt(own[0]): cells.is_in(pl.Series(own, dtype=cells.dtype).implode()).fill_null(False).to_numpy()
        for own in spellings.values()
    }
    if matching_arm(control, list(rows)) is None:
        # The reader takes words such as NA and None for blanks, but one of them may be the control's label.
        written = table.original[column].cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")
        if (own := (cells.is_null() & (written == control.strip().lower())).to_numpy()).any():
            control = control.strip() or BLANK_ARM
            rows[control] = own
    first = matching_arm(control, list(rows))
    blanks = ' If a blank marks the control, pass `--control ""`.' * (first is None and cells.has_nulls())
    if len(rows) < 2:
        has = f"has one arm, `{next(iter(rows))}`" if rows else "is blank in every row"
        raise InputError(
            f"--arm: `{column}` {has}. Effects are measured between a control group and at least one contacted "
            f"arm.{blanks if rows else ''}"
        )
    if first is None:
        raise InputError(
            f"--control: `{column}` has no arm `{control}`.{suggestion(control, rows)} It holds "
            f"{named(sorted(rows), MOST_ARMS)}.{blanks}"
        )
    names = (first, *sorted(rows.keys() - {first}))
    return Arms(names, np.select([rows[name] for name in names], list(range(len(names))), -1))


def matching_arm(label: str, names: Sequence[str]) -> str | None:
    """The arm that a user's label means. Among words for yes and no, 0, false and no are the same."""
    if same := [name for name in names if _key(name) == _key(label)]:
        return same[0]
    if truth_of(label) is None or any(truth_of(name) is None for name in names):
        return None
    return next((name for name in names if truth_of(name) == truth_of(label)), None)


def _spelt(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _key(label: str) -> str:
    try:
        return _spelt(float(label))
    except ValueError:
        return fold_name(label)
