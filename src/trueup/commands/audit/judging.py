"""Calibrate and price a set of predictions, and compare several such sets in money."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import msgspec
import numpy as np

from trueup.checks.facts import AuditInput, ModelFacts, TableFacts
from trueup.checks.gate import gate_of
from trueup.commands.audit.large.holdout import WholeHoldout, score_whole_holdout
from trueup.commands.audit.scoring import Scoring
from trueup.decision.comparison import Contender
from trueup.decision.decide import Decided, decide, describe_unpriced
from trueup.decision.prices import assumptions_of, prices_of
from trueup.decision.rules import Capacity
from trueup.decision.what_if import what_if
from trueup.parallel.executor import Executor
from trueup.results.audit import Compared
from trueup.results.policy import Calibrator, Costs, Rule
from trueup.stats.arrays import weights_of
from trueup.validation.calibration import Calibrated, choose_calibrator, cross_calibrate, describe_calibration
from trueup.validation.comparison import has_lift, measure
from trueup.validation.folds import OutOfFold


@dataclass(frozen=True)
class Judged:
    """What the checks of a model are given, and the calibrator and the rule for its policy."""

    facts: ModelFacts
    calibrator: Calibrator
    rule: Rule | None


def contender(
    name: str,
    kind: Literal["model", "scores"],
    folds: OutOfFold,
    probabilities: bool,
    table: TableFacts,
    costs: Costs | None,
    executor: Executor,
) -> Contender:
    """A candidate with its own calibrator. `probabilities` is false for scores that only rank."""
    methods = cross_calibrate(folds, probabilities, executor)
    prices = None if costs is None else prices_of(costs, table.inputs.table, table.training)[0]
    return Contender(name, kind, methods, choose_calibrator(methods), prices, _capacity(table.inputs))


def judge(
    table: TableFacts, scoring: Scoring, own: Contender, costs: Costs | None, executor: Executor
) -> Judged:
    """Choose the contact rule on the folds, and only then measure it and the scores on the holdout."""
    inputs, calibrated = table.inputs, own.calibrated
    whole = None if inputs.whole is None else score_whole_holdout(table, scoring, costs)
    scoring = scoring if whole is None else replace(scoring, holdout=whole.scored)
    holdout = calibrated.apply(scoring.holdout)
    metrics = measure(calibrated.folds, holdout)
    lift = has_lift(metrics.roc_auc)
    describe = partial(
        describe_calibration, own.methods, own.calibrator, scoring.holdout, inputs.options.seed
    )
    with executor.meanwhile(describe) as described:
        decided = _decide(table, calibrated, scoring, whole, costs, lift, executor)
        calibration = described()
    facts = ModelFacts(
        table=table,
        folds=calibrated.folds,
        holdout=holdout,
        metrics=metrics,
        has_lift=lift,
        models=scoring.models,
        calibration=calibration,
        decision=decided.decision,
        chosen=decided.chosen,
        baseline=decided.baseline,
    )
    return Judged(facts, calibrated.final, decided.rule)


def marked(
    ranked: Sequence[tuple[Contender, Compared]], chosen: Contender, facts: ModelFacts
) -> tuple[Compared, ...]:
    """The comparison with the chosen candidate marked. Only that one has figures for the holdout."""
    replaced = msgspec.structs.replace
    return tuple(
        replaced(
            result,
            chosen=True,
            roc_auc=replaced(result.roc_auc, holdout=facts.metrics.roc_auc.holdout),
            saving_per_1000=facts.decision.saving_per_1000,
        )
        if each is chosen
        else result
        for each, result in ranked
    )


def _capacity(inputs: AuditInput) -> Capacity | None:
    asked = inputs.options.capacity
    return (
        None if asked is None else Capacity.of(asked, weights_of(inputs.y, inputs.weight), inputs.campaigns)
    )


def _decide(
    table: TableFacts,
    calibrated: Calibrated,
    scoring: Scoring,
    whole: WholeHoldout | None,
    costs: Costs | None,
    lift: bool,
    executor: Executor,
) -> Decided:
    """Choose and price the contact rule. Without costs there is no rule, and only the curves are given."""
    inputs, holdout, capacity = table.inputs, calibrated.apply(scoring.holdout), _capacity(table.inputs)
    capacity = capacity if whole is None else whole.capacity(capacity)
    if costs is None:
        return describe_unpriced(calibrated, holdout, capacity)
    prices, amounts = prices_of(costs, inputs.table, table.training)
    if whole is not None:
        means = {name: float(np.average(getattr(prices, name), weights=inputs.weight)) for name in amounts}
        amounts = {name: msgspec.structs.replace(each, mean=means[name]) for name, each in amounts.items()}
    assumptions = assumptions_of(prices, amounts, calibrated.folds.pooled().base_rate)
    if inputs.test is not None:
        prices, _ = prices_of(costs, inputs.test.both.table, table.training)
    prices = prices if whole is None else whole.prices(prices)
    with executor.threads() as threads:
        groups = threads.submit(what_if, calibrated.folds, prices, capacity, lift, gate_of(table).keys)
        decided = threads.submit(
            decide,
            calibrated,
            holdout,
            prices,
            assumptions,
            capacity=capacity,
            has_lift=lift,
            upper_bound=costs.save_rate is None,
        ).result()
    return replace(decided, decision=msgspec.structs.replace(decided.decision, what_if=groups.result()))
