"""Score and price every row of a large table's holdout, one batch at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trueup.checks.facts import TableFacts
from trueup.checks.whole_table import UsableRows, WholeTable
from trueup.commands.audit.large.keys import customer_key, hashes
from trueup.commands.audit.scoring import Scoring
from trueup.data.features import Features
from trueup.data.score_column import raw_probability
from trueup.data.table import Table
from trueup.decision.prices import Prices, cost_columns, prices_of
from trueup.decision.rules import Capacity
from trueup.errors import InputError
from trueup.results.common import ColumnType
from trueup.results.policy import Costs, ScoreColumn
from trueup.stats.arrays import Floats, Index, Mask
from trueup.stats.dominance import THRESHOLDS
from trueup.validation.folds import Scored
from trueup.validation.loop import Fit
from trueup.validation.splitters import FOLDS, scatter

# The width of the first bins in which rows are merged, in log-odds. The bins of amounts are wider, in logarithms.
_FIRST_WIDTH, _WIDER_FOR_AMOUNTS = 2.0**-16, 8
_AMOUNTS = ("weight", "value", "offer", "incentive")


@dataclass(frozen=True)
class WholeHoldout:
    """The scored holdout. Its positions continue those of the sample, as do its prices and periods."""

    scored: Scored
    rows: pl.DataFrame

    def prices(self, sample: Prices) -> Prices:
        def joined(own: Floats, name: str) -> Floats:
            return np.append(own, self.rows[name].to_numpy())

        incentive = None if sample.incentive is None else joined(sample.incentive, "incentive")
        return replace(
            sample,
            value=joined(sample.value, "value"),
            offer=joined(sample.offer, "offer"),
            incentive=incentive,
        )

    def capacity(self, sample: Capacity | None) -> Capacity | None:
        if sample is None or sample.period is None:
            return sample
        return replace(sample, period=np.append(sample.period, self.rows["period"].to_numpy()))


@dataclass(frozen=True)
class Sides:
    """Tells which rows of the whole table are in the holdout.

    Under `--time`, those are the rows from `start`. If all the rows were split at once, they are those that are `held`.
    Otherwise the holdout has the sample's `tested` rows, their groups and copies, and a fifth of the rest, but never a
    group or a copy of a row that was `trained` on. Both give the sorted values of each key that ties a row to others.
    """

    usable: UsableRows
    start: float | None
    trained: Mapping[str, Index]
    tested: Mapping[str, Index]
    held: Sequence[bytes] | None = None

    @classmethod
    def of(cls, facts: TableFacts, held: Index) -> "Sides":
        """`held` is the sample's holdout."""
        inputs, whole = facts.inputs, _whole(facts)
        if inputs.clock is not None:
            return cls(whole.usable, np.inf if whole.holdout_start is None else whole.holdout_start, {}, {})
        if whole.held is not None:
            return cls(whole.usable, None, {}, {}, whole.held)
        by_features = facts.copies.keeps_equal_rows_together
        # For each key of a row that ties it to others, the same key of the sample's rows.
        ties = {"position": "position"}
        ties |= (
            {"features": "features"} if by_features and whole.repeats and whole.repeats.same_features else {}
        )
        ties |= {} if inputs.groups is None else {customer_key(0): "customer"}
        trained, tested = (
            {
                key: np.unique(whole.draw.keys[own].gather(rows).drop_nulls().to_numpy())
                for key, own in ties.items()
            }
            for rows in (facts.training, held)
        )
        return cls(whole.usable, None, trained, tested)

    def marked(self, number: int) -> tuple[pl.DataFrame, Mask, Mask]:
        """A batch's keys, which of its rows are in the holdout, and which are in the gap before it."""
        names = {"position", "y", "weight", "time", "final", *self.trained}
        keys = self.usable.keys(number, names)
        if self.held is not None:
            held = np.unpackbits(np.frombuffer(self.held[number], np.uint8), count=len(keys))
            return keys, held.astype(bool), np.zeros(len(keys), bool)
        if self.start is not None:
            later = (keys["time"] >= self.start).to_numpy()
            return keys, later, ~later & (keys["final"] > self.start).to_numpy()
        trained, tested = (
            np.any([_among(keys[key], known) for key, known in side.items()], axis=0)
            for side in (self.trained, self.tested)
        )
        unit = keys.select(pl.coalesce(pl.col(key).cast(pl.UInt64) for key in reversed([*self.trained])))
        drawn = scatter(unit.to_series().to_numpy(), FOLDS) == 0
        return keys, ~trained & (tested | drawn), np.zeros(len(keys), bool)

    def sizes(self, number: int) -> tuple[int, int]:
        """A batch's rows in the holdout and in the gap."""
        _, inside, gap = self.marked(number)
        return int(inside.sum()), int(gap.sum())


