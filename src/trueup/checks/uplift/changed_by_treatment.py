"""The check `changed-by-treatment`."""

from collections.abc import Iterator, Sequence

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.uplift.facts import Changed, UpliftFacts
from trueup.checks.uplift.not_randomised import in_words
from trueup.results.common import Doubt, Finding
from trueup.text import flag, named


class ChangedColumn(Evidence, frozen=True):
    """The shares of `arm` and of the control that one group of the column holds.

    It is `certain` that the column came later if it gives the outcome. `priced` says that the money uses it.
    """

    arm: str
    share: float
    control_share: float
    standard_errors: float
    certain: bool
    priced: bool


def _test(facts: UpliftFacts) -> Outcome:
    if facts.changed:
        return [_finding(each, facts) for each in facts.changed]
    if facts.imbalances or not facts.columns:
        return NotApplicable(
            "There is no column, or the arms differ for a reason that the table does not show."
        )
    return Passed("No column differs between the arms by more than chance.")


def _finding(changed: Changed, facts: UpliftFacts) -> Finding:
    found, arms = changed.imbalance, facts.inputs.arms
    priced = found.column in facts.inputs.priced
    return CHECK.finding(
        "warning",
        columns=(found.column,),
        message=f"`{found.column}` seems to have been recorded after the contact. {in_words(found, arms)} It also "
        f"{changed.sign}. It is left out of the models{', but the money uses it' * priced}.",
        fix="Price with amounts that were known for every customer before the contact."
        if priced
        else f"Pass {flag('drop', found.column)}. If it was known before the contact, pass "
        f"{flag('keep', found.column)}.",
        evidence=ChangedColumn(
            arms[found.arm], found.share, found.control_share, found.z, changed.certain, priced
        ),
    )


def _doubts(findings: Sequence[Finding]) -> Iterator[Doubt]:
    """A column that is left out is a doubt only because it may be older, and the arms would then not be random."""
    seen = {each.columns[0]: ChangedColumn.of(each) for each in findings}
    if unsure := [name for name, each in seen.items() if not each.certain]:
        reason = (
            f"the arms differ in {named(unsure, 3)}, which the contact changed or the assignment followed"
        )
        yield CHECK.doubt(findings[0], reason)
    if priced := [name for name, each in seen.items() if each.priced]:
        yield Doubt(
            CHECK.name, "warning", "money", f"the costs use {named(priced, 3)}, which the contact changed"
        )


CHECK: Check[UpliftFacts] = Check(
    name="changed-by-treatment",
    casts_doubt_on="score",
    evidence=(ChangedColumn,),
    rank=20,
    summary="A column that the contact changed, such as whether an e-mail was opened.",
    why="Such a column is not known when the next list is made. A model that uses it compares customers who are not "
    "alike, and finds effects that are not there.",
    how="The arms must differ in the column, as in `not-randomised`. And either some of its values mark an outcome, as "
    "in `target-leak`, or it is blank, 0 or no throughout the control and varies in another arm. It is then left out "
    "of the models. Unless it gives the outcome, the result stays doubtful until you drop it, because a table cannot "
    "prove that it came after the assignment. A column without these signs is reported by `not-randomised`.",
    fix="Pass `--drop COL` for each column that was recorded after the assignment.",
    test=_test,
    doubts=_doubts,
)
