"""The check `missing-identifier`."""

from collections.abc import Iterator

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.scoring.facts import ScoringFacts
from trueup.data.names import bare_name
from trueup.results.common import Finding
from trueup.text import count, named


class IdentifierEvidence(Evidence, frozen=True):
    """The columns that name the customers in the list. With none, the list has row numbers."""

    used: tuple[str, ...]


class BlankIdentifiers(Evidence, frozen=True):
    """`count` rows have no identifier, and `contacted` of them are marked for contact."""

    count: int
    contacted: int | None


def _test(facts: ScoringFacts) -> Outcome:
    if not facts.policy.identifiers:
        return NotApplicable("The audited table had no identifier.")
    return [*_missing_columns(facts), *_blank_cells(facts)] or Passed(
        f"The list names its customers by {named(facts.identifiers)}."
    )


def _missing_columns(facts: ScoringFacts) -> Iterator[Finding]:
    policy, used = facts.policy, facts.identifiers
    present = {bare_name(name) for name in used}
    missing = [name for name in policy.identifiers if bare_name(name) not in present]
    if policy.customer not in missing and len(missing) < len(policy.identifiers):
        return
    instead = f"names them by {named(used)}" if used else "has only row numbers, and repeats cannot be found"
    yield CHECK.finding(
        "note" if used else "warning",
        columns=missing,
        message=f"The table lacks {named(missing)}, which named the customers in the audit. The list {instead}.",
        fix="Add the identifier to the table, under its audited name.",
        evidence=IdentifierEvidence(used),
    )


def _blank_cells(facts: ScoringFacts) -> Iterator[Finding]:
    rows, contacted = facts.unnamed.rows, facts.unnamed.contacted
    if not rows:
        return
    message = (
        f"{count(rows, 'row is', 'rows are')} blank in {named(facts.identifiers)} (from data row "
        f"{facts.unnamed.first + 1:,}), so the list cannot say whose they are."
    )
    if contacted:
        message += f" The budget and the saving count {count(contacted, 'contact')} among them."
    yield CHECK.finding(
        "note" if contacted == 0 else "warning",
        columns=facts.identifiers,
        message=message,
        fix="Fill in the identifiers or remove those rows, and score again.",
        evidence=BlankIdentifiers(rows, contacted),
    )


CHECK: Check[ScoringFacts] = Check(
    name="missing-identifier",
    casts_doubt_on="neither",
    evidence=(IdentifierEvidence, BlankIdentifiers),
    rank=14,
    summary="The table being scored lacks the column that named the customers in the audit, or has blanks in it.",
    why="A list of row numbers is useless once the table is sorted or exported again, and `readout` cannot join it "
    "to the outcomes.",
    how="Names are matched without regard to letter case, spaces and punctuation. If none matches, a column that is "
    "named like a customer's key is used, with a note. If there is none, it is a warning. Rows that are "
    "blank in every identifier are a warning too, or a note if the list contacts none of them.",
    fix="Export the identifier with the other columns.",
    test=_test,
)