@dataclass(frozen=True)
class _Scoring:
    """What scores a batch. `types` are the sample's for the columns that are needed. `periods` are their starts."""

    sides: Sides
    types: Mapping[str, ColumnType]
    features: Sequence[str]
    scorer: Fit | ScoreColumn
    costs: Costs | None
    class_weights: tuple[float, float]
    periods: Floats


def score_whole_holdout(facts: TableFacts, scoring: Scoring, costs: Costs | None) -> WholeHoldout:
    """Apply the sample's model, or its reading of a column of scores, to all the holdout's rows.

    If they are too many to keep, those with one label and period, and nearly equal scores and amounts, are merged.
    """
    inputs, whole = facts.inputs, _whole(facts)
    periods = None if inputs.clock is None or inputs.campaigns is None else inputs.clock.periods()
    names = {*cost_columns(inputs.options, inputs.table), *inputs.score_columns, *facts.columns}
    shared = _Scoring(
        Sides.of(facts, scoring.holdout.position),
        {name: inputs.table.types[name] for name in names},
        facts.columns,
        scoring.scorer,
        costs,
        whole.class_weights,
        np.zeros(0) if periods is None else periods[1],
    )
    pieces, width = list[pl.DataFrame](), _FIRST_WIDTH
    for piece in whole.run(_score_batch, shared, whole.stored.numbers, "Scoring the holdout"):
        pieces += [] if piece is None else [piece]
        if sum(map(len, pieces)) > whole.holdout_rows:
            # Half the room is left free, so that not every batch needs a merge.
            while len(merged := _merged(pl.concat(pieces), width)) > whole.holdout_rows / 2 and width < 1:
                pieces, width = [merged], 2 * width
            pieces = [merged]
    rows = _limited(pl.concat(pieces), facts, costs)
    raw, weight = rows["raw"].to_numpy(), (rows["weight"] * rows["rows"]).to_numpy()
    return WholeHoldout(
        Scored(len(inputs.y) + np.arange(len(rows)), rows["y"].to_numpy(), raw, raw, weight), rows
    )


def _score_batch(scoring: _Scoring, number: int) -> pl.DataFrame | None:
    """The label, period, score and amounts of each of a batch's rows in the holdout, if it has any."""
    keys, inside, _ = scoring.sides.marked(number)
    if not inside.any():
        return None
    keys, batch = keys.filter(inside), scoring.sides.usable.stored.batch(number, scoring.types)
    batch = _typed_as(scoring.types, batch.keep(np.isin(batch.position, keys["position"]), ""))
    y = keys["y"].to_numpy()
    prices = None if scoring.costs is None else prices_of(scoring.costs, batch)[0]
    amounts = {name: getattr(prices, name, None) for name in _AMOUNTS[1:]}
    columns = {
        "y": y,
        "period": np.maximum(np.searchsorted(scoring.periods, keys["time"].to_numpy(), "right") - 1, 0),
        "raw": _raw_scores(scoring, batch),
        "weight": keys["weight"].to_numpy() * np.array(scoring.class_weights)[y],
        **{name: np.zeros(len(y)) if each is None else each for name, each in amounts.items()},
        "rows": np.ones(len(y)),
    }
    return pl.DataFrame(columns)


