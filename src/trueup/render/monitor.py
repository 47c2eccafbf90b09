"""The report of `monitor` in the terminal and as a page."""

from collections.abc import Sequence

import msgspec
from rich.console import Group, RenderableType

from trueup.render import terminal
from trueup.render.monitor_charts import drift_charts, drifted_columns, period_charts
from trueup.render.page import command_line, render_page
from trueup.render.terminal import heading, indented, prose
from trueup.render.views import TableRows, Views
from trueup.results.common import Business
from trueup.results.monitor import MonitoredPeriod, MonitorReport
from trueup.results.monitor_phrases import HEADLINES, IMPLIED, STATUSES, in_periods
from trueup.results.units import in_currency
from trueup.text import capitalised, count, figure, left_out, percent

_MOST_PERIODS = 14
_STATED_IN_THE_VERDICT = ("model-decay", "insufficient-outcomes")
Grid = tuple[tuple[str, ...], list[tuple[str, ...]]]


def _tested_table(report: MonitorReport, periods: Sequence[MonitoredPeriod]) -> Grid:
    priced = any(each.saving_per_1000 is not None for each in periods)
    header = ("period", "status", "rows", "AUC", "predicted", "observed", *["saving"] * priced)
    rows = [
        (
            each.period,
            STATUSES[each.status],
            f"{each.tested:,}",
            figure(each.roc_auc),
            _rate(each.predicted),
            _rate(each.observed),
            *[_amount(each.saving_per_1000, report)] * priced,
        )
        for each in periods
        if each.tested
    ]
    return header, rows


def _implied_table(report: MonitorReport, periods: Sequence[MonitoredPeriod]) -> Grid:
    priced = any(each.implied.saving_per_1000 is not None for each in periods)
    header = ("period", "status", "rows", "implied AUC", "predicted", *["implied saving"] * priced)
    rows = [
        (
            each.period,
            STATUSES[each.status],
            f"{each.rows:,}",
            figure(each.implied.roc_auc),
            _rate(each.implied.rate),
            *[_amount(each.implied.saving_per_1000, report)] * priced,
        )
        for each in periods
        if not each.tested
    ]
    return header, rows


def _drift_table(report: MonitorReport) -> Grid:
    rows: list[tuple[str, ...]] = []
    for name in drifted_columns(report.monitor):
        periods = [each for each in report.monitor.periods if name in each.drifted]
        latest = next(each for each in reversed(report.monitor.periods) if each.drift)
        rows.append((f"`{name}`", periods[0].period, f"{len(periods):,}", figure(latest.drift[name], 2)))
    return ("column", "first drifted", "periods", "latest index"), rows


def _rate(share: float | None) -> str:
    return percent(share, 2 if share is not None and 0 < share < 0.01 else 1)


def _amount(amount: float | None, report: MonitorReport) -> str:
    return in_currency(amount, Business(report.currency))


def _source(report: MonitorReport) -> str:
    text = (
        f"{report.run.input}: {count(report.rows, 'row')} in {count(len(report.monitor.periods), 'period')}."
    )
    return " ".join([text + left_out(report.rows_read, report.left_out), *report.notes])


def _audited(report: MonitorReport) -> str:
    found = report.monitor
    text = f"The audited AUC is {figure(found.audited_roc_auc)}."
    if any(each.saving_per_1000 is not None for each in found.periods):
        text += " Savings are per 1,000 customers, over the best rule without a model"
        text += ", if every contacted churner stays." if found.upper_bound else "."
        if found.audited_saving_per_1000 is not None:
            text += f" The audit's was {_amount(found.audited_saving_per_1000, report)}."
    return text


def _summary(report: MonitorReport, verbose: bool) -> Group:
    found = report.monitor
    parts: list[RenderableType] = [
        prose(report.verdict, "bold"),
        "",
        prose(f"Advice: {found.advice}", "bold"),
    ]
    parts.append(prose(_source(report)))
    for each in report.findings:
        if verbose or each.check not in _STATED_IN_THE_VERDICT:
            parts += ["", terminal.finding(each)]
    shown = found.periods if verbose else found.periods[-_MOST_PERIODS:]
    if (tested := _tested_table(report, shown))[1]:
        parts += [
            heading("Periods with outcomes"),
            terminal.table(*tested, left=2),
            indented(prose(_audited(report))),
        ]
    if (implied := _implied_table(report, shown))[1]:
        parts += [heading("Periods without final outcomes"), terminal.table(*implied, left=2)]
        parts += [] if IMPLIED in report.verdict else [indented(prose(IMPLIED))]
    if len(shown) < len(found.periods):
        parts.append(
            indented(prose(f"These are the last {len(shown)} periods. `--verbose` prints all.", "dim"))
        )
    if (drift := _drift_table(report))[1]:
        parts += [heading("Columns that drifted"), terminal.table(*drift, left=2)]
    elif any(each.drift for each in found.periods):
        parts += ["", prose("No column of the model has drifted.")]
    return Group(*parts)


def _titled(grid: Grid) -> Grid:
    return tuple(map(capitalised, grid[0])), grid[1]


def _page(report: MonitorReport) -> str:
    found = report.monitor
    command = command_line("monitor", report.run.input, report.run.options)
    return render_page(
        "monitor.html",
        report,
        found=found,
        stated=_STATED_IN_THE_VERDICT,
        headline=HEADLINES[found.advice],
        source=_source(report),
        audited=_audited(report),
        implied_note=IMPLIED,
        period_charts=period_charts(report),
        drift_charts=drift_charts(report),
        tested=_titled(_tested_table(report, found.periods)),
        implied=_titled(_implied_table(report, found.periods)),
        drift=_titled(_drift_table(report)),
        command=command.replace("trueup monitor", "trueup monitor POLICY", 1),
        in_periods=in_periods,
        rate=_rate,
        amount=lambda amount: _amount(amount, report),
    )


def _tables(report: MonitorReport) -> dict[str, TableRows]:
    periods = report.monitor.periods
    nested = ("roc_auc_band", "observed_band", "implied", "drift", "drifted")
    return {
        "periods": [
            {name: value for name, value in msgspec.structs.asdict(each).items() if name not in nested}
            | {f"implied_{name}": value for name, value in msgspec.structs.asdict(each.implied).items()}
            for each in periods
        ],
        "drift": [
            {"period": each.period, "column": name, "index": index, "drifted": name in each.drifted}
            for each in periods
            for name, index in each.drift.items()
        ],
    }


MONITOR_VIEWS: Views[MonitorReport] = Views(
    terminal=_summary,
    page=_page,
    tables=_tables,
    figures=lambda report: {
        each.name: each.figure() for each in (*period_charts(report), *drift_charts(report))
    },
)
