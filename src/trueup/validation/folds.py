"""Cross-validating recipes, and holding their out-of-fold predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trueup.data.rows import Rows
from trueup.parallel.executor import Executor
from trueup.results.common import Estimate
from trueup.stats.arrays import Floats, Index, Labels, Mask
from trueup.stats.influence import Influence
from trueup.stats.intervals import FoldMean, fold_mean
from trueup.stats.ranking import Ranking
from trueup.stats.variance import SHARE, FoldSample, Sampling
from trueup.validation.loop import Fit, Predictions, Split, fit_recipe
from trueup.validation.recipe import Recipe


@dataclass(frozen=True)
class Scored:
    """Rows with a model's `raw` probability, which ranks them, and the calibrated `probability`, which prices them."""

    position: Index
    y: Labels
    raw: Floats
    probability: Floats
    weight: Floats | None = None
    repeat: int = 0

    @classmethod
    def of(cls, predictions: Predictions, weight: Floats | None) -> "Scored":
        position, raw = predictions.position, predictions.probability
        weight = None if weight is None else weight[position]
        return cls(position, predictions.y, raw, raw, weight, predictions.repeat)

    @classmethod
    def pool(cls, parts: Sequence["Scored"]) -> "Scored":
        weights = [part.weight for part in parts if part.weight is not None]
        return cls(
            np.concatenate([part.position for part in parts]),
            np.concatenate([part.y for part in parts]),
            np.concatenate([part.raw for part in parts]),
            np.concatenate([part.probability for part in parts]),
            np.concatenate(weights) if weights else None,
        )

    def __getitem__(self, rows: Mask | slice) -> "Scored":
        weight = None if self.weight is None else self.weight[rows]
        return Scored(self.position[rows], self.y[rows], self.raw[rows], self.probability[rows], weight)

    def mapped(self, calibration: Callable[[Floats], Floats]) -> "Scored":
        return replace(self, probability=calibration(self.raw))

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.y, self.raw, self.weight)

    @property
    def base_rate(self) -> float:
        return float(np.average(self.y, weights=self.weight))


@dataclass(frozen=True)
class OutOfFold:
    """One model's predictions on every fold. `overlap` is test rows over training rows.

    `clusters` numbers the table's rows so that those which are not independent, such as one customer's, are equal.
    `times` has the time of each of the table's rows, if the folds are in time order.
    """

    folds: tuple[Scored, ...]
    overlap: float
    clusters: Index | None = None
    times: Floats | None = None

    @cached_property
    def sampling(self) -> Sampling:
        """The customers and the period of each fold, from which intervals are made."""
        samples = []
        for fold, period in zip(self.folds, self._periods(), strict=True):
            customer = fold.position if self.clusters is None else self.clusters[fold.position]
            cases = min(effective_customers(customer[fold.y == side]) for side in (0, 1))
            samples.append(FoldSample(customer, cases, fold.repeat, period))
        return Sampling(tuple(samples), 1 + max(int(each.customer.max()) for each in samples), self.overlap)

    def _periods(self) -> Sequence[int | None]:
        """A number for each fold's period. Folds that were cut from the same stretch of time share one."""
        if self.times is None:
            return [None] * len(self.folds)
        periods, period, end = [], 0, -np.inf
        for fold in self.folds:
            times = self.times[fold.position]
            period, end = period + bool(times.min() > end), max(end, times.max())
            periods.append(period)
        return periods

    def each(self, figure: Callable[[Scored], float | None]) -> list[float | None]:
        """The figure's value in each fold."""
        return [figure(fold) for fold in self.folds]

    def mean(self, values: Sequence[float | None]) -> FoldMean | None:
        """The mean of one value a fold, with a standard error from their spread."""
        return fold_mean(values, self.overlap)

    def spread(self, figure: Callable[[Scored], float | None]) -> float | None:
        """The standard deviation of the figure over the folds."""
        mean = self.mean(self.each(figure))
        return None if mean is None else mean.sd

    def estimate(
        self,
        figure: Callable[[Scored], Influence | None],
        holdout: Scored | None = None,
        within: tuple[float, float] = SHARE,
        chance: float | None = None,
    ) -> Estimate:
        """The figure's mean over the folds, with its 95% interval. See `Sampling.estimate`."""
        on_holdout = None if holdout is None else figure(holdout)
        return self.sampling.estimate(
            [figure(fold) for fold in self.folds], on_holdout, within, chance=chance
        )

    def others(self, fold: Scored) -> Scored:
        """The other folds of the same repeat, pooled. They share no row with this fold."""
        return Scored.pool(
            [other for other in self.folds if other.repeat == fold.repeat and other is not fold]
        )

    def rounds(self) -> list[Scored]:
        """For each repeat, its folds pooled, so that each holds every row once."""
        repeats = sorted({fold.repeat for fold in self.folds})
        return [Scored.pool([fold for fold in self.folds if fold.repeat == repeat]) for repeat in repeats]

    def pooled(self) -> Scored:
        return Scored.pool(self.folds)


