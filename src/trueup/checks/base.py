"""What a check is, and how a list of them is run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from trueup.results.common import SEVERITIES, CheckResult, Finding

Subject = TypeVar("Subject")


@dataclass(frozen=True)
class Passed:
    """The check ran and found nothing; `reason` says what it looked at."""

    reason: str


@dataclass(frozen=True)
class NotApplicable:
    """The check could not run, which is not the same as passing."""

    reason: str


Outcome = Sequence[Finding] | Passed | NotApplicable


@dataclass(frozen=True)
class Check(Generic[Subject]):
    """A check with its page of the manual. The texts are Markdown paragraphs."""

    name: str
    summary: str
    why: str
    how: str
    fix: str
    test: Callable[[Subject], Outcome]


def run_checks(
    checks: Iterable[Check[Subject]], subject: Subject
) -> tuple[tuple[CheckResult, ...], tuple[Finding, ...]]:
    """Each check's status, and all the findings with the gravest first."""
    results: list[CheckResult] = []
    findings: list[Finding] = []
    for check in checks:
        outcome = check.test(subject)
        if isinstance(outcome, NotApplicable):
            results.append(CheckResult(check.name, "not-applicable", outcome.reason))
        elif isinstance(outcome, Passed):
            results.append(CheckResult(check.name, "passed", outcome.reason))
        else:
            results.append(CheckResult(check.name, "flagged" if outcome else "passed", None))
            findings += outcome
    return tuple(results), by_severity(findings)


def by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))
