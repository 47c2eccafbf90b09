"""The check `population-drift`."""

from dataclasses import dataclass

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.scoring.facts import ScoringFacts
from trueup.data.distribution import stability_index
from trueup.text import named, percent


@dataclass(frozen=True)
class DriftThresholds:
    """The values that decide whether new customers differ from the audited ones."""

    # With fewer rows, a decile holds under three customers and its share is mostly noise.
    min_rows: int = 30
    # In credit scoring, a population stability index above this is by convention a large shift.
    max_stability_index: float = 0.25
    # A smaller change in the odds of the mean probability is usual from one month to the next.
    max_odds_ratio: float = 1.5
    # The mean probability must also be this many standard errors away, so that a small sample is not flagged.
    min_standard_errors: float = 4


THRESHOLDS = DriftThresholds()


class DriftEvidence(Evidence, frozen=True):
    """`psi` has the population stability index of each flagged column. `base_rate` is the audited one."""

    psi: dict[str, float]
    mean_probability: float
    base_rate: float


def _test(facts: ScoringFacts) -> Outcome:
    policy, rows = facts.policy, facts.rows
    if rows < THRESHOLDS.min_rows:
        return NotApplicable(f"Comparing populations needs {THRESHOLDS.min_rows} rows.")
    shifts = {
        audited.name: stability_index(audited, facts.tallies[audited.name].counts, policy.audited.rows)
        for audited in policy.columns
    }
    moved = sorted(
        (name for name in shifts if shifts[name] > THRESHOLDS.max_stability_index),
        key=lambda name: -shifts[name],
    )
    mean, before = facts.mean_probability, policy.audited.base_rate
    odds_ratio = mean * (1 - before) / max((1 - mean) * before, 1e-12)
    standard_error = facts.probability_spread / rows**0.5
    beyond_chance = abs(mean - before) > THRESHOLDS.min_standard_errors * standard_error
    similar_odds = 1 / THRESHOLDS.max_odds_ratio < odds_ratio < THRESHOLDS.max_odds_ratio
    risk = f"Their mean probability is {percent(mean)}, where the audited base rate was {percent(before)}."
    if not moved and (similar_odds or not beyond_chance):
        return Passed(risk)
    where = f" in {named(moved, 5)}" if moved else ""
    return [
        CHECK.finding(
            "warning",
            columns=tuple(moved),
            message=f"These customers are very different from the audited ones{where}. {risk}",
            fix="Check for a changed unit or filter. If a column grows every month, as a total so far does, drop it "
            "and audit again. If the customers really changed, audit again on recent outcomes.",
            evidence=DriftEvidence(
                psi={name: shifts[name] for name in moved}, mean_probability=mean, base_rate=before
            ),
        )
    ]


CHECK: Check[ScoringFacts] = Check(
    name="population-drift",
    casts_doubt_on="money",
    evidence=(DriftEvidence,),
    rank=20,
    summary="The customers being scored are very different from the audited ones.",
    why="The audit's score and calibration hold for customers like those that it saw. A changed unit, filter or "
    "market can leave every probability wrong while the list still looks fine.",
    how="Each column's shares, by audited decile or level, are compared by the population stability index, less what "
    f"chance gives on as few rows. Above {THRESHOLDS.max_stability_index} is flagged. So is a mean "
    f"probability whose odds are {THRESHOLDS.max_odds_ratio} times the audited base rate's, or as far below.",
    fix="Find out why the column moved. Drop it if it grows every month, as a total so far does. If the customers "
    "really changed, audit again on recent ones.",
    test=_test,
)
