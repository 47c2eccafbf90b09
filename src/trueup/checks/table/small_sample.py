"""The check `small-sample`."""

from collections.abc import Sequence
from dataclasses import dataclass

from trueup.checks.base import Check, Evidence, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.results.common import Doubt, Finding
from trueup.stats.intervals import Z95
from trueup.stats.ranking import auc_error
from trueup.text import count


@dataclass(frozen=True)
class SampleThresholds:
    """Rows of the rarer class below which an AUC near 0.8 is uncertain by about 0.05, and by about 0.08."""

    note: int = 100
    warning: int = 50


THRESHOLDS = SampleThresholds()


class ClassSizes(Evidence, frozen=True):
    """`auc_margin` is half the width of the 95% interval of an AUC of 0.8."""

    positives: int
    negatives: int
    auc_margin: float


def _test(facts: TableFacts) -> Outcome:
    negatives, positives = facts.inputs.class_sizes
    fewest = count(min(positives, negatives), "positive" if positives <= negatives else "negative")
    if min(positives, negatives) >= THRESHOLDS.note:
        return Passed(f"The rarer class has {fewest}.")
    margin = Z95 * auc_error(0.8, positives, negatives)
    return [
        CHECK.finding(
            "warning" if min(positives, negatives) < THRESHOLDS.warning else "note",
            columns=(facts.inputs.target,),
            message=f"With {fewest}, an AUC near 0.8 is uncertain by about {margin:.2f} either way.",
            fix=f"Quote the intervals, and do not rely on one split. Collect {THRESHOLDS.note} or more of each class.",
            evidence=ClassSizes(positives=positives, negatives=negatives, auc_margin=margin),
        )
    ]


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    return [CHECK.doubt(each, "the rarer class has too few rows for a stable score") for each in findings]


CHECK = Check(
    name="small-sample",
    casts_doubt_on="score",
    evidence=(ClassSizes,),
    rank=160,
    summary="Too few rows of one class for a stable score.",
    why="The rarer class sets the precision of every figure. With a few dozen, two splits of one table can differ "
    "by more than two models do.",
    how=f"Fewer than {THRESHOLDS.note} rows of a class is a note, and fewer than {THRESHOLDS.warning} a warning. "
    "Below 10, only "
    "`--data-only` runs. The margin is Hanley and McNeil's (1982).",
    fix="Quote intervals, prefer the simpler model, and gather more rows of the rarer class.",
    test=_test,
    doubts=_doubts,
)
