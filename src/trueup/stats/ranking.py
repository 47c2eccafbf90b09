"""Metrics of how well scores rank the rows. All come from one sort, and rows with tied scores stay together."""

from dataclasses import dataclass

import numpy as np

from trueup.stats.arrays import Floats, Index, Labels, weights_of


@dataclass(frozen=True)
class Ranking:
    """Rows sorted by decreasing score, with cumulative counts at each distinct score.

    `order` sorts the rows, and `ends` is the last sorted position of each distinct score. `tp` and `fp` are the
    weighted counts of events and non-events at or above each score, with a leading 0.
    """

    order: Index
    ends: Index
    tp: Floats
    fp: Floats

    @classmethod
    def of(cls, y: Labels, score: Floats, weight: Floats | None = None) -> "Ranking":
        order = np.argsort(-score)
        is_end = np.append(np.diff(score[order]) != 0, True)
        ends = np.flatnonzero(is_end)
        if len(ends) < len(order):
            # Tied rows go back into their own order. These two sorts are several times as fast as one stable sort.
            start = (np.cumsum(is_end, dtype=np.int64) - is_end) * len(order)
            order = np.sort(start + order) - start
        w, events = weights_of(y, weight)[order], y[order]
        return cls(order, ends, _running(w * events, ends), _running(w * (1 - events), ends))

    def running(self, amount: Floats) -> Floats:
        """The cumulative sum of a per-row amount at each distinct score, with a leading 0 like `tp` and `fp`."""
        return _running(amount[self.order], self.ends)

    @property
    def share(self) -> Floats:
        """The share of all rows at or above each distinct score."""
        taken: Floats = (self.tp + self.fp) / (self.tp[-1] + self.fp[-1])
        return taken

    def roc_auc(self) -> float | None:
        """The chance that an event outscores a non-event, a tie counting half."""
        pairs = self.tp[-1] * self.fp[-1]
        return float(np.trapezoid(self.tp, self.fp) / pairs) if pairs else None

    def average_precision(self) -> float | None:
        """The sum over thresholds of precision times the recall that the threshold adds."""
        if not self.tp[-1] or not self.fp[-1]:
            return None
        return float(np.diff(self.tp) @ self.precision()[1:] / self.tp[-1])

    def precision(self) -> Floats:
        """Precision at each distinct score.

        The leading entry, where no row is selected, repeats the first score's.
        """
        taken = self.tp[1:] + self.fp[1:]
        precision = np.divide(self.tp[1:], taken, out=np.zeros(len(taken)), where=taken > 0)
        return np.append(precision[:1], precision)


def _running(amount: Floats, ends: Index) -> Floats:
    return np.append(0.0, np.cumsum(amount)[ends])


def roc_auc(y: Labels, score: Floats, weight: Floats | None = None) -> float | None:
    return Ranking.of(y, score, weight).roc_auc()


def auc_noise(events: int, others: int) -> float:
    """The standard deviation of the AUC of a random score (Mann and Whitney, 1947)."""
    return float(np.sqrt((events + others + 1) / (12 * max(events * others, 1))))


def auc_error(auc: float, events: int, others: int) -> float:
    """The standard error of an observed AUC (Hanley and McNeil, 1982)."""
    two_events = auc / (2 - auc) - auc**2
    two_others = 2 * auc**2 / (1 + auc) - auc**2
    variance = auc * (1 - auc) + (events - 1) * two_events + (others - 1) * two_others
    return float(np.sqrt(max(variance, 0.0) / max(events * others, 1)))
