"""An audit as a page. The words and layout are in templates/audit.html."""

from collections import Counter
from collections.abc import Mapping, Sequence

from trueup.options.audit import DEFAULT_MODELS
from trueup.render.audit import groups, remarks
from trueup.render.audit.charts import audit_charts
from trueup.render.audit.charts.decision import top_of_list
from trueup.render.audit.what_if import controls
from trueup.render.page import command_line, render_page
from trueup.render.plots import Chart
from trueup.results import comparison, phrases, savings, standing, units
from trueup.results.audit import Attribution, AuditReport, Column
from trueup.results.questions import lines_to_paste
from trueup.text import left_out, listed, named


def audit_page(report: AuditReport, charts: Mapping[str, Sequence[Chart]] | None = None) -> str:
    """The page. `charts` are those of `audit_charts`, if the caller has them already."""
    decision, data = report.decision, report.data
    what_if = controls(report)
    command, remark = _rerun(report)
    return render_page(
        "audit.html",
        report,
        scripts=("pricing.js", "what_if.js") if what_if else (),
        compared=comparison,
        groups=groups,
        phrases=phrases,
        remarks=remarks,
        savings=savings,
        standing=standing,
        units=units,
        title=report.headline,
        lines_to_paste=lines_to_paste(report),
        has_lift=report.has_lift is not False,
        severities=Counter(each.severity for each in report.findings),
        top=None if decision is None else top_of_list(decision),
        charts=charts or audit_charts(report),
        what_if=what_if,
        raises_risk=_raises_risk,
        left_out=left_out(data.rows_read, data.left_out),
        columns=_by_interest(data.columns),
        command=command,
        remark=remark,
    )


def _raises_risk(credit: Attribution) -> str:
    if credit.direction is not None:
        return "high" if credit.direction == "up" else "low"
    levels = sorted((each for each in credit.levels if each.direction == "up"), key=lambda each: -each.effect)
    words = ("blank" if each.level is None else f"“{each.level}”" for each in levels)
    return listed(words, 4, "or") or "(no one direction)"


def _by_interest(columns: Sequence[Column]) -> list[Column]:
    """Those that are not features come first, since a wide table's list is cut short."""
    return sorted(columns, key=lambda column: column.role == "feature")


def _rerun(report: AuditReport) -> tuple[str, str]:
    """The command, and what its reader must supply. What only Python can be given is rerun from Python."""
    run, options = report.run, {"target": report.data.target, **report.run.options}
    asked = [name.strip().lower() for name in options.get("model", ())]
    tried = [] if report.models is None else [each.name for each in report.models.candidates]
    tried = tried or [each.name for each in report.comparison if each.kind == "model"]
    own = [name for name in tried if name not in (asked or DEFAULT_MODELS)]
    frame = run.input == "DataFrame"
    if not own and not frame:
        place = (
            "Add any credentials to the address." if "://" in run.input else f"Run it beside `{run.input}`."
        )
        return command_line(
            "audit", run.input, options
        ), f"{place} Add `--out` and a folder to write this page."
    arguments = {name: repr(value) for name, value in options.items()}
    notes = ["`table` is the frame that was audited."] if frame else []
    if own:
        arguments["model"] = "[" + ", ".join(["*models", *map(repr, asked)]) + "]"
        notes.append(f"`models` is the list of your own estimators: {named(own)}.")
    words = ["table" if frame else repr(run.input), *(f"{name}={value}" for name, value in arguments.items())]
    return f"trueup.audit({', '.join(words)})", " ".join(notes)
