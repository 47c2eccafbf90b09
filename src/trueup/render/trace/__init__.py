"""The views of a trace's report."""

from typing import Any

from trueup.render.trace.page import page
from trueup.render.trace.terminal import summary
from trueup.render.views import TableRows, Views
from trueup.results.trace import TraceReport


def _tables(report: TraceReport) -> dict[str, TableRows]:
    fields = ("model", "kind", "metric", "reported", "honest", "honest_sd", "method", "verdict", "reason")
    rows: list[dict[str, Any]] = [
        {"file": score.where.file, "cell": score.where.cell, "line": score.where.line}
        | {name: getattr(score, name) for name in fields}
        for score in report.scores
    ]
    return {"scores": rows}


TRACE_VIEWS: Views[TraceReport] = Views(terminal=summary, page=page, tables=_tables)
