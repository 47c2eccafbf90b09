"""The check `immature-labels`, for the periods that `monitor` sets aside."""

from trueup.checks.base import Evidence, NotApplicable, Outcome, Passed
from trueup.checks.monitoring.facts import MonitorFacts
from trueup.checks.table import immature_labels
from trueup.results.monitor_phrases import in_periods


class OpenPeriods(Evidence, frozen=True):
    """The periods whose outcomes were not tested."""

    periods: tuple[str, ...]


def how_to_settle(facts: MonitorFacts) -> str:
    """What the user can do about labels that look incomplete."""
    complete = "Check that the export gives every customer of a final period their outcome."
    if facts.as_of is not None:
        return complete
    horizon = " and `--horizon` (such as 90d)" * (facts.horizon is None)
    return f"Say which outcomes are final, with `--as-of DATE`{horizon}. {complete}"


def _test(facts: MonitorFacts) -> Outcome:
    if guessed := facts.decay.not_final:
        return [
            CHECK.finding(
                "warning",
                message=f"The outcomes {in_periods(guessed)} may not be final, and are not tested. Their rate is far "
                "from the predicted one, in a way that incomplete labels would explain.",
                fix=how_to_settle(facts),
                evidence=OpenPeriods(guessed),
            )
        ]
    if declared := tuple(each.period for each in facts.periods if each.status == "not-final"):
        return [
            CHECK.finding(
                "note",
                message=f"The outcomes {in_periods(declared)} were still open on {facts.as_of}, and are not tested.",
                fix=f"Run this again when the horizon of {facts.horizon} has passed.",
                evidence=OpenPeriods(declared),
            )
        ]
    if facts.decay.level is None:
        return NotApplicable("It needs outcomes with enough events.")
    return Passed("No period's outcomes look incomplete.")


CHECK = immature_labels.CHECK.for_stage(_test, (OpenPeriods,), rank=15)
