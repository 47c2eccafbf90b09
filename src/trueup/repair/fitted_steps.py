"""Repairs of scaling, filling, selection and encoding that learnt from the test rows of a split."""

import ast
import re
from collections.abc import Callable, Sequence

import numpy as np

from trueup.repair import syntax
from trueup.repair.draft import Draft, without_unused
from trueup.repair.faults import VALIDATING, Fault, Split, crossed_splits, require_unsaved, rows_of
from trueup.repair.learning_statements import (
    FITTING,
    STATISTICS,
    learning_statements,
    looked_up_by_group,
    statistics_inputs,
)
from trueup.repair.source import Source, Statement, swaps_for
from trueup.repair.syntax import CannotRepair, DoesNotApply, NeedsTheAuthor, literal
from trueup.repair.training_rows import (
    define_training_rows,
    require_all_rows,
    split_first,
    table_at,
    training_swaps,
)
from trueup.repair.values import require_unconditional, usable_at
from trueup.tracing.by_hand import Fill, GroupFill, GroupMean
from trueup.tracing.events import Form
from trueup.tracing.judge.causes import fills_by_label
from trueup.tracing.judge.kinds import ENCODED, SELECTED
from trueup.tracing.lineage.graph import FittedStep, Variable, upstream

SCALING_FUNCTIONS = {
    "scale": "StandardScaler",
    "minmax_scale": "MinMaxScaler",
    "maxabs_scale": "MaxAbsScaler",
    "robust_scale": "RobustScaler",
}
_WHY = "Learn this from the training rows alone, so that the test rows stay unseen."
_NEEDS_THE_LABEL = "the step needs each row's own label, which a new row does not have"
_MOVED = "The step that was here now comes after the split."

# Takes an expression with all rows and its form, if known, and returns the swaps that leave only the training rows.
_Restrict = Callable[[ast.expr, Form | None], dict[ast.expr, str]]


def fit_on_the_training_part(source: Source, fault: Fault) -> Source:
    """For a step whose result the split does not need: split first, and give the step the training part."""
    _require_no_fill_by_label(fault)
    statement, split = source.at(fault.cause.place), _one_split(source, fault)
    draft = Draft(source)
    split_first(draft, split, learning_statements(source, statement)[0])
    _restrict_learning(draft, fault, statement, lambda node, _: training_swaps(source, split, node))
    return draft.apply()


def fit_after_the_split(source: Source, fault: Fault) -> Source:
    """For a transformer whose result goes straight into the split: split its input, and transform each side."""
    _require_no_fill_by_label(fault)
    source = with_estimator(source, fault)
    splits, fit = crossed_splits(source, fault), source.call_at(fault.cause.place, "fit_transform")
    statement, draft = source.owner(fit), Draft(source)
    data, targets = syntax.argument(fit, 0, "X"), syntax.assigned(statement.node)
    name, value = (
        syntax.name_of(targets[0]) if len(targets) == 1 else None,
        getattr(statement.node, "value", fit),
    )
    if data is None or name is None or syntax.unconverted(value) is not fit:
        raise CannotRepair("the step's result is not assigned to one variable")
    inputs, users = syntax.reads(data), [split.statement for split in splits]
    require_unconditional(statement, *users)
    if not all(
        syntax.name_of(split.features.whole) == name
        and split.statement.beside(statement)
        and not source.changed_between({name, *inputs}, statement, split.statement)
        for split in splits
    ):
        raise CannotRepair("the step's result does not go straight into the split")
    others = [each for each in source.readers(name, statement) if each not in users]
    shared = not all(syntax.only_shows(each.node) for each in others)
    # The estimator is fitted again after the split, and would then no longer match its first result.
    using = [
        each for estimator in syntax.fitted(statement.node) for each in source.readers(estimator, statement)
    ]
    if any(shared or each.order < min(user.order for user in users) for each in using):
        raise CannotRepair("other code uses the fitted step too")
    if name not in inputs:
        draft.swap({split.features.whole: source.text(data) for split in splits})
        if not others:
            draft.remove(statement, _MOVED)
    elif shared:
        raise CannotRepair("other code uses the step's result too")
    elif syntax.name_of(data):
        draft.remove(statement, _MOVED)
    else:
        draft.replace(value, source.text(data))
        draft.explain(statement, _MOVED)
    for split in splits:
        sides = _on_each_side(
            draft, fit, value, split, {ast.unparse(data), *filter(None, [syntax.name_of(data)])}
        )
        train, test = split.features.train, split.features.test
        draft.insert_after(
            split.statement, _WHY, *sides[:-2], f"{train} = {sides[-2]}", f"{test} = {sides[-1]}"
        )
    return without_unused(source, draft.apply())


