"""Chooses a contact rule from calibrated predictions and prices, and states what it saves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trueup.decision import curves
from trueup.decision.choice import FoldCampaign, RuleTrial, choose_rule, learn_rules, try_rules
from trueup.decision.prices import Prices
from trueup.decision.rules import (
    ALL_RULES,
    REALISTIC_SAVE_RATES,
    WITHOUT_MODEL,
    WITHOUT_PRICES,
    Capacity,
    Selection,
)
from trueup.results.common import Estimate
from trueup.results.decision import Assumptions, Decision, ExpectedProfit, RuleResult, Scenario, TopOfList
from trueup.results.policy import Rule, RuleName
from trueup.stats.arrays import ratio
from trueup.stats.profit import expected_maximum_profit
from trueup.validation.calibration import Calibrated
from trueup.validation.folds import OutOfFold, Scored


@dataclass(frozen=True)
class Decided:
    """The report's decision, and the lists behind it.

    Attributes:
        rule: The chosen rule, as learnt from all the training data. It is None without costs.
        chosen: Whom that rule contacts. Without costs, these are the riskiest customers within the capacity, or those
            above the best-F1 threshold if there is no capacity either.
        baseline: Whom the best rule that needs no model contacts. It is None without costs.
    """

    decision: Decision
    rule: Rule | None
    chosen: RuleTrial
    baseline: RuleTrial | None


def describe_unpriced(calibrated: Calibrated, holdout: Scored, capacity: Capacity | None) -> Decided:
    """The decision when no costs are known: each threshold rule's precision and recall, and the curves."""
    pooled = calibrated.folds.pooled()
    rules = learn_rules(WITHOUT_PRICES, calibrated, None)
    trials = try_rules(rules, calibrated.folds, holdout, None, capacity)
    sweep = curves.sweep(pooled, None)
    top = None if capacity is None else _highest_risk_trial(calibrated.folds, holdout, capacity)
    decision = Decision(
        capacity=None if capacity is None else capacity.share,
        policies=_results(rules, trials, None),
        top=None if top is None else _top_of_list(top),
        sweep=sweep,
        gains=curves.gains(pooled, None),
        beats_all_and_none=curves.useful_thresholds(sweep),
        note="To price the decision, pass `--value` (what losing a customer costs) and `--offer-cost`.",
    )
    return Decided(decision, None, top or trials["best-f1"], None)


def decide(
    calibrated: Calibrated,
    holdout: Scored,
    prices: Prices,
    assumptions: Assumptions,
    *,
    capacity: Capacity | None,
    has_lift: bool,
    upper_bound: bool,
) -> Decided:
    """Choose the contact rule, and state its saving over the best rule that needs no model."""
    rules = learn_rules(ALL_RULES, calibrated, prices)
    trials = try_rules(rules, calibrated.folds, holdout, prices, capacity)
    chosen_name, baseline_name = choose_rule(trials, has_lift)
    chosen, baseline = trials[chosen_name], trials[baseline_name]
    pooled = calibrated.folds.pooled()
    pooled_prices = prices[pooled.position]
    sweep = curves.sweep(pooled, pooled_prices)
    churner_value = (
        float(np.average(pooled_prices.value * pooled.y, weights=pooled.weight)) / pooled.base_rate
    )
    decision = Decision(
        chosen=chosen_name,
        baseline=baseline_name,
        saving_per_1000=baseline.costs_more_than(chosen),
        upper_bound=upper_bound,
        break_even_save_rate=ratio(chosen.mean(lambda c: c.outlay), max(chosen.mean(lambda c: c.stake), 0)),
        cost_ratio=ratio(churner_value, float(np.average(pooled_prices.outlay(0.0), weights=pooled.weight))),
        capacity=None if capacity is None else capacity.share,
        assumptions=assumptions,
        policies=_results(rules, trials, chosen),
        scenarios=tuple(
            _scenario(rules, calibrated.folds, holdout, replace(prices, save_rate=rate), capacity, has_lift)
            for rate in REALISTIC_SAVE_RATES
        ),
        expected_maximum_profit=_expected_profit(pooled, pooled_prices, capacity),
        top=None if capacity is None else _top_of_list(chosen),
        sweep=sweep,
        gains=curves.gains(pooled, pooled_prices),
        beats_all_and_none=curves.useful_thresholds(sweep),
    )
    return Decided(decision, rules[chosen_name][-1], chosen, baseline)


