"""Gives each customer a probability, prices and, with a policy of `uplift`, the effect of each offer."""

from dataclasses import dataclass, replace

import numpy as np

from trueup.commands.score.inputs import ScoreInput, score_column
from trueup.commands.score.plan import Plan, UpliftModel
from trueup.commands.score.predicting import RawScores, given_scores, model_scores
from trueup.data.yes_no import yes_rows
from trueup.decision.contact_list import Customers
from trueup.decision.offers import Offers, Uplift, offer_costs
from trueup.decision.prices import amounts_of, prices_of
from trueup.parallel.executor import Executor
from trueup.results.decision import AmountSummary
from trueup.stats.calibrators import calibrate


@dataclass(frozen=True)
class ScoredCustomers:
    """The customers, what the checks need to know of their columns, and a summary of each amount by its name."""

    customers: Customers
    predicted: RawScores
    amounts: dict[str, AmountSummary]


def score_customers(inputs: ScoreInput, plan: Plan, executor: Executor) -> ScoredCustomers:
    """Price and score each row of the table."""
    policy, table, options = inputs.policy, inputs.table, plan.options
    prices, amounts = (None, {}) if plan.costs is None else prices_of(plan.costs, table)
    cost, summary = offer_costs(plan.offers, table)
    offers = Offers(tuple(each.arm for each in plan.offers), cost) if plan.offers else None
    if summary is not None:
        amounts["offer"] = summary
        prices = None if prices is None else replace(prices, offer=cost.mean(axis=1))
    eligible = np.ones(len(table), dtype=bool)
    if options.eligible is not None:
        eligible = yes_rows(table, table.find(options.eligible, "--eligible"), "--eligible")

    if plan.uplift is not None and offers is not None:
        value = np.ones(len(table))
        if plan.value is not None:
            value, amounts["value"] = amounts_of(plan.value, table, "--value")
        predicted = model_scores(UpliftModel(plan.uplift), inputs, executor)
        chosen = np.array([plan.uplift.arms.index(name) for name in offers.names])
        average = np.array([each.average for each in plan.uplift.models.effects])
        effect, modelled = (each[:, chosen] for each in np.hsplit(predicted.raw[:, 1:], 2))
        offers = replace(offers, uplift=Uplift(effect, average[chosen], value, modelled))
        predicted = replace(predicted, raw=predicted.raw[:, 0])
    elif plan.model is None:
        predicted = given_scores(inputs, str(score_column(policy, options)))
    else:
        predicted = model_scores(plan.model, inputs, executor)
    probability = calibrate(policy.calibrator, predicted.raw)
    customers = Customers(predicted.raw, probability, prices, eligible, budget=plan.budget, offers=offers)
    return ScoredCustomers(customers, predicted, amounts)
