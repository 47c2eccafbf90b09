"""The models that an audit compares, each with the recipe and the rows that it is fitted from."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from trueup.checks.facts import AuditInput, TableFacts
from trueup.commands.audit.privacy import withheld_levels
from trueup.data.encoding import Layout
from trueup.data.rows import Rows
from trueup.data.table import with_text
from trueup.errors import InputError
from trueup.models.bank import BANK, BankModel, bank_model
from trueup.models.custom import OwnColumns, UserModel, row_pointers
from trueup.models.encode import Encode
from trueup.models.imbalance import ClassWeights, Smote
from trueup.options.audit import DEFAULT_MODELS, AuditOptions
from trueup.search.sampling import sample_rows
from trueup.stats.arrays import Index
from trueup.validation.loop import Split, fit_recipe
from trueup.validation.recipe import Learner, Recipe, Step

_TRIAL_ROWS = 1_000


@dataclass(frozen=True)
class CandidateModel:
    """A model to compare. `recipe` gives its Recipe for any set of columns, and `note` is a sentence for the report."""

    name: str
    recipe: Callable[[Sequence[str]], Recipe]
    rows: Rows
    note: str | None = None
    is_built_in: bool = False


def requested_models(options: AuditOptions, estimators: Sequence[object]) -> list[BankModel | UserModel]:
    """The models to compare, in order of preference in a tie: the user's estimators, then the simplest named ones.

    Each of `estimators` is an estimator, or a mapping from the user's own names to estimators or built-in models.
    """
    # Naming a model loads its libraries, which the checks of a table do not need.
    by_default = () if estimators or options.predictions or options.data_only else DEFAULT_MODELS
    asked = {bank_model(name.strip().lower()).name for name in options.model or by_default}
    unnamed = [UserModel.of(each) for each in estimators if not isinstance(each, Mapping)]
    if len({model.name for model in unnamed}) < len(unnamed):
        unnamed = [replace(model, name=f"{model.name} {place}") for place, model in enumerate(unnamed, 1)]
    models = [
        *(_renamed(*pair) for each in estimators if isinstance(each, Mapping) for pair in each.items()),
        *unnamed,
        *(model for name, model in BANK.items() if name in asked),
    ]
    for name, uses in Counter(model.name for model in models).items():
        if uses > 1:
            raise InputError(f"Two models are called `{name}`. Give each a name of its own.")
    if options.imbalance != "none" and options.predictions and not models:
        raise InputError("--imbalance is for training, and with --predictions alone nothing is trained.")
    return models


def _renamed(name: object, model: object) -> BankModel | UserModel:
    if not isinstance(name, str) or not name.strip() or "`" in name:
        raise InputError(
            f"A model's name must be text, not blank and without backticks, but one is {name!r}."
        )
    if isinstance(model, str):
        return replace(bank_model(model.strip().lower()), name=name)
    return replace(UserModel.of(model), name=name)


def candidate_model(
    model: BankModel | UserModel, inputs: AuditInput, facts: TableFacts, source: object
) -> CandidateModel:
    if isinstance(model, UserModel):
        return _own(model, inputs, facts, source)
    if model.balances and inputs.options.imbalance != "none":
        raise InputError(
            f"`{model.name}` evens the classes by itself, and `--imbalance {inputs.options.imbalance}` would correct "
            "them twice. Pass one of them."
        )
    return replace(_encoded(model, model.layout, inputs, facts), is_built_in=True)


def _balancing(inputs: AuditInput) -> tuple[Step, ...]:
    steps: dict[str, tuple[Step, ...]] = {"none": (), "weights": (ClassWeights(),), "smote": (Smote(),)}
    return steps[inputs.options.imbalance]


def _encoded(model: Learner, layout: Layout, inputs: AuditInput, facts: TableFacts) -> CandidateModel:
    # SMOTE interpolates between rows, which needs scaled and one-hot columns.
    layout = "dense" if inputs.options.imbalance == "smote" else layout
    withheld = withheld_levels(facts)

    def recipe(columns: Sequence[str]) -> Recipe:
        if not columns:
            return Recipe(BANK["logistic"], (Encode((), "dense"),))
        return Recipe(
            model, (Encode(tuple(columns), layout, facts.redundancy.formulas, withheld), *_balancing(inputs))
        )

    return CandidateModel(model.name, recipe, Rows.of(inputs.features, inputs.y, inputs.weight))


def _own(model: UserModel, inputs: AuditInput, facts: TableFacts, source: object) -> CandidateModel:
    """The first way of handing over the table that the estimator accepts, tried on a few training rows."""
    encoded = _encoded(model, "dense", inputs, facts)
    encoded = replace(
        encoded, note=f"{model.name} was given trueup's own encoding of the columns, not the raw ones."
    )
    trial = _trial_rows(inputs, facts)
    first_error = None
    for each in (
        *(() if inputs.options.imbalance == "smote" else _as_given(model, inputs, facts, source)),
        encoded,
    ):
        try:
            fit_recipe(each.recipe(facts.columns), each.rows, Split(trial, trial[:20]), inputs.options.seed)
        except InputError as error:
            first_error = first_error or error
        else:
            return each
    assert first_error is not None
    raise first_error


def _trial_rows(inputs: AuditInput, facts: TableFacts) -> Index:
    """A few training rows on which to try an estimator: both classes, and a blank of each column that has any."""
    rows = facts.training
    parts = [
        sample_rows(rows[inputs.y[rows] == side], _TRIAL_ROWS // 2, inputs.options.seed) for side in (0, 1)
    ]
    parts += [rows[column.blank[rows]][:1] for column in inputs.features.only(facts.columns)]
    return np.unique(np.concatenate(parts))


def _as_given(
    model: UserModel, inputs: AuditInput, facts: TableFacts, source: Any
) -> Iterator[CandidateModel]:
    """The ways to give an estimator raw columns: the user's frame or the typed table, with the features or all
    columns.
    """
    frames: list[tuple[Any, Index]] = [(_typed_frame(inputs, source), np.arange(len(inputs.y)))]
    if hasattr(source, "columns"):
        frames.insert(0, (source, inputs.table.position))
    for frame, position in frames:
        own = {str(name).strip(): name for name in frame.columns}
        every = {name: own[name] for name in inputs.table.types if name in own and name != inputs.target}
        if not set(facts.columns) <= every.keys():
            continue
        rows = Rows.of(row_pointers(facts.columns, position), inputs.y, inputs.weight)
        for names in (
            [every] if model.picks_by_position else [{name: every[name] for name in facts.columns}, every]
        ):
            handover = OwnColumns(frame, names, facts.columns, int(position[facts.training[0]]))
            yield CandidateModel(model.name, _recipes(model, handover, _balancing(inputs)), rows)


def _recipes(
    model: UserModel, handover: OwnColumns, balancing: tuple[Step, ...]
) -> Callable[[Sequence[str]], Recipe]:
    return lambda columns: Recipe(model, (replace(handover, live=frozenset(columns)), *balancing))


def _typed_frame(inputs: AuditInput, source: object) -> Any:
    """The typed table in the library that the user brought; for a file, in pandas where it is installed."""
    frame = inputs.table.frame
    frame = with_text(frame, frame.columns)
    if isinstance(source, pl.DataFrame) or find_spec("pandas") is None:
        return frame
    import pandas

    return pandas.DataFrame({column.name: column.to_numpy() for column in frame})
