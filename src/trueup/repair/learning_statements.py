"""The statements in which a step learns from rows, by a call of `fit` or by statistics in pandas."""

import ast

from trueup.repair import syntax
from trueup.repair.source import Source, Statement
from trueup.repair.syntax import CannotRepair

FITTING = ("fit_transform", "fit")

STATISTICS = (
    "mean",
    "median",
    "std",
    "min",
    "max",
    "quantile",
    "mode",
    "groupby",
    "pivot_table",
    "corr",
    "corrwith",
)

_TAKING_TABLES = ("crosstab", "corrwith", "chi2", "f_classif", "mutual_info_classif")


def learning_statements(source: Source, statement: Statement) -> list[Statement]:
    """The statements of one step by hand, in order: those that take its statistics, and those that apply them.

    The tracer names one line of such a step, although the other statistics that it uses are as much of a leak.
    """
    inputs = statistics_inputs(statement, set())
    if not inputs or syntax.calls(statement.node, FITTING):
        return [statement]
    tables = {name for each in inputs if (name := syntax.root(each))}
    group = [statement]
    for each in source.dependents(statement, tables) if not _changes_a_table(statement, tables) else ():
        if not syntax.only_shows(each.node):
            group.append(each)
            if _changes_a_table(each, tables) or syntax.calls(each.node, ("map", "train_test_split", "fit")):
                break
    for each in group:
        for name in syntax.reads(each.node) - tables:
            defined = source.last_change(name, each)
            if (
                defined
                and defined not in group
                and defined.beside(statement)
                and _is_a_statistic(defined, tables)
            ):
                group.append(defined)
    return sorted(group, key=lambda each: each.order)


def statistics_inputs(statement: Statement, computed: set[str]) -> list[ast.expr]:
    """The expressions whose rows a statement summarises. The variables in `computed` are summaries already."""
    found: list[ast.expr] = []
    for call in syntax.calls(statement.node, (*STATISTICS, *_TAKING_TABLES)):
        module = syntax.name_of(getattr(call.func, "value", None)) in ("np", "numpy", "pd", "pandas")
        method = isinstance(call.func, ast.Attribute) and not module and syntax.called(call) in STATISTICS
        if syntax.called(call) in _TAKING_TABLES or module:
            found += call.args[: 2 if syntax.called(call) in _TAKING_TABLES else 1]
        if method and not syntax.calls(syntax.receiver(call), (*STATISTICS, *_TAKING_TABLES)):
            found.append(syntax.receiver(call))
    return [each for each in found if syntax.root(each) not in {None, *computed}]


def looked_up_by_group(
    source: Source,
    statement: Statement,
    swaps: dict[ast.expr, str],
    computed: set[str],
    encodes: bool,
    overall: str | None,
) -> dict[ast.expr, str]:
    """The further swaps that a statistic by group needs, because it no longer has every row or every group.

    With `encodes`, a group without training rows gets the value `overall`, or else the mean over the groups.
    """
    more: dict[ast.expr, str] = {}
    for call in syntax.calls(statement.node, ("transform", "apply")):
        grouped = syntax.receiver(call)
        for grouping in syntax.calls(grouped, ("groupby",)):
            key, how = syntax.argument(grouping, 0, "by"), syntax.argument(call, 0)
            if not isinstance(key, ast.Constant | ast.Name) or not isinstance(how, ast.Constant):
                raise CannotRepair("the statistic is taken by several keys, or by a function of the program")
            table = source.text(syntax.receiver(grouping))
            statistic = f"{source.text(grouped, swaps)}.agg({source.text(how)})"
            more[call] = f"{table}[{source.text(key)}].map({statistic})"
            more[call] += f".fillna({overall or statistic + '.mean()'})" if encodes else ""
    filled = [syntax.receiver(each) for each in syntax.calls(statement.node, ("fillna",))]
    for call in syntax.calls(statement.node, ("map",)) if encodes else ():
        values = syntax.argument(call, 0)
        if (
            values
            and call not in filled
            and (syntax.root(values) in computed or syntax.calls(values, STATISTICS))
        ):
            text = source.text(values, swaps)
            as_series = syntax.called(source.definition(values)) not in ("to_dict", "dict")
            typical = f"{text}.mean()" if as_series else f"sum({text}.values()) / len({text})"
            more[call] = f"{source.text(call, swaps)}.fillna({overall or typical})"
    return more


def _changes_a_table(statement: Statement, tables: set[str]) -> bool:
    changed = syntax.changes(statement.node)
    return bool(changed & tables or changed - syntax.binds(statement.node))


def _is_a_statistic(statement: Statement, tables: set[str]) -> bool:
    """Whether a statement assigns a statistic of these tables, or a number that is computed from other numbers."""
    if not syntax.assigned(statement.node) or _changes_a_table(statement, tables):
        return False
    arithmetic = isinstance(getattr(statement.node, "value", None), ast.BinOp)
    return arithmetic or any(syntax.root(each) in tables for each in statistics_inputs(statement, set()))
