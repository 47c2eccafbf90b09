"""The figures of `uplift`: gain against the share contacted, and predicted against measured effects."""

from typing import TYPE_CHECKING

from trueup.render.plots import AMBER, BLUE, GREEN, GREY, INK, RED, Chart, as_amount, as_share, shorten, ticks
from trueup.render.uplift.tables import caution
from trueup.results import uplift_phrases as phrases
from trueup.results.uplift import GainCurve, UpliftReport
from trueup.results.uplift_policy import UpliftRule
from trueup.text import capitalised, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINES: dict[UpliftRule, tuple[str, str, str]] = {
    "uplift": ("By uplift", BLUE, "-"),
    "risk": ("By risk", RED, "--"),
    "value-only": ("By value", AMBER, "-."),
    "everyone": ("At random", GREY, ":"),
}


def charts(report: UpliftReport) -> list[Chart]:
    return [gain_chart(report), *effect_charts(report)]


def _values(curve: GainCurve, end: str = "value") -> list[float]:
    return [getattr(each, end) or 0.0 for each in curve.gain_per_1000]


def gain_chart(report: UpliftReport) -> Chart:
    found = report.uplift
    by_value = phrases.rule_words(report, "value-only") == phrases.RULE_WORDS["value-only"]
    shown = {rule: found.curves[rule] for rule in _LINES if rule != "value-only" or by_value}
    best, chosen = shown["uplift"], found.rules[found.recommended]

    def draw(axes: "Axes") -> None:
        axes.fill_between(
            best.contacted, _values(best, "low"), _values(best, "high"), color=BLUE, alpha=0.13, lw=0
        )
        for rule, curve in shown.items():
            label, colour, dash = _LINES[rule]
            axes.plot(curve.contacted, _values(curve), color=colour, ls=dash, label=label)
        axes.axhline(0, color=INK, lw=0.8)
        if found.capacity is not None:
            axes.axvline(found.capacity, color=INK, lw=1, ls=(0, (2, 3)), label="Capacity")
        at = ([chosen.contacted], [chosen.gain_per_1000.value or 0.0])
        axes.plot(*at, "D", color=GREEN, mec="white", ms=9, zorder=5, clip_on=False, label="Recommended")
        axes.set_xlim(0, 1)
        ticks(axes.xaxis, as_share)
        ticks(axes.yaxis, as_amount)

    other = phrases.rule_words(report, found.best_other)
    return Chart(
        "gain_by_share",
        f"Targeting by uplift {'beats' if found.recommended == 'uplift' else 'is not shown to beat'} {other}",
        draw,
        x="Share of customers contacted",
        y=capitalised(f"{'gain ' * (found.value is not None)}{phrases.unit(report)}"),
        note="Each line contacts customers in that rule's order, whatever the limits. The band is the 95% interval "
        "of the line for uplift. The mark is the recommended rule as it was measured, within the limits.",
        caution=caution(report),
        header=("Contacted", *(_LINES[rule][0] for rule in shown)),
        rows=[
            (
                percent(share),
                *(phrases.amount(report, curve.gain_per_1000[place].value) for curve in shown.values()),
            )
            for place, share in enumerate(best.contacted)
            if place and not place % 2
        ],
        left=0.62,
    )


def effect_charts(report: UpliftReport) -> list[Chart]:
    return [_effect_chart(report, arm, place) for place, arm in enumerate(report.uplift.bands, start=1)]


def _effect_chart(report: UpliftReport, arm: str, place: int) -> Chart:
    bands = report.uplift.bands[arm]
    groups = range(1, len(bands) + 1)
    value, low, high = (
        [100 * getattr(each.measured, end) for each in bands] for end in ("value", "low", "high")
    )

    def draw(axes: "Axes") -> None:
        axes.axhline(0, color=INK, lw=0.8)
        axes.vlines(groups, low, high, color=BLUE, lw=1.6)
        axes.plot(groups, value, "o", color=BLUE, ms=7, label="Measured")
        axes.plot(
            groups, [100 * each.predicted for each in bands], "s--", color=RED, lw=1.2, label="Predicted"
        )
        axes.set_xticks(groups)
        axes.set_xlim(0.5, len(bands) + 0.5)

    lowest, highest = (phrases.in_points(bands[end].measured.value) for end in (0, -1))
    return Chart(
        f"effect_by_group_{place}",
        f"Arm `{shorten(arm, 30)}`: the effect is {lowest} points in the first group, and {highest} in the last",
        draw,
        x="Groups, from the lowest predicted effect",
        y="Fall in the event rate, in points",
        note="Customers are grouped by the effect that was predicted before their outcome was used. The bars are 95% "
        "intervals. If they all cover one level, the model has found no differences.",
        caution=caution(report),
        header=("Group", "Customers", "Predicted", "Measured", "95% interval"),
        rows=[
            (
                str(group),
                f"{each.customers:,}",
                phrases.in_points(each.predicted),
                phrases.in_points(each.measured.value),
                phrases.points_span(each.measured),
            )
            for group, each in zip(groups, bands, strict=True)
        ],
    )
