"""Deciding which variable each column holds, for a table whose rows are known."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from trueup.tracing.by_hand import ColumnRule, RoundedFill
from trueup.tracing.events import Form, Place
from trueup.tracing.lineage import recognise
from trueup.tracing.lineage.column import ColumnValues, depends_on
from trueup.tracing.lineage.graph import Application, FittedStep, TableNode, Variable
from trueup.tracing.lineage.recognise import GroupedTable, Summary

if TYPE_CHECKING:
    from trueup.tracing.events import Array

_MOST_NEW_COLUMNS = 300
_MOST_SUMMARIES = 120
_MOST_GROUPINGS = 60


class Variables:
    """Assigns variables to columns.

    It remembers statistics and groupings, since later columns may be made from them.
    """

    def __init__(self) -> None:
        self._summaries: dict[tuple[Variable, bytes], Summary] = {}
        self._groupings: dict[tuple[bytes, ...], GroupedTable] = {}
        self._made: dict[tuple[object, ColumnRule], Variable] = {}

    @property
    def groupings(self) -> list[GroupedTable]:
        return list(self._groupings.values())

    def summarised(self, place: Place, table: TableNode, statistic: str, quantiles: Sequence[float]) -> None:
        for variable, column in zip(table.variables[:_MOST_NEW_COLUMNS], table.columns):
            if len(column.distinct) > 1:
                key = variable, column.key
                summary = self._summaries.pop(key, None) or Summary(table, variable, column)
                summary.add(place, statistic, quantiles)
                self._summaries[key] = summary

    def grouped(self, place: Place, table: TableNode, keys: int) -> None:
        key = tuple(column.key for column in table.columns)
        self._groupings.pop(key, None)
        self._groupings[key] = GroupedTable(place, table, keys)

    def assign(self, node: TableNode, known: Sequence[TableNode]) -> None:
        """Set a table's variables: known ones for equal columns, and else new ones.

        `known` has the latest table first.
        """
        found: dict[int, Variable] = {}
        covering = []
        for other in dict.fromkeys([*node.parents, *known]):
            if len(found) == len(node.columns):
                break
            if other.locate(node.origins[-1:])[0] >= 0 and (rows := other.locate(node.origins)).min() >= 0:
                covering.append((other, rows))
                found.update(_equal(node, found, other, rows))
        explain = len(node.columns) - len(found) <= _MOST_NEW_COLUMNS
        node.variables = [
            found.get(position) or self._new(node, position, covering, explain)
            for position in range(len(node.columns))
        ]

    def _new(
        self, node: TableNode, position: int, covering: list[tuple[TableNode, Array]], explain: bool
    ) -> Variable:
        """A new variable for one column, with the rule that made it if one is recognised.

        `covering` lists the tables that hold all these rows, each with the rows' positions in it.
        """
        column, name = node.columns[position], node.name(position)
        explain = explain and column.block is None and column.raw.dtype.kind not in "mM"
        if explain and (
            made := self._from_groups(node, column, name) or self._from_summary(node, column, name)
        ):
            return made
        earlier = _earlier_version(node, position, covering)
        if (
            explain
            and earlier
            and (made := self._filled_by_group(node, column, earlier, name, covering[0][0]))
        ):
            return made
        if explain:
            for variable, source, strict in _sources(column, earlier, covering):
                if column.distinctive and (
                    made := self._after_fill(node, position, variable, source, strict)
                ):
                    return made
                rule = recognise.lookup(column, source) if strict else recognise.formula(column, source)
                if rule is not None and (column.distinctive or not strict):
                    return _made(Application(node.place, (variable,), None, rule), name)
        parts = [] if earlier else [_same_column(node, position, part) for part in node.parents]
        parents = [earlier[0]] if earlier else [p.variables[i] for p, i in zip(node.parents, parts) if i >= 0]
        return Variable(
            node.place, name if name is not None or not parents else parents[0].name, tuple(parents)
        )

    def _from_summary(self, node: TableNode, column: ColumnValues, name: Any) -> Variable | None:
        latest = list(self._summaries.values())[::-1]
        named = [summary for summary in latest if name is not None and summary.variable.name == name]
        found: tuple[Summary, ColumnRule] | None = None
        for summary in named or latest[:_MOST_SUMMARIES]:
            rule = summary.explains(column, node.origins)
            if isinstance(rule, RoundedFill):  # It may agree by chance, so an exact statistic is preferred.
                found = found or (summary, rule)
            elif rule is not None:
                found = summary, rule
                break
        return None if found is None else self._made_from(*found, name)

    def _made_from(self, summary: Summary, rule: ColumnRule, name: Any) -> Variable:
        """The variable that a rule makes with a summary's statistics. It is the same one on any rows."""
        if (summary, rule) not in self._made:
            inputs, place = (summary.variable,), summary.places[rule]
            learnt = FittedStep(place, rule.name, "preprocess", summary.table, None, inputs=inputs)
            self._made[summary, rule] = _made(Application(place, inputs, learnt, rule), name)
        return self._made[summary, rule]

    def _after_fill(
        self, node: TableNode, position: int, variable: Variable, source: ColumnValues, only_lookups: bool
    ) -> Variable | None:
        """The variable of a column that was filled and then recoded, with no call between that saw it. Else None."""
        for summary in list(self._summaries.values())[::-1]:
            found = summary.variable is variable and summary.fills_before(
                node.columns[position], source, only_lookups
            )
            if found:
                fill, values, rule = found
                filled = self._made_from(summary, fill, None)
                filled.seen.append((node, values))
                return _made(Application(node.place, (filled,), None, rule), node.name(position))
        return None

    def _from_groups(self, node: TableNode, column: ColumnValues, name: Any) -> Variable | None:
        if not column.numeric or np.isin(column.raw, (0, 1)).all():
            return None
        for grouping in list(self._groupings.values())[::-1][:_MOST_GROUPINGS]:
            found = grouping.explains(column, node.origins)
            if found is not None:
                rule, position = found
                if (grouping, rule) not in self._made:
                    table, inputs = grouping.table, tuple(grouping.table.variables[: grouping.keys])
                    label = _one_column(table, position)
                    learnt = FittedStep(
                        grouping.place, rule.name, "target-encode", table, label, inputs=inputs
                    )
                    self._made[grouping, rule] = _made(
                        Application(grouping.place, inputs, learnt, rule), name
                    )
                return self._made[grouping, rule]
        return None

    def _filled_by_group(
        self,
        node: TableNode,
        column: ColumnValues,
        earlier: tuple[Variable, ColumnValues],
        name: Any,
        whole: TableNode,
    ) -> Variable | None:
        source, before = earlier
        if (
            not column.numeric
            or not before.numeric
            or np.mean(column.fingerprints == before.fingerprints) < 0.2
        ):
            return None
        for place, table, keys in self._ways_to_group(source, whole):
            inputs = (source, *keys)
            rule = recognise.group_fill(column, node.origins, inputs, table.origins)
            if rule is not None:
                learnt = FittedStep(place, rule.name, "preprocess", table, None, inputs=inputs)
                made = _made(Application(place, inputs, learnt, rule), name)
                made.parents = (source,)
                return made
        return None

    def _ways_to_group(
        self, source: Variable, whole: TableNode
    ) -> Iterator[tuple[Place, TableNode, list[Variable]]]:
        """Yield the groupings within which `source` may have been filled, each as a line, a table and key variables.

        They are the program's own groupings and, if it took a statistic of only some rows, each two-valued column.
        """
        groupings = list(self._groupings.values())[::-1][:_MOST_GROUPINGS]
        groupings.sort(key=lambda each: source.name not in (each.table.form.names or ()))
        for grouping in groupings:
            yield grouping.place, grouping.table, grouping.table.variables[: grouping.keys]
        for summary in list(self._summaries.values())[::-1]:
            if summary.variable.name == source.name and len(summary.table) < len(whole) and summary.places:
                place = list(summary.places.values())[-1]
                tables = summary.table.ancestry[0], whole
                flags = (
                    v for each in tables for v, c in zip(each.variables, each.columns) if len(c.distinct) == 2
                )
                yield from ((place, whole, [flag]) for flag in dict.fromkeys(flags))
                return


