"""Converting a text column to integer codes."""

from os.path import commonprefix
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_SAMPLE = 4_000
_COMPARED_LEVELS = 3
_NARROW_LEVELS = 100
_FEW_LEVELS = 1_000
_LONG = 50_000


def coded(words: pl.Series) -> tuple[NDArray[np.int8 | np.int32], pl.Series]:
    """Return each row's index into the sorted levels, and the levels. A blank has the index `len(levels)`."""
    if isinstance(words.dtype, pl.Enum):
        return _from_enum(words, words.dtype.categories)
    levels = words.gather_every(1 + len(words) // _SAMPLE).drop_nulls().unique().sort()
    if len(levels) <= _COMPARED_LEVELS and (places := _by_comparing(words, levels)) is not None:
        return places, levels
    if len(levels) <= _FEW_LEVELS:
        codes = words.cast(pl.Enum(levels), strict=False)
        if codes.null_count() > words.null_count():
            levels = levels.append(words.filter(codes.is_null()).drop_nulls().unique()).sort()
            codes = words.cast(pl.Enum(levels))
        return _from_enum(codes, levels)
    return _by_sorting(words)


def _from_enum(words: pl.Series, categories: pl.Series) -> tuple[NDArray[np.int8 | np.int32], pl.Series]:
    """The Enum's own codes, renumbered if its categories are out of order or are not all present."""
    stored = words.to_physical()
    stored = stored.cast(pl.Int32).fill_null(len(categories)) if stored.has_nulls() else stored
    narrow: Any = np.int8 if len(categories) < _NARROW_LEVELS else np.int32
    codes = stored.to_numpy().astype(narrow)
    # The first rows usually have every category.
    present = np.bincount(codes[:_SAMPLE], minlength=len(categories) + 1)[:-1] > 0
    if not present.all():
        present = np.bincount(codes, minlength=len(categories) + 1)[:-1] > 0
    order = categories.arg_sort().to_numpy()
    order = order[present[order]]
    if np.array_equal(order, np.arange(len(categories))):
        return codes, categories
    renumbered = np.full(len(categories) + 1, len(order), dtype=codes.dtype)
    renumbered[order] = np.arange(len(order))
    return renumbered[codes], categories.gather(order)


def _by_comparing(words: pl.Series, levels: pl.Series) -> NDArray[np.int8] | None:
    """The codes, or None if a word is not among the `levels`. A few comparisons are faster than a lookup."""
    codes = np.full(len(words), len(levels), dtype=np.int8)
    for place, level in enumerate(levels):
        codes -= words.eq_missing(level).to_numpy() * np.int8(len(levels) - place)
    return codes if np.count_nonzero(codes == len(levels)) == words.null_count() else None


def _by_sorting(words: pl.Series) -> tuple[NDArray[np.int32], pl.Series]:
    # Gathering from the many pieces in which a file was read is slow.
    words = words.rechunk()
    order, all_differ = words.is_not_null().arg_true(), False
    if len(order) >= _LONG:
        # Numbers sort ten times as fast as text, and eight bytes after their common start tell most identifiers apart.
        start = len(commonprefix([str(end).encode() for end in (words.min(), words.max())]))  # noqa: RUF071
        filled = words.drop_nulls()
        padded = filled if (filled.str.len_bytes() >= start + 8).all() else filled + "\0" * 8
        eight = padded.cast(pl.Binary).bin.slice(start, 8)
        keys = eight.bin.reinterpret(dtype=pl.UInt64, endianness="big").to_numpy()
        by_key = np.argsort(keys)
        order, all_differ = order.gather(by_key), bool(np.diff(keys[by_key]).all())
    ordered, places = words.gather(order), np.full(len(words), len(order), dtype=np.int32)
    if all_differ:
        places[order.to_numpy()] = np.arange(len(order), dtype=np.int32)
        return places, ordered
    if not ordered.is_sorted():
        again = ordered.arg_sort()
        order, ordered = order.gather(again), ordered.gather(again)
    is_new = ordered.ne_missing(ordered.shift())
    places[:] = is_new.sum()
    places[order.to_numpy()] = np.cumsum(is_new.to_numpy(), dtype=np.int32) - 1
    return places, ordered.filter(is_new)
