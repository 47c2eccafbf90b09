"""A typed table that is kept on disk in batches, because it does not fit in memory."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from trueup.data.alike import with_spellings
from trueup.data.reading.batches import layouts_of
from trueup.data.reading.cells import distinct
from trueup.data.reading.columns import Conventions, type_table, unreadable_notes
from trueup.data.reading.layout import Layout
from trueup.data.reading.levels import read_words
from trueup.data.reading.source import Source
from trueup.data.reading.stacking import stack_frames
from trueup.data.spilling import spilling
from trueup.data.table import Origin, Table, match_names
from trueup.options.shared import ReadOptions
from trueup.progress import Progress
from trueup.stats.arrays import Index

_PREVIEW_ROWS, _PREVIEW_CELLS = 50_000, 1_000_000
_MOST_LABELS, _VALUES_OF_A_COLUMN = 1_000, 8
_MOST_RESPELT = 20_000
# No column of a Table has a line break in its name.
_POSITION = "\nposition"


@dataclass(frozen=True)
class StoredTable:
    """The table's batches, as Parquet `files`.

    `preview` is a random sample of its rows, which decided the columns' types. Its `origin` is the whole table's.
    """

    preview: Table
    files: Sequence[Path]

    def batch(self, number: int, names: Collection[str] | None = None) -> Table:
        """One batch, with the named columns or else all. Its `origin` counts no rows as left out."""
        types = {name: kind for name, kind in self.preview.types.items() if names is None or name in names}
        frame = pl.read_parquet(self.files[number], columns=[*types, _POSITION], glob=False)
        position = frame.drop_in_place(_POSITION).to_numpy()
        return Table(frame, frame, types, position, replace(self.preview.origin, left_out={}))

    def batches(self, names: Collection[str] | None = None) -> Iterator[Table]:
        return (self.batch(number, names) for number in range(len(self.files)))

    def take(self, position: Index) -> Table:
        """The rows at these sorted positions. Their words are judged again as categories or as text."""
        pieces = []
        for batch in self.batches():
            first, last = np.searchsorted(position, [batch.position[0], batch.position[-1] + 1])
            pieces.append(_compact(batch.frame[np.searchsorted(batch.position, position[first:last])]))
        frame, types = pl.concat(pieces, rechunk=True), dict(self.preview.types)
        for cells in frame.select(pl.col(pl.String)):
            types[cells.name] = read_words(cells, distinct(cells), None)[1]
        return Table(frame, frame, types, position, self.preview.origin)


def read_preview(source: Source, options: ReadOptions, target: str, scale: float, seed: int) -> Table:
    """Type a random sample of rows from the whole source.

    It also has a row for each label of `target`, and for the first values of every column, however rare they are.
    """
    size, rng = source.size(), np.random.default_rng([seed, 19])
    share = min(_PREVIEW_ROWS, _PREVIEW_CELLS // max(size.columns, 1)) / max(size.rows, 1)
    pieces: list[Layout] = []
    seen: defaultdict[str, set[object]] = defaultdict(set)
    rows, semicolons = 0, False
    for raw, layout in layouts_of(source, [target], scale):
        rows, semicolons = rows + raw.height, semicolons or raw.semicolons
        chosen = rng.random(len(layout.position)) < share
        targets = match_names([target], layout.cells.columns).values()
        for column in layout.cells:
            most = _MOST_LABELS if column.name in targets else _VALUES_OF_A_COLUMN
            chosen[_new_values(column, seen[column.name], most)] = True
        pieces.append(
            replace(layout, cells=_compact(layout.cells.filter(chosen)), position=layout.position[chosen])
        )
    cells = stack_frames([each.cells for each in pieces])
    typed = type_table(cells, {}, options, semicolons, Conventions())
    origin = Origin(
        source.name,
        source.sha256,
        rows,
        dict(sum((Counter(each.left_out) for each in pieces), Counter())),
        tuple(dict.fromkeys([*(note for each in pieces for note in each.notes), *typed.notes])),
        date_order=typed.conventions.date_order,
        decimal=typed.conventions.decimal,
    )
    return Table(typed.frame, cells, typed.types, np.concatenate([each.position for each in pieces]), origin)


def _new_values(cells: pl.Series, seen: set[object], most: int) -> list[int]:
    """The first row of each value that was not `seen` before. The values are added to it, until it has the `most`."""
    rows = []
    for row in cells.arg_unique().head(most) if len(seen) < most else ():
        if len(seen) < most and cells[row] not in seen:
            seen.add(cells[row])
            rows.append(row)
    return rows


def store_table(
    source: Source, preview: Table, options: ReadOptions, scale: float, folder: Path, progress: Progress
) -> StoredTable:
    """Type every batch of the source as its `preview` was typed, and write it to `folder`."""
    origin, files = preview.origin, list[Path]()
    usual, unreadable = Conventions(origin.decimal, origin.date_order), Counter[str]()
    spellings = _spellings(preview)
    for _, layout in layouts_of(source, list(preview.types), scale):
        if not len(layout.position):
            continue
        progress("Reading the table", int(layout.position[0]), origin.rows_read)
        cells = stack_frames([preview.original.clear(), layout.cells])
        typed = type_table(cells, preview.types, options, False, usual)
        unreadable.update(typed.unreadable)
        frame = typed.frame.with_columns(
            *(_respelt(typed.frame[name], levels) for name, levels in spellings.items()),
            pl.Series(_POSITION, layout.position),
        )
        files.append(folder / f"rows-{len(files)}.parquet")
        write_batch(frame, files[-1])
    origin = replace(
        origin, unreadable=dict(unreadable), notes=(*origin.notes, *unreadable_notes(unreadable))
    )
    return StoredTable(replace(preview, origin=origin), files)


def write_batch(frame: pl.DataFrame, path: Path) -> None:
    with spilling():
        frame.write_parquet(path, compression="lz4", statistics=False)


def _spellings(preview: Table) -> Mapping[str, pl.Series]:
    """The levels of each category. Left alone, every batch would choose its own commonest spelling of a level."""
    levels = (distinct(preview.frame[name]) for name, kind in preview.types.items() if kind == "category")
    return {each.name: each for each in levels if len(each) <= _MOST_RESPELT}


def _respelt(cells: pl.Series, levels: pl.Series) -> pl.Series:
    own = distinct(cells)
    if len(own) > _MOST_RESPELT or own.is_in(levels.implode()).all():
        return cells
    return with_spellings(cells, levels.to_list())


def _compact(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy that holds only its own text. Rows that are selected from a batch would keep all the batch's."""
    return frame.with_columns(pl.col(pl.String) + "")
