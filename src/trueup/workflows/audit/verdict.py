"""The audit's answer in a few plain sentences: is the score real, and what is acting on it worth?"""

from trueup.results.audit import AuditReport, Metrics
from trueup.results.common import Finding
from trueup.results.decision import Decision
from trueup.results.phrases import RULES, amount, figure, span
from trueup.wording import count, named

_DOUBTS = {
    "unstable-score": "the sealed rows fall well short of it",
    "rows-after-churn": "it counts customers who had already left",
    "immature-labels": "the latest outcomes may not be final",
}


def verdict(report: AuditReport) -> str:
    if report.metrics is None or report.decision is None:
        return " ".join([*_leaks(report), _data_only(report)])
    worth = _worth(report.decision)
    if priced := _warned(report, "cost"):
        worth = (
            f"The money is in doubt: the costs use {named(priced, 3)}, which may be set after the outcome."
        )
    elif _found(report, "reversed-event", "warning"):
        worth = f"The money is in doubt: `{report.data.target}` = {report.data.positive} may mean staying."
    return " ".join([*_leaks(report), _score(report, report.metrics), worth])


def _warned(report: AuditReport, sign: str) -> list[str]:
    """The columns of one kind of leak warning."""
    return [
        each.columns[0]
        for each in _found(report, "target-leak", "warning")
        if each.evidence.get("sign") == sign
    ]


def _found(report: AuditReport, check: str, severity: str) -> list[Finding]:
    return [each for each in report.findings if each.check == check and each.severity == severity]


def _leaks(report: AuditReport) -> list[str]:
    columns = [column.name for column in report.data.columns if column.role == "leak"]
    if not columns:
        return []
    gives, it = ("gives", "it") if len(columns) == 1 else ("give", "them")
    return [f"{named(columns, 4)} {gives} the outcome away, so any score that uses {it} is not real."]


def _data_only(report: AuditReport) -> str:
    errors, warnings = (
        sum(each.severity == level for each in report.findings) for level in ("error", "warning")
    )
    if not errors and not warnings:
        return "No fault was seen in the table. No model was fitted, so there is no score."
    return f"The table has {count(errors, 'error')} and {count(warnings, 'warning')}. No model was fitted."


def _score(report: AuditReport, metrics: Metrics) -> str:
    auc = f"AUC {figure(metrics.roc_auc.value)} ({span(metrics.roc_auc)})"
    removed = any(column.role == "leak" for column in report.data.columns)
    if _found(report, "no-lift", "warning"):
        return f"{'What is left' if removed else 'The model'} ranks no better than chance: {auc}."
    doubts = []
    features = {column.name for column in report.data.columns if column.role == "feature"}
    if suspects := [each for each in _found(report, "target-leak", "warning") if each.columns[0] in features]:
        without = [
            each.evidence["auc_without"] for each in suspects if each.evidence.get("auc_without") is not None
        ]
        lower = f" (about {min(without):.2f} without)" if without else ""
        doubts.append(
            f"{named(dict.fromkeys(each.columns[0] for each in suspects), 3)} may give the outcome away{lower}"
        )
    for check, how in (("group-overlap", "with each group kept whole"), ("time-drift", "in time order")):
        honest = [each.evidence["auc_honest"] for each in _found(report, check, "warning")]
        if honest and honest[0] is not None:
            doubts.append(f"it falls to about {honest[0]:.2f} {how}")
    doubts += [doubt for check, doubt in _DOUBTS.items() if _found(report, check, "warning")]
    if doubts:
        return f"The score{' that is left' if removed else ''}, {auc}, is in doubt: {', and '.join(doubts)}."
    if report.models is None:
        if _warned(report, "scores"):
            return f"The scores reach {auc}, which is in doubt: their model may have seen these outcomes."
        return (
            f"The scores reach {auc}, if their model never saw these rows, which cannot be checked from here."
        )
    if removed or _found(report, "target-leak", "warning"):
        return f"The honest score is {auc}."
    if kept := [each.columns[0] for each in _found(report, "target-leak", "note")]:
        return f"The score is {auc}, on your word that {named(kept, 3)} will be known in time."
    return f"No leak was seen, and the score stands: {auc}, where chance is 0.5."


def _worth(decision: Decision) -> str:
    if decision.chosen is None or decision.baseline is None:
        return "To learn what acting on it is worth, pass `--value` and `--offer-cost`."
    saving, baseline = decision.saving_per_1000, RULES[decision.baseline]
    if decision.chosen == decision.baseline:
        return f"At these costs the model saves nothing: {baseline} does as well."
    text = (
        f"Acting on it saves {amount(saving.value)} per 1,000 customers "
        f"over {baseline}{' (upper bound case: every contacted churner stays)' if decision.upper_bound else ''}"
    )
    return text + ("." if (saving.low or 0) > 0 else ", which is within the noise of saving nothing.")
