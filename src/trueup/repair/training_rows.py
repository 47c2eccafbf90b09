"""Edits that make the training rows of a split available to a statement above that split."""

import ast
from operator import eq
from pathlib import PurePath

from trueup.repair import syntax
from trueup.repair.draft import Draft
from trueup.repair.faults import Fault, Split
from trueup.repair.learning_statements import (
    FITTING,
    statistics_inputs,
)
from trueup.repair.source import Source, Statement, parameters, swaps_for
from trueup.repair.syntax import CannotRepair, literal
from trueup.repair.values import usable_at

_ROWS_FIRST = "These are the training rows of the split {}. Keep the arguments of the two calls the same."


def split_first(draft: Draft, split: Split, step: Statement) -> None:
    """Move a split above a statement if it is below it. The statements between them must not matter to the split."""
    source, call = draft.source, split.call
    step = step.outermost(split.statement)
    if not step.beside(split.statement):
        raise CannotRepair("the step and the split are in different functions")
    if split.statement.order < step.order:
        return
    passed = [step, *source.between(step, split.statement)]
    needed = set().union(*map(syntax.reads, (*call.args, *call.keywords)))
    made = syntax.changes(split.statement.node)
    if step.parent is not split.statement.parent or any(
        syntax.changes(each.node) & (needed | made | syntax.reads(call.func))
        or syntax.reads(each.node) & made
        for each in passed
    ):
        raise CannotRepair("the split cannot be moved above the step")
    draft.move_before(
        split.statement, step, "Split first, so that the next step can leave the test rows out."
    )


def training_swaps(source: Source, split: Split, node: ast.expr) -> dict[ast.expr, str]:
    """The swaps that turn an expression on all rows into the same one on the training part of a split."""
    if swaps := swaps_for([node], {ast.unparse(part.whole): part.train for part in split.parts}):
        return swaps
    table = syntax.root(node)
    if table is None or split.features.form.kind != "frame":
        raise CannotRepair("the step's table is not one that is split")
    return swaps_for([node], {table: f"{table}.loc[{split.features.train}.index]"})


def training_rows_statement(source: Source, split: Split, step: Statement | None = None) -> Statement | None:
    """The statement that an earlier edit added to find a split's training rows, beside it or `step`. Else None."""
    if step is not None and not step.beside(split.statement):
        beside = (each for each in source.statements if each.beside(step))
        return next((each for each in beside if _finds_training_rows(source, each)), None)
    above = [each for each in source.statements[: split.statement.order] if each.beside(split.statement)]
    last = next((each for each in above[::-1] if syntax.calls(each.node, ("train_test_split",))), None)
    if last is None or not _finds_training_rows(source, last):
        return None
    call = syntax.calls(last.node, ("train_test_split",))[0]
    sizes = (
        {
            each.arg: ast.unparse(source.definition(each.value))
            for each in one.keywords
            if each.arg != "stratify"
        }
        for one in (call, split.call)
    )
    return last if eq(*sizes) else None


def require_all_rows(source: Source, statement: Statement) -> None:
    read = (source.last_change(name, statement) for name in syntax.reads(statement.node))
    if any(each and _finds_training_rows(source, each) for each in read):
        raise CannotRepair("the step already learns from the training rows of an earlier split")


def define_training_rows(draft: Draft, fault: Fault, split: Split, first: Statement) -> str:
    """Define, above `first`, the positions of the split's training rows. Returns the variable that holds them."""
    source = draft.source
    earlier = training_rows_statement(source, split, first)
    name = ast.unparse(syntax.assigned(earlier.node)[0]) if earlier else draft.fresh("train_rows")
    if earlier and earlier.order < first.order:
        return name
    options = {each.arg: each.value for each in split.call.keywords}
    if not split.repeatable:  # Neither None nor a generator gives the same split twice.
        options.pop("random_state", None)
    arguments = [
        f"{keyword}={_early(draft, fault, keyword, value, first)}" for keyword, value in options.items()
    ]
    if not split.repeatable:
        arguments.append("random_state=0")
    if earlier:
        draft.remove(earlier)
    elif not split.repeatable:
        draft.set_keyword(split.call, "random_state", "0")
        why = "The seed makes this split the same as the one that chose the training rows."
        draft.explain(split.statement, why)
    function = draft.imported(first, "sklearn.model_selection", "train_test_split")
    rows = f"range(len({table_at(source, fault, first)}))"
    draft.insert_before(
        first,
        _ROWS_FIRST.format(_seen_from(first, split.statement)),
        f"{name}, _ = {function}({', '.join([rows, *arguments])})",
    )
    return name


def table_at(source: Source, fault: Fault, first: Statement) -> str:
    """A variable that holds all the rows above the statement `first`, which is or calls the fault's step."""
    statement = source.at(fault.cause.place)
    fitted = [each.args[0] for each in syntax.calls(statement.node, FITTING) if each.args]
    nodes: list[ast.expr] = [*map(syntax.unconverted, fitted), *statistics_inputs(statement, set())]
    nodes += map(syntax.receiver, syntax.calls(statement.node, ("assign",)))
    user = statement if statement.beside(first) else source.at(fault.cause.place.caller)
    for call in syntax.own_nodes(user.node):
        nodes += [call, *call.args] if isinstance(call, ast.Call) else []
    for name in filter(None, map(syntax.root, nodes)):
        defined = source.last_change(name, first)
        is_parameter = first.scope is not None and name in parameters(first.scope)
        if (
            is_parameter
            or syntax.is_attribute(name)
            or (defined is not None and isinstance(defined.node, ast.Assign | ast.Expr))
        ):
            return name
    raise CannotRepair("the table that the step learns from was not found")


def _seen_from(reader: Statement, split: Statement) -> str:
    """Words that tell the reader of one statement where a split is."""
    if split.beside(reader):
        return "below"
    if split.scope is not None:
        return f"in `{getattr(split.scope.node, 'name', '')}`"
    return "below" if split.unit[0] == reader.unit[0] else f"in {PurePath(split.unit[0]).name}"


def _finds_training_rows(source: Source, statement: Statement) -> bool:
    splits = syntax.calls(statement.node, ("train_test_split",))
    return source.is_added(statement) and any(syntax.calls(each, ("range",)) for each in splits)


def _early(draft: Draft, fault: Fault, keyword: str | None, value: ast.expr, first: Statement) -> str:
    """Code for an argument of the split that can run above `first`."""
    source = draft.source
    # An attribute that holds the labels may be set only later, by another method.
    later = any(map(syntax.is_attribute, syntax.reads(value))) and not source.owner(value).beside(first)
    try:
        if keyword != "stratify" or not later:
            return usable_at(draft, value, first)
    except CannotRepair:
        if keyword != "stratify":
            raise
    fits = syntax.calls(first.node, FITTING)
    if fits and (labels := syntax.argument(fits[0], 1, "y")) is not None:
        return source.text(labels)
    if fault.label is None:
        raise CannotRepair("the labels that the split is stratified by were not found")
    # The labels are a column of a table whose other columns still change.
    table, value = table_at(source, fault, first), source.definition(value)
    own = syntax.root(value) == table and source.owner(value).beside(first)
    return source.text(value) if own else f"{table}[{literal(fault.label)}]"
