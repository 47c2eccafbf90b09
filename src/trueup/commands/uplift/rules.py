"""Whom each of the five rules contacts, and with which offer, within a capacity and a budget."""

from dataclasses import dataclass, replace

import numpy as np

from trueup.decision.budget import NOBODY, allocate
from trueup.decision.effects import Predicted
from trueup.results.uplift_policy import UpliftRule
from trueup.stats.arrays import Floats, Index


@dataclass(frozen=True)
class Terms:
    """Each customer's value, each offer's cost with a column for each, and the limits on a campaign.

    `capacity` is the share of the customers who can be contacted, and `budget` the spending for one customer on
    average. So both apply to any part of the table.
    """

    value: Floats
    cost: Floats
    capacity: float | None = None
    budget: float | None = None

    def __getitem__(self, rows: Index) -> "Terms":
        return replace(self, value=self.value[rows], cost=self.cost[rows])

    def gain(self, effects: Floats) -> Floats:
        """The gain from giving each customer each offer, if it has these effects."""
        return np.asarray(effects * self.value[:, None] - self.cost)

    def reach(self) -> float:
        """About the share of the customers that can be given the cheapest offer."""
        cost = float(self.cost.mean(axis=0).min())
        return min(self.capacity or 1.0, self.budget / cost if self.budget and cost else 1.0)

    def fit_everyone(self) -> Index:
        """The offers that everyone can be given within the limits."""
        fits = np.full(self.cost.shape[1], self.capacity is None or self.capacity >= 1)
        if self.budget is not None:
            fits &= self.cost.mean(axis=0) <= self.budget * (1 + 1e-9)
        return np.flatnonzero(fits)


def offer_for_everyone(averages: Floats, terms: Terms) -> int:
    """The offer with the highest mean gain at these average effects, of those that fit if any does."""
    fitting = terms.fit_everyone()
    offers = fitting if len(fitting) else np.arange(len(averages))
    return int(offers[(averages * terms.value.mean() - terms.cost.mean(axis=0))[offers].argmax()])


def contacts(rule: UpliftRule, predicted: Predicted, terms: Terms, whole: Terms) -> Floats:
    """For each customer and offer, 1 if the rule gives it and 0 if not. `whole` has the terms of the whole table.

    `everyone` ignores the limits. Under `value-only`, customers who are alike share the last places equally, which is
    the mean result of a random choice.
    """
    effects = predicted.effects(rule)
    size, offers = effects.shape
    if rule in ("nobody", "everyone"):
        chosen = np.full(size, NOBODY if rule == "nobody" else offer_for_everyone(effects[0], whole))
    else:
        budget = None if terms.budget is None else terms.budget * size
        places = None if terms.capacity is None else int(terms.capacity * size + 1e-9)
        chosen = allocate(terms.gain(effects), terms.cost, budget, places)
    given = (chosen[:, None] == np.arange(offers)).astype(np.float64)
    return _shared(given, terms) if rule == "value-only" else given


def _shared(given: Floats, terms: Terms) -> Floats:
    """Each offer's mean over the customers with the same value and costs."""
    # Irrational multipliers turn a row of amounts into one number that no other row has.
    key = terms.value + terms.cost @ np.pi ** -np.arange(1.0, given.shape[1] + 1)
    _, kind, sizes = np.unique(key, return_inverse=True, return_counts=True)
    return np.column_stack([(np.bincount(kind, weights=each) / sizes)[kind] for each in given.T])
