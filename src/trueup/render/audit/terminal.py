"""An audit in the terminal: the conclusion, the findings, the score, the money and the open questions."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from trueup.options.audit import asked_to_compare
from trueup.render import terminal
from trueup.render.audit import groups, remarks
from trueup.render.checklist import TITLES
from trueup.render.terminal import heading, indented, prose, table
from trueup.results import savings, units
from trueup.results.audit import AuditReport, Calibration, Metric, Metrics
from trueup.results.common import Business, Finding
from trueup.results.decision import Decision
from trueup.results.phrases import CALIBRATORS, assumed_costs, span
from trueup.results.questions import lines_to_paste
from trueup.results.standing import money_standing
from trueup.text import count, figure, first_sentence, left_out, listed, percent

_MOST_IN_FULL, _MOST_OF_A_CHECK = 4, 4
_LAST_PERIODS = 18
_LONGEST_BAR = 20
_MOST_GROUPS = 12
_METRICS = {
    "roc_auc": "AUC",
    "average_precision": "Average precision",
    "brier": "Brier score",
    "log_loss": "Log loss",
    "accuracy": "Accuracy at 0.5",
    "precision": "Precision at 0.5",
    "recall": "Recall at 0.5",
    "f1": "F1 at 0.5",
}


def summary(report: AuditReport, verbose: bool) -> Group:
    parts: list[RenderableType] = (
        [] if report.conclusion is None else [terminal.conclusion(report.conclusion)]
    )
    parts += [prose(each, "bold") for each in remarks.verdict_paragraphs(report) if each]
    parts += [*_table(report, verbose), *_findings(report.findings, verbose)]
    if not verbose and (names := remarks.not_checked(report)):
        parts += ["", prose(f"Not checked (--verbose says why): {names}.")]
    if report.metrics is not None and report.calibration is not None and report.decision is not None:
        parts += _score(report, report.metrics, report.calibration, verbose)
        parts += _dependence(report, verbose)
        parts += _money(report, report.decision, verbose)
        parts += _groups(report, verbose)
    if verbose:
        parts += _detail(report)
    if lines := lines_to_paste(report):
        parts += ["", prose(remarks.question(report), "bold"), prose(remarks.HOW_TO_ANSWER), ""]
        parts += map(terminal.verbatim, lines)
    return Group(*parts)


def _table(report: AuditReport, verbose: bool) -> Iterator[RenderableType]:
    data = report.data
    text = (
        f"{report.run.input}: {count(data.rows, 'row')}. The event is `{data.target}` = {data.positive}, in "
        f"{data.positives:,} ({data.positives / data.rows:.1%})."
    )
    text += left_out(data.rows_read, data.left_out)
    yield ""
    yield prose(" ".join([text, *data.notes, *report.protocol.notes]))
    if data.periods:
        shown = data.periods if verbose else data.periods[-_LAST_PERIODS:]
        rates = " ".join(f"{period.rate:.1%}" for period in shown)
        yield prose(f"Rate by period, {shown[0].start} to {shown[-1].start}: {rates}")


def _findings(findings: Sequence[Finding], verbose: bool) -> Iterator[RenderableType]:
    grave = [each for each in findings if verbose or each.severity != "note"]
    shown = grave if verbose else grave[:_MOST_IN_FULL]
    for each in shown:
        yield ""
        yield terminal.finding(each)
    if rest := grave[len(shown) :]:
        yield heading(f"{count(len(rest), 'more error or warning', 'more errors and warnings')}")
        yield _brief(rest)
    if notes := findings[len(grave) :]:
        yield heading(f"{count(len(notes), 'note')} (--verbose gives the evidence and fixes)")
        yield _brief(notes)


def _brief(findings: Sequence[Finding]) -> RenderableType:
    """A paragraph for each check, with the first sentence of its first findings."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for check in dict.fromkeys(each.check for each in findings):
        own = [each.message for each in findings if each.check == check]
        sentences = [first_sentence(text) for text in own[:_MOST_OF_A_CHECK]]
        more = [f"And {len(own) - len(sentences):,} more."] if len(own) > len(sentences) else []
        grid.add_row("-", Text.assemble((f"{check}: ", "bold"), prose(" ".join(sentences + more))))
    return grid


