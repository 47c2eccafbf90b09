"""The check `treated-rows`."""

from collections.abc import Sequence

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.results.common import Doubt, Finding
from trueup.text import count, percent


class ContactedRows(Evidence, frozen=True):
    treated: int
    share: float


def _test(facts: TableFacts) -> Outcome:
    column, treated = facts.inputs.column("treated"), facts.inputs.treated
    if column is None:
        return NotApplicable("No `--treated` column was named.")
    if not treated:
        return Passed(f"`{column}` marks nobody as contacted.")
    share = treated / (treated + sum(facts.inputs.class_sizes))
    return [
        CHECK.finding(
            "warning",
            columns=(column,),
            message=(
                f"The model is trained without the {count(treated, 'customer')} who were contacted "
                f"({percent(share)}). The rest "
                "may not be typical: if the riskiest were contacted, the base rate and the saving are understated."
            ),
            fix="Keep a random control group with `score --control`, so that high-risk customers stay in the data.",
            evidence=ContactedRows(treated=treated, share=share),
        )
    ]


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    return [CHECK.doubt(each, "the customers who were not contacted may not be typical") for each in findings]


CHECK = Check(
    name="treated-rows",
    casts_doubt_on="money",
    evidence=(ContactedRows,),
    rank=60,
    summary="Customers who were contacted are left out, and those who remain may not be typical.",
    why="A saved customer is recorded as staying, so a model that learns from contacted customers learns that high "
    "risks are safe. Leaving them out removes that bias, but also most of the high risks.",
    how="Rows where `--treated` says yes, or `contact`, are left out and counted. A blank or `control` stays.",
    fix="Keep a random control group in every campaign.",
    test=_test,
    doubts=_doubts,
)
