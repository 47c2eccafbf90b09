"""Fits the models of `uplift`: the risk, the baseline, and each arm's effect. All are small and regularised.

An effect is learnt by regressing outcomes, less the baseline, on the arm (the R-learner of Nie and Wager, 2021). A
ridge regression and shallow boosted trees each do that, and their weights come from rows that neither had seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from scipy.special import expit, logit

from trueup.decision.effects import Predicted, linear_part, spread, tree_part, with_baseline
from trueup.models.boosting import LightGBM, import_lightgbm
from trueup.results.policy import LightGBMModel
from trueup.results.uplift_policy import EffectModel, Margin, UpliftModels
from trueup.stats.arrays import Floats, Labels
from trueup.stats.shrinkage import evidence_ridge, posterior_mean
from trueup.stats.uplift import CONTROL, Trial


@dataclass(frozen=True)
class LearningSettings:
    """How strongly the models are regularised."""

    # The gain of a split is a chi-squared statistic. It must exceed twice the logarithm of the number of independent
    # splits that were tried, as the best of so many would by chance. A column offers about this many.
    splits_a_column: int = 8
    # A leaf must hold about this many of the rarer outcome, or a single event could decide it.
    events_a_leaf: int = 10
    rounds: int = 40
    leaves: int = 6
    learning_rate: float = 0.25
    # Before any row has tested them, the ridge regression and the trees each get this weight, give or take the second.
    weight: float = 0.6
    weight_deviation: float = 0.35
    # An effect rarely changes by more than this share of a change in the baseline chance.
    slope_deviation: float = 0.3
    # A customer counts as if the variance of their outcome were at least this share of the mean variance.
    least_variance: float = 0.25


SETTINGS = LearningSettings()
# Newton's method needs few passes over the rows, but each costs the square of the columns.
_NEWTON_COLUMNS = 120


@dataclass(frozen=True)
class Learnt:
    """The models, and for each arm the ridge regression and the trees as they were before they got their weights."""

    models: UpliftModels
    unweighted: tuple[Margin, ...]

    def parts(self, predicted: Predicted) -> list[Floats]:
        """For each arm, the two learners' effects on these rows, as two columns."""
        x = with_baseline(predicted.x, predicted.baseline)
        return [_parts(margin, x) for margin in self.unweighted]


def learn(x: Floats, trial: Trial, unseen: Sequence[Floats], seed: int) -> Learnt:
    """Fit every model on these rows.

    For each arm, `unseen` has the `parts` that models which were fitted without a row gave it, or 0 if there are none.
    """
    control = np.flatnonzero(trial.arm == CONTROL)
    risk, _ = fit_outcome(x[control], trial.y[control], 1 / trial.probability[control], seed)
    pooled, baseline = fit_outcome(x, trial.y, np.ones(len(trial)), seed)
    x = with_baseline(x, baseline)
    fitted = [_fit_effect(x, trial, arm, unseen[arm - 1], seed) for arm in range(1, trial.arms)]
    effects, unweighted = zip(*fitted, strict=True)
    return Learnt(UpliftModels(risk, pooled, effects), unweighted)


def fit_outcome(x: Floats, y: Labels, weight: Floats, seed: int) -> tuple[Margin, Floats]:
    """A logistic regression, with trees for whatever it misses. Also returns these rows' fitted chances."""
    from sklearn.linear_model import LogisticRegression

    weight = weight / weight.mean() if len(y) else weight
    rate = (float(weight @ y) + 0.5) / (len(y) + 1)
    if not x.shape[1] or np.bincount(y, minlength=2).min() < 2:
        return Margin(float(logit(rate)), (0.0,) * x.shape[1]), np.full(len(y), rate)
    variance = rate * (1 - rate)
    prior = evidence_ridge(x, (y - rate) / variance, weight * variance).variance
    solver = "newton-cholesky" if x.shape[1] <= _NEWTON_COLUMNS else "lbfgs"
    fitted = LogisticRegression(C=prior, solver=solver, max_iter=200).fit(x, y, sample_weight=weight)
    linear = Margin(float(fitted.intercept_[0]), tuple(fitted.coef_[0].tolist()))
    start = linear_part(linear, x)
    settings = {"objective": "binary", "min_sum_hessian_in_leaf": SETTINGS.events_a_leaf, "lambda_l2": 5.0}
    margin = msgspec.structs.replace(linear, trees=_boost(x, y, weight, start, settings, seed))
    return margin, np.asarray(expit(start + tree_part(margin, x)))


