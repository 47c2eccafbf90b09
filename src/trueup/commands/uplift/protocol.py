"""The steps of `trueup uplift`, from a randomised campaign to a recommended contact rule and its policy."""

import dataclasses
import warnings

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from trueup.checks.base import run_checks
from trueup.checks.catalogue import checks_of
from trueup.checks.uplift.facts import UpliftFacts
from trueup.checks.verdict import conclusion, doubts
from trueup.commands.uplift import describe
from trueup.commands.uplift.comparison import compare
from trueup.commands.uplift.inputs import open_input
from trueup.commands.uplift.policy import build_policy
from trueup.commands.uplift.rules import Terms, offer_for_everyone
from trueup.commands.uplift.sequence import SequentialFit, fit_in_sequence
from trueup.commands.uplift.survey import COUNTING_ROWS, encoding_of, gate_of, survey
from trueup.commands.uplift.verdict import verdict
from trueup.data.encoding import Matrix, encode_for_fitting
from trueup.decision.uplift_policy import offer_prices
from trueup.models.boosting import import_library
from trueup.options.uplift import UpliftOptions
from trueup.parallel.executor import Executor
from trueup.provenance import run_record
from trueup.results.common import Business
from trueup.results.policy import Encoding
from trueup.results.uplift import Group, Uplift, UpliftReport
from trueup.results.uplift_policy import UpliftPolicy
from trueup.search.effect_groups import find_groups, groups_tried
from trueup.search.sampling import sample_rows
from trueup.search.subgroups import subgroups_of
from trueup.stats.uplift import CONTROL, average_effect


@dataclasses.dataclass(frozen=True)
class UpliftResult:
    """The report, and the policy that `score` takes."""

    report: UpliftReport
    policy: UpliftPolicy


def uplift(source: object, options: UpliftOptions, executor: Executor) -> UpliftResult:
    """Check the campaign in `source`, measure five contact rules on it, and recommend one."""
    executor.progress("Reading the table")
    inputs = open_input(source, options)
    # A limit on threads reaches only the libraries that are already loaded.
    for library in ("sklearn", "lightgbm"):
        import_library(library)
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        facts = survey(inputs, executor)
        features = inputs.features.only(facts.columns)
        encoding = encoding_of(features, inputs, facts.trial)
        x, terms = encode_for_fitting(encoding, features), _terms(facts)
        fit = fit_in_sequence(x.values, facts.trial, terms, options.seed, executor.progress)
        report = _report(facts, _measure(facts, encoding, x, fit, terms, executor))
        return UpliftResult(report, build_policy(report, facts, encoding, fit))


def _terms(facts: UpliftFacts) -> Terms:
    """The prices, with the capacity and the budget restated for one of the table's customers."""
    inputs, size = facts.inputs, len(facts.trial)
    capacity, budget = inputs.options.capacity, inputs.options.budget
    return Terms(
        *offer_prices(inputs.value, inputs.offers, inputs.table, np.arange(size)),
        capacity=capacity if capacity is None or capacity < 1 else min(capacity / size, 1.0),
        budget=None if budget is None else budget / size,
    )


def _measure(
    facts: UpliftFacts, encoding: Encoding, x: Matrix, fit: SequentialFit, terms: Terms, executor: Executor
) -> Uplift:
    inputs, trial, seed = facts.inputs, facts.trial, facts.inputs.options.seed
    offers = dict(enumerate(inputs.arms[1:], start=1))
    compared = compare(fit, trial, terms, inputs.arms[1:])
    averages = np.array([each.average for each in fit.models.effects])
    sample = sample_rows(trial.independent_rows(), COUNTING_ROWS, seed)
    subgroups = subgroups_of(inputs.features, encoding, sample)
    given = np.full((len(trial), len(offers)), np.nan)
    for fold in fit.folds:
        given[fold.rows] = fold.contacts[compared.recommended]

    def groups(harmed: bool) -> tuple[Group, ...]:
        found = executor.run(
            lambda rows, arm: [
                describe.group(each, offers[arm], given[:, arm - 1])
                for each in find_groups(subgroups, trial, rows, arm, len(offers), harmed)
            ],
            sample,
            list(offers),
            "Searching for groups",
        )
        return tuple(group for each in found for group in each)

    return Uplift(
        effects={name: describe.estimate(average_effect(trial, arm)) for arm, name in offers.items()},
        **vars(compared),
        offer_for_everyone=inputs.offers[offer_for_everyone(averages, terms)].arm,
        arm=inputs.arm,
        control=describe.arm_summary(facts, CONTROL),
        arms=tuple(describe.arm_summary(facts, arm) for arm in offers),
        value=describe.amount(facts, inputs.value, "--value"),
        capacity=terms.capacity,
        budget_per_1000=None if terms.budget is None else 1000 * terms.budget,
        scored=len(fit.rows),
        trained=len(fit.training),
        relies_on=describe.relied_on(fit.models, compared.recommended, x.values, x.source, seed),
        harmed=groups(harmed=True),
        helped=groups(harmed=False),
        groups_tried=sum(groups_tried(subgroups)),
        curves=describe.gain_curves(fit, trial, terms),
        bands={name: describe.effect_bands(fit, trial, arm - 1) for arm, name in offers.items()},
    )


def _report(facts: UpliftFacts, found: Uplift) -> UpliftReport:
    """Run the checks, and put their findings together with what was measured."""
    inputs, options = facts.inputs, facts.inputs.options
    checks, findings = run_checks(checks_of("uplift"), dataclasses.replace(facts, measured=found))
    reasons = doubts(findings, checks_of("uplift"))
    confirmed = inputs.kept.issuperset(found.relies_on)
    report = UpliftReport(
        run=run_record(inputs.table.origin.name, inputs.table.origin.sha256, options.seed, options.given()),
        verdict="",
        checks=checks,
        findings=findings,
        conclusion=conclusion(findings, reasons, complete=bool(facts.columns), confirmed=confirmed),
        doubts=reasons,
        data=describe.data(facts),
        business=Business(options.currency and options.currency.strip().replace("`", "'")),
        uplift=found,
    )
    allowed = (inputs.label.positive, inputs.label.negative, *inputs.arms)
    return gate_of(inputs, facts.trial).cleared(replace(report, verdict=verdict(report)), allowed)
