"""Allocates offers within a budget to a population of any size.

`budget.allocate` holds all its customers in memory. In a large population, most are so far from the margin that the
shadow prices of a sample settle them. `allocate` decides the rest, and its prices then confirm the settled ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from trueup.data.workspace import falling_order
from trueup.decision.budget import NOBODY, affordable, allocate, shadow_prices, within
from trueup.decision.offers import of_offer
from trueup.decision.population import Customers, Figure, Population, size
from trueup.stats.arrays import Floats, Index, Mask

# The gain and the cost of each offer, with a row for each customer.
Amounts = Callable[[Customers], tuple[Floats, Floats]]

# So many customers are decided together. The number is fixed, so that the list does not depend on the memory.
_TOGETHER = 1_000_000
_BYTES_AN_OFFER, _BYTES_A_CUSTOMER = 90, 130
# The room for a control group depends on the mean cost of a contact, which settles in a few rounds.
_WIDENINGS = 3
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Allocation:
    """Each customer's `offer`, or -1.

    `chances` gives the chance that each customer gets each offer, if those who are alike in gain and cost are treated
    alike, so that the order of the rows has no effect.
    """

    offer: Index
    chances: Callable[[], Figure]


def allocated(population: Population, amounts: Amounts, keys: Sequence[Figure] = ()) -> Allocation:
    """The offers with the highest gain. Of eligible customers who are alike, the first in order of `keys` is chosen.

    The limits are widened for the control group, so that they hold on average once it has been drawn.
    """
    budget, places, held_back = population.budget, population.places, population.held_back

    def usable(part: Customers) -> tuple[Floats, Floats]:
        gain, cost = amounts(part)
        fits = within(cost, np.inf if budget is None else budget) & population.eligible[part.rows, None]
        return np.where(fits, gain, 0.0), cost

    problem = _Problem(population, usable, keys, amounts(population.head)[0].shape[1])
    found, usual = problem.solve(budget, places), np.nan
    for _ in range(_WIDENINGS if held_back and (found.offer != NOBODY).any() else 0):
        before, usual = usual, problem.spent(found.offer) / size(found.offer != NOBODY)
        if np.isclose(before, usual, rtol=0.001, atol=0):
            break
        found = problem.solve(
            None if budget is None else budget + held_back * usual,
            None if places is None else places + held_back,
        )
    return found


def shares_of_places(population: Population, rows: Mask, places: int, key: Figure) -> tuple[Figure, int]:
    """Each customer's share of a place, if `rows` get them in order of `key` and ties share, and the places taken."""
    above, tied = population.cut(rows, places, key)
    share = (places - size(above)) / max(size(tied), 1)
    return lambda part: above[part.rows] + share * tied[part.rows], min(places, size(rows))


