"""The audit's search for a column that leaks the label, run on the tables that traced models were fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.checks.table.target_leak import CHECK, FurtherLeaks, LeakEvidence
from trueup.checks.trace.facts import where_of
from trueup.commands.leak_probe import probe_table
from trueup.errors import InputError
from trueup.results.common import Finding
from trueup.text import named
from trueup.tracing.judge.causes import JudgedEvaluation, fills_by_label
from trueup.tracing.lineage.graph import (
    Resampling,
    RowRegistry,
    TableNode,
    Variable,
    fitted_steps_behind,
    upstream,
)
from trueup.tracing.lineage.history import RecordedModel

_MOST_TABLES = 3
_MOST_COLUMNS = 300
_MOST_ROWS = 50_000
_FIX = "If it is set after the outcome, leave it out of the model."


@dataclass(frozen=True)
class FedTableThresholds:
    """When a model's table is searched for leaking columns, and when a suspect in generated data counts."""

    # With fewer rows of a class, some column predicts them by chance.
    fewest_of_a_class: int = 10
    # Real tables have strong columns, and generated ones have them on purpose. Only a column that is almost perfect
    # alone is a warning for its strength alone.
    least_auc_alone: float = 0.98


THRESHOLDS = FedTableThresholds()


@dataclass(frozen=True)
class ColumnLeak:
    """The finding about a leaking column, and the evaluations whose models used that column.

    `dominates` marks a column that is only strong. It is a question for the user, and puts no score in doubt.
    """

    finding: Finding
    cases: list[JudgedEvaluation] = field(default_factory=list)
    dominates: bool = False


class LeakSearch:
    """Searches the few widest tables. It skips a table whose columns were all searched before."""

    def __init__(self, registry: RowRegistry, seed: int) -> None:
        self._registry, self._seed = registry, seed
        self._found: dict[tuple[TableNode, TableNode], tuple[Finding, ...] | None] = {}
        self._looked_at = 0

    def look_ahead(self, fed: Sequence[tuple[TableNode, TableNode]]) -> bool:
        """Search the next model's table early, while the program still runs.

        Returns False if there is none to search.
        """
        if self._looked_at == len(fed) or len(self._found) == _MOST_TABLES:
            return False
        x, y = fed[self._looked_at]
        self._looked_at += 1
        if not any(_roots(x) <= _roots(earlier) for earlier, _ in self._found):
            self._search(x, y)
        return True

    def leaks_for(self, cases: Sequence[JudgedEvaluation]) -> list[ColumnLeak] | None:
        """The leaking columns behind these evaluations, or None if no table could be searched."""
        fits = (
            (case, each)
            for case in cases
            for each in case.evaluation.blend or case.evaluation.scored_fits[:1]
        )
        models = [(case, each.model) for case, each in fits if each.model]
        searched: list[set[Variable]] = []
        leaks: dict[str, ColumnLeak] = {}
        for judged, model in sorted(models, key=lambda each: -len(each[1].x.columns)):
            roots = _roots(model.x)
            if model.y is None or len(searched) == _MOST_TABLES or any(roots <= each for each in searched):
                continue
            findings = self._search(model.x, model.y)
            searched += [] if findings is None else [roots]
            for finding in self._beyond_groups(findings or (), judged, model.x, model.y):
                leaking = _columns(model.x, model.y)[finding.columns[0]]
                users = [case for case, other in models if leaking.root in upstream(_received(other))]
                # `feature-from-label` has already named the line that made such a column.
                users = [case for case in users if all(each.column is not leaking for each in case.causes)]
                if users:
                    leaks.setdefault(finding.columns[0], _for_a_program(finding, model, users))
        return list(leaks.values()) if searched else None

    def _search(self, x: TableNode, y: TableNode) -> tuple[Finding, ...] | None:
        if (x, y) not in self._found:
            rows, columns = self._before_resampling(x, y)
            rows = np.sort(np.random.default_rng(self._seed).permutation(rows)[:_MOST_ROWS])
            self._found[x, y] = _probe(columns, rows, y.variables[0].values(rows)[0].astype(str), self._seed)
        return self._found[x, y]

    def _beyond_groups(
        self, findings: Sequence[Finding], case: JudgedEvaluation, x: TableNode, y: TableNode
    ) -> list[Finding]:
        """These findings, without those that only show a model that recognises each customer's other rows.

        A column that is suspected for the model's near-perfect score, or for a range with one class, must be so on
        one row of each group too.
        """
        by_score = [each for each in findings if LeakEvidence.of(each).sign in ("set", "pocket")]
        if not by_score or case.structure is None or case.structure.by_time:
            return list(findings)
        rows, columns = self._before_resampling(x, y)
        rows = np.random.default_rng(self._seed).permutation(rows)
        rows = np.sort(rows[np.unique(case.structure.values(rows), return_index=True)[1]])[:_MOST_ROWS]
        again = _probe(columns, rows, y.variables[0].values(rows)[0].astype(str), self._seed)
        if again is None:
            return list(findings)
        still = {name for each in again for name in each.columns}
        return [each for each in findings if each not in by_score or each.columns[0] in still]

    def _before_resampling(self, x: TableNode, y: TableNode) -> tuple[NDArray[Any], dict[str, Variable]]:
        """The rows and columns to search.

        The rows include those that a sampler removed, because without the hard rows any column predicts well.
        """
        rows, columns = self._registry.real(x.ids), _columns(x, y)
        pools = [node.how.pool for node in x.ancestry if isinstance(node.how, Resampling)]
        if not pools or len(every := np.unique(np.concatenate([rows, *pools]))) == len(rows):
            return rows, columns
        versions = {name: _known_version(variable, every) for name, variable in columns.items()}
        known = {name: version for name, version in versions.items() if version is not None}
        return (every, known) if y.variables[0].values(every)[1].all() else (rows, columns)


