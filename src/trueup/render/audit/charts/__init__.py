"""An audit's figures. Each states its finding in its title, whichever way the finding falls."""

from typing import TYPE_CHECKING

from trueup.render.audit.charts.calibration import calibration_charts
from trueup.render.audit.charts.columns import credit_charts, formula_charts, period_charts
from trueup.render.audit.charts.decision import decision_charts
from trueup.render.audit.charts.dependence import dependence_charts
from trueup.render.audit.charts.groups import comparison_charts, protected_charts, segment_charts
from trueup.render.audit.charts.score import score_charts
from trueup.render.plots import Chart
from trueup.results.audit import AuditReport

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def audit_charts(report: AuditReport) -> dict[str, list[Chart]]:
    """The charts that apply, by the page's section."""
    return {
        "decision": decision_charts(report),
        "comparison": comparison_charts(report),
        "segments": segment_charts(report),
        "protected": protected_charts(report),
        "score": score_charts(report),
        "calibration": [] if report.calibration is None else calibration_charts(report.calibration),
        "dependence": dependence_charts(report),
        "credit": credit_charts(report),
        "formulas": formula_charts(report.findings),
        "table": period_charts(report.data.periods),
    }


def audit_figures(report: AuditReport) -> dict[str, "Figure"]:
    return {chart.name: chart.figure() for charts in audit_charts(report).values() for chart in charts}
