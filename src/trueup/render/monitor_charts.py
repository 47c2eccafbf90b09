"""The figures of `monitor`: each period against the audited band, its money, and the columns that drifted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from trueup.render.plots import AMBER, BLUE, GREY, INK, RED, Chart, as_amount, as_share, shorten, ticks
from trueup.results.monitor import Limits, MonitoredPeriod, Monitoring, MonitorReport
from trueup.results.monitor_phrases import IMPLIED, in_periods
from trueup.text import count, figure, named

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_COLUMNS = 10
_MOST_LINES = 4
Values = Sequence[float | None]


def period_charts(report: MonitorReport) -> list[Chart]:
    found = report.monitor
    charts = [_auc(found), _rate(found)]
    if any(each.implied.saving_per_1000 is not None for each in found.periods):
        charts.append(_saving(found))
    inherited = [each.reason for each in report.doubts if each.check == "audit-doubt"]
    caution = f"In doubt, as in the audit: {', and '.join(inherited)}." if inherited else ""
    return [replace(each, caution=caution) for each in charts]


def drift_charts(report: MonitorReport) -> list[Chart]:
    found = report.monitor
    measured = [each for each in found.periods if each.drift]
    if not measured:
        return []
    charts = [_latest_drift(measured[-1], found.drift_limit)]
    if len(measured) > 1 and (names := drifted_columns(found)):
        charts.append(_drift_over_time(found, names[:_MOST_LINES]))
    return charts


def drifted_columns(found: Monitoring) -> list[str]:
    """The columns that drifted in any period, those of the latest first."""
    return list(dict.fromkeys(name for each in reversed(found.periods) for name in each.drifted))


def _auc(found: Monitoring) -> Chart:
    periods = found.periods
    measured, bands = [each.roc_auc for each in periods], [each.roc_auc_band for each in periods]
    flagged = [each.status == "auc-fell" for each in periods]
    implied = [each.implied.roc_auc if each.roc_auc is None else None for each in periods]

    def draw(axes: "Axes") -> None:
        _bands(axes, bands)
        if found.audited_roc_auc is not None:
            label = f"Audited: {figure(found.audited_roc_auc)}"
            axes.axhline(found.audited_roc_auc, color=INK, ls="--", lw=1.2, label=label)
        _series(axes, measured, flagged, "Measured")
        _implied(axes, implied, "Implied")
        _by_period(axes, periods)
        low, high = axes.get_ylim()
        margin = max(0.1 - (high - low), 0) / 2
        axes.set_ylim(max(low - margin, 0), min(high + margin, 1.005))

    note = (
        "The band holds what chance gives in one period and in the audit. Several periods together can show a smaller "
        "fall." + " Where customers were contacted, it is for those who were not." * _any_contact(found)
    )
    return Chart(
        "auc",
        _title("The AUC", "below", bands, flagged),
        draw,
        x="Period",
        y="AUC",
        note=note if any(bands) else IMPLIED if any(implied) else "",
    )


def _rate(found: Monitoring) -> Chart:
    periods = found.periods
    bands = [each.observed_band for each in periods]
    flagged = [each.rate_outside_band for each in periods]

    def draw(axes: "Axes") -> None:
        _bands(axes, bands)
        predicted = [each.predicted for each in periods]
        axes.plot(predicted, color=INK, ls="--", lw=1.2, marker="_", ms=9, label="Predicted")
        _series(axes, [each.observed for each in periods], flagged, "Observed")
        _by_period(axes, periods)
        axes.set_ylim(0, min(1.15 * axes.get_ylim()[1], 1.005))
        ticks(axes.yaxis, as_share)

    return Chart(
        "rate",
        _title("The churn rate", "outside", bands, flagged),
        draw,
        x="Period",
        y="Share who churned",
        note="The band is around each period's mean probability, which allows for the mix of customers."
        * any(bands),
    )


def _saving(found: Monitoring) -> Chart:
    periods = found.periods
    real, expected = (
        [each.saving_per_1000 for each in periods],
        [each.implied.saving_per_1000 for each in periods],
    )

    def draw(axes: "Axes") -> None:
        axes.axhline(0, color=GREY, lw=1)
        if found.audited_saving_per_1000 is not None:
            axes.axhline(found.audited_saving_per_1000, color=INK, ls="--", lw=1.2, label="Audited")
        _implied(axes, expected, "Implied")
        _series(axes, real, [False] * len(real), "On the outcomes")
        _by_period(axes, periods)
        ticks(axes.yaxis, as_amount)

    known = any(each is not None for each in real)
    return Chart(
        "saving",
        "The saving that each period's outcomes show" if known else "The saving that the probabilities imply",
        draw,
        x="Period",
        y="Saving per 1,000 customers",
        note="Each period gets its own list, which is compared with the best rule that needs no model"
        f"{', if every contacted churner stays' if found.upper_bound else ''}. The advice does not rest on it.",
        left=0.65,
    )


def _latest_drift(period: MonitoredPeriod, limit: float) -> Chart:
    names = sorted(period.drift, key=lambda name: -period.drift[name])[:_MOST_COLUMNS]
    indices = [period.drift[name] for name in names]

    def draw(axes: "Axes") -> None:
        colours = [RED if name in period.drifted else BLUE for name in names]
        axes.barh(range(len(names)), indices, color=colours, height=0.6)
        axes.axvline(limit, color=INK, ls="--", lw=1.2, label=f"Drift begins at {limit:g}")
        axes.set_yticks(range(len(names)), [shorten(name, 18) for name in names])
        axes.set(ylim=(len(names) - 0.4, -0.6), xlim=(0, 1.1 * max(2 * limit, *indices)))

    where = in_periods([period.period])
    return Chart(
        "drift",
        f"{named(period.drifted, 4)} drifted {where}" if period.drifted else f"No column drifted {where}",
        draw,
        x="Population stability index, less its noise",
        y="",
        note="Each column's deciles or levels are compared with those of the audited customers.",
        header=("Column", "Index"),
        rows=[(f"`{name}`", figure(index, 2)) for name, index in zip(names, indices, strict=True)],
        height=max(0.24 * len(names), 0.8),
        left=1.6,
        grid="x",
    )


def _drift_over_time(found: Monitoring, names: Sequence[str]) -> Chart:
    def draw(axes: "Axes") -> None:
        for name, marker in zip(names, "osD^", strict=False):
            indices = _with_gaps([each.drift.get(name) for each in found.periods])
            # matplotlib leaves a label that starts with an underscore out of the legend.
            axes.plot(indices, marker=marker, ms=4, lw=1.5, label=" " + shorten(name, 18))
        axes.axhline(found.drift_limit, color=INK, ls="--", lw=1.2)
        _by_period(axes, found.periods)
        axes.set_ylim(0)

    first = next(each.period for each in found.periods if each.drifted)
    return Chart(
        "drift_by_period",
        f"Drift first shows {in_periods([first])}",
        draw,
        x="Period",
        y="Population stability index",
        note="Drift alone does not make a model wrong. Only outcomes can show that.",
    )


def _title(subject: str, side: str, bands: Sequence[Limits | None], flagged: Sequence[bool]) -> str:
    tested = sum(each is not None for each in bands)
    if not tested:
        return f"{subject} could not be tested in any single period"
    if any(flagged):
        return f"{subject} is {side} the audited band in {sum(flagged):,} of {count(tested, 'tested period')}"
    return f"{subject} is not {side} the audited band in {'any' if tested > 1 else 'the'} tested period"


def _any_contact(found: Monitoring) -> bool:
    return any(each.contacted for each in found.periods)


def _bands(axes: "Axes", bands: Sequence[Limits | None]) -> None:
    if known := {place: each for place, each in enumerate(bands) if each is not None}:
        heights, lows = (
            [each.high - each.low for each in known.values()],
            [each.low for each in known.values()],
        )
        axes.use_sticky_edges = False
        axes.bar(list(known), heights, 1.0, lows, color=BLUE, alpha=0.15, lw=0, label="Audited band")


def _series(axes: "Axes", values: Values, flagged: Sequence[bool], label: str) -> None:
    if any(each is not None for each in values):
        axes.plot(_with_gaps(values), color=BLUE, marker="o", ms=5 if len(values) < 30 else 3, label=label)
    if any(flagged):
        outside = _with_gaps([each if flag else None for each, flag in zip(values, flagged, strict=True)])
        axes.plot(outside, "X", color=RED, ms=9, mec="white", mew=0.5, label="Outside the band")


def _implied(axes: "Axes", values: Values, label: str) -> None:
    if any(each is not None for each in values):
        axes.plot(_with_gaps(values), color=AMBER, ls=":", lw=1.5, marker="D", mfc="white", label=label)


def _with_gaps(values: Values) -> list[float]:
    return [float("nan") if each is None else each for each in values]


def _by_period(axes: "Axes", periods: Sequence[MonitoredPeriod]) -> None:
    last = len(periods) - 1
    places = sorted({0, last} | ({last // 2} if last != 3 else set()))
    axes.set_xticks(places, [periods[each].period for each in places])
    room = 0.5 if last else 1.5
    axes.set_xlim(-room, last + room)
    if last > 2:
        axes.get_xticklabels()[0].set_horizontalalignment("left")
        axes.get_xticklabels()[-1].set_horizontalalignment("right")
