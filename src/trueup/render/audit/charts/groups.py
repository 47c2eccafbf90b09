"""Figures with one row for each candidate or group: a dot for the estimate, and a line for its interval."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from trueup.options.audit import asked_to_compare
from trueup.render.audit.groups import segment_families
from trueup.render.audit.remarks import score_doubt
from trueup.render.plots import BLUE, INK, RED, Chart, as_amount, as_share, shorten, ticks
from trueup.results import savings, units
from trueup.results.audit import AuditReport
from trueup.results.common import Estimate
from trueup.results.comparison import is_priced, with_distinct_names
from trueup.results.segments import ProtectedColumn, Segment
from trueup.text import count, figure, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 15


def comparison_charts(report: AuditReport) -> list[Chart]:
    if not asked_to_compare(report):
        return []
    best, *rivals = with_distinct_names(report.comparison)
    priced, scale = is_priced(report.comparison), units.scale(report.business)
    behind = sum(each.standing == "behind" for each in rivals)
    subject = count(behind, "candidate is", "candidates are") if behind else "No candidate is"
    chart = _dots(
        "comparison",
        f"{subject} clearly behind `{best.name}`",
        [
            (each.name, each.difference if priced else each.roc_auc_difference, each.standing == "behind")
            for each in rivals
        ],
        x=f"Difference in the saving {units.basis(report.business)}" if priced else "Difference in AUC",
        line=(0.0, shorten(best.name)),
        labels=("Tie", "Behind"),
        words=as_amount,
        scale=scale if priced else 1.0,
    )
    note = "A candidate ties with the best if its 95% interval reaches the dashed line."
    return [replace(chart, note=note, caution=savings.doubt(report) if report.doubts else "")]


def segment_charts(report: AuditReport) -> list[Chart]:
    """One figure for each `--by` column."""
    if report.metrics is None or report.metrics.roc_auc.value is None:
        return []
    whole, charts = report.metrics.roc_auc.value, []
    for place, (column, groups) in enumerate(segment_families(report).items()):
        shown = _largest([each for each in groups if each.roc_auc.value is not None])
        if column is None or len(shown) < 2:
            continue
        aucs = [each.roc_auc.value or 0.0 for each in shown]
        chart = _dots(
            f"segments_{place}",
            f"By `{column}`, the AUC runs from {figure(min(aucs), 2)} to {figure(max(aucs), 2)}",
            [(each.values[0], each.roc_auc, bool(each.weaknesses)) for each in shown],
            x="AUC within the group",
            line=(whole, f"Whole table: {figure(whole, 2)}"),
            labels=("No weakness found", "Weak"),
            words=as_amount,
        )
        note = "Lines are 95% intervals. Within a strong column's groups, every AUC is lower, and that is no fault."
        charts.append(replace(chart, note=note + _left_out(groups, shown), caution=score_doubt(report)))
    return charts


def protected_charts(report: AuditReport) -> list[Chart]:
    charts = (_protected(place, each) for place, each in enumerate(report.protected) if len(each.groups) > 1)
    return [replace(chart, caution=score_doubt(report)) for own in charts for chart in own]


def _protected(place: int, protected: ProtectedColumn) -> list[Chart]:
    shown, charts = _largest(protected.groups), []
    for name, subject in (
        ("contacted", "customers who are contacted"),
        ("caught", "churners who are reached"),
    ):
        rows = [(each.values[0], getattr(each, name), False) for each in shown]
        rows = [row for row in rows if row[1].value is not None]
        shares = [share.value for _, share, _ in rows] or [0.0]
        title = f"By `{protected.column}`, the share of {subject} runs from {percent(min(shares))} to "
        chart = _dots(
            f"protected_{place}_{name}",
            title + percent(max(shares)),
            rows,
            x=f"Share of the {subject}",
            words=as_share,
        )
        charts.append(replace(chart, note="Lines are 95% intervals." + _left_out(protected.groups, shown)))
    return charts


def _largest(groups: Sequence[Segment]) -> list[Segment]:
    """As many groups as a figure holds, in their order: the weak ones, and then the largest."""
    kept = sorted(groups, key=lambda each: (not each.weaknesses, -each.share))[:_MOST_ROWS]
    return [each for each in groups if each in kept]


def _left_out(groups: Sequence[Segment], shown: Sequence[Segment]) -> str:
    return f" The table has all {len(groups)} groups." if len(shown) < len(groups) else ""


def _dots(
    name: str,
    title: str,
    rows: Sequence[tuple[str, Estimate, bool]],
    *,
    x: str,
    words: Callable[[float], str],
    line: tuple[float, str] | None = None,
    labels: tuple[str, str] = ("", ""),
    scale: float = 1.0,
) -> Chart:
    """Each row is a label, an estimate and whether to pick it out. `labels` name the plain and the picked rows."""

    def draw(axes: "Axes") -> None:
        for picked, (colour, marker) in enumerate(((BLUE, "o"), (RED, "D"))):
            own = {place: each for place, (_, each, flag) in enumerate(rows) if flag == picked}
            if own:
                values, lows, highs = (
                    [scale * (getattr(each, part) or 0.0) for each in own.values()]
                    for part in ("value", "low", "high")
                )
                axes.hlines(list(own), lows, highs, color=colour)
                axes.plot(values, list(own), marker, color=colour, label=labels[picked] or None)
        if line is not None:
            axes.axvline(line[0], color=INK, ls="--", lw=1.2, label=line[1].lstrip("_"))
        axes.set_yticks(range(len(rows)), [shorten(label, 22) for label, _, _ in rows])
        axes.set_ylim(len(rows) - 0.4, -0.6)
        if words is as_share:
            # From 0, a small difference between two shares does not look large.
            axes.set_xlim(0, min(1.1 * axes.get_xlim()[1], 1))
        axes.locator_params(axis="x", nbins=4)
        ticks(axes.xaxis, words)

    widest = max((len(shorten(label, 22)) for label, _, _ in rows), default=0)
    left = min(0.3 + 0.095 * widest, 2.1)
    return Chart(name, title, draw, x=x, y="", height=0.3 * len(rows) + 0.3, left=left, grid="x")
