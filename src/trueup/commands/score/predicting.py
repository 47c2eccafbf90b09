"""Computes each customer's uncalibrated score and reasons, one batch at a time."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import polars as pl

from trueup.commands.score.inputs import ScoreInput
from trueup.data.distribution import Tally
from trueup.data.features import Features, Number
from trueup.data.ranges import Strays, ranges_of
from trueup.data.score_column import raw_probability
from trueup.data.table import fold_name
from trueup.decision.policy import SavedModel
from trueup.errors import InputError
from trueup.explain.reasons import REASONS, reasons
from trueup.explain.replacement import by_replacement
from trueup.explain.shap_values import by_source_column
from trueup.models.scorers import Additive
from trueup.parallel.executor import Executor
from trueup.results.policy import Encoding, EstimatorModel, Policy, ScoreColumn
from trueup.stats.arrays import Floats, Index
from trueup.text import count, named

_CELLS_PER_TASK = 1_000_000
_ROWS_FOR_REASONS_HINT = 100_000


class Scorer(Protocol):
    """A policy's model. `raw` gives one score, or one row of scores, for each customer."""

    @property
    def encoding(self) -> Encoding: ...

    def raw(self, features: Features) -> Floats: ...


@dataclass(frozen=True)
class RawScores:
    """The uncalibrated scores, what the checks need to know of each model column, and the reader's notes."""

    raw: Floats
    tallies: dict[str, Tally] = field(default_factory=dict)
    strays: dict[str, Strays] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def model_scores(model: Scorer, inputs: ScoreInput, executor: Executor) -> RawScores:
    """Score every customer with the policy's own model."""
    rows = len(inputs.table)
    if not inputs.policy.columns:
        return RawScores(model.raw(Features({}, rows)))
    ranges, start = ranges_of(inputs.policy), 0
    raw: list[Floats] = []
    tallies: dict[str, Tally] = {}
    strays: dict[str, Strays] = {}
    notes: list[str] = []
    for features, origin in inputs.features():
        executor.progress("Scoring", start, rows)
        try:
            with warnings.catch_warnings():
                # As in the audit. A pipeline would repeat its warnings for each batch.
                warnings.simplefilter("ignore")
                raw += executor.run(
                    lambda own, task: model.raw(own[task]), features, _tasks(features, _CELLS_PER_TASK)
                )
        except InputError as error:
            raise InputError(
                f"{str(error).rstrip('.')}.{_new_values(inputs.policy, model.encoding, features)}"
            ) from error
        notes += origin.notes
        unreadable = {fold_name(name): cells for name, cells in origin.unreadable.items()}
        position = inputs.table.position[start : start + len(features)]
        for audited, coding in zip(inputs.policy.columns, model.encoding.columns, strict=True):
            name = audited.name
            tally = Tally.of(
                audited, coding, features.columns[name], unreadable.get(fold_name(name), 0), position
            )
            tallies[name] = tallies[name] + tally if name in tallies else tally
            if name in ranges:
                found = Strays.of(ranges[name], features.number(name), start)
                strays[name] = strays[name] + found if name in strays else found
        start += len(features)
    return RawScores(np.concatenate(raw), tallies, strays, tuple(notes))


def _new_values(policy: Policy, encoding: Encoding, features: Features) -> str:
    """Sentences about the values that the audit did not see, which are the usual reason why a pipeline fails."""
    blank, unseen = [], []
    for audited, coding in zip(policy.columns, encoding.columns, strict=True):
        tally = Tally.of(audited, coding, features.columns[audited.name], 0, np.arange(len(features)))
        blank += [audited.name] * bool(tally.blank and not audited.blank)
        unseen += [audited.name] * bool(tally.unseen)
    blanks = f" There are blanks in {named(blank)}, and the audit had none. Fill them, or give the pipeline an imputer."
    levels = (
        f" There are new or rare values in {named(unseen)}. An encoder's `handle_unknown` can allow them."
    )
    return blanks * bool(blank) + levels * bool(unseen)


def strays_in_costs(inputs: ScoreInput, columns: Collection[str]) -> dict[str, Strays]:
    """The rows outside the audited range, for each of these cost `columns` that the policy has a range for."""
    table = inputs.table
    return {
        each.column: Strays.of(each, Number(own, table.frame[own].to_numpy()))
        for each in inputs.policy.ranges
        if (own := table.find_optional(each.column)) in columns and own and table.types[own] == "number"
    }


def given_scores(inputs: ScoreInput, column: str) -> RawScores:
    """Take the scores from a column, for a policy that holds no model. Raises InputError if they do not suit it."""
    saved = inputs.policy.model
    assert isinstance(saved, ScoreColumn)
    name = inputs.table.find(column, "--predictions")
    scores = inputs.table.frame[name].to_numpy()
    if blanks := int(np.isnan(scores).sum()):
        raise InputError(
            f"`{name}` has no score in {count(blanks, 'row')}. Score those customers, or remove them."
        )
    if saved.centre is None and (scores.min() < 0 or scores.max() > 1):
        raise InputError(
            f"`{name}` runs from {scores.min():g} to {scores.max():g}, but the policy was made for "
            "probabilities from 0 to 1."
        )
    return RawScores(raw_probability(saved, scores))


def explain_rows(
    model: SavedModel | None, inputs: ScoreInput, rows: Index | None, order: Index, executor: Executor
) -> pl.DataFrame:
    """Every customer's reasons, in the given `order`. They are blank outside `rows`, and when there is no model."""
    found = [pl.DataFrame({name: [None] for name in REASONS}, schema=dict.fromkeys(REASONS, pl.String))]
    places = np.zeros(len(order), dtype=np.intp)
    if model is not None and rows is not None and inputs.policy.columns:
        rows, explained = np.sort(rows), 0
        stage = "Finding reasons" + " (--reasons can limit them)" * (len(rows) > _ROWS_FOR_REASONS_HINT)

        def explain(features: Features, task: Index) -> pl.DataFrame:
            own = features[task]
            return reasons(_contributions(model, inputs.policy, own), model.encoding, own)

        # An estimator is called many times for each task, and each call has a fixed cost.
        cells = _CELLS_PER_TASK // (20 if isinstance(model.model, Additive) else 5)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for features, _ in inputs.features(rows):
                for _, done in executor.stream(explain, features, _tasks(features, cells)):
                    found.append(done)
                    explained += len(done)
                    executor.progress(stage, explained, len(rows))
        places[rows] = np.arange(1, len(rows) + 1)
    return pl.concat(found, rechunk=True)[places[order]]


def _contributions(model: SavedModel, policy: Policy, features: Features) -> Floats:
    if isinstance(model.model, Additive):
        return by_source_column(model.model, model.matrix(features))[0]
    assert isinstance(policy.model, EstimatorModel)
    return by_replacement(model.raw, features, policy.columns, model.encoding, policy.model.explained)


def _tasks(features: Features, cells: int) -> list[Index]:
    """Split the row positions into consecutive parts of about `cells` cells each."""
    rows = len(features)
    return np.array_split(np.arange(rows), min(1 + rows * len(features.names) // cells, rows))
