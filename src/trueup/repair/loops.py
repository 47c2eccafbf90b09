"""Repairs of a loop over several tables, some of them resampled: each table is listed with its sampler instead."""

import ast
from collections.abc import Iterator

from trueup.repair import syntax
from trueup.repair.draft import Draft, without_unused
from trueup.repair.faults import Fault, crossed_splits
from trueup.repair.pipelines import Step, only, site_of, wrap
from trueup.repair.resampling import SAMPLING, sampler_or_none, take_out
from trueup.repair.source import Source, Statement
from trueup.repair.syntax import CannotRepair, DoesNotApply
from trueup.tracing.lineage.graph import Resampling

_SAMPLER = "table_sampler"
_LISTED = "Each table is listed with its sampler, which must see only training rows."
_MOVED = "The resampling that was here is now done in the loop, on the training rows."


def sample_after_each_tables_split(source: Source, fault: Fault) -> Source:
    split, draft = crossed_splits(source, fault)[0], Draft(source)
    if split.labels is None:
        raise DoesNotApply
    if _list_the_sampler(draft, fault, split.features.whole):
        x, y = split.features.train, split.labels.train
        lines = f"if {_SAMPLER} is not None:", f"    {x}, {y} = {_SAMPLER}.fit_resample({x}, {y})"
        draft.insert_after(
            split.statement, "Resample only the training rows, so that the test rows stay unseen.", *lines
        )
    return without_unused(source, draft.apply())


def sample_in_each_tables_folds(source: Source, fault: Fault) -> Source:
    evaluation, draft = fault.cases[0].evaluation, Draft(source)
    samplers = [each for each in fault.subjects if isinstance(each, Resampling)]
    if evaluation.validation is None or not samplers:
        raise DoesNotApply
    site = site_of(source, evaluation.validation, evaluation.searched)
    if _list_the_sampler(draft, only(fault, samplers[0]), site.x):
        site.steps.append(Step(_SAMPLER, samples=True))
        wrap(draft, site, done_outside=False)
    return without_unused(source, draft.apply())


def _list_the_sampler(draft: Draft, fault: Fault, table: ast.expr) -> bool:
    """Put a fault's sampler beside its table in the loop that `table` comes from.

    Returns whether it is the loop's first, so that the loop's body does not use the samplers yet.
    """
    source, step = draft.source, draft.source.at(fault.cause.place)
    loop, target, entries = _loop_over(source, table)
    sampling = syntax.calls(step.node, SAMPLING)
    made = set().union(
        *(syntax.changes(each.node) for each in (step, *source.dependents(step)) if each.order < loop.order)
    )
    own: list[ast.expr] = [each for each in entries if each in sampling] or [
        each for each in entries if not isinstance(each, ast.Call) and syntax.reads(each) & made
    ]
    if not own:
        raise DoesNotApply
    first = syntax.name_of(target.elts[-1]) != _SAMPLER
    if first:
        draft.append(target.elts[-1], f", {_SAMPLER}")
        draft.explain(source.owner(entries[0]), _LISTED)
    for each in entries:
        if isinstance(each, ast.Call) and syntax.called(each) in SAMPLING:
            parts = (*syntax.features_and_labels(each), syntax.receiver(each))
            draft.replace(each, f"({', '.join(map(source.text, parts))})")
        elif isinstance(each, ast.Tuple | ast.List):
            sampler = sampler_or_none(draft, fault, source.owner(each)) if each in own else "None"
            if first:
                draft.append(each.elts[-1], f", {sampler}")
            elif each in own:
                draft.replace(each.elts[-1], sampler)
        else:
            raise CannotRepair("the loop's tables are not written out one by one")
    if not isinstance(own[0], ast.Call):
        take_out(draft, fault, _MOVED)
    return first


def _loop_over(source: Source, table: ast.expr) -> tuple[Statement, ast.Tuple, list[ast.expr]]:
    """The loop that gives a variable its tables, the tuple of its target with that variable, and what that unpacks."""
    name = syntax.name_of(table)
    loop = source.last_change(name, source.owner(table)) if name else None
    if loop is None or not isinstance(loop.node, ast.For):
        # The features may be taken from the loop's table first.
        value = source.definition(table)
        taken_from = (each for each in ast.walk(value) if syntax.name_of(each) == syntax.root(value))
        if value is table or not isinstance(whole := next(taken_from, None), ast.expr):
            raise DoesNotApply
        return _loop_over(source, whole)
    over, target = loop.node.iter, loop.node.target
    if isinstance(over, ast.Call) and syntax.called(over) in ("items", "values"):
        target = (
            target.elts[-1] if syntax.called(over) == "items" and isinstance(target, ast.Tuple) else target
        )
        over = syntax.receiver(over)
    written = source.definition(over)
    entries = written.values if isinstance(written, ast.Dict) else getattr(written, "elts", [])
    for inner, unpacked in _tuples(target, entries):
        if unpacked and name in map(syntax.name_of, inner.elts):
            return loop, inner, unpacked
    raise CannotRepair("the loop's tables are not written out one by one")


def _tuples(target: ast.expr, entries: list[ast.expr]) -> Iterator[tuple[ast.Tuple, list[ast.expr]]]:
    """Yield each tuple within a loop's target, with the part of each entry that it unpacks."""
    if isinstance(target, ast.Tuple):
        yield target, entries
        written = [getattr(each, "elts", []) for each in entries]
        if all(len(each) == len(target.elts) for each in written):
            for position, inner in enumerate(target.elts):
                yield from _tuples(inner, [each[position] for each in written])
