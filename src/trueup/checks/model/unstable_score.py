"""The check `unstable-score`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import ModelFacts
from trueup.checks.model.base import needs_scores
from trueup.results.audit import Models
from trueup.results.common import Doubt, Finding
from trueup.results.phrases import span
from trueup.stats.ranking import auc_error
from trueup.text import figure, listed


@dataclass(frozen=True)
class HoldoutThresholds:
    """How far the holdout's AUC must be below that of the folds."""

    # Every audit makes this comparison, so a false alarm must be rare.
    standard_errors: float = 3.0
    # A smaller fall changes no decision, however many rows make it certain.
    least_fall: float = 0.02


THRESHOLDS = HoldoutThresholds()


class TiedModels(Evidence, frozen=True):
    """The leader's lead in average precision, with its 95% interval."""

    models: list[str]
    lead: float | None
    low: float | None
    high: float | None


class LowHoldout(Evidence, frozen=True):
    """The AUC of the folds and of the holdout, and the standard error of their difference."""

    auc: float
    holdout: float
    noise: float


@needs_scores
def _test(facts: ModelFacts) -> Outcome:
    found = [*_holdout_is_lower(facts), *([] if facts.models is None else _tie(facts.models))]
    if found:
        return found
    if facts.metrics.roc_auc.holdout is None:
        return NotApplicable("The holdout has only one class, and no models tie.")
    return Passed("The holdout's AUC is not clearly below the cross-validated one, and no models tie.")


def _tie(models: Models) -> list[Finding]:
    level = [each for each in models.candidates if each.standing != "behind"]
    if len(level) < 2 or all(each.name != models.chosen for each in level):
        return []
    leader = next(each for each in level if each.standing == "leads")
    rival = next(each for each in level if each is not leader)
    return [
        CHECK.finding(
            "note",
            message=(
                f"{listed(each.name for each in level)} tie, so {models.chosen} is used. "
                f"{leader.name} leads {rival.name} "
                f"by {figure(rival.behind.value)} of average precision ({span(rival.behind)}), "
                "so the lead may be zero or too small to matter."
            ),
            fix="Do not rank these models by this table. Choose the one that is simplest to run.",
            evidence=TiedModels(
                models=[each.name for each in level],
                lead=rival.behind.value,
                low=rival.behind.low,
                high=rival.behind.high,
            ),
        )
    ]


def _holdout_is_lower(facts: ModelFacts) -> list[Finding]:
    auc = facts.metrics.roc_auc
    if auc.value is None or auc.holdout is None or auc.sd is None:
        return []
    positives = int(facts.holdout.y.sum())
    holdout_error = auc_error(auc.holdout, positives, len(facts.holdout.y) - positives)
    noise = hypot(holdout_error, auc.sd / len(auc.folds) ** 0.5)
    if auc.value - auc.holdout <= max(THRESHOLDS.standard_errors * noise, THRESHOLDS.least_fall):
        return []
    return [
        CHECK.finding(
            "warning",
            message=(
                f"The holdout's AUC is {figure(auc.holdout)}, which is further below the cross-validated "
                f"{figure(auc.value)} than chance explains."
            ),
            fix="Plan with the lower figure, and find out how the holdout differs, such as by its period or groups.",
            evidence=LowHoldout(auc=auc.value, holdout=auc.holdout, noise=noise),
        )
    ]


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    return [CHECK.doubt(each, "the holdout's score is much lower") for each in findings]


CHECK = Check(
    name="unstable-score",
    casts_doubt_on="score",
    evidence=(
        TiedModels,
        LowHoldout,
    ),
    rank=20,
    summary="Models that cannot be told apart, or a holdout that scores much lower than the cross-validation.",
    why="On a few thousand rows, another seed moves a score by more than most changes of model do.",
    how="Models are compared by average precision on the same rows. A lead whose 95% interval includes 0 is a tie, and "
    "the simplest of the tied models is used. In a sample of a table that does not fit in memory, a lead of over 0.001 "
    "decides even so. The holdout's AUC is flagged when it is three standard errors, and at "
    "least 0.02, below the cross-validated AUC.",
    fix="In a tie, choose by cost and simplicity. If the holdout's score is lower, plan with that score.",
    test=_test,
    doubts=_doubts,
)
