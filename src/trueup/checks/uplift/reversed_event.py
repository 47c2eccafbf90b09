"""The check `reversed-event`, in a campaign's table, where the wrong event reverses every effect."""

from collections.abc import Sequence
from dataclasses import replace

from trueup.checks.base import NotApplicable, Outcome, Passed
from trueup.checks.table import reversed_event
from trueup.checks.uplift.facts import UpliftFacts
from trueup.data.names import named_as_wanted
from trueup.data.yes_no import truth_of
from trueup.results.common import Doubt, Finding
from trueup.stats.uplift import average_effect
from trueup.text import flag

# Few businesses lose this share of their customers in one period.
_LARGE_MAJORITY = 2 / 3


def _test(facts: UpliftFacts) -> Outcome:
    inputs, trial = facts.inputs, facts.trial
    target, label, share = inputs.target, inputs.label, float(trial.y.mean())
    if inputs.options.positive is not None:
        return NotApplicable("`--positive` names the event.")
    raised = all(average_effect(trial, arm).high < 0 for arm in range(1, trial.arms))
    # The label of the event may be a word itself, as in an `outcome` of `converted` or `ignored`.
    wanted = named_as_wanted(target if truth_of(label.positive) else label.positive)
    likely = wanted or share >= _LARGE_MAJORITY
    if not likely and not raised:
        return Passed(f"Nothing suggests that `{label.positive}` is the good outcome.")
    return [
        CHECK.finding(
            "warning" if likely else "note",
            columns=(target,),
            message=f"`{target}` = {label.positive} is taken as the bad outcome, "
            + ("but it may be the good one." if likely else "and every contact makes it more common.")
            + " If it is a purchase or a renewal, every effect here has the wrong sign.",
            fix=f"Pass {flag('positive', label.negative)} if that is the bad outcome, and otherwise "
            f"{flag('positive', label.positive)}.",
            evidence=reversed_event.EventShare(base_rate=share, event=label.positive),
        )
    ]


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    event = f"`{findings[0].columns[0]}` = {reversed_event.EventShare.of(findings[0]).event}"
    return [
        CHECK.doubt(findings[0], f"{event} is taken as the outcome to prevent, and it may be the good one")
    ]


CHECK = replace(
    reversed_event.CHECK.for_stage(_test, (reversed_event.EventShare,), 70),
    casts_doubt_on="score",
    doubts=_doubts,
)
