"""The check `contacted-outcomes`."""

from collections.abc import Sequence

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.monitoring.facts import MonitorFacts
from trueup.results.common import Doubt, Finding
from trueup.text import count


class ContactedOutcomes(Evidence, frozen=True):
    """The rows that were contacted, and those of the control group."""

    contacted: int
    control: int


def _test(facts: MonitorFacts) -> Outcome:
    if facts.treated is None:
        return NotApplicable(
            "No `--treated` column was named, so the figures assume that nobody was contacted."
        )
    labelled = [each for each in facts.periods if each.status not in ("unlabelled", "not-final")]
    contacted, control = sum(each.contacted for each in labelled), sum(each.control for each in labelled)
    if not contacted:
        return Passed(f"`{facts.treated}` marks nobody with a final outcome as contacted.")
    message = (
        f"The outcomes of {count(contacted, 'contacted row')} are not tested, because a contact changes them. The "
        "expected AUC is adjusted for the customers who remain."
    )
    if uncovered := [each for each in labelled if each.contacted and not each.control]:
        message += (
            f" In {count(len(uncovered), 'period')} there is no control group, so the saving is unknown, and a decay "
            "among the customers at the top of the list would not show."
        )
    else:
        message += f" In the saving, the {count(control, 'control row')} stand for them."
    return [
        CHECK.finding(
            "warning" if uncovered else "note",
            columns=(facts.treated,),
            message=message,
            fix="Hold back a random control group with `score --control`, and mark it as `control` in this column.",
            evidence=ContactedOutcomes(contacted, control),
        )
    ]


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    return [CHECK.doubt(findings[0], "no control group shows the risk of the customers who were contacted")]


CHECK: Check[MonitorFacts] = Check(
    name="contacted-outcomes",
    casts_doubt_on="money",
    evidence=(ContactedOutcomes,),
    rank=30,
    summary="Some monitored customers were contacted, so their outcomes do not show their own risk.",
    why="A saved customer is recorded as staying. A campaign that works therefore makes a sound model look as if it "
    "had decayed.",
    how="Rows where `--treated` says yes, or `contact`, are not tested. The rest are more alike, so the audited AUC "
    "is lowered by as much as the probabilities imply. It is a warning if a period has no rows marked `control`.",
    fix="Keep a random control group in every campaign.",
    test=_test,
    doubts=_doubts,
)
