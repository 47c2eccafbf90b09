"""The check `population-drift`, for the latest period that `monitor` is given."""

from dataclasses import dataclass

from trueup.checks.base import NotApplicable, Outcome, Passed
from trueup.checks.monitoring.facts import MonitorFacts
from trueup.checks.scoring import population_drift
from trueup.checks.scoring.population_drift import DriftEvidence
from trueup.results.monitor_phrases import in_periods
from trueup.text import count, named, percent


@dataclass(frozen=True)
class PeriodDriftThresholds(population_drift.DriftThresholds):
    """As for a contact list, with the smaller shift that gets a note."""

    # In credit scoring, a population stability index above this is by convention a moderate shift.
    least_index: float = 0.1


THRESHOLDS = PeriodDriftThresholds()


def _test(facts: MonitorFacts) -> Outcome:
    if not facts.policy.columns:
        return NotApplicable("The policy does not hold the columns behind its scores.")
    latest = next((each for each in reversed(facts.periods) if each.drift), None)
    if latest is None:
        return NotApplicable(f"Comparing populations needs {THRESHOLDS.min_rows} rows in a period.")
    where, before = in_periods([latest.period]), facts.policy.audited.base_rate
    if not latest.drifted:
        return Passed(f"None of the model's {count(len(latest.drift), 'column')} has drifted {where}.")
    large = latest.drift[latest.drifted[0]] > THRESHOLDS.max_stability_index
    return [
        CHECK.finding(
            "warning" if large else "note",
            columns=latest.drifted,
            message=f"The customers {where} {'are very different' if large else 'differ'} from the audited ones in "
            f"{named(latest.drifted, 5)}. Their mean probability is {percent(latest.implied.rate)}, where the audited "
            f"base rate was {percent(before)}.",
            fix="Check for a changed unit or filter. If the customers really changed, only their outcomes can show "
            "whether the model still fits them.",
            evidence=DriftEvidence(
                psi={name: latest.drift[name] for name in latest.drifted},
                mean_probability=latest.implied.rate,
                base_rate=before,
            ),
        )
    ]


CHECK = population_drift.CHECK.for_stage(_test, (DriftEvidence,), rank=20)
