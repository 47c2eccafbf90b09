"""The verdict of `uplift` in words: any doubt, the rule to use, what uplift adds, and whom a contact harms."""

from collections.abc import Iterator

from trueup.checks.uplift import contacts_harmed
from trueup.results import uplift_phrases as phrases
from trueup.results.common import Estimate
from trueup.results.uplift import UpliftReport
from trueup.results.uplift_policy import UpliftRule
from trueup.text import capitalised, named, percent

_MOST_DOUBTS, _MOST_GROUPS = 2, 2
_ADVICE: dict[UpliftRule, str] = {
    "nobody": "contact nobody",
    "everyone": "contact everyone",
    "value-only": "target by value alone",
    "risk": "target by risk",
    "uplift": "target by uplift",
}


def verdict(report: UpliftReport) -> str:
    advice = _advice(report)
    opening = [f"{capitalised(advice)}."]
    if report.doubts:
        subject = "result" if any(each.about == "score" for each in report.doubts) else "money"
        reasons = [each.reason for each in sorted(report.doubts, key=lambda each: each.about != "score")]
        opening = [
            f"The {subject} is doubtful: {'; '.join(reasons[:_MOST_DOUBTS])}.",
            f"If it holds, {advice}.",
        ]
    return " ".join([*opening, *_gain(report), *_advantage(report), *_harm(report), *_event(report)])


def _advice(report: UpliftReport) -> str:
    found = report.uplift
    if found.recommended == "nobody" and _is_undecided(report):
        return "contact nobody for now: this campaign does not show that any contact pays"
    if found.recommended == "everyone" and len(found.arms) > 1:
        return f"give everyone `{found.offer_for_everyone}`"
    if phrases.rule_words(report, found.recommended) != phrases.RULE_WORDS[found.recommended]:
        return "contact customers at random: no way of choosing them was shown to do better"
    return _ADVICE[found.recommended]


def _is_undecided(report: UpliftReport) -> bool:
    """Whether some rule that contacts customers may still gain."""
    return any((each.gain_per_1000.high or 0) > 0 for each in report.uplift.rules.values())


def _with_interval(report: UpliftReport, gain: Estimate) -> str:
    return f"(95% interval {phrases.span(report, gain)})"


def _gain(report: UpliftReport) -> Iterator[str]:
    found = report.uplift
    if found.recommended == "nobody":
        if not any(each.shown for each in found.arms):
            smallest = min(each.detectable_effect or 0 for each in found.arms)
            yield (
                "No arm changed the average event rate by more than chance would, and an effect below "
                f"{phrases.in_points(smallest)} points could have been missed."
            )
        elif helpful := [each.name for each in found.arms if each.shown == "helps"]:
            yield f"The event rate fell under {named(helpful)}, but no rule gained more than it cost."
        return
    rule = found.rules[found.recommended]
    gain = rule.gain_per_1000
    reach = (
        "That"
        if found.recommended == "everyone"
        else f"That contacts {percent(rule.contacted)} of customers{_offers(report)}, and"
    )
    size = phrases.amount(report, gain.value)
    brings = f"prevents {size} events" if found.value is None else f"gains {size}"
    doubt = ", which may be zero" * ((gain.low or 0) <= 0)
    yield f"{reach} {brings} per 1,000 customers {_with_interval(report, gain)}{doubt}."


def _offers(report: UpliftReport) -> str:
    """Which of several offers the recommended rule gives."""
    found = report.uplift
    shares = {name: own for name, own in found.rules[found.recommended].offers.items() if own}
    if len(found.arms) == 1 or not shares:
        return ""
    first = max(shares, key=shares.__getitem__)
    if len(shares) == 1:
        return f", all with `{first}`"
    return f", {percent(shares[first] / sum(shares.values()), 0)} of them with `{first}`"


def _event(report: UpliftReport) -> Iterator[str]:
    """The wrong event reverses the advice, so one that the user did not choose is stated."""
    if "positive" not in report.run.options and all(each.check != "reversed-event" for each in report.doubts):
        yield f"The event to prevent is `{report.data.target}` = {report.data.positive}."


def _advantage(report: UpliftReport) -> Iterator[str]:
    found = report.uplift
    advantage, other = found.advantage, phrases.rule_words(report, found.best_other)
    size, interval = phrases.amount(report, advantage.value), _with_interval(report, advantage)
    difference = f"the difference is {size}{' events' * (found.value is None)} per 1,000 {interval}"
    if found.recommended == "uplift" and found.best_other == "nobody":
        yield f"No simpler rule gained anything, not even {phrases.RULE_WORDS['risk']}."
    elif found.recommended == "uplift":
        yield f"It is {size} more than the best other rule, {other} {interval}."
    elif (advantage.high or 0) < 0:
        yield f"Targeting by uplift did worse than {other}: {difference}."
    elif not advantage.value:
        yield f"Targeting by uplift found nothing to add to {other}."
    else:
        yield f"Targeting by uplift has not been shown to beat {other}: {difference}."
    if found.needed is not None:
        yield (
            f"A campaign of about {found.needed.customers:,} customers would detect an advantage of "
            f"{phrases.amount(report, found.needed.advantage_per_1000)} per 1,000."
        )


def _harm(report: UpliftReport) -> Iterator[str]:
    found = report.uplift
    for arm in found.arms:
        if arm.shown == "harms":
            yield (
                f"On average the arm `{arm.name}` does harm: it raises the event rate from "
                f"{phrases.rate(found.control.rate)} to {phrases.rate(arm.rate)}."
            )
    for group in found.harmed[:_MOST_GROUPS]:
        yield phrases.group_sentence(group, report.data.rows)
    if any(each.check == contacts_harmed.CHECK.name for each in report.findings):
        yield "The recommended rule does not avoid the harmed customers, so leave them off the list."
