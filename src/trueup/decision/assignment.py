"""Assigns customers to the arms of a campaign: the list, its control group, and those who are drawn to explore."""

from dataclasses import dataclass, replace

import numpy as np

from trueup.decision.budget import NOBODY, within
from trueup.decision.contact_list import Customers
from trueup.decision.offers import of_offer
from trueup.errors import InputError
from trueup.results.policy import Rule
from trueup.stats.arrays import Index, Mask
from trueup.text import count, money


@dataclass(frozen=True)
class Assignment:
    """What happens to each customer. Each array has an entry for every row.

    Attributes:
        offer: The number of the offer that the customer gets, or -1 for no contact.
        control: Whether the customer is held back, from the list or among the `explored`.
        explored: Whether the customer was drawn at random from everyone, and not chosen by the policy.
        planned: The offer that the policy chose before the control group was drawn, or -1.
    """

    offer: Index
    control: Mask
    explored: Mask
    planned: Index

    @property
    def contact(self) -> Index:
        """The positions of the rows to contact."""
        return np.flatnonzero(self.offer != NOBODY)

    @property
    def listed(self) -> Mask:
        """Whether the customer is contacted because the policy chose them."""
        return (self.offer >= 0) & ~self.explored

    @property
    def randomised(self) -> Mask:
        """Whether chance decided if the customer is contacted."""
        from_list = (self.control & ~self.explored).any()
        return self.control | self.explored | (self.listed & from_list)


def assign(customers: Customers, rule: Rule | None, explore: int = 0, seed: int = 0) -> Assignment | None:
    """Choose whom to contact and with which offer. Returns None if there are neither costs nor a capacity to decide it.

    The customers to `explore` are drawn first, and their contacts count towards the capacity and the budget.
    """
    if rule is None and customers.places is None and customers.uplift is None:
        if customers.held_back or explore:
            flag = "--control" if customers.held_back else "--explore"
            raise InputError(f"{flag} needs `--capacity`, or costs, to say how many are contacted.")
        return None
    explored, offer = _explore(customers, explore, seed)
    rest = _without(customers, explored, offer)
    pool, planned = rest.shortlist(rule)
    control = explored & (offer == NOBODY)
    if rest.held_back:
        pool = np.random.default_rng(seed).permutation(pool)
        control[pool[: rest.held_back]] = True
        pool = pool[rest.held_back :]
    offer[pool] = np.arange(len(pool)) % customers.offer_count if customers.uplift is None else planned[pool]
    if rest.held_back and rest.budget is not None:
        # Chance may leave the dearer customers to be contacted. Those who do not fit are the last in a random order.
        offer[pool[~within(np.cumsum(of_offer(customers.spend, offer)[pool]), rest.budget)]] = NOBODY
    return Assignment(offer, control, explored, planned)


def _explore(customers: Customers, size: int, seed: int) -> tuple[Mask, Index]:
    """Draw `size` eligible customers, and share them equally between no contact and the offers."""
    explored, offer = np.zeros(len(customers.raw), dtype=bool), np.full(len(customers.raw), NOBODY)
    if not size:
        return explored, offer
    eligible, arms = np.flatnonzero(customers.eligible), customers.offer_count + 1
    if size > len(eligible):
        raise InputError(
            f"--explore: {size:,} is more than the list's {count(len(eligible), 'eligible customer')}."
        )
    if size < 2 * arms:
        raise InputError(
            f"--explore: {size:,} is too few to share between {arms} arms. Draw hundreds at least."
        )
    drawn = np.random.default_rng([seed, 1]).choice(eligible, size, replace=False)
    explored[drawn], offer[drawn] = True, np.arange(size) % arms - 1
    return explored, offer


def _without(customers: Customers, explored: Mask, offer: Index) -> Customers:
    """The customers, places and budget that are left for the list."""
    if not explored.any():
        return customers
    contacts, spent = int((offer != NOBODY).sum()), float(of_offer(customers.spend, offer).sum())
    places, budget = customers.places, customers.budget
    if places is not None and contacts > places:
        raise InputError(
            f"--explore: {contacts:,} of the customers drawn would be contacted, and the capacity is {places:,}. "
            "Lower `--explore`, or raise `--capacity`."
        )
    if budget is not None and spent > budget:
        raise InputError(
            f"--explore: contacting {contacts:,} of the customers drawn costs {money(spent)}, and the budget is "
            f"{money(budget)}. Lower `--explore`, or raise `--budget`."
        )
    return replace(
        customers,
        eligible=customers.eligible & ~explored,
        places=None if places is None else places - contacts,
        budget=None if budget is None else budget - spent,
    )
