"""The policy that an audit saves: the same model, calibrator and rule that scored the holdout."""

import re
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np
import polars as pl
from msgspec.structs import replace

from trueup.checks.facts import AuditInput, ModelFacts, TableFacts
from trueup.checks.gate import gate_of
from trueup.commands.audit.estimators import FittedRows, with_estimator, with_model_file
from trueup.commands.audit.large.recognition import of_whole_table
from trueup.commands.audit.privacy import withheld_levels
from trueup.commands.audit.scoring import Scoring
from trueup.data.customers import customer_columns
from trueup.data.distribution import audited_column
from trueup.data.encoding import learn_encoding
from trueup.data.features import Category, Features
from trueup.data.names import named_as_customer, named_as_id, named_as_key
from trueup.data.ranges import audited_range
from trueup.data.roles import left_out_columns
from trueup.data.running import each_part
from trueup.decision.policy import finish
from trueup.decision.prices import cost_columns
from trueup.models.boosting import CatBoost, LightGBM, XGBoost
from trueup.models.encode import Encoder
from trueup.models.handover import Handover, written_feature
from trueup.models.linear import Logistic
from trueup.models.loaded import LoadedEstimator
from trueup.results.audit import AuditReport
from trueup.results.policy import (
    FORMAT,
    Amount,
    Audited,
    Calibrator,
    Costs,
    Encoding,
    EstimatorModel,
    LightGBMModel,
    Policy,
    PolicyColumn,
    Range,
    Reference,
    Rule,
    ScoreColumn,
)
from trueup.search.ablation import MOST_ROWS
from trueup.search.sampling import sample_rows
from trueup.stats.arrays import Index
from trueup.stats.extremes import blurred, rounded_range
from trueup.validation.loop import Fit
from trueup.validation.reference import (
    auc_error,
    events_checksum,
    labels_checksum,
    level_and_error,
    typed_keys_as_text,
)
from trueup.version import __version__

# Finding a reason costs a few predictions for each column, if the model has no SHAP values of its own.
_MOST_EXPLAINED = 30


def build_policy(
    report: AuditReport,
    facts: TableFacts,
    scoring: Scoring,
    judged: ModelFacts,
    calibrator: Calibrator,
    costs: Costs | None,
    rule: Rule | None,
) -> Policy:
    inputs, without = facts.inputs, report.without_suspects
    scorer, both = scoring.scorer, inputs.with_test
    encoding = None
    if isinstance(scorer, Fit):
        encoding = encoding_of(
            scorer, both.features.only(facts.columns), facts.training, withheld_levels(facts)
        )
    identifiers, training = identifier_columns(inputs, facts), facts.training
    weight = None if inputs.weight is None else inputs.weight[training]
    customer = customer_column(inputs, facts, identifiers)
    policy = Policy(
        format=FORMAT,
        version=__version__,
        target=inputs.target,
        positive=inputs.label.positive,
        identifiers=identifiers,
        customer=customer,
        time=inputs.column("time"),
        costs=None if costs is None else _blurred_costs(costs),
        capacity=inputs.options.capacity,
        rule=rule,
        audited=Audited(
            rows=len(training),
            base_rate=float(np.average(inputs.y[training], weights=weight)),
            extract_base_rate=None if weight is None else float(inputs.y[training].mean()),
            weight=inputs.column("weight"),
            roc_auc=judged.metrics.roc_auc.value,
            has_lift=judged.has_lift,
            date_order=inputs.table.origin.date_order,
            decimal=inputs.table.origin.decimal,
            conclusion=report.conclusion,
            doubts=report.doubts,
            leaks=tuple(sorted(facts.leaks.removed)),
            unconfirmed=tuple(name for step in report.dependence for name in step.columns),
            saving_per_1000=judged.decision.saving_per_1000.value,
            saving_without_suspects=None if without is None else without.saving_per_1000.value,
            business=report.business,
            text_labels=inputs.table.origin.name == "DataFrame"
            and inputs.table.original[inputs.target].dtype == pl.String,
            reference=_reference(inputs, judged, customer),
        ),
        model_name="external" if scoring.models is None else scoring.models.chosen,
        columns=() if encoding is None else audited_columns(inputs, facts, encoding),
        encoding=encoding,
        model=scorer if isinstance(scorer, ScoreColumn) else ScoreColumn(None),
        calibrator=calibrator,
        ranges=audited_ranges(inputs, facts, encoding),
    )
    policy = of_whole_table(policy, inputs)
    if not isinstance(scorer, Fit):
        return finish(policy)
    rows = FittedRows(scorer, both.features, both.table.position)
    policy = with_model(policy, rows, [each.column for each in scoring.attribution[:_MOST_EXPLAINED]])
    if not isinstance(policy.model, EstimatorModel):
        return policy
    return with_model_file(policy, rows, _rare_texts(facts, LoadedEstimator.of(policy.model).handover))


def encoding_of(
    fit: Fit, features: Features, training: Index, withheld: Collection[tuple[str, str]] = ()
) -> Encoding:
    """The fit's encoding. A pipeline that takes raw columns gets one too, for its reasons and for detecting drift."""
    (step,) = fit.transforms
    return (
        step.encoding
        if isinstance(step, Encoder)
        else learn_encoding(features[training], "codes", (), withheld)
    )


def with_model(policy: Policy, rows: FittedRows, explained: Sequence[str] = ()) -> Policy:
    """The finished policy with the fit's model: as plain data if it has such a format, and otherwise in memory."""
    model = rows.fit.model
    if not isinstance(model, Logistic | LightGBM | XGBoost | CatBoost):
        return with_estimator(policy, rows, explained)
    saved = model.saved
    return finish(
        replace(policy, model=without_extremes(saved) if isinstance(saved, LightGBMModel) else saved)
    )


