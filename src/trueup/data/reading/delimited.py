"""Reading CSV and similar files in blocks, with every cell as it is written, and finding their separator."""

import io
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise
from statistics import mode

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.data import limits
from trueup.data.names import named_as_key
from trueup.data.reading.blocks import Blocks, Words
from trueup.data.reading.content import Content
from trueup.data.reading.decoding import Text, not_text
from trueup.data.reading.fields import TextRow, long_fields, records
from trueup.data.reading.header import HEAD_ROWS, Head
from trueup.data.reading.raw import Raw
from trueup.errors import InputError
from trueup.options.shared import ReadOptions
from trueup.text import count, listed

# A whole file is read in blocks of 4 MB, which polars splits fastest.
_BLOCK, _WHOLE_SCALE = 2**23, 0.5
_BLOCKS_A_BATCH = 3
_PROBES, _PROBE_BYTES = 16, 2**16
_DECLARATION = re.compile(r'"?sep=([^\w"\n])"?[,;\t]*\n', re.IGNORECASE)
# A binary file is full of these characters, and a table has almost none. NULs that only pad a field do not count.
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]|\x00(?=[^\x00]\x00)")
# In order of preference. The comma is last, because it is the most likely to occur inside a field.
_USUAL = "\t;|,"
_NAMES = {"tab": "\t", "\\t": "\t", "semicolon": ";", "bar": "|", "pipe": "|", "comma": ",", "space": " "}


def read_delimited(
    text: Text, options: ReadOptions, wanted: Sequence[str], scale: float | None, *, coded: bool = False
) -> Generator[Raw, None, None]:
    """Read a delimited file in batches of `scale` times the usual size, or with None whole.

    The last batch is never small, so that it holds any footer rows. If `coded`, a long file's columns of few words
    are Enums.
    """
    name = text.content.name
    with long_fields():
        separator, first, quoted = _first_records(text, options, wanted)
        head = Head([record.fields for record in first], wanted)
        header = head.header(options.header, name, [record.line for record in first], "line")
        rows = [row for row in head.rows[header.start :] if any(row)]
        names = _column_names(header.names, rows, quoted)
        limits.check_width(len(names), name)
        skipped = first[header.start - 1].last_line if header.start else first[0].line - 1
        body = _Body(name, separator, names, skipped + 1, Words(len(names), coded))
        with text.open() as stream:
            for _ in range(skipped):
                stream.readline()
            blocks = Blocks(stream, int(_BLOCK * (scale or _WHOLE_SCALE)) or 1, separator, body.words)
            for block, cells in blocks:
                body.add(block, cells, blocks.following())
                if scale is not None and len(body.blocks) > 2 * _BLOCKS_A_BATCH:
                    yield replace(body.take(_BLOCKS_A_BATCH), at_end=False)
    yield replace(body.take(len(body.blocks)), notes=text.notes + header.notes + body.notes())


