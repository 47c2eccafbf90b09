"""Finding rows that are equal in every column. Hashes find the candidates, which are then compared exactly."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.data.features import Feature, Features, Number
from trueup.data.running import each_part
from trueup.stats.arrays import Index

_MIX = np.uint64(0x9E3779B97F4A7C15)
_ROWS_AT_A_TIME = 2**16


def first_equal(features: Features) -> Index:
    """Return for each row the position of the first row that equals it. Blanks equal each other."""
    first = np.arange(len(features))
    rows = _repeated(_row_hashes(features))
    if len(rows):
        key = np.zeros(len(rows), dtype=np.int64)
        for column in features:
            codes, size = column.take(rows).distinct()
            if int(key.max()) >= 2**62 // size:
                key = np.unique(key, return_inverse=True)[1]
            key = key * size + codes
        _, earliest, which = np.unique(key, return_index=True, return_inverse=True)
        first[rows] = rows[earliest][which]
    return first


def distinct_rows(features: Features) -> Index:
    """Return the positions of the rows that repeat no earlier row."""
    return np.flatnonzero(first_equal(features) == np.arange(len(features)))


def first_equal_but_one(features: Features) -> Iterator[Index]:
    """Yield `first_equal` with each column ignored in turn.

    Only hashes are compared, so callers must confirm a match.
    """
    whole = _row_hashes(features)
    for place, column in enumerate(features):
        hashes, first = whole - _hashes(column, place), np.arange(len(features))
        rows = _repeated(hashes)
        _, earliest, which = np.unique(hashes[rows], return_index=True, return_inverse=True)
        first[rows] = rows[earliest][which]
        yield first


def _hashes(column: Feature, place: int) -> NDArray[np.uint64]:
    if isinstance(column, Number):
        # Adding 0 makes -0.0 and 0.0 one value; blanks become one value too.
        return _mixed(np.where(column.blank, np.inf, column.values + 0.0).view(np.uint64), place)
    if len(column.levels) < len(column.codes):
        return _mixed(np.arange(len(column.levels) + 1, dtype=np.uint64), place).take(column.codes)
    return _mixed(column.codes.astype(np.uint64), place)


def _mixed(bits: NDArray[np.uint64], place: int) -> NDArray[np.uint64]:
    bits += np.uint64((place + 1) * int(_MIX) % 2**64)
    for _ in range(2):
        bits ^= bits >> np.uint64(31)
        bits *= _MIX
    return bits


def _row_hashes(features: Features) -> NDArray[np.uint64]:
    hashes = np.zeros(len(features), dtype=np.uint64)

    def add(start: int) -> None:
        rows = slice(start, start + _ROWS_AT_A_TIME)
        for place, column in enumerate(features):
            hashes[rows] += _hashes(column.take(rows), place)

    # The arrays of a few rows at a time stay in the processor's cache.
    each_part(add, range(0, len(features), _ROWS_AT_A_TIME), len(features))
    return hashes


def _repeated(hashes: NDArray[np.uint64]) -> Index:
    """Return the positions of the rows whose hash also belongs to another row."""
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.flatnonzero(pl.Series(hashes).is_in(pl.Series(repeated).implode()).to_numpy())
