"""How the figures of `uplift` read, in every output alike."""

from trueup.results.common import Conclusion, Estimate
from trueup.results.units import in_currency
from trueup.results.uplift import Group, UpliftReport
from trueup.results.uplift_policy import UpliftRule
from trueup.text import figure, percent

RULE_WORDS: dict[UpliftRule, str] = {
    "nobody": "contacting nobody",
    "everyone": "contacting everyone",
    "value-only": "targeting by value alone",
    "risk": "targeting by risk",
    "uplift": "targeting by uplift",
}
CONCLUSIONS: dict[Conclusion, str] = {
    "invalid": "An error stands, so these effects are not real.",
    "doubtful": "A warning puts the effects in doubt.",
    "incomplete": "The table has no feature, so the assignment could not be checked and no group could be found.",
    "unconfirmed": "No fault was found, but nobody has said yet whether the columns that the rule relies on were "
    "known before the contact.",
    "passed": "No fault was found in the assignment or in the columns.",
}


def rule_words(report: UpliftReport, rule: UpliftRule) -> str:
    """Where every customer has the same amounts, `value-only` can only choose at random."""
    options = report.run.options
    texts = [options.get("value", "1"), *(each.cost.expression for each in report.uplift.arms if each.cost)]
    alike = not any(letter.isalpha() for text in texts for letter in text)
    return "contacting at random" if rule == "value-only" and alike else RULE_WORDS[rule]


def amount(report: UpliftReport, gain: float | None) -> str:
    """A gain as money, or as a number of events if there is no value."""
    return figure(gain, 1) if report.uplift.value is None else in_currency(gain, report.business)


def span(report: UpliftReport, gain: Estimate) -> str:
    return f"{amount(report, gain.low)} to {amount(report, gain.high)}"


def unit(report: UpliftReport) -> str:
    """What follows an amount."""
    return "events prevented per 1,000 customers" if report.uplift.value is None else "per 1,000 customers"


def in_points(effect: float | None) -> str:
    """An effect in percentage points, with two decimals if it is below one."""
    return figure(None if effect is None else 100 * effect, 1 if abs(effect or 0) >= 0.01 else 2)


def points_span(effect: Estimate) -> str:
    return f"{in_points(effect.low)} to {in_points(effect.high)}"


def rate(share: float) -> str:
    return percent(share, 1 if 0.02 <= share <= 0.98 else 2)


def group_sentence(group: Group, rows: int) -> str:
    """'`call` harms customers with `plan` = `basic` (31% of all): it raises their event rate from 9.0% to 15.0%.'"""
    does, moves = ("harms", "raises") if group.rate > group.control_rate else ("does more for", "lowers")
    return (
        f"The arm `{group.arm}` {does} customers with {group.description} ({percent(group.customers / rows)} of all): "
        f"it {moves} their event rate from {rate(group.control_rate)} to {rate(group.rate)}."
    )
