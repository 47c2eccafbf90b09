"""The check `tuned-on-test`."""

from trueup.checks.base import Check
from trueup.checks.trace.facts import (
    CauseEvidence,
    Fault,
    TraceFacts,
    each_fault,
)
from trueup.results.common import Finding
from trueup.results.trace import metric_name
from trueup.text import figure
from trueup.tracing.judge.kinds import TUNED

_MESSAGES = {
    "early-stopping": "`{name}` stopped training early by the rows that it is scored on here ({at}).",
    "checkpoint": "The weights of `{name}` are the checkpoint that did best on the rows that it is scored on "
    "here ({at}).",
    "learning-rate": "The learning rate of `{name}` was steered by the rows that it is scored on here ({at}).",
    "comparison": "`{name}` was chosen among several models by the rows that it is scored on here ({at}).",
    "history": "`{name}` was scored on these rows after each epoch, and the program takes the best of those "
    "scores ({at}). It is partly luck.",
    "epoch": "`{name}` was scored on the same rows at {tries} stages of its training, and the program picks the "
    "best. No other rows are scored afterwards, so the score is partly luck.",
    "watched": "`{name}` predicted these rows at {tries} stages of its training. No choice by them was seen. If "
    "they decided when to stop, the score is partly luck.",
    "trials": "A search ({at}) scored {tries} trials on the same rows, and no others are scored afterwards. The "
    "best of them is partly luck.",
    "curve": "The threshold came from a curve of these same rows ({at}), and is scored on them again.",
    "weights": "The weights of `{name}` are scores on these same rows ({at}).",
    "search": "The settings of `{name}` were chosen by a search that saw these rows ({at}).",
    "sweep": "`{name}` was tried on the same rows at {tries} settings, seeds or thresholds, and on no others "
    "afterwards. The best of them is partly luck.",
    "split": "These rows are the split that scored best of {tries} seeds ({at}), so they are easier than most.",
    "blend": "{tries} blends of the models' outputs were scored on the same rows, and on no others "
    "afterwards. The best of them is partly luck.",
    "best-of-search": "This is the best of {tries} settings on the folds that chose it, and no other rows are "
    "scored afterwards. It is partly luck.",
}


class TuningEvidence(CauseEvidence, frozen=True, kw_only=True):
    """`how` names the kind of choice, `tries` counts its options, and `chosen_at` is the line that made it."""

    how: str
    tries: int | None = None
    chosen_at: str | None = None


def _finding(fault: Fault) -> Finding:
    evidence = fault.evidence(TuningEvidence)
    cause = fault.cause
    at = fault.at(cause.facts["chosen_at"]) if evidence.chosen_at else None
    message = _MESSAGES[evidence.how].format(name=cause.name, at=at, tries=evidence.tries)
    if evidence.metric is not None and evidence.effect is not None:
        luck = f"about {figure(evidence.effect)}" if evidence.effect >= 0.0005 else "less than 0.001"
        message += f" That luck is estimated at {luck} of its {metric_name(evidence.metric)}."
    fix = "Choose on validation rows or folds of the training part, then score the test rows once."
    if evidence.how == "split":
        fix = "Report the mean over the splits, or cross-validate."
    return CHECK.finding(
        "warning" if cause.certain else "note", message=message, fix=fix, evidence=evidence, where=fault.where
    )


CHECK: Check[TraceFacts] = Check(
    name=TUNED,
    casts_doubt_on="score",
    evidence=(TuningEvidence,),
    rank=60,
    summary="A setting, seed, stopping round or threshold chosen by the rows that give the final score.",
    why="Rows that choose among many options favour the one that suits them by chance, and that inflates its score.",
    how="A choice made in plain Python cannot be seen, so the check goes by what can. It is a **warning** when the "
    "scored rows were given to early stopping or to a search, when a threshold from their own curve is used on them "
    "again, when a vote is weighted by scores on them, "
    "when their split's seed is the best of ten or more, or when one kind of model is scored on them at five "
    "or more settings, seeds or thresholds. The last under cross-validation is a **note**. "
    "A search's best cross-validated score is a warning if the program reads it and scores no other rows afterwards. "
    "A network that is scored on them after five or more epochs gets a warning if the program goes back to earlier "
    "weights, or has a line that compares scores or takes their best, and otherwise a note. "
    "Rows count as validation rows, and are not flagged, if other rows are "
    "scored afterwards. Several kinds of model, each scored once, are not flagged. The tries of a loop "
    "are listed as one score. Its honest value comes from bootstrap bias correction (Tsamardinos and others, 2018).",
    fix="Keep a third part, or cross-validate on the training part, for every choice. Score the test rows once.",
    test=each_fault(TUNED, _finding, "Nothing was seen to be chosen by the rows behind {scores}."),
)
