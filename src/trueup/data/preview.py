"""A random sample of a table that does not fit in memory, from which its columns are typed."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trueup.data.reading.batches import layouts_of
from trueup.data.reading.columns import Conventions, type_table
from trueup.data.reading.layout import Layout
from trueup.data.reading.source import Source
from trueup.data.reading.stacking import stack_frames
from trueup.data.running import Run
from trueup.data.table import Origin, Table, match_names
from trueup.options.shared import ReadOptions
from trueup.stats.arrays import Mask

_PREVIEW_ROWS, _PREVIEW_CELLS = 50_000, 1_000_000
_MOST_LABELS, _VALUES_OF_A_COLUMN = 1_000, 8
_FIRST_ROWS = 2_000


@dataclass(frozen=True)
class Preview:
    """The typed sample, whose `origin` is the whole source's. Each of the `shares` comes with its rows' positions."""

    table: Table
    shares: Sequence[tuple[Source, range]]
    scale: float


@dataclass(frozen=True)
class _Drawing:
    target: str
    scale: float
    chance: float
    seed: int


@dataclass(frozen=True)
class _Piece:
    """The rows of a batch that were drawn at `random`, and those with a value that is new in its share."""

    layout: Layout
    random: Mask
    rows_read: int
    semicolons: bool
    file_notes: Mapping[str, Sequence[str]]


def read_preview(
    source: Source, options: ReadOptions, target: str, scale: float, seed: int, run: Run
) -> Preview:
    """Type a random sample of rows from the whole source, which is read in batches of this `scale`.

    It also has a row for each label of `target`, and for the first values of every column, however rare they are.
    """
    size, shares = source.size(), source.shares(scale)
    chance = min(_PREVIEW_ROWS, _PREVIEW_CELLS // max(size.columns, 1)) / max(size.rows, 1)
    drawing, seen = _Drawing(target, scale, chance, seed), defaultdict[str, set[object]](set)
    layouts, ranges, file_notes = list[Layout](), list[range](), defaultdict[str, list[str]](list)
    rows, semicolons = 0, False
    for pieces in run(_draw, drawing, list(enumerate(shares)), "Reading the table"):
        for piece in pieces:
            layout = _only(piece.layout, piece.random | _with_new_values(piece.layout, target, seen))
            layouts.append(replace(layout, position=rows + layout.position))
            semicolons |= piece.semicolons
            for note, files in piece.file_notes.items():
                file_notes[note] += files
        ranges.append(range(rows, rows := rows + sum(piece.rows_read for piece in pieces)))
    cells = stack_frames([each.cells for each in layouts]).rechunk()
    typed = type_table(cells, {}, options, semicolons, Conventions())
    notes = [*source.notes(file_notes), *(note for each in layouts for note in each.notes), *typed.notes]
    origin = Origin(
        source.name,
        source.sha256,
        rows,
        dict(sum((Counter(each.left_out) for each in layouts), Counter())),
        tuple(dict.fromkeys(notes)),
        date_order=typed.conventions.date_order,
        decimal=typed.conventions.decimal,
    )
    table = Table(
        typed.frame, cells, typed.types, np.concatenate([each.position for each in layouts]), origin
    )
    return Preview(table, list(zip(shares, ranges, strict=True)), scale)


def _draw(drawing: _Drawing, task: tuple[int, Source]) -> list[_Piece]:
    rng, seen = np.random.default_rng([drawing.seed, 19, task[0]]), defaultdict[str, set[object]](set)
    pieces = []
    for raw, layout in layouts_of(task[1], [drawing.target], drawing.scale):
        random = rng.random(len(layout.position)) < drawing.chance
        chosen = random | _with_new_values(layout, drawing.target, seen)
        pieces.append(
            _Piece(_only(layout, chosen), random[chosen], raw.height, raw.semicolons, raw.file_notes)
        )
    return pieces


def _only(layout: Layout, rows: Mask) -> Layout:
    return replace(layout, cells=compact(layout.cells.filter(rows)), position=layout.position[rows])


def _with_new_values(layout: Layout, target: str, seen: Mapping[str, set[object]]) -> Mask:
    """Mark the first row of each value that was not `seen` in its column, and add it there until there are enough."""
    marked = np.zeros(len(layout.position), dtype=bool)
    targets = match_names([target], layout.cells.columns).values()
    for column in layout.cells:
        most, own = _MOST_LABELS if column.name in targets else _VALUES_OF_A_COLUMN, seen[column.name]
        # The first rows have enough values in most columns, and a search of all rows is slow in just those.
        for cells in (column.head(_FIRST_ROWS), column):
            for row in cells.arg_unique().head(most) if len(own) < most else ():
                if len(own) < most and cells[row] not in own:
                    own.add(cells[row])
                    marked[row] = True
    return marked


def compact(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy that holds only its own text. Rows that are selected from a batch would keep all the batch's."""
    return frame.with_columns(pl.col(pl.String) + "")
