"""Fits an audit's choices again on other rows: the model, and then its calibrator and its rule on folds.

Nothing is checked or chosen here, and no holdout is kept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from trueup.commands.audit.estimators import FittedRows
from trueup.commands.audit.policy import encoding_of, with_model
from trueup.commands.audit.programme import population_weights
from trueup.data.distribution import audited_column
from trueup.data.features import Features
from trueup.data.periods import times_of
from trueup.data.reading.columns import Conventions
from trueup.data.rows import Rows
from trueup.data.table import Table, match_names
from trueup.decision.policy_rows import every_row, require_columns
from trueup.decision.prices import learn_costs, prices_of
from trueup.decision.rules import learn_rule
from trueup.errors import InputError
from trueup.models.bank import bank_model
from trueup.models.custom import OwnColumns, UserModel, row_pointers
from trueup.models.encode import Encode
from trueup.models.imbalance import ClassWeights, Smote
from trueup.options.audit import AuditOptions
from trueup.options.shared import ROW_ORDER
from trueup.results.common import ColumnType
from trueup.results.policy import FORMAT, Audited, Policy, RuleName, ScoreColumn
from trueup.stats.arrays import Labels
from trueup.stats.calibrators import CALIBRATORS, calibrate
from trueup.validation.folds import Scored
from trueup.validation.loop import Split, fit_recipe
from trueup.validation.recipe import Recipe, Step
from trueup.validation.splitters import Forward, Shuffled, Splitter
from trueup.version import __version__

_VERIFIED_ROWS = 200


@dataclass(frozen=True)
class Choices:
    """What an audit chose.

    Attributes:
        model: A built-in model's name, or an estimator.
        columns: The columns that the model may use, with their types. None means all, typed by their contents.
        raw_columns: The columns that an estimator takes as they are. None means that it takes trueup's encoding.
    """

    model: Any
    columns: Mapping[str, ColumnType] | None
    raw_columns: Sequence[str] | None
    calibration: str
    rule: RuleName | None


def refit(frame: Any, y: Labels, choices: Choices, options: AuditOptions) -> Policy:
    """The policy that these choices give on a frame, which is an ArrayTable if the user gave an array."""
    table = every_row(frame, choices.columns or {}, Conventions())
    columns = [name for name in choices.columns or table.types if name != options.target]
    require_columns(columns, table.types)
    features = Features.of(table, match_names(columns, table.types).values())
    everyone, seed = np.arange(len(y)), options.seed
    weight = population_weights(
        table, y, options.weight and table.find(options.weight, "--weight"), options.base_rate
    )
    recipe, x = _recipe(choices, options, frame, features)
    rows = Rows.of(x, y, weight)

    splits = _splitter(table, options).split(everyone, y, seed)
    scored = Scored.pool(
        [Scored.of(fit_recipe(recipe, rows, split, seed).predictions, weight) for split in splits]
    )
    calibrator = CALIBRATORS[choices.calibration](scored.y, scored.raw, scored.weight)
    costs, rule = learn_costs(options, table, everyone), None
    if costs is not None:
        prices = prices_of(costs, table, everyone)[0][scored.position]
        rule = learn_rule(
            choices.rule or "expected-value", scored.mapped(partial(calibrate, calibrator)), prices
        )

    fit = fit_recipe(recipe, rows, Split(everyone, everyone[:_VERIFIED_ROWS]), seed)
    encoding = encoding_of(fit, features, everyone)
    audited = Audited(
        rows=len(y), base_rate=float(np.average(y, weights=weight)), roc_auc=None, has_lift=True
    )
    policy = Policy(
        format=FORMAT,
        version=__version__,
        target=options.target,
        positive="1",
        identifiers=(),
        customer=None,
        time=None,
        costs=costs,
        capacity=options.capacity,
        rule=rule,
        audited=replace(audited, date_order=table.origin.date_order, decimal=table.origin.decimal),
        model_name=recipe.model.name,
        columns=tuple(
            audited_column(features.columns[each.column], table.types[each.column], each, weight)
            for each in encoding.columns
        ),
        encoding=encoding,
        model=ScoreColumn(None),
        calibrator=calibrator,
    )
    return with_model(policy, FittedRows(fit, features, everyone))


def _recipe(
    choices: Choices, options: AuditOptions, frame: Any, features: Features
) -> tuple[Recipe, Features]:
    """The recipe, and the features that it takes."""
    steps: dict[str, tuple[Step, ...]] = {"none": (), "weights": (ClassWeights(),), "smote": (Smote(),)}
    balancing, smote = steps[options.imbalance], options.imbalance == "smote"
    if isinstance(choices.model, str):
        built_in = bank_model(choices.model)
        return Recipe(
            built_in, (Encode(features.names, "dense" if smote else built_in.layout), *balancing)
        ), features
    model = UserModel.of(choices.model)
    if choices.raw_columns is None or smote:
        return Recipe(model, (Encode(features.names, "dense"), *balancing)), features
    labels = {str(label).strip(): label for label in frame.columns}
    handed = choices.raw_columns or features.names
    require_columns(handed, labels)
    names = {own: labels[own] for own in match_names(handed, labels).values()}
    pointers = row_pointers(features.names, np.arange(len(features)))
    return Recipe(model, (OwnColumns(frame, names, features.names, 0), *balancing)), pointers


def _splitter(table: Table, options: AuditOptions) -> Splitter:
    if options.time == ROW_ORDER:
        return Forward(np.arange(len(table), dtype=np.float64))
    if options.time is not None:
        times = times_of(table, table.find(options.time, "--time"))
        if np.isnan(times).any():
            raise InputError(f"--time: `{options.time}` has blanks. Remove those rows.")
        return Forward(times)
    if options.group is None:
        return Shuffled()
    (column,) = Features.of(table, [table.find(options.group, "--group")])
    return Shuffled(column.distinct()[0])
