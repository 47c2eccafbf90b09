"""What every format gives once it is open: its rows in batches, its size, and shares that can be read apart."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import polars as pl

from trueup.data.reading import frames
from trueup.data.reading.raw import GLIMPSE, Raw
from trueup.errors import InputError


@dataclass(frozen=True)
class Size:
    """About how large a table is. `text_bytes` is the length of the text in one row."""

    rows: int
    columns: int
    text_bytes: float


@dataclass(frozen=True)
class Glimpse:
    """What the start of a file shows. If it `has_ranges`, any of its rows can be read without those before them."""

    names: list[str]
    size: Size
    has_ranges: bool

    def ranges(self, scale: float) -> Sequence[range | None]:
        """The rows in equal ranges of at most one batch. A file that must be read from its start has only None."""
        rows, most = self.size.rows, max(frames.batch_cells(scale) // max(self.size.columns, 1), 1)
        if not self.has_ranges or rows <= most:
            return [None]
        pieces = ceil(rows / most)
        return [range(*ends) for ends in pairwise(rows * each // pieces for each in range(pieces + 1))]


@dataclass(frozen=True)
class Reader:
    """`read` yields the batches of a scale. `rows` is their number of rows, which for delimited text is an estimate.

    `of_rows` gives the reader of a range of rows, in a format that has them. The cells of one `in_memory` are all
    held by it. `coded` is a reader of the same cells that may give columns of few words as Enums.
    """

    read: Callable[[float | None], Generator[Raw, None, None]]
    rows: Callable[[], int]
    of_rows: Callable[[range], "Reader"] | None = None
    in_memory: bool = False
    coded: "Reader | None" = None

    def glimpse(self) -> Glimpse:
        with closing(self.read(GLIMPSE)) as batches:
            first = next(batches)
        rows = first.height if first.at_end else self.rows()
        text = sum(each.str.len_bytes().sum() for each in first.columns if each.dtype == pl.String)
        size = Size(rows, len(first.names), float(text) / max(first.height, 1))
        return Glimpse(first.names, size, self.of_rows is not None)

    def size(self) -> Size:
        return self.glimpse().size

    def only(self, rows: range | None) -> "Reader":
        return self if rows is None or self.of_rows is None else self.of_rows(rows)

    def shares(self, scale: float) -> list["Reader"]:
        return [self] if self.of_rows is None else list(map(self.only, self.glimpse().ranges(scale)))


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn the system's refusal to read in the block into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None
