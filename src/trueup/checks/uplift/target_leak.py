"""The check `target-leak`, in a campaign's table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from trueup.checks.base import NotApplicable, Outcome, Passed
from trueup.checks.table import target_leak
from trueup.checks.table.target_leak import LeakEvidence
from trueup.checks.uplift.facts import UpliftFacts
from trueup.results.common import Doubt, Finding
from trueup.search.leaks import Leak
from trueup.text import count, flag, named


def _test(facts: UpliftFacts) -> Outcome:
    changed = {each.imbalance.column for each in facts.changed}
    leaks = [each for each in facts.leaks.leaks if each.suspect.column not in changed | facts.inputs.kept]
    if leaks:
        return [_finding(each, facts) for each in leaks]
    if not facts.leaks.screening.auc:
        return NotApplicable("There is no column to test.")
    tried = count(len(facts.leaks.screening.auc), "column")
    return Passed(
        f"Of {tried}, none that the models use seems to leak the outcome, apart from any that you confirmed."
    )


def _finding(leak: Leak, facts: UpliftFacts) -> Finding:
    suspect, name = leak.suspect, leak.suspect.column
    used = name in facts.columns
    priced = name in facts.inputs.priced and (suspect.certain or suspect.sign == "strong")
    return CHECK.finding(
        "warning",
        columns=(name, *suspect.partners),
        message=f"`{name}` {suspect.seen}. "
        + ("Was it known before the contact?" if used else "It is left out of the models.")
        + " The costs use it." * priced,
        fix=f"If it was set after the contact, pass {flag('drop', name)}{' and price without it' * priced}. If it was "
        f"known before, pass {flag('keep', name)}.",
        evidence=LeakEvidence(auc_alone=suspect.auc, sign="cost" if priced else suspect.sign, in_model=used),
    )


def _doubts(findings: Sequence[Finding]) -> Iterator[Doubt]:
    seen = {each.columns[0]: LeakEvidence.of(each) for each in findings}
    if used := [name for name, each in seen.items() if each.in_model]:
        yield CHECK.doubt(findings[0], f"{named(used, 4)} may leak the outcome")
    if priced := [name for name, each in seen.items() if each.sign == "cost"]:
        reason = f"the costs use {named(priced, 3)}, which may be set after the outcome"
        yield Doubt(CHECK.name, "warning", "money", reason)


CHECK = replace(target_leak.CHECK.for_stage(_test, (LeakEvidence,), 50), doubts=_doubts)
