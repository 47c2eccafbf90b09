"""The offers of a campaign: what each costs for each customer and, with a policy of `uplift`, what it achieves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trueup.data.table import Table
from trueup.decision.prices import Prices, amounts_of
from trueup.results.decision import AmountSummary
from trueup.results.uplift_policy import Offer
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


def offer_costs(offers: Sequence[Offer], table: Table) -> tuple[Floats, AmountSummary | None]:
    """Each row's cost of each offer, and one summary of them all. Without costs they are 0, and it is None."""
    priced = {each.arm: amounts_of(each.cost, table, "--offer") for each in offers if each.cost is not None}
    if not priced:
        return np.zeros((len(table), len(offers))), None
    cost = np.column_stack(
        [priced[each.arm][0] if each.arm in priced else np.zeros(len(table)) for each in offers]
    )
    summaries = [summary for _, summary in priced.values()]
    return cost, AmountSummary(
        ", ".join(f"{name}={summary.expression}" for name, (_, summary) in priced.items()),
        float(cost.mean()),
        max(each.blank for each in summaries),
        max(each.negative for each in summaries),
    )


def expected_spend(prices: Prices, probability: Floats | float) -> Floats:
    """The expected cost of contacting each customer: the offer, and any incentive of those who accept it."""
    to_saved = 0.0 if prices.incentive is None else prices.save_rate * probability * prices.incentive
    return prices.outlay(probability) + to_saved


def of_offer(amounts: Floats, offer: Index) -> Floats:
    """Each row's amount in the column of its `offer`, or 0 where that is -1."""
    return np.where(offer >= 0, amounts[np.arange(len(offer)), offer], 0.0)
