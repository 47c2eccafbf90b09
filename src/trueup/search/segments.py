"""Searches for groups of customers in which a model is weak.

Candidates are picked on each half of the customers, and tested on the other half, with a correction for their number.
Trying thousands of groups therefore does not make a false finding any more likely.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from trueup.results.segments import Weakness
from trueup.search.cuts import FEWEST_ROWS, Condition, Cut, LevelCut
from trueup.search.weakness import THRESHOLDS as WEAKNESS_THRESHOLDS
from trueup.search.weakness import WEAKNESSES, Reference, Shortfall
from trueup.stats.arrays import Floats, Index, Mask
from trueup.stats.intervals import z_for
from trueup.stats.variance import FEW_CASES


@dataclass(frozen=True)
class SearchThresholds:
    """Which groups the search tries, and which of them it reports."""

    # The chance that a table with no weak group gets a finding.
    level: float = 0.025
    # A smaller group is not worth a change of model, and a larger one is the table itself.
    least_share: float = 0.02
    most_share: float = 0.6
    # A group goes on to the test if it is this many standard errors beyond the tolerance in its own half.
    promising: float = 1.5
    # For each weakness, so many groups of one column go on, and each of those is also narrowed by a second column.
    kept: int = 2
    # A group of two columns must be this many standard errors clearer than one of one column to be preferred.
    simplicity: float = 1.0
    # A group is left out if this share of its rows is in one that was already taken.
    overlap: float = 0.5
    most_reported: int = 5


THRESHOLDS = SearchThresholds()
_SCORE_BINS = 12

Conditions = tuple[Condition, ...]


@dataclass(frozen=True)
class WeakGroup:
    """A group, the weakness that was found in it, and how many standard errors that is beyond the tolerance."""

    conditions: Conditions
    weakness: Weakness
    z: float


@dataclass(frozen=True)
class SegmentSearch:
    """The groups that were confirmed, and how many were `tried` in all."""

    found: tuple[WeakGroup, ...]
    tried: int


def find_weak_groups(
    reference: Reference, cuts: Sequence[Cut], cells: dict[str, Index], seed: int
) -> SegmentSearch:
    """Search the groups of one or two columns. `cells` has each cut column's cell for each of the reference's rows."""
    customer = np.unique(reference.rows.customer, return_inverse=True)[1]
    first_half = (np.random.default_rng([seed, 7]).random(customer.max() + 1) < 0.5)[customer]
    if not cuts or first_half.all() or not first_half.any():
        return SegmentSearch((), 0)

    def rows_of(conditions: Conditions) -> Mask:
        return np.asarray(np.all([each.holds(cells[each.column]) for each in conditions], axis=0))

    candidates: list[tuple[WeakGroup, Mask]] = []
    tried: dict[Conditions, int] = {}
    for picked_on in (first_half, ~first_half):
        screen = _Screen(reference, cuts, cells, picked_on)
        candidates += [(each, ~picked_on) for each in _candidates(screen, rows_of)]
        tried |= screen.tried
        del screen  # The next one can then use its memory.
    needed, confirmed = z_for(len(candidates), THRESHOLDS.level), []
    for each, tested_on in candidates:
        half = reference.shortfall(each.weakness, rows_of(each.conditions) & tested_on)
        if half is None or half.z <= needed:
            continue
        whole = reference.shortfall(each.weakness, rows_of(each.conditions))
        if whole is not None and whole.is_real(0):
            confirmed.append(WeakGroup(each.conditions, each.weakness, float(half.z)))
    found = _distinct(sorted(confirmed, key=_priority), rows_of, THRESHOLDS.most_reported)
    siblings = sorted(_weak_siblings(reference, found, cuts, rows_of), key=_priority)
    together = sorted(
        [*found, *siblings], key=lambda each: (WEAKNESSES.index(each.weakness), len(each.conditions))
    )
    return SegmentSearch(_distinct(together, rows_of, 2 * THRESHOLDS.most_reported), sum(tried.values()))


def _priority(group: WeakGroup) -> tuple[int, float]:
    return WEAKNESSES.index(group.weakness), THRESHOLDS.simplicity * len(group.conditions) - group.z


def _weak_siblings(
    reference: Reference,
    found: Sequence[WeakGroup],
    cuts: Sequence[Cut],
    rows_of: Callable[[Conditions], Mask],
) -> Iterator[WeakGroup]:
    """The groups that differ from a confirmed one only in a category's level, and have the same weakness.

    A weakness often covers several towns or plans, of which the search keeps few. These groups were not picked for
    their own figures, so all rows serve for the test.
    """
    levels = {each.column.name: each.each_cell() for each in cuts if isinstance(each, LevelCut)}
    siblings = dict.fromkeys(
        (tuple(level if each == own else each for each in group.conditions), group.weakness)
        for group in found
        for own in group.conditions
        for level in levels.get(own.column, ())
        if level != own
    )
    for conditions, weakness in siblings:
        rows = rows_of(conditions)
        shortfall = reference.shortfall(weakness, rows) if rows.mean() <= THRESHOLDS.most_share else None
        if shortfall is not None and shortfall.is_real(z_for(len(siblings), THRESHOLDS.level)):
            yield WeakGroup(conditions, weakness, float(shortfall.z))


def _candidates(screen: "_Screen", rows_of: Callable[[Conditions], Mask]) -> Iterator[WeakGroup]:
    """For each weakness, the clearest groups of one column, and the best narrowing of each by a second column."""
    for ranked in screen.ranked((), None):
        for single in _distinct(ranked, rows_of, THRESHOLDS.kept):
            if single.z > THRESHOLDS.promising:
                yield single
            pairs = screen.ranked(single.conditions, rows_of(single.conditions))
            needed = max(single.z + THRESHOLDS.simplicity, THRESHOLDS.promising)
            yield from (each for each in pairs[WEAKNESSES.index(single.weakness)][:1] if each.z > needed)


def _distinct(
    groups: Sequence[WeakGroup], rows_of: Callable[[Conditions], Mask], most: int
) -> tuple[WeakGroup, ...]:
    """The first `most` groups that neither lie mostly within an earlier one, nor hold most of one."""
    taken: list[tuple[WeakGroup, Mask]] = []
    for group in groups:
        rows = rows_of(group.conditions)
        shared = ((rows & other).sum() / min(rows.sum(), other.sum()) for _, other in taken)
        if all(share < THRESHOLDS.overlap for share in shared):
            taken.append((group, rows))
        if len(taken) == most:
            break
    return tuple(group for group, _ in taken)


class _Screen:
    """Approximates every weakness of thousands of groups at once, from sums over each cell of each column."""

    # So many of the best groups are enough to find a few distinct ones among them.
    _RANKED = 60

    def __init__(
        self, reference: Reference, cuts: Sequence[Cut], cells: dict[str, Index], rows: Mask
    ) -> None:
        self.reference, self.rows = reference, rows
        self.tried: dict[Conditions, int] = {}
        starts = np.cumsum([0, *(each.size for each in cuts)])
        own = [(each, int(start)) for each, start in zip(cuts, starts, strict=False)]
        self.conditions = [condition for each in cuts for condition in each.conditions()]
        self.ends = np.array(
            [(start + one.first, start + one.last + 1) for each, start in own for one in each.conditions()]
        )
        places = np.column_stack([cells[each.column.name][rows] + start for each, start in own])
        self.membership = scipy.sparse.csr_array(
            (np.ones(places.size), places.ravel(), np.arange(len(places) + 1) * len(cuts)),
            shape=(len(places), starts[-1]),
        )
        self.terms = self._terms()

    def ranked(self, within: Conditions, rows: Mask | None) -> list[list[WeakGroup]]:
        """For each weakness, the clearest groups that add one condition to `within`, which holds for `rows`."""
        own = slice(None) if rows is None else np.flatnonzero(rows[self.rows])
        by_cell = self.membership[own].T @ self.terms[own]
        running = np.vstack([np.zeros(by_cell.shape[1]), np.cumsum(by_cell, axis=0)])
        sums = np.maximum(running[self.ends[:, 1]] - running[self.ends[:, 0]], 0.0)
        used = {each.column for each in within}
        share = sums[:, 0] / len(self.terms)
        allowed = np.array([each.column not in used for each in self.conditions]) & (
            sums[:, 0] >= FEWEST_ROWS
        )
        allowed &= (share >= THRESHOLDS.least_share) & (share <= THRESHOLDS.most_share)
        places = np.flatnonzero(allowed)
        self.tried[within] = len(places)
        return [
            [
                WeakGroup((*within, self.conditions[places[best]]), weakness, float(z[best]))
                for best in np.argsort(-z, kind="stable")[: self._RANKED]
                if z[best] > 0
            ]
            for weakness, z in zip(WEAKNESSES, self._z(sums[places]), strict=True)
        ]

    def _terms(self) -> Floats:
        """For each row, the amounts that are summed over a group. None is negative. `_z` reads them in this order."""
        reference, listed = self.reference, self.reference.rows[self.rows]
        w, y, levelled = listed.weight, listed.scored.y.astype(np.float64), reference.levelled[self.rows]
        gain, outlay = (
            np.zeros(len(y)) if each is None else w * each for each in (listed.gain, listed.outlay)
        )
        plain = [np.ones(len(y)), y, w, w * y, w * levelled, w**2 * levelled * (1 - levelled)]
        plain += [np.maximum(gain, 0), np.maximum(-gain, 0), gain**2, outlay]
        additive = reference.additive[self.rows]
        by_score, by_additive = _bins(listed.scored.raw), _bins(additive)
        chances = ((by_score, y), (by_score, listed.scored.probability), (by_additive, additive))
        binned = [(bins, w * side) for bins, chance in chances for side in (chance, 1 - chance)]
        terms = np.zeros((len(y), len(plain) + len(binned) * _SCORE_BINS))
        terms[:, : len(plain)] = np.transpose(plain)
        for place, (bins, amount) in enumerate(binned):
            terms[np.arange(len(y)), len(plain) + place * _SCORE_BINS + bins] = amount
        return terms

    def _z(self, sums: Floats) -> Iterator[Floats]:
        """For each weakness, each group's approximate distance beyond the tolerance."""
        plain, binned = np.split(sums, [sums.shape[1] - 6 * _SCORE_BINS], axis=1)
        rows, events, mass, observed, predicted, variance, won, lost, squares, outlay = plain.T
        parts = np.split(binned, 6, axis=1)
        auc, own, additive = (_binned_auc(*parts[start : start + 2]) for start in (0, 2, 4))
        expected = self.reference.expected_from(own, additive)
        enough = np.minimum(events, rows - events) >= FEW_CASES
        noise = np.sqrt(rows / np.maximum(12 * events * (rows - events), 1))
        yield Shortfall(expected - auc, noise * enough, WEAKNESS_THRESHOLDS.auc).z
        least = self.reference.least_gap(predicted / mass)
        yield Shortfall(np.abs(observed - predicted) / mass, np.sqrt(variance) / mass, least).z
        yield Shortfall(lost - won, np.sqrt(squares), WEAKNESS_THRESHOLDS.share_of_outlay * outlay).z


def _bins(score: Floats) -> Index:
    """Each row's bin among bins of equal size, from the lowest score up."""
    edges = np.quantile(score, np.linspace(0, 1, _SCORE_BINS + 1)[1:-1])
    return np.searchsorted(edges, score)


def _binned_auc(events: Floats, others: Floats) -> Floats:
    """The AUC of each group, from its events and its other rows in each bin of the score."""
    pairs = events.sum(axis=1) * others.sum(axis=1)
    ranked_right = (events * (np.cumsum(others, axis=1) - others / 2)).sum(axis=1)
    return np.asarray(np.divide(ranked_right, pairs, out=np.full(len(pairs), 0.5), where=pairs > 0))
