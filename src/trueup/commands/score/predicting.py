"""Computes each customer's uncalibrated score and reasons, one batch at a time."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Protocol, TypeVar

import numpy as np
import polars as pl

from trueup.commands.score.batches import CustomerBatches, Work
from trueup.data.distribution import Tally
from trueup.data.features import Features
from trueup.data.ranges import Strays, ranges_of
from trueup.data.score_column import raw_probability
from trueup.data.split_table import SplitTable
from trueup.data.table import fold_name
from trueup.data.workspace import in_sizes
from trueup.decision.effect_parts import column_parts
from trueup.decision.policy import SavedModel
from trueup.errors import InputError
from trueup.explain.reasons import REASONS, reasons
from trueup.explain.replacement import by_replacement
from trueup.explain.shap_values import by_source_column
from trueup.models.scorers import Additive
from trueup.results.policy import Encoding, EstimatorModel, Policy, ScoreColumn
from trueup.results.uplift_policy import UpliftPolicy
from trueup.stats.arrays import Floats, Index, Mask
from trueup.text import count, named

Counts = TypeVar("Counts", Tally, Strays)

_CELLS_PER_TASK = 1_000_000
_ROWS_FOR_REASONS_HINT = 100_000


class Scorer(Protocol):
    """A policy's model. `raw` gives one score, or one row of scores, for each customer."""

    @property
    def encoding(self) -> Encoding: ...

    def raw(self, features: Features) -> Floats: ...


@dataclass(frozen=True)
class _Piece:
    """The scores of consecutive rows, which of them are `outside` an audited range, and the counts of each column."""

    raw: Floats
    outside: Mask
    tallies: dict[str, Tally]
    strays: dict[str, Strays]


class RawScores:
    """The uncalibrated scores of a table's rows, and what the checks need to know of each column of the model."""

    def __init__(self, policy: Policy, model: Scorer | None, batches: CustomerBatches) -> None:
        self._policy, self._model, self._batches = policy, model, batches
        self._pieces = batches.workspace.shelf(list[pl.DataFrame]())
        self._tallies: dict[str, Tally] = {}
        self.strays: dict[str, Strays] = {}

    @property
    def work(self) -> Work[_Piece] | None:
        """What scores a batch, or None if the model reads no column."""
        if self._model is None or not self._policy.columns:
            return None
        return Work(partial(_scored, self._model, self._policy), _CELLS_PER_TASK, "Scoring")

    @property
    def tallies(self) -> dict[str, Tally]:
        unreadable = {fold_name(name): cells for name, cells in self._batches.unreadable.items()}
        return {
            name: replace(each, unreadable=unreadable.get(fold_name(name), 0))
            for name, each in self._tallies.items()
        }

    def add(self, piece: _Piece, position: Index) -> None:
        """Add the result of `work` for the next rows, which have these positions."""
        self._pieces.append(pl.DataFrame({"raw": piece.raw, "outside": piece.outside}))
        for name, tally in piece.tallies.items():
            add_to(self._tallies, name, replace(tally, first_unseen=int(position[tally.first_unseen])))
        for name, strays in piece.strays.items():
            add_to(self.strays, name, replace(strays, first=int(position[strays.first])))

    def of(self, table: SplitTable, score_column: str | None) -> Iterator[tuple[Floats, Mask]]:
        """Each part's scores, and its rows outside an audited range. Rows that were not added yet are scored now."""
        if self._model is None:
            raws = _given_scores(self._policy, table, str(score_column))
        elif (work := self.work) is None:
            raws = (self._model.raw(Features({}, rows)) for rows in table.sizes)
        else:
            with quietly():
                for each in () if self._tallies else self._batches.apply(work, table.among_rows_read()):
                    self.add(*each)
            return (
                (each["raw"].to_numpy(), each["outside"].to_numpy())
                for each in in_sizes(self._pieces, table.sizes)
            )
        return ((raw, np.zeros(len(raw), dtype=bool)) for raw in raws)


def add_to(counts: dict[str, Counts], name: str, more: Counts) -> None:
    counts[name] = counts[name] + more if name in counts else more


