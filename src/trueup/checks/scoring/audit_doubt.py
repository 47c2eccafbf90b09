"""The check `audit-doubt`."""

from collections.abc import Iterator, Sequence

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.scoring.facts import ScoringFacts
from trueup.results.common import Conclusion, Doubt, Finding
from trueup.results.policy import Audited


class AuditDoubtEvidence(Evidence, frozen=True):
    """The audit's conclusion and doubts, and its saving per 1,000 customers with and without the suspect columns."""

    conclusion: Conclusion
    doubts: tuple[Doubt, ...]
    saving_per_1000: float | None
    saving_without_suspects: float | None


def _test(facts: ScoringFacts) -> Outcome:
    return inherited(facts.policy.audited, "list")


def inherited(audited: Audited, product: str) -> Outcome:
    """The audit's doubts, as doubts about a later `product` of its policy, such as a list."""
    if audited.conclusion is None:
        return NotApplicable("This policy is too old to record its audit's conclusion.")
    if not audited.doubts:
        return Passed("No finding of the audit puts this model's score or its saving in doubt.")
    subject = "score" if any(each.about == "score" for each in audited.doubts) else "saving"
    reasons = ", and ".join(each.reason for each in audited.doubts)
    return [
        CHECK.finding(
            "error" if any(each.severity == "error" for each in audited.doubts) else "warning",
            message=f"The audit that made this policy doubted its {subject}: {reasons}. Every figure of this {product} "
            "has the same doubt.",
            fix="Answer the findings in the audit's report, and run the audit again to make a new policy.",
            evidence=AuditDoubtEvidence(
                audited.conclusion, audited.doubts, audited.saving_per_1000, audited.saving_without_suspects
            ),
        )
    ]


def _doubts(findings: Sequence[Finding]) -> Iterator[Doubt]:
    for each in AuditDoubtEvidence.of(findings[0]).doubts:
        yield Doubt(CHECK.name, each.severity, each.about, each.reason)


CHECK: Check[ScoringFacts] = Check(
    name="audit-doubt",
    casts_doubt_on="score",
    evidence=(AuditDoubtEvidence,),
    rank=0,
    summary="The audit that made the policy doubted its score or its saving.",
    why="The person who gets a contact list often never saw the audit. If the model relies on a column that leaks "
    "the label, the list looks far better than it is.",
    how="A policy records its audit's conclusion and doubts, and they are repeated here with their severity. A leak "
    "that the audit left out of the model is not a doubt about this list.",
    fix="Drop or confirm the columns that the audit named, and make a new policy.",
    test=_test,
    doubts=_doubts,
)