def _results(
    rules: Mapping[RuleName, Sequence[Rule]], trials: Mapping[RuleName, RuleTrial], chosen: RuleTrial | None
) -> dict[RuleName, RuleResult]:
    return {
        name: RuleResult(
            threshold=rules[name][-1].threshold,
            contacted=trial.mean(lambda campaign: campaign.contacted),
            caught=trial.mean_where_defined(lambda campaign: campaign.calls.recall),
            precision=trial.mean_where_defined(lambda campaign: campaign.calls.precision),
            f1=trial.mean_where_defined(lambda campaign: campaign.calls.f1),
            accuracy=trial.mean_where_defined(lambda campaign: campaign.calls.accuracy),
            feasible=trial.fits,
            cost_per_1000=trial.estimate(FoldCampaign.cost_per_1000),
            budget_per_1000=None if chosen is None else trial.mean(lambda campaign: campaign.budget),
            beyond_chosen_per_1000=Estimate() if chosen is None else _beyond(name, trial, chosen),
        )
        for name, trial in trials.items()
    }


def _beyond(name: RuleName, trial: RuleTrial, chosen: RuleTrial) -> Estimate:
    """A rule's extra cost, with the saving's interval for a baseline, and otherwise the one that made the choice."""
    return trial.costs_more_than(chosen) if name in WITHOUT_MODEL else trial.compared_with(chosen)


def _scenario(
    rules: Mapping[RuleName, Sequence[Rule]],
    folds: OutOfFold,
    holdout: Scored,
    prices: Prices,
    capacity: Capacity | None,
    has_lift: bool,
) -> Scenario:
    """The saving at the save rate in `prices`. The rules that it compares have no threshold, and need no new
    learning.
    """
    names: tuple[RuleName, ...] = (*WITHOUT_MODEL, "expected-value")
    trials = try_rules({name: rules[name] for name in names}, folds, holdout, prices, capacity)
    chosen, baseline = choose_rule(trials, has_lift)
    contacted = trials[chosen].mean(lambda campaign: campaign.contacted)
    return Scenario(prices.save_rate, baseline, contacted, trials[baseline].costs_more_than(trials[chosen]))


def _expected_profit(pooled: Scored, prices: Prices, capacity: Capacity | None) -> ExpectedProfit:
    """The expected maximum profit with the model, which ranks by value at risk, and with a ranking by value alone."""
    with_model, without = (
        expected_maximum_profit(
            pooled.y,
            prices.stake(risk) / np.maximum(prices.outlay(risk), 1e-12),
            value=prices.value,
            contact=prices.offer,
            incentive=0.0 if prices.incentive is None else prices.incentive,
            uptake=prices.uptake,
            capacity=1.0 if capacity is None else capacity.share,
            weight=pooled.weight,
        )
        for risk in (pooled.probability, pooled.base_rate)
    )
    return ExpectedProfit(1000 * with_model.per_customer, with_model.contacted, 1000 * without.per_customer)


def _highest_risk_trial(folds: OutOfFold, holdout: Scored, capacity: Capacity) -> RuleTrial:
    """The result of filling the capacity with the customers of highest probability."""
    campaigns = []
    for each in (*folds.folds, holdout):
        everyone = np.ones(len(each.y))
        contact = capacity.fill(everyone, each.probability, each.raw, each)
        campaigns.append(FoldCampaign(Selection.capped(everyone, contact, each.raw), each, None))
    return RuleTrial.of(campaigns, folds, capacity)


def _top_of_list(trial: RuleTrial) -> TopOfList:
    return TopOfList(
        predicted=trial.estimate(FoldCampaign.predicted, 1),
        precision=trial.estimate(FoldCampaign.precision, 1),
        caught=trial.estimate(FoldCampaign.caught, 1),
        value_caught=trial.estimate(FoldCampaign.value_caught, 1),
    )
