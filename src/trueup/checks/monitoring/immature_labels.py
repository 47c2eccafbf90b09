"""The check `immature-labels`, for the periods that `monitor` sets aside."""

from trueup.checks.base import Evidence, NotApplicable, Outcome, Passed
from trueup.checks.monitoring.facts import MonitorFacts
from trueup.checks.table import immature_labels
from trueup.results.monitor_phrases import in_periods


class OpenPeriods(Evidence, frozen=True):
    """The periods whose outcomes were not tested."""

    periods: tuple[str, ...]


def _test(facts: MonitorFacts) -> Outcome:
    if guessed := facts.decay.not_final:
        fix = "If they are final, pass the date of the extract with `--as-of`"
        if facts.horizon is None:
            fix = "Say when outcomes are final, with `--horizon` (such as 90d) and `--as-of DATE`"
        return [
            CHECK.finding(
                "warning",
                message=f"The outcomes {in_periods(guessed)} may not be final, and are not tested. Their rate is far "
                "from the predicted one, in a way that incomplete labels would explain.",
                fix=f"{fix}. Once a period is final, give every customer in it an outcome.",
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
