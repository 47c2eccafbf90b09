"""The steps of `trueup score`, from a saved policy and new customers to a ranked contact list."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import polars as pl

from trueup.checks.base import run_checks
from trueup.checks.catalogue import checks_of
from trueup.checks.scoring.facts import ScoringFacts
from trueup.checks.verdict import doubts
from trueup.commands.monitor.for_score import decay_in
from trueup.commands.score.backtest import backtest, backtest_by_period, outcomes_of
from trueup.commands.score.batches import CustomerBatches
from trueup.commands.score.customers import ScoredCustomers, score_customers
from trueup.commands.score.facts import scoring_facts
from trueup.commands.score.identity import find_repeats, identifiers_in, latest_rows, may_have_older_rows
from trueup.commands.score.inputs import HeldColumns, open_customers
from trueup.commands.score.listing import contact_list
from trueup.commands.score.plan import (
    Plan,
    UpliftModel,
    further_amounts,
    make_plan,
    reading_policy,
    require_fitting_flags,
)
from trueup.commands.score.predicting import RawScores, Scorer, explain_offers, explain_rows, quietly
from trueup.commands.score.totals import (
    control_of,
    customers_saved,
    exploration_of,
    gain_by_uplift,
    money_of,
    offer_totals,
)
from trueup.commands.score.verdict import verdict
from trueup.data.split_table import SplitTable
from trueup.data.table import Origin
from trueup.data.writing import require_room_in_file, write_list
from trueup.decision.assignment import Assignment, assign
from trueup.decision.policy import SavedModel
from trueup.decision.population import Customers, Population, size
from trueup.options.score import ScoreOptions
from trueup.parallel.executor import Executor
from trueup.provenance import run_record
from trueup.results.policy import Policy
from trueup.results.score import Backtest, ScoreReport
from trueup.results.uplift_policy import UpliftPolicy
from trueup.validation.decay import Decay


@dataclass(frozen=True)
class ScoreResult:
    """The report, and the contact list with one row for each customer unless that does not fit in memory."""

    report: ScoreReport
    contacts: pl.DataFrame | None


@dataclass(frozen=True)
class _Comparison:
    """What the table's outcomes show, if it has any."""

    backtest: Backtest | None = None
    decay: Decay | None = None
    note: str | None = None


def score(
    saved: Policy | UpliftPolicy, source: object, options: ScoreOptions, executor: Executor
) -> ScoreResult:
    """Score the customers in `source` with the policy, choose whom to contact, check the list and write it."""
    require_fitting_flags(saved, options)
    policy = reading_policy(saved)
    model = SavedModel.of(saved) if isinstance(saved, Policy) else UpliftModel(saved)
    with open_customers(source, policy, options, executor, holds_list=options.out is None) as batches:
        report, contacts = _report_and_list(saved, model, batches, options, executor)
        if options.out is not None:
            executor.progress("Writing the list")
            write_list(contacts, options.out)
        return ScoreResult(report, None if batches.on_disk else contacts.collect())


