"""Find the rows of a stored table with a rare value: one far from all the others, a blank, or the only other one.

A sample that missed them would pass `extreme-values` or `blank-numbers`, or call a column constant. So some are always
drawn.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trueup.data.features import Features
from trueup.data.table import Table
from trueup.stats.arrays import Floats, Index
from trueup.stats.extremes import extreme

# A batch or a table with more extreme values than this in a column gives only the farthest.
_MOST = 20
# A sample that is expected to have this many rows of a kind will have one.
_SURE = 15


@dataclass(frozen=True)
class Far:
    """Rows of one batch that lie outside the usual ends of a column."""

    column: str
    position: Index
    values: Floats


def usual_ends(preview: Table, names: Iterable[str]) -> dict[str, tuple[float, float]]:
    """The least and the greatest value that is not extreme, for each named column of numbers or dates."""
    ordinary = {name: own[~extreme(own)] for name, own in _values(preview, names).items()}
    return {name: (own.min(), own.max()) for name, own in ordinary.items() if len(own)}


def far_rows(batch: Table, ends: Mapping[str, tuple[float, float]]) -> list[Far]:
    found = []
    for column in Features.of(batch, ends).numbers:
        low, high = ends[column.name]
        if len(rows := np.flatnonzero((column.values < low) | (column.values > high))):
            rows = rows[_farthest(column.values[rows], low / 2 + high / 2)]
            found.append(Far(column.name, batch.position[rows], column.values[rows]))
    return found


def extreme_rows(preview: Table, far: Iterable[Far]) -> list[int]:
    """The positions of those `far` rows that a gap separates from the others and from the preview."""
    by_column, found = defaultdict[str, list[Far]](list), list[int]()
    for each in far:
        by_column[each.column].append(each)
    for name, usual in _values(preview, by_column).items():
        values = np.concatenate([each.values for each in by_column[name]])
        position = np.concatenate([each.position for each in by_column[name]])
        marked = extreme(np.append(values, usual))[: len(values)]
        found += position[marked][_farthest(values[marked], float(np.median(usual)))].tolist()
    return found


def first_blanks(batch: Table, names: Iterable[str]) -> list[tuple[str, int]]:
    blank = (batch.frame[name].is_null() for name in names if batch.frame[name].has_nulls())
    return [(each.name, int(batch.position[each.arg_max()])) for each in blank]


def rare_blanks(first: Sequence[tuple[str, int]], missing: Mapping[str, int], chance: float) -> list[int]:
    """The position of one blank in each column that has few. A row is drawn with this `chance`."""
    return [position for name, position in dict(reversed(first)).items() if missing[name] * chance < _SURE]


def rare_variations(preview: Table, names: Iterable[str]) -> list[int]:
    """The positions of the preview's rows in which a column that is otherwise constant has another value."""
    found = list[int]()
    for cells in preview.frame.select(names):
        if cells.n_unique() <= _SURE and (differs := cells.ne_missing(cells.mode()[0])).sum() < _SURE:
            found += preview.position[differs.to_numpy()].tolist()
    return found


def _values(table: Table, names: Iterable[str]) -> dict[str, Floats]:
    numeric = (name for name in names if table.types[name] in ("number", "date"))
    return {column.name: column.values[~column.blank] for column in Features.of(table, numeric).numbers}


def _farthest(values: Floats, centre: float) -> Index:
    return np.argsort(-np.abs(values / 2 - centre / 2), kind="stable")[:_MOST]