def findings_of(leaks: Sequence[ColumnLeak]) -> list[Finding]:
    """The findings about these columns. Several notes become one, whose evidence has each column's own message."""
    notes = [each.finding for each in leaks if each.finding.severity == "note"]
    serious = [each.finding for each in leaks if each.finding.severity != "note"]
    if len(notes) < 2:
        return [each.finding for each in leaks]
    messages: dict[str, str] = {}
    for each in notes:
        messages |= each.evidence.get("messages") or {each.columns[0]: each.message}
    text = f"{named(messages, 5)} predict the label well."
    alone = {each.columns[0]: auc for each in notes if (auc := LeakEvidence.of(each).auc_alone)}
    if alone:
        strongest = max(alone, key=alone.__getitem__)
        text += f" The strongest alone is `{strongest}`, at AUC {alone[strongest]:.2f}."
    together = CHECK.finding(
        "note",
        columns=messages,
        message=f"{text} Are they known at prediction time?",
        fix="If one of them is set after the outcome, leave it out of the model.",
        evidence=FurtherLeaks(messages=messages),
    )
    return [*serious, msgspec.structs.replace(together, where=notes[0].where)]


def _known_version(variable: Variable, rows: NDArray[Any]) -> Variable | None:
    """The latest version of a column that has a value for all these rows, or None."""
    while not variable.values(rows)[1].all():
        if len(variable.parents) != 1:
            return None
        variable = variable.parents[0]
    return variable


def _received(model: RecordedModel) -> list[Variable]:
    """The variables that reach a model, without those that its own pipeline drops."""
    used = model.fitted.used
    return model.x.variables if used is None else [model.x.variables[position] for position in used]


def _roots(x: TableNode) -> set[Variable]:
    return {variable.root for variable in x.variables}


def _columns(x: TableNode, y: TableNode) -> dict[str, Variable]:
    """A model's columns by name, without those that a step made from the label, which other checks report."""
    columns: dict[str, Variable] = {}
    encoded: dict[tuple[int, int], bool] = {}
    for place, variable in enumerate(x.variables[:_MOST_COLUMNS]):
        behind = id(variable.made_by), id(variable.parents)
        if behind not in encoded:
            steps = fitted_steps_behind([variable])
            encoded[behind] = any(
                s.role == "target-encode" or fills_by_label(s, y.variables[0]) for s in steps
            )
        if not encoded[behind] and x.columns[place].block is None:
            name = next((each for each in (x.name(place), variable.name) if isinstance(each, str)), None)
            columns[name if name and name not in columns else f"column {place}"] = variable
    return columns


def _probe(
    columns: dict[str, Variable], rows: NDArray[Any], labels: NDArray[Any], seed: int
) -> tuple[Finding, ...] | None:
    classes, sizes = np.unique(labels, return_counts=True)
    if not columns or len(classes) != 2 or sizes.min() < THRESHOLDS.fewest_of_a_class:
        return None
    frame = pl.DataFrame({name: _typed(variable.values(rows)[0]) for name, variable in columns.items()})
    try:
        return probe_table(frame, labels == classes[sizes.argmin()], seed)
    except InputError:  # The audit refuses some tables that a model accepts.
        return None


def _typed(values: NDArray[Any]) -> Any:
    if values.dtype == object:
        return [None if value != value else str(value) for value in values.tolist()]
    return values if values.dtype.kind == "M" else values.astype(float)


def _for_a_program(finding: Finding, model: RecordedModel, users: list[JudgedEvaluation]) -> ColumnLeak:
    """Adapt the audit's finding to a program: it gets the line of the fit, and a fix that names no flag.

    A warning about a column that is only strong, alone or in a set, becomes a note, since a trace has no flag to
    confirm it with. So does one about generated data, in which no column is recorded after the outcome.
    """
    evidence, generated = LeakEvidence.of(finding), not any(node.from_file for node in model.x.ancestry)
    unsure = finding.severity == "warning" and (evidence.auc_alone or 0) < THRESHOLDS.least_auc_alone
    question = unsure and (generated or evidence.sign in ("strong", "dominant", "set"))
    adapted = msgspec.structs.replace(
        finding,
        severity="note" if question else finding.severity,
        where=where_of(model.fitted.place),
        fix=_FIX,
    )
    return ColumnLeak(adapted, users, dominates=question and not generated)
