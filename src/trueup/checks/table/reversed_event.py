"""The check `reversed-event`."""

from collections.abc import Sequence

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.data.label import means_staying
from trueup.results.common import Doubt, Finding
from trueup.text import flag, percent

# Few businesses lose this share of their customers in one period.
_LARGE_MAJORITY = 2 / 3


class EventShare(Evidence, frozen=True):
    base_rate: float
    event: str = "the event"


def _test(facts: TableFacts) -> Outcome:
    options, label = facts.inputs.options, facts.inputs.label
    if options.value is None or options.positive is not None:
        return NotApplicable("It applies when there are costs, and `--positive` does not name the event.")
    share = float(facts.y.mean())
    if not means_staying(facts.inputs.target, label.positive) and share < _LARGE_MAJORITY:
        return Passed(f"Nothing suggests that `{label.positive}` means staying.")
    return [
        CHECK.finding(
            "warning",
            columns=(facts.inputs.target,),
            message=f"The costs take `{facts.inputs.target}` = {label.positive} ({percent(share)} of rows) for a lost "
            "customer. If it means staying, the money is wrong and the list would put the most loyal first.",
            fix=f"Pass {flag('positive', label.negative)} if that means leaving, and otherwise "
            f"{flag('positive', label.positive)}.",
            evidence=EventShare(base_rate=share, event=label.positive),
        )
    ]


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    return [
        CHECK.doubt(each, f"`{each.columns[0]}` = {EventShare.of(each).event} may mean staying")
        for each in findings
    ]


CHECK = Check(
    name="reversed-event",
    casts_doubt_on="money",
    evidence=(EventShare,),
    rank=70,
    summary="The event that is priced as a loss may mean staying.",
    why="A 1 in a column such as `retained` means that the customer stayed. The AUC is the same for either event, so "
    "no score shows the mistake.",
    how="With costs and without `--positive`, it is a warning when the target's name is a word for staying and the "
    "event a word for yes, or when two thirds of the rows have the event. `uplift` needs no costs for this, and also "
    "warns of a name such as `purchase` or `converted`.",
    fix="Pass `--positive` with the label that means leaving.",
    test=_test,
    doubts=_doubts,
)
