"""Repairs of resampling: it is taken out where it saw the test rows, and applied to the training rows alone."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from trueup.repair import syntax
from trueup.repair.draft import Draft, without_unused
from trueup.repair.faults import (
    Fault,
    Split,
    crossed_split,
    crossed_splits,
    require_unsaved,
    rows_of,
)
from trueup.repair.source import Source, Statement, parameters, swaps_for
from trueup.repair.syntax import CannotRepair, DoesNotApply, literal
from trueup.repair.values import condition, usable_at
from trueup.tracing.judge.balance import class_counts
from trueup.tracing.lineage.graph import Resampling

SAMPLING = ("fit_resample", "fit_sample")
_WHY = "Resample only the training rows, so that the test rows stay real and unseen."
_MOVED = "The resampling that was here now comes after the split."
_TEST_STAYS = "The test rows are not resampled, so that they keep their real class balance."
# A class that grew or shrank by less than this share was not resampled.
_UNCHANGED = 0.02


@dataclass(frozen=True)
class SamplerCall:
    """A statement of the form `a, b = sampler.fit_resample(x, y)`, or a call of the program's own function like it."""

    statement: Statement
    call: ast.Call
    x: ast.expr
    y: ast.expr

    @classmethod
    def of(cls, statement: Statement) -> "SamplerCall":
        call = getattr(statement.node, "value", None)
        if not isinstance(call, ast.Call) or len(syntax.assigned(statement.node)) != 2:
            raise CannotRepair("the sampler's result is not assigned to two variables")
        return cls(statement, call, *syntax.features_and_labels(call))

    @property
    def outputs(self) -> list[ast.expr]:
        return syntax.assigned(self.statement.node)

    def undo(self, draft: Draft, why: str) -> None:
        """Edit the statement so that its outputs are the rows that it was given."""
        source, pairs = draft.source, list(zip(self.outputs, (self.x, self.y), strict=True))
        require_unsaved(source, self.statement)
        if all(syntax.same(output, given) for output, given in pairs):
            draft.remove(self.statement, why)
            return
        draft.replace(
            self.call, ", ".join(_unshared(source, source.operand(given), output) for output, given in pairs)
        )
        draft.explain(self.statement, why)

    def on(self, draft: Draft, user: Statement, x: str, y: str) -> str:
        """The same call on other data, as code for the statement `user`."""
        others = (
            each
            for each in self.call.args[2:] + [k.value for k in self.call.keywords]
            if each not in (self.x, self.y)
        )
        function = syntax.receiver(self.call) if syntax.called(self.call) in SAMPLING else self.call.func
        swaps = {each: usable_at(draft, each, user) for each in (function, *others)}
        return draft.source.text(self.call, {**swaps, self.x: x, self.y: y})


def resample_the_training_part(source: Source, fault: Fault) -> Source:
    """For a sampler that comes after the split and was given all rows: give it the training part."""
    splits, sampler = crossed_splits(source, fault), _sampler_call(source, fault)
    split = splits[0]
    if not split.statement.beside(sampler.statement) or split.statement.order > sampler.statement.order:
        raise CannotRepair("the split does not come before the sampler")
    draft = Draft(source)
    draft.swap(
        swaps_for([sampler.x, sampler.y], {ast.unparse(each.whole): each.train for each in split.parts})
    )
    draft.explain(sampler.statement, _WHY)
    return draft.apply()


def resample_after_the_split(source: Source, fault: Fault) -> Source:
    """Move the resampling to the line after each split."""
    splits, draft = crossed_splits(source, fault), Draft(source)
    for split in splits:
        x = split.features.train
        if split.labels is not None:
            y = target = split.labels.train
        elif _resampling(fault).sampler is None and fault.label in (split.features.form.names or ()):
            y, target = f"{x}[{literal(fault.label)}]", "_"
        else:
            raise CannotRepair("the labels are not a part of the split")
        line = f"{x}, {target} = {_applied(draft, fault, split.statement, x, y)}"
        draft.insert_after(split.statement, _WHY, *_if_it_was_done(draft, fault, split.statement, line))
    take_out(draft, fault, _MOVED, splits)
    return without_unused(source, draft.apply())


