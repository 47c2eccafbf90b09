"""Tests whether a model is weak in one group of customers.

A group's AUC is not compared with the whole table's alone, because it falls in any slice of a strong column. It is
compared with what the group's rows would give if the model worked there as it does elsewhere.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from trueup.results.segments import Weakness
from trueup.search.group_figures import Listed
from trueup.stats.arrays import Floats, Index, Mask
from trueup.stats.influence import Influence, of_auc
from trueup.stats.ranking import Ranking, auc_error
from trueup.stats.variance import FEW_CASES, customer_error


@dataclass(frozen=True)
class WeaknessThresholds:
    """How large a weakness must be to matter."""

    # The AUC must be this far below what was expected. Smaller gaps appear in most real tables.
    auc: float = 0.08
    # Observed and predicted churn must differ by this much in log-odds, which is half as much again in the odds,
    log_odds: float = 0.4
    # and by this share of the whole table's rate, so that a group in which almost nobody churns is passed over.
    share_of_rate: float = 0.25
    # A loss must be this share of what the group's contacts cost.
    share_of_outlay: float = 0.15
    # The test is against this part of the size that matters, not against 0, as no model is exactly right anywhere.
    tolerated: float = 1 / 3


THRESHOLDS = WeaknessThresholds()
WEAKNESSES: tuple[Weakness, ...] = ("ranking", "calibration", "money")
_SWEEPS = 3


@dataclass(frozen=True)
class Shortfall:
    """The `size` of a weakness, its standard error, and the `least` size that matters. Each may be one a group."""

    size: Floats | float
    error: Floats | float
    least: Floats | float

    @property
    def z(self) -> Floats:
        """By how many standard errors the size is beyond what is tolerated."""
        beyond = np.asarray(self.size - THRESHOLDS.tolerated * self.least)
        return np.asarray(np.divide(beyond, self.error, out=np.zeros(beyond.shape), where=self.error > 0))

    def is_real(self, z: float) -> bool:
        return bool(self.size >= self.least and self.z > z)


@dataclass(frozen=True)
class Reference:
    """The out-of-fold rows, and what is expected of any group of them.

    `additive` is each row's probability if every column had the same effect in all groups.
    """

    rows: Listed
    additive: Floats

    @classmethod
    def of(cls, rows: Listed, cells: Iterable[Index]) -> "Reference":
        """Approximate the model's log-odds by one effect for each of the `cells` of each column, by backfitting."""
        rate, weight = rows.scored.base_rate, rows.weight
        # Isotonic calibration can give 0 and 1, which have no log-odds.
        edge = min(rate, 1 - rate) / 50
        target = logit(np.clip(rows.scored.probability, edge, 1 - edge))
        residual = target - np.average(target, weights=weight)
        columns = [(each, np.maximum(np.bincount(each, weight), np.finfo(float).tiny)) for each in cells]
        for each, mass in columns * _SWEEPS:
            residual -= (np.bincount(each, weight * residual) / mass)[each]
        return cls(rows, expit(target - residual))

    @cached_property
    def roc_auc(self) -> float:
        return self.rows.scored.ranking.roc_auc() or 0.5

    @cached_property
    def levelled(self) -> Floats:
        """The probabilities, scaled to the observed rate. An error that all groups share is no group's weakness."""
        scored = self.rows.scored
        predicted = max(self.rows.mean(scored.probability).value, np.finfo(float).tiny)
        return np.minimum(scored.probability * scored.base_rate / predicted, 1.0)

    def least_gap(self, predicted: Floats | float) -> Floats:
        """The smallest difference between observed and predicted churn that matters."""
        rate = self.rows.scored.base_rate
        in_odds = THRESHOLDS.log_odds * predicted * (1 - predicted)
        return np.asarray(np.maximum(in_odds, THRESHOLDS.share_of_rate * min(rate, 1 - rate)))

    @cached_property
    def _additive_auc(self) -> float:
        return implied_auc(self.additive, self.additive, self.rows.weight)

    def expected_from(self, own: Floats | float, additive: Floats | float) -> Floats:
        """The AUC that is expected of a group, from those that its `own` and its `additive` probabilities imply.

        It is the whole table's, less what the group loses because its columns vary less. If the model itself claims
        more, that is expected, up to the whole table's.
        """
        narrowed = self.roc_auc - (self._additive_auc - additive)
        return np.asarray(np.minimum(np.maximum(own, narrowed), self.roc_auc))

    def expected_auc(self, rows: Mask) -> float:
        weight, scored, additive = self.rows.weight[rows], self.rows.scored, self.additive[rows]
        own = implied_auc(scored.raw[rows], scored.probability[rows], weight)
        return float(self.expected_from(own, implied_auc(additive, additive, weight)))

    def shortfall(self, weakness: Weakness, rows: Mask) -> Shortfall | None:
        """Measure one weakness on these rows. It is None if they are too few to show it."""
        if not rows.any():
            return None
        tests = {"ranking": self._ranking, "calibration": self._calibration, "money": self._money}
        return tests[weakness](self.rows[rows], rows)

    def _ranking(self, group: Listed, rows: Mask) -> Shortfall | None:
        scored = group.scored
        auc = of_auc(scored.ranking, scored.y, scored.weight)
        if auc is None or min(_customers(group, scored.y == side) for side in (0, 1)) < FEW_CASES:
            return None
        expected, events = self.expected_auc(rows), int(scored.y.sum())
        error = self._error(auc, group, auc_error(expected, events, len(group) - events))
        return Shortfall(expected - auc.value, error, THRESHOLDS.auc)

    def _calibration(self, group: Listed, rows: Mask) -> Shortfall | None:
        predicted, y = self.levelled[rows], group.scored.y.astype(np.float64)
        if (
            max(min(each.sum(), (1 - each).sum()) for each in (predicted, y))
            < FEW_CASES * self._design_effect
        ):
            return None
        gap, share = group.mean(y - predicted), group.weight / group.weight.sum()
        error = self._error(gap, group, float(np.sqrt(share**2 @ (predicted * (1 - predicted)))))
        return Shortfall(abs(gap.value), error, self.least_gap(float(share @ predicted)))

    def _money(self, group: Listed, rows: Mask) -> Shortfall | None:
        if group.gain is None or group.outlay is None or _customers(group, group.gain < 0) < FEW_CASES:
            return None
        gain, share = group.mean(group.gain), group.weight / group.weight.sum()
        error = self._error(gain, group, self._gain_spread * float(np.linalg.norm(share * group.outlay)))
        return Shortfall(-gain.value, error, THRESHOLDS.share_of_outlay * group.mean(group.outlay).value)

    def _error(self, figure: Influence, group: Listed, if_sound: float) -> float:
        """The standard error between the group's customers, and at least the one that a sound group would have.

        A small group that looks weak by chance often shows too little spread. `if_sound` is for independent rows.
        """
        return max(customer_error(figure, group.customer), if_sound * float(np.sqrt(self._design_effect)))

    @cached_property
    def _design_effect(self) -> float:
        """How many rows of the whole table tell as much as one independent row would."""
        residual = self.rows.mean(self.rows.scored.y - self.levelled)
        by_row = float(residual.terms @ residual.terms)
        return max(customer_error(residual, self.rows.customer) ** 2 / by_row, 1.0) if by_row else 1.0

    @cached_property
    def _gain_spread(self) -> float:
        """The standard deviation of a contact's gain over its cost, if the contacts only just paid for themselves."""
        caught = float(self.rows.contact @ self.rows.scored.y) / max(float(self.rows.contact.sum()), 1.0)
        return float(np.sqrt((1 - caught) / caught)) if caught else 0.0


def implied_auc(score: Floats, probability: Floats, weight: Floats) -> float:
    """The AUC of `score` if each row is an event with its `probability`."""
    ranking = Ranking.of(np.zeros(len(score), np.int8), score)
    events, others = ranking.running(weight * probability), ranking.running(weight * (1 - probability))
    pairs = events[-1] * others[-1]
    return float(np.trapezoid(events, others) / pairs) if pairs else 0.5


def _customers(group: Listed, rows: Mask) -> int:
    return len(np.unique(group.customer[rows]))