def _whole(facts: TableFacts) -> WholeTable:
    assert facts.inputs.whole is not None
    return facts.inputs.whole


def _among(keys: pl.Series, known: Index) -> Mask:
    """Whether each key is one of the sorted `known` ones. A blank is not."""
    if not len(known):
        return np.zeros(len(keys), dtype=bool)
    values = keys.fill_null(0).to_numpy()
    found = known[np.minimum(np.searchsorted(known, values), len(known) - 1)] == values
    return np.asarray(found & keys.is_not_null().to_numpy())


def _typed_as(sample: Mapping[str, ColumnType], batch: Table) -> Table:
    """The batch with the sample's types, in which numbers that are codes have become categories."""
    types = {name: sample[name] for name in batch.types}
    codes = [name for name, kind in batch.types.items() if kind == "number" and types[name] != kind]
    as_text = (batch.frame[name].cast(pl.Int64, strict=False).cast(pl.String) for name in codes)
    return replace(batch, frame=batch.frame.with_columns(as_text), types=types)


def _raw_scores(scoring: _Scoring, batch: Table) -> Floats:
    scorer = scoring.scorer
    if isinstance(scorer, Fit):
        return scorer.probability(Features.of(batch, scoring.features))
    scores = batch.frame[str(scorer.column)].to_numpy()
    if scorer.centre is None and (scores.min() < 0 or scores.max() > 1):
        raise InputError(
            f"--predictions: `{scorer.column}` is between 0 and 1 in every row of the sample, but not in all of the "
            "holdout. Correct those scores."
        )
    return raw_probability(scorer, scores)


def _merged(rows: pl.DataFrame, width: float) -> pl.DataFrame:
    """One row for each bin, with weighted means, so that the total weight and the total of each amount stay exact."""
    raw = pl.col("raw").clip(1e-300, 1 - 1e-16)
    amounts = (pl.col(_AMOUNTS).log() / (width * _WIDER_FOR_AMOUNTS)).floor()
    bins = rows.select("y", "period", (raw / (1 - raw)).log() // width, amounts)
    which = np.unique(hashes(bins, 0).to_numpy(), return_inverse=True)[1]
    one = np.empty(which.max() + 1, np.intp)
    one[which] = np.arange(len(rows))
    mass = (rows["rows"] * rows["weight"]).to_numpy()
    sizes, masses = np.bincount(which, rows["rows"].to_numpy()), np.bincount(which, mass)
    means = {
        name: np.bincount(which, mass * rows[name].to_numpy()) / masses for name in ("raw", *_AMOUNTS[1:])
    }
    merged = rows.select("y", "period")[one].with_columns(**means, rows=sizes, weight=masses / sizes)
    return merged.select(rows.columns).with_columns(pl.col("raw").clip(0, 1))


def _limited(rows: pl.DataFrame, facts: TableFacts, costs: Costs | None) -> pl.DataFrame:
    """Lower the amounts that would dominate the holdout's total, by the rule of `limit_dominant`."""
    table, weight = facts.inputs.table, facts.inputs.column("weight")
    prices = None if costs is None else prices_of(costs, table)[0]
    sample = {name: getattr(prices, name, None) for name in _AMOUNTS[1:]}
    for name, own in (
        sample | {"weight": None if weight is None else table.frame[weight].to_numpy()}
    ).items():
        if own is None or not len(positive := own[facts.training][own[facts.training] > 0]):
            continue
        usual, amounts = np.quantile(positive, 0.95, method="lower"), rows[name].to_numpy()
        if amounts.max() >= THRESHOLDS.dominant_share * (amounts @ rows["rows"].to_numpy()):
            rows = rows.with_columns(
                pl.Series(name, np.where(amounts > THRESHOLDS.times_usual * usual, usual, amounts))
            )
    return rows