@dataclass(frozen=True)
class _Signal:
    """For each row, an unbiased but noisy figure for its effect, and the inverse of that figure's variance."""

    effect: Floats
    weight: Floats

    @classmethod
    def of(cls, trial: Trial, baseline: Floats) -> "_Signal":
        """From the rows of the control and of one other arm."""
        treated, inverse = trial.arm != CONTROL, 1 / trial.probability
        # With these weights, every kind of customer has the same share of their rows in the control.
        balance = np.where(treated, inverse / inverse[treated].mean(), inverse / inverse[~treated].mean())
        residual = trial.y - baseline
        residual -= np.average(residual, weights=balance)
        centred = treated - treated.mean()
        variance = spread(baseline) ** 2
        weight = balance * centred**2 / np.maximum(variance, SETTINGS.least_variance * variance.mean())
        effect = -residual / centred
        return cls(effect, weight * weight.sum() / max(float(np.sum((weight * effect) ** 2)), 1e-12))

    def less(self, known: Floats) -> "_Signal":
        return replace(self, effect=self.effect - known)

    def line(self, baseline: Floats) -> tuple[float, float]:
        """The constant and the slope of the effect as a line in the baseline chance."""
        columns = np.column_stack([np.ones(len(baseline)), baseline])
        deviation = np.array([1.0, SETTINGS.slope_deviation])
        constant, slope = posterior_mean(columns, self.effect, self.weight, np.zeros(2), deviation)
        return float(constant), float(slope)


def _fit_effect(x: Floats, trial: Trial, arm: int, unseen: Floats, seed: int) -> tuple[EffectModel, Margin]:
    """One arm's effect model, and its learners without their weights. The last column of `x` is the baseline."""
    rows = np.flatnonzero((trial.arm == CONTROL) | (trial.arm == arm))
    if len(rows) < len(trial):
        x, trial, unseen = x[rows], trial[rows], unseen[rows]
    if len(np.unique(trial.arm)) < 2 or len(np.unique(trial.y)) < 2:
        nothing = Margin(0.0, (0.0,) * x.shape[1])
        return EffectModel(average=0.0, save_rate=0.0, constant=0.0, slope=0.0, differences=nothing), nothing
    baseline = x[:, -1]
    signal = _Signal.of(trial, baseline)
    constant, slope = signal.line(baseline)
    rest = signal.less(constant + slope * baseline)
    unweighted = _fit_differences(x, rest, float(trial.y.mean()), seed)

    prior = np.full(2, SETTINGS.weight), np.full(2, SETTINGS.weight_deviation)
    weights = np.maximum(posterior_mean(unseen, rest.effect, rest.weight, *prior), 0)
    constant, slope = signal.less(_parts(unweighted, x) @ weights).line(baseline)
    of_ridge, of_trees = weights.tolist()
    average = trial.rate(CONTROL) - trial.rate(arm)
    return EffectModel(
        average=average,
        save_rate=average / trial.rate(CONTROL) if trial.rate(CONTROL) else -1.0,
        constant=constant,
        slope=slope,
        differences=Margin(
            of_ridge * unweighted.intercept,
            tuple(of_ridge * each for each in unweighted.coefficients),
            unweighted.trees if of_trees else None,
            of_trees,
        ),
    ), unweighted


def _fit_differences(x: Floats, signal: _Signal, rate: float, seed: int) -> Margin:
    """The ridge regression and the trees, each fitted by itself to the effects in units of the outcome's spread."""
    scale = np.maximum(spread(x[:, -1]), 1e-3)
    target, weight = signal.effect / scale, signal.weight * scale**2
    ridge = evidence_ridge(x, target, weight)
    leaf = int(SETTINGS.events_a_leaf * 2 / min(rate, 1 - rate))
    trees = _boost(x, target, weight, np.zeros(len(x)), {"objective": "l2", "min_data_in_leaf": leaf}, seed)
    return Margin(ridge.intercept, tuple(ridge.coefficients.tolist()), trees)


def _parts(margin: Margin, x: Floats) -> Floats:
    return np.column_stack([linear_part(margin, x), tree_part(margin, x)]) * spread(x[:, -1])[:, None]


def _boost(
    x: Floats, target: Floats | Labels, weight: Floats, start: Floats, own: dict[str, Any], seed: int
) -> LightGBMModel | None:
    """Boost from the margin `start` until no split is beyond chance. Returns None if the first one is not."""
    lightgbm = import_lightgbm()
    settings = {
        "learning_rate": SETTINGS.learning_rate,
        "num_leaves": SETTINGS.leaves,
        "min_gain_to_split": 2 * np.log(SETTINGS.splits_a_column * x.shape[1]),
        "max_bin": 63,
        "bin_construct_sample_cnt": 20_000,
        "feature_pre_filter": False,
        "seed": seed,
        "deterministic": True,
        "force_row_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    } | own
    data = lightgbm.Dataset(x, target, weight=weight, init_score=start, params=settings)
    booster = lightgbm.Booster(settings, data)
    for _ in range(SETTINGS.rounds):
        if booster.update():
            break
    return LightGBM(booster).saved if booster.feature_importance().any() else None
