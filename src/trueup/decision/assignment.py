"""Assigns customers to the arms of a campaign: the list, its control group, and those who are drawn to explore."""

from dataclasses import dataclass, replace

import numpy as np

from trueup.decision.budget import NOBODY, within
from trueup.decision.contact_list import shortlist
from trueup.decision.offers import of_offer
from trueup.decision.population import Figure, Population, size
from trueup.errors import InputError
from trueup.results.policy import Rule
from trueup.stats.arrays import Index, Mask
from trueup.text import count, money

# Each place in the random order, and under a budget its cost, beside what any list holds.
_BYTES_A_DRAW = 14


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
    def contact(self) -> Mask:
        """Whether the customer is contacted."""
        return np.asarray(self.offer != NOBODY)

    @property
    def listed(self) -> Mask:
        """Whether the customer is contacted because the policy chose them."""
        return (self.offer >= 0) & ~self.explored


def assign(customers: Population, rule: Rule | None, explore: int = 0, seed: int = 0) -> Assignment | None:
    """Choose whom to contact and with which offer. Returns None if there are neither costs nor a capacity to decide it.

    The customers to `explore` are drawn first, and their contacts count towards the capacity and the budget.
    """
    if rule is None and customers.places is None and customers.head.uplift is None:
        if customers.held_back or explore:
            flag = "--control" if customers.held_back else "--explore"
            raise InputError(f"{flag} needs `--capacity`, or costs, to say how many are contacted.")
        return None
    explored, offer = _explore(customers, explore, seed)
    rest = _without(customers, explored, offer)
    planned, keys = shortlist(rest, rule)
    control, listed = explored & (offer == NOBODY), planned != NOBODY
    at_random = customers.offer_count > 1 and customers.head.uplift is None
    np.copyto(offer, planned, where=listed)
    if rest.held_back or at_random:
        customers.workspace.require(size(listed) * _BYTES_A_DRAW, "draw the control group")
        pool = rest.ranked(listed, keys)
        if rest.held_back:
            np.random.default_rng(seed).shuffle(pool)
        held, pool = pool[: rest.held_back], pool[rest.held_back :]
        control[held], offer[held] = True, NOBODY
        for number in range(customers.offer_count if at_random else 0):
            offer[pool[number :: customers.offer_count]] = number
        if rest.held_back and rest.budget is not None:
            # Chance may leave the dearer customers to be contacted. The last in the random order may then not fit.
            spent = customers.column(_spend_on(offer))[pool]
            offer[pool[~within(np.cumsum(spent, out=spent), rest.budget)]] = NOBODY
    return Assignment(offer, control, explored, planned)


def _spend_on(offer: Index) -> Figure:
    return lambda part: of_offer(part.spend(), offer[part.rows])


def _explore(customers: Population, number: int, seed: int) -> tuple[Mask, Index]:
    """Draw `number` eligible customers, and share them equally between no contact and the offers."""
    explored, offer = np.zeros(len(customers), dtype=bool), customers.no_offers()
    if not number:
        return explored, offer
    eligible, arms = np.flatnonzero(customers.eligible), customers.offer_count + 1
    if number > len(eligible):
        raise InputError(
            f"--explore: {number:,} is more than the list's {count(len(eligible), 'eligible customer')}."
        )
    if number < 2 * arms:
        raise InputError(
            f"--explore: {number:,} is too few to share between {arms} arms. Draw hundreds at least."
        )
    drawn = np.random.default_rng([seed, 1]).choice(eligible, number, replace=False)
    explored[drawn], offer[drawn] = True, np.arange(number) % arms - 1
    return explored, offer


def _without(customers: Population, explored: Mask, offer: Index) -> Population:
    """The customers, places and budget that are left for the list."""
    if not explored.any():
        return customers
    contacts, spent = size(offer != NOBODY), customers.total(_spend_on(offer))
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