def estimate_lines(content: Content) -> int:
    """About how many lines a file has, from their length in several parts of it."""
    with content.open() as stream:
        size, read, ends = stream.seek(0, io.SEEK_END), 0, 0
        for start in range(0, size, max(size // _PROBES, _PROBE_BYTES)):
            stream.seek(start)
            probe = stream.read(_PROBE_BYTES)
            read, ends = read + len(probe), ends + max(probe.count(b"\n"), probe.count(b"\r"))
    return size * max(ends, 1) // max(read, 1)


def _first_records(
    text: Text, options: ReadOptions, wanted: Sequence[str]
) -> tuple[str, list[TextRow], bool]:
    """Return the separator, the first non-blank rows, and whether every line starts with a quote mark."""
    with text.open() as stream:
        lines = list(islice(stream, 2 * HEAD_ROWS))
        start = "".join(lines)[:4096]
        if len(_CONTROL.findall(start)) > len(start) / 50 + 2:
            raise not_text(text.content.name)
        declared = _DECLARATION.fullmatch(lines[0]) if lines else None
        if options.separator is not None:
            separator = named_separator(options.separator)
        else:
            separator = declared[1] if declared else find_separator(lines, wanted)
        skip = int(declared is not None)
        found = records(chain(lines[skip:], stream), separator, text.content.name, 1 + skip)
        first = list(islice((record for record in found if record.fields), HEAD_ROWS))
    return separator, first, all(line[0] in '"\n' for line in lines)


def _column_names(header: list[str] | None, rows: list[list[str]], quoted: bool) -> list[str]:
    """Return a name for each field of a row, or "" where the header has none."""
    usual = mode(map(len, rows)) if rows else 0
    if header is None:
        return [str(place) for place in range(usual)]
    if usual <= len(header):
        named = max(place for place, name in enumerate(header) if name) + 1
        return header[: max(named, *map(len, rows), 0)]
    if not any(cell for row in rows for cell in row[len(header) :]):
        return header + [""] * (usual - len(header))
    keys = [row[0] for row in rows]
    # R writes a name before each row, and none for that column in the header.
    one_longer = all(len(row) == len(header) + 1 for row in rows) and len(set(keys)) == len(keys)
    return ["", *header] if one_longer and (quoted or _are_row_numbers(keys, header[0])) else header


def _are_row_numbers(cells: list[str], first_name: str) -> bool:
    """Whether the rows' first fields are row numbers that the header does not name.

    If the header's first name is a key, they are taken for that key, and the rows have one field too many.
    """
    if named_as_key(first_name) or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    return len(cells) >= 20 or all(int(a) < int(b) for a, b in pairwise(cells))


@dataclass
class _Body:
    """The rows below the header, collected in blocks. `line` is the number of the next line to read."""

    name: str
    separator: str
    names: list[str]
    line: int
    words: Words
    blocks: list[list[pl.Series]] = field(default_factory=list)
    lines: list[NDArray[np.int64]] = field(default_factory=list)
    short: list[int] = field(default_factory=list)

    def add(self, block: str, frame: pl.DataFrame | None, following: Iterable[str]) -> None:
        """Add a block of whole lines, whose cells are the `frame` if it is regular.

        If it ends inside a quoted field, more lines are read from `following`.
        """
        if frame is None:
            self._add_records(list(self._records(block, following)))
        else:
            self.blocks.append(self.words.held(frame.get_columns()))
            self.lines.append(np.arange(self.line, self.line + frame.height))
            self.line += frame.height

    def take(self, blocks: int) -> Raw:
        """Remove the first `blocks` blocks and return their cells."""
        columns = list(map(_joined, zip(*self.blocks[:blocks], strict=True), self.words.types))
        lines = np.concatenate([np.empty(0, np.int64), *self.lines[:blocks]])
        del self.blocks[:blocks], self.lines[:blocks]
        return Raw(columns, self.names, lines=lines, semicolons=self.separator == ";")

    def notes(self) -> list[str]:
        if not self.short:
            return []
        lines = listed(f"{line:,}" for line in self.short)
        return [
            f"Blanks were added at the end of {count(len(self.short), 'row')} with fewer fields than the "
            f"header (line {lines}). If a field is missing earlier in a row, its later values are misplaced."
        ]

    def _records(self, block: str, following: Iterable[str]) -> Iterator[TextRow]:
        end = self.line + block.count("\n")
        for record in records(chain(io.StringIO(block), following), self.separator, self.name, self.line):
            self.line = record.last_line + 1
            if record.fields:
                yield record
            if self.line >= end:
                return

    def _add_records(self, found: list[TextRow]) -> None:
        if not found:
            return
        width = len(self.names)
        rows = [record.fields if len(record.fields) == width else self._fit(record) for record in found]
        columns = [pl.Series(str(i), cells, pl.String) for i, cells in enumerate(zip(*rows, strict=True))]
        self.blocks.append(
            self.words.held(pl.DataFrame(columns).select(pl.all().replace("", None)).get_columns())
        )
        self.lines.append(np.array([record.line for record in found], np.int64))

    def _fit(self, record: TextRow) -> list[str]:
        """Pad a short row with blanks. Refuse a row that has too many fields, unless it is empty."""
        fields, width = record.fields, len(self.names)
        filled = any(cell.strip() for cell in fields)
        if filled and len(fields) > width:
            sign = {"\t": "tab", " ": "space"}.get(self.separator, f"`{self.separator}`")
            raise InputError(
                f"{self.name}, line {record.line:,}: too many fields ({len(fields):,}, where the table has "
                f"{count(width, 'column')}). Put quotes around a value that has a {sign} in it. "
                "If the fields are separated by another sign, pass `--separator`."
            )
        if filled and any(self.names[len(fields) :]):
            self.short.append(record.line)
        return fields[:width] + [""] * (width - len(fields))


def _joined(parts: Sequence[pl.Series], kind: pl.DataType) -> pl.Series:
    own = [each if each.dtype == kind else each.cast(kind) for each in parts]
    return pl.concat(own, rechunk=kind == pl.Enum)


def named_separator(given: str) -> str:
    """Return the character for a `--separator` value such as `tab` or `;`."""
    separator = _NAMES.get(given.lower(), given)
    if len(separator) != 1 or separator in '"\r\n' or separator.isalnum():
        raise InputError(
            f"--separator: `{given}` cannot separate fields. Give one sign, or one of comma, semicolon, tab, "
            "bar and space."
        )
    return separator


def find_separator(lines: list[str], wanted: Sequence[str]) -> str:
    """Return the separator that best splits the first lines into a header and rows of equal length."""
    splits = {separator: _split(lines, separator) for separator in _USUAL}
    widths = {separator: _usual_width(rows) for separator, rows in splits.items()}
    candidates = [separator for separator in _USUAL if widths[separator][0] > 1]
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        width, share = _usual_width(_split(lines, " "))
        partly = max(_USUAL[::-1], key=lambda separator: sum(len(row) > 1 for row in splits[separator]))
        return " " if width > 2 and share > 0.9 else partly
    widest = max(width for width, _ in widths.values())

    def merit(separator: str) -> tuple[bool, bool, float]:
        head = Head(splits[separator], wanted)
        width, share = widths[separator]
        return bool(head.width) and not head.is_data(head.likeliest_header()), 2 * width >= widest, share

    return max(candidates, key=merit)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Split lines into rows, stopping at the first error.

    The error is reported later if this separator is chosen.
    """
    rows = []
    with suppress(InputError):
        for record in islice(records(lines, separator, ""), HEAD_ROWS):
            if record.fields:
                rows.append(record.fields)
    return rows


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """Return the most common number of fields, and the share of rows that have it."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(len(rows), 1)
