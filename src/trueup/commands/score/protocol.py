"""The steps of `trueup score`, from a saved policy and new customers to a ranked contact list."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import polars as pl

from trueup.checks.base import run_checks
from trueup.checks.catalogue import checks_of
from trueup.checks.scoring.facts import ScoringFacts
from trueup.checks.verdict import doubts
from trueup.commands.monitor.for_score import decay_in
from trueup.commands.score.backtest import backtest, outcomes_of, periods_of, replay
from trueup.commands.score.customers import score_customers
from trueup.commands.score.identity import find_repeats, identifiers_in, unnamed_rows
from trueup.commands.score.inputs import ScoreInput, read_customers
from trueup.commands.score.listing import contact_list
from trueup.commands.score.plan import Plan, further_amounts, make_plan, reading_policy, require_fitting_flags
from trueup.commands.score.predicting import (
    explain_rows,
    strays_in_costs,
)
from trueup.commands.score.totals import (
    control_of,
    customers_saved,
    exploration_of,
    gain_by_uplift,
    money_of,
    offer_totals,
)
from trueup.commands.score.verdict import verdict
from trueup.data.expression import parse_expression
from trueup.data.label import Label
from trueup.decision.assignment import assign
from trueup.decision.contact_list import Customers
from trueup.options.score import ScoreOptions
from trueup.parallel.executor import Executor
from trueup.provenance import run_record
from trueup.results.policy import Policy
from trueup.results.score import Backtest, ScoreReport
from trueup.results.uplift_policy import UpliftPolicy
from trueup.stats.arrays import Index


@dataclass(frozen=True)
class ScoreResult:
    """The report, and the contact list with one row for each customer."""

    report: ScoreReport
    contacts: pl.DataFrame


def score(
    saved: Policy | UpliftPolicy, source: object, options: ScoreOptions, executor: Executor
) -> ScoreResult:
    """Score the customers in `source` with the policy, choose whom to contact, and run the scoring checks."""
    require_fitting_flags(saved, options)
    executor.progress("Reading the table")
    policy = reading_policy(saved)
    inputs = read_customers(source, policy, options, amounts=further_amounts(saved, options))
    table, audited = inputs.table, policy.audited
    plan = make_plan(saved, options, table)
    scored = score_customers(inputs, plan, executor)
    predicted, priced = scored.predicted, plan.value is not None

    executor.progress("Ranking")
    identifiers = identifiers_in(table, policy)
    repeats, keys = find_repeats(table, policy)
    customers = scored.customers if keys is None else scored.customers.once_each(keys)
    customers = replace(customers.with_capacity(plan.capacity), held_back=options.control or 0)
    chosen = assign(customers, plan.rule, options.explore or 0, options.seed)
    contact = None if chosen is None else chosen.contact
    gain = customers.gain if chosen is None else customers.gain_with(chosen.offer)

    # Only an audit's policy can be compared with outcomes: those of a campaign depend on who was contacted.
    label, note = outcomes_of(policy, inputs.history) if plan.uplift is None else (None, None)
    everyone = customers
    if label is not None and len(inputs.history) != len(table):
        everyone = score_customers(replace(inputs, table=inputs.history), plan, executor).customers
    cost_columns = {
        name for text, flag in plan.amounts for name in parse_expression(text, table, flag).columns
    }
    facts = ScoringFacts(
        policy=policy,
        tallies=predicted.tallies,
        strays=strays_in_costs(inputs, cost_columns) | predicted.strays,
        position=table.position,
        probability=customers.probability,
        gain=gain,
        times=inputs.times,
        contact=contact,
        identifiers=identifiers,
        unnamed=unnamed_rows(table, identifiers),
        repeats=repeats,
        decay=None if label is None else decay_in(inputs.history, policy, everyone.raw, everyone.probability),
    )
    checks, findings = run_checks(checks_of("scoring"), facts)
    report = ScoreReport(
        run=run_record(table.origin.name, table.origin.sha256, options.seed, options.given()),
        verdict="",
        checks=checks,
        findings=findings,
        rows=len(table),
        rows_read=table.origin.rows_read,
        left_out=dict(table.origin.left_out),
        notes=tuple(
            dict.fromkeys([*table.origin.notes, *predicted.notes, *plan.notes, *([note] if note else [])])
        ),
        eligible=int(customers.eligible.sum()),
        mean_probability=float(customers.probability.mean()),
        audited_base_rate=audited.base_rate,
        rule=plan.uplift.rule if plan.uplift else plan.rule.name if plan.rule else None,
        contacted=None if contact is None else len(contact),
        expected_churners_contacted=None if contact is None else float(customers.probability[contact].sum()),
        money=None
        if chosen is None
        else money_of(customers, chosen, plan, scored.amounts, audited.base_rate),
        control=None if chosen is None else control_of(customers, chosen, plan),
        backtest=None if label is None else _backtest(inputs, plan, label, everyone, contact),
        audit_conclusion=audited.conclusion,
        doubts=doubts(findings, checks_of("scoring")),
        currency=options.currency or audited.business.currency,
        budget_limit=plan.budget,
        offers=() if chosen is None else offer_totals(customers, chosen, priced),
        explore=None if chosen is None else exploration_of(customers, chosen, plan),
        expected_customers_saved=None if chosen is None else customers_saved(customers, chosen),
        gain_by_uplift=None if chosen is None else gain_by_uplift(customers, chosen),
    )
    report = msgspec.structs.replace(
        report, verdict=verdict(report, audited, 0 if repeats is None else repeats.rows)
    )
    explained = {"all": np.arange(len(table)), "contacted": contact, "none": None}[options.reasons]
    order = customers.ranked(gain)
    reasons = explain_rows(plan.model, inputs, explained, order, executor)
    return ScoreResult(report, contact_list(table, identifiers, customers, chosen, order, reasons, priced))


def _backtest(
    inputs: ScoreInput, plan: Plan, label: Label, customers: Customers, contact: Index | None
) -> Backtest:
    """Compare the list with the outcomes. If the table is a history, make and compare a list for each period.

    The latest rows alone would overstate churn, because they hold the last row of everyone who ever left. So
    `customers` has every row of the history.
    """
    history, base_rate = inputs.history, inputs.policy.audited.base_rate
    outcome = np.where(label.known, label.y, np.nan)
    if len(history) == len(inputs.table):
        return backtest([replay(customers, contact, outcome, base_rate)])
    lists = {}
    for start, rows in periods_of(history, str(history.find_optional(inputs.policy.time))).items():
        if label.known[rows].any():
            own = customers[rows].with_capacity(plan.capacity)
            chosen = assign(own, plan.rule)
            lists[start] = replay(own, None if chosen is None else chosen.contact, outcome[rows], base_rate)
    return backtest(list(lists.values()), list(lists))
