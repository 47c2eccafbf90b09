"""The offers of a campaign: what each costs for each customer and, with a policy of `uplift`, what it achieves."""

from dataclasses import dataclass

import numpy as np

from trueup.decision.prices import Prices
from trueup.stats.arrays import Floats, Index


@dataclass(frozen=True)
class Uplift:
    """What each offer is expected to do for each customer.

    `effect` is the fall in the chance of churn, with a column for each offer, and `average` is each offer's effect
    over all customers of the campaign that was learnt from. Without costs, `value` is 1. `modelled` is the effect
    according to the model of differences between customers, even if the policy's rule is a simpler one.
    """

    effect: Floats
    average: Floats
    value: Floats
    modelled: Floats


@dataclass(frozen=True)
class Offers:
    """The named offers, with a column of `cost` for each. Without `uplift`, they are given out at random."""

    names: tuple[str, ...]
    cost: Floats
    uplift: Uplift | None = None

    @property
    def gain(self) -> Floats | None:
        """The expected gain from each offer to each customer, if their effects are known."""
        return None if self.uplift is None else self.uplift.effect * self.uplift.value[:, None] - self.cost


def expected_spend(prices: Prices, probability: Floats | float) -> Floats:
    """The expected cost of contacting each customer: the offer, and any incentive of those who accept it."""
    to_saved = 0.0 if prices.incentive is None else prices.save_rate * probability * prices.incentive
    return prices.outlay(probability) + to_saved


def of_offer(amounts: Floats, offer: Index) -> Floats:
    """Each row's amount in the column of its `offer`, or 0 where that is -1."""
    return np.where(offer >= 0, amounts[np.arange(len(offer)), offer], 0.0)
