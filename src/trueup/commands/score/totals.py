"""The report's totals for a chosen list: its money, its offers, its control group and its exploration."""

from dataclasses import replace

from trueup.commands.score.plan import Plan
from trueup.decision.assignment import Assignment, assign
from trueup.decision.list_money import expected_money, money_by_uplift, uplift_of
from trueup.decision.offers import of_offer
from trueup.decision.population import Customers, Figure, Population, size
from trueup.decision.prices import assumptions_of
from trueup.errors import InputError
from trueup.results.decision import AmountSummary, Assumptions
from trueup.results.score import Control, Exploration, Money, OfferTotal
from trueup.stats.arrays import Floats, Mask, ratio
from trueup.stats.trials import detectable_save_rate

_FREE = AmountSummary("0", 0.0, 0, 0)


def money_of(
    customers: Population, chosen: Assignment, plan: Plan, amounts: dict[str, AmountSummary], base_rate: float
) -> Money | None:
    """The expected money of the whole list, or None without costs."""
    if plan.costs is not None and customers.head.prices is not None:
        assumptions = assumptions_of(customers.head.prices, amounts, base_rate)
        return expected_money(
            customers.changed(lambda part: part.given(chosen.offer)),
            chosen.contact,
            assumptions,
            plan.costs.save_rate is None,
        )
    if plan.value is None:
        return None
    implied = ratio(
        customers_saved(customers, chosen) or 0.0, customers.total(Customers.risk, chosen.contact)
    )
    assumptions = Assumptions(
        base_rate=base_rate,
        save_rate=implied or 0.0,
        value=amounts["value"],
        offer=amounts.get("offer", _FREE),
    )
    return money_by_uplift(customers, chosen.offer, assumptions)


def customers_saved(customers: Population, chosen: Assignment) -> float | None:
    """How many more customers are expected to stay, if the policy knows the effects of its offers."""
    if customers.head.uplift is None:
        return None
    return customers.total(lambda part: of_offer(uplift_of(part)[1].effect, chosen.offer[part.rows]))


def gain_by_uplift(customers: Population, chosen: Assignment) -> float | None:
    """The gain of the contacts that the policy chose, according to its model of differences between customers."""

    def gain(part: Customers) -> Floats:
        offers, uplift = uplift_of(part)
        return of_offer(uplift.modelled * uplift.value[:, None] - offers.cost, chosen.offer[part.rows])

    return None if customers.head.uplift is None else customers.total(gain, chosen.listed)


def offer_totals(customers: Population, chosen: Assignment, priced: bool) -> tuple[OfferTotal, ...]:
    """The contacts, cost and gain of each named offer."""
    head, totals = customers.head, []
    figures: list[Figure] = [
        lambda part: of_offer(part.spend(), chosen.offer[part.rows]),
        lambda part: part.gain_with(chosen.offer),
    ]
    for number, name in enumerate(() if head.offers is None else head.offers.names):
        own = chosen.offer == number
        spend, gain = customers.totals(figures, own) if priced and head.has_gain else (None, None)
        totals.append(OfferTotal(name, size(own), spend, gain))
    return tuple(totals)


def control_of(customers: Population, chosen: Assignment, plan: Plan) -> Control | None:
    """The control group's size, the smallest save rate that it can detect, and the expected gain that it costs."""
    control, head = chosen.control & ~chosen.explored, customers.head
    if not control.any():
        return None
    forgone = None
    if head.has_gain and plan.value is not None:
        if customers.budget is None and head.offers is None:
            best = customers.highest(control | chosen.listed, size(chosen.listed), [Customers.gain])
            forgone = customers.total(Customers.gain, best) - customers.total(Customers.gain, chosen.listed)
        else:
            forgone = _forgone(customers, chosen, plan, 0, plan.options.explore or 0)
    offers = customers.offer_count if head.uplift is None else 1
    return Control(int(control.sum()), _detectable(customers, chosen.listed, control, offers), forgone)


def exploration_of(customers: Population, chosen: Assignment, plan: Plan) -> Exploration | None:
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


def _detectable(customers: Population, contacted: Mask, control: Mask, offers: int) -> float | None:
    """The smallest save rate that is detected for each of so many `offers`, which share the contacts equally."""
    both = contacted | control
    churn, each = customers.total(Customers.risk, both) / size(both), size(contacted) // offers
    return detectable_save_rate(churn, each, int(control.sum()), offers) if each else None


def _forgone(
    customers: Population, chosen: Assignment, plan: Plan, held_back: int, explore: int
) -> float | None:
    """How much more the list would gain with these other numbers of customers to hold back and to explore."""
    try:
        other = assign(replace(customers, held_back=held_back), plan.rule, explore, plan.options.seed)
    except InputError:  # That other list cannot be drawn, so there is nothing to compare with.
        return None
    assert other is not None
    return max(_gain(customers, other) - _gain(customers, chosen), 0.0)


def _gain(customers: Population, chosen: Assignment) -> float:
    return customers.total(lambda part: part.gain_with(chosen.offer), chosen.contact)
