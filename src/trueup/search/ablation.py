"""What a column or a split is worth: paired differences in AUC from one model on the same folds."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise, product

import numpy as np

from trueup.data.features import Feature
from trueup.data.rows import Rows
from trueup.errors import InputError
from trueup.models.bank import BANK, BankModel
from trueup.models.boosting import LightGBM, fit_lightgbm
from trueup.models.encode import Encode
from trueup.parallel.executor import Executor
from trueup.stats.arrays import Index
from trueup.stats.effects import PRACTICAL_AUC, Effect
from trueup.stats.intervals import differences
from trueup.validation.folds import OutOfFold, Scored, auc, cross_validate, fit_each
from trueup.validation.loop import Fit, Split, fit_recipe
from trueup.validation.recipe import Recipe
from trueup.validation.splitters import FOLDS, Shuffled, TableSplitter, overlap

MOST_ROWS = 50_000
# Small tables are noisy and quick to fit, so their folds are drawn twice.
_TWICE_BELOW = 2_000
_FIRST_FOLDS = 2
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
        self.splits, self.groups = self.folds(splitter), splitter.groups
        self._scored: dict[tuple[Recipe, int], Scored] = {}
        self._shares: dict[Recipe, dict[str, float]] = {}

    def folds(self, splitter: TableSplitter) -> tuple[Split, ...]:
        return splitter.repeated(2 if len(self.sample) < _TWICE_BELOW else 1).split(
            self.sample, self.rows.y, self.seed
        )

    def add(self, column: Feature) -> None:
        """Make a derived column available to `run`."""
        self.rows = replace(self.rows, x=self.rows.x.replacing(column))

    def run(self, column_sets: Sequence[Iterable[str]], stage: str = "") -> list[OutOfFold]:
        """Cross-validate each set of columns on the runner's own folds.

        A set is fitted once, however often it is asked for. `stage` names the work in the progress line.
        """
        recipes = [quick_recipe(columns) for columns in column_sets]
        return [
            OutOfFold(each, overlap(self.splits)) for each in self._on_folds(recipes, len(self.splits), stage)
        ]

    def first_folds(self, columns: Iterable[str], stage: str = "") -> OutOfFold:
        """As `run`, on the first two folds alone. A later `run` does not fit them again."""
        return OutOfFold(
            self._on_folds([quick_recipe(columns)], _FIRST_FOLDS, stage)[0], overlap(self.splits)
        )

    def reaches(self, columns: Collection[str], least: float, stage: str) -> bool:
        """Whether `run` has a mean AUC of `least`. It stops early if perfect later folds would not be enough."""
        first = self.first_folds(columns, stage)
        error = (1 - mean_auc(first)) * len(first.folds) / len(self.splits)
        return 1 - error >= least and mean_auc(self.run([columns], stage)[0]) >= least

    def gain_shares(self, columns: Collection[str]) -> dict[str, float]:
        """Each column's share of the gain, which is the loss that its splits remove, in one fit on the whole sample."""
        recipe = quick_recipe(columns)
        if columns and recipe not in self._shares:
            fit = self._whole_fit(recipe)
            assert isinstance(fit.model, LightGBM)
            gains = fit.model.booster.feature_importance("gain")
            self._shares[recipe] = shares = dict.fromkeys(columns, 0.0)
            for name, gain in zip(fit.transform(self.rows.x[self.sample[:1]]).source, gains, strict=True):
                shares[name] += float(gain / (gains.sum() or 1.0))
        return self._shares.get(recipe, {})

    def run_split(self, columns: Iterable[str], splitter: TableSplitter, stage: str = "") -> OutOfFold:
        """Cross-validate one set of columns on the folds of another splitter."""
        splits = self.folds(splitter)
        (folds,) = cross_validate(
            [(quick_recipe(columns), splits)], self.rows, self.seed, self.executor, stage
        )
        return OutOfFold(folds, overlap(splits))

    def _whole_fit(self, recipe: Recipe) -> Fit:
        return fit_recipe(recipe, self.rows, Split(self.sample, self.sample[:1]), self.seed)

    def _on_folds(self, recipes: Sequence[Recipe], folds: int, stage: str) -> list[tuple[Scored, ...]]:
        wanted = dict.fromkeys(product(recipes, range(folds)))
        new = [each for each in wanted if each not in self._scored]
        trials = [(recipe, [self.splits[fold]]) for recipe, fold in new]
        done = cross_validate(trials, self.rows, self.seed, self.executor, stage)
        self._scored.update(zip(new, chain(*done), strict=True))
        return [tuple(self._scored[recipe, fold] for fold in range(folds)) for recipe in recipes]


class SingleFitRunner(AblationRunner):
    """For a table with rows to spare: each set of columns is fitted once, and scored on folds of other rows.

    It learns from two fifths of `among`. Its folds show the noise of the test rows, and not that of the training rows.
    """

    def __init__(self, rows: Rows, among: Index, splitter: Shuffled, seed: int, executor: Executor) -> None:
        super().__init__(rows, among, splitter, seed, executor)
        if len(self.splits) != FOLDS:
            raise InputError("The rarer class lies in too few groups to set some of them aside.")
        self.sample = np.union1d(self.splits[0].test, self.splits[1].test)
        others = splitter.split(np.setdiff1d(among, self.sample), rows.y, seed)
        self.splits = tuple(replace(each, train=self.sample) for each in others)
        self._fits: dict[Recipe, Fit] = {}

    def run(self, column_sets: Sequence[Iterable[str]], stage: str = "") -> list[OutOfFold]:
        fits = self._fitted([quick_recipe(columns) for columns in column_sets], stage)
        ends = np.cumsum([0, *(len(each.test) for each in self.splits)])
        scored = (Scored.of(fit.predictions, self.rows.weight) for fit in fits)
        return [OutOfFold(tuple(each[slice(*pair)] for pair in pairwise(ends)), 0.0) for each in scored]

    def _whole_fit(self, recipe: Recipe) -> Fit:
        return self._fitted([recipe], "")[0]

    def _fitted(self, recipes: Sequence[Recipe], stage: str) -> list[Fit]:
        split = Split(self.sample, np.concatenate([each.test for each in self.splits]))
        new = [recipe for recipe in dict.fromkeys(recipes) if recipe not in self._fits]
        done = fit_each([(recipe, split) for recipe in new], self.rows, self.seed, self.executor, stage)
        self._fits.update(zip(new, done, strict=True))
        return [self._fits[recipe] for recipe in recipes]


def quick_recipe(columns: Iterable[str]) -> Recipe:
    """A small boosted model of these columns."""
    names = tuple(sorted(columns))
    model = _QUICK_MODEL if names else BANK["logistic"]
    return Recipe(model, (Encode(names, model.layout),))
