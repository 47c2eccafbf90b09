"""Finding which two rows each synthetic row of SMOTE and its variants was interpolated from.

imbalanced-learn does not report them. So each row gets an indicator column of its own, which the neighbour search
ignores. The sampler interpolates the indicators along with the features, and the two non-zero indicators of a
synthetic row identify its parents. The features are exactly what they would be without the indicators.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors

from trueup.stats.arrays import Floats, Index, Labels


class Neighbours(BaseEstimator):  # type: ignore[misc]
    """Nearest neighbours by the first `width` columns. `n_neighbors` counts the row itself."""

    def __init__(self, n_neighbors: int, width: int) -> None:
        self.n_neighbors = n_neighbors
        self.width = width

    def fit(self, x: Any, y: object = None) -> "Neighbours":
        self.search_ = NearestNeighbors(n_neighbors=self.n_neighbors).fit(self._features(x))
        return self

    def kneighbors(self, x: Any, **options: Any) -> Any:
        return self.search_.kneighbors(self._features(x), **options)

    def kneighbors_graph(self, x: Any, **options: Any) -> Any:
        return self.search_.kneighbors_graph(self._features(x), **options)

    def _features(self, x: Any) -> Any:
        return x[:, : self.width].toarray()


def interpolate(
    sampler: Callable[[Callable[[int], Neighbours]], Any], values: Floats, y: Labels
) -> tuple[Floats, Labels, Index]:
    """Run a sampler, and return the features, the labels and the two parents of each row that it adds.

    `sampler` builds the imbalanced-learn object. It is passed a function that returns the search for k neighbours.
    """
    rows, width = values.shape
    marked = sparse.hstack([sparse.csr_matrix(values), sparse.identity(rows)], format="csr")
    mixed, labels = sampler(lambda others: Neighbours(others + 1, width)).fit_resample(marked, y)
    made = sparse.csr_matrix(mixed)[rows:]
    marks = made[:, width:]
    marks.eliminate_zeros()
    marks.sort_indices()
    parents = np.column_stack([marks.indices[marks.indptr[:-1]], marks.indices[marks.indptr[1:] - 1]])
    return made[:, :width].toarray(), labels[rows:], parents.astype(np.intp)