def draw_after_the_split(source: Source, fault: Fault) -> Source:
    """For a program that balances its classes without imbalanced-learn: draw the training rows by hand too."""
    step, in_folds = _resampling(fault), any(case.evaluation.validation for case in fault.cases)
    if step.sampler is not None or in_folds or any("imblearn" in each for each in source.texts.values()):
        raise CannotRepair("a library's sampler suits this program better")
    grew, ratio = _change(fault, step)
    if ratio < 1 - _UNCHANGED:
        raise CannotRepair("the resampling does not make the classes equal")
    splits, draft = crossed_splits(source, fault), Draft(source)
    classes, size, rows = map(draft.fresh, ("by_class", "class_size", "balanced_rows"))
    for split in splits:
        if split.labels is None and fault.label not in (split.features.form.names or ()):
            raise CannotRepair("the labels are not a part of the split")
        y = split.labels.train if split.labels else f"{split.features.train}[{literal(fault.label)}]"
        numpy, draw = (
            draft.imported(split.statement, "numpy"),
            draft.imported(split.statement, "sklearn.utils", "resample"),
        )
        each = f"{draw}(each, n_samples={size}, replace=len(each) < {size}, random_state=0)"
        taken = ", ".join(rows_of(part.train, part.form, rows) for part in split.parts)
        lines = _if_it_was_done(
            draft,
            fault,
            split.statement,
            f"{classes} = [{numpy}.flatnonzero({y} == label) for label in {numpy}.unique({y})]",
            f"{size} = {'max' if grew else 'min'}(len(each) for each in {classes})",
            f"{rows} = {numpy}.concatenate([{each} for each in {classes}])",
            f"{', '.join(part.train for part in split.parts)} = {taken}",
        )
        draft.insert_after(split.statement, _WHY, *lines)
    take_out(draft, fault, _MOVED, splits)
    return without_unused(source, draft.apply())


def pass_the_sampler_in(source: Source, fault: Fault) -> Source:
    """For a split in a function that is given resampled rows: give it the real rows and the sampler."""
    split, step = crossed_splits(source, fault)[0], _resampling(fault)
    function, draft = split.statement.scope, Draft(source)
    if function is None or split.labels is None or any(map(split.statement.beside, source.stack(step.place))):
        raise DoesNotApply
    name, (x, y) = "sampler", (split.features.train, split.labels.train)
    if name not in parameters(function):
        draft.add_parameter(function, name, "None")
        lines = f"if {name} is not None:", f"    {x}, {y} = {name}.fit_resample({x}, {y})"
        draft.insert_after(split.statement, _WHY, *lines)
    for event in filter(None, (crossed_split(case, cause, fault.history) for case, cause in fault.touched)):
        call = source.call_at(event.place.caller, getattr(function.node, "name", ""))
        draft.set_keyword(call, name, sampler_or_none(draft, fault, source.owner(call)))
    take_out(draft, fault, _MOVED)
    return without_unused(source, draft.apply())


def resample_at_the_fit(source: Source, fault: Fault) -> Source:
    """Move the resampling into the calls of `fit`. That suits any kind of split."""
    if any(case.on_training_rows for case in fault.cases):
        raise CannotRepair("there is no split")
    draft = Draft(source)
    for place in fault.fit_places():
        _resample_arguments(draft, fault, source.call_at(place, "fit"), _WHY)
    take_out(draft, fault, _MOVED)
    return without_unused(source, draft.apply())


def keep_the_test_rows(source: Source, fault: Fault) -> Source:
    draft = Draft(source)
    take_out(draft, fault, _TEST_STAYS)
    return without_unused(source, draft.apply())


def _change(fault: Fault, step: Resampling) -> tuple[bool, float]:
    """Whether a resampling made some class larger, and the ratio of the smallest class to the largest after it."""
    label = fault.cases[0].label
    if label is None:
        raise CannotRepair("the label was not seen")
    before, after = class_counts(label, step.pool), class_counts(label, step.result.origins)
    grew = any(after[name] > (1 + _UNCHANGED) * before.get(name, 0) for name in after)
    # A library's sampler takes a ratio only for two classes.
    return grew, round(min(after.values()) / max(after.values()), 2) if len(after) == 2 else 1


def random_sampler(draft: Draft, fault: Fault, step: Resampling, user: Statement) -> str:
    """Code for the library's sampler that changes the classes as a resampling by hand did."""
    grew, ratio = _change(fault, step)
    module, name = ("over", "RandomOverSampler") if grew else ("under", "RandomUnderSampler")
    strategy = f"sampling_strategy={ratio}, " if ratio < 1 - _UNCHANGED else ""
    return f"{draft.imported(user, f'imblearn.{module}_sampling', name)}({strategy}random_state=0)"


def sampler_or_none(draft: Draft, fault: Fault, user: Statement) -> str:
    """Code for the statement `user` that gives a fault's sampler, or None if the program would not have resampled."""
    source, step = draft.source, _resampling(fault)
    if step.sampler is None:
        sampler = random_sampler(draft, fault, step, user)
    else:
        sampler = usable_at(draft, syntax.receiver(source.call_at(step.place, *SAMPLING)), user)
    test = condition(draft, source.stack(step.place), user)
    return f"{sampler} if {test} else None" if test else sampler


