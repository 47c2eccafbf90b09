"""How much a random split inflates the score, against one that respects copies, groups or time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trueup.data.features import Features, Number
from trueup.errors import InputError
from trueup.options.shared import ROW_ORDER
from trueup.search.ablation import AblationRunner, AucEffect, mean_auc, split_effect
from trueup.search.stepwise import correlations
from trueup.stats.arrays import Floats, Index, Labels, weights_of
from trueup.stats.effects import PRACTICAL_AUC, Effect
from trueup.stats.ranking import auc_error
from trueup.validation.folds import OutOfFold, effective_customers
from trueup.validation.splitters import Forward, TableSplitter

_MOST_DATES = 2
_STRETCH = 50_000


@dataclass(frozen=True)
class TimeThresholds:
    """What decides that a score falls in time order. Copies and groups need only a real effect."""

    # Where nobody said that a column is time, only a fall in AUC of this size is worth a warning.
    unasked_gap: float = 0.02
    # The first random folds are enough if the fall is this many standard errors below that.
    early_errors: float = 3
    # This share of the fall must remain after allowing for the smaller training sets of forward folds.
    share_due_to_time: float = 0.5
    # A date that correlates with a tenure or an age below this is when the customer began, and not the row's time.
    start_date_correlation: float = -0.98
    # From this correlation between neighbouring labels, the file is in blocks of one class. Such a file is a time
    # series only if neighbouring rows also have similar values, with this correlation in most number columns.
    block_correlation: float = 0.95
    series_correlation: float = 0.5


THRESHOLDS = TimeThresholds()


@dataclass(frozen=True)
class SplitInflation:
    """AUC with a random split (`effect.first`) and with an honest one (`effect.second`).

    `asked` says that the audit's own score uses the honest split, and `matters` that the inflation is real.
    """

    kind: Literal["copies", "group", "time"]
    column: str | None
    asked: bool
    effect: AucEffect
    matters: bool
    pattern: str | None = None


def compare_splits(
    runner: AblationRunner,
    columns: Collection[str],
    *,
    random: TableSplitter | None,
    honest: TableSplitter | None,
) -> AucEffect:
    """The AUC under the `random` splitter against the `honest` one. None stands for the runner's own splitter."""
    runs = (
        runner.run([columns])[0] if splitter is None else runner.run_split(columns, splitter)
        for splitter in (random, honest)
    )
    return split_effect(*runs)


def matters(gap: AucEffect) -> bool:
    """Whether the random split scores higher than the honest one, both overall and on the same test rows."""
    return gap.first - gap.second > PRACTICAL_AUC and gap.real


def time_matters(
    runner: AblationRunner, columns: Collection[str], forward: Forward, gap: AucEffect, least: float
) -> bool:
    """Whether the score falls by `least` or more in time order, for a reason other than smaller training sets.

    Forward folds train on fewer rows. The same folds over shuffled times show how much of the fall that explains.
    """
    if gap.first - gap.second < least:
        return False
    source = np.arange(len(forward.times))
    source[runner.sample] = np.random.default_rng([runner.seed, 6]).permutation(runner.sample)
    shuffled = Forward(
        forward.times[source], None if forward.label_final_at is None else forward.label_final_at[source]
    )
    try:
        control = mean_auc(runner.run_split(columns, shuffled))
    except InputError:
        return False
    fall = control - gap.second
    # A signal that fades over time lowers the late folds of both runs, so the paired effect does not show it.
    positives, negatives = np.bincount(runner.rows.y[runner.sample])[::-1]
    unpaired = Effect(fall, auc_error(control, positives, negatives), len(runner.splits))
    beyond_chance = matters(gap) or unpaired.is_real(least)
    return beyond_chance and fall > max(least, THRESHOLDS.share_due_to_time * (gap.first - gap.second))


def unasked_time(runner: AblationRunner, features: Features, try_row_order: bool) -> Iterator[SplitInflation]:
    """Try each date column, and the order of the rows, as time."""
    for name, times in _clocks(
        features, runner.sample, try_row_order and not _in_blocks(features, runner.rows.y)
    ):
        forward, columns = Forward(times), features.without([name]).names
        try:
            in_order = runner.run_split(columns, forward)
        except InputError:
            continue
        if (gap := _clearly_small_gap(runner, features.names, in_order)) is not None:
            yield SplitInflation("time", name, False, gap, False)
            continue
        gap = split_effect(runner.run([features.names])[0], in_order)
        # A date that helps within one period lets the model find a row's neighbours, which is part of the inflation.
        compared = features.names if matters(gap) else columns
        yield SplitInflation(
            "time", name, False, gap, time_matters(runner, compared, forward, gap, THRESHOLDS.unasked_gap)
        )


def _clearly_small_gap(
    runner: AblationRunner, columns: Collection[str], in_order: OutOfFold
) -> AucEffect | None:
    """The gap from the first random folds, if they have cases enough to show that it is too small for a warning."""
    first = runner.first_folds(columns)
    random, honest = mean_auc(first), mean_auc(in_order)
    # Folds of a few large groups, or with a few heavy rows, can differ far more than their numbers of rows suggest.
    scored = first.pooled()
    customer = scored.position if runner.groups is None else runner.groups[scored.position]
    weight = weights_of(scored.y, scored.weight)
    negatives, positives = (
        int(effective_customers(customer[own], weight[own])) for own in (scored.y == 0, scored.y == 1)
    )
    # The noise of the AUC itself is more than that of a difference on mostly the same rows.
    error = auc_error(min(random, honest), positives, negatives)
    if random - honest + THRESHOLDS.early_errors * error >= THRESHOLDS.unasked_gap:
        return None
    return AucEffect(random, honest, Effect(random - honest, error, len(first.folds)))


def _clocks(features: Features, rows: Index, try_row_order: bool) -> Iterator[tuple[str, Floats]]:
    """The name and the values of each column that could be the rows' time."""
    dates = [column for column in features.numbers if column.is_date and not column.blank[rows].any()]
    dates = [date for date in dates if not _is_a_start_date(date, features, rows)]
    yield from ((column.name, column.values) for column in dates[:_MOST_DATES])
    # A file that is sorted by a column is in that column's order, which was tried above if it is a date.
    if try_row_order and not any(_sorted_by(column, rows) for column in features.numbers):
        yield ROW_ORDER, np.arange(len(features), dtype=np.float64)


def _in_blocks(features: Features, y: Labels) -> bool:
    """Whether the file was put together from blocks of one class, so that its order cannot be time."""

    def with_previous(values: Floats) -> float:
        return float(correlations(np.column_stack([values[1:_STRETCH], values[:_STRETCH][:-1]]))[0, 1])

    changes = np.count_nonzero(np.diff(y)) / (2 * len(y) * y.mean() * (1 - y.mean()))
    if 1 - changes < THRESHOLDS.block_correlation:
        return False
    alike = [with_previous(column.values) for column in features.numbers]
    return not alike or bool(np.median(alike) < THRESHOLDS.series_correlation)


def _is_a_start_date(date: Number, features: Features, rows: Index) -> bool:
    """Whether a date mirrors a tenure or an age. It then says when a customer began, and not when the row was taken."""
    spans = (column.values[rows] for column in features.numbers if not column.is_date)
    return any(
        correlations(np.column_stack([date.values[rows], span]))[0, 1] < THRESHOLDS.start_date_correlation
        for span in spans
    )


def _sorted_by(column: Number, rows: Index) -> bool:
    steps = np.diff(column.values[rows])
    return bool((steps >= 0).all() or (steps <= 0).all())
