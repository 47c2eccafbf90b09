"""The check `audit-doubt`, for `monitor`."""

from dataclasses import replace

from trueup.checks.base import Outcome
from trueup.checks.monitoring.facts import MonitorFacts
from trueup.checks.scoring import audit_doubt


def _test(facts: MonitorFacts) -> Outcome:
    return audit_doubt.inherited(facts.policy.audited, "report")


CHECK = replace(
    audit_doubt.CHECK.for_stage(_test, audit_doubt.CHECK.evidence, rank=0), doubts=audit_doubt.CHECK.doubts
)
