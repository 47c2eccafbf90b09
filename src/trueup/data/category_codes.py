"""Converting a text column to integer codes, and processing a long table's columns in parallel."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from os.path import commonprefix
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Column = TypeVar("Column")
Result = TypeVar("Result")

_SAMPLE = 4_000
_FEW_LEVELS = 1_000
_LONG = 50_000


def each_column(work: Callable[[Column], Result], frame: Iterable[Column], rows: int) -> list[Result]:
    """Apply `work` to each column and return the results in order.

    polars uses one core for a column, so threads are used if the table has many `rows`.
    """
    if rows < _LONG:
        return list(map(work, frame))
    # The threads are few because each needs temporary memory of several times its column's size.
    with ThreadPoolExecutor(min(pl.thread_pool_size(), 4)) as pool:
        return list(pool.map(work, frame))


def coded(words: pl.Series) -> tuple[NDArray[np.int8 | np.int32], pl.Series]:
    """Return each row's index into the sorted levels, and the levels. A blank has the index `len(levels)`."""
    levels = words.gather_every(1 + len(words) // _SAMPLE).drop_nulls().unique().sort()
    if len(levels) <= _FEW_LEVELS:
        codes = words.cast(pl.Enum(levels), strict=False)
        if codes.null_count() > words.null_count():
            levels = levels.append(words.filter(codes.is_null()).drop_nulls().unique()).sort()
            codes = words.cast(pl.Enum(levels))
        narrow = pl.Int8 if len(levels) < 100 else pl.Int32
        return codes.to_physical().cast(narrow).fill_null(len(levels)).to_numpy(), levels
    order, ordered = _sorted(words)
    is_new = ordered.ne_missing(ordered.shift())
    levels = ordered.filter(is_new)
    places = np.full(len(words), len(levels), dtype=np.int32)
    places[order.to_numpy()] = np.cumsum(is_new.to_numpy(), dtype=np.int32) - 1
    return places, levels


def _sorted(words: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The positions of the words that are not blank, in the words' order, and those words."""
    # Gathering from the many pieces in which a file was read is slow.
    words = words.rechunk()
    order = words.is_not_null().arg_true()
    if len(order) >= _LONG:
        # Numbers sort ten times as fast as text, and eight bytes after their common start tell most identifiers apart.
        start = len(commonprefix([str(end).encode() for end in (words.min(), words.max())]))  # noqa: RUF071
        eight = (words.drop_nulls() + "\0" * 8).cast(pl.Binary).bin.slice(start, 8)
        order = order.gather(np.argsort(eight.bin.reinterpret(dtype=pl.UInt64, endianness="big").to_numpy()))
    ordered = words.gather(order)
    if ordered.is_sorted():
        return order, ordered
    again = ordered.arg_sort()
    return order.gather(again), ordered.gather(again)
