"""Opening a file, a folder, a database or a frame, and choosing its reader."""

import hashlib
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import get_args

from trueup.data.reading import frames
from trueup.data.reading.content import Content, find_file, unpack
from trueup.data.reading.database import is_url, read_query
from trueup.data.reading.decoding import decode
from trueup.data.reading.delimited import estimate_lines, read_delimited
from trueup.data.reading.folders import File, Folder, find_folder
from trueup.data.reading.json_lines import is_json, read_json
from trueup.data.reading.parts import Parts
from trueup.data.reading.raw import GLIMPSE, Raw
from trueup.data.reading.workbook import read_workbook
from trueup.errors import InputError
from trueup.options.shared import ReadOptions
from trueup.results.common import DateOrder, DecimalMark


@dataclass(frozen=True)
class Reader:
    """`read` yields the batches of a scale. `rows` is their number of rows, which for delimited text is an estimate."""

    read: Callable[[float | None], Iterator[Raw]]
    rows: Callable[[], int]


@dataclass(frozen=True)
class Size:
    """About how large a table is. `text_bytes` is the length of the text in one row."""

    rows: int
    columns: int
    text_bytes: float


@dataclass(frozen=True)
class Source:
    """An input that can be read many times."""

    name: str
    sha256: str
    reader: Reader

    def batches(self, scale: float | None) -> Generator[Raw, None, None]:
        """Yield batches of `scale` times the usual size, or with None all rows in one batch."""
        with _reading(self.name):
            yield from self.reader.read(scale)

    def size(self) -> Size:
        with closing(self.batches(GLIMPSE)) as batches:
            first = next(batches)
        with _reading(self.name):
            rows = first.height if first.at_end else self.reader.rows()
        text = sum(each.str.len_bytes().sum() for each in first.columns if each.dtype.to_python() is str)
        return Size(rows, len(first.names), float(text) / max(first.height, 1))


def open_source(source: object, options: ReadOptions, wanted: Sequence[str]) -> Source:
    """Open a path, a pattern, a database URL or a frame. A Source is returned as it is.

    `wanted` are column names that the caller expects, which help to find the sheet and the header.
    """
    _check(options)
    if isinstance(source, Source):
        return source
    if not isinstance(source, str | os.PathLike):
        raw = frames.read_frame(source)
        return Source("DataFrame", frames.digest(raw), _in_memory(raw))
    if is_url(address := os.fsdecode(source)) or options.query is not None:
        name, result = read_query(address, options.query)
        return Source(name, result.sha256, Reader(result.read, lambda: result.rows))
    with _reading(address):
        if (folder := find_folder(address)) is not None:
            return _folder_source(folder, options, wanted)
        content = find_file(address)
        return Source(content.name, content.sha256(), _reader(unpack(content), options, wanted))


def _check(options: ReadOptions) -> None:
    if options.date_order not in (None, *get_args(DateOrder)):
        raise InputError(f"--date-order is dmy or mdy, not `{options.date_order}`.")
    if options.decimal not in (None, *get_args(DecimalMark)):
        raise InputError(f"--decimal is point or comma, not `{options.decimal}`.")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None


def _reader(content: Content, options: ReadOptions, wanted: Sequence[str]) -> Reader:
    kind = content.format()
    if kind == "workbook":
        return _in_memory(read_workbook(content, options, wanted))
    if kind == "sqlite":
        raise InputError(
            f'{content.name} is an SQLite database. Pass a query, as in `--query "SELECT * FROM t"`.'
        )
    if kind != "text":
        return Reader(
            lambda scale: frames.read_columnar(content, kind, scale), lambda: frames.count_rows(content, kind)
        )
    text = decode(content, options.encoding)
    if is_json(text):
        return _in_memory(read_json(text))
    return Reader(lambda scale: read_delimited(text, options, wanted, scale), lambda: estimate_lines(content))


def _in_memory(raw: Raw) -> Reader:
    """Return a reader for cells in memory. They come in one batch, unless a smaller one than usual is asked for."""

    def read(scale: float | None) -> Iterator[Raw]:
        if scale is None or scale >= 1 or raw.lines is not None or not raw.height:
            yield raw
            return
        size = max(frames.batch_cells(scale) // len(raw.columns), 1)
        for start in range(0, raw.height, size):
            columns = [column.slice(start, size) for column in raw.columns]
            yield replace(raw, columns=columns, at_end=start + size >= raw.height)

    return Reader(read, lambda: raw.height)


def _folder_source(folder: Folder, options: ReadOptions, wanted: Sequence[str]) -> Source:
    """The files as one source. Each is opened only while it is read, since a packed one is then held in memory."""

    def reader_of(file: File) -> Reader:
        content = unpack(Content(file.name, file.path))
        if file.path.suffix.lower() == ".parquet" and not content.start(4).startswith(b"PAR"):
            content.format()
            raise InputError(
                f"Cannot read {file.name}. It is damaged: it does not start as a Parquet file does."
            )
        if len(start := content.start(8)) < 8 and not start.strip(b"\xef\xbb\xbf \r\n"):
            return _in_memory(Raw([], []))
        return _reader(content, options, wanted)

    def read_file(file: File, scale: float | None) -> Generator[Raw, None, None]:
        with _reading(file.name):
            yield from reader_of(file).read(scale)

    rows = cache(lambda: sum(reader_of(file).rows() for file in folder.files))
    return Source(folder.name, _fingerprint(folder), Reader(Parts(folder, read_file).read, rows))


def _fingerprint(folder: Folder) -> str:
    """A SHA-256 of the files' bytes and partitions, in order. It does not depend on their names, place or dates."""
    hashes = []
    for file in folder.files:
        with _reading(file.name):
            if not file.path.is_file():
                raise InputError(f"Cannot read {file.name}: it is a broken link, or no ordinary file.")
            hashes.append((Content(file.name, file.path).sha256(), file.partition))
    if len(hashes) == 1 and not hashes[0][1]:
        return hashes[0][0]
    return hashlib.sha256(ascii(hashes).encode()).hexdigest()
