"""Opening a file, a folder, a database or a frame, and choosing its reader."""

import hashlib
import os
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import get_args

from trueup.data.reading import frames
from trueup.data.reading.content import Content, find_file, unpack
from trueup.data.reading.database import is_url, read_query
from trueup.data.reading.decoding import decode
from trueup.data.reading.delimited import estimate_lines, read_delimited
from trueup.data.reading.folders import File, Folder, find_folder
from trueup.data.reading.json_lines import is_json, read_json
from trueup.data.reading.parts import Parts
from trueup.data.reading.raw import Raw
from trueup.data.reading.reader import Reader, Size, reading
from trueup.data.reading.workbook import read_workbook
from trueup.data.running import Run, one_by_one
from trueup.errors import InputError
from trueup.options.shared import ReadOptions
from trueup.results.common import DateOrder, DecimalMark


@dataclass(frozen=True)
class Source:
    """An input that can be read many times.

    `files` are those that its shares read. There are none if its rows are held by this process, as those of a frame
    or a query are. `at_start` is false for a share that is not the first.
    """

    name: str
    sha256: str
    reader: Reader | Parts
    files: Sequence[Path] = ()
    at_start: bool = True

    @property
    def is_folder(self) -> bool:
        return isinstance(self.reader, Parts)

    def coded(self) -> "Source":
        """The source for a caller that accepts Enums in place of text. A long file is read much faster that way."""
        return (
            self if isinstance(self.reader, Parts) else replace(self, reader=self.reader.coded or self.reader)
        )

    def batches(self, scale: float | None) -> Generator[Raw, None, None]:
        """Yield batches of `scale` times the usual size, or with None all rows in one batch."""
        with reading(self.name):
            yield from self.reader.read(scale)

    def size(self) -> Size:
        with reading(self.name):
            return self.reader.size()

    def shares(self, scale: float) -> list["Source"]:
        """The rows as consecutive sources that can be read at the same time, each with all the columns.

        A share has about one batch of this `scale`, except that only a Parquet file is ever divided. It counts its
        rows' positions from its own start. If there are `files`, it is small when pickled.
        """
        with reading(self.name):
            readers = self.reader.shares(scale)
        return [Source(self.name, self.sha256, each, (), not at) for at, each in enumerate(readers)]

    def notes(self, file_notes: Mapping[str, Sequence[str]]) -> list[str]:
        """The notes that no share has by itself, given the `file_notes` of all their batches."""
        return self.reader.notes(file_notes) if isinstance(self.reader, Parts) else []


def open_source(
    source: object,
    options: ReadOptions,
    wanted: Sequence[str],
    run_for: Callable[[Sequence[Path]], Run] = lambda _: one_by_one,
) -> Source:
    """Open a path, a pattern, a database URL or a frame. A Source is returned as it is.

    `wanted` are column names that the caller expects, which help to find the sheet and the header. `run_for` gives
    what hashes and measures the files of a folder.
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
    with reading(address):
        if (folder := find_folder(address)) is not None:
            paths = [file.path for file in folder.files]
            run = run_for(paths)
            parts = Parts(folder, partial(_file_reader, options, wanted), run)
            return Source(folder.name, _fingerprint(folder, run), parts, paths)
        content = find_file(address)
        reader = _reader(unpacked := unpack(content), options, wanted)
        files = [unpacked.source] if isinstance(unpacked.source, Path) and not reader.in_memory else []
        return Source(content.name, content.sha256(), reader, files)


def _check(options: ReadOptions) -> None:
    if options.date_order not in (None, *get_args(DateOrder)):
        raise InputError(f"--date-order is dmy or mdy, not `{options.date_order}`.")
    if options.decimal not in (None, *get_args(DecimalMark)):
        raise InputError(f"--decimal is point or comma, not `{options.decimal}`.")


def _reader(content: Content, options: ReadOptions, wanted: Sequence[str]) -> Reader:
    kind = content.format()
    if kind == "workbook":
        return _in_memory(read_workbook(content, options, wanted))
    if kind == "sqlite":
        raise InputError(
            f'{content.name} is an SQLite database. Pass a query, as in `--query "SELECT * FROM t"`.'
        )
    if kind != "text":
        has_ranges = kind == "parquet" and isinstance(content.source, Path)
        return Reader(
            partial(frames.read_columnar, content, kind),
            partial(frames.count_rows, content, kind),
            partial(_parquet_rows, content) if has_ranges else None,
        )
    text = decode(content, options.encoding)
    if is_json(text):
        return _in_memory(read_json(text))
    read, rows = partial(read_delimited, text, options, wanted), partial(estimate_lines, content)
    return Reader(read, rows, coded=Reader(partial(read, coded=True), rows))


def _parquet_rows(content: Content, rows: range) -> Reader:
    return Reader(partial(frames.read_columnar, content, "parquet", only=rows), partial(len, rows))


def _in_memory(raw: Raw) -> Reader:
    """Return a reader for cells in memory. They come in one batch, unless a smaller one than usual is asked for."""

    def read(scale: float | None) -> Generator[Raw, None, None]:
        if scale is None or scale >= 1 or raw.lines is not None or not raw.height:
            yield raw
            return
        size = max(frames.batch_cells(scale) // len(raw.columns), 1)
        for start in range(0, raw.height, size):
            columns = [column.slice(start, size) for column in raw.columns]
            yield replace(raw, columns=columns, at_end=start + size >= raw.height)

    return Reader(read, lambda: raw.height, in_memory=True)


def _file_reader(options: ReadOptions, wanted: Sequence[str], file: File) -> Reader:
    """Open one file of a folder. That is done each time it is read, since a packed one is then held in memory."""
    content = unpack(Content(file.name, file.path))
    if file.path.suffix.lower() == ".parquet" and not content.start(4).startswith(b"PAR"):
        content.format()
        raise InputError(f"Cannot read {file.name}. It is damaged: it does not start as a Parquet file does.")
    if len(start := content.start(8)) < 8 and not start.strip(b"\xef\xbb\xbf \r\n"):
        return _in_memory(Raw([], []))
    return _reader(content, options, wanted)


def _fingerprint(folder: Folder, run: Run) -> str:
    """A SHA-256 of the files' bytes and partitions, in order. It does not depend on their names, place or dates."""
    hashes = list(run(_hash, None, folder.files))
    if len(hashes) == 1 and not hashes[0][1]:
        return hashes[0][0]
    return hashlib.sha256(ascii(hashes).encode()).hexdigest()


def _hash(_: None, file: File) -> tuple[str, dict[str, str | None]]:
    with reading(file.name):
        if not file.path.is_file():
            raise InputError(f"Cannot read {file.name}: it is a broken link, or no ordinary file.")
        return Content(file.name, file.path).sha256(), file.partition
