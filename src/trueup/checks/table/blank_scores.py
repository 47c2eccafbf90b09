"""The check `blank-scores`."""

from collections.abc import Sequence

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.results.common import Doubt, Finding
from trueup.text import count, named, percent

# Leaving the rows out must move the rarer class's share by this part of itself, and not by chance.
_LEAST_SHIFT, _LEVEL = 0.1, 0.001


class UnscoredRows(Evidence, frozen=True):
    """The rows that lack a score, and the event's rate in them and in the audited rows."""

    rows: int
    rate: float
    audited_rate: float


def _test(facts: TableFacts) -> Outcome:
    inputs = facts.inputs
    if not inputs.score_columns:
        return NotApplicable("No `--predictions` column was named.")
    blank = [name for name in inputs.score_columns if inputs.table.origin.left_out.get(f"blank `{name}`")]
    audited, unscored = inputs.class_sizes, inputs.unscored
    if not (rows := sum(unscored)):
        return Passed("No row was left out only for lack of a score.")
    # scipy.stats is slow to import, and few audits come this far.
    from scipy.stats import fisher_exact

    rate, audited_rate = unscored[1] / rows, audited[1] / sum(audited)
    whole = (unscored[1] + audited[1]) / (rows + sum(audited))
    rates = f"{percent(rate)} of them are positive, against {percent(audited_rate)} of the audited rows."
    small = abs(audited_rate - whole) < _LEAST_SHIFT * min(whole, 1 - whole)
    if small or fisher_exact([audited, unscored]).pvalue > _LEVEL:
        return Passed(
            f"Leaving out {count(rows, 'row')} with no score does not clearly move the base rate: {rates}"
        )
    return [
        CHECK.finding(
            "warning",
            columns=blank,
            message=f"The {count(rows, 'row')} that were left out for a blank in {named(blank)} differ from the rest: "
            f"{rates} Every figure and the policy hold only for customers who have a score.",
            fix="Get the scores that these customers had before their outcome. To judge a model on all customers, "
            "audit it alone, with the columns of scores in `--drop`.",
            evidence=UnscoredRows(rows, rate, audited_rate),
        )
    ]


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    return [CHECK.doubt(each, "the customers who have a score are not typical") for each in findings]


CHECK = Check(
    name="blank-scores",
    casts_doubt_on="money",
    evidence=(UnscoredRows,),
    rank=61,
    summary="Rows with a blank in a `--predictions` column are left out, and their outcomes differ from the rest.",
    why="Scores are often erased when a customer leaves, or made for only some customers. The remaining rows then have "
    "another base rate, so the probabilities and the saving are wrong for the whole table, for every candidate.",
    how=f"Leaving the rows out must move the share of the rarer class by {percent(_LEAST_SHIFT)} of itself, and "
    f"Fisher's exact test must give a p-value of {_LEVEL} or less.",
    fix="Fill in the scores as they were before the outcome.",
    test=_test,
    doubts=_doubts,
)
