"""Gives each customer a probability, prices and, with a policy of `uplift`, the effect of each offer."""

from dataclasses import dataclass, replace

import numpy as np

from trueup.commands.score.inputs import score_column
from trueup.commands.score.plan import Plan
from trueup.commands.score.predicting import RawScores, add_to
from trueup.data.expression import parse_expression
from trueup.data.features import Number
from trueup.data.ranges import Strays
from trueup.data.split_table import SplitTable
from trueup.data.table import Table
from trueup.data.yes_no import yes_rows
from trueup.decision.offers import Offers, Uplift
from trueup.decision.population import Customers, Population
from trueup.decision.prices import amounts_of, prices_of
from trueup.results.decision import AmountSummary
from trueup.results.policy import Policy, Range
from trueup.stats.arrays import Floats, Mask
from trueup.stats.calibrators import calibrate

# The summary of each amount by its name in the report. That of one offer has the offer's name in a tuple.
_Summaries = dict[str | tuple[str], AmountSummary]


@dataclass(frozen=True)
class ScoredCustomers:
    """The customers, and a summary of each amount by its name.

    `strays` counts the values outside the audited range in the model's and the costs' columns. `outside` marks their
    rows.
    """

    customers: Population
    amounts: dict[str, AmountSummary]
    strays: dict[str, Strays]
    outside: Mask


def score_customers(table: SplitTable, policy: Policy, plan: Plan, scores: RawScores) -> ScoredCustomers:
    """Price and score each row of the table."""
    eligible, outside = np.ones(len(table), dtype=bool), np.empty(len(table), dtype=bool)
    if plan.options.eligible is not None:
        column = table.head.find(plan.options.eligible, "--eligible")
        eligible = table.column(lambda part: yes_rows(part, column, "--eligible"))
    ranges, strays = _ranges_of_costs(table.head, policy, plan), dict[str, Strays]()
    parts, summaries = table.workspace.shelf(list[Customers]()), list[_Summaries]()
    raws = scores.of(table, score_column(policy, plan.options))
    for (rows, part), (raw, in_model) in zip(table.placed(), raws, strict=True):
        customers, amounts = _priced(part, policy, plan, raw)
        parts.append(replace(customers, first=rows.start))
        summaries.append(amounts)
        outside[rows] = in_model
        for name, audited in ranges.items():
            found, in_costs = Strays.of(audited, Number(name, part.frame[name].to_numpy()), part.position)
            add_to(strays, audited.column, found)
            outside[rows] |= in_costs
    population = Population(lambda: parts, eligible, table.workspace, budget=plan.budget)
    return ScoredCustomers(population, _pooled(summaries, table.sizes, plan), strays | scores.strays, outside)


def _ranges_of_costs(head: Table, policy: Policy, plan: Plan) -> dict[str, Range]:
    """The audited range of each column that a cost uses, by its name in this table."""
    used = {name for text, flag in plan.amounts for name in parse_expression(text, head, flag).columns}
    return {
        own: each
        for each in policy.ranges
        if (own := head.find_optional(each.column)) in used and own and head.types[own] == "number"
    }


def _priced(part: Table, policy: Policy, plan: Plan, raw: Floats) -> tuple[Customers, _Summaries]:
    prices, amounts = (None, {}) if plan.costs is None else prices_of(plan.costs, part)
    summaries: _Summaries = dict(amounts.items())
    cost = np.zeros((len(part), len(plan.offers)))
    for place, each in enumerate(plan.offers):
        if each.cost is not None:
            cost[:, place], summaries[each.arm,] = amounts_of(each.cost, part, "--offer")
    offers = Offers(tuple(each.arm for each in plan.offers), cost) if plan.offers else None
    if prices is not None and any(each.cost is not None for each in plan.offers):
        prices = replace(prices, offer=cost.mean(axis=1))
    if plan.uplift is not None and offers is not None:
        value = np.ones(len(part))
        if plan.value is not None:
            value, summaries["value"] = amounts_of(plan.value, part, "--value")
        chosen = np.array([plan.uplift.arms.index(name) for name in offers.names])
        average = np.array([each.average for each in plan.uplift.models.effects])
        effect, modelled = (each[:, chosen] for each in np.hsplit(raw[:, 1:], 2))
        offers, raw = (
            replace(offers, uplift=Uplift(effect, average[chosen], value, modelled)),
            raw[:, 0].copy(),
        )
    return Customers(raw, calibrate(policy.calibrator, raw), prices, offers), summaries


def _pooled(parts: list[_Summaries], sizes: tuple[int, ...], plan: Plan) -> dict[str, AmountSummary]:
    """The summaries of all the parts together. The offers that have a cost get one between them."""
    shares = np.array(sizes) / sum(sizes)
    pooled = {
        key: AmountSummary(
            first.expression,
            first.mean + float(shares @ [each[key].mean - first.mean for each in parts]),
            sum(each[key].blank for each in parts),
            sum(each[key].negative for each in parts),
        )
        for key, first in parts[0].items()
    }
    amounts = {key: each for key, each in pooled.items() if isinstance(key, str)}
    if offers := {key[0]: each for key, each in pooled.items() if isinstance(key, tuple)}:
        amounts["offer"] = AmountSummary(
            ", ".join(f"{name}={each.expression}" for name, each in offers.items()),
            sum(each.mean for each in offers.values()) / len(plan.offers),
            max(each.blank for each in offers.values()),
            max(each.negative for each in offers.values()),
        )
    return amounts
