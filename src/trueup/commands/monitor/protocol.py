"""The steps of `trueup monitor`, from a saved policy and later periods to advice."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from threadpoolctl import threadpool_limits

from trueup.checks.base import run_checks
from trueup.checks.catalogue import checks_of
from trueup.checks.monitoring.facts import MonitorFacts
from trueup.checks.monitoring.population_drift import THRESHOLDS as DRIFT
from trueup.checks.verdict import doubts
from trueup.commands.monitor.describe import describe_period, drift_by_period
from trueup.commands.monitor.inputs import Compared, MonitorInput, customers_to_draw, rows_that_fit
from trueup.commands.monitor.money import Campaign
from trueup.commands.monitor.recalibration import recalibrate
from trueup.commands.monitor.refit import refit
from trueup.commands.monitor.totals import totals_by_period
from trueup.commands.monitor.verdict import advice_and_reason, next_step, verdict
from trueup.commands.score.batches import CustomerBatches
from trueup.commands.score.inputs import HeldColumns, open_customers, score_column
from trueup.commands.score.plan import Plan, make_plan
from trueup.commands.score.predicting import RawScores
from trueup.data.table import Table
from trueup.decision.policy import SavedModel
from trueup.decision.prices import prices_of
from trueup.options.monitor import MonitorOptions
from trueup.options.score import ScoreOptions
from trueup.options.shared import ROW_ORDER, CostOptions, ReadOptions
from trueup.parallel.executor import Executor
from trueup.provenance import run_record
from trueup.results.common import Business
from trueup.results.monitor import Comparison, Monitoring, MonitorReport
from trueup.results.policy import Policy
from trueup.stats.calibrators import calibrate
from trueup.validation.decay import Audit, Decay, assess
from trueup.validation.outcomes import Period


@dataclass(frozen=True)
class Monitored:
    """The report, and the recalibrated policy if that is the advice."""

    report: MonitorReport
    policy: Policy | None


def monitor(policy: Policy, source: object, options: MonitorOptions, executor: Executor) -> Monitored:
    """Score every row of `source`, compare each period with the audit, and advise."""
    options.require_complete_costs(policy.costs)
    with open_customers(source, policy, _as_score_options(options), executor) as batches:
        return _monitor(policy, batches, options, executor)


def _monitor(
    policy: Policy, batches: CustomerBatches, options: MonitorOptions, executor: Executor
) -> Monitored:
    scoring = _as_score_options(options)
    _require_named_columns(batches.head, options)
    held = HeldColumns.of(
        batches.head, policy, scoring, [name for name in (options.time, options.treated) if name]
    )
    every_row = batches.hold(held.names, held.untyped)
    room = rows_that_fit(every_row)
    compared = Compared.of(every_row, policy, options, room, customers_to_draw(every_row, policy, room))
    history, table = compared.history, compared.history.table
    inputs, later = MonitorInput(policy, table, batches), compared.all_rows()
    plan = make_plan(policy, scoring, later)
    campaign, upper_bound = (
        _campaign(plan, compared, policy),
        plan.costs is not None and plan.costs.save_rate is None,
    )
    scored = RawScores(policy, SavedModel.of(policy), batches).of(later, score_column(policy, scoring))
    scores = later.workspace.shelf(each for each, _ in scored)
    totals = totals_by_period(later, history, policy, plan, scores)
    drifts = drift_by_period(inputs, later, history)
    is_compared = np.zeros(table.origin.rows_read, dtype=bool)
    is_compared[table.position] = True
    raw = np.concatenate(
        [own[is_compared[part.position]] for part, own in zip(later.parts, scores, strict=True)]
    )
    periods = history.periods(policy, raw, calibrate(policy.calibrator, raw))

    executor.progress("Comparing with the audit")
    audit = Audit.of(policy)
    decay = Decay() if audit is None else assess(audit, periods, history.horizon is not None)
    described = tuple(
        describe_period(each, own, audit, decay, drift)
        for each, own, drift in zip(periods, totals, drifts, strict=True)
    )
    facts = MonitorFacts(
        policy=policy,
        periods=described,
        decay=decay,
        has_target=table.find_optional(policy.target) is not None,
        time=history.time,
        treated=history.treated,
        horizon=history.horizon,
        as_of=options.as_of,
        is_audited_table=history.is_audited_table,
        undated=history.undated,
        upper_bound=upper_bound,
    )
    checks, findings = run_checks(checks_of("monitoring"), facts)
    advice, reason = advice_and_reason(facts)

    recalibrated = recalibration = refitted = None
    if advice == "recalibrate" and audit is not None:
        recalibrated, recalibration = recalibrate(policy, audit, _of(decay.level, periods), campaign)
    elif advice == "retrain":
        # One thread for each fit makes the result the same for any number of workers.
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            refitted = refit(inputs, _of(decay.ranking, periods), campaign, options.seed, executor)

    currency = options.currency or policy.audited.business.currency
    same_prices = campaign is not None and campaign.rule is policy.rule
    monitoring = Monitoring(
        advice=advice,
        reason=reason,
        next_step=next_step(facts, advice, recalibration or refitted, Business(currency)),
        periods=described,
        ranking=decay.ranking,
        level=decay.level,
        audited_roc_auc=policy.audited.roc_auc,
        audited_saving_per_1000=policy.audited.saving_per_1000 if same_prices else None,
        upper_bound=upper_bound,
        drift_limit=DRIFT.least_index,
        recalibration=recalibration,
        refit=refitted,
    )
    sampled = compared.note(
        "Each period's counts, rates, savings and drift are from all its rows. The AUCs, the bands, and the advice "
        "with its figures are from"
    )
    reasons = doubts(findings, checks_of("monitoring"))
    report = MonitorReport(
        run=run_record(table.origin.name, table.origin.sha256, options.seed, options.given()),
        verdict=verdict(monitoring, reasons),
        checks=checks,
        findings=findings,
        monitor=monitoring,
        rows=compared.rows,
        rows_read=table.origin.rows_read,
        left_out=dict(table.origin.left_out),
        notes=tuple(
            dict.fromkeys(
                [*history.notes, *table.origin.notes, *batches.notes, *([sampled] if sampled else [])]
            )
        ),
        audit_conclusion=policy.audited.conclusion,
        doubts=reasons,
        currency=currency,
    )
    return Monitored(report, recalibrated)


def _as_score_options(options: MonitorOptions) -> ScoreOptions:
    """The options with which `score` would read and price this table."""
    shared = {
        each.name: getattr(options, each.name)
        for group in (ReadOptions, CostOptions)
        for each in fields(group)
    }
    return ScoreOptions(
        predictions=options.predictions, memory=options.memory, scheduler=options.scheduler, **shared
    )


def _require_named_columns(head: Table, options: MonitorOptions) -> None:
    """Look among all the table's columns, of which only some are held, so that a hint can name any."""
    for name, flag in ((options.time, "--time"), (options.treated, "--treated")):
        if name not in (None, ROW_ORDER):
            head.find(str(name), flag)


def _campaign(plan: Plan, compared: Compared, policy: Policy) -> Campaign | None:
    """How `score` would make and price each period's list, or None without costs."""
    if plan.costs is None or plan.rule is None:
        return None
    table, capacity = compared.history.table, plan.capacity
    if capacity is not None and capacity >= 1:
        # A sample has its share of the places.
        capacity = max(capacity * (len(table) / compared.rows), 1)
    return Campaign(plan.rule, prices_of(plan.costs, table)[0], capacity, policy.audited.base_rate)


def _of(comparison: Comparison | None, periods: Sequence[Period]) -> list[Period]:
    assert comparison is not None
    return [each for each in periods if each.name in comparison.periods]
