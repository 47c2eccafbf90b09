"""What a contact list is expected to cost and to gain, and how it compares with the rules that need no model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trueup.decision.allocation import Amounts, allocated, shares_of_places
from trueup.decision.budget import NOBODY, within
from trueup.decision.contact_list import Queue, mean_spend, priority_of, wanted_by
from trueup.decision.offers import Offers, Uplift, expected_spend, of_offer
from trueup.decision.population import Customers, Figure, Population, size
from trueup.decision.rules import REALISTIC_SAVE_RATES, WITHOUT_MODEL
from trueup.results.decision import Assumptions
from trueup.results.policy import Rule, RuleName
from trueup.results.score import ExpectedSaving, Money
from trueup.stats.arrays import Floats, Index, Mask, ratio


def best_without_model(
    customers: Population, base_rate: float, real_gain: Figure | None = None
) -> tuple[RuleName, float]:
    """The rule that needs no model and has the highest expected gain, and that gain or else its total `real_gain`."""
    figures = [Customers.gain] if real_gain is None else [Customers.gain, real_gain]
    gains: dict[RuleName, list[float]] = {"nobody": [0.0]}
    for name in WITHOUT_MODEL:
        has_room = customers.places is None or customers.places >= size(customers.eligible)
        if name == "nobody" or (name == "everyone" and not has_room):
            continue
        contacts = _contacts_without_model(customers, Rule(name, base_rate))
        if _fits(customers, contacts):
            gains[name] = _totals(customers, contacts, figures)
        elif name == "value-only":
            gains[name] = _totals(customers, _by_value_within_budget(customers, base_rate), figures)
    best = max(gains, key=lambda name: round(gains[name][0], 6))
    return best, gains[best][-1]


def _totals(customers: Population, contacts: Figure, figures: Sequence[Figure]) -> list[float]:
    """The sum of each figure over this share of each customer."""
    return customers.totals([_times(contacts, each) for each in figures])


def _times(one: Figure, other: Figure | float) -> Figure:
    return lambda part: one(part) * (other(part) if callable(other) else other)


def _fits(customers: Population, contacts: Figure) -> bool:
    """Whether the budget pays for this share of each customer."""
    budget = customers.budget
    return budget is None or bool(within(customers.total(_times(contacts, mean_spend)), budget))


def _contacts_without_model(customers: Population, rule: Rule) -> Figure:
    """The share of each customer that a rule without a model contacts, after holding back the control group.

    Customers of equal value share the last places, so that the order of the rows has no effect.
    """
    wanted, held_back = wanted_by(rule, customers), customers.held_back
    chosen = size(wanted) if customers.places is None else min(size(wanted), customers.places)
    if not held_back or not chosen:
        return shares_of_places(customers, wanted, chosen, priority_of(rule))[0]
    pool, taken = shares_of_places(customers, customers.eligible, chosen + held_back, priority_of(rule))
    return _times(pool, 1 - held_back / taken)


def _by_value_within_budget(customers: Population, base_rate: float) -> Figure:
    assert customers.budget is not None
    contacts = _share_of_one_offer(customers, base_rate)
    # The cost of an incentive depends on the risk, which this rule does not know.
    spent = customers.total(_times(contacts, _spend))
    return contacts if spent <= customers.budget else _times(contacts, customers.budget / spent)


def _spend(part: Customers) -> Floats:
    return expected_spend(part.priced, part.probability)


def _share_of_one_offer(customers: Population, risk: float | None) -> Figure:
    """As `_shares`, if the prices decide. Each customer has this `risk`, or with None their own."""

    def amounts(part: Customers) -> tuple[Floats, Floats]:
        own = part.probability if risk is None else risk
        return part.priced.gain(own)[:, None], expected_spend(part.priced, own)[:, None]

    shares = _shares(customers, amounts)
    return lambda part: shares(part)[:, 0]


def _shares(customers: Population, amounts: Amounts) -> Figure:
    """The chance that each customer gets each offer, if these gains and costs decide within the customers' limits."""
    allocation = allocated(customers, amounts)
    pool = size(allocation.offer != NOBODY)
    return _times(allocation.chances(), max(1 - customers.held_back / max(pool, 1), 0.0))


def expected_money(
    customers: Population, contact: Mask, assumptions: Assumptions, upper_bound: bool
) -> Money:
    """The budget, gain and saving of contacting the rows in `contact`, if the probabilities are right."""
    budget, gain, outlay, stake = customers.totals(
        [
            _spend,
            Customers.gain,
            lambda part: part.priced.outlay(part.probability),
            lambda part: part.priced.stake(part.probability),
        ],
        contact,
    )
    baseline, baseline_gain = best_without_model(customers, assumptions.base_rate)
    return Money(
        budget=budget,
        gain=gain,
        baseline=baseline,
        saving=gain - baseline_gain,
        upper_bound=upper_bound,
        break_even_save_rate=ratio(outlay, max(stake, 0)),
        scenarios=tuple(
            _at_rate(customers, rate, contact, assumptions.base_rate) for rate in REALISTIC_SAVE_RATES
        ),
        assumptions=assumptions,
    )


def _at_rate(customers: Population, rate: float, contact: Mask, base_rate: float) -> ExpectedSaving:
    """What the list `contact` gives at this save rate, and what a new list would save."""
    customers = customers.changed(lambda part: replace(part, prices=replace(part.priced, save_rate=rate)))
    baseline, baseline_gain = best_without_model(customers, base_rate)
    issued = customers.total(Customers.gain, contact)
    queue = Queue.of(customers, Rule("expected-value", base_rate))
    pool = queue.pool()
    share = 1 - customers.held_back / size(pool) if queue.contacted else 0.0
    contacts = _times(lambda part: pool[part.rows], share)
    if not _fits(customers, contacts):
        contacts = _share_of_one_offer(customers, None)
    again = customers.total(_times(contacts, Customers.gain))
    return ExpectedSaving(rate, issued - baseline_gain, issued, baseline, again - baseline_gain)


def money_by_uplift(customers: Population, offer: Index, assumptions: Assumptions) -> Money:
    """The budget, gain and saving of giving each customer their `offer`, if the policy's effects are right.

    The rule without a model takes each offer to have its average effect on everyone.
    """

    def on_average(part: Customers) -> tuple[Floats, Floats]:
        offers, uplift = uplift_of(part)
        return uplift.average * uplift.value[:, None] - offers.cost, offers.cost

    def gains(part: Customers) -> Floats:
        return np.asarray(uplift_of(part)[0].gain)

    budget, gain, by_value = customers.totals(
        [
            lambda part: of_offer(part.spend(), offer[part.rows]),
            lambda part: of_offer(gains(part), offer[part.rows]),
            _times(_shares(customers, on_average), gains),
        ]
    )
    baseline_gain = max(by_value, 0.0)
    return Money(
        budget=budget,
        gain=gain,
        baseline="value-only" if baseline_gain else "nobody",
        saving=gain - baseline_gain,
        upper_bound=False,
        break_even_save_rate=None,
        scenarios=(),
        assumptions=assumptions,
    )


def uplift_of(part: Customers) -> tuple[Offers, Uplift]:
    """The offers and their effects, under a policy of `uplift`."""
    assert part.offers is not None and part.uplift is not None
    return part.offers, part.uplift