def _one_column(table: TableNode, position: int) -> TableNode:
    form = Form("series", (table.name(position),), (table.form.dtypes[position],))
    columns, variables = [table.columns[position]], [table.variables[position]]
    return TableNode(table.place, form, columns, None, table.ids, table.origins, [table], variables=variables)


def _made(application: Application, name: Any) -> Variable:
    name = application.inputs[0].name if name is None else name
    application.outputs = [Variable(application.place, name, application.inputs, application)]
    return application.outputs[0]


def _equal(node: TableNode, found: dict[int, Variable], other: TableNode, rows: Array) -> dict[int, Variable]:
    """The variables of the columns that equal a column of `other`, by position.

    A column that could be equal by chance must also have the same name or position.
    """
    probe = np.linspace(0, len(node) - 1, 24).astype(int)
    starts: dict[bytes, list[int]] = {}
    for position, column in enumerate(other.columns):
        starts.setdefault(column.fingerprints[rows[probe]].tobytes(), []).append(position)
    equal = {}
    for position, column in enumerate(node.columns):
        candidates = [] if position in found else starts.get(column.fingerprints[probe].tobytes(), [])
        same = _same_column(node, position, other) if candidates else -1
        for candidate in sorted(candidates, key=lambda each: each != same):
            trusted = (
                candidate == same or column.distinctive or (len(node.columns) == 1 < len(column.distinct))
            )
            if trusted and np.array_equal(column.fingerprints, other.columns[candidate].fingerprints[rows]):
                equal[position] = other.variables[candidate]
                break
    return equal


def _same_column(node: TableNode, position: int, other: TableNode) -> int:
    """The position in `other` of the column with this name or, without names, this position. Otherwise -1."""
    name = node.name(position)
    if name is not None and other.form.names and name in other.form.names:
        return other.form.names.index(name)
    both_named = isinstance(name, str) and isinstance(other.name(0), str)
    return position if len(node.columns) == len(other.columns) and not both_named else -1


def _earlier_version(
    node: TableNode, position: int, covering: list[tuple[TableNode, Array]]
) -> tuple[Variable, ColumnValues] | None:
    """The variable and values of the same column in an earlier table, or None."""
    for other, rows in covering:
        by_place = node.name(position) is None or other.name(0) is None
        same = _same_column(node, position, other)
        if same >= 0 and (not by_place or (other in node.parents and len(node.columns) > 1)):
            return other.variables[same], other.columns[same].take(rows)
    return None


def _sources(
    new: ColumnValues, earlier: tuple[Variable, ColumnValues] | None, covering: list[tuple[TableNode, Array]]
) -> Iterator[tuple[Variable, ColumnValues, bool]]:
    """Yield the columns that a new one may be a formula of: its earlier version or else any column with few values.

    The last item of each says that only a lookup may be tried.
    """
    if earlier is not None:
        yield (*earlier, False)
        return
    met: set[Variable] = set()
    for other, rows in covering:
        for variable, column in zip(other.variables, other.columns):
            if variable not in met and len(met) < 80:
                met.add(variable)
                if len(column.distinct) <= 100 and depends_on(
                    new.fingerprints[:200], column.fingerprints[rows[:200]]
                ):
                    yield variable, column.take(rows), True
