"""Finding features that the program computed from each row's own label.

Such a column may hold random draws, so its values cannot show how it was made. The program's text does: a statement
assigns the column from the label, row by row. The values then only have to confirm that the two are related.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trueup.tracing.events import Place, SourceText
from trueup.tracing.lineage.graph import TableNode, Variable, upstream

# Calls whose result for a row depends on that row's own input. Any other call may be a summary, such as a mean.
_ROW_WISE = (
    *(
        "apply",
        "map",
        "replace",
        "where",
        "mask",
        "select",
        "astype",
        "to_numpy",
        "array",
        "asarray",
        "Series",
        "copy",
    ),
    *("eq", "ne", "isin", "clip", "round", "abs", "int", "float", "zip"),
    *("binomial", "normal", "poisson", "uniform", "exponential"),
)
_OPERATORS = (
    *(ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.IfExp),
    *(ast.ListComp, ast.comprehension, ast.keyword, ast.List, ast.Tuple),
)
# A column is related to the label if their correlation is this many standard errors from zero.
_LEAST_ERRORS = 4
_MOST_LEVELS = 20


@dataclass(frozen=True)
class LabelFeature:
    """The column `name` was assigned from the label at `place`. `variable` is that column, or a dummy made from it."""

    place: Place
    name: str
    variable: Variable


class LabelFeatures:
    """Finds the features of tables that were made from the label."""

    def __init__(self, texts: list[SourceText]) -> None:
        self._texts = texts
        self._assigned: dict[Variable, dict[str, Place]] = {}

    def behind(self, table: TableNode, label: Variable) -> list[LabelFeature]:
        """The features behind a table that were made from `label`.

        There are none if the program generated the label, since a simulation draws its features so on purpose.
        """
        if not _from_file(label.root):
            return []
        if label not in self._assigned:
            names = {each.name for each in upstream([label]) if isinstance(each.name, str)}
            self._assigned[label] = dict(_Reader(names).assignments(self._texts))
        return [
            LabelFeature(place, name, variable)
            for name, place in self._assigned[label].items()
            for variable in upstream(table.variables)
            if variable.name == name or (str(variable.name).startswith(f"{name}_") and not variable.parents)
            if variable.made_by is None and variable.root is not label.root and not _from_file(variable)
            if _related(variable, label, table)
        ]


def _from_file(variable: Variable) -> bool:
    return bool(variable.seen) and variable.seen[0][0].from_file


def _related(variable: Variable, label: Variable, table: TableNode) -> bool:
    (values, known), (labels, labelled) = variable.values(table.origins), label.values(table.origins)
    rows = known & labelled & (values == values)
    values, labels = values[rows], labels[rows]
    if len(values) < _LEAST_ERRORS**2:
        return False
    levels = list(dict.fromkeys(values.tolist()))
    # Codes of categories have no order, so each is compared with the label by itself.
    categorical = values.dtype == object or len(levels) <= _MOST_LEVELS
    columns = [values == level for level in levels[:_MOST_LEVELS]] if categorical else []
    columns += [] if values.dtype == object else [values]
    target = labels == labels[0] if labels.dtype == object else labels
    sizes = (abs(np.corrcoef(column.astype(float), target.astype(float))[0, 1]) for column in columns)
    return any(size > _LEAST_ERRORS / len(values) ** 0.5 for size in sizes)


class _Reader:
    """Reads a program's statements in order, and keeps track of the names and columns that hold the label."""

    def __init__(self, columns: set[str]) -> None:
        self._label_columns, self._columns = columns, set(columns)
        self._names: frozenset[str] = frozenset()

    def assignments(self, texts: list[SourceText]) -> Iterator[tuple[str, Place]]:
        """Yield each column that a statement assigns from the label, with the statement's place."""
        for source in texts:
            for statement in _statements(source.text):
                for name in self._assigned(statement):
                    if name not in self._label_columns:
                        self._columns.add(name)
                        yield name, Place(source.file, source.cell, statement.lineno)

    def _assigned(self, statement: ast.stmt) -> Iterator[str]:
        if isinstance(statement, ast.FunctionDef):  # Such as a function for `frame.apply(function, axis=1)`.
            rows = {each.arg for each in statement.args.args[:1]}
            parts = (each for each in ast.walk(statement) if isinstance(each, (ast.Attribute, ast.Subscript)))
            own = (each for each in parts if isinstance(each.value, ast.Name) and each.value.id in rows)
            self._bind(statement.name, any(self._reads(each, frozenset()) for each in own))
        if not isinstance(statement, (ast.Assign, ast.AugAssign)):
            return
        for call in _assign_calls(statement):
            yield from (each.arg for each in call.keywords if each.arg and self._reads(each, self._names))
        for target, value in _pairs(statement):
            reads = self._reads(value, self._names)
            if isinstance(target, ast.Name):
                self._bind(target.id, reads)
            elif isinstance(target, ast.Subscript):
                *mask, column = target.slice.elts if isinstance(target.slice, ast.Tuple) else [target.slice]
                named = isinstance(column, ast.Constant) and column.value
                if isinstance(named, str) and (reads or any(self._reads(each, self._names) for each in mask)):
                    yield named

    def _bind(self, name: str, holds_label: bool) -> None:
        self._names = self._names | {name} if holds_label else self._names - {name}

    def _reads(self, node: ast.AST, names: frozenset[str]) -> bool:
        """Whether an expression's value for a row depends on that row's label. `names` hold the label."""
        if isinstance(node, ast.Name):
            return node.id in names
        if isinstance(node, (ast.Attribute, ast.Subscript)):
            key = node.attr if isinstance(node, ast.Attribute) else getattr(node.slice, "value", None)
            if isinstance(key, str) and key in self._columns:
                return isinstance(node.value, ast.Name)
            return key == "values" and self._reads(node.value, names)
        if isinstance(node, ast.Lambda):
            return self._reads(node.body, names - {each.arg for each in node.args.args})
        if isinstance(node, ast.Call):
            if _called(node) == "pop":
                return any(
                    isinstance(each, ast.Constant) and each.value in self._columns for each in node.args
                )
            receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
            # `keys.map(table)` looks values up, so a label in `table` is that of other rows.
            given = [each for each in node.args if _called(node) != "map" or isinstance(each, ast.Lambda)]
            parts = (*receiver, *given, *node.keywords)
            by_group = any(
                isinstance(each, ast.Call) and _called(each) == "groupby" for each in ast.walk(node)
            )
            return (
                _called(node) in _ROW_WISE
                and not by_group
                and any(self._reads(each, names) for each in parts)
            )
        return isinstance(node, _OPERATORS) and any(
            self._reads(each, names) for each in ast.iter_child_nodes(node)
        )


def _pairs(statement: ast.Assign | ast.AugAssign) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yield each target of an assignment with the expression that it gets."""
    value = statement.value
    for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
        if isinstance(target, ast.Tuple):
            yield from zip(
                target.elts, value.elts if isinstance(value, ast.Tuple) else [value] * len(target.elts)
            )
        else:
            yield target, value


@lru_cache(maxsize=4096)
def _assign_calls(statement: ast.stmt) -> list[ast.Call]:
    return [each for each in ast.walk(statement) if isinstance(each, ast.Call) and _called(each) == "assign"]


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


@lru_cache(maxsize=256)
def _statements(text: str) -> list[ast.stmt]:
    """The statements of a file or cell in the order of their lines, without magics. Other text has none."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(re.sub(r"(?m)^([ \t]*)[%!][A-Za-z%].*", r"\1pass", text))
    except (SyntaxError, ValueError, RecursionError):
        return []
    return sorted(
        (each for each in ast.walk(tree) if isinstance(each, ast.stmt)), key=lambda each: each.lineno
    )