@dataclass(frozen=True)
class _Problem:
    population: Population
    amounts: Amounts
    keys: Sequence[Figure]
    offers: int

    def spent(self, offer: Index) -> float:
        return self.population.total(lambda part: of_offer(self.amounts(part)[1], offer[part.rows]))

    def solve(self, budget: float | None, places: int | None) -> Allocation:
        population = self.population
        if size(population.eligible) <= _TOGETHER:
            return self._decided(population.no_offers(), population.eligible, budget, places)
        places = len(population) if places is None else places
        if budget is None:
            return self._by_gain_alone(places)
        least, most = self._range_of_costs()
        if least >= most:
            return self._by_gain_alone(min(places, affordable(budget, most)) if most > 0 else places)
        return self._from_margin(budget, places)

    def _range_of_costs(self) -> tuple[float, float]:
        costs = (cost[gain > 0] for gain, cost in map(self.amounts, self.population.parts()))
        ends = np.array([(each.min(initial=np.inf), each.max(initial=0.0)) for each in costs])
        return float(ends[:, 0].min()), float(ends[:, 1].max())

    def _by_gain_alone(self, places: int) -> Allocation:
        """If every contact costs the same, the highest gains are chosen."""
        population, offer = self.population, self.population.no_offers()

        def best(part: Customers) -> Floats:
            return np.asarray(self.amounts(part)[0].max(axis=1))

        def chances() -> Figure:
            share = shares_of_places(
                population, population.column(lambda part: best(part) > 0), places, best
            )[0]
            return lambda part: share(part)[:, None] * self._marks(self.amounts(part)[0].argmax(axis=1))

        chosen = population.highest(
            population.column(lambda part: best(part) > 0), places, [best, *self.keys]
        )
        for part in population.parts():
            offer[part.rows] = np.where(chosen[part.rows], self.amounts(part)[0].argmax(axis=1), NOBODY)
        return Allocation(offer, chances)

    def _from_margin(self, budget: float, places: int) -> Allocation:
        """Decide those nearest to the margin, and four times as many each time that the others are not confirmed."""
        population, sampled = self.population, np.zeros(len(self.population), dtype=bool)
        sampled[:: -(-len(population) // _TOGETHER)] = True
        sample, share = self._of(sampled), size(sampled) / len(population)
        prices = shadow_prices(*sample, budget * share, round(places * share))
        usual = float(sample[1].mean()) or 1.0
        distances = np.sort(_choices(*sample, prices, usual)[1])
        near = max(int(_TOGETHER * share), 1)
        del sample, sampled
        while True:
            reach = max(distances[near], _ROUNDING) if near < len(distances) else np.inf
            offer, undecided = population.no_offers(), np.empty(len(population), dtype=bool)
            for part in population.parts():
                gain, cost = self.amounts(part)
                arms, distance = _choices(gain, cost, prices, usual)
                undecided[part.rows] = own = (distance <= reach) & (gain > 0).any(axis=1)
                offer[part.rows] = np.where(own, NOBODY, arms)
            left = budget - self.spent(offer), places - size(offer != NOBODY)
            if min(left) >= 0 and (np.isinf(reach) or self._confirms(offer, undecided, *left)):
                return self._decided(offer, undecided, *left)
            near *= 4

    def _confirms(self, offer: Index, undecided: Mask, budget: float, places: int) -> bool:
        """Whether the prices at which the `undecided` use what is left give all others the `offer` that they have."""
        prices = shadow_prices(*self._of(undecided), budget, places)
        return not self.population.total(
            lambda part: _choices(*self.amounts(part), prices, 1.0)[0] != offer[part.rows], ~undecided
        )

    def _of(self, rows: Mask) -> tuple[Floats, Floats]:
        self.population.workspace.require(
            size(rows) * (_BYTES_A_CUSTOMER + self.offers * _BYTES_AN_OFFER), "share out the budget"
        )
        both = self.population.column(lambda part: np.hstack(self.amounts(part)), rows)
        return both[:, : self.offers], both[:, self.offers :]

    def _decided(self, offer: Index, undecided: Mask, budget: float | None, places: int | None) -> Allocation:
        """Fill in the `offer` of the `undecided` customers, who have this budget and these places."""
        (gain, cost), rows = self._of(undecided), np.flatnonzero(undecided)
        order = np.arange(len(rows))
        if self.keys:
            order = falling_order([self.population.column(key, undecided) for key in self.keys])
        offer[rows[order]] = allocate(gain[order], cost[order], budget, places)

        def chances() -> Figure:
            shares = _shared_by_alike(np.column_stack([gain, cost]), self._marks(offer[rows]))

            def of_part(part: Customers) -> Floats:
                own = self._marks(offer[part.rows])
                first, last = np.searchsorted(rows, [part.rows.start, part.rows.stop])
                own[rows[first:last] - part.first] = shares[first:last]
                return own

            return of_part

        return Allocation(offer, chances)

    def _marks(self, arms: Index) -> Floats:
        """A column for each offer, with 1 for the customers who get it."""
        return np.asarray(arms[:, None] == np.arange(self.offers), dtype=np.float64)


def _choices(gain: Floats, cost: Floats, prices: tuple[float, float], usual: float) -> tuple[Index, Floats]:
    """Each customer's best arm at these shadow prices, and how far the prices must move to change it.

    That distance is the lead over the next choice, divided by the customer's cost plus a `usual` one.
    """
    surplus = np.where(gain > 0, gain - prices[0] * cost - prices[1], -np.inf)
    arms, best = surplus.argmax(axis=1), surplus.max(axis=1)
    surplus[np.arange(len(arms)), arms] = 0
    lead = np.where(best > 0, best - surplus.max(axis=1), -best)
    return np.where(best > 0, arms, NOBODY), lead / (cost.max(axis=1) + usual)


def _shared_by_alike(amounts: Floats, marks: Floats) -> Floats:
    """The mean of the `marks` over each set of rows with equal `amounts`."""
    order, shares = np.lexsort(amounts.T), np.empty_like(marks)
    alike = np.cumsum(np.append(False, np.diff(amounts[order], axis=0).any(axis=1)))[: len(order)]
    for arm, marked in enumerate(marks[order].T):
        shares[order, arm] = (np.bincount(alike, marked) / np.bincount(alike))[alike]
    return shares
