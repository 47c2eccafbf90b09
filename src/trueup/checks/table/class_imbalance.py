"""The check `class-imbalance`."""

from trueup.checks.base import Check, Evidence, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.text import percent

# From this ratio, always predicting the commoner class is two thirds accurate.
_UNEVEN = 2.0


class ClassRatio(Evidence, frozen=True):
    ratio: float
    base_rate: float
    majority_accuracy: float


def _test(facts: TableFacts) -> Outcome:
    rows, positives = sum(facts.inputs.class_sizes), facts.inputs.class_sizes[1]
    commoner = max(positives, rows - positives)
    ratio = commoner / (rows - commoner)
    if ratio < _UNEVEN:
        return Passed(f"The ratio of the classes is {ratio:.2f} to 1.")
    guess = "negative" if commoner > positives else "positive"
    return [
        CHECK.finding(
            "note",
            columns=(facts.inputs.target,),
            message=f"The classes have a ratio of {ratio:.3g} to 1, so always predicting {guess} is "
            f"{percent(commoner / rows)} accurate.",
            fix="Judge by AUC and average precision, and move the threshold rather than resample.",
            evidence=ClassRatio(ratio=ratio, base_rate=positives / rows, majority_accuracy=commoner / rows),
        )
    ]


CHECK = Check(
    name="class-imbalance",
    casts_doubt_on="neither",
    evidence=(ClassRatio,),
    rank=150,
    summary="One class is at least twice as common as the other.",
    why="With uneven classes, accuracy is high for a model that never finds the event. Resampling does not improve "
    "a ranking by much, distorts the probabilities, and leaks when it is done before the split.",
    how="The classes are counted over all rows.",
    fix="Report AUC, and average precision beside the base rate. Choose the threshold from the costs.",
    test=_test,
)
