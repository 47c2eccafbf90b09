"""Pooling customers into the groups from which the page prices other costs.

Every cost is a sum over customers, so a group's means price it exactly as long as the rule takes all of the group
or none. Groups are therefore cut to hold customers of like expected gain under any costs. A further term in the
gain needs only a further mean: add it to `Groups`, to `amounts` in `_groups`, and to `gain` in what_if.js.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from trueup.crossfit.validation import OutOfFold, Scored
from trueup.decision.prices import Prices
from trueup.results.what_if import Groups, WhatIf
from trueup.stats.arrays import Floats, Index, Mask, weights_of

# No mean may give one customer away. `lost` is a mean over churners alone, so a group has several of them or none.
FEWEST_CUSTOMERS, FEWEST_CHURNERS = 5, 3
# Over all folds, so that a report does not grow with its table. An offer that varies gets twice as many.
_MODEL_GROUPS, _VALUE_GROUPS = 500, 250
_SMALLEST_CAPACITY = 0.0025
_DIGITS = 6


def what_if(folds: OutOfFold, prices: Prices, has_lift: bool) -> WhatIf | None:
    """The groups of every fold, or None if a whole fold is too small to hide its customers."""
    mean_offer = prices.offer.mean()
    offer = prices.offer / mean_offer if mean_offer else np.ones(len(prices.offer))
    allowance = (2 if np.ptp(offer) else 1) / len(folds.folds)
    value_varies = bool(np.ptp(prices.value))
    by_model, by_value = [], []
    for fold in folds.folds:
        own = Prices(prices.value, offer, 1.0)[fold.position]
        private = (fold.y * own.value > 0) & value_varies
        if not _hidden(len(private), int(private.sum())):
            return None
        flat = np.full(len(private), folds.others(fold).base_rate)
        by_model.append(_groups(fold, own, fold.probability, fold.raw, private, _MODEL_GROUPS * allowance))
        by_value.append(_groups(fold, own, flat, flat, private, _VALUE_GROUPS * allowance))
    return WhatIf(has_lift, tuple(by_model), tuple(by_value))


def _hidden(customers: Index | int, churners: Index | int) -> Mask:
    return np.asarray((customers >= FEWEST_CUSTOMERS) & ((churners == 0) | (churners >= FEWEST_CHURNERS)))


def _groups(
    fold: Scored, prices: Prices, probability: Floats, tiebreak: Floats, private: Mask, most: float
) -> Groups:
    w = weights_of(fold.y, fold.weight)
    w = w / w.sum()
    expected = probability * prices.value
    places = _places(expected, prices.offer, tiebreak, w)
    # A customer wrongly contacted or passed over costs in proportion to what is at stake with them.
    stake = w * (1 + expected / (w @ expected or 1))
    cells = sorted(_Cutter(places, stake, private).cells(most), key=lambda rows: -places[0, rows].mean())
    rows, starts = np.concatenate(cells), np.cumsum([0, *map(len, cells[:-1])])
    share = np.add.reduceat(w[rows], starts)
    amounts = {
        "expected": expected,
        "offer": prices.offer,
        "churned": fold.y,
        "lost": fold.y * prices.value,
    }
    means = {name: np.add.reduceat((w * each)[rows], starts) / share for name, each in amounts.items()}
    return Groups(_rounded(share), **{name: _rounded(each) for name, each in means.items()})


def _places(expected: Floats, offer: Floats, tiebreak: Floats, w: Floats) -> Floats:
    """Two coordinates for each customer, such that near neighbours are contacted together under any costs.

    Any costs contact those whose `expected` exceeds k x (offer + c), for some k and some c of 0 or more. On log
    scales that border has a slope from 0 to 1, so the first coordinate runs across a slope of a half and the second
    along it. With one offer for all, the second is constant and the groups are the steps of one cumulative curve.
    """
    along = np.log(offer + 0.01) / 2
    across = np.log(expected / (w @ expected or 1) + 0.001) - along
    # Adding the place in the list parts the ties that the rule parts, and most finely where a capacity would fall.
    order = np.lexsort((-tiebreak, -across))
    tie = np.cumsum(np.append(False, (np.diff(across[order]) != 0) | (np.diff(tiebreak[order]) != 0)))
    above = np.cumsum(np.bincount(tie, weights=w[order]))[tie]
    across[order] -= np.log(above + _SMALLEST_CAPACITY) / 2
    return np.array([across, along] if np.ptp(along) else [across])


@dataclass(frozen=True)
class _Cutter:
    """Cuts customers in two again and again, always where that most lowers the spread of their `places`."""

    places: Floats
    stake: Floats
    private: Mask

    def cells(self, most: float) -> list[Index]:
        heap = [self._best_cut(np.arange(len(self.stake)))]
        while len(heap) < most and heap[0][0] < 0:
            *_, at, rows = heapq.heappop(heap)
            for part in (rows[:at], rows[at:]):
                heapq.heappush(heap, self._best_cut(part))
        return [rows for *_, rows in heap]

    def _best_cut(self, rows: Index) -> tuple[float, int, int, Index]:
        """Minus the cut's merit (0 if none is allowed), a row to settle ties, where it falls, and the rows in order."""
        best = (0.0, int(rows[0]), 0, rows)
        if len(rows) < 2 * FEWEST_CUSTOMERS:
            return best
        before = np.arange(1, len(rows))
        for coordinate in self.places:
            ordered = rows[np.argsort(coordinate[rows], kind="stable")]
            place, stake = coordinate[ordered], self.stake[ordered]
            churners, mass = np.cumsum(self.private[ordered]), np.cumsum(stake)
            allowed = (
                (place[1:] > place[:-1])
                & _hidden(before, churners[:-1])
                & _hidden(len(rows) - before, churners[-1] - churners[:-1])
            )
            offset = np.cumsum(stake * (place - stake @ place / mass[-1]))[:-1]
            merit = allowed * offset**2 * mass[-1] / (mass[:-1] * (mass[-1] - mass[:-1]))
            at = int(merit.argmax())
            if -merit[at] < best[0]:
                best = (-float(merit[at]), int(rows[0]), at + 1, ordered)
        return best


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.{_DIGITS}g}") for value in values.tolist())
