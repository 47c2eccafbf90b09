"""The audit's search for a column that gives the outcome away, on the tables that traced models were fed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from trueup.checks.trace.facts import where_of
from trueup.results.common import Finding
from trueup.tracing.judge.causes import Case, fills_by_label
from trueup.tracing.lineage.graph import RowBook, Variable, learnt_behind, upstream
from trueup.tracing.lineage.history import Model

_MOST_TABLES = 3
_MOST_COLUMNS = 300
_MOST_ROWS = 50_000
_FEWEST_OF_A_CLASS = 10
_FIX = "If it is set after the outcome, leave it out of the model."


@dataclass(frozen=True)
class ColumnLeak:
    finding: Finding
    cases: list[Case] = field(default_factory=list)


def leaking_columns(cases: Sequence[Case], book: RowBook, seed: int) -> list[ColumnLeak] | None:
    """None if no table could be searched. One whose columns were all searched before is passed over."""
    fed = [
        (case, case.evaluation.model, _fed(case, case.evaluation.model))
        for case in cases
        if case.evaluation.model
    ]
    searched: list[set[Variable]] = []
    leaks: dict[str, ColumnLeak] = {}
    for _, model, columns in sorted(fed, key=lambda each: -len(each[2])):
        roots = {variable.root for variable in columns.values()}
        if len(searched) == _MOST_TABLES or any(roots <= earlier for earlier in searched):
            continue
        findings = _search(model, columns, book, seed)
        searched += [] if findings is None else [roots]
        for finding in findings or ():
            guilty = columns[finding.columns[0]]
            users = [case for case, _, others in fed if guilty in upstream(others.values())]
            leaks.setdefault(finding.columns[0], ColumnLeak(_for_a_program(finding, model, guilty), users))
    return list(leaks.values()) if searched else None


def _fed(case: Case, model: Model) -> dict[str, Variable]:
    """The model's columns by name. Those that an encoder made from the label are other checks' business."""
    columns: dict[str, Variable] = {}
    encoded: dict[int, bool] = {}
    for place, variable in enumerate(model.x.variables[:_MOST_COLUMNS]):
        behind = id(variable.made_by or variable)
        if behind not in encoded:
            encoded[behind] = any(
                step.role == "target-encode" or fills_by_label(step, case.label)
                for step in learnt_behind([variable])
            )
        if not encoded[behind] and model.x.columns[place].block is None:
            name = next(
                (each for each in (model.x.name(place), variable.name) if isinstance(each, str)), None
            )
            columns[name if name and name not in columns else f"column {place}"] = variable
    return columns


def _search(
    model: Model, columns: dict[str, Variable], book: RowBook, seed: int
) -> tuple[Finding, ...] | None:
    rows = book.real(model.x.ids)
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:_MOST_ROWS])
    if model.y is None or not columns or not len(rows):
        return None
    labels = model.y.columns[0].prints[model.y.locate(rows)]
    classes, sizes = np.unique(labels, return_counts=True)
    if len(classes) != 2 or sizes.min() < _FEWEST_OF_A_CLASS:
        return None
    import polars as pl

    from trueup.workflows.leak_probe import probe_table

    frame = pl.DataFrame({name: _typed(variable.values(rows)[0]) for name, variable in columns.items()})
    return probe_table(frame, (labels == classes[sizes.argmin()]).astype(np.int8), seed)


def _typed(values: NDArray[Any]) -> Any:
    if values.dtype == object:
        return [None if value != value else str(value) for value in values.tolist()]
    return values if values.dtype.kind == "M" else values.astype(float)


def _for_a_program(finding: Finding, model: Model, variable: Variable) -> Finding:
    """The audit's flags mean nothing here. Nor can anyone answer its question about a column with no name."""
    nameless = not isinstance(variable.name, str)
    return msgspec.structs.replace(
        finding,
        severity="note" if nameless and finding.severity == "warning" else finding.severity,
        where=where_of(model.fitted.place),
        message=finding.message.replace(" It is left out of the score.", ""),
        fix=_FIX,
    )
