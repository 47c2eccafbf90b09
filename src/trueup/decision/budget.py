"""Gives each customer at most one offer, for the highest total gain within a budget and a number of places.

This is a multiple-choice knapsack problem. A price on spending (a Lagrange multiplier) settles all but one or two
customers, and gives an upper bound on the gain. If the result is not close to that bound, as when few customers are
contacted, dynamic programming decides the customers who are nearest to the margin (Pisinger, 1995).
"""

from dataclasses import dataclass, replace

import numpy as np

from trueup.stats.arrays import Floats, Index, Mask

NOBODY = -1
# The search ends when the gain is within this share of the upper bound.
_CLOSE_ENOUGH = 0.001
# Thirty costs of 0.1 fit a budget of 3, although their sum in floating point is a little more.
_ROUNDING = 1e-11
# Limits on the work: the customers reconsidered for each arm, the partial choices kept, and the costly offers that
# are tried both ways.
_CORE, _STATES, _BRANCHES = 100, 4000, 2


def allocate(gain: Floats, cost: Floats, budget: float | None = None, places: int | None = None) -> Index:
    """Return each customer's arm, or -1 for no contact.

    `gain` (after costs) and `cost` (0 or more) have a row for each customer and a column for each arm. A gain that is
    not positive, or is NaN, is never chosen. The costs add up to at most `budget`, and at most `places` customers are
    contacted. Of customers who are alike, the earlier rows are preferred.
    """
    if budget is None:
        cost, budget = np.zeros_like(gain), 0.0
    # With a last column for no contact, the arm -1 can be used as an index.
    gain, cost = (np.column_stack([each, np.zeros(len(each))]) for each in (gain, cost))
    problem = _Problem(gain, cost, budget * (1 + _ROUNDING), len(gain) if places is None else places)
    return _solve(problem, _BRANCHES)


def shadow_prices(gain: Floats, cost: Floats, budget: float, places: int | None) -> tuple[float, float]:
    """What one more unit of the budget, and one more place, would add to the gain of `allocate`.

    All but one or two customers get the arm whose gain is highest after paying these prices.
    """
    gain, cost = (np.column_stack([each, np.zeros(len(each))]) for each in (gain, cost))
    problem = _Problem(gain, cost, budget * (1 + _ROUNDING), len(gain) if places is None else places)
    problem = replace(problem.usable(), places=problem.places)
    price = _bracket(problem)[2]
    return price, problem.at_price(price)[1]


def affordable(budget: float, cost: float) -> int:
    """How many contacts of this `cost`, which is above 0, the budget pays for."""
    return int(min(budget * (1 + _ROUNDING) / cost, 1e18))


def within(spent: Floats | float, budget: float) -> Mask:
    """Whether the budget pays for each amount, allowing for the rounding errors of a sum."""
    return np.asarray(spent <= budget * (1 + 2 * _ROUNDING))


@dataclass(frozen=True)
class _Problem:
    gain: Floats
    cost: Floats
    budget: float
    places: int

    def usable(self) -> "_Problem":
        """The same problem, in which an offer that gains nothing or that the budget cannot pay has a gain of -inf."""
        gain = np.where((self.gain > 0) & (self.cost <= self.budget), self.gain, -np.inf)
        gain[:, NOBODY] = 0
        # The budget also limits the number of contacts. Where all offers cost the same, that settles the problem.
        cheapest = float(self.cost.min(where=gain > 0, initial=np.inf))
        places = int(min(self.places, self.budget / cheapest)) if cheapest > 0 else self.places
        return _Problem(gain, np.where(gain > 0, self.cost, 0.0), self.budget, places)

    def totals(self, arms: Index) -> tuple[float, float]:
        """The gain and the cost of a choice."""
        return float(_chosen(self.gain, arms).sum()), float(_chosen(self.cost, arms).sum())

    def after(self, arms: Index) -> "_Problem":
        """What is left to decide when the contacts in `arms` are fixed."""
        taken = arms != NOBODY
        gain = np.where(taken[:, None], 0.0, self.gain)
        return _Problem(gain, self.cost, self.budget - self.totals(arms)[1], self.places - int(taken.sum()))

    def at_price(self, price: float) -> tuple[Index, float]:
        """The best choice if each unit of spending costs `price` more, and the worth of a further place."""
        surplus = self.gain[:, :-1] - price * self.cost[:, :-1]
        arms = surplus.argmax(axis=1)
        best = _chosen(surplus, arms)
        wanted, cut = best > 0, 0.0
        if wanted.sum() > self.places:
            cut = -float(np.partition(-best, self.places)[self.places])
            wanted = best > cut
            wanted[np.flatnonzero(best == cut)[: self.places - int(wanted.sum())]] = True
        return np.where(wanted, arms, NOBODY), cut


def _chosen(amounts: Floats, arms: Index) -> Floats:
    return amounts[np.arange(len(arms)), arms]


