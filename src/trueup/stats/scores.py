"""Metrics of probabilities and of yes-or-no predictions. The event is predicted when `probability >= threshold`."""

from dataclasses import dataclass

import numpy as np

from trueup.stats.arrays import Floats, Index, Labels, ratio, weights_of

THRESHOLDS: Floats = np.arange(1, 100) / 100
_FINE_THRESHOLDS: Floats = np.concatenate([np.arange(1, 40) / 400, np.arange(10, 100) / 100])
# A power of two, so that multiplying a probability by it is exact.
_CELLS = 1024


def thresholds_for(base_rate: float) -> Floats:
    """Return the thresholds 1% to 99% in steps of 1%.

    If the base rate is under 10%, the steps below 10% are 0.25%.
    """
    return _FINE_THRESHOLDS if base_rate < 0.1 else THRESHOLDS


@dataclass(frozen=True)
class Confusion:
    """A confusion matrix: the weighted counts of true and false positives and negatives."""

    tp: float
    fp: float
    fn: float
    tn: float

    @classmethod
    def of(cls, y: Labels, called: Floats, weight: Floats | None = None) -> "Confusion":
        """Count the outcomes.

        `called` is the prediction: 1, 0, or the chance of 1 for a row that is chosen at random.
        """
        w = weights_of(y, weight)
        events, others = w * y, w * (1 - y)
        tp, fp = float(events @ called), float(others @ called)
        return cls(tp, fp, float(events.sum()) - tp, float(others.sum()) - fp)

    @property
    def accuracy(self) -> float | None:
        return ratio(self.tp + self.tn, self.tp + self.fp + self.fn + self.tn)

    @property
    def precision(self) -> float | None:
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> float | None:
        return ratio(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> float | None:
        return ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)


def brier(y: Labels, probability: Floats, weight: Floats | None = None) -> float:
    """The mean of (probability - label) squared."""
    return float(np.average((probability - y) ** 2, weights=weight))


def log_losses(y: Labels, probability: Floats) -> Floats:
    """Each row's -log(p), where p is the probability given to its true class."""
    given = np.where(y == 1, probability, 1 - probability)
    return np.asarray(-np.log(np.maximum(given, np.finfo(float).eps)))


def log_loss(y: Labels, probability: Floats, weight: Floats | None = None) -> float:
    """The mean of `log_losses`."""
    return float(np.average(log_losses(y, probability), weights=weight))


def at_or_above(probability: Floats, amount: Floats, thresholds: Floats) -> Floats:
    """For each of the increasing thresholds, the sum of `amount` over the rows whose probability is at least that."""
    totals = np.bincount(_reached(probability, thresholds), weights=amount, minlength=len(thresholds) + 1)
    return np.cumsum(totals[::-1], dtype=np.float64)[::-1][1:]


def _reached(probability: Floats, thresholds: Floats) -> Index:
    """How many of the thresholds each probability is at or above."""
    if len(probability) < 4 * _CELLS or np.diff(thresholds).min(initial=1.0) <= 1 / _CELLS:
        return np.searchsorted(thresholds, probability, side="right")
    # A binary search for each row is slow. A cell holds at most one threshold, so one comparison is enough.
    below_cell = np.searchsorted(thresholds, np.arange(_CELLS + 1) / _CELLS, side="right")
    reached: Index = below_cell.take((probability * _CELLS).astype(np.intp), mode="clip")
    reached += probability >= np.append(thresholds, np.inf)[reached]
    return reached


def f1_sweep(y: Labels, probability: Floats, thresholds: Floats, weight: Floats | None = None) -> Floats:
    """F1 at each threshold."""
    w = weights_of(y, weight)
    called_or_event = at_or_above(probability, w, thresholds) + w @ y
    sweep: Floats = 2 * at_or_above(probability, w * y, thresholds) / np.maximum(called_or_event, 1e-300)
    return sweep


def net_benefit(y: Labels, probability: Floats, thresholds: Floats, weight: Floats | None = None) -> Floats:
    """TP/n - FP/n * t/(1 - t) at each threshold t (Vickers and Elkin, 2006). Acting on nobody gives 0."""
    w = weights_of(y, weight)
    tp = at_or_above(probability, w * y, thresholds)
    fp = at_or_above(probability, w * (1 - y), thresholds)
    benefit: Floats = (tp - fp * thresholds / (1 - thresholds)) / w.sum()
    return benefit
