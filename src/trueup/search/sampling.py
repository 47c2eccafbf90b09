"""Seeded samples of rows, for searches whose cost should not grow with the table."""

import numpy as np

from trueup.stats.arrays import Index

# With fewer groups than this, a sample of whole groups would vary too much in size.
MANY_GROUPS = 1000


def sample_rows(rows: Index, most: int, seed: int, groups: Index | None = None) -> Index:
    """At most about `most` of the positions `rows`, in their order. Groups are taken whole where there are many."""
    if len(rows) <= most:
        return rows
    rng = np.random.default_rng([seed, 2])
    if groups is not None:
        which = np.unique(groups[rows], return_inverse=True)[1]
        if which.max() >= MANY_GROUPS:
            return np.compress((rng.random(which.max() + 1) < most / len(rows))[which], rows)
    return np.sort(rng.choice(rows, most, replace=False))
