"""The check `contacts-harmed`."""

from collections.abc import Iterator, Sequence

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.uplift.facts import UpliftFacts
from trueup.results.common import Doubt, Finding
from trueup.text import percent

# Below this share, the rule already passes over nearly all of the group.
_MANY = 0.05


class ContactedGroup(Evidence, frozen=True):
    """A group that `arm` harms, and the share of it to which the recommended rule gives that arm."""

    arm: str
    description: str
    contacted: float


def _test(facts: UpliftFacts) -> Outcome:
    found = facts.measured
    if found is None or not found.harmed:
        return NotApplicable("No group was shown to be harmed.")
    if found.recommended == "uplift":
        return NotApplicable("The recommended rule estimates each customer's own effect.")
    return [
        CHECK.finding(
            "warning",
            columns=group.columns,
            message=f"The recommended rule gives `{group.arm}` to {percent(group.contacted)} of the customers with "
            f"{group.description}, whom it harms. The rule assumes that an offer works alike for everyone.",
            fix="Leave these customers off the list, with `--eligible` in `trueup score`.",
            evidence=ContactedGroup(group.arm, group.description, group.contacted),
        )
        for group in found.harmed
        if group.contacted >= _MANY
    ] or Passed("The recommended rule contacts hardly anyone in a harmed group.")


def doubts_about_lists(findings: Sequence[Finding]) -> Iterator[Doubt]:
    """The measured gain includes the harm, so it is not in doubt. A list's expected gain does not include it."""
    for each in (ContactedGroup.of(own) for own in findings if own.check == CHECK.name):
        reason = f"`{each.arm}` harms customers with {each.description}, and the rule does not leave them out"
        yield Doubt(CHECK.name, "warning", "money", reason)


CHECK: Check[UpliftFacts] = Check(
    name="contacts-harmed",
    casts_doubt_on="neither",
    evidence=(ContactedGroup,),
    rank=35,
    summary="The recommended rule contacts a group that the contact was shown to harm.",
    why="A campaign can be large enough to show that one group is harmed, and too small to show that targeting by "
    "uplift is better. The simpler rule then contacts that group, and first of all if it is risky or valuable.",
    how=f"It is a warning if a rule other than `uplift` is recommended, and gives the harmful arm to {percent(_MANY)} "
    "of the group or more. The policy records it, so that every list repeats it.",
    fix="Add a column that is no for that group, and pass it to `trueup score --eligible`.",
    test=_test,
)