def fit_on_the_training_rows(source: Source, fault: Fault) -> Source:
    """Leave the step where it is, and let it learn from the rows that the later split will train on."""
    return _learn_from_the_training_rows(source, fault, at_the_step=False)


def find_the_training_rows_at_the_step(source: Source, fault: Fault) -> Source:
    """For a step in another function or file than the split: find the split's training rows just above the step."""
    return _learn_from_the_training_rows(source, fault, at_the_step=True)


def _learn_from_the_training_rows(source: Source, fault: Fault, at_the_step: bool) -> Source:
    source = _with_named_table(with_estimator(source, fault), fault)
    statement, split = source.at(fault.cause.place), _one_split(source, fault)
    draft, by_label = Draft(source), _fills_by_label(fault)
    first = learning_statements(source, statement)[0]
    helper = None if at_the_step or first.beside(split.statement) else first.scope
    if helper is not None:
        call = source.call_at(fault.cause.place.caller, getattr(helper.node, "name", ""))
        first = source.owner(call)
    if first.beside(split.statement) == at_the_step or (
        not at_the_step and first.order > split.statement.order
    ):
        raise DoesNotApply
    if not by_label and not all(
        np.array_equal(step.x.origins, split.table.origins) for step in _steps(fault)
    ):
        raise CannotRepair("rows are added, removed or reordered between the step and the split")
    require_all_rows(source, first)
    first = first.outermost(split.statement)
    rows = define_training_rows(draft, fault, split, first)
    if helper is not None:  # Its other callers still learn from all the rows that they pass.
        draft.add_parameter(helper, rows, "slice(None)")
        draft.set_keyword(call, rows, rows)

    def restrict(node: ast.expr, form: Form | None) -> dict[ast.expr, str]:
        if form is not None:
            return {node: rows_of(source.operand(node), form, rows)}
        table = syntax.root(node)
        return swaps_for([node], {table: f"{table}.iloc[{rows}]"}) if table else {}

    if by_label:
        _fill_without_the_label(draft, fault, statement, first, rows)
    else:
        _restrict_learning(draft, fault, statement, restrict)
    return draft.apply()


def repeat_on_each_side(source: Source, fault: Fault) -> Source:
    """For a statement that changes some columns of a table: do it to the two sides of the split instead."""
    _require_no_fill_by_label(fault)
    statement, splits = source.at(fault.cause.place), crossed_splits(source, fault)
    tables, draft = syntax.changes(statement.node) - syntax.binds(statement.node), Draft(source)
    columns = {variable.name for variable in made_variables(fault)}
    if len(tables) != 1 or learning_statements(source, statement) != [statement] or not columns:
        raise CannotRepair("the step is not one statement that changes some columns of a table")
    (table,) = tables
    require_all_rows(source, statement)
    require_unsaved(source, statement)
    written: list[ast.expr] = [
        each
        for each in syntax.own_nodes(statement.node)
        if isinstance(each, ast.expr) and syntax.name_of(each) == table
    ]
    for split in splits:
        if statement.parent is not split.statement.parent or not columns <= set(
            split.features.form.names or ()
        ):
            raise CannotRepair("the step's columns do not reach the split")
        train, test = (dict.fromkeys(written, side) for side in (split.features.train, split.features.test))
        if fits := syntax.calls(statement.node, ("fit_transform",)):
            value = getattr(statement.node, "value", fits[0])
            *opening, ours, theirs = _on_each_side(draft, fits[0], value, split, {table})
            lines = [
                *opening,
                *(
                    source.text(statement.node, {**side, value: text})
                    for side, text in ((train, ours), (test, theirs))
                ),
            ]
        else:
            learnt = swaps_for(statistics_inputs(statement, set()), {table: split.features.train})
            lines = [source.text(statement.node, {**test, **learnt}), source.text(statement.node, {**train})]
        draft.insert_after(split.statement, _WHY, *lines)
    draft.remove(statement, _MOVED)
    return draft.apply()


