"""Code that gives a statement the value of an expression from another line, function or file."""

import ast
import builtins
from collections.abc import Sequence

from trueup.repair import syntax
from trueup.repair.draft import Draft
from trueup.repair.source import Source, Statement, parameters
from trueup.repair.syntax import CannotRepair


def usable_at(draft: Draft, node: ast.expr, user: Statement) -> str:
    """Code that gives the statement `user` the value of an expression from elsewhere.

    A variable that has another value there, or none, is replaced by its definition, by the argument that its function
    was given, or by a new import.
    """
    source, read, swaps = draft.source, syntax.reads(node), {}
    for each in ast.walk(node):
        name = syntax.name_of(each)
        if name in read and isinstance(each, ast.expr) and not _is_the_same(source, each, user):
            if imported := _imported(draft, each, user):
                swaps[each] = imported
                continue
            value = _origin(source, each)
            text = usable_at(draft, value, user)
            plain = (
                each is node or isinstance(value, ast.Constant) or source.operand(value) == source.text(value)
            )
            swaps[each] = text if plain else f"({text})"
    return source.text(node, swaps)


def condition(draft: Draft, stack: Sequence[Statement], user: Statement) -> str | None:
    """Code for the statement `user` that is true if the branches around these statements were taken, or None."""
    branches = [branch for statement in stack for branch in statement.branches(user)]
    tests = [(usable_at(draft, node.test, user), taken) for node, taken in branches]
    if len(tests) == 1 and tests[0][1]:
        return tests[0][0]
    return " and ".join(f"({test})" if taken else f"not ({test})" for test, taken in tests) or None


def require_unconditional(step: Statement, *users: Statement) -> None:
    if any(map(step.branches, users)):
        raise CannotRepair("the step is done only under a condition, which it would lose")


def given_to(function: Statement, call: ast.Call, name: str) -> ast.expr | None:
    """The argument or default that one of a function's parameters has in a call. None if that cannot be seen."""
    assert isinstance(function.node, syntax.FUNCTIONS)
    signature = function.node.args
    positional = [
        each.arg for each in (*signature.posonlyargs, *signature.args) if each.arg not in ("self", "cls")
    ]
    given = syntax.argument(call, positional.index(name) if name in positional else None, name)
    unpacks = any(isinstance(each, ast.Starred) for each in call.args) or any(
        not each.arg for each in call.keywords
    )
    defaults = {
        **dict(zip(positional[::-1], signature.defaults[::-1], strict=False)),
        **{each.arg: value for each, value in zip(signature.kwonlyargs, signature.kw_defaults, strict=True)},
    }
    return given if given is not None or unpacks else defaults.get(name)


def _is_the_same(source: Source, variable: ast.expr, user: Statement) -> bool:
    """Whether a variable has the same value at the statement `user`."""
    name, owner = ast.unparse(variable), source.owner(variable)
    if syntax.is_attribute(name) and owner.scope and user.scope and owner.scope is not user.scope:
        return owner.scope.parent is user.scope.parent
    defined = source.last_change(name, owner)
    if defined is not source.last_change(name, user):
        return False
    is_parameter = owner.scope is not None and name in parameters(owner.scope)
    return defined is not None or owner.beside(user) or (hasattr(builtins, name) and not is_parameter)


def _imported(draft: Draft, variable: ast.expr, user: Statement) -> str | None:
    """For a variable that was imported: the name that the same thing has at `user`. Otherwise None."""
    name = ast.unparse(variable)
    defined = draft.source.last_change(name, draft.source.owner(variable))
    node = defined.node if defined else None
    for each in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
        if (each.asname or each.name) != name:
            continue
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            return draft.imported(user, node.module, each.name)
        if isinstance(node, ast.Import):
            return draft.imported(user, each.name)
    return None


def _origin(source: Source, variable: ast.expr) -> ast.expr:
    """The one expression that a variable has its value from."""
    name, owner = ast.unparse(variable), source.owner(variable)
    defined = source.last_change(name, owner)
    values: list[ast.expr | None] = []
    if defined is None and owner.scope is not None and name in parameters(owner.scope):
        values = [given_to(owner.scope, call, name) for call in source.calls_of(owner.scope)]
    elif defined is not None and not defined.branches(owner):
        values = [_returned(source, defined, name) or syntax.value_of(defined.node, name)]
    if not values or values[0] is None or not all(each and syntax.same(each, values[0]) for each in values):
        raise CannotRepair(f"`{name}` has another value where the step must go")
    return values[0]


def _returned(source: Source, assignment: Statement, name: str) -> ast.expr | None:
    """For `a, b = f()` with a function of the program: what its only `return` has for this variable. Else None."""
    names, call = (
        [syntax.name_of(each) for each in syntax.assigned(assignment.node)],
        getattr(assignment.node, "value", None),
    )
    returns = [
        each.node.value
        for each in source.statements
        if isinstance(each.node, ast.Return)
        and each.scope
        and call in source.calls_of(each.scope, assignment)
    ]
    if len(returns) != 1 or not isinstance(returns[0], ast.Tuple) or len(returns[0].elts) != len(names):
        return None
    return returns[0].elts[names.index(name)] if name in names else None