def undo_by_hand(draft: Draft, statement: Statement, why: str) -> None:
    """Edit a resampling by hand so that it gives the rows that it started from."""
    source = draft.source
    for each in (statement, *source.dependents(statement)):
        if joins := syntax.calls(each.node, ("concat",)):
            if (whole := _common_table(source, joins[0])) is not None:
                _replace_value(draft, joins[0], whole, why)
                return
            break
    for node in syntax.own_nodes(statement.node):
        if (population := _population(node)) is not None and isinstance(node, ast.expr):
            _replace_value(draft, node, source.text(population), why)
            return
    raise CannotRepair("the resampling by hand is not a draw, or a join of the classes of one table")


def keep_for_other_models(draft: Draft, fault: Fault) -> None:
    """After a resampling is taken out, do it in the fits that got its rows with no split, such as one for export."""
    step, scored = _resampling(fault), fault.fit_places()
    for model in fault.history.models.values():
        unsplit = step.result in model.x.ancestry and model.x.side is step.result.side
        if unsplit and model.fitted.place not in scored and not model.fitted.search:
            for fit in syntax.calls(draft.source.at(model.fitted.place).node, ("fit",)):
                _resample_arguments(draft, fault, fit, "This model is still fitted on resampled rows.")


def _resampling(fault: Fault) -> Resampling:
    step = fault.subjects[0]
    assert isinstance(step, Resampling)
    return step


def _sampler_call(source: Source, fault: Fault) -> SamplerCall:
    """The sampler's statement, or the call of the function that holds it and only returns its result."""
    place = fault.cause.place
    if _resampling(fault).sampler is None:
        raise CannotRepair("the rows are resampled by hand")
    statement = source.owner(source.call_at(place, *SAMPLING))
    if place.caller is not None and _only_resamples(source, statement):
        statement = source.at(place.caller)
    return SamplerCall.of(statement)


def _only_resamples(source: Source, statement: Statement) -> bool:
    """Whether a sampler's function gives it its first two parameters unchanged, and returns its result unchanged."""
    function, call = statement.scope, syntax.calls(statement.node, SAMPLING)[0]
    if function is None:
        return False
    given = [syntax.name_of(each) for each in syntax.features_and_labels(call)]
    own = [name for name in parameters(function) if name != "self"]
    if given != own[:2] or any(source.last_change(name, statement) for name in given):
        return False
    last = [each for each in source.statements if each.scope is function][-1]
    outputs = [ast.unparse(each) for each in syntax.assigned(statement.node)]
    returned = getattr(last.node.value, "elts", ()) if isinstance(last.node, ast.Return) else ()
    return isinstance(statement.node, ast.Return) or (
        list(map(ast.unparse, returned)) == outputs and not source.changed_between(outputs, statement, last)
    )


def _done_in(source: Source, fault: Fault) -> list[Statement]:
    """The statements that were running at a resampling, down to the one that a repair takes out."""
    step = _resampling(fault)
    stack = source.stack(step.place)
    return stack if step.sampler is None else stack[: stack.index(_sampler_call(source, fault).statement) + 1]


def _if_it_was_done(draft: Draft, fault: Fault, user: Statement, *lines: str) -> list[str]:
    """These lines, under the condition that the program has for its resampling."""
    test = condition(draft, _done_in(draft.source, fault), user)
    return [f"if {test}:", *(f"    {line}" for line in lines)] if test else list(lines)


def _applied(draft: Draft, fault: Fault, user: Statement, x: str, y: str) -> str:
    """Code that resamples `x` and `y` as the fault's step did."""
    step = _resampling(fault)
    if step.sampler is None:
        return f"{random_sampler(draft, fault, step, user)}.fit_resample({x}, {y})"
    return _sampler_call(draft.source, fault).on(draft, user, x, y)


def _resample_arguments(draft: Draft, fault: Fault, fit: ast.Call, why: str) -> None:
    source, (x, y) = draft.source, syntax.features_and_labels(fit)
    if fit.args != [x, y]:
        raise CannotRepair("the model is not fitted with two plain arguments")
    resampled = _applied(draft, fault, source.owner(fit), source.text(x), source.text(y))
    if test := condition(draft, _done_in(source, fault), source.owner(fit)):
        resampled = f"({resampled} if {test} else ({source.text(x)}, {source.text(y)}))"
    others = "".join(f", {source.text(each)}" for each in fit.keywords)
    draft.replace(fit, f"{source.text(fit.func)}(*{resampled}{others})")
    draft.explain(source.owner(fit), why)


