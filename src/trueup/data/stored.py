"""A typed table that is kept on disk in batches, because it does not fit in memory."""

import secrets
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from trueup.data.alike import with_spellings
from trueup.data.preview import Preview, compact
from trueup.data.reading.batches import layouts_of, require_same_conventions
from trueup.data.reading.cells import distinct
from trueup.data.reading.columns import Conventions, type_table, unreadable_notes
from trueup.data.reading.levels import read_words
from trueup.data.reading.source import Source
from trueup.data.reading.stacking import stack_frames
from trueup.data.running import Run
from trueup.data.spilling import spilling
from trueup.data.table import Table
from trueup.errors import InputError
from trueup.options.shared import ReadOptions
from trueup.results.common import ColumnType
from trueup.stats.arrays import Index

_MOST_RESPELT = 20_000
# No column of a Table has a line break in its name.
_POSITION = "\nposition"


@dataclass(frozen=True)
class StoredTable:
    """The table's batches, as Parquet `files`, and the position at which each `starts`.

    `preview` is a random sample of its rows, which decided the columns' types. Its `origin` is the whole table's.
    """

    preview: Table
    files: Sequence[Path]
    starts: Sequence[int]

    def batch(self, number: int, names: Collection[str] | None = None) -> Table:
        """One batch, with the named columns or else all. Its `origin` counts no rows as left out."""
        types = {name: kind for name, kind in self.preview.types.items() if names is None or name in names}
        frame = pl.read_parquet(self.files[number], columns=[*types, _POSITION], glob=False)
        position = frame.drop_in_place(_POSITION).to_numpy()
        return Table(frame, frame, types, position, replace(self.preview.origin, left_out={}))

    def batches(self, names: Collection[str] | None = None) -> Iterator[Table]:
        return (self.batch(number, names) for number in self.numbers)

    @property
    def numbers(self) -> range:
        return range(len(self.files))

    def take(self, position: Index, run: Run, names: Collection[str] | None = None) -> Table:
        """The rows at these sorted positions, as in `batch`. Their words are judged again as categories or as text."""
        wanted = np.split(position, np.searchsorted(position, self.starts[1:]))
        tasks = [(number, rows) for number, rows in enumerate(wanted) if len(rows)]
        frame = pl.concat(run(_rows_at, (self, names), tasks, "Reading the sample"), rechunk=True)
        types = {name: self.preview.types[name] for name in frame.columns}
        for cells in frame.select(pl.col(pl.String)):
            types[cells.name] = read_words(cells, distinct(cells), None)[1]
        return Table(frame, frame, types, position, self.preview.origin)


def _rows_at(shared: tuple[StoredTable, Collection[str] | None], task: tuple[int, Index]) -> pl.DataFrame:
    batch = shared[0].batch(task[0], shared[1])
    return compact(batch.frame[np.searchsorted(batch.position, task[1])])


@dataclass(frozen=True)
class _Typing:
    """How every batch is typed, and where it goes. `blank` has the preview's columns as they were read, and no rows."""

    blank: pl.DataFrame
    types: Mapping[str, ColumnType]
    spellings: Mapping[str, pl.Series]
    conventions: Conventions
    options: ReadOptions
    scale: float
    folder: Path


def store_table(preview: Preview, options: ReadOptions, folder: Path, run: Run) -> StoredTable:
    """Type every batch of a source as its `preview` was typed, and write it to `folder`."""
    table, origin = preview.table, preview.table.origin
    usual = Conventions(origin.decimal, origin.date_order)
    typing = _Typing(
        table.original.clear(), table.types, _spellings(table), usual, options, preview.scale, folder
    )
    files, unreadable = dict[Path, int](), Counter[str]()
    for written, failed in run(_store_share, typing, preview.shares, "Typing the table"):
        files |= written
        unreadable.update(failed)
    unread = {name: unreadable[name] for name in table.types if unreadable[name]}
    origin = replace(origin, unreadable=unread, notes=(*origin.notes, *unreadable_notes(unread)))
    return StoredTable(replace(table, origin=origin), list(files), list(files.values()))


def _store_share(typing: _Typing, task: tuple[Source, range]) -> tuple[dict[Path, int], Counter[str]]:
    """Write the batches of a share. Returns their files with their first positions, and the unreadable cells."""
    (share, rows), files, unreadable, read = task, dict[Path, int](), Counter[str](), 0
    for raw, layout in layouts_of(share, list(typing.types), typing.scale):
        read += raw.height
        if not len(layout.position):
            continue
        cells, position = stack_frames([typing.blank, layout.cells]), rows.start + layout.position
        typed = type_table(cells, typing.types, typing.options, False, typing.conventions)
        require_same_conventions(share.name, typing.conventions, typed.conventions)
        unreadable.update(typed.unreadable)
        frame = typed.frame.with_columns(
            *(_respelt(typed.frame[name], levels) for name, levels in typing.spellings.items()),
            pl.Series(_POSITION, position),
        )
        write_batch(frame, path := typing.folder / f"rows-{position[0]}.parquet")
        files[path] = int(position[0])
    if read != len(rows):
        raise InputError(f"{share.name} changed while it was being read. Run again once it is complete.")
    return files, unreadable


def write_batch(frame: pl.DataFrame, path: Path) -> None:
    """Write under another name first, because a worker that was taken for lost may still be writing the same batch."""
    own = path.with_suffix(f".{secrets.token_hex(8)}")
    with spilling():
        frame.write_parquet(own, compression="lz4", statistics=False)
        own.replace(path)


def _spellings(preview: Table) -> Mapping[str, pl.Series]:
    """The levels of each category. Left alone, every batch would choose its own commonest spelling of a level."""
    levels = (distinct(preview.frame[name]) for name, kind in preview.types.items() if kind == "category")
    return {each.name: each for each in levels if len(each) <= _MOST_RESPELT}


def _respelt(cells: pl.Series, levels: pl.Series) -> pl.Series:
    own = distinct(cells)
    if len(own) > _MOST_RESPELT or own.is_in(levels.implode()).all():
        return cells
    return with_spellings(cells, levels.to_list())
