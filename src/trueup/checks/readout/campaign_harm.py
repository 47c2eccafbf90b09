"""The check `campaign-harm`."""

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.readout.facts import ReadoutFacts
from trueup.results.common import Finding
from trueup.results.readout import GroupResult
from trueup.text import count, percent


class CampaignHarmEvidence(Evidence, frozen=True):
    """The group, the offer if only one harmed it, the churn rate in each arm, and the number of comparisons made."""

    group: str
    offer: str | None
    contact_rate: float
    control_rate: float
    comparisons: int


def _test(facts: ReadoutFacts) -> Outcome:
    if facts.by is None:
        return NotApplicable("No column was given with `--by`, so only the average effect is known.")
    return [_finding(each, facts.by, len(facts.groups)) for each in facts.harmed_groups] or Passed(
        f"No harm was shown in {count(len(facts.groups), 'comparison')} by `{facts.by}`. A small group can hide some."
    )


def _finding(group: GroupResult, column: str, comparisons: int) -> Finding:
    contact, control = group.campaign.contact, group.campaign.control
    return CHECK.finding(
        "warning",
        message=f"Where {group.condition}, churn rose from {percent(control.churn_rate)} in the control group to "
        f"{percent(contact.churn_rate)} among the {contact.customers:,} who were contacted. That is more than chance "
        f"explains, after allowing for {count(comparisons, 'comparison')}.",
        fix="Leave these customers out of the next list with `score --eligible COL`, or pass `--out FILE` and let "
        "`trueup uplift` learn from it whom a contact helps.",
        columns=[column],
        evidence=CampaignHarmEvidence(
            group.group, group.offer, contact.churn_rate, control.churn_rate, comparisons
        ),
    )


CHECK: Check[ReadoutFacts] = Check(
    name="campaign-harm",
    casts_doubt_on="neither",
    evidence=(CampaignHarmEvidence,),
    rank=20,
    summary="A group of customers in which a contact raised churn.",
    why="A campaign can work on average and still make some customers leave, for example by reminding them that "
    "they can. A list that is ranked by risk goes on choosing them.",
    how="The arms are compared in each group of `--by COL`, and for each offer if there are several. The intervals "
    "are widened for the number of comparisons (Bonferroni), and a group is harmed if its save rate's interval is "
    "wholly below 0, which Fisher's exact test must confirm.",
    fix="Stop contacting the group, or choose the list with a policy of `trueup uplift`.",
    test=_test,
)
