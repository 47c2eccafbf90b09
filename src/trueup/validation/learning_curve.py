"""How many rows a large table's models need, so that more rows would add little to the AUC."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log2

import numpy as np

from trueup.data.rows import Rows
from trueup.parallel.executor import Executor
from trueup.stats.arrays import Index, Labels
from trueup.stats.variance import customer_error
from trueup.validation import metrics
from trueup.validation.folds import Scored, effective_customers, fit_each
from trueup.validation.loop import Fit, Split
from trueup.validation.recipe import Recipe
from trueup.validation.splitters import FOLDS, Forward, TableSplitter, overlap

_STAGE = "Finding how many rows the models need"


@dataclass(frozen=True)
class CurveThresholds:
    """What decides that a sample of the training data is enough to fit on."""

    # With less training data than this, cross-validating on all of it is quick.
    least_rows: int = 400_000
    # The first sample that may be chosen has a quarter of the training data, or this many rows if that is fewer.
    first_rows: int = 200_000
    # The curve is measured on at most this many other rows.
    scored_rows: int = 60_000
    # With fewer rows of the rarer class among those, the curve is too noisy to be called flat.
    least_cases: int = 1_000
    # The AUC that all the training data would add may be at most this.
    most_loss: float = 0.002
    # From this much training data, with this many customers of each class, random folds can be one fewer. Each then
    # learns from 75% of the rows in place of 80%, which is under a tenth of a doubling.
    rows_for_fewer_folds: int = 60_000
    cases_for_fewer_folds: int = 2_500


THRESHOLDS = CurveThresholds()


@dataclass(frozen=True)
class FitPlan:
    """The folds, and the split of the final fit.

    Where a sample is enough, random folds all have the final split's sample as their training rows, and none of it
    among their test rows. `shared` then has each recipe's one fit. A plan with fewer folds than usual
    keeps the `usual` one.
    """

    splits: tuple[Split, ...]
    final: Split
    shared: tuple[Fit, ...] | None = None
    usual: "FitPlan | None" = None

    @property
    def overlap(self) -> float:
        """Test rows over training rows. It is 0 for a shared fit, where no fold is in another's training rows."""
        return overlap(self.splits) if self.shared is None else 0.0


def with_fewer_folds(whole: FitPlan, y: Labels, splitter: TableSplitter, seed: int) -> FitPlan:
    """The plan with one fold fewer, if the table is large. Every row is still scored, and the final fit is the same."""
    training = whole.final.train
    if isinstance(splitter, Forward) or len(training) < THRESHOLDS.rows_for_fewer_folds:
        return whole
    customer = training if splitter.groups is None else splitter.groups[training]
    cases = min(effective_customers(customer[y[training] == side]) for side in (0, 1))
    if cases < THRESHOLDS.cases_for_fewer_folds:
        return whole
    return FitPlan(replace(splitter, folds=FOLDS - 1).split(training, y, seed), whole.final, usual=whole)


def with_enough_rows(
    whole: FitPlan,
    recipes: Sequence[Recipe],
    rows: Rows,
    splitter: TableSplitter,
    seed: int,
    executor: Executor,
) -> FitPlan:
    """The plan with a sample that is enough for the best recipe, or unchanged if that needs over half of the rows.

    The sample doubles until the learning curve is flat.
    """
    splits, final = whole.splits, whole.final
    if len(final.train) < THRESHOLDS.least_rows:
        return whole
    rng = np.random.default_rng([seed, 9])
    groups = np.arange(len(rows)) if splitter.groups is None else splitter.groups
    # Every sample is the rows with the lowest draws, so it holds all smaller samples. Random folds need whole groups.
    forward = isinstance(splitter, Forward)
    draws = rng.random(len(rows)) if forward else rng.random(groups.max() + 1)[groups]

    def lowest(among: Index, size: int) -> Index:
        return (
            among
            if size >= len(among)
            else among[draws[among] <= np.partition(draws[among], size - 1)[size - 1]]
        )

    pool = splits[-1].train if forward else final.train
    others = splits[-1].test if forward else np.setdiff1d(pool, lowest(pool, len(pool) // 2), True)
    scored = np.sort(rng.permutation(others)[: THRESHOLDS.scored_rows])
    if np.bincount(rows.y[scored], minlength=2).min() < THRESHOLDS.least_cases:
        return whole

    size = min(len(final.train) // 4, THRESHOLDS.first_rows)
    sizes, curves = [size // 4, size // 2, size], [list[Fit]() for _ in recipes]
    while sizes[-1] <= len(pool) // 2:
        samples = [lowest(pool, each) for each in sizes]
        if np.ptp(rows.y[samples[0]]) == 0 or len(samples[-1]) > 1.1 * sizes[-1]:
            # A few very large groups make up the table, so a sample of them is not like it.
            return whole
        # The largest sample and the most complex model start first, so that the workers finish together.
        trials = [(recipe, Split(each, scored)) for each in samples for recipe in recipes]
        fits = fit_each(trials[::-1], rows, seed, executor, _STAGE)[::-1]
        curves = [[*curve[-2:], *fits[place :: len(recipes)]] for place, curve in enumerate(curves)]
        doublings = log2(len(final.train) / sizes[-1])
        now, later = zip(*(_outlook(each, rows, groups, doublings) for each in curves), strict=True)
        if max(later) - max(now) <= THRESHOLDS.most_loss:
            break
        sizes = [2 * sizes[-1]]
    else:
        return whole

    if forward:
        *folds, last = (replace(each, train=lowest(each.train, sizes[-1])) for each in (*splits, final))
        return FitPlan(tuple(folds), last)
    sample = samples[-1]
    folds = [replace(each, train=sample, test=np.setdiff1d(each.test, sample, True)) for each in splits]
    if any(len(np.unique(rows.y[each.test])) < 2 for each in folds):
        return whole
    return FitPlan(tuple(folds), replace(final, train=sample), tuple(curve[-1] for curve in curves))


def _outlook(curve: Sequence[Fit], rows: Rows, groups: Index, doublings: float) -> tuple[float, float]:
    """The AUC of the last of three fits, and the most that it is expected to reach after more `doublings`."""
    first, second, third = (metrics.roc_auc(Scored.of(fit.predictions, rows.weight)) for fit in curve)
    assert first and second and third, "the scored rows hold both classes"
    both = third - first
    noise = customer_error(both, groups[curve[-1].predictions.position])
    return third.value, third.value + remaining_gain(
        both.value + noise, third.value - second.value, doublings
    )


def remaining_gain(both: float, last: float, doublings: float) -> float:
    """What more doublings of the rows may add to a score that gained `both` from the last two, and `last` from one.

    A model's error falls with a power of its rows, which is usually between 1/2 and 1. So each doubling adds between
    a half and 0.71 of what the one before did. The slower fall is assumed. One gain alone is noisy, so the last is
    taken to be at least the share of both that this fall gives it.
    """
    fall = 0.5**0.5
    return float(max(last, both * fall / (1 + fall), 0.0) * fall * (1 - fall**doublings) / (1 - fall))
