"""The check `campaign-harm`."""

from collections.abc import Sequence

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.readout.facts import ReadoutFacts
from trueup.results.common import Finding
from trueup.results.readout import GroupResult, HarmedGroup
from trueup.text import capitalised, count, named, percent


class CampaignHarmEvidence(Evidence, frozen=True):
    """The group, the offer if only one harmed it, the churn rate in each arm, and the number of comparisons made."""

    group: str
    offer: str | None
    contact_rate: float
    control_rate: float
    comparisons: int


def _test(facts: ReadoutFacts) -> Outcome:
    search = facts.search
    found = [
        _finding(f"Where {each.condition}", each.group, each, [str(facts.by)], len(facts.groups), "")
        for each in facts.harmed_groups
    ]
    for group in facts.harmed:
        unsure = [name for name in group.columns if name in search.unconfirmed]
        caveat = f" It holds only if {named(unsure)} {'was' if len(unsure) == 1 else 'were'} known before the campaign."
        found.append(
            _finding(
                capitalised(among(group)),
                group.description,
                group,
                group.columns,
                search.groups_tried,
                caveat * bool(unsure),
            )
        )
    if found:
        return found
    if facts.by is None and not (search.of_customers and search.columns):
        return NotApplicable(
            "Without `--by`, or the columns of `--customers`, harm to a group can go unseen."
        )
    tested = [f"in {count(len(facts.groups), 'comparison')} by `{facts.by}`"] * (facts.by is not None)
    tested += [f"in a search of {named(search.columns, 4)}"] * bool(search.columns)
    return Passed(f"No harm was shown {' or '.join(tested)}. A small group can hide some.")


def among(group: HarmedGroup) -> str:
    offer = "" if group.offer is None else f" and the offer `{group.offer}`"
    return f"among customers with {group.description}{offer}"


def _finding(
    where: str,
    label: str,
    group: GroupResult | HarmedGroup,
    columns: Sequence[str],
    comparisons: int,
    caveat: str,
) -> Finding:
    contact, control = group.campaign.contact, group.campaign.control
    return CHECK.finding(
        "warning",
        message=f"{where}, churn rose from {percent(control.churn_rate)} in the control group to "
        f"{percent(contact.churn_rate)} among the {contact.customers:,} who were contacted. That is more than chance "
        f"explains, after allowing for {count(comparisons, 'comparison')}.{caveat}",
        fix="Leave these customers out of the next list with `score --eligible COL`, or pass `--out FILE` and let "
        "`trueup uplift` learn from it whom a contact helps.",
        columns=columns,
        evidence=CampaignHarmEvidence(
            label, group.offer, contact.churn_rate, control.churn_rate, comparisons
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
    "wholly below 0, which Fisher's exact test must confirm. The columns of `--customers`, or else of the list and "
    "the outcomes, are also searched for a level or a range of one or two of them that was harmed. That test allows "
    "for every group that could have been named.",
    fix="Stop contacting the group, or choose the list with a policy of `trueup uplift`.",
    test=_test,
)
