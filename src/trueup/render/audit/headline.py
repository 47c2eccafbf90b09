"""The verdict in a few words, for the top of the page. It gives no figure, and never claims more than the verdict."""

from trueup.render.audit.doubts import money_doubt, score_doubts
from trueup.results.audit import AuditReport


def has_lift(report: AuditReport) -> bool:
    return not any(each.check == "no-lift" and each.severity != "note" for each in report.findings)


def in_doubt(report: AuditReport) -> bool:
    return bool(score_doubts(report))


def headline(report: AuditReport) -> str:
    leaks = sum(column.role == "leak" for column in report.data.columns)
    if report.metrics is None:
        return _table(report, leaks)
    if not has_lift(report):
        return "The model cannot be told from chance" + (" once the leak is removed" if leaks else "")
    if in_doubt(report):
        return "The score is in doubt"
    if report.models is None:
        return f"The scores beat chance on these rows{_worth(report, 'them')}"
    if leaks:
        return f"Without its {'leak' if leaks == 1 else 'leaks'} the model still beats chance{_worth(report, 'it')}"
    clean = not any(each.severity == "error" or each.check == "target-leak" for each in report.findings)
    return ("The score stands" if clean else "The model beats chance") + _worth(report, "it")


def _table(report: AuditReport, leaks: int) -> str:
    severities = {each.severity for each in report.findings}
    if leaks:
        return "The table gives the outcome away"
    if "error" in severities:
        return "The table has faults to mend first"
    return "The table needs a second look" if "warning" in severities else "No fault was seen in the table"


def _worth(report: AuditReport, it: str) -> str:
    decision = report.decision
    if decision is None or decision.chosen is None:
        return ""
    if money_doubt(report):
        return ", but the money is in doubt"
    if decision.chosen == decision.baseline:
        return f", but at these costs acting on {it} saves nothing"
    if (decision.saving_per_1000.low or 0) <= 0:
        return ", but the saving may be nothing"
    return f", and acting on {it} {'could save' if decision.upper_bound else 'saves'} money"
