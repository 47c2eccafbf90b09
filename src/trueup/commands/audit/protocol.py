"""The audit, from a raw table to an honest score and a priced decision."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

import msgspec
from threadpoolctl import threadpool_limits

from trueup.checks.base import by_severity, run_checks
from trueup.checks.catalogue import checks_of
from trueup.checks.facts import AuditInput, ModelFacts, TableFacts
from trueup.commands.audit import describe
from trueup.commands.audit.candidates import CandidateModel, candidate_model, requested_models
from trueup.commands.audit.checklist import checklist
from trueup.commands.audit.estimators import with_notes_on_saving
from trueup.commands.audit.holdout import HoldoutPlan, plan_holdout
from trueup.commands.audit.holdout_file import require_columns, stacked_frames
from trueup.commands.audit.holdout_survey import with_holdout
from trueup.commands.audit.inputs import with_limited_weights
from trueup.commands.audit.judging import Judged, contender, judge, marked
from trueup.commands.audit.large.opening import open_within_budget
from trueup.commands.audit.large.reporting import for_whole_table, with_exact_counts
from trueup.commands.audit.large.splitting import split_as_in_memory
from trueup.commands.audit.policy import build_policy
from trueup.commands.audit.predictions import RowPredictions, row_predictions
from trueup.commands.audit.privacy import cleared
from trueup.commands.audit.scoring import Scoring, Validated, explained, given_scores, train, validate
from trueup.commands.audit.segments import segments_of
from trueup.commands.audit.survey import for_outside_scores, survey, with_effects
from trueup.commands.audit.verdict import with_verdict
from trueup.decision.business import business_of
from trueup.decision.comparison import Contender, compare, winner
from trueup.decision.prices import learn_costs
from trueup.explain.expectations import check_expectations
from trueup.options.audit import AuditOptions
from trueup.parallel.executor import Executor
from trueup.provenance import run_record
from trueup.results.audit import AuditReport, Compared, WithoutSuspects
from trueup.results.common import Estimate
from trueup.results.policy import Costs, Policy
from trueup.search.ablation import mean_auc
from trueup.search.dependence import STAGE as DEPENDENCE_STAGE
from trueup.validation.comparison import curves
from trueup.validation.learning_curve import FitPlan


@dataclass(frozen=True)
class Audit:
    """What an audit gives. There are no policy and no predictions under `--data-only`."""

    report: AuditReport
    policy: Policy | None
    predictions: RowPredictions | None = None


def audit(
    source: object,
    options: AuditOptions,
    executor: Executor,
    estimators: Sequence[object] = (),
    test: object = None,
) -> Audit:
    """Audit a file, a database query or a frame. `estimators` are the user's own models, or mappings that name them.

    `test` is the user's test set, as a file or a frame. By default it is the one that the options name, if any.
    """
    models = requested_models(options, estimators)
    executor.progress("Reading the table")
    test = options.test if test is None else test
    trains = bool(models) and not options.data_only
    # One thread for each fit makes the sums, and so the report, the same for any number of workers.
    with (
        open_within_budget(source, options, test, trains, bool(estimators), executor) as inputs,
        threadpool_limits(1),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        inputs, plan = split_as_in_memory(inputs, plan_holdout(inputs, executor), executor)
        inputs = with_limited_weights(inputs, plan.split.train)
        costs = learn_costs(options, inputs.table, plan.split.train)
        facts = with_exact_counts(survey(inputs, plan, executor))
        if options.data_only:
            return Audit(_report(inputs, plan, with_holdout(facts, None, executor), None, None, None), None)
        candidates = []
        if models:
            require_columns(inputs, facts.columns)
            frame = source if test is None else stacked_frames(source, test) if estimators else None
            candidates = [candidate_model(each, inputs.with_test, facts, frame) for each in models]
        fits, validated = validate(inputs, plan, facts.columns, candidates, executor)
        # The folds have kept every core busy. Much of what follows needs only one, so the effects are measured now.
        with executor.meanwhile(partial(with_effects, facts, plan)) as measured:
            scoring, chosen, ranked = _choose(facts, plan, fits, validated, costs, executor)
            is_outside = scoring.models is None and bool(candidates)
            without = None
            if scoring.models is not None:
                without = _without_suspects(facts, plan, candidates, costs, executor)
            scoring, judged = _examined(facts, scoring, chosen, candidates, costs, executor)
            if facts.runner is not None:
                executor.progress(DEPENDENCE_STAGE)
            facts = for_outside_scores(measured()) if is_outside else measured()
        judged = replace(judged, facts=replace(judged.facts, table=facts))
        comparison = marked(ranked, chosen, judged.facts)
        compared = with_holdout(facts, judged.facts, executor)
        report = _report(inputs, plan, compared, scoring, judged.facts, without, comparison)
        policy = build_policy(report, facts, scoring, judged.facts, judged.calibrator, costs, judged.rule)
        return Audit(
            with_notes_on_saving(report, policy), policy, row_predictions(judged.facts, source, test)
        )


def _choose(
    facts: TableFacts,
    plan: HoldoutPlan,
    fits: FitPlan,
    validated: Sequence[Validated],
    costs: Costs | None,
    executor: Executor,
) -> tuple[Scoring, Contender, list[tuple[Contender, Compared]]]:
    """Judge every model and column of scores on the same folds. Returns the chosen one, and how all of them compare.

    Models alone are chosen by average precision. With a column of scores among the candidates, money decides.
    """
    inputs = facts.inputs
    given = {name: given_scores(inputs, plan, fits, name) for name in inputs.score_columns}
    executor.progress("Calibrating and pricing")
    contenders = [
        *(
            contender(each.model.name, "model", each.folds, True, facts, costs, executor)
            for each in validated
        ),
        *(
            contender(name, "scores", each.folds, each.probabilities, facts, costs, executor)
            for name, each in given.items()
        ),
    ]
    ranked = compare(contenders, executor)
    chosen = winner(contenders, ranked) if given else None
    if chosen is not None and chosen.kind == "scores":
        return given[chosen.name], chosen, ranked
    scoring = train(inputs, plan, fits, validated, executor, None if chosen is None else chosen.name)
    assert scoring.models is not None
    return scoring, next(each for each in contenders if each.name == scoring.models.chosen), ranked


def _examined(
    facts: TableFacts,
    scoring: Scoring,
    chosen: Contender,
    candidates: Sequence[CandidateModel],
    costs: Costs | None,
    executor: Executor,
) -> tuple[Scoring, Judged]:
    """Price the chosen scores and search them for weak segments. Meanwhile, explain any model that made them."""
    explain = partial(explained, scoring, candidates, facts)
    # The user's own estimator may not be safe to use from two threads.
    is_safe = all(each.is_built_in for each in candidates)
    with executor.meanwhile(explain) if is_safe else nullcontext(explain) as with_attribution:
        executor.progress("Calibrating and pricing")
        judged = judge(facts, scoring, chosen, costs, executor)
        executor.progress("Searching for weak segments")
        segments = segments_of(judged.facts)
        scoring = with_attribution()
    found = replace(
        judged.facts,
        segments=segments,
        attribution=scoring.attribution,
        attribution_shifts=scoring.attribution_shifts,
        expectations=check_expectations(facts.inputs.expectations, scoring.attribution),
    )
    return scoring, replace(judged, facts=found)


def _without_suspects(
    facts: TableFacts,
    plan: HoldoutPlan,
    candidates: Sequence[CandidateModel],
    costs: Costs | None,
    executor: Executor,
) -> WithoutSuspects | None:
    """Choose the model and the contact rule again without the columns that may leak, if the model has any."""
    suspects = tuple(name for name in facts.columns if name not in facts.unsuspected)
    if not suspects:
        return None
    inputs = facts.inputs
    fits, validated = validate(inputs, plan, facts.unsuspected, candidates, executor)
    scoring = train(inputs, plan, fits, validated, executor)
    assert scoring.models is not None
    own = contender(scoring.models.chosen, "model", scoring.folds, True, facts, costs, executor)
    judged = judge(facts, scoring, own, costs, executor).facts
    auc = judged.metrics.roc_auc
    return WithoutSuspects(
        columns=suspects,
        model=own.name,
        roc_auc=Estimate(auc.value, auc.sd, auc.low, auc.high, auc.holdout),
        baseline=judged.decision.baseline,
        saving_per_1000=judged.decision.saving_per_1000,
    )


def _report(
    inputs: AuditInput,
    plan: HoldoutPlan,
    facts: TableFacts,
    scoring: Scoring | None,
    judged: ModelFacts | None,
    without: WithoutSuspects | None,
    comparison: tuple[Compared, ...] = (),
) -> AuditReport:
    """Run the checks, and put their findings together with what was measured."""
    table_checks, table_findings = run_checks(checks_of("table"), facts)
    model_checks, model_findings = run_checks(checks_of("model"), judged)
    origin, options = inputs.table.origin, inputs.options
    report = AuditReport(
        run=run_record(
            origin.name,
            origin.sha256,
            options.seed,
            options.given(),
            options.model,
        ),
        verdict="",
        checks=table_checks + model_checks,
        findings=by_severity(table_findings + model_findings),
        data=describe.data(inputs, facts),
        protocol=describe.protocol(facts, plan, scoring),
        leans_on=describe.leans_on(facts),
        dependence_start=None
        if facts.brief_runner is None or facts.leaks.outside_model
        else mean_auc(facts.brief_runner.run([facts.columns])[0]),
        dependence=facts.dependence,
        without_suspects=without,
        business=business_of(options),
    )
    if scoring is not None and judged is not None:
        report = msgspec.structs.replace(
            report,
            models=scoring.models,
            comparison=comparison,
            metrics=judged.metrics,
            curves=curves(scoring.folds),
            calibration=judged.calibration,
            decision=judged.decision,
            attribution=scoring.attribution,
            attribution_method=scoring.attribution_method,
            expectations=judged.expectations,
            segments=judged.segments.segments,
            protected=judged.segments.protected,
            has_lift=judged.has_lift,
        )
    report = with_verdict(for_whole_table(report, facts, plan.split.test))
    return cleared(msgspec.structs.replace(report, checklist=checklist(report, facts.redundancy)), facts)