def _solve(problem: _Problem, branches: int) -> Index:
    problem = problem.usable()
    under, over, price = _bracket(problem)
    arms = _between(problem, under, over)
    gain, spent = problem.totals(under)
    bound = gain + price * (problem.budget - spent)
    if np.array_equal(under, over):
        return arms
    undecided = np.flatnonzero((arms != over) & (over != NOBODY))[:1]
    arms = _filled(problem, arms)
    if problem.totals(arms)[0] < (1 - _CLOSE_ENOUGH) * bound:
        arms = _reconsidered(problem, arms, price)
    if problem.totals(arms)[0] >= (1 - _CLOSE_ENOUGH) * bound or not branches:
        return arms
    # The offer that did not fit may be worth more than many small ones, so try with it and without it.
    fixed, gains = np.full(len(arms), NOBODY), problem.gain.copy()
    fixed[undecided], gains[undecided, over[undecided]] = over[undecided], 0
    with_it = np.maximum(fixed, _solve(problem.after(fixed), branches - 1))
    without_it = _solve(replace(problem, gain=gains), branches - 1)
    return max((arms, with_it, without_it), key=lambda each: problem.totals(each)[0])


def _bracket(problem: _Problem) -> tuple[Index, Index, float]:
    """Two choices that are both best at one price, the first within the budget and the second above it, and the price.

    If the budget does not bind, they are the same choice and the price is 0.
    """
    over, _ = problem.at_price(0.0)
    if problem.totals(over)[1] <= problem.budget:
        return over, over, 0.0
    under = np.full(len(over), NOBODY)
    (low_gain, low_cost), (high_gain, high_cost) = (0.0, 0.0), problem.totals(over)
    while True:
        price = (high_gain - low_gain) / (high_cost - low_cost)
        arms, _ = problem.at_price(price)
        gain, cost = problem.totals(arms)
        if gain - price * cost <= low_gain - price * low_cost + _ROUNDING * high_gain:
            return under, over, price
        if cost <= problem.budget:
            under, low_gain, low_cost = arms, gain, cost
        else:
            over, high_gain, high_cost = arms, gain, cost


def _between(problem: _Problem, under: Index, over: Index) -> Index:
    """Change `under` into `over` one customer at a time, and return the best choice on the way that fits."""
    rows = np.flatnonzero(under != over)
    added = (over[rows] != NOBODY).astype(np.intp) - (under[rows] != NOBODY)
    # Removals and additions take turns, so that a place is freed before it is filled.
    turn = np.where(added < 0, np.cumsum(added < 0) - 0.5, np.cumsum(added > 0) * added)
    order = np.argsort(turn, kind="stable")
    rows, added = rows[order], added[order]
    gain, cost = (
        np.cumsum(np.append(0, each[rows, over[rows]] - each[rows, under[rows]]))
        for each in (problem.gain, problem.cost)
    )
    left = problem.after(under)
    fits = (cost <= left.budget) & (np.cumsum(np.append(0, added)) <= left.places)
    changed = rows[: int(np.where(fits, gain, -np.inf).argmax())]
    arms = under.copy()
    arms[changed] = over[changed]
    return arms


def _filled(problem: _Problem, arms: Index) -> Index:
    """Spend what is left of the budget on the customers who have no offer yet."""
    while True:
        left = problem.after(arms).usable()
        more = _between(left, *_bracket(left)[:2]) if left.budget >= 0 else arms[:0]
        if not (more != NOBODY).any():
            return arms
        arms = np.maximum(arms, more)


def _reconsidered(problem: _Problem, arms: Index, price: float) -> Index:
    """The best choice that differs from `arms` only in the customers for whom a change loses least at this price."""
    options = problem.gain.shape[1]
    contacts = (np.arange(options) < options - 1).astype(np.intp)
    surplus = problem.gain - price * problem.cost - problem.at_price(price)[1] * contacts
    loss = _chosen(surplus, arms)[:, None] - surplus
    loss[np.arange(len(arms)), arms] = np.inf
    core = np.unique(np.argsort(loss, axis=0, kind="stable")[:_CORE])
    core = core[np.argsort(loss[core].min(axis=1), kind="stable")]

    # A state is a set of changes: what it adds to the gain, the cost, the contacts and the surplus.
    left, counted = problem.after(arms), problem.places < len(arms)
    steps: list[Index] = []
    states, best = np.zeros((1, 4)), (_ROUNDING * problem.totals(arms)[0], 0, 0)
    for row in core:
        amounts = np.column_stack([problem.gain[row], problem.cost[row], contacts * counted, surplus[row]])
        states = (states[:, None] + (amounts - amounts[arms[row]])).reshape(-1, 4)
        gain = np.where((states[:, 1] <= left.budget) & (states[:, 2] <= left.places), states[:, 0], -np.inf)
        if gain.max() > best[0]:
            best = (float(gain.max()), len(steps) + 1, int(gain.argmax()))
        steps.append(_promising(states))
        states = states[steps[-1]]
    _, changes, state = best
    arms = arms.copy()
    for step in reversed(range(changes)):
        parent, option = divmod(state, options)
        arms[core[step]] = option if contacts[option] else NOBODY
        state = int(steps[step - 1][parent]) if step else 0
    return arms


def _promising(states: Floats) -> Index:
    """The states that gain more than every cheaper one with as many contacts, or those of highest surplus if many."""
    gain, cost, contacts, surplus = states.T
    order = np.lexsort((-gain, cost, contacts))
    order = order[np.isfinite(gain[order])]
    level = np.unique(gain[order], return_inverse=True)[1] + contacts[order] * len(order)
    order = order[np.append(True, level[1:] > np.maximum.accumulate(level)[:-1])]
    return np.asarray(order[np.argsort(-surplus[order], kind="stable")[:_STATES]])