def _score(
    report: AuditReport, metrics: Metrics, calibration: Calibration, verbose: bool
) -> Iterator[RenderableType]:
    protocol = report.protocol
    model = "your scores" if report.models is None else report.models.chosen
    model = next((each.name for each in report.comparison if each.chosen), model)
    kind = {"stratified": "", "grouped": "grouped ", "time": "forward "}[protocol.split]
    twice = " twice" if protocol.repeats == 2 else ""
    yield heading(
        f"Score ({remarks.score_label(report)}): {model}, {protocol.folds} {kind}folds{twice}, then "
        f"{count(protocol.sealed_rows, 'holdout row')}"
    )
    names = list(_METRICS) if verbose else ["roc_auc", "average_precision", "brier"]
    yield table(
        ("", "value", "sd", "95% interval", "holdout", "no model"),
        ((_METRICS[name], *_figures(getattr(metrics, name))) for name in names),
    )
    raw, chosen = calibration.methods["none"].ece.value, calibration.methods[calibration.chosen].ece.value
    before = "" if calibration.chosen == "none" or raw is None else f"{figure(raw)} raw, and "
    text = (
        f"The calibration error is {before}{figure(chosen)} with {CALIBRATORS[calibration.chosen]}. Chance alone gives "
        f"up to {figure(calibration.noise_floor)}. {remarks.holdout_remark(report, metrics.roc_auc, 'AUC')}"
    )
    yield indented(prose(text.strip()))


def _dependence(report: AuditReport, verbose: bool) -> Iterator[RenderableType]:
    if not (rows := remarks.dependence_rows(report)):
        return
    grid = Table(box=None, padding=(0, 1), pad_edge=False, header_style="underline")
    grid.add_column("columns", overflow="fold")
    grid.add_column("AUC", justify="right", no_wrap=True)
    grid.add_column("0.5" + "1".rjust(_LONGEST_BAR - 3), no_wrap=True)
    for row in rows:
        grid.add_row(prose(row.label), figure(row.roc_auc), "#" * round(_LONGEST_BAR * (2 * row.roc_auc - 1)))
    yield heading("What the score relies on, measured with a small boosted model")
    yield indented(grid, *[prose(remarks.DEPENDENCE_METHOD)] * verbose)


def _figures(metric: Metric) -> tuple[str, ...]:
    return (
        figure(metric.value),
        figure(metric.sd),
        span(metric),
        figure(metric.holdout),
        figure(metric.baseline),
    )


def _money(report: AuditReport, decision: Decision, verbose: bool) -> Iterator[RenderableType]:
    assumed, business = decision.assumptions, report.business
    capacity = "" if decision.capacity is None else f", contacting at most {percent(decision.capacity)}"
    if assumed is None or decision.baseline is None:
        useful = decision.beats_all_and_none
        where = f"at thresholds from {useful[0]:g} to {useful[1]:g}" if useful else "at no threshold"
        yield heading(f"Decision curve{capacity}")
        yield indented(
            prose(f"The model beats both contacting everyone and contacting nobody {where}."),
            prose(decision.note or ""),
        )
    else:
        state = money_standing(report)
        yield heading(f"Money{f' ({state})' if state else ''}, {units.basis(business)}{capacity}")
        yield _rules(decision, business)
        # The verdict has the saving. It is repeated here only to put a doubt beside these figures.
        repeat = verbose or bool(report.doubts)
        paragraphs = (
            f"{savings.saves(decision, business)} {savings.caution(report)}".strip() * repeat,
            savings.other_save_rates(decision, business),
            assumed_costs(assumed, business),
        )
        yield indented(*map(prose, filter(None, paragraphs)))
    if decision.top is not None and decision.top.precision.value is not None:
        top = decision.top
        interval = f"{percent(top.precision.low)} to {percent(top.precision.high)}"
        value = (
            ""
            if top.value_caught.value is None
            else f", and {percent(top.value_caught.value)} of the value at risk"
        )
        yield indented(
            prose(
                f"Of those contacted, {percent(top.precision.value)} churn ({interval}; predicted "
                f"{percent(top.predicted.value)}). "
                f"They are {percent(top.caught.value)} of the churners{value}."
            )
        )
    if verbose and (profit := decision.expected_maximum_profit) is not None:
        yield indented(
            prose(
                f"With a save rate that is uncertain around 30%, and the list chosen again for each rate, the expected "
                f"maximum profit over contacting nobody is {units.about(profit.per_1000, business)}. Of that, "
                f"{units.about(profit.per_1000_without_model, business)} needs no model. The cost ratio is "
                f"{figure(decision.cost_ratio, 1)} to 1."
            )
        )


