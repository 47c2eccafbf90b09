"""Whether a campaign's arms are alike in the columns, as random assignment makes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trueup.search.subgroups import Subgroups
from trueup.stats.arrays import Floats, Index
from trueup.stats.intervals import z_for
from trueup.stats.uplift import CONTROL, Trial

# A randomised campaign fails each of the two tests with about this probability. A failure puts the whole result in
# doubt, and an assignment that follows a column usually fails by far.
LEVEL = 0.002
# The statistic of `share_an_arm` is skewed. With more than 20 groups, chance passes this less often than `LEVEL`.
_TOGETHER_Z = 5.0


@dataclass(frozen=True)
class Imbalance:
    """A group that holds a different share of one arm than of the control, by `z` standard errors."""

    column: str
    description: str
    arm: int
    share: float
    control_share: float
    z: float


@dataclass(frozen=True)
class ArmPrediction:
    """How well a model of the columns tells an arm from the control, on rows that it was not fitted on."""

    arm: int
    roc_auc: float
    z: float
    beyond_chance: bool


def imbalances(columns: Sequence[Subgroups], trial: Trial, rows: Index) -> list[Imbalance]:
    """For each column in which the arms differ beyond chance, the group where they differ most. The worst is first."""
    trial = trial[rows]
    limit = z_for(2 * sum(len(each.descriptions) for each in columns) * (trial.arms - 1), LEVEL)
    worst: dict[str, Imbalance] = {}
    for arm in range(1, trial.arms):
        control, treated = trial.weights(CONTROL), trial.weights(arm)
        variances = _variances(trial, treated - control)
        for column in columns:
            first, second = column.sums(rows, treated), column.sums(rows, control)
            share = column.sums(rows, np.ones(len(rows))) / len(rows)
            # The sum over the rows of a row's variance times its squared distance from the group's share.
            variance = np.max(
                [column.sums(rows, each) * (1 - 2 * share) + share**2 * each.sum() for each in variances],
                axis=0,
            )
            z = np.abs(first - second) / np.sqrt(np.maximum(variance, 1e-18))
            at, name = int(z.argmax()), column.column
            if z[at] > (worst[name].z if name in worst else limit):
                figures = (float(each[at]) for each in (first, second, z))
                worst[name] = Imbalance(name, column.descriptions[at], arm, *figures)
    return sorted(worst.values(), key=lambda each: -each.z)


def _variances(trial: Trial, contrast: Floats) -> list[Floats]:
    """Three estimates of the variance of each row's contrast. In a small group, any one can be far too low."""
    least = 1 / (trial.probability * (1 - trial.probability) * len(trial) ** 2)
    return [contrast**2, np.full(len(trial), np.mean(contrast**2)), least * (trial.arms == 2)]


def share_an_arm(key: Index, trial: Trial) -> bool:
    """Whether rows with the same `key` are in the same arm beyond chance, as when whole stores were assigned.

    If each row is drawn by itself, the products of two rows' residuals have mean 0 and are uncorrelated.
    """

    def over_pairs(amounts: Floats) -> float:
        return float(np.sum(np.bincount(key, amounts) ** 2) - amounts @ amounts) / 2

    residuals = ((trial.arm == arm) / trial.probability - 1 for arm in range(trial.arms))
    return any(over_pairs(each) > _TOGETHER_Z * np.sqrt(max(over_pairs(each**2), 1.0)) for each in residuals)


def standard_errors_apart(scores: Floats, trial: Trial, arm: int) -> float:
    """By how many standard errors the mean of `scores` is higher in this arm than in the control."""
    contrast, centred = trial.weights(arm) - trial.weights(CONTROL), scores - scores.mean()
    variance = max(float(centred**2 @ each) for each in _variances(trial, contrast))
    return float(centred @ contrast / np.sqrt(max(variance, 1e-18)))
