"""The check `unseen-values`."""

from dataclasses import dataclass
from typing import Literal

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.scoring.facts import ScoringFacts
from trueup.results.common import Finding
from trueup.text import count, listed, named


@dataclass(frozen=True)
class UnseenValueThresholds:
    """The value that decides between a note and a warning."""

    # A column's share of blank or unseen values may exceed the audited share by this much. A few such values come
    # with every new month, and a larger rise usually means that the export has changed.
    max_share_increase: float = 0.05


THRESHOLDS = UnseenValueThresholds()


class UnseenValueEvidence(Evidence, frozen=True):
    """The number of cells of one kind: `count` in all, and `counts` for each column."""

    kind: Literal["category", "blank"]
    count: int
    counts: dict[str, int]


def _test(facts: ScoringFacts) -> Outcome:
    if facts.policy.encoding is None:
        return NotApplicable("The scores were made elsewhere.")
    return [*_unseen_categories(facts), *_blanks(facts)] or Passed(
        "Every category was seen in the audit, and no cell is blank."
    )


def _unseen_categories(facts: ScoringFacts) -> list[Finding]:
    tallies = facts.tallies
    counts = {name: tally.unseen for name, tally in tallies.items() if tally.unseen}
    if not counts:
        return []
    much_more = any(
        counts.get(each.name, 0) / facts.rows > each.shares[-1] + THRESHOLDS.max_share_increase
        for each in facts.policy.columns
    )
    where = listed(
        (
            f"{rows:,} in `{name}` (from data row {tallies[name].first_unseen + 1:,})"
            for name, rows in counts.items()
        ),
        4,
    )
    return [
        CHECK.finding(
            "warning" if much_more else "note",
            columns=tuple(counts),
            message=f"Some categories were unseen or rare in the audit: {where}. They are scored as one pooled level.",
            fix="Check for a new spelling. If the category is new, audit again once it has outcomes.",
            evidence=UnseenValueEvidence(kind="category", count=sum(counts.values()), counts=counts),
        )
    ]


def _blanks(facts: ScoringFacts) -> list[Finding]:
    blanks = {name: tally.blank for name, tally in facts.tallies.items()}
    counts = {name: rows for name, rows in blanks.items() if rows}
    if not counts:
        return []
    much_more = any(
        blanks[each.name] / facts.rows > each.blank + THRESHOLDS.max_share_increase
        for each in facts.policy.columns
    )
    where = listed((f"{rows:,} in `{name}`" for name, rows in counts.items()), 4)
    message = (
        f"{count(sum(counts.values()), 'cell is', 'cells are')} blank: {where}. They are filled as in the "
        "audit, and scored."
    )
    if unreadable := [name for name in counts if facts.tallies[name].unreadable]:
        message += f" Some of those in {named(unreadable)} held something that could not be read."
    return [
        CHECK.finding(
            "warning" if much_more else "note",
            columns=tuple(counts),
            message=message,
            fix="If the audited table had far fewer blanks, check the export.",
            evidence=UnseenValueEvidence(kind="blank", count=sum(counts.values()), counts=counts),
        )
    ]


CHECK: Check[ScoringFacts] = Check(
    name="unseen-values",
    casts_doubt_on="money",
    evidence=(UnseenValueEvidence,),
    rank=30,
    summary="Blanks, and categories that the audit did not see, among the customers being scored.",
    why="The model knows nothing about a new category, so those customers' scores rest on their other columns.",
    how="Both are counted and still scored: a category joins the pooled rare ones, and a blank is filled as in the "
    "audit. It is a warning when their share is more than 5 points above the audited table's.",
    fix="Correct the export if a spelling changed. Audit again when a new plan or region has outcomes of its own.",
    test=_test,
)
