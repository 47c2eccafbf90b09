"""Reading several files as one table. Each is read by its own format's reader, and columns are matched by name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from trueup.data import limits
from trueup.data.names import bare_name, is_unnamed
from trueup.data.reading import frames
from trueup.data.reading.folders import File, Folder
from trueup.data.reading.layout import with_rows_marked
from trueup.data.reading.raw import GLIMPSE, Raw
from trueup.data.reading.stacking import stack
from trueup.data.table import fold_name
from trueup.errors import InputError
from trueup.text import count, listed, named

# A column's name, and how many columns before it in its file have that name.
_Key = tuple[str, int]
_MOST_NOTES = 10


@dataclass(frozen=True)
class _Piece:
    """Rows of one file, and the table's column for each of the file's."""

    file: File
    raw: Raw
    keys: list[_Key]


class _Columns:
    """The table's columns in order of first appearance, each with the files that have it."""

    def __init__(self) -> None:
        self.files: dict[_Key, set[str]] = {}
        self.partitions: dict[_Key, None] = {}
        self._first: tuple[File, list[_Key]] | None = None

    def match(self, file: File, names: list[str]) -> list[_Key]:
        """Return the table's column for each of a file's `names` and then for each of its partition's keys."""
        spellings = defaultdict(list)
        for name, repeat in self.files:
            spellings[_loosely(name), repeat].append(name)
        every = [*names, *_new_keys(file, names)]
        own, seen, keys = Counter(map(_loosely, set(every))), Counter[str](), []
        for name in every:
            alike = spellings[_loosely(name), seen[name]]
            keys.append((alike[0] if len(alike) == own[_loosely(name)] == 1 else name, seen[name]))
            seen[name] += 1
        self._require_shared(file, keys[: len(names)])
        self.partitions |= dict.fromkeys(key for key in keys[len(names) :] if key not in self.files)
        for key in keys:
            self.files.setdefault(key, set()).add(file.name)
        return keys

    def order(self) -> list[_Key]:
        return [*(key for key in self.files if key not in self.partitions), *self.partitions]

    def notes(self) -> list[str]:
        files = set().union(*self.files.values())
        lacking = defaultdict(list)
        for (name, _), having in self.files.items():
            if having != files and not is_unnamed(name):
                lacking[frozenset(files - having)].append(name)
        return [
            f"{count(len(some), 'file')} of {len(files):,} ({_base_names(sorted(some))}) "
            f"{'has' if len(some) == 1 else 'have'} no {named(names)}, so those cells are blank."
            for some, names in lacking.items()
        ]

    def _require_shared(self, file: File, keys: list[_Key]) -> None:
        """Refuse a file of another table: one with at most half of its columns, and of the first file's, in common."""
        keys = [key for key in keys if not is_unnamed(key[0])] or keys
        first, theirs = self._first = self._first or (file, keys)
        shared = set(keys) & set(theirs)
        if 2 * len(shared) <= min(len(keys), len(theirs)):
            common = f"only {named(name for name, _ in sorted(shared))}" if shared else "no columns"
            raise InputError(
                f"{first.name} and {file.name} share {common}, so they are not parts of one table. The first has "
                f"{named(name for name, _ in theirs)}, and the second {named(name for name, _ in keys)}. "
                "Each file needs its own header. To read only some files, give a pattern in quotes, such as "
                '"data/part-*.csv".'
            )


@dataclass(frozen=True)
class Parts:
    """The files of a folder. `read_file` yields one file's batches at a scale, as `Source.batches` does."""

    folder: Folder
    read_file: Callable[[File, float | None], Generator[Raw, None, None]]

    def read(self, scale: float | None) -> Iterator[Raw]:
        """Yield the table's batches. Small files are joined, so that a batch has enough cells to be typed from."""
        columns = _Columns() if scale is None else self._columns
        pending: list[_Piece] = []
        notes: dict[str, list[str]] = {}
        cells = 0
        for piece in self._pieces(columns, scale):
            if scale is not None and cells >= frames.batch_cells(scale):
                yield replace(_joined(pending, columns), at_end=False)
                pending, cells = [], 0
            pending.append(piece)
            cells += piece.raw.height * len(piece.keys)
            if cells > limits.CELLS:
                raise InputError(f"{self.folder.name} has more than the limit of {limits.CELLS:,} cells.")
            for note in piece.raw.notes:
                notes.setdefault(note, []).append(piece.file.name)
        if not pending:
            raise InputError(f"{self.folder.name} has {count(len(self.folder.files), 'file')}, but no rows.")
        yield replace(_joined(pending, columns), notes=self._notes(columns, notes))

    @cached_property
    def _columns(self) -> _Columns:
        """The columns of all the files, from the start of each. The first batch must have them all."""
        columns = _Columns()
        for file in self.folder.files:
            with closing(self.read_file(file, GLIMPSE)) as batches:
                if (raw := next(batches)).height:
                    columns.match(file, raw.names)
        return columns

    def _pieces(self, columns: _Columns, scale: float | None) -> Iterator[_Piece]:
        for file in self.folder.files:
            for number, raw in enumerate(self.read_file(file, scale)):
                if raw.height:
                    keys = columns.match(file, raw.names)
                    yield _Piece(file, with_rows_marked(raw, file.name, at_start=not number), keys)

    def _notes(self, columns: _Columns, by_file: dict[str, list[str]]) -> list[str]:
        notes = list(self.folder.notes)
        if empty := len(self.folder.files) - len(set().union(*columns.files.values())):
            notes.append(f"{count(empty, 'file has', 'files have')} no rows.")
        own = [*columns.notes(), *(f"In {_base_names(files)}: {note}" for note, files in by_file.items())]
        if len(own) > _MOST_NOTES + 1:
            own[_MOST_NOTES:] = [f"There are {len(own) - _MOST_NOTES:,} more notes on single files."]
        return notes + own


def _loosely(name: str) -> str:
    """A form of a name that is equal for `Customer ID` and `customer_id`."""
    return bare_name(name) or fold_name(name)


def _new_keys(file: File, names: list[str]) -> list[str]:
    """The keys of a file's partition that are not also columns in the file."""
    own = set(map(_loosely, names))
    return [key for key in file.partition if _loosely(key) not in own]


def _base_names(files: list[str]) -> str:
    """File names for a report. Their folders are left out, because a partition's value is a cell."""
    return listed(dict.fromkeys(PurePosixPath(name).name for name in files), most=3)


def _joined(pieces: list[_Piece], columns: _Columns) -> Raw:
    order = columns.order()
    parts: dict[_Key, list[pl.Series]] = {key: [] for key in order}
    not_data, start = defaultdict(list), 0
    for piece in pieces:
        raw, partition = piece.raw, piece.file.partition
        values = (partition[key] for key in _new_keys(piece.file, raw.names))
        constants = (pl.repeat(value, raw.height, dtype=pl.String, eager=True) for value in values)
        own = dict(zip(piece.keys, [*raw.columns, *constants], strict=True))
        for key in order:
            parts[key].append(own[key] if key in own else pl.Series(dtype=pl.String).clear(raw.height))
        for reason, rows in (raw.not_data or {}).items():
            not_data[reason].append(rows + start)
        start += raw.height
    return Raw(
        [stack(parts[key]) for key in order],
        [name for name, _ in order],
        semicolons=any(piece.raw.semicolons for piece in pieces),
        not_data={reason: np.concatenate(rows) for reason, rows in not_data.items()},
    )