def with_estimator(source: Source, fault: Fault) -> Source:
    """The source with a function such as `scale(X)` written as the estimator that does the same."""
    statement, draft = source.at(fault.cause.place), Draft(source)
    for call in syntax.calls(statement.node, SCALING_FUNCTIONS):
        if len(call.args) == 1 and not call.keywords:
            name = draft.imported(
                statement, "sklearn.preprocessing", SCALING_FUNCTIONS[syntax.called(call) or ""]
            )
            draft.replace(call.func, f"{name}().fit_transform")
    return draft.apply()


def _with_named_table(source: Source, fault: Fault) -> Source:
    """For a step within `df = read().assign(...)`: the source with the table in its variable before the `assign`."""
    statement, draft = source.at(fault.cause.place), Draft(source)
    learning = (
        each for each in syntax.calls(statement.node, ("assign",)) if any(map(_learns, each.keywords))
    )
    tables, targets = [syntax.receiver(each) for each in learning], syntax.assigned(statement.node)
    name = syntax.name_of(targets[0]) if len(targets) == 1 else None
    if name and tables and not syntax.name_of(tables[-1]):
        rest = (each for each in syntax.own_nodes(statement.node) if each not in ast.walk(tables[-1]))
        if any(syntax.name_of(each) == name and syntax.is_read(each) for each in rest):
            name = draft.fresh("table")
        text = source.text(tables[-1])
        text = f"({text})" if "\n" in text else text
        draft.insert_before(
            statement, "The table gets a name here, so that its rows can be counted.", f"{name} = {text}"
        )
        draft.replace(tables[-1], name)
    return draft.apply()


def _learns(column: ast.keyword) -> bool:
    return bool(syntax.calls(column, (*STATISTICS, *FITTING)))


def made_variables(fault: Fault) -> list[Variable]:
    """The columns that a fault's steps made, among those behind its models."""
    fed = upstream(
        each for case in fault.cases if case.evaluation.model for each in case.evaluation.model.x.variables
    )
    return [each for each in fed if each.made_by and each.made_by.learnt in fault.subjects]


def _steps(fault: Fault) -> list[FittedStep]:
    return [each for each in fault.subjects if isinstance(each, FittedStep)]


def _fills_by_label(fault: Fault) -> bool:
    label = fault.cases[0].label
    return any(fills_by_label(step, label) for step in _steps(fault))


def _require_no_fill_by_label(fault: Fault) -> None:
    if _fills_by_label(fault):
        raise CannotRepair(_NEEDS_THE_LABEL)


def _one_split(source: Source, fault: Fault) -> Split:
    """The first of the splits behind a fault. Any others must divide the rows in the same way."""
    splits = crossed_splits(source, fault)
    if len({tuple(sorted(map(ast.unparse, split.call.keywords))) for split in splits}) > 1:
        raise CannotRepair("the step comes before several different splits")
    return min(splits, key=lambda split: split.statement.order)


def _on_each_side(draft: Draft, fit: ast.Call, value: ast.expr, split: Split, tables: set[str]) -> list[str]:
    """Code for `value` on the training part and on the test part, after a line that names its estimator if need be."""
    source, estimator = draft.source, syntax.receiver(fit)
    name, opening = usable_at(draft, estimator, split.statement), []
    if not all(part.isidentifier() for part in name.split(".")):
        kind = syntax.called(source.definition(estimator)) or "step"
        name, opening = (
            (short := draft.fresh(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind).lower())),
            [f"{short} = {name}"],
        )
    train, test = (
        swaps_for([value], dict.fromkeys(tables, side))
        for side in (split.features.train, split.features.test)
    )
    if (labels := syntax.argument(fit, 1, "y")) is not None:
        if split.labels is None:
            raise CannotRepair("the labels are not a part of the split")
        train[labels] = split.labels.train
    data = syntax.argument(fit, 0, "X") or fit
    test[fit] = f"{name}.transform({source.text(data, test)})"
    return [*opening, source.text(value, {**train, estimator: name}), source.text(value, test)]