@contextmanager
def quietly() -> Iterator[None]:
    """Ignore warnings, as in the audit. A pipeline would repeat its own for each batch."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _scored(model: Scorer, policy: Policy, features: Features) -> _Piece:
    try:
        raw = model.raw(features)
    except InputError as error:
        raise InputError(
            f"{str(error).rstrip('.')}.{_new_values(policy, model.encoding, features)}"
        ) from error
    rows, ranges = np.arange(len(features)), ranges_of(policy)
    outside, tallies, strays = np.zeros(len(features), dtype=bool), {}, {}
    for audited, coding in zip(policy.columns, model.encoding.columns, strict=True):
        name = audited.name
        tallies[name] = Tally.of(audited, coding, features.columns[name], 0, rows)
        if name in ranges:
            strays[name], own = Strays.of(ranges[name], features.number(name), rows)
            outside |= own
    return _Piece(raw, outside, tallies, strays)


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


def _given_scores(policy: Policy, table: SplitTable, column: str) -> Iterator[Floats]:
    """Take the scores from a column, for a policy that holds no model. Raises InputError if they do not suit it."""
    saved, name = policy.model, table.head.find(column, "--predictions")
    assert isinstance(saved, ScoreColumn)
    scores = table.column(lambda part: part.frame[name].to_numpy())
    if blanks := int(np.isnan(scores).sum()):
        raise InputError(
            f"`{name}` has no score in {count(blanks, 'row')}. Score those customers, or remove them."
        )
    if saved.centre is None and (scores.min() < 0 or scores.max() > 1):
        raise InputError(
            f"`{name}` runs from {scores.min():g} to {scores.max():g}, but the policy was made for "
            "probabilities from 0 to 1."
        )
    return (raw_probability(saved, part.frame[name].to_numpy()) for part in table.parts)


def explain_rows(
    model: Scorer | None, policy: Policy, batches: CustomerBatches, table: SplitTable, rows: Mask
) -> Iterator[pl.DataFrame]:
    """The reasons of each part's customers. They are blank outside `rows`, and unless the model is an audit's."""
    explain = partial(_reasons, model, policy) if isinstance(model, SavedModel) and policy.columns else None
    return _explained(explain, batches, table, rows)


def explain_offers(
    policy: UpliftPolicy, given: Mapping[str, Mask], batches: CustomerBatches, table: SplitTable, rows: Mask
) -> Iterator[pl.DataFrame]:
    """The same for a policy of `uplift`. `given` marks the customers for whom it chose each offer.

    The reasons are for the effect of that offer, or under the rule `risk` for the risk. The other rules have none.
    """
    if policy.rule != "uplift" or not policy.columns:
        explain = partial(_offer_reasons, policy, None) if policy.rule == "risk" and policy.columns else None
        return _explained(explain, batches, table, rows)
    by_offer = [
        _explained(partial(_offer_reasons, policy, arm), batches, table, rows & own)
        for arm, own in given.items()
    ]
    return (reduce(pl.DataFrame.update, frames) for frames in zip(*by_offer, strict=True))


def _explained(
    explain: Callable[[Features], pl.DataFrame] | None,
    batches: CustomerBatches,
    table: SplitTable,
    rows: Mask,
) -> Iterator[pl.DataFrame]:
    blank = pl.DataFrame({name: [None] for name in REASONS}, schema=dict.fromkeys(REASONS, pl.String))
    found = table.workspace.shelf(list[pl.DataFrame]())
    if explain is None:
        rows = np.zeros_like(rows)
    elif rows.any():
        stage = "Finding reasons" + " (--reasons can limit them)" * int(rows.sum() > _ROWS_FOR_REASONS_HINT)
        with quietly():
            for each, _ in batches.apply(
                Work(explain, _CELLS_PER_TASK // 5, stage), table.among_rows_read(rows)
            ):
                found.append(each)
    parts = np.split(rows, np.cumsum(table.sizes)[:-1])
    explained = in_sizes(found, (int(own.sum()) for own in parts if own.any()))
    return (pl.concat([blank, next(explained) if own.any() else blank])[own.cumsum() * own] for own in parts)


def _offer_reasons(policy: UpliftPolicy, arm: str | None, features: Features) -> pl.DataFrame:
    return reasons(column_parts(policy, features, arm), policy.encoding, features)


def _reasons(model: SavedModel, policy: Policy, features: Features) -> pl.DataFrame:
    return reasons(_contributions(model, policy, features), model.encoding, features)


def _contributions(model: SavedModel, policy: Policy, features: Features) -> Floats:
    if isinstance(model.model, Additive):
        return by_source_column(model.model, model.matrix(features))[0]
    assert isinstance(policy.model, EstimatorModel)
    return by_replacement(model.raw, features, policy.columns, model.encoding, policy.model.explained)
