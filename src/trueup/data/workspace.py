"""Where the parts of a table are kept and sorted while it is worked on."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.data.reading.stacking import stack_frames
from trueup.data.running import each_part
from trueup.stats.arrays import Index

Item = TypeVar("Item")


class Shelf(Protocol[Item]):
    """Items that are added once, and can then be read many times in the same order."""

    def append(self, item: Item, /) -> None: ...

    def __iter__(self) -> Iterator[Item]: ...


class Workspace:
    """Does everything in memory. Its subclass for a table that does not fit there gives the same results."""

    def shelf(self, items: Iterable[Item] = ()) -> Shelf[Item]:
        return list(items)

    def sorted(self, frames: Iterable[pl.DataFrame], by: Sequence[str]) -> pl.LazyFrame:
        """The rows of all the frames by falling values of the float columns `by`. Ties stay in their order."""
        columns = pl.concat(frames, rechunk=False).to_dict()
        order = pl.Series(falling_order([columns[name].to_numpy() for name in by])).cast(pl.get_index_type())
        # Each column is given up once it is sorted, so that the table is never held twice.
        return pl.LazyFrame(
            each_part(lambda name: _gathered(columns.pop(name), order), list(columns), len(order))
        )

    def numbered(self, keys: Iterable[pl.Series]) -> Index:
        """Each key's place among the sorted distinct keys, counted from 1. A blank has 0."""
        return pl.concat(keys).rank("dense").fill_null(0).to_numpy()

    def room(self, bytes_each: float) -> float:
        """How many more items of this size can be held in memory."""
        return np.inf

    def require(self, more_bytes: float, purpose: str) -> None:
        """Raise InputError unless this much more can be held in memory. `purpose` continues "too small to"."""


def _gathered(column: pl.Series, order: pl.Series) -> pl.Series:
    """`column[order]`. Where most is blank, as with reasons for a few, only the filled cells are copied."""
    if column.count() > len(column) / 2:
        return column.rechunk().gather(order)
    filled = column.is_not_null().to_numpy()
    # Those few are usually at the top of the list, and blanks that are added below them take no memory.
    end = int(np.flatnonzero(filled[order.to_numpy()]).max(initial=-1)) + 1
    places = (np.cumsum(filled, dtype=np.uint32) * filled)[order.head(end).to_numpy()]
    top = pl.concat([column.clear(1), column.drop_nulls()], rechunk=True).gather(places)
    return top.append(column.clear(len(column) - end))


def falling_order(keys: Sequence[NDArray[Any]]) -> Index:
    """The positions by falling `keys`, of which the first counts most. Ties stay in their order, and NaN is last."""
    # Sorting plain numbers is several times as fast as finding an order. So each number holds the first bits of the
    # first key and then the row's position, and only the rows that tie in those bits are sorted by all keys.
    bits = len(keys[0]).bit_length()
    rising = np.subtract(0.0, keys[0], dtype=np.float64)
    packed = np.fmin(rising, np.inf, out=rising).view(np.int64)
    # The bits of a negative float rise as its value falls.
    packed ^= (packed >> 63) & np.iinfo(np.int64).max
    packed &= -1 << bits
    packed |= np.arange(len(packed))
    packed.sort()
    order: Index = packed & ((1 << bits) - 1)
    packed >>= bits
    same = packed[1:] == packed[:-1]
    tied = np.append(same, False) | np.append(False, same) if len(order) else same
    rows = np.sort(order[tied])
    order[tied] = rows[np.lexsort([-each[rows] for each in reversed(keys)])]
    return order


def joined(pieces: Iterable[NDArray[Any]], rows: int) -> NDArray[Any]:
    """One or more arrays with so many `rows` in all, as one. Unlike `np.concatenate`, it holds them one at a time."""
    whole, start = None, 0
    for piece in pieces:
        whole = np.empty((rows, *piece.shape[1:]), piece.dtype) if whole is None else whole
        whole[start : start + len(piece)] = piece
        start += len(piece)
    assert whole is not None and start == rows
    return whole


def in_sizes(pieces: Iterable[pl.DataFrame], sizes: Iterable[int]) -> Iterator[pl.DataFrame]:
    """The rows of the `pieces` in frames of these `sizes`. The last has fewer if the rows run out."""
    source, waiting = iter(pieces), list[pl.DataFrame]()
    for size in sizes:
        while sum(map(len, waiting)) < size and (piece := next(source, None)) is not None:
            waiting.append(piece)
        if not any(map(len, waiting)):
            return
        rows = stack_frames(waiting) if len(waiting) > 1 else waiting[0]
        yield rows.head(size).rechunk()
        waiting = [rows.slice(size)]
