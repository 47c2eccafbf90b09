"""The check `missing-outcomes`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

from trueup.checks.base import Check, Evidence, Outcome, Passed
from trueup.checks.readout.facts import ReadoutFacts
from trueup.results.common import Doubt, Finding
from trueup.results.readout import Campaign
from trueup.text import count, percent


@dataclass(frozen=True)
class MissingOutcomeThresholds:
    """The values that decide whether missing outcomes are a warning, and not only a note."""

    # If a larger share of outcomes is missing, those customers could hide or create an effect of the usual size.
    max_missing_share: float = 0.1
    # The arms' missing shares may differ by this many standard errors. Chance exceeds it in about 1% of campaigns.
    max_standard_errors: float = 2.5


THRESHOLDS = MissingOutcomeThresholds()


class MissingOutcomeEvidence(Evidence, frozen=True):
    """The number of customers with no outcome: in all, in the contact arm, and in the control arm."""

    count: int
    contact: int
    control: int


def _uneven(campaign: Campaign) -> bool:
    """Whether the shares of missing outcomes differ between the two arms by more than chance."""
    contact, control = campaign.contact, campaign.control
    share = campaign.no_outcome / (contact.assigned + control.assigned)
    error = sqrt(share * (1 - share) * (1 / contact.assigned + 1 / control.assigned))
    difference = contact.no_outcome / contact.assigned - control.no_outcome / control.assigned
    return abs(difference) > THRESHOLDS.max_standard_errors * error


def _test(facts: ReadoutFacts) -> Outcome:
    findings = _findings(facts.campaign, [each.campaign for each in facts.offers], "")
    if facts.explore is not None:
        findings += _findings(facts.explore, [], "Of those drawn to explore, ")
    return findings or Passed("Every customer in both arms has an outcome.")


def _findings(campaign: Campaign, offers: Sequence[Campaign], opening: str) -> list[Finding]:
    if not campaign.no_outcome:
        return []
    contact, control = campaign.contact, campaign.control
    in_contact, in_control = contact.no_outcome / contact.assigned, control.no_outcome / control.assigned
    share = campaign.no_outcome / (contact.assigned + control.assigned)
    uneven = any(map(_uneven, (campaign, *offers)))
    message = (
        f"{opening}{count(campaign.no_outcome, 'customer has', 'customers have')} no outcome: "
        f"{percent(in_contact)} of the contact "
        f"arm and {percent(in_control)} of the control. They are left out, not counted as staying."
    )
    return [
        CHECK.finding(
            "warning" if uneven or share > THRESHOLDS.max_missing_share else "note",
            message=message
            + (" The arms differ in this by more than chance, which can bias the result." if uneven else ""),
            fix="Find their outcomes. Customers who left are often the very ones that an export drops.",
            evidence=MissingOutcomeEvidence(
                count=campaign.no_outcome, contact=contact.no_outcome, control=control.no_outcome
            ),
        )
    ]


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    return [CHECK.doubt(findings[0], "so many outcomes are missing that the arms may no longer be alike")]


CHECK: Check[ReadoutFacts] = Check(
    name="missing-outcomes",
    casts_doubt_on="money",
    evidence=(MissingOutcomeEvidence,),
    rank=10,
    summary="Customers in a campaign's arms whose outcome is not in the table.",
    why="Random assignment makes the arms comparable only if every customer's outcome is known.",
    how="They are counted for each arm. It is a warning above a tenth of the customers, or when the arms differ.",
    fix="Export outcomes for every listed customer, those who have left included.",
    test=_test,
    doubts=_doubts,
)
