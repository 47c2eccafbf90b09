"""Splitting text into fields: with polars where every line is well formed, and otherwise line by line."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from trueup.data import limits
from trueup.data.reading.settings import SharedSetting
from trueup.errors import InputError

_QUOTE, _LINE_END = b'"\n'
# The arrays for a piece of this size stay in the processor's cache.
_PIECE_BYTES = 2**18
_CONFLICT = re.compile(r"(?:<{7}|>{7})(?: |$)")
_SPACED = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')


class TextRow(NamedTuple):
    """The fields of one row, and the numbers of its first and last lines."""

    fields: list[str]
    line: int
    last_line: int


def split_regular(block: str, separator: str, types: Sequence[pl.DataType]) -> pl.DataFrame | None:
    """Split whole lines into a frame. Return None unless every line has one well-formed field for each of the `types`.

    The types are String or Enum. If a cell is not in its Enum, the whole frame is text.
    """
    if len(types) < 2 or separator == " " or not separator.isascii():
        return None
    # A header is added because polars would mistake some first bytes for a byte-order mark or compression.
    header = separator.join(f'"{place}"' for place in range(len(types)))
    data = f"{header}\n{block}".encode()
    if not _is_regular(data, len(header), ord(separator), len(types)):
        return None
    for attempt in dict.fromkeys([tuple(types), (pl.String(),) * len(types)]):
        with suppress(pl.exceptions.ComputeError):
            schema = {str(place): kind for place, kind in enumerate(attempt)}
            return pl.read_csv(data, separator=separator, schema=schema).rechunk()
    return None


def _is_regular(data: bytes, start: int, separator: int, width: int) -> bool:
    """Check the lines after the line end at `start`. polars would pad short rows, and pair up stray quote marks."""
    cuts = lines = 0
    while start < len(data) - 1:
        end = data.index(b"\n", min(start + _PIECE_BYTES, len(data) - 1))
        letters = np.frombuffer(data, np.uint8, end - start, start + 1)
        is_end, is_cut = letters == _LINE_END, letters == separator
        if data.find(b'"', start, end) >= 0:
            is_quote = letters == _QUOTE
            quotes, quoted = np.flatnonzero(is_quote), np.logical_xor.accumulate(is_quote)
            if (quoted & is_end).any():
                return False
            outside = letters[np.concatenate([quotes[0::2] - 1, quotes[1::2] + 1])]
            if not ((outside == separator) | (outside == _LINE_END) | (outside == _QUOTE)).all():
                return False
            is_cut &= ~quoted
        cuts += int(np.count_nonzero(is_cut))
        lines += int(np.count_nonzero(is_end))
        start = end
    # polars refuses a row with too many fields. So if the total is right, no row has too few.
    return cuts == lines * (width - 1)


@SharedSetting
@contextmanager
def long_fields() -> Iterator[None]:
    """Raise the csv module's limit on the length of a field to trueup's own, inside the `with` block."""
    before = csv.field_size_limit(limits.CELL_LENGTH)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def records(lines: Iterable[str], separator: str, name: str, line: int = 1) -> Iterator[TextRow]:
    """Split lines into rows.

    `line` is the number of the first, and `name` is for errors. A blank line has no fields.
    """
    source = iter(lines)
    for text in source:
        if text[0] in "<>" and _CONFLICT.match(text):
            raise InputError(
                f"{name} has a conflict marker from a merge at line {line:,} (`{text[:7]}`). "
                "Resolve the conflict, and save the file again."
            )
        taken = 1
        if separator == " ":
            fields = [bare or quoted.replace('""', '"') for quoted, bare in _SPACED.findall(text)]
        elif '"' in text:
            fields, taken = _split_quoted(text, source, separator, f"{name}, line {line:,}")
        else:
            fields = text.removesuffix("\n").split(separator)
        if len(fields) == 1 and not fields[0].strip(" \t\x1a\x00"):
            fields = []
        yield TextRow(fields, line, line + taken - 1)
        line += taken


def _split_quoted(text: str, following: Iterator[str], separator: str, where: str) -> tuple[list[str], int]:
    """Return the fields of a row that has quote marks, and the number of lines that it spans."""
    reader = csv.reader(chain([text], following), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        fields = next(reader)
    except csv.Error as error:
        if reader.line_num > 1 or "end of data" in str(error):
            raise _unclosed(where) from None
        if "limit" in str(error):
            raise InputError(
                f"{where}: a cell is past the limit of {limits.CELL_LENGTH:,} characters."
            ) from None
        return _split_loosely(text, separator, where), 1
    if reader.line_num > 1 and _joins_whole_rows(fields, separator):
        raise _unclosed(where)
    return fields, reader.line_num


def _split_loosely(text: str, separator: str, where: str) -> list[str]:
    """Split one line that strict CSV rejects: it escapes quote marks with a backslash, or has text after one."""
    escape = "\\" if '\\"' in text else None
    line = text.removesuffix("\n") + "\n"
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True, escapechar=escape))
    except (csv.Error, ValueError):
        raise _unclosed(where) from None
    if fields[-1].endswith("\n"):
        raise _unclosed(where)
    return fields


def _joins_whole_rows(fields: list[str], separator: str) -> bool:
    """Whether two stray quote marks joined several complete rows into one."""
    lines = separator.join(fields).split("\n")
    cuts = len(fields) - 1
    return (len(lines) - 1) * cuts >= 5 and all(line.count(separator) == cuts for line in lines)


def _unclosed(where: str) -> InputError:
    return InputError(
        f"{where}: a quote mark opens a field and is not closed where the field ends. Remove it, or put the "
        'field in quotes and double the mark (""). If this is the last line, the file may be cut off.'
    )
