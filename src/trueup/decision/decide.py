"""From calibrated predictions and prices to a contact rule and what it is worth."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from trueup.crossfit.calibration import Calibrated
from trueup.crossfit.validation import Scored
from trueup.decision import curves
from trueup.decision.choice import Campaign, Trial, choose_rule, try_rules
from trueup.decision.prices import Prices
from trueup.decision.rules import ALL_RULES, WITHOUT_MODEL, WITHOUT_PRICES, fill_capacity
from trueup.decision.what_if import what_if
from trueup.results.common import Estimate
from trueup.results.decision import Assumptions, Decision, ExpectedProfit, RuleResult, Scenario, TopOfList
from trueup.results.policy import Rule, RuleName
from trueup.stats.arrays import ratio
from trueup.stats.profit import expected_maximum_profit

_REALISTIC_SAVE_RATES = (0.1, 0.3)


def describe_unpriced(calibrated: Calibrated, sealed: Scored, capacity: float | None) -> Decision:
    """What can be said of acting on the model when no costs are known."""
    pooled = calibrated.folds.pooled()
    trials = try_rules(WITHOUT_PRICES, calibrated, sealed, None, capacity)
    sweep = curves.sweep(pooled, None)
    return Decision(
        capacity=capacity,
        policies=_results(trials, None, capacity),
        top=None if capacity is None else _top(_riskiest(calibrated, sealed, capacity)),
        sweep=sweep,
        gains=curves.gains(pooled, None),
        beats_all_and_none=curves.useful_thresholds(sweep),
        note="To price the decision, pass `--value` (what losing a customer costs) and `--offer-cost`.",
    )


def decide(
    calibrated: Calibrated,
    sealed: Scored,
    prices: Prices,
    assumptions: Assumptions,
    *,
    capacity: float | None,
    has_lift: bool,
    upper_bound: bool,
) -> tuple[Decision, Rule]:
    """Choose the contact rule, and state what it adds to the best rule that needs no model."""
    trials = try_rules(ALL_RULES, calibrated, sealed, prices, capacity)
    chosen, baseline = choose_rule(trials, capacity, has_lift)
    pooled = calibrated.folds.pooled()
    pooled_prices = prices[pooled.position]
    sweep = curves.sweep(pooled, pooled_prices)
    churner_value = (
        float(np.average(pooled_prices.value * pooled.y, weights=pooled.weight)) / pooled.base_rate
    )
    decision = Decision(
        chosen=chosen.rule.name,
        baseline=baseline.rule.name,
        saving_per_1000=baseline.costs_more_than(chosen),
        upper_bound=upper_bound,
        break_even_save_rate=ratio(chosen.mean(lambda c: c.spent), chosen.mean(lambda c: c.value_reached)),
        cost_ratio=ratio(churner_value, float(np.average(pooled_prices.offer, weights=pooled.weight))),
        capacity=capacity,
        assumptions=assumptions,
        policies=_results(trials, chosen, capacity),
        scenarios=tuple(
            _scenario(calibrated, sealed, replace(prices, save_rate=rate), capacity, has_lift)
            for rate in _REALISTIC_SAVE_RATES
        ),
        expected_maximum_profit=_expected_profit(pooled, pooled_prices, capacity),
        top=None if capacity is None else _top(chosen),
        sweep=sweep,
        gains=curves.gains(pooled, pooled_prices),
        beats_all_and_none=curves.useful_thresholds(sweep),
        what_if=what_if(calibrated.folds, prices, has_lift),
    )
    return decision, chosen.rule


def _results(
    trials: Mapping[RuleName, Trial], chosen: Trial | None, capacity: float | None
) -> dict[RuleName, RuleResult]:
    return {
        name: RuleResult(
            threshold=trial.rule.threshold,
            contacted=trial.mean(lambda campaign: campaign.contacted),
            caught=trial.estimate(lambda campaign: campaign.calls.recall).value,
            precision=trial.estimate(lambda campaign: campaign.calls.precision).value,
            f1=trial.estimate(lambda campaign: campaign.calls.f1).value,
            accuracy=trial.estimate(lambda campaign: campaign.calls.accuracy).value,
            feasible=trial.fits(capacity),
            cost_per_1000=trial.estimate(lambda campaign: campaign.cost),
            beyond_chosen_per_1000=Estimate() if chosen is None else trial.costs_more_than(chosen),
        )
        for name, trial in trials.items()
    }


def _scenario(
    calibrated: Calibrated, sealed: Scored, prices: Prices, capacity: float | None, has_lift: bool
) -> Scenario:
    trials = try_rules((*WITHOUT_MODEL, "expected-value"), calibrated, sealed, prices, capacity)
    chosen, baseline = choose_rule(trials, capacity, has_lift)
    contacted = chosen.mean(lambda campaign: campaign.contacted)
    return Scenario(prices.save_rate, baseline.rule.name, contacted, baseline.costs_more_than(chosen))


def _expected_profit(pooled: Scored, prices: Prices, capacity: float | None) -> ExpectedProfit:
    """With the model customers are ranked by value at risk, and without it by value alone."""
    with_model, without = (
        expected_maximum_profit(
            pooled.y,
            risk * prices.value / np.maximum(prices.offer, 1e-12),
            value=prices.value,
            contact=prices.offer,
            capacity=1.0 if capacity is None else capacity,
            weight=pooled.weight,
        )
        for risk in (pooled.probability, 1.0)
    )
    return ExpectedProfit(1000 * with_model.per_customer, with_model.contacted, 1000 * without.per_customer)


def _riskiest(calibrated: Calibrated, sealed: Scored, capacity: float) -> Trial:
    """The campaign that fills the capacity with the highest risks."""
    *folds, last = (
        Campaign.of(fill_capacity(np.ones(len(s.y)), s.probability, s.raw, capacity, s.weight), s, None)
        for s in (*calibrated.folds.folds, sealed)
    )
    return Trial(Rule("everyone", sealed.base_rate), tuple(folds), last, calibrated.folds.overlap)


def _top(trial: Trial) -> TopOfList:
    return TopOfList(
        predicted=trial.estimate(lambda campaign: campaign.predicted, 1),
        precision=trial.estimate(lambda campaign: campaign.calls.precision, 1),
        caught=trial.estimate(lambda campaign: campaign.calls.recall, 1),
        value_caught=trial.estimate(lambda campaign: campaign.value_caught, 1),
    )
