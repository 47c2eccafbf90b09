"""The check `not-randomised`, in a contact list and the tables that are joined to it."""

from dataclasses import replace

from trueup.checks.base import NotApplicable, Outcome, Passed
from trueup.checks.readout.facts import ReadoutFacts
from trueup.checks.uplift import not_randomised
from trueup.checks.uplift.not_randomised import Assignment, in_words
from trueup.results.common import Finding
from trueup.search.balance import Imbalance
from trueup.text import count, named


def _test(facts: ReadoutFacts) -> Outcome:
    search = facts.search
    found = [_finding(search.imbalances, earlier=True)] if search.imbalances else []
    found += [_finding(search.changed, earlier=False)] if search.changed else []
    if not found and not search.columns:
        return NotApplicable("There is no column on which to compare the arms.")
    return found or Passed(f"The arms are alike in {count(len(search.columns), 'column')}.")


def _finding(uneven: tuple[Imbalance, ...], earlier: bool) -> Finding:
    """A difference is a warning in a column that was recorded `earlier` than the campaign, and otherwise a note."""
    columns = [each.column for each in uneven]
    meaning = (
        "Arms that were drawn at random would be alike, so their difference in churn may not be the contact's effect."
        if earlier
        else "That is expected of a column that the campaign changed. If it was known before, the arms were not "
        "drawn at random, and their difference in churn may not be the contact's effect."
    )
    return CHECK.finding(
        "warning" if earlier else "note",
        columns=columns,
        message=f"The arms differ in {named(columns, 4)}. {in_words(uneven[0], ('control', 'contact'))} {meaning}",
        fix="Keep every customer in the arm that was drawn for them, and give `--customers` the table as it was "
        "scored. `trueup score --control` draws the arms at random.",
        evidence=Assignment(None, None, {each.column: each.z for each in uneven}),
    )


CHECK = replace(not_randomised.CHECK.for_stage(_test, (Assignment,), 5), doubts=not_randomised.CHECK.doubts)
