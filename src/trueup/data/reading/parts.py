"""Reading several files as one table. Each is read by its own format's reader, and columns are matched by name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from trueup.data import limits
from trueup.data.names import bare_name, is_unnamed
from trueup.data.reading import frames
from trueup.data.reading.folders import File, Folder
from trueup.data.reading.layout import with_rows_marked
from trueup.data.reading.raw import Raw
from trueup.data.reading.reader import Glimpse, Reader, Size, reading
from trueup.data.reading.stacking import stack
from trueup.data.running import Run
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
class _Span:
    """A range of one file's `rows`, or with None all of them. `keys` are the table's columns for the file's."""

    file: File
    rows: range | None
    keys: list[_Key]


@dataclass(frozen=True)
class Parts:
    """The files of a folder. `open_file` gives one file's reader, and `run` looks at the start of each."""

    folder: Folder
    open_file: Callable[[File], Reader]
    run: Run

    def read(self, scale: float | None) -> Generator[Raw, None, None]:
        """Yield the table's batches. Small files are joined, so that a batch has enough cells to be typed from."""
        if scale is None:
            columns = _Columns()
            pieces = list(self._whole_files(columns))
            batches = _batches(pieces, columns.order(), None)
        else:
            columns, files = self._surveyed
            spans = [_Span(file, None, keys) for file, keys, _ in files]
            batches = _read_spans(self.open_file, spans, columns.order(), scale)
        for raw in batches:
            yield (
                replace(raw, notes=self._notes(columns, raw.file_notes), file_notes={}) if raw.at_end else raw
            )

    def size(self) -> Size:
        columns, files = self._surveyed
        rows = sum(glimpse.size.rows for *_, glimpse in files)
        text = sum(glimpse.size.rows * glimpse.size.text_bytes for *_, glimpse in files)
        return Size(rows, len(columns.order()), text / rows)

    def shares(self, scale: float) -> list[Reader]:
        """Readers of consecutive rows, each of about one batch, or of a larger file that has no ranges."""
        columns, files = self._surveyed
        order, groups, sizes = columns.order(), [list[_Span]()], [0]
        for file, keys, glimpse in files:
            for rows in glimpse.ranges(scale):
                size = glimpse.size.rows if rows is None else len(rows)
                if sizes[-1] and (sizes[-1] + size) * len(order) > frames.batch_cells(scale):
                    groups.append([])
                    sizes.append(0)
                groups[-1].append(_Span(file, rows, keys))
                sizes[-1] += size
        return [
            Reader(partial(_read_spans, self.open_file, spans, order), partial(int, size))
            for spans, size in zip(groups, sizes, strict=True)
        ]

    def notes(self, file_notes: Mapping[str, Sequence[str]]) -> list[str]:
        """The folder's notes, given the `file_notes` of all its shares."""
        return self._notes(self._surveyed[0], file_notes)

    @cached_property
    def _surveyed(self) -> tuple[_Columns, list[tuple[File, list[_Key], Glimpse]]]:
        """The columns of all the files, and each file that has rows. The first batch must have every column."""
        columns, files = _Columns(), self.folder.files
        found = [
            (file, columns.match(file, glimpse.names), glimpse)
            for glimpse, file in zip(self.run(_glimpse, self.open_file, files), files, strict=True)
            if glimpse.size.rows
        ]
        if not found:
            raise self._no_rows()
        return columns, found

    def _whole_files(self, columns: _Columns) -> Iterator[_Piece]:
        cells = 0
        for file in self.folder.files:
            for raw in _read_file(self.open_file, file, None, None):
                keys = columns.match(file, raw.names)
                if (cells := cells + raw.height * len(keys)) > limits.CELLS:
                    raise InputError(f"{self.folder.name} has more than the limit of {limits.CELLS:,} cells.")
                yield _Piece(file, raw, keys)
        if not cells:
            raise self._no_rows()

    def _no_rows(self) -> InputError:
        return InputError(f"{self.folder.name} has {count(len(self.folder.files), 'file')}, but no rows.")

    def _notes(self, columns: _Columns, by_file: Mapping[str, Sequence[str]]) -> list[str]:
        notes = list(self.folder.notes)
        if empty := len(self.folder.files) - len(set().union(*columns.files.values())):
            notes.append(f"{count(empty, 'file has', 'files have')} no rows.")
        own = [*columns.notes(), *(f"In {_base_names(files)}: {note}" for note, files in by_file.items())]
        if len(own) > _MOST_NOTES + 1:
            own[_MOST_NOTES:] = [f"There are {len(own) - _MOST_NOTES:,} more notes on single files."]
        return notes + own


def _glimpse(open_file: Callable[[File], Reader], file: File) -> Glimpse:
    with reading(file.name):
        return open_file(file).glimpse()


def _read_file(
    open_file: Callable[[File], Reader], file: File, rows: range | None, scale: float | None
) -> Iterator[Raw]:
    with reading(file.name):
        for number, raw in enumerate(open_file(file).only(rows).read(scale)):
            if raw.height:
                yield with_rows_marked(raw, file.name, at_start=not number)


def _read_spans(
    open_file: Callable[[File], Reader], spans: list[_Span], order: list[_Key], scale: float | None
) -> Generator[Raw, None, None]:
    pieces = (
        _Piece(span.file, raw, span.keys)
        for span in spans
        for raw in _read_file(open_file, span.file, span.rows, scale)
    )
    return _batches(pieces, order, scale)


def _batches(pieces: Iterable[_Piece], order: list[_Key], scale: float | None) -> Generator[Raw, None, None]:
    """Join the pieces into batches. The last has the notes on all their files."""
    pending, notes, cells = list[_Piece](), dict[str, list[str]](), 0
    for piece in pieces:
        if scale is not None and cells >= frames.batch_cells(scale):
            yield replace(_joined(pending, order), at_end=False)
            pending, cells = [], 0
        pending.append(piece)
        cells += piece.raw.height * len(order)
        for note in piece.raw.notes:
            notes.setdefault(note, []).append(piece.file.name)
    yield replace(_joined(pending, order), file_notes=notes)


def _loosely(name: str) -> str:
    """A form of a name that is equal for `Customer ID` and `customer_id`."""
    return bare_name(name) or fold_name(name)


def _new_keys(file: File, names: list[str]) -> list[str]:
    """The keys of a file's partition that are not also columns in the file."""
    own = set(map(_loosely, names))
    return [key for key in file.partition if _loosely(key) not in own]


def _base_names(files: Iterable[str]) -> str:
    """File names for a report. Their folders are left out, because a partition's value is a cell."""
    return listed(dict.fromkeys(PurePosixPath(name).name for name in files), most=3)


def _joined(pieces: list[_Piece], order: list[_Key]) -> Raw:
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
