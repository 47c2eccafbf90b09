"""Splitting the body of a delimited file in blocks, in threads, while the next blocks are read."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from trueup.data.reading.cells import is_value
from trueup.data.reading.fields import split_regular

_MOST_THREADS = 4
# A block with fewer rows would show too few of a column's words.
_ROWS_TO_LEARN = 2_000
_MOST_WORDS, _LONGEST_WORD = 64, 200


class Words:
    """The type in which each column is held: an Enum of its words if it has few, and otherwise String.

    An Enum takes one byte for a cell, where text takes sixteen. The words are those of the first block, and a column
    that later shows another word becomes text again. Unless `coded`, every column is text.
    """

    def __init__(self, width: int, coded: bool) -> None:
        self.types: tuple[pl.DataType, ...] = (pl.String(),) * width
        self.to_learn = coded

    def held(self, columns: Sequence[pl.Series]) -> list[pl.Series]:
        """Return the next block's columns in their types, after changing any type that they do not fit."""
        if self.to_learn and len(columns[0]) >= _ROWS_TO_LEARN:
            self.types = tuple(map(_type_for, columns))
        self.to_learn = False
        held = list(map(_as_type_or_text, columns, self.types))
        self.types = tuple(each.dtype for each in held)
        return held


def _type_for(cells: pl.Series) -> pl.DataType:
    if cells.head(_ROWS_TO_LEARN).n_unique() > _MOST_WORDS + 1:
        return pl.String()
    words = cells.unique().drop_nulls()
    if not 0 < len(words) <= _MOST_WORDS or any(
        is_value(each) or len(each) > _LONGEST_WORD for each in words
    ):
        return pl.String()
    return pl.Enum(words.sort())


def _as_type_or_text(cells: pl.Series, kind: pl.DataType) -> pl.Series:
    if cells.dtype == kind:
        return cells
    typed = cells.cast(kind, strict=False)
    return typed if typed.null_count() == cells.null_count() else cells


class Blocks:
    """Iterates over blocks of about `size` characters, each with its cells, or with None if it is not regular."""

    def __init__(self, stream: io.TextIOWrapper, size: int, separator: str, words: Words) -> None:
        self._stream, self._size, self._separator, self._words = stream, size, separator, words
        self._ahead = deque[tuple[str, Future[pl.DataFrame | None]]]()
        self._begun = io.StringIO()

    def __iter__(self) -> Iterator[tuple[str, pl.DataFrame | None]]:
        # polars has threads for only a part of the work.
        threads = min(pl.thread_pool_size(), _MOST_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            while True:
                # The first block gives the types in which the others are read.
                most = 1 if self._words.to_learn else threads + 1
                while len(self._ahead) < most and (block := self._read()):
                    self._ahead.append((block, pool.submit(self._split, block)))
                if rest := self._begun.read():
                    yield rest, self._split(rest)
                elif self._ahead:
                    block, cells = self._ahead.popleft()
                    yield block, cells.result()
                else:
                    return

    def following(self) -> Iterator[str]:
        """Take lines from after the last block, for a row that does not end in it. No later block repeats them."""
        while (line := self._begun.readline()) or self._ahead:
            if line:
                yield line
            else:
                self._begun = io.StringIO(self._ahead.popleft()[0])
        yield from iter(self._stream.readline, "")

    def _read(self) -> str:
        block = self._stream.read(self._size) + self._stream.readline()
        return block if block.endswith("\n") or not block else block + "\n"

    def _split(self, block: str) -> pl.DataFrame | None:
        return split_regular(block, self._separator, self._words.types)