def effective_customers(customer: Index, weight: Floats | None = None) -> float:
    """How many customers of equal size would tell as much as these rows do (Kish, 1965)."""
    sizes = np.bincount(customer, weight)
    return float(sizes.sum() ** 2 / (sizes @ sizes or 1))


def auc(scored: Scored) -> float | None:
    return scored.ranking.roc_auc()


def average_precision(scored: Scored) -> float | None:
    return scored.ranking.average_precision()


def cross_validate(
    trials: Sequence[tuple[Recipe, Sequence[Split]]], rows: Rows, seed: int, executor: Executor, stage: str
) -> list[tuple[Scored, ...]]:
    """Fit each recipe on each of its splits. Only the predictions are kept."""
    tasks = [(recipe, split, seed, False) for recipe, splits in trials for split in splits]
    done = iter(_scored(executor.run(_fit_and_predict, rows, tasks, stage), rows))
    return [tuple(next(done) for _ in splits) for _, splits in trials]


def fit_each(
    trials: Sequence[tuple[Recipe, Split]], rows: Rows, seed: int, executor: Executor, stage: str
) -> list[Fit]:
    """Fit each recipe on its split, and keep the models."""
    done = executor.run(_fit_and_predict, rows, [(*each, seed, True) for each in trials], stage)
    return [each for each in done if isinstance(each, Fit)]


def validate_and_fit(
    recipe: Recipe,
    splits: Sequence[Split],
    final: Split | None,
    rows: Rows,
    seed: int,
    executor: Executor,
    stage: str,
) -> tuple[tuple[Scored, ...], Fit | None]:
    """One recipe's predictions on each split, and beside them its whole fit on any `final` split."""
    tasks = [(recipe, split, seed, split is final) for split in (final, *splits) if split is not None]
    done = executor.run(_fit_and_predict, rows, tasks, stage)
    return _scored(done, rows), done[0] if isinstance(done[0], Fit) else None


def score_fitted(
    fit: Fit, splits: Sequence[Split], final: Split, rows: Rows, executor: Executor, stage: str
) -> tuple[tuple[Scored, ...], Fit]:
    """As `validate_and_fit`, for a model that is fitted already, on rows that none of the splits tests."""
    last, *folds = executor.run(_predict, rows, [(fit, split) for split in (final, *splits)], stage)
    return _scored(folds, rows), replace(fit, predictions=last)


def _predict(rows: Rows, task: tuple[Fit, Split]) -> Predictions:
    fit, split = task
    test = rows.take(split.test)
    return Predictions(test.position, test.y, fit.probability(test.x), split.fold, split.repeat)


def _fit_and_predict(rows: Rows, task: tuple[Recipe, Split, int, bool]) -> Fit | Predictions:
    recipe, split, seed, keep_model = task
    fit = fit_recipe(recipe, rows, split, seed)
    return fit if keep_model else fit.predictions


def _scored(done: Sequence[Fit | Predictions], rows: Rows) -> tuple[Scored, ...]:
    return tuple(Scored.of(each, rows.weight) for each in done if isinstance(each, Predictions))