def _rare_texts(facts: TableFacts, handover: Handover | None) -> dict[str, set[str]]:
    """For each column that a pipeline takes as text, the values that too few customers have to be named."""
    gate, table, rare = gate_of(facts), facts.inputs.table, {}
    for name in () if handover is None else (each.name for each in handover.columns if each.kind == "text"):
        (column,) = Features.of(table, [name])
        # An encoder takes numbers and dates that are stored as text for levels.
        column = column if isinstance(column, Category) else written_feature(name, table.original[name])
        assert isinstance(column, Category)
        shared = gate.shared(column.codes.astype(np.intp), len(column.levels) + 1)
        rare[name] = set(column.levels.filter(~shared[:-1]))
    return rare


def _as_written(inputs: AuditInput, customer: str) -> pl.Series:
    """The customers' keys. A long table no longer has the cells that were read, and holds a number as a float."""
    if len(inputs.table.original):
        return inputs.table.original[customer]
    return typed_keys_as_text(inputs.table.frame[customer])


def _reference(inputs: AuditInput, judged: ModelFacts, customer: str | None) -> Reference:
    level, level_error = level_and_error(judged.folds)
    clock = None if inputs.time is None else inputs.clock
    return Reference(
        roc_auc_error=auc_error(judged.folds),
        level=level,
        level_error=level_error,
        until=None if clock is None else clock.spell(float(clock.times.max())),
        horizon=inputs.options.horizon,
        treated=inputs.column("treated"),
        labels_checksum=labels_checksum(inputs.y),
        events_checksum=None
        if customer is None
        else events_checksum(_as_written(inputs, customer).filter(inputs.y == 1)),
    )


def without_extremes(model: LightGBMModel) -> LightGBMModel:
    """Round the least and the greatest value that LightGBM's text gives for each column. No prediction uses them."""

    def rounded(ends: re.Match[str]) -> str:
        low, high = rounded_range(float(ends[1]), float(ends[2]))
        return f"[{low!r}:{high!r}]" if low < high else "[0:0]"

    return LightGBMModel(
        re.sub(
            r"(?m)^feature_infos=.*", lambda line: re.sub(r"\[(\S+):(\S+)\]", rounded, line[0]), model.text
        )
    )


def blurred_amount(amount: Amount) -> Amount:
    """Round the amount that fills blanks. It is a median, and so one customer's own."""
    return Amount(amount.expression, blurred(amount.fill, amount.fill))


def _blurred_costs(costs: Costs) -> Costs:
    incentive = None if costs.incentive is None else blurred_amount(costs.incentive)
    return replace(
        costs, value=blurred_amount(costs.value), offer=blurred_amount(costs.offer), incentive=incentive
    )


def audited_columns(inputs: AuditInput, facts: TableFacts, encoding: Encoding) -> tuple[PolicyColumn, ...]:
    rows = sample_rows(facts.training, MOST_ROWS, inputs.options.seed)
    weight = None if inputs.weight is None else inputs.weight[rows]
    return tuple(
        audited_column(
            inputs.features.columns[coding.column].take(rows),
            inputs.table.types[coding.column],
            coding,
            weight,
        )
        for coding in encoding.columns
    )


def audited_ranges(inputs: AuditInput, facts: TableFacts, encoding: Encoding | None) -> tuple[Range, ...]:
    """The range in the training data of each number column that the model or a cost uses."""
    used = inputs.features.only(() if encoding is None else (coding.column for coding in encoding.columns))
    priced = Features.of(inputs.table, cost_columns(inputs.options, inputs.table).keys() - set(used.names))
    columns = (*used.numbers, *sorted(priced.numbers, key=lambda column: column.name))
    found = each_part(lambda column: audited_range(column.take(facts.training)), columns, len(facts.training))
    return tuple(each for each in found if each)


def identifier_columns(inputs: AuditInput, facts: TableFacts) -> tuple[str, ...]:
    """The columns that name a customer, also where the user dropped them by hand."""
    dropped = Features.of(inputs.table, (name for name, role in inputs.roles.items() if role == "dropped"))
    judged = {**facts.left_out, **left_out_columns(dropped, facts.training)}
    found = {name for name, why in judged.items() if why.role == "identifier"} | {inputs.column("group")}
    names = tuple(name for name in inputs.table.types if name in found - facts.leaks.columns)
    # A key that repeats in every period can pass for a feature, and the list would then have row numbers only.
    return names or tuple(islice(customer_columns(inputs.table, time=inputs.column("time")), 1))


def customer_column(inputs: AuditInput, facts: TableFacts, identifiers: tuple[str, ...]) -> str | None:
    """The column that names a customer: the group in a table of snapshots, or else the likeliest unique identifier."""
    group = inputs.column("group")
    if group is not None and inputs.column("time") is not None and inputs.options.group_pattern is None:
        # A group such as a store has many rows in a period, and then another column may name the customer.
        own = (
            name for name in (group, *filter(named_as_customer, identifiers)) if _once_a_period(inputs, name)
        )
        return next(own, group)
    distinct = len(inputs.y) - (facts.copies.repeats.same_features if facts.copies.repeats else 0)
    keys = [name for name in identifiers if inputs.table.distinct_values(name) >= distinct]
    if not keys and inputs.column("time") is not None:
        found = set(customer_columns(inputs.table, time=inputs.column("time")))
        likely = (name for name in identifiers if named_as_id(name) or name in found)
        keys = [name for name in likely if _once_a_period(inputs, name)]
    return max(keys, key=lambda name: (named_as_id(name), named_as_key(name)), default=None)


def _once_a_period(inputs: AuditInput, name: str) -> bool:
    return inputs.table.frame.select(name, str(inputs.column("time"))).n_unique() == len(inputs.y)
