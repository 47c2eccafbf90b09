"""Repairs of steps that lie in other functions or files than their cross-validation, or under a condition.

The steps stay where they are, because other models need their result. A dictionary is passed to each of them, which
collects the estimators and the rows before the first. It is then passed to the cross-validation, which makes a pipeline
of them. Each function takes it as an optional parameter, so its other callers work as before.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from trueup.repair import syntax
from trueup.repair.draft import Draft
from trueup.repair.faults import Fault
from trueup.repair.learning_statements import FITTING
from trueup.repair.pipelines import Site, Step, site_of, wrap
from trueup.repair.resampling import SAMPLING
from trueup.repair.source import Source, Statement, swaps_for
from trueup.repair.syntax import CannotRepair, DoesNotApply
from trueup.tracing.events import Validated
from trueup.tracing.lineage.graph import FittedStep, Resampling, TableNode
from trueup.tracing.lineage.history import History

_COLLECTS = (
    "This collects the steps and the rows before them, so that cross-validation can fit them in each fold."
)
_NOTED = "Cross-validation repeats this step in each fold, and starts from the rows before it."
_UNCOLLECTED = "A caller that collected no steps gets its own rows cross-validated."
_NO_SEARCH = (
    "A search with a pipeline starts from the rows before its steps. Any other model is fitted as before."
)
_EMPTY = '{"steps": {}}'

# The statements that were running at one moment, from the outermost.
_Stack = tuple[Statement, ...]


@dataclass(frozen=True)
class _Route:
    """A cross-validation, and the steps that made its table. Each has the stack that it ran in."""

    site: Site
    stack: _Stack
    steps: tuple[_Stack, ...]

    @property
    def depth(self) -> int:
        """The position in the stacks of the innermost function that all of them ran within."""
        levels = zip(self.stack, *self.steps, strict=False)
        return next(depth for depth, level in enumerate(levels) if len(set(level)) > 1)


def hand_all_steps_to_the_folds(source: Source, fault: Fault) -> Source:
    made = (_steps_behind(case.evaluation.table, fault.history) for case in fault.cases)
    if not set(fault.subjects) <= {step for steps in made for step in steps}:
        raise DoesNotApply
    return hand_the_last_steps_to_the_folds(source, fault)


def hand_the_last_steps_to_the_folds(source: Source, fault: Fault) -> Source:
    """Repair the library's steps that directly precede each cross-validation. Those before other code are left."""
    draft, routes = Draft(source), _routes(source, fault)
    parameter = draft.fresh("in_folds")
    collectors: dict[tuple[tuple[_Stack, ...], int], str] = {}
    # For each site: the dictionary's name where the pipeline is made, and where it is fitted.
    sites: dict[tuple[Statement, Statement], tuple[Site, tuple[str, str]]] = {}
    for route in routes:
        if (route.steps, route.depth) not in collectors:
            name = draft.fresh("in_folds") if collectors else parameter
            collectors[route.steps, route.depth] = name
            _collect(draft, route, name)
        outer, user = collectors[route.steps, route.depth], route.site.user
        name = _pass_down(draft, route.stack[route.depth :], outer, parameter)
        passed_in = not user.beside(route.site.statement)
        names = (outer if passed_in else name, name)
        site, known = sites.setdefault((route.site.statement, user), (route.site, names))
        at_the_top = passed_in or route.depth == len(route.stack) - 1
        last = route.steps[-1][route.depth]
        if known != names or (at_the_top and (not user.beside(last) or user.order < last.order)):
            raise CannotRepair("the search or the cross-validation cannot be given these steps")
        site.steps += [Step("step", bool(syntax.calls(each[-1].node, SAMPLING))) for each in route.steps]
    direct = {route.site.statement for route in routes if route.depth == len(route.stack) - 1}
    own = draft.fresh("collected")
    for site, (outer, name) in sites.values():
        if site.statement in direct:
            _use(draft, site, name, name)
        elif site.user.beside(site.statement):
            draft.insert_before(
                site.user.outermost(site.statement), _UNCOLLECTED, f"{own} = {name} or {_EMPTY}"
            )
            _use(draft, site, own, own)
        else:
            draft.insert_before(site.statement, _NO_SEARCH, f"{own} = {name} or {{}}")
            _use(draft, replace(site, only_if=own), outer, own)
    return draft.apply()


