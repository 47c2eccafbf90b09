"""The check `stale-rows`."""

from dataclasses import dataclass

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.scoring.facts import ScoringFacts
from trueup.text import count


@dataclass(frozen=True)
class StaleRowThresholds:
    """The value that decides whether a table is a snapshot, in which a row can be out of date."""

    # If a smaller share of the rows has the latest time, the times belong to single events and not to snapshots.
    min_current_share: float = 0.2


THRESHOLDS = StaleRowThresholds()


class StaleRowEvidence(Evidence, frozen=True):
    """How many customers have no current row, and how many of them are contacted (None if no list was chosen)."""

    count: int
    contacted: int | None


def _test(facts: ScoringFacts) -> Outcome:
    if facts.stale is None:
        return NotApplicable("It needs the policy's time column in the table.")
    stale, contacted, name = facts.stale.rows, facts.stale.contacted, str(facts.policy.time)
    if not stale:
        return Passed(f"Every customer has a row at the latest `{name}`.")
    if (facts.rows - stale) / facts.rows < THRESHOLDS.min_current_share:
        return NotApplicable(f"Few rows share the latest `{name}`, so the table is not a snapshot.")
    listed = "" if contacted is None else f" {contacted:,} of them are marked for contact."
    return [
        CHECK.finding(
            "note" if contacted == 0 else "warning",
            columns=(name,),
            message=f"{count(stale, 'customer has', 'customers have')} no row at the latest `{name}`, and may "
            f"have left already.{listed}",
            fix="Score the latest snapshot alone, or rule them out with `--eligible COL`.",
            evidence=StaleRowEvidence(count=stale, contacted=contacted),
        )
    ]


CHECK: Check[ScoringFacts] = Check(
    name="stale-rows",
    casts_doubt_on="money",
    evidence=(StaleRowEvidence,),
    rank=10,
    summary="Customers being scored who are missing from the latest snapshot.",
    why="A history holds everyone who ever left. Their last rows look the riskiest, so they would fill the list.",
    how="Where a fifth or more of the customers share the latest time, the others are counted. It is a warning "
    "unless none of them is contacted.",
    fix="Give `score` the customers who are active today.",
    test=_test,
)
