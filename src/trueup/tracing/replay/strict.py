"""Splits that keep each group whole, or that test only on later rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from trueup.tracing.events import Array

    Fold = tuple[Array, Array]

_MOST_WINDOWS = 3
_WINDOW_STEP = 0.05


@dataclass(frozen=True)
class ByGroup:
    """`count` folds, each testing on `share` of the groups. `values` has the group of each row to be split."""

    column: str
    values: Array
    share: float
    count: int

    def split(self, rows: Array, strata: Array, seed: int, round_: int) -> list[Fold]:
        """Groups are ranked by their mean label and taken at even steps, which keeps the classes' balance."""
        random = np.random.default_rng([seed, round_])
        groups = np.unique(self.values, return_inverse=True)[1]
        means = np.bincount(groups, strata) / np.bincount(groups)
        ranks = np.argsort(np.lexsort((random.random(len(means)), means)))
        folds = ((ranks * self.share + random.random()) % 1 // self.share)[groups]
        return [(rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds)[: self.count]]


@dataclass(frozen=True)
class ByTime:
    """Whole periods that hold about the latest `share` of the rows. Further windows end a little earlier."""

    column: str
    values: Array
    share: float
    count: int

    def split(self, rows: Array, strata: Array, seed: int, round_: int) -> list[Fold]:
        periods, sizes = np.unique(self.values[~np.isnan(self.values)], return_counts=True)
        totals, folds = np.cumsum(sizes), []
        for back in range(round_, round_ + min(self.count, _MOST_WINDOWS)):
            last = min(
                len(periods) - 1 - back, int(totals.searchsorted(totals[-1] * (1 - back * _WINDOW_STEP)))
            )
            if last > 0:
                cut = periods[np.abs(totals[:last] - totals[last] * (1 - self.share)).argmin()]
                folds.append(
                    (rows[self.values <= cut], rows[(self.values > cut) & (self.values <= periods[last])])
                )
        return folds
