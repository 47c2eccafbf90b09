"""The check `conflicting-labels`."""

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.text import count, percent


class LabelConflicts(Evidence, frozen=True):
    """`groups` counts the sets of equal rows that have both labels."""

    groups: int
    accuracy_ceiling: float


def _test(facts: TableFacts) -> Outcome:
    repeats = facts.repeats
    if repeats is None:
        return NotApplicable("There are no features to compare.")
    if not repeats.conflicting:
        return Passed("Equal rows always have the same label.")
    sets = count(repeats.conflicting, "set of equal rows has", "sets of equal rows have")
    return [
        CHECK.finding(
            "note",
            columns=(facts.inputs.target,),
            message=f"{sets} both labels, which caps accuracy at {percent(repeats.accuracy_ceiling)}.",
            fix="Distrust any accuracy near that ceiling. If the rows are one customer, decide which label is right.",
            evidence=LabelConflicts(groups=repeats.conflicting, accuracy_ceiling=repeats.accuracy_ceiling),
        )
    ]


CHECK = Check(
    name="conflicting-labels",
    casts_doubt_on="neither",
    evidence=(LabelConflicts,),
    rank=120,
    summary="Rows with equal features and both labels.",
    why="No model can tell such rows apart, so they put a ceiling on its accuracy over this table.",
    how="The ceiling is the accuracy of giving each set of equal rows its commoner label. It bounds a score on "
    "the whole table; a real model stays far below it.",
    fix="Usually nothing: customers who look alike do act differently. If they are one customer, correct the labels.",
    test=_test,
)
