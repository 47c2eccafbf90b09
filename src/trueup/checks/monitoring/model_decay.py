"""The check `model-decay`, for `monitor`."""

from dataclasses import replace

from trueup.checks.base import NotApplicable, Outcome, Passed
from trueup.checks.monitoring.facts import MonitorFacts
from trueup.checks.monitoring.insufficient_outcomes import obstacle
from trueup.checks.scoring import model_decay


def _test(facts: MonitorFacts) -> Outcome:
    found = model_decay.outcome(facts.decay)
    if isinstance(found, Passed) and (prevents := obstacle(facts)) is not None:
        return NotApplicable(prevents.message)
    return found


CHECK = replace(
    model_decay.CHECK.for_stage(_test, model_decay.CHECK.evidence, rank=5), doubts=model_decay.CHECK.doubts
)
