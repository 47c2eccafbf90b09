"""The tables and remarks that the terminal and the page of `uplift` share, and its tables as data."""

from typing import Any

import msgspec

from trueup.render.views import TableRows
from trueup.results import uplift_phrases as phrases
from trueup.results.common import Estimate
from trueup.results.units import in_currency
from trueup.results.uplift import UpliftReport
from trueup.text import as_code, count, flag, left_out, listed, named, percent

TextTable = tuple[tuple[str, ...], list[tuple[str, ...]]]


def arm_table(report: UpliftReport) -> TextTable:
    found, control = report.uplift, report.uplift.control
    name = control.name + " (control)" * (control.name.casefold() != "control")
    rows = [(name, f"{control.customers:,}", phrases.rate(control.rate), "", "", "")]
    rows += [
        (
            arm.name,
            f"{arm.customers:,}",
            phrases.rate(arm.rate),
            phrases.in_points(found.effects[arm.name].value),
            phrases.points_span(found.effects[arm.name]),
            phrases.in_points(arm.detectable_effect),
        )
        for arm in found.arms
    ]
    return ("Arm", "Customers", "Event rate", "Effect", "95% interval", "Detectable"), list(rows)


def rule_table(report: UpliftReport) -> TextTable:
    found = report.uplift
    priced = any(arm.cost for arm in found.arms)
    rows = [
        (
            name
            + (" (recommended)" if name == found.recommended else "" if rule.fits else " (over the limit)"),
            percent(rule.contacted),
            *([in_currency(rule.spend_per_1000, report.business)] * priced),
            phrases.amount(report, rule.gain_per_1000.value),
            "" if name == "nobody" else phrases.span(report, rule.gain_per_1000),
        )
        for name, rule in found.rules.items()
    ]
    return ("Rule", "Contacted", *["Spend"] * priced, "Gain", "95% interval"), rows


def group_table(report: UpliftReport) -> TextTable:
    rows: list[tuple[str, ...]] = [
        (
            each.description,
            each.arm,
            f"{each.customers:,}",
            phrases.in_points(each.effect.value),
            phrases.points_span(each.effect),
        )
        for each in (*report.uplift.harmed, *report.uplift.helped)
    ]
    return ("Customers with", "Arm", "Customers", "Effect", "Interval"), rows


def about_the_event(report: UpliftReport) -> str:
    data = report.data
    return (
        f"The event is `{data.target}` = {data.positive}, in {count(data.rows, 'row')}."
        f"{left_out(data.rows_read, data.left_out)} An effect is the fall in its rate, in percentage points. The "
        "detectable effect is the smallest that arms of these sizes find four times in five."
    )


def about_the_rules(report: UpliftReport) -> str:
    found = report.uplift
    text = f"Each rule was measured on {count(found.scored, 'customer')} that it had not learnt from."
    if found.value is not None:
        costs = {arm.name: as_code(arm.cost.expression) for arm in found.arms if arm.cost}
        alike = set(costs.values())
        each = alike if len(alike) == 1 else [f"{cost} for `{name}`" for name, cost in costs.items()]
        text += f" An event costs {as_code(found.value.expression)}"
        text += f", and a contact costs {listed(each)}." if costs else "."
    limits = [] if found.capacity is None else [f"contact {percent(found.capacity)} of customers"]
    if found.budget_per_1000 is not None:
        limits.append(f"spend {in_currency(found.budget_per_1000, report.business)} per 1,000 customers")
    text += f" A rule may {listed(limits)} at most." if limits else ""
    offers = {name: share for name, share in found.rules[found.recommended].offers.items() if share}
    if len(offers) > 1 and found.recommended != "everyone":
        text += f" The recommended rule gives {listed(f'`{name}` to {percent(own)}' for name, own in offers.items())}."
    return text


def about_the_groups(report: UpliftReport) -> list[str]:
    found = report.uplift
    said = [phrases.group_sentence(each, report.data.rows) for each in (*found.harmed, *found.helped)]
    if not found.groups_tried:
        return ["The table has no column by which to form groups."]
    nothing = "No group was shown to be harmed. A small group, or a slight harm, could have been missed."
    if any(each.shown == "harms" for each in found.arms):
        nothing = "No group was shown to be harmed more than the arm's customers are on average."
    return said if found.harmed else [nothing, *said]


def question(report: UpliftReport) -> str:
    """What the user must confirm for the conclusion `passed`, if that is all that is missing."""
    if report.conclusion != "unconfirmed":
        return ""
    columns = report.uplift.relies_on
    return (
        f"The rule relies on {named(columns)}. Confirm each column that was known before the contact, as with "
        f"{flag('keep', columns[0])}, and drop any other."
    )


def caution(report: UpliftReport) -> str:
    return f"Doubtful: {report.doubts[0].reason}." if report.doubts else ""


POPULATION = (
    "These figures hold for customers like those who were randomised, and for the same offers. They say nothing about "
    "customers whom the campaign left out."
)


def frames(report: UpliftReport) -> dict[str, TableRows]:
    found = report.uplift

    def flat(record: Any, name: str, estimate: Estimate) -> dict[str, Any]:
        plain = {
            key: own for key, own in msgspec.to_builtins(record).items() if not isinstance(own, dict | tuple)
        }
        return plain | {name: estimate.value, "low": estimate.low, "high": estimate.high}

    return {
        "arms": [
            {
                key: own
                for key, own in flat(arm, "effect", found.effects.get(arm.name, Estimate())).items()
                if key != "cost"
            }
            for arm in (found.control, *found.arms)
        ],
        "rules": [
            {"rule": name} | flat(each, "gain_per_1000", each.gain_per_1000)
            for name, each in found.rules.items()
        ],
        "groups": [flat(each, "effect", each.effect) for each in (*found.harmed, *found.helped)],
        "curves": [
            flat({"rule": name, "contacted": share}, "gain_per_1000", gain)
            for name, curve in found.curves.items()
            for share, gain in zip(curve.contacted, curve.gain_per_1000, strict=True)
        ],
        "bands": [
            {"arm": name} | flat(each, "measured", each.measured)
            for name, own in found.bands.items()
            for each in own
        ],
    }