def _routes(source: Source, fault: Fault) -> list[_Route]:
    """The route of each of a fault's cross-validations that has a library's step directly before it."""

    def blamed_steps(validation: Validated) -> tuple[_Stack, ...]:
        steps = _steps_behind(fault.history.models[validation.fit].x, fault.history)
        places = {each.place for each in fault.subjects}
        first = next((number for number, each in enumerate(steps) if each.place in places), len(steps))
        return tuple(tuple(source.stack(each.place)) for each in steps[first:])

    routes: dict[_Stack, _Route] = {}
    for case in fault.cases:
        validation = case.evaluation.validation
        assert validation is not None
        stack, steps = tuple(source.stack(validation.place)), blamed_steps(validation)
        if not steps or stack in routes:
            continue
        others = [*fault.history.scores, *(each.validation for each in fault.history.predictions)]
        same_line = (
            each for each in others if isinstance(each, Validated) and each.place == validation.place
        )
        if any(
            tuple(source.stack(each.place)) == stack and blamed_steps(each) != steps for each in same_line
        ):
            raise CannotRepair("the same line also cross-validates a table that did not have this step")
        if stack in steps or len({each[-1] for each in steps}) < len(steps):
            raise CannotRepair("one statement holds two of the steps, or a step and the cross-validation")
        site = site_of(source, validation, case.evaluation.searched, passed_in=True)
        routes[stack] = _Route(site, stack, steps)
    if not routes:
        raise DoesNotApply
    return list(routes.values())


def _steps_behind(table: TableNode, history: History) -> list[FittedStep | Resampling]:
    """The library's steps that made a table with no other change between or after them, from the first."""
    steps: list[FittedStep | Resampling] = []
    while True:
        for node in table.ancestry[::-1]:
            step = node.how if isinstance(node.how, Resampling) else history.transformed.get(node)
            if step and node.variables == table.variables and np.array_equal(node.ids, table.ids):
                break
        else:
            return steps
        learnt = step.sampler if isinstance(step, Resampling) else step
        if learnt is None or not np.array_equal(learnt.x.ids, node.parents[0].ids):
            return steps
        steps, table = [step, *steps], node.parents[0]


def _collect(draft: Draft, route: _Route, name: str) -> None:
    """Make the dictionary `name`, and let each step of a route enter itself and its input."""
    source, top = draft.source, route.stack[route.depth]
    draft.insert_before(route.steps[0][route.depth].outermost(top), _COLLECTS, f"{name} = {_EMPTY}")
    keys: list[str] = []
    for stack in route.steps:
        own, statement = stack[route.depth :], stack[-1]
        loops = (outer for each in own for outer in each.parents if outer not in top.parents)
        if any(isinstance(each.node, ast.For | ast.While) for each in loops):
            raise CannotRepair("the step is in a loop that the cross-validation is not in")
        calls = syntax.calls(statement.node, (*SAMPLING, *FITTING))
        if len(calls) != 1 or (x := syntax.argument(calls[0], 0, "X")) is None:
            raise CannotRepair("its statement does not have exactly one call of `fit`")
        samples = syntax.called(calls[0]) in SAMPLING
        inputs = {"X": x, "y": syntax.features_and_labels(calls[0])[1]} if samples else {"X": x}
        keys.append("sampler" if samples else "prepare")
        key = keys[-1] + f"_{keys.count(keys[-1])}" * (keys.count(keys[-1]) > 1)
        lines = [
            *(f'{name}.setdefault("{each}", {source.operand(rows)}.copy())' for each, rows in inputs.items()),
            f'{name}["steps"]["{key}"] = {source.text(syntax.receiver(calls[0]))}',
        ]
        _pass_down(draft, own, name, name)
        if len(own) > 1:
            lines = [f"if {name} is not None:", *(f"    {line}" for line in lines)]
        draft.insert_before(statement, _NOTED, *lines)


def _pass_down(draft: Draft, stack: Sequence[Statement], name: str, parameter: str) -> str:
    """Pass a variable of a stack's first statement through its calls. Returns the name that the last has for it."""
    source, holder = draft.source, stack[0]
    for caller, callee in pairwise(stack):
        function = callee.scope
        calls = source.calls_of(function, caller) if function else []
        if function is not None and len(calls) == 1:
            draft.add_parameter(function, parameter, "None")
            draft.set_keyword(calls[0], parameter, name)
            name, holder = parameter, callee
        # A function that a library calls back, such as an objective, sees the variables around its definition.
        elif callee.unit[0] != holder.unit[0] or holder.scope not in (None, *callee.parents):
            raise CannotRepair(
                "a call between the step and the cross-validation cannot be given a further argument"
            )
    return name


def _use(draft: Draft, site: Site, with_steps: str, name: str) -> None:
    """Let a cross-validation fit the steps in the dictionary `with_steps`, and start from the rows in `name`."""
    samples = any(each.samples for each in site.steps)
    steps = [Step(f'*{with_steps}["steps"].items()', samples, several=True)]
    for key, given in {"X": site.x, "y": site.y}.items():
        if key == "X" or samples:
            draft.replace(given, f'{name}.get("{key}", {draft.source.text(given)})')
    labels, source = syntax.name_of(site.y), draft.source
    # The predictions are now those of the real rows, so later code must compare them with the real labels.
    if samples and labels and syntax.calls(site.statement.node, ("cross_val_predict",)):
        for each in source.dependents(site.statement):
            if not isinstance(each.node, ast.Return) and not source.changed_between(
                [labels], site.statement, each
            ):
                real = swaps_for([each.node], {labels: f'{name}.get("y", {labels})'})
                draft.swap({node: text for node, text in real.items() if source.owner(node) is each})
    wrap(draft, replace(site, steps=steps), done_outside=True)
