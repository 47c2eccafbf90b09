"""New customers with their scores and prices, and the choice of those who are worth a contact."""

from dataclasses import dataclass, replace

import numpy as np

from trueup.decision.budget import NOBODY, allocate, within
from trueup.decision.offers import Offers, Uplift, expected_spend, of_offer
from trueup.decision.prices import Prices
from trueup.decision.rules import uncapped_contacts
from trueup.errors import InputError
from trueup.results.policy import Rule
from trueup.stats.arrays import Floats, Index, Mask
from trueup.text import count

# The room for a control group depends on the mean cost of a contact, which settles in a few rounds.
_WIDENINGS = 3


@dataclass(frozen=True)
class Customers:
    """The scores and prices of the customers being scored.

    `places` is the capacity as a number, and `budget` the most that may be spent. None is no limit. `held_back` is the
    size of the control group. The rules that need no model hold back as many, so that the comparison is fair.

    With a policy of `uplift`, the gains come from `offers`, and `prices` is None. Offers that are given out at random
    have their mean cost in `prices`.
    """

    raw: Floats
    probability: Floats
    prices: Prices | None
    eligible: Mask
    places: int | None = None
    held_back: int = 0
    budget: float | None = None
    offers: Offers | None = None

    @property
    def uplift(self) -> Uplift | None:
        return None if self.offers is None else self.offers.uplift

    @property
    def offer_count(self) -> int:
        return 1 if self.offers is None else len(self.offers.names)

    @property
    def gain(self) -> Floats | None:
        """The expected gain from contacting each customer, with the best offer if they differ, or None if unknown."""
        if self.offers is not None and (gain := self.offers.gain) is not None:
            return np.asarray(gain.max(axis=1))
        return None if self.prices is None else self.prices.gain(self.probability)

    @property
    def spend(self) -> Floats:
        """The expected cost of contacting each customer, incentives included, with a column for each offer."""
        if self.prices is None:
            return np.zeros((len(self.raw), 1)) if self.offers is None else self.offers.cost
        spend = expected_spend(self.prices, self.probability)[:, None]
        return spend if self.offers is None else spend - self.prices.offer[:, None] + self.offers.cost

    def gain_with(self, offer: Index) -> Floats | None:
        """As `gain`, but a customer who has an `offer` gets the gain of that one."""
        gain = self.given(offer).gain
        if self.offers is not None and (each := self.offers.gain) is not None and gain is not None:
            return np.where(offer == NOBODY, gain, of_offer(each, offer))
        return gain

    def given(self, offer: Index) -> "Customers":
        """The same customers, whose `prices` have the cost of their own `offer` where they have one."""
        if self.offers is None or self.prices is None:
            return self
        cost = np.where(offer == NOBODY, self.prices.offer, of_offer(self.offers.cost, offer))
        return replace(self, prices=replace(self.prices, offer=cost))

    def ranked(self, priority: Floats | None = None, by_model: bool = True) -> Index:
        """Row positions by falling `priority`, which by default is the gain, or the probability without prices.

        Ties are broken by the raw score if `by_model`, and then by the order of the rows.
        """
        priority = self.gain if priority is None else priority
        keys = [-self.raw] * by_model + [-(self.probability if priority is None else priority)]
        return np.lexsort(keys)

    def __getitem__(self, rows: Index) -> "Customers":
        """These rows with the same budget, and without a capacity, a control group or separate offers."""
        prices = None if self.prices is None else self.prices[rows]
        return Customers(
            self.raw[rows], self.probability[rows], prices, self.eligible[rows], budget=self.budget
        )

    def with_capacity(self, capacity: float | None) -> "Customers":
        """Set `places` from a count, or from a share of the eligible customers, rounding down."""
        if capacity is None:
            return self
        return replace(self, places=int(capacity if capacity >= 1 else capacity * self.eligible.sum() + 1e-9))

    def once_each(self, keys: Index) -> "Customers":
        """The same rows, of which only the highest eligible one of each customer stays eligible."""
        order = self.ranked()
        order = order[self.eligible[order]]
        eligible = np.zeros(len(keys), dtype=bool)
        eligible[order[np.unique(keys[order], return_index=True)[1]]] = True
        return replace(self, eligible=eligible)

    def queue(self, rule: Rule | None) -> tuple[Index, int]:
        """The eligible rows in the rule's order (by risk, if there is no rule), and how many are contacted."""
        wanted, priority = np.ones(len(self.raw)), self.probability
        if rule is not None:
            wanted, priority = uncapped_contacts(rule, self.probability, self.prices)
        order = self.ranked(priority, by_model=rule is None or rule.name != "value-only")
        order = order[self.eligible[order]]
        return order, min(int(wanted[order].sum()), len(order) if self.places is None else self.places)

    def shortlist(self, rule: Rule | None) -> tuple[Index, Index]:
        """The rows from which the contacts and the control group are drawn, and each row's planned offer or -1."""
        if self.offers is not None and (gain := self.offers.gain) is not None:
            order = self.ranked()
            return self._by_gain(gain, self.spend, order[self.eligible[order]])
        order, contacted = self.queue(rule)
        pool = order[: contacted + self.held_back]
        if self.budget is not None and contacted and rule is not None:
            cost = self.spend.mean(axis=1, keepdims=True)
            if not within(
                cost[pool].mean() * min(contacted, max(len(pool) - self.held_back, 1)), self.budget
            ):
                wanted, priority = uncapped_contacts(rule, self.probability, self.prices)
                return self._by_gain((wanted * priority)[:, None], cost, order)
        if self.held_back:
            self._require_room(len(order), contacted)
        planned = np.full(len(self.raw), NOBODY)
        planned[pool] = 0
        return pool, planned

    def allocated(self, gain: Floats, cost: Floats, rows: Index) -> Index:
        """Each row's offer or -1, for the highest gain among `rows`, of which the earlier win a tie.

        The limits are widened for the control group, so that they hold on average once it has been drawn.
        """
        budget = np.inf if self.budget is None else self.budget
        gain, cost = np.where(within(cost[rows], budget), gain[rows], 0.0), cost[rows]
        arms, usual = allocate(gain, cost, self.budget, self.places), np.nan
        for _ in range(_WIDENINGS if self.held_back and (arms != NOBODY).any() else 0):
            before, usual = usual, float(of_offer(cost, arms)[arms != NOBODY].mean())
            if np.isclose(before, usual, rtol=0.001, atol=0):
                break
            arms = allocate(
                gain,
                cost,
                None if self.budget is None else self.budget + self.held_back * usual,
                None if self.places is None else self.places + self.held_back,
            )
        offer = np.full(len(self.raw), NOBODY)
        offer[rows] = arms
        return offer

    def _by_gain(self, gain: Floats, cost: Floats, order: Index) -> tuple[Index, Index]:
        planned = self.allocated(gain, cost, order)
        pool = order[planned[order] != NOBODY]
        if self.held_back and not len(pool):
            raise InputError(
                "--control: nobody is worth contacting within these costs and limits, so there is no campaign to test."
            )
        if self.held_back >= len(pool) > 0:
            raise InputError(
                f"--control: a control group of {self.held_back:,} leaves nobody to contact, because the list has "
                f"only {count(len(pool), 'customer')} worth contacting. Lower `--control`."
            )
        return pool, planned

    def _require_room(self, eligible: int, contacted: int) -> None:
        """Raise InputError unless the control group can be drawn.

        Without a capacity a rule may want nearly everyone, and then fewer are contacted to leave room for it.
        """
        size = self.held_back
        if contacted == 0:
            raise InputError(
                "--control: at these costs nobody is worth contacting, so there is no campaign to test."
            )
        if size >= eligible or (self.places is not None and contacted + size > eligible):
            raise InputError(
                f"--control: a control group of {size:,} beside {count(contacted, 'contact')} is larger than the "
                f"list, which has {count(eligible, 'eligible customer')}. Lower `--control` or `--capacity`."
            )
