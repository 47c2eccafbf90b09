"""A few columns of every row of a table, in parts that need not all be in memory."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.data.preview import compact
from trueup.data.reading.columns import TypedColumns, unreadable_notes
from trueup.data.reading.stacking import stack_frames
from trueup.data.table import Origin, Table
from trueup.data.workspace import Shelf, Workspace, in_sizes, joined
from trueup.results.common import ColumnType
from trueup.stats.arrays import Index, Mask

# The size is fixed, so that no sum or type depends on the memory or on the files.
_ROWS_A_PART = 2**17
_TYPING_ROWS, _TYPING_VALUES = 50_000, 8
# No column of a Table has a line break in its name.
_POSITION = "\nposition"


@dataclass(frozen=True)
class SplitTable:
    """Consecutive `parts` of these `sizes`. `head` is the first, which has the columns' names and types.

    `distinct` remembers the columns that were found to have no value twice.
    """

    head: Table
    parts: Shelf[Table]
    sizes: tuple[int, ...]
    origin: Origin
    workspace: Workspace
    distinct: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, table: Table) -> "SplitTable":
        """A table that is in memory."""
        starts = range(0, len(table), _ROWS_A_PART)
        parts = (_rows(table, slice(start, start + _ROWS_A_PART)) for start in starts)
        return cls.from_parts(parts, table.origin, Workspace())

    @classmethod
    def from_parts(cls, parts: Iterable[Table], origin: Origin, workspace: Workspace) -> "SplitTable":
        shelf, sizes = workspace.shelf(list[Table]()), []
        for part in filter(len, parts):
            shelf.append(part)
            sizes.append(len(part))
        return cls(next(iter(shelf)), shelf, tuple(sizes), origin, workspace)

    def __len__(self) -> int:
        return sum(self.sizes)

    def placed(self) -> Iterator[tuple[slice, Table]]:
        """Each part, after its place in an array that has an entry for every row."""
        start = 0
        for part in self.parts:
            yield slice(start, start := start + len(part)), part

    def column(self, figure: Callable[[Table], NDArray[Any]]) -> NDArray[Any]:
        return joined(map(figure, self.parts), len(self))

    def among_rows_read(self, rows: Mask | None = None) -> Mask:
        """Which of the rows that were read are in this table, or in these `rows` of it."""
        present = np.zeros(self.origin.rows_read, dtype=bool)
        for place, part in self.placed():
            present[part.position] = True if rows is None else rows[place]
        return present

    def position_of(self, row: int) -> int:
        """The position of one of this table's rows among those that were read."""
        return next(int(part.position[row - own.start]) for own, part in self.placed() if row < own.stop)

    def keep(self, rows: Mask, reason: str) -> "SplitTable":
        """As `Table.keep`. At least one row must be kept."""
        if not (dropped := len(rows) - int(np.count_nonzero(rows))):
            return self
        left_out = {**self.origin.left_out, reason: self.origin.left_out.get(reason, 0) + dropped}
        return SplitTable.from_parts(
            self._only(rows), replace(self.origin, left_out=left_out), self.workspace
        )

    def in_memory(self, rows: Mask | None = None) -> Table:
        """All the rows, or only these, as one Table."""
        parts = list(self.parts if rows is None else self._only(rows))
        frame = pl.concat([each.frame for each in parts])
        original = stack_frames([each.original for each in parts])
        position = np.concatenate([each.position for each in parts])
        return Table(frame, original, self.head.types, position, self.origin)

    def _only(self, rows: Mask) -> Iterator[Table]:
        for place, part in self.placed():
            own = _rows(part, np.flatnonzero(rows[place]))
            yield replace(own, frame=compact(own.frame), original=compact(own.original))


def _rows(table: Table, rows: slice | Index) -> Table:
    return replace(
        table, frame=table.frame[rows], original=table.original[rows], position=table.position[rows]
    )


class Cells:
    """The untyped cells of batches, which are kept in parts until all have been read."""

    def __init__(self, batches: Iterable[tuple[pl.DataFrame, Index]], workspace: Workspace) -> None:
        """Each batch comes with its rows' positions."""
        frames = (cells.with_columns(pl.Series(_POSITION, position)) for cells, position in batches)
        self._parts, self._workspace = workspace.shelf(list[pl.DataFrame]()), workspace
        self.rows = 0
        for part in in_sizes(frames, repeat(_ROWS_A_PART)):
            self._parts.append(part)
            self.rows += len(part)

    def typed(
        self,
        type_cells: Callable[[pl.DataFrame, Mapping[str, ColumnType]], TypedColumns],
        untyped: Collection[str],
        origin: Origin,
    ) -> SplitTable:
        """Type every part as a sample of all is typed. The `untyped` columns stay as they were read, as text."""
        sample = stack_frames([self._sample_of(part, untyped) for part in self._parts])
        # With a value of each column put before it, every part is stacked into the same types.
        lead = sample.select(pl.all().first(ignore_nulls=True))
        typed = type_cells(sample.drop(_POSITION, *untyped), {})
        types: dict[str, ColumnType] = {name: typed.types.get(name, "text") for name in sample.columns[:-1]}
        notes, unreadable = dict.fromkeys([*origin.notes, *typed.notes]), dict.fromkeys(types, 0)

        def parts() -> Iterator[Table]:
            for part in self._parts:
                cells = part if part.schema == lead.schema else stack_frames([lead, part]).slice(1)
                position, cells = cells[_POSITION].to_numpy(), cells.drop(_POSITION)
                own = type_cells(cells.drop(*untyped), typed.types)
                notes.update(dict.fromkeys(own.notes))
                unreadable.update({name: unreadable[name] + more for name, more in own.unreadable.items()})
                yield Table(cells.with_columns(own.frame), cells, types, position, origin)

        table = SplitTable.from_parts(parts(), origin, self._workspace)
        failed = {name: cells for name, cells in unreadable.items() if cells}
        return replace(
            table, origin=replace(origin, notes=(*notes, *unreadable_notes(failed)), unreadable=failed)
        )

    def _sample_of(self, part: pl.DataFrame, untyped: Collection[str]) -> pl.DataFrame:
        """Evenly spaced rows, and those with each column's first values and extremes, however rare they are."""
        # An odd step does not fall in with the turns of a table that alternates between two kinds of row.
        chosen = np.arange(len(part)) % (self.rows // _TYPING_ROWS | 1) == 0
        for cells in part.drop(_POSITION):
            if cells.name not in untyped:
                # The first rows have enough values in most columns, and a search of all rows is slow in just those.
                first = cells.head(50 * _TYPING_VALUES).arg_unique()
                chosen[
                    (first if len(first) >= _TYPING_VALUES else cells.arg_unique()).head(_TYPING_VALUES)
                ] = True
            if cells.count():
                ends = [cells.arg_min(), cells.arg_max()] if cells.dtype.is_numeric() else []
                chosen[np.array([cells.is_not_null().arg_max(), *ends])] = True
        return compact(part.filter(chosen))