def take_out(draft: Draft, fault: Fault, why: str, splits: Sequence[Split] = ()) -> None:
    """Make the code after the resampling get the real rows."""
    source, step = draft.source, _resampling(fault)
    if step.sampler is None:
        undo_by_hand(draft, source.at(step.place), why)
    else:
        sampler = _sampler_call(source, fault)
        if splits and _split_the_inputs(draft, sampler, splits):
            return
        sampler.undo(draft, why)
    keep_for_other_models(draft, fault)


def _split_the_inputs(draft: Draft, sampler: SamplerCall, splits: Sequence[Split]) -> bool:
    """If the splits take the sampler's outputs directly, give them its inputs. Returns whether that was done."""
    source, first = draft.source, sampler.statement
    outputs = [ast.unparse(each) for each in sampler.outputs]
    names = {*outputs, *syntax.reads(sampler.x), *syntax.reads(sampler.y)}
    if not syntax.reads(sampler.call).isdisjoint(outputs) or not all(
        split.statement.beside(first)
        and not first.branches(split.statement)
        and [ast.unparse(part.whole) for part in split.parts] == outputs
        and not source.changed_between(names, first, split.statement)
        for split in splits
    ):
        return False
    inputs = dict(zip(outputs, (source.text(sampler.x), source.text(sampler.y)), strict=True))
    draft.swap(swaps_for([split.call for split in splits], inputs))
    return True


def _replace_value(draft: Draft, node: ast.expr, text: str, why: str) -> None:
    statement = draft.source.owner(node)
    targets = syntax.assigned(statement.node) if getattr(statement.node, "value", None) is node else []
    require_unsaved(draft.source, statement)
    if [ast.unparse(each) for each in targets] == [text]:
        draft.remove(statement, why)
    else:
        draft.replace(node, _unshared(draft.source, text, targets[0]) if targets else text)
        draft.explain(statement, why)


def _unshared(source: Source, table: str, target: ast.expr) -> str:
    """Code that gives a table to `target`. It is a copy if later code would otherwise change both through one name."""
    statement, name = source.owner(target), syntax.name_of(target)
    changed = name != table and any(source.changed_in_place(each, statement) for each in (name, table))
    return f"{table}.copy()" if changed else table


def _population(node: ast.AST) -> ast.expr | None:
    """What a draw takes its rows from, or None if the node is not a draw."""
    if isinstance(node, ast.Call) and syntax.called(node) == "sample":
        rows = syntax.receiver(node)
        return (
            syntax.receiver(rows) if isinstance(rows, ast.Call) and syntax.called(rows) == "groupby" else rows
        )
    if isinstance(node, ast.Call) and syntax.called(node) in ("resample", "choice") and node.args:
        return node.args[0] if syntax.called(node) == "choice" or len(node.args) == 1 else None
    return None


def _common_table(source: Source, join: ast.Call) -> str | None:
    """The variable of the one table whose rows all the parts of a `concat` were taken from, or None."""
    parts = syntax.argument(join, 0, "objs")
    parts = source.definition(parts) if parts else None
    if not isinstance(parts, ast.List | ast.Tuple):
        return None
    tables = [_taken_from(source, each) for each in parts.elts]
    if any(not syntax.name_of(each) or not syntax.same(each, tables[0]) for each in tables):
        return None
    name, first = (
        ast.unparse(tables[0]),
        min((source.owner(each) for each in tables), key=lambda each: each.order),
    )
    return None if source.changed_between([name], first, source.owner(join)) else name


def _taken_from(source: Source, node: ast.expr) -> ast.expr:
    """Follow draws, slices and variables back to the table that a condition picked these rows from."""
    if (population := _population(node)) is not None:
        return _taken_from(source, population)
    if isinstance(node, ast.Subscript):
        by_label = isinstance(node.value, ast.Attribute) and node.value.attr in ("loc", "iloc")
        table = node.value.value if by_label and isinstance(node.value, ast.Attribute) else node.value
        if isinstance(node.slice, ast.Slice):
            return _taken_from(source, table)
        return table if isinstance(source.definition(node.slice), ast.Compare) else node
    if isinstance(node, ast.Call) and syntax.called(node) in ("head", "copy", "reset_index", "query"):
        rows = syntax.receiver(node)
        return rows if syntax.called(node) == "query" else _taken_from(source, rows)
    if (value := source.definition(node)) is not node and (table := _taken_from(source, value)) is not value:
        return table
    return node