def _rules(decision: Decision, business: Business) -> RenderableType:
    def mark(name: str, feasible: bool) -> str:
        if name == decision.chosen:
            return " (chosen)"
        return " (baseline)" if name == decision.baseline else "" if feasible else " (over capacity)"

    return table(
        ("rule", "threshold", "contacted", "churners caught", "cost"),
        (
            (
                name + mark(name, rule.feasible),
                "" if rule.threshold is None else f"{rule.threshold:g}",
                percent(rule.contacted),
                percent(rule.caught),
                units.total(rule.cost_per_1000.value, business),
            )
            for name, rule in decision.policies.items()
        ),
    )


def _groups(report: AuditReport, verbose: bool) -> Iterator[RenderableType]:
    """The comparison and the groups that the user asked for. The search's groups are among the findings."""
    if report.comparison and (verbose or asked_to_compare(report)):
        yield from _text_table(groups.comparison_table(report), verbose)
    families = {
        name: own for name, own in groups.segment_families(report).items() if verbose or name is not None
    }
    for column, own in families.items():
        yield from _text_table(groups.segment_table(report, column, own, brief=True), verbose)
    for protected in report.protected:
        for each in groups.protected_tables(protected):
            yield from _text_table(each, verbose)
        yield indented(prose(groups.about_proxies(report, protected)))
    if families or report.protected:
        legal = f" {groups.NO_LEGAL_VERDICT}" if report.protected else ""
        yield ""
        yield prose(f"{groups.about_the_groups(report)}{legal} {remarks.score_doubt(report)}".strip())


def _text_table(shown: groups.TextTable, verbose: bool) -> Iterator[RenderableType]:
    rows = [
        row
        for place, row in enumerate(shown.rows)
        if verbose or place < _MOST_GROUPS or place in shown.marked
    ]
    yield heading(shown.caption)
    yield table([name.lower().replace("auc", "AUC") for name in shown.header], rows, shown.words)
    if hidden := len(shown.rows) - len(rows):
        yield indented(prose(f"--verbose gives {hidden:,} more."))


def _detail(report: AuditReport) -> Iterator[RenderableType]:
    if report.models is not None:
        yield heading("Models, compared fold by fold on average precision")
        yield table(
            ("model", "standing", "AUC", "avg. precision", "behind the leader"),
            (
                (
                    each.name,
                    each.standing,
                    figure(each.roc_auc.value),
                    figure(each.average_precision.value),
                    span(each.behind),
                )
                for each in report.models.candidates
            ),
            left=2,
        )
    if report.calibration is not None:
        yield heading("Calibration, out of fold")
        yield table(
            ("method", "ECE", "95% interval", "noise floor", "Brier"),
            (
                (
                    name,
                    figure(each.ece.value),
                    span(each.ece),
                    figure(each.noise_floor),
                    figure(each.brier.value, 4),
                )
                for name, each in report.calibration.methods.items()
            ),
        )
    if report.attribution and report.attribution_method is not None:
        yield heading(f"Mean |SHAP| in {report.attribution_method.unit}")
        yield table(
            ("column", "raises the risk", "importance"),
            (
                (
                    each.column + (" (derived)" if each.redundant else ""),
                    {"up": "when high", "down": "when low", None: ""}[each.direction]
                    + listed((level.level or "blank" for level in each.levels if level.direction == "up"), 3),
                    figure(each.importance),
                )
                for each in report.attribution[:15]
            ),
            left=2,
        )
    yield heading("Checks that flagged nothing")
    yield indented(
        *(
            prose(f"{each.check}: {each.status}. {each.reason or ''}")
            for each in report.checks
            if each.status != "flagged"
        )
    )
    yield heading("Checklist")
    yield indented(*(prose(f"{TITLES[item.item]}: {item.status}") for item in report.checklist))
