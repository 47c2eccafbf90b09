"""What a contact list is expected to cost and to gain, and how it compares with the rules that need no model."""

from dataclasses import replace

import numpy as np

from trueup.decision.budget import NOBODY, within
from trueup.decision.contact_list import Customers
from trueup.decision.offers import expected_spend, of_offer
from trueup.decision.rules import REALISTIC_SAVE_RATES, WITHOUT_MODEL, fill_capacity, uncapped_contacts
from trueup.results.decision import Assumptions
from trueup.results.policy import Rule, RuleName
from trueup.results.score import ExpectedSaving, Money
from trueup.stats.arrays import Floats, Index, Labels, ratio


def best_without_model(
    customers: Customers, base_rate: float, outcome: Floats | Labels
) -> tuple[RuleName, float]:
    """The rule that needs no model and has the highest expected gain, and its total gain under `outcome`.

    `outcome` holds probabilities for an expected gain, or labels for the real one.
    """
    prices = customers.prices
    assert prices is not None
    gains = {}
    for name in WITHOUT_MODEL:
        if name != "everyone" or customers.places is None or customers.places >= customers.eligible.sum():
            contacts = _contacts_without_model(customers, Rule(name, base_rate))
            if _fits(customers, contacts):
                gains[name] = contacts
            elif name == "value-only":
                gains[name] = _by_value_within_budget(customers, base_rate)
    expected = prices.gain(customers.probability)
    best = max(gains, key=lambda name: round(float(gains[name] @ expected), 6))
    return best, float(np.nansum(gains[best] * prices.gain(outcome)))


def _fits(customers: Customers, contacts: Floats) -> bool:
    """Whether the budget pays for this share of each customer."""
    budget = customers.budget
    return budget is None or bool(within(contacts @ customers.spend.mean(axis=1), budget))


def _contacts_without_model(customers: Customers, rule: Rule) -> Floats:
    """The share of each customer that a rule without a model contacts, after holding back the control group.

    Customers of equal value share the last places, so that the order of the rows has no effect.
    """
    wanted, priority = uncapped_contacts(rule, customers.probability, customers.prices)
    share = 1.0 if customers.places is None else customers.places / len(wanted)
    no_ties = np.zeros(len(wanted))
    chosen = fill_capacity(wanted * customers.eligible, priority, no_ties, share, None)
    if not customers.held_back or not chosen.any():
        return chosen
    share = (chosen.sum() + customers.held_back) / len(wanted)
    pool = fill_capacity(customers.eligible.astype(np.float64), priority, no_ties, share, None)
    return pool * float(1 - customers.held_back / pool.sum())


def _by_value_within_budget(customers: Customers, base_rate: float) -> Floats:
    prices, budget = customers.prices, customers.budget
    assert prices is not None and budget is not None
    contacts = _shares(
        customers, prices.gain(base_rate)[:, None], expected_spend(prices, base_rate)[:, None]
    )[:, 0]
    # The cost of an incentive depends on the risk, which this rule does not know.
    spent = float(contacts @ expected_spend(prices, customers.probability))
    return contacts if spent <= budget else contacts * budget / spent


def _shares(customers: Customers, gain: Floats, cost: Floats) -> Floats:
    """The chance that each customer gets each offer, if these gains and costs decide within the customers' limits.

    Customers who are alike in both have the same chance, so that the order of the rows has no effect.
    """
    rows = np.flatnonzero(customers.eligible)
    arms = customers.allocated(gain, cost, rows)[rows]
    shares, pool = np.zeros_like(gain), int((arms != NOBODY).sum())
    if pool > customers.held_back:
        amounts = np.column_stack([gain[rows], cost[rows]])
        order = np.lexsort(amounts.T)
        alike = np.cumsum(np.append(False, np.diff(amounts[order], axis=0).any(axis=1)))
        for arm in range(gain.shape[1]):
            shares[rows[order], arm] = (np.bincount(alike, arms[order] == arm) / np.bincount(alike))[alike]
        shares *= 1 - customers.held_back / pool
    return shares


def expected_money(
    customers: Customers, contact: Index, assumptions: Assumptions, upper_bound: bool
) -> Money:
    """The budget, gain and saving of contacting the rows in `contact`, if the probabilities are right."""
    prices, probability = customers.prices, customers.probability
    assert prices is not None
    own, risk = prices[contact], probability[contact]
    gain, outlay, stake = (float(each(risk).sum()) for each in (own.gain, own.outlay, own.stake))
    baseline, baseline_gain = best_without_model(customers, assumptions.base_rate, probability)
    return Money(
        budget=float(expected_spend(own, risk).sum()),
        gain=gain,
        baseline=baseline,
        saving=gain - baseline_gain,
        upper_bound=upper_bound,
        break_even_save_rate=ratio(outlay, max(stake, 0)),
        scenarios=tuple(
            _at_rate(
                replace(customers, prices=replace(prices, save_rate=rate)), contact, assumptions.base_rate
            )
            for rate in REALISTIC_SAVE_RATES
        ),
        assumptions=assumptions,
    )


def _at_rate(customers: Customers, contact: Index, base_rate: float) -> ExpectedSaving:
    """What the list `contact` gives at the save rate in the customers' prices, and what a new list would save."""
    prices, gains = customers.prices, customers.gain
    assert prices is not None and gains is not None
    baseline, baseline_gain = best_without_model(customers, base_rate, customers.probability)
    issued = float(gains[contact].sum())
    order, contacted = customers.queue(Rule("expected-value", base_rate))
    pool, contacts = order[: contacted + customers.held_back], np.zeros(len(gains))
    if contacted:
        contacts[pool] = 1 - customers.held_back / len(pool)
    if not _fits(customers, contacts):
        contacts = _shares(customers, gains[:, None], expected_spend(prices, customers.probability)[:, None])[
            :, 0
        ]
    again = float(contacts @ gains)
    return ExpectedSaving(prices.save_rate, issued - baseline_gain, issued, baseline, again - baseline_gain)


def money_by_uplift(customers: Customers, offer: Index, assumptions: Assumptions) -> Money:
    """The budget, gain and saving of giving each customer their `offer`, if the policy's effects are right.

    The rule without a model takes each offer to have its average effect on everyone.
    """
    offers, uplift = customers.offers, customers.uplift
    assert offers is not None and offers.gain is not None and uplift is not None
    gain = float(of_offer(offers.gain, offer).sum())
    by_value = _shares(customers, uplift.average * uplift.value[:, None] - offers.cost, offers.cost)
    baseline_gain = max(float((by_value * offers.gain).sum()), 0.0)
    return Money(
        budget=float(of_offer(offers.cost, offer).sum()),
        gain=gain,
        baseline="value-only" if baseline_gain else "nobody",
        saving=gain - baseline_gain,
        upper_bound=False,
        break_even_save_rate=None,
        scenarios=(),
        assumptions=assumptions,
    )
