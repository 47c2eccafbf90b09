"""What a column or a split is worth: paired differences in AUC from one model on the same folds."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from trueup.data.features import Feature
from trueup.data.rows import Rows
from trueup.models.bank import BANK, BankModel
from trueup.models.boosting import LightGBM, fit_lightgbm
from trueup.models.encode import Encode
from trueup.parallel.executor import Executor
from trueup.stats.arrays import Index
from trueup.stats.effects import PRACTICAL_AUC, Effect
from trueup.stats.intervals import differences
from trueup.validation.folds import OutOfFold, Scored, auc, cross_validate
from trueup.validation.loop import Split, fit_recipe
from trueup.validation.recipe import Recipe
from trueup.validation.splitters import TableSplitter, overlap

MOST_ROWS = 50_000
# Small tables are noisy and quick to fit, so their folds are drawn twice.
_TWICE_BELOW = 2_000
_QUICK_MODEL = BankModel("quick lightgbm", partial(fit_lightgbm, quick=True), layout="codes")


@dataclass(frozen=True)
class AucEffect:
    """Two cross-validated AUCs, and the first minus the second, fold by fold."""

    first: float
    second: float
    difference: Effect

    @property
    def real(self) -> bool:
        return self.difference.is_real(PRACTICAL_AUC)


def effect(first: OutOfFold, second: OutOfFold) -> AucEffect:
    """The AUC of `first` minus that of `second`. Both runs must have the same folds."""
    difference = Effect.of(differences(first.each(auc), second.each(auc)), second.overlap)
    assert difference is not None, "every fold holds both classes"
    return AucEffect(mean_auc(first), mean_auc(second), difference)


def split_effect(random: OutOfFold, honest: OutOfFold) -> AucEffect:
    """What a random split adds. To pair the two, its predictions are regrouped into the honest folds."""
    pooled = random.rounds()[0]
    order = np.argsort(pooled.position)

    def regrouped(fold: Scored) -> Scored:
        return replace(
            fold, raw=pooled.raw[order[np.searchsorted(pooled.position, fold.position, sorter=order)]]
        )

    paired = effect(OutOfFold(tuple(map(regrouped, honest.folds)), honest.overlap), honest)
    return replace(paired, first=mean_auc(random))


def mean_auc(folds: OutOfFold) -> float:
    return float(np.mean([value for value in folds.each(auc) if value is not None]))


class AblationRunner:
    """Cross-validates LightGBM on a sample of the training data, with any columns and any way of splitting."""

    def __init__(
        self, rows: Rows, sample: Index, splitter: TableSplitter, seed: int, executor: Executor
    ) -> None:
        self.rows, self.sample, self.seed, self.executor = rows, sample, seed, executor
        self.splits = self.folds(splitter)
        self._done: dict[Recipe, OutOfFold] = {}
        self._shares: dict[Recipe, dict[str, float]] = {}

    def folds(self, splitter: TableSplitter) -> tuple[Split, ...]:
        return splitter.repeated(2 if len(self.sample) < _TWICE_BELOW else 1).split(
            self.sample, self.rows.y, self.seed
        )

    def add(self, column: Feature) -> None:
        """Make a derived column available to `run`."""
        self.rows = replace(self.rows, x=self.rows.x.replacing(column))

    def run(self, column_sets: Sequence[Iterable[str]], stage: str) -> list[OutOfFold]:
        """Cross-validate each set of columns on the runner's own folds.

        A set is fitted once, however often it is asked for. `stage` names the work in the progress line.
        """
        recipes = [quick_recipe(columns) for columns in column_sets]
        new = [recipe for recipe in dict.fromkeys(recipes) if recipe not in self._done]
        results = cross_validate(
            [(recipe, self.splits) for recipe in new], self.rows, self.seed, self.executor, stage
        )
        self._done.update(
            (recipe, OutOfFold(folds, overlap(self.splits)))
            for recipe, folds in zip(new, results, strict=True)
        )
        return [self._done[recipe] for recipe in recipes]

    def gain_shares(self, columns: Collection[str]) -> dict[str, float]:
        """Each column's share of the gain, which is the loss that its splits remove, in one fit on the whole sample."""
        recipe = quick_recipe(columns)
        if columns and recipe not in self._shares:
            fit = fit_recipe(recipe, self.rows, Split(self.sample, self.sample[:1]), self.seed)
            assert isinstance(fit.model, LightGBM)
            gains = fit.model.booster.feature_importance("gain")
            self._shares[recipe] = shares = dict.fromkeys(columns, 0.0)
            for name, gain in zip(fit.transform(self.rows.x[self.sample[:1]]).source, gains, strict=True):
                shares[name] += float(gain / (gains.sum() or 1.0))
        return self._shares.get(recipe, {})

    def run_split(self, columns: Iterable[str], splitter: TableSplitter, stage: str) -> OutOfFold:
        """Cross-validate one set of columns on the folds of another splitter."""
        splits = self.folds(splitter)
        (folds,) = cross_validate(
            [(quick_recipe(columns), splits)], self.rows, self.seed, self.executor, stage
        )
        return OutOfFold(folds, overlap(splits))


def quick_recipe(columns: Iterable[str]) -> Recipe:
    """A small boosted model of these columns."""
    names = tuple(sorted(columns))
    model = _QUICK_MODEL if names else BANK["logistic"]
    return Recipe(model, (Encode(names, model.layout),))
