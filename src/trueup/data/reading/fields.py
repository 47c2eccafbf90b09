"""Splitting text into fields: with polars where every line is well formed, and otherwise line by line."""

import csv
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from trueup.data import limits
from trueup.data.reading.settings import SharedSetting
from trueup.errors import InputError

_QUOTE, _LINE_END = b'"\n'
# A long block is split in pieces at the same time, since polars has threads for only a part of the work.
_MOST_PIECES, _PIECE_LETTERS = 4, 2**20
_CONFLICT = re.compile(r"(?:<{7}|>{7})(?: |$)")
_SPACED = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')


class TextRow(NamedTuple):
    """The fields of one row, and the numbers of its first and last lines."""

    fields: list[str]
    line: int
    last_line: int


def split_regular(block: str, separator: str, width: int) -> pl.DataFrame | None:
    """Split whole lines into a frame of text. Return None unless every line has `width` well-formed fields.

    polars silently pads short rows and pairs up stray quote marks, so the lines are checked first.
    """
    if width < 2 or separator == " " or not separator.isascii():
        return None
    pieces = min(pl.thread_pool_size(), _MOST_PIECES, 1 + len(block) // _PIECE_LETTERS)
    ends = dict.fromkeys(
        block.index("\n", len(block) * each // pieces - 1) + 1 for each in range(1, pieces + 1)
    )

    def split(span: tuple[int, int]) -> pl.DataFrame | None:
        return _split_piece(block[slice(*span)].encode(), separator, width)

    with ThreadPoolExecutor(pieces) as pool:
        frames = list(pool.map(split, pairwise([0, *ends])))
    regular = [each for each in frames if each is not None]
    return pl.concat(regular, rechunk=False) if len(regular) == len(frames) else None


def _split_piece(data: bytes, separator: str, width: int) -> pl.DataFrame | None:
    letters = np.frombuffer(data, np.uint8)
    ends, cuts = letters == _LINE_END, letters == ord(separator)
    if b'"' in data:
        is_quote = letters == _QUOTE
        quotes, quoted = np.flatnonzero(is_quote), np.logical_xor.accumulate(is_quote)
        if (quoted & ends).any():
            return None
        outside = letters[np.concatenate([quotes[0::2] - 1, quotes[1::2] + 1])]
        if not ((outside == ord(separator)) | (outside == _LINE_END) | (outside == _QUOTE)).all():
            return None
        cuts &= ~quoted
    # polars refuses a row with too many fields. So if the total is right, no row has too few.
    if np.count_nonzero(cuts) != np.count_nonzero(ends) * (width - 1):
        return None
    # A header is added because polars would mistake some first bytes for a byte-order mark or compression.
    header = separator.join(f'"{place}"' for place in range(width)).encode()
    try:
        return pl.read_csv(b"\n".join([header, data]), separator=separator, infer_schema=False).rechunk()
    except pl.exceptions.ComputeError:
        return None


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
