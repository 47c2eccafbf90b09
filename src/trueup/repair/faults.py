"""What a repair knows about one fault of the last run, and about the splits around it."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from trueup.repair import syntax
from trueup.repair.source import Source, Statement
from trueup.repair.syntax import CannotRepair
from trueup.tracing.events import Form, Place, TrainTestSplit
from trueup.tracing.judge.causes import SHARED_ROWS, Cause, JudgedEvaluation
from trueup.tracing.lineage.graph import FittedStep, Resampling, Side, TableNode
from trueup.tracing.lineage.history import History

PREDICTING = ("predict", "predict_proba", "decision_function")
VALIDATING = ("cross_val_score", "cross_validate", "cross_val_predict", "learning_curve", "validation_curve")


@dataclass(frozen=True, eq=False)
class Fault:
    """The causes that one repair removes, each with the evaluation that it affects."""

    touched: Sequence[tuple[JudgedEvaluation, Cause]]
    history: History

    @property
    def cause(self) -> Cause:
        return self.touched[0][1]

    @property
    def cases(self) -> list[JudgedEvaluation]:
        return list(dict.fromkeys(case for case, _ in self.touched))

    @property
    def subjects(self) -> list[FittedStep | Resampling]:
        return list(dict.fromkeys(each for _, cause in self.touched for each in cause.subjects))

    @property
    def label(self) -> str | None:
        """The name of the label's column, if it has one."""
        label = self.cases[0].label
        return (
            next((each.name for each in (label, label.root) if isinstance(each.name, str)), None)
            if label
            else None
        )

    def fit_places(self) -> list[Place]:
        fits = (each for case in self.cases for each in case.evaluation.blend or case.evaluation.scored_fits)
        return list(dict.fromkeys(each.model.fitted.place for each in fits if each.model))


# A repair returns the edited source, or raises CannotRepair.
Repair = Callable[[Source, Fault], Source]


@dataclass(frozen=True)
class Part:
    """A table that a split divides: its expression, what kind of table it was, and the variables of its two sides."""

    whole: ast.expr
    form: Form
    train: str
    test: str


@dataclass(frozen=True)
class Split:
    """A statement that assigns the result of `train_test_split`. `table` has the rows that it divided.

    It is `repeatable` if a second call with the same arguments divides the rows in the same way.
    """

    statement: Statement
    call: ast.Call
    parts: tuple[Part, ...]
    table: TableNode
    repeatable: bool

    @property
    def features(self) -> Part:
        return max(self.parts, key=lambda part: len(part.form.dtypes))

    @property
    def labels(self) -> Part | None:
        """The part that holds the labels, or None if they are a column of the features' table."""
        return next(
            (each for each in self.parts if each is not self.features and len(each.form.dtypes) == 1), None
        )


def split_of(source: Source, event: TrainTestSplit, history: History) -> Split:
    call = source.call_at(event.place, "train_test_split")
    statement = source.owner(call)
    names = [
        ast.unparse(each)
        for each in syntax.assigned(statement.node)
        if isinstance(each, ast.Name | ast.Attribute)
    ]
    if getattr(statement.node, "value", None) is not call or not len(names) == 2 * len(call.args) == 2 * len(
        event.tables
    ):
        raise CannotRepair("the split's parts are not assigned to variables of their own")
    sides = zip(call.args, event.tables, names[::2], names[1::2], strict=True)
    parts = tuple(Part(whole, table.form, train, test) for whole, table, train, test in sides)
    repeatable = "random_state" in event.options or not event.options.get("shuffle", True)
    return Split(statement, call, parts, history.test_sides[event].parents[0], repeatable)


def split_events(case: JudgedEvaluation) -> list[TrainTestSplit]:
    """The calls of `train_test_split` that an evaluation's rows came through, from the first."""
    model, scored = case.evaluation.model, case.evaluation.table
    sides = (node.how for table in (model.x if model else scored, scored) for node in table.ancestry)
    events = (each.event for each in sides if isinstance(each, Side))
    return list(dict.fromkeys(each for each in events if isinstance(each, TrainTestSplit)))


def crossed_split(case: JudgedEvaluation, cause: Cause, history: History) -> TrainTestSplit | None:
    """The first `train_test_split` behind an evaluation whose test rows a step saw, or None."""
    step = cause.subjects[0]
    seen = (
        np.concatenate([step.pool, step.result.origins]) if isinstance(step, Resampling) else step.x.origins
    )
    for event in split_events(case):
        if np.isin(history.test_sides[event].origins, seen).mean() >= SHARED_ROWS.least_share:
            return event
    return None


def crossed_splits(source: Source, fault: Fault) -> list[Split]:
    """The splits that should come before a fault's step."""
    events = [crossed_split(case, cause, fault.history) for case, cause in fault.touched]
    if None in events:
        raise CannotRepair("the rows are not split by `train_test_split`")
    by_place = {event.place: event for event in events if event}
    return [split_of(source, event, fault.history) for event in by_place.values()]


def require_unsaved(source: Source, step: Statement) -> None:
    """Raise CannotRepair if the program saves a step's result, because that file would change without the step."""
    names = syntax.changes(step.node) | syntax.fitted(step.node)
    for each in source.statements[step.order + 1 :]:
        if not each.beside(step):
            continue
        uses = not names.isdisjoint(syntax.reads_values(each.node))
        # A model or its predictions are not the step's result. The proof checks those.
        if uses and syntax.saves(each.node) and not syntax.works(each.node):
            raise CannotRepair("the program saves the step's result, and the edit would change that file")
        if uses and not syntax.works(each.node) and not syntax.calls(each.node, ("train_test_split",)):
            names |= syntax.changes(each.node)
        elif each.parent is step.parent and not (uses and syntax.calls(each.node, ("fit_transform",))):
            names -= syntax.binds(each.node)


def rows_of(table: str, form: Form, rows: str) -> str:
    """Code that takes some rows of a table by their positions."""
    return f"{table}.iloc[{rows}]" if form.kind in ("frame", "series") else f"{table}[{rows}]"
