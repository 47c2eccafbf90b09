"""A report's main figures as one mapping from names to numbers."""

import re
from collections.abc import Iterator

import msgspec

from trueup.results.audit import AuditReport
from trueup.results.common import BaseReport
from trueup.results.comparison import with_distinct_names

_NOT_FIGURES = ("schema", "run", "baseline", "sd")


def flat_metrics(report: BaseReport) -> dict[str, float]:
    """Each figure under a name of letters, digits, `_` and `.`, which experiment trackers accept."""
    figures = _audit_figures(report) if isinstance(report, AuditReport) else report
    flat = dict(_numbers(figures, ""))
    for severity in ("error", "warning"):
        flat[f"{severity}s"] = float(sum(finding.severity == severity for finding in report.findings))
    if (conclusion := getattr(report, "conclusion", None)) is not None:
        flat["passed"] = float(conclusion == "passed")
    return flat


def _audit_figures(report: AuditReport) -> dict[str, object]:
    figures: dict[str, object] = {
        "training_rows": report.protocol.development_rows,
        "holdout_rows": report.protocol.sealed_rows,
    }
    if report.metrics is not None:
        figures |= msgspec.structs.asdict(report.metrics)
    if report.calibration is not None:
        figures["ece"] = report.calibration.methods[report.calibration.chosen].ece
    if report.decision is not None:
        figures["saving_per_1000"] = report.decision.saving_per_1000
    if len(report.comparison) > 1:
        figures["comparison"] = {each.name: each for each in with_distinct_names(report.comparison)}
    return figures | {"without_suspects": report.without_suspects}


def _numbers(part: object, name: str) -> Iterator[tuple[str, float]]:
    """The numbers in records and mappings, however deep. Lists hold curves and tables, and are left out."""
    if isinstance(part, int | float):
        yield name, float(part)
    elif isinstance(part, msgspec.Struct):
        is_estimate = {"value", "low", "high"} <= set(part.__struct_fields__)
        for field, value in msgspec.structs.asdict(part).items():
            if field not in _NOT_FIGURES:
                own = (
                    (name if field == "value" else f"{name}_{field}") if is_estimate else _joined(name, field)
                )
                yield from _numbers(value, own)
    elif isinstance(part, dict):
        for key, value in part.items():
            yield from _numbers(value, _joined(name, re.sub(r"\W+", "_", str(key))))


def _joined(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key
