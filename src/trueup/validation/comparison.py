"""Comparing models on the same rows, and scoring the one that is chosen."""

from collections.abc import Callable, Mapping

import numpy as np
from msgspec.structs import asdict

from trueup.results.audit import Candidate, Curves, Metric, Metrics, Models
from trueup.results.common import Estimate
from trueup.stats.effects import PRACTICAL_AUC
from trueup.stats.influence import Influence, difference
from trueup.stats.variance import SHARE
from trueup.validation import metrics
from trueup.validation.folds import OutOfFold, Scored

CHANCE_AUC = 0.5
_GRID = np.linspace(0, 1, 101)
# A lead in average precision below this is a tie however many rows make it certain.
_PRACTICAL_LEAD = 0.001


def compare_models(tried: Mapping[str, OutOfFold], is_sample: bool = False) -> Models:
    """Choose on average precision. Of the models that tie with the leader, the first listed wins.

    A sample of a larger table has ties that all its rows would not have, so there a lead need only be large enough.
    """
    precision = {name: list(map(metrics.average_precision, folds.folds)) for name, folds in tried.items()}
    leader = max(tried, key=lambda name: sum(each.value for each in precision[name] if each))
    candidates = []
    for name, folds in tried.items():
        behind = folds.sampling.compare(list(map(difference, precision[leader], precision[name])))
        beaten = (behind.low or 0) > 0 and (behind.value or 0) > _PRACTICAL_LEAD
        candidates.append(
            Candidate(
                name,
                folds.estimate(metrics.roc_auc, chance=CHANCE_AUC),
                folds.sampling.estimate(precision[name], within=SHARE),
                behind,
                "leads" if name == leader else "behind" if beaten else "tie",
            )
        )
    level = (
        each
        for each in candidates
        if each.standing != "behind" and not (is_sample and (each.behind.value or 0) > _PRACTICAL_LEAD)
    )
    return Models(next(level).name, tuple(candidates))


def has_unproven_lead(tried: Mapping[str, OutOfFold]) -> bool:
    """Whether the model that would be chosen trails the leader by enough to matter, though within the noise."""
    models = compare_models(tried)
    chosen = next(each for each in models.candidates if each.name == models.chosen)
    return (chosen.behind.value or 0) > _PRACTICAL_LEAD


def has_lift(auc: Estimate) -> bool:
    """Whether an AUC is clearly above chance, and by enough to matter."""
    return (auc.low or 0) > CHANCE_AUC and (auc.value or 0) > CHANCE_AUC + PRACTICAL_AUC


def measure(folds: OutOfFold, holdout: Scored) -> Metrics:
    """Each metric beside the best that is reached with no model."""

    def metric(
        figure: Callable[[Scored], Influence | None],
        baseline: float,
        within: tuple[float, float] = SHARE,
        chance: float | None = None,
    ) -> Metric:
        figures = [figure(fold) for fold in folds.folds]
        measured = folds.sampling.estimate(figures, figure(holdout), within, chance=chance)
        values = tuple(None if each is None else each.value for each in figures)
        return Metric(**asdict(measured), baseline=baseline, folds=values)

    rate = float(np.mean([fold.base_rate for fold in folds.folds]))
    entropy = float(-rate * np.log(rate) - (1 - rate) * np.log(1 - rate))
    return Metrics(
        roc_auc=metric(metrics.roc_auc, CHANCE_AUC, chance=CHANCE_AUC),
        average_precision=metric(metrics.average_precision, rate),
        brier=metric(metrics.brier, rate * (1 - rate)),
        log_loss=metric(metrics.log_loss, entropy, within=(0.0, np.inf)),
        accuracy=metric(metrics.accuracy, max(rate, 1 - rate)),
        # The last three stand beside calling every row an event.
        precision=metric(metrics.precision, rate),
        recall=metric(metrics.recall, 1.0),
        f1=metric(metrics.f1, 2 * rate / (1 + rate)),
    )


def curves(folds: OutOfFold) -> Curves:
    """The ROC and precision-recall curves, averaged over folds as the scores are."""
    true_rates, precisions = [], []
    for fold in folds.folds:
        ranking = fold.ranking
        recall = ranking.tp / ranking.tp[-1]
        true_rates.append(np.interp(_GRID, ranking.fp / ranking.fp[-1], recall))
        precisions.append(ranking.precision()[np.searchsorted(recall, _GRID - 1e-12)])
    grid = tuple(_GRID.round(2).tolist())
    return Curves(
        grid, tuple(np.mean(true_rates, axis=0).tolist()), grid, tuple(np.mean(precisions, axis=0).tolist())
    )