def _is_handed_on(source: Source, step: Statement) -> bool:
    """Whether what a step computes reaches a table, a model, a split or its function's caller."""
    transforms = ("transform", "fit_transform")
    takers = (*transforms, "fit", "train_test_split", *VALIDATING)
    later = list(source.dependents(step))
    return (
        any(isinstance(each.node, ast.Return) for each in (step, *later))
        or bool(syntax.calls(step.node, transforms))
        or any(syntax.calls(each.node, takers) for each in later)
    )


def _restrict_learning(draft: Draft, fault: Fault, statement: Statement, restrict: _Restrict) -> None:
    """Let a step learn from the training rows alone. It is still applied to all rows."""
    source, step = draft.source, _steps(fault)[0]
    if fault.cause.check == SELECTED and not _is_handed_on(source, statement):
        raise NeedsTheAuthor("the chosen columns are typed in, so they would stay those that all rows gave")
    if fits := syntax.calls(statement.node, FITTING):
        if len(fits) > 1 or (data := syntax.argument(fits[0], 0, "X")) is None:
            raise CannotRepair("its statement does not have exactly one call of `fit`")
        swaps = restrict(data, step.x.form)
        if (labels := syntax.argument(fits[0], 1, "y")) is not None:
            swaps |= restrict(labels, step.y.form if step.y else None)
        if syntax.called(fits[0]) == "fit_transform":
            swaps[fits[0].func] = f"{source.operand(syntax.receiver(fits[0]))}.fit"
            swaps = {fits[0]: f"{source.text(fits[0], swaps)}.transform({source.text(data)})"}
        draft.swap(swaps)
        draft.explain(statement, _WHY)
        return
    group = learning_statements(source, statement)
    tables = {syntax.root(each) for each in statistics_inputs(statement, set())}
    computed = {name for each in group for name in syntax.binds(each.node) if name not in tables}
    swaps = {}
    for each in group:
        for node in statistics_inputs(each, computed):
            swaps |= restrict(node, None)
    if not swaps:
        raise CannotRepair("the call that learns from the rows was not found in its statement")
    overall = _overall_rate(source, fault, statement, swaps)
    for each in group:
        swaps |= looked_up_by_group(source, each, swaps, computed, fault.cause.check == ENCODED, overall)
    draft.swap(swaps)
    draft.explain(min((source.owner(each) for each in swaps), key=lambda each: each.order), _WHY)


def _overall_rate(
    source: Source, fault: Fault, statement: Statement, swaps: dict[ast.expr, str]
) -> str | None:
    """For a step that takes each group's event rate: code for the rate of all training rows. Otherwise None."""
    rules = [each.made_by.rule for each in made_variables(fault) if each.made_by]
    groupings = syntax.calls(statement.node, ("groupby",))
    if (
        not groupings
        or not fault.label
        or not all(isinstance(each, GroupMean) and each.scale == 1 for each in rules)
    ):
        return None
    return f"{source.text(syntax.receiver(groupings[0]), swaps)}[{literal(fault.label)}].mean()"


def _fill_without_the_label(
    draft: Draft, fault: Fault, statement: Statement, first: Statement, rows: str
) -> None:
    """Replace a fill by class with a fill by the same statistic of all training rows."""
    source, table = draft.source, table_at(draft.source, fault, first)
    lines = []
    for variable in made_variables(fault):
        rule = variable.made_by.rule if variable.made_by else None
        if (
            not isinstance(rule, GroupFill)
            or rule.fill != Fill(rule.fill.statistic)
            or not statement.beside(first)
        ):
            raise CannotRepair(_NEEDS_THE_LABEL)
        column = f"{table}[{literal(variable.name)}]"
        statistic = "mode()[0]" if rule.fill.statistic == "mode" else f"{rule.fill.statistic}()"
        lines.append(f"{column} = {column}.fillna({column}.iloc[{rows}].{statistic})")
    if not lines:
        raise CannotRepair("the filled column was not found")
    for each in _outermost([first, *source.dependents(first, [table])], first):
        draft.remove(each)
    draft.insert_before(
        first, "Fill without the label, which a new row does not have.", *dict.fromkeys(lines)
    )


def _outermost(statements: Sequence[Statement], beside: Statement) -> list[Statement]:
    """The whole loops and branches that hold these statements, in the block of `beside`."""
    return list(dict.fromkeys(each if each is beside else each.outermost(beside) for each in statements))