def _report_and_list(
    saved: Policy | UpliftPolicy,
    model: Scorer | None,
    batches: CustomerBatches,
    options: ScoreOptions,
    executor: Executor,
) -> tuple[ScoreReport, pl.LazyFrame]:
    policy = reading_policy(saved)
    scores = RawScores(policy, model, batches)
    held = HeldColumns.of(batches.head, policy, options, amounts=further_amounts(saved, options))
    # If every row is a customer to score, one reading of a large table is enough.
    work = None if batches.is_whole or may_have_older_rows(batches.head, policy) else scores.work
    with quietly():
        history = batches.hold(held.names, held.untyped, work, scores.add)
    table = latest_rows(history, policy)
    if options.out is not None:
        require_room_in_file(options.out, len(table))
    plan = make_plan(saved, options, table)
    scored = score_customers(table, policy, plan, scores)

    executor.progress("Ranking")
    repeats, keys = find_repeats(table, policy)
    customers = scored.customers if keys is None else scored.customers.once_each(keys)
    del keys
    customers = replace(customers.with_capacity(plan.capacity), held_back=options.control or 0)
    chosen = assign(customers, plan.rule, options.explore or 0, options.seed)
    explained = np.full(len(table), options.reasons == "all")
    if options.reasons == "contacted" and chosen is not None:
        explained = chosen.contact
    origin = replace(table.origin, notes=(*table.origin.notes, *batches.notes))

    def report() -> ScoreReport:
        compared = _compare(history, policy, plan, customers, chosen, RawScores(policy, model, batches))
        facts = scoring_facts(policy, table, scores, scored, chosen, repeats, compared.decay)
        return _report(origin, facts, plan, replace(scored, customers=customers), chosen, compared)

    # The report can use the second core, unless it reads the table again or shares a budget on disk.
    beside = not batches.on_disk and len(history) == len(table)
    with executor.meanwhile(report) if beside else nullcontext(report) as reported:
        if plan.uplift is not None and chosen is not None:
            given = {offer.arm: chosen.planned == number for number, offer in enumerate(plan.offers)}
            reasons = explain_offers(plan.uplift, given, batches, table, explained)
        else:
            reasons = explain_rows(model, policy, batches, table, explained)
        batches.forget()
        executor.progress("Sorting the list")
        identifiers = identifiers_in(table.head, policy)
        contacts = contact_list(table, identifiers, customers, chosen, reasons, plan.value is not None)
        executor.progress("Checking the list")
        return reported(), contacts


def _compare(
    history: SplitTable,
    policy: Policy,
    plan: Plan,
    customers: Population,
    chosen: Assignment | None,
    scores: RawScores,
) -> _Comparison:
    """Compare the list with the outcomes. If the table has older rows too, `scores` is used to score them all."""
    # Only an audit's policy can be compared with outcomes: those of a campaign depend on who was contacted.
    outcome, note = outcomes_of(policy, history) if plan.uplift is None else (None, None)
    if outcome is None:
        return _Comparison(note=note)
    if len(history) == len(customers):
        tested = backtest(
            customers, None if chosen is None else chosen.contact, outcome, policy.audited.base_rate
        )
    else:
        customers = score_customers(history, policy, plan, scores).customers
        tested = backtest_by_period(history, customers, outcome, policy, plan)
    return _Comparison(tested, *decay_in(history, policy, customers, outcome, plan.options.seed))


def _report(
    origin: Origin,
    facts: ScoringFacts,
    plan: Plan,
    scored: ScoredCustomers,
    chosen: Assignment | None,
    compared: _Comparison,
) -> ScoreReport:
    options, customers, audited = plan.options, scored.customers, facts.policy.audited
    checks, findings = run_checks(checks_of("scoring"), facts)
    report = ScoreReport(
        run=run_record(origin.name, origin.sha256, options.seed, options.given()),
        verdict="",
        checks=checks,
        findings=findings,
        rows=facts.rows,
        rows_read=origin.rows_read,
        left_out=dict(origin.left_out),
        notes=tuple(dict.fromkeys([*origin.notes, *plan.notes, *([compared.note] if compared.note else [])])),
        eligible=size(customers.eligible),
        mean_probability=facts.mean_probability,
        audited_base_rate=audited.base_rate,
        rule=plan.uplift.rule if plan.uplift else plan.rule.name if plan.rule else None,
        contacted=facts.contacted,
        expected_churners_contacted=None
        if chosen is None
        else customers.total(Customers.risk, chosen.contact),
        money=None
        if chosen is None
        else money_of(customers, chosen, plan, scored.amounts, audited.base_rate),
        control=None if chosen is None else control_of(customers, chosen, plan),
        backtest=compared.backtest,
        audit_conclusion=audited.conclusion,
        doubts=doubts(findings, checks_of("scoring")),
        currency=options.currency or audited.business.currency,
        budget_limit=plan.budget,
        offers=() if chosen is None else offer_totals(customers, chosen, plan.value is not None),
        explore=None if chosen is None else exploration_of(customers, chosen, plan),
        expected_customers_saved=None if chosen is None else customers_saved(customers, chosen),
        gain_by_uplift=None if chosen is None else gain_by_uplift(customers, chosen),
    )
    repeated = 0 if facts.repeats is None else facts.repeats.rows
    return msgspec.structs.replace(report, verdict=verdict(report, audited, repeated))
