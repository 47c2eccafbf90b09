"""The report's totals for a chosen list: its money, its offers, its control group and its exploration."""

from dataclasses import replace

import numpy as np

from trueup.commands.score.plan import Plan
from trueup.decision.assignment import Assignment, assign
from trueup.decision.contact_list import Customers
from trueup.decision.list_money import expected_money, money_by_uplift
from trueup.decision.offers import of_offer
from trueup.decision.prices import assumptions_of
from trueup.errors import InputError
from trueup.results.decision import AmountSummary, Assumptions
from trueup.results.score import Control, Exploration, Money, OfferTotal
from trueup.stats.arrays import Mask, ratio
from trueup.stats.trials import detectable_save_rate

_FREE = AmountSummary("0", 0.0, 0, 0)


def money_of(
    customers: Customers, chosen: Assignment, plan: Plan, amounts: dict[str, AmountSummary], base_rate: float
) -> Money | None:
    """The expected money of the whole list, or None without costs."""
    if plan.costs is not None and customers.prices is not None:
        assumptions = assumptions_of(customers.prices, amounts, base_rate)
        return expected_money(
            customers.given(chosen.offer), chosen.contact, assumptions, plan.costs.save_rate is None
        )
    if plan.value is None:
        return None
    implied = ratio(customers_saved(customers, chosen) or 0.0, customers.probability[chosen.contact].sum())
    assumptions = Assumptions(
        base_rate=base_rate,
        save_rate=implied or 0.0,
        value=amounts["value"],
        offer=amounts.get("offer", _FREE),
    )
    return money_by_uplift(customers, chosen.offer, assumptions)


def customers_saved(customers: Customers, chosen: Assignment) -> float | None:
    """How many more customers are expected to stay, if the policy knows the effects of its offers."""
    return None if customers.uplift is None else float(of_offer(customers.uplift.effect, chosen.offer).sum())


def gain_by_uplift(customers: Customers, chosen: Assignment) -> float | None:
    """The gain of the contacts that the policy chose, according to its model of differences between customers."""
    if customers.offers is None or (uplift := customers.uplift) is None:
        return None
    gain = uplift.modelled * uplift.value[:, None] - customers.offers.cost
    return float(of_offer(gain, chosen.offer)[chosen.listed].sum())


def offer_totals(customers: Customers, chosen: Assignment, priced: bool) -> tuple[OfferTotal, ...]:
    """The contacts, cost and gain of each named offer."""
    if customers.offers is None:
        return ()
    spend, gain = of_offer(customers.spend, chosen.offer), customers.gain_with(chosen.offer)
    totals = []
    for number, name in enumerate(customers.offers.names):
        own = chosen.offer == number
        money = (float(spend[own].sum()), float(gain[own].sum())) if priced and gain is not None else None
        totals.append(OfferTotal(name, int(own.sum()), *(money or (None, None))))
    return tuple(totals)


def control_of(customers: Customers, chosen: Assignment, plan: Plan) -> Control | None:
    """The control group's size, the smallest save rate that it can detect, and the expected gain that it costs."""
    control, gain = chosen.control & ~chosen.explored, customers.gain
    if not control.any():
        return None
    forgone = None
    if gain is not None and plan.value is not None:
        if customers.budget is None and customers.offers is None:
            best = np.sort(gain[control | chosen.listed])[int(control.sum()) :]
            forgone = float(best.sum() - gain[chosen.listed].sum())
        else:
            forgone = _forgone(customers, chosen, plan, 0, plan.options.explore or 0)
    offers = customers.offer_count if customers.uplift is None else 1
    return Control(int(control.sum()), _detectable(customers, chosen.listed, control, offers), forgone)


def exploration_of(customers: Customers, chosen: Assignment, plan: Plan) -> Exploration | None:
    """The same for the customers who were drawn from everyone."""
    if not chosen.explored.any():
        return None
    contacted = chosen.explored & ~chosen.control
    return Exploration(
        int(chosen.explored.sum()),
        int(contacted.sum()),
        _detectable(customers, contacted, chosen.explored & chosen.control, customers.offer_count),
        None if plan.value is None else _forgone(customers, chosen, plan, customers.held_back, 0),
    )


def _detectable(customers: Customers, contacted: Mask, control: Mask, offers: int) -> float | None:
    """The smallest save rate that is detected for each of so many `offers`, which share the contacts equally."""
    churn, each = float(customers.probability[contacted | control].mean()), int(contacted.sum()) // offers
    return detectable_save_rate(churn, each, int(control.sum()), offers) if each else None


def _forgone(
    customers: Customers, chosen: Assignment, plan: Plan, held_back: int, explore: int
) -> float | None:
    """How much more the list would gain with these other numbers of customers to hold back and to explore."""
    try:
        other = assign(replace(customers, held_back=held_back), plan.rule, explore, plan.options.seed)
    except InputError:  # That other list cannot be drawn, so there is nothing to compare with.
        return None
    assert other is not None
    return max(_gain(customers, other) - _gain(customers, chosen), 0.0)


def _gain(customers: Customers, chosen: Assignment) -> float:
    gain = customers.gain_with(chosen.offer)
    assert gain is not None
    return float(gain[chosen.contact].sum())
