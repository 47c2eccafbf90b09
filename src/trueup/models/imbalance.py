"""Steps that even out the classes of the rows that they are fitted on."""

from dataclasses import dataclass, replace

import numpy as np

from trueup.data.rows import SYNTHETIC, Rows
from trueup.errors import InputError

_NEIGHBOURS = 5


@dataclass(frozen=True)
class ClassWeights:
    """Weighs the rows so that both classes count equally."""

    name: str = "class weights"

    def fit(self, rows: Rows, seed: int) -> tuple[None, Rows]:
        weight = np.ones(len(rows)) if rows.weight is None else rows.weight
        totals = np.bincount(rows.y, weights=weight, minlength=2)
        return None, replace(rows, weight=weight * (weight.sum() / 2 / totals[rows.y]))


@dataclass(frozen=True)
class Smote:
    """Adds rows of the rarer class, each between two neighbours, until the classes are equal."""

    name: str = "SMOTE"

    def fit(self, rows: Rows, seed: int) -> tuple[None, Rows]:
        from imblearn.over_sampling import SMOTE

        rarer = int(np.bincount(rows.y, minlength=2).min())
        if rarer <= _NEIGHBOURS:
            raise InputError(
                f"SMOTE needs {_NEIGHBOURS + 1} rows of the rarer class in every training fold, and one fold "
                f"has {rarer}. Use `--imbalance weights` instead."
            )
        values, y = SMOTE(k_neighbors=_NEIGHBOURS, random_state=seed).fit_resample(rows.x.values, rows.y)
        position = np.append(rows.position, np.full(len(y) - len(rows), SYNTHETIC))
        return None, Rows(replace(rows.x, values=values), y, position)
