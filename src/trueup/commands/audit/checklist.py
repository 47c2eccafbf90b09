"""The four-part reporting checklist, filled in from what really ran."""

from trueup.checks.table.redundant_column import DerivedColumn
from trueup.results import savings, units
from trueup.results.audit import AuditReport
from trueup.results.common import ChecklistItem, Finding
from trueup.results.phrases import CALIBRATORS, RULES, holdout_origin
from trueup.results.standing import leaks_of
from trueup.search.relations import THRESHOLD, Redundancy
from trueup.text import as_code, count, figure, listed, named, percent

_NO_MODEL = "No model was fitted (`--data-only`)."


def checklist(report: AuditReport, redundancy: Redundancy) -> tuple[ChecklistItem, ...]:
    return (
        _with_conclusion(_pipeline(report), report),
        _redundancy(report, redundancy),
        _calibration(report),
        _cost(report),
    )


def _with_conclusion(item: ChecklistItem, report: AuditReport) -> ChecklistItem:
    """The item with the audit's conclusion and the doubts about the score. It has failed if an error stands."""
    text = f"{item.statement} The audit's conclusion is {report.conclusion}."
    if reasons := [f"{each.reason} ({each.check})" for each in report.doubts if each.about == "score"]:
        text += f" These doubts stand against the score: {'; '.join(reasons)}."
    return ChecklistItem(item.item, "failed" if report.conclusion == "invalid" else item.status, text)


def _pipeline(report: AuditReport) -> ChecklistItem:
    protocol, leaks = report.protocol, leaks_of(report)
    leaking = f" The label leaks through {named(leaks)}." if leaks else ""
    if report.metrics is None:
        return ChecklistItem("pipeline", "open", _NO_MODEL + leaking)
    if report.models is None:
        why = "The scores were made elsewhere, so their pipeline could not be checked."
        return ChecklistItem("pipeline", "open", why + leaking)
    together = " Equal rows were kept on one side of each split." if protocol.copies_together else ""
    again = "" if report.without_suspects is None else " with the suspect columns, and once without them"
    forward = "forward " if protocol.split == "time" else ""
    cross_validated = "which" if protocol.sample is None else f"of which {protocol.sample.training_rows:,}"
    used = "cross-validated"
    if protocol.fitted_rows is not None and not forward:
        used = f"divided into {protocol.fitted_rows:,} for fitting and the rest for scoring,"
    text = (
        f"The holdout is {holdout_origin(protocol)}. It has {count(protocol.sealed_rows, 'row')}, which were set "
        f"aside first and scored once{again}. The training data has {count(protocol.development_rows, 'row')}, "
        f"{cross_validated} were {used} in {protocol.folds} {forward}folds"
        f"{', twice' if protocol.repeats == 2 else ''}.{together} "
        f"The order in each fold was: {'; '.join(protocol.steps)}. Every step after the split was fitted on training "
        f"rows alone, and no scored row was resampled.{leaking}"
    )
    if leaks:
        text += " The score leaves out every column that leaks."
    return ChecklistItem("pipeline", "met", text)


def _redundancy(report: AuditReport, redundancy: Redundancy) -> ChecklistItem:
    outcome = next(check for check in report.checks if check.check == "redundant-column")
    if outcome.status == "not-applicable":
        return ChecklistItem("redundancy", "open", outcome.reason or "")
    text = (
        f"Each of {count(len(redundancy.best_r2), 'number column')} was regressed on sums, products, ratios and "
        "categories of the others, and judged on rows that the regression had not seen."
    )
    found = [
        _relation(each)
        for each in report.findings
        if each.check == "redundant-column" and DerivedColumn.of(each).formula
    ]
    if found:
        return ChecklistItem("redundancy", "met", f"{text} Above an R² of {THRESHOLD}: {listed(found, 8)}.")
    return ChecklistItem(
        "redundancy", "met", f"{text} None follows from the others at an R² above {THRESHOLD}."
    )


def _relation(finding: Finding) -> str:
    evidence = DerivedColumn.of(finding)
    cost = ""
    if evidence.drop_effect is not None:
        cost = (
            f"; dropping it changes the AUC by {figure(-evidence.drop_effect, 4)} and the accuracy by "
            f"{figure(evidence.drop_accuracy and -evidence.drop_accuracy, 4)}, against a spread over folds of "
            f"{figure(evidence.seed_sd, 4)} and {figure(evidence.accuracy_sd, 4)}"
        )
    return f"`{finding.columns[0]}` from {named(evidence.sources, 3)} (R² {evidence.r2:.4f}{cost})"


def _calibration(report: AuditReport) -> ChecklistItem:
    if report.calibration is None:
        return ChecklistItem("calibration", "open", _NO_MODEL)
    calibration = report.calibration
    methods = [
        f"{CALIBRATORS[name]} {figure(method.ece.value)} and {figure(method.brier.value, 4)}"
        for name, method in calibration.methods.items()
        if method.ece.value is not None
    ]
    text = (
        f"Out of fold, the 15-bin ECE and the Brier score were: {'; '.join(methods)}. A perfect model shows an ECE "
        f"of up to {figure(calibration.noise_floor)} on as many rows. The choice, by Brier score with ties going to "
        f"the simpler method, was {CALIBRATORS[calibration.chosen]}. The reliability curves are in the report."
    )
    return ChecklistItem("calibration", "met", text)


def _cost(report: AuditReport) -> ChecklistItem:
    decision = report.decision
    if decision is None:
        return ChecklistItem("cost", "open", _NO_MODEL)
    useful = decision.beats_all_and_none
    where = f"at thresholds from {useful[0]:g} to {useful[1]:g}" if useful else "at no threshold"
    curve = f"On the decision curve, the model beats contacting everyone and contacting nobody {where}."
    if decision.assumptions is None or decision.chosen is None or decision.baseline is None:
        return ChecklistItem(
            "cost", "open", f"No costs were given; `--value` and `--offer-cost` set them. {curve}"
        )
    assumed, rules, business = decision.assumptions, decision.policies, report.business
    ratio = "" if decision.cost_ratio is None else f", a cost ratio of {decision.cost_ratio:.3g} to 1"
    capacity = (
        "" if decision.capacity is None else f" At most {percent(decision.capacity)} could be contacted."
    )
    costs = [
        f"{RULES[name]}{f' ({rule.threshold:g})' if name.startswith('best') else ''} "
        + units.total(rule.cost_per_1000.value, business)
        + ("" if rule.feasible else " (beyond the capacity)")
        for name, rule in rules.items()
    ]
    sentences = (
        f"Losing a customer costs {as_code(assumed.value.expression)}, taken to be margin, and a contact costs "
        f"{as_code(assumed.offer.expression)}{ratio}, at a base rate of {percent(assumed.base_rate, 1)}.{capacity}",
        f"With thresholds chosen on other folds, the costs {units.basis(business)} were: {'; '.join(costs)}.",
        f"The choice was {RULES[decision.chosen]}, and the best rule that needs no model is "
        f"{RULES[decision.baseline]}.",
        savings.saves(decision, business),
        savings.caution(report),
        savings.other_save_rates(decision, business),
        curve,
    )
    return ChecklistItem("cost", "met", " ".join(filter(None, sentences)))
