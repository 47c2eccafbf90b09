"""An audit's figures as rows of plain values, which a Report turns into frames."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import asdict

from trueup.render.audit.remarks import dependence_rows
from trueup.render.views import TableRows
from trueup.results import savings, units
from trueup.results.audit import AuditReport, Calibration
from trueup.results.common import Estimate, Record
from trueup.results.decision import Decision
from trueup.results.segments import Segment

Row = dict[str, Any]


def audit_tables(report: AuditReport) -> dict[str, TableRows]:
    """Tables that would be empty are left out, except the findings."""
    tables = {
        "checks": _rows(report.checks),
        "columns": _rows(report.data.columns),
        "periods": _rows(report.data.periods),
        "attribution": _rows(report.attribution, without="levels"),
        "levels": [
            {"column": each.column, **row} for each in report.attribution for row in _rows(each.levels)
        ],
        "comparison": [row | _doubted(report) for row in _rows(report.comparison)],
        "segments": [row | _doubted(report) for row in _groups(report.segments)],
        "protected": [row | _doubted(report) for each in report.protected for row in _groups(each.groups)],
        "proxies": [
            {"protected": each.column, **row} for each in report.protected for row in _rows(each.proxies)
        ],
        "expectations": _rows(report.expectations),
        "checklist": _rows(report.checklist),
        "dependence": [
            {"step": step, "removed": list(row.columns), "suspect": row.suspect, "roc_auc": row.roc_auc}
            for step, row in enumerate(dependence_rows(report))
        ],
    }
    if report.metrics is not None:
        metrics = asdict(report.metrics)
        tables["metrics"] = [{"metric": name, **_flat(each, "folds")} for name, each in metrics.items()]
        folds = _from_columns({name: each.folds for name, each in metrics.items()})
        tables["folds"] = [{"fold": number, **row} for number, row in enumerate(folds, 1)]
    if report.models is not None:
        tables["models"] = _rows(report.models.candidates)
    if report.curves is not None:
        curves = asdict(report.curves)
        for name, columns in _CURVES.items():
            tables[name] = _from_columns({column: curves[column] for column in columns})
    if report.calibration is not None:
        tables |= _calibration(report.calibration)
    if report.decision is not None:
        tables |= _decision(report, report.decision)
    findings = [
        {name: getattr(each, name) for name in ("check", "severity", "message", "fix")}
        | {"columns": list(each.columns)}
        for each in report.findings
    ]
    return {"findings": findings, **{name: rows for name, rows in tables.items() if rows}}


_CURVES = {"roc": ("false_positive_rate", "true_positive_rate"), "precision_recall": ("recall", "precision")}


def _doubted(report: AuditReport) -> Row:
    return {"conclusion": report.conclusion, "doubt": savings.caution(report) or None}


def _groups(segments: Iterable[Segment]) -> list[Row]:
    """A group's figures have no spread over folds and no holdout, so those columns are left out."""
    return [
        {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in row.items()
            if not name.endswith(("_sd", "_holdout"))
        }
        for row in _rows(segments)
    ]


def _calibration(calibration: Calibration) -> dict[str, list[Row]]:
    methods = calibration.methods.items()
    return {
        "calibration": [
            {"method": name, "chosen": name == calibration.chosen, **_flat(each, "reliability")}
            for name, each in methods
        ],
        "reliability": [{"method": name, **row} for name, each in methods for row in _rows(each.reliability)],
    }


def _decision(report: AuditReport, decision: Decision) -> dict[str, list[Row]]:
    """Every row of money carries its save rate and its doubt, since a frame is often used without its report."""
    assumed: Row = {}
    doubted = _doubted(report)
    if decision.assumptions is not None:
        assumed = {
            "save_rate": decision.assumptions.save_rate,
            "upper_bound": decision.upper_bound,
            **doubted,
        }
    rules = [
        {
            "rule": name,
            "chosen": name == decision.chosen,
            "baseline": name == decision.baseline,
            **_flat(each),
        }
        for name, each in decision.policies.items()
    ]
    priced = {
        "saving": _saving(report, decision),
        "rules": rules,
        "thresholds": _from_columns(asdict(decision.sweep)),
        "gains": _from_columns(asdict(decision.gains)),
    }
    return {name: [row | assumed for row in rows] for name, rows in priced.items()} | {
        "scenarios": [row | {"list_chosen_again": True} | doubted for row in _rows(decision.scenarios)]
    }


def _saving(report: AuditReport, decision: Decision) -> list[Row]:
    """The saving with all the model's columns and, if there are suspects, without them."""
    if decision.baseline is None:
        return []
    cases = {"all": (decision.baseline, decision.saving_per_1000)}
    if (without := report.without_suspects) is not None and without.baseline is not None:
        cases["without the suspects"] = (without.baseline, without.saving_per_1000)
    return [
        {
            "columns": columns,
            "baseline": baseline,
            **_spread_out("saving_per_1000", saving),
            "saving": (saving.value or 0.0) * units.scale(report.business),
            **asdict(report.business),
        }
        for columns, (baseline, saving) in cases.items()
    ]


def _rows(records: Iterable[Record], without: str = "") -> list[Row]:
    return [_flat(record, without) for record in records]


def _flat(record: Record, without: str = "") -> Row:
    """A record's fields. An Estimate `x` becomes `x`, `x_sd`, `x_low`, `x_high` and `x_holdout`."""
    row: Row = {}
    for name, value in asdict(record).items():
        if isinstance(value, Estimate):
            row |= _spread_out(name, value)
        elif name != without:
            row[name] = value
    return row


def _spread_out(name: str, estimate: Estimate) -> Row:
    return {name if part == "value" else f"{name}_{part}": each for part, each in asdict(estimate).items()}


def _from_columns(columns: Mapping[str, tuple[Any, ...] | None]) -> list[Row]:
    present = {name: values for name, values in columns.items() if values}
    return [dict(zip(present, values, strict=True)) for values in zip(*present.values(), strict=True)]
