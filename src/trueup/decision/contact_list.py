"""The choice of the new customers who are worth a contact."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trueup.decision.allocation import Amounts, allocated
from trueup.decision.budget import NOBODY, within
from trueup.decision.population import Customers, Figure, Population, size
from trueup.decision.rules import uncapped_contacts
from trueup.errors import InputError
from trueup.results.policy import Rule
from trueup.stats.arrays import Floats, Index, Mask
from trueup.text import count


@dataclass(frozen=True)
class Queue:
    """The eligible customers in a rule's order, which is that of the `keys`. The first `contacted` are contacted."""

    population: Population
    keys: Sequence[Figure]
    contacted: int

    @classmethod
    def of(cls, population: Population, rule: Rule | None) -> "Queue":
        """Without a rule, the order is by risk. The raw score breaks ties, unless the rule uses no model."""
        keys: list[Figure] = [Customers.risk, Customers.score]
        wanted = size(population.eligible)
        if rule is not None:
            keys = [priority_of(rule)] if rule.name == "value-only" else [priority_of(rule), Customers.score]
            wanted = size(wanted_by(rule, population))
        return cls(population, keys, wanted if population.places is None else min(wanted, population.places))

    def pool(self) -> Mask:
        """The contacts, and as many of the next customers as the control group has."""
        population = self.population
        return population.highest(population.eligible, self.contacted + population.held_back, self.keys)


def priority_of(rule: Rule) -> Figure:
    return lambda part: uncapped_contacts(rule, part.probability, part.prices)[1]


def wanted_by(rule: Rule, population: Population) -> Mask:
    """The eligible customers whom the rule would contact if there were no limits."""
    wanted = population.column(lambda part: uncapped_contacts(rule, part.probability, part.prices)[0] > 0)
    return np.asarray(wanted & population.eligible)


def mean_spend(part: Customers) -> Floats:
    return np.asarray(part.spend().mean(axis=1))


def shortlist(population: Population, rule: Rule | None) -> tuple[Index, Sequence[Figure]]:
    """Each customer's planned offer or -1, and the keys of their order.

    The contacts and the control group are drawn from those who have a planned offer.
    """
    if population.head.uplift is not None:
        return _by_gain(population, _by_uplift, [Customers.gain, Customers.score])
    queue = Queue.of(population, rule)
    pool, contacted = queue.pool(), queue.contacted
    if population.budget is not None and contacted and rule is not None:
        usual = population.total(mean_spend, pool) / size(pool)
        if not within(usual * min(contacted, max(size(pool) - population.held_back, 1)), population.budget):

            def amounts(part: Customers) -> tuple[Floats, Floats]:
                wanted, priority = uncapped_contacts(rule, part.probability, part.prices)
                return (wanted * priority)[:, None], mean_spend(part)[:, None]

            return _by_gain(population, amounts, queue.keys)
    if population.held_back:
        _require_room(population, contacted)
    planned = population.no_offers()
    planned[pool] = 0
    return planned, queue.keys


def _by_uplift(part: Customers) -> tuple[Floats, Floats]:
    gain = None if part.offers is None else part.offers.gain
    assert gain is not None
    return gain, part.spend()


def _by_gain(
    population: Population, amounts: Amounts, keys: Sequence[Figure]
) -> tuple[Index, Sequence[Figure]]:
    planned, held_back = allocated(population, amounts, keys).offer, population.held_back
    pool = size(planned != NOBODY)
    if held_back and not pool:
        raise InputError(
            "--control: nobody is worth contacting within these costs and limits, so there is no campaign to test."
        )
    if held_back >= pool > 0:
        raise InputError(
            f"--control: a control group of {held_back:,} leaves nobody to contact, because the list has "
            f"only {count(pool, 'customer')} worth contacting. Lower `--control`."
        )
    return planned, keys


def _require_room(population: Population, contacted: int) -> None:
    """Raise InputError unless the control group can be drawn.

    Without a capacity a rule may want nearly everyone, and then fewer are contacted to leave room for it.
    """
    held_back, eligible = population.held_back, size(population.eligible)
    if contacted == 0:
        raise InputError(
            "--control: at these costs nobody is worth contacting, so there is no campaign to test."
        )
    if held_back >= eligible or (population.places is not None and contacted + held_back > eligible):
        raise InputError(
            f"--control: a control group of {held_back:,} beside {count(contacted, 'contact')} is larger than the "
            f"list, which has {count(eligible, 'eligible customer')}. Lower `--control` or `--capacity`."
        )
