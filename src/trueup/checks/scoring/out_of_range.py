"""The check `out-of-range`."""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import pdtrc

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.scoring.facts import ScoringFacts
from trueup.data.ranges import Strays, range_in_words
from trueup.results.common import Doubt, Finding
from trueup.text import count, listed, named, percent


@dataclass(frozen=True)
class RangeThresholds:
    """The values that decide between a note and a warning."""

    # A long tail gives a few new values beyond all the audited ones. So many are a warning if chance is this unlikely.
    max_chance: float = 0.05
    # So are any number of them, if they hold this share of the list's expected gain.
    min_gain_share: float = 0.05


THRESHOLDS = RangeThresholds()


class RangeEvidence(Evidence, frozen=True):
    """The rows outside an audited range: `count` in all, and `counts` for each column.

    `contacted` of them are marked for contact, and they hold `gain_share` of the list's expected gain.
    """

    count: int
    counts: dict[str, int]
    contacted: int | None
    gain_share: float | None


def _test(facts: ScoringFacts) -> Outcome:
    if not facts.strays:
        return NotApplicable("The policy has no range for any number column.")
    found = {name: each for name, each in facts.strays.items() if each.rows}
    if not found:
        return Passed(
            f"No value in {count(len(facts.strays), 'number column')} is well outside its audited range."
        )
    rows, contacted, gain_share = facts.outside.rows, facts.outside.contacted, facts.outside.gain_share
    where = listed((_describe(name, each) for name, each in found.items()), 4)
    message = f"{count(rows, 'row has a value', 'rows have values')} well outside the audited range: {where}."
    if facts.contacted is not None:
        message += (
            f" Of the {count(facts.contacted, 'contact')}, {contacted:,} {'is' if contacted == 1 else 'are'}"
        )
        message += " among those rows"
        if gain_share is not None:
            message += f", with {percent(gain_share)} of the expected gain"
        message += "."
    suspect = any(_suspect(each, facts) for each in found.values())
    return [
        CHECK.finding(
            "warning" if suspect or (gain_share or 0) >= THRESHOLDS.min_gain_share else "note",
            columns=tuple(found),
            message=message,
            fix="Look for a placeholder or another unit. Correct those cells or make them blank, and score again.",
            evidence=RangeEvidence(
                rows, {name: each.rows for name, each in found.items()}, contacted, gain_share
            ),
        )
    ]


def _describe(name: str, strays: Strays) -> str:
    usual = range_in_words(strays.audited.low, strays.audited.high, strays.is_date)
    first = f"{'' if strays.rows == 1 else 'the first '}in data row {strays.first + 1:,}"
    return f"{strays.rows:,} in `{name}` ({first}; the audited values lie {usual})"


def _suspect(strays: Strays, facts: ScoringFacts) -> bool:
    """Whether the values are too far out, or too many, to come from the audited population."""
    expected = facts.rows * (strays.audited.outside + 1 / (facts.policy.audited.rows + 1))
    return strays.far or bool(pdtrc(strays.rows - 1, expected) < THRESHOLDS.max_chance)


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    (found,), seen = findings, RangeEvidence.of(findings[0])
    contacts = "" if seen.contacted is None else f" ({seen.contacted:,} of them marked for contact)"
    rows = count(seen.count, "row")
    return [
        CHECK.doubt(
            found, f"values of {named(found.columns, 4)} are outside the audited range in {rows}{contacts}"
        )
    ]


CHECK: Check[ScoringFacts] = Check(
    name="out-of-range",
    casts_doubt_on="money",
    evidence=(RangeEvidence,),
    rank=15,
    summary="Numbers that lie well outside the range that the audit saw.",
    why="A placeholder such as -999, or an amount in cents, puts its customer at the top of the list and inflates "
    "the saving. A few such rows are too few to change the column's distribution.",
    how="The policy holds a rounded range for each number column of the model and of the costs. A value is counted "
    "if it is beyond that range by more than half its width, or under half its lower end where that is not negative. "
    "It is a warning if a value is ten times as far from the middle as the range's ends, if there are more of them "
    "than chance explains, or if they hold a twentieth of the expected gain.",
    fix="Correct the cells or make them blank. If the values are real, audit again on recent customers.",
    test=_test,
    doubts=_doubts,
)
