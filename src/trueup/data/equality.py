"""Which rows are equal. Hashes only narrow the search; equality itself is exact."""

import numpy as np

from trueup.data.features import Features, Number
from trueup.stats.arrays import Index

_MIX = np.uint64(0x9E3779B97F4A7C15)


def first_equal(features: Features) -> Index:
    """For each row, the position of the first row that equals it in every column. Blanks equal each other."""
    first = np.arange(len(features))
    rows = _sharing_a_hash(features)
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
    """The positions of the rows that repeat no earlier row."""
    return np.flatnonzero(first_equal(features) == np.arange(len(features)))


def _sharing_a_hash(features: Features) -> Index:
    hashes = np.zeros(len(features), dtype=np.uint64)
    for column in features:
        if isinstance(column, Number):
            # Adding 0 makes -0.0 and 0.0 one value; blanks become one value too.
            hashes ^= np.where(column.blank, np.inf, column.values + 0.0).view(np.uint64)
        else:
            hashes ^= column.codes.astype(np.uint64)
        hashes *= _MIX
        hashes ^= hashes >> np.uint64(29)
    ordered = np.sort(hashes)
    repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if not len(repeated):
        return np.zeros(0, dtype=np.intp)
    return np.flatnonzero(
        repeated[np.minimum(np.searchsorted(repeated, hashes), len(repeated) - 1)] == hashes
    )
