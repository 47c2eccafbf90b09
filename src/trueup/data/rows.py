"""Labelled rows on their way through a recipe, with the origin of each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

SYNTHETIC = -1


@dataclass(frozen=True)
class Rows:
    """Features and labels, and for each row the input row that it is or was made from.

    `x` is an array, a sparse matrix, a frame, or anything else that an array of positions can index.
    `y` is 1 for the event. `position` is the row's place in the input, or SYNTHETIC. `parents` exists once
    a sampler has made rows: the two input rows behind each made row, and SYNTHETIC twice for a real one.
    `weight` is what the model is fitted with.
    """

    x: Any
    y: NDArray[np.int8]
    position: NDArray[np.intp]
    parents: NDArray[np.intp] | None = None
    weight: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, x: Any, y: Any, weight: NDArray[np.float64] | None = None) -> Rows:
        """The rows of an input, numbered from 0."""
        return cls(x, np.asarray(y, dtype=np.int8), np.arange(len(y)), weight=weight)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, index: NDArray[np.intp]) -> Rows:
        return Rows(
            take(self.x, index),
            self.y[index],
            self.position[index],
            None if self.parents is None else self.parents[index],
            None if self.weight is None else self.weight[index],
        )


def take(x: Any, index: NDArray[np.intp]) -> Any:
    """Rows of any kind of feature container, by position."""
    return x.iloc[index] if hasattr(x, "iloc") else x[index]
