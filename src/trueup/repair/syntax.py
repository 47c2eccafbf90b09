"""Questions about Python syntax trees that every repair asks."""

import ast
import json
from collections.abc import Collection, Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_CHANGING_METHODS = ("append", "extend", "insert", "pop", "update", "remove")
_CONVERSIONS = ("values", "to_numpy", "copy", "ravel", "toarray", "astype", "reset_index", "squeeze")
_WORKING = ("fit", "predict", "score", "cross_val")
_SHOWING = (
    "print", "display", "plt", "sns", "len", "type", "Counter", "DataFrame", "head", "tail", "info", "describe",
    "value_counts", "unique", "sum", "plot", "hist",
)  # fmt: skip
_CONTAINERS = ("DataFrame", "Series", "array", "asarray")
_LAYOUT = ("columns", "dtypes")
_SAVING = (
    "dump", "save", "savez", "savez_compressed", "savetxt", "save_model", "log_model", "to_csv", "to_excel",
    "to_feather", "to_hdf", "to_json", "to_parquet", "to_pickle", "to_sql",
)  # fmt: skip


class CannotRepair(Exception):
    """The code does not have a shape that this repair handles. The message is a clause that says why."""


class DoesNotApply(CannotRepair):
    """This repair is for another kind of program, so it has no reason to give."""


class NeedsTheAuthor(CannotRepair):
    """No edit can remove this fault, so no other repair is worth trying."""


def own_nodes(statement: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of a statement from the outside in, without the statements in its body."""
    pending = [statement]
    for node in pending:
        yield node
        pending += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.stmt)]


def called(node: ast.AST | None) -> str | None:
    """The last name of what a call calls, such as `fit` for `model.fit(X, y)`. None if it is no such call."""
    function = node.func if isinstance(node, ast.Call) else None
    if isinstance(function, ast.Attribute):
        return function.attr
    return function.id if isinstance(function, ast.Name) else None


def calls(statement: ast.AST, names: Collection[str]) -> list[ast.Call]:
    return [node for node in own_nodes(statement) if isinstance(node, ast.Call) and called(node) in names]


def receiver(call: ast.Call) -> ast.expr:
    """The object whose method is called."""
    if not isinstance(call.func, ast.Attribute):
        raise CannotRepair(f"`{called(call)}` is not called as a method")
    return call.func.value


def argument(call: ast.Call, position: int | None, *keywords: str) -> ast.expr | None:
    """The argument at a position or under one of these keywords, or None."""
    if any(isinstance(each, ast.Starred) for each in call.args):
        return None
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((each.value for each in call.keywords if each.arg in keywords), None)


def features_and_labels(call: ast.Call, first: int = 0) -> tuple[ast.expr, ast.expr]:
    """The arguments `X` and `y` of a call, where `X` is at the position `first`."""
    x, y = argument(call, first, "X", "x"), argument(call, first + 1, "y")
    if x is None or y is None:
        raise CannotRepair(f"the features and the labels are not separate arguments of `{called(call)}`")
    return x, y


def name_of(node: ast.AST | None) -> str | None:
    """The variable that a node is, or None. An attribute of `self` counts as a variable, such as `self.df`."""
    if isinstance(node, ast.Attribute) and name_of(node.value) == "self":
        return f"self.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def is_attribute(name: str) -> bool:
    return name.startswith("self.")


def root(node: ast.AST | None) -> str | None:
    """The variable that an expression starts from, such as `df` for `df["fee"].mean()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call) and not name_of(node):
        node = node.func if isinstance(node, ast.Call) else node.value
    return name_of(node)


def unconverted(node: ast.expr) -> ast.expr:
    """An expression without the conversions around it that keep its rows and columns, such as `.values`."""
    if isinstance(node, ast.Attribute) and node.attr in _CONVERSIONS:
        return unconverted(node.value)
    if isinstance(node, ast.Call) and called(node) in _CONTAINERS:
        inner = argument(node, 0, "data")
        return node if inner is None else unconverted(inner)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and called(node) in _CONVERSIONS:
        return unconverted(node.func.value)
    return node


def same(first: ast.AST, second: ast.AST) -> bool:
    """Whether two expressions are written alike, apart from their layout."""
    return ast.unparse(first) == ast.unparse(second)


def assigned(statement: ast.stmt) -> list[ast.expr]:
    """The targets of a plain assignment, such as `a` and `b` of `a, b = f()`. Empty for any other statement."""
    if not isinstance(statement, ast.Assign) or len(statement.targets) != 1:
        return []
    target = statement.targets[0]
    return list(target.elts) if isinstance(target, ast.Tuple | ast.List) else [target]


def value_of(statement: ast.stmt, name: str) -> ast.expr | None:
    """The expression that a plain assignment gives to this variable alone, or None."""
    names = [name_of(each) for each in assigned(statement)]
    if not isinstance(statement, ast.Assign) or name not in names:
        return None
    if name_of(statement.targets[0]):
        return statement.value
    several = statement.value
    paired = isinstance(several, ast.Tuple) and len(several.elts) == len(names)
    return several.elts[names.index(name)] if paired and isinstance(several, ast.Tuple) else None


def reads(node: ast.AST) -> set[str]:
    """The variables that a statement or expression reads, without those of its own lambdas and comprehensions."""
    if name := name_of(node):
        return {name} if is_read(node) else set()
    names = set[str]().union(
        *(reads(each) for each in ast.iter_child_nodes(node) if not isinstance(each, ast.stmt))
    )
    if isinstance(node, ast.AugAssign) and (name := name_of(node.target)):
        names.add(name)
    if isinstance(node, ast.Lambda):
        names -= {each.arg for each in node.args.args}
    return names - {name.id for name in _loop_variables(node)}


def is_read(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Load)


def reads_values(statement: ast.stmt) -> set[str]:
    """The variables that a statement reads, without those of which it only takes the columns' names or types."""
    nodes = list(own_nodes(statement))
    described = [each.value for each in nodes if isinstance(each, ast.Attribute) and each.attr in _LAYOUT]
    return reads(statement) & {name_of(each) for each in nodes if each not in described}


def binds(statement: ast.stmt) -> set[str]:
    """The variables that a statement gives a new value."""
    if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {each.asname or each.name.partition(".")[0] for each in statement.names}
    nodes = list(own_nodes(statement))
    inner = {name for each in nodes for name in _loop_variables(each)}
    return {name for each in nodes if (name := name_of(each)) and not is_read(each) and each not in inner}


def changes(statement: ast.stmt) -> set[str]:
    """The variables that a statement gives a new value or changes in place."""
    changed: set[str | None] = set(binds(statement))
    for node in own_nodes(statement):
        if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            changed.add(root(node))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            in_place = argument(node, None, "inplace")
            if called(node) in _CHANGING_METHODS or getattr(in_place, "value", None) is True:
                changed.add(root(node))
    return {name for name in changed if name is not None}


def only_shows(statement: ast.stmt) -> bool:
    """Whether a statement only prints or draws, and so fits, scores and changes nothing."""
    if not isinstance(statement, ast.Expr) or changes(statement):
        return False
    if works(statement):
        return False
    value = statement.value
    return called(value) in (None, *_SHOWING) or root(value) in _SHOWING


def works(statement: ast.stmt) -> bool:
    """Whether a statement fits, predicts or scores."""
    return any((called(node) or "").startswith(_WORKING) for node in own_nodes(statement))


def saves(statement: ast.stmt) -> bool:
    """Whether a statement writes a table or a model to a file."""
    return bool(calls(statement, _SAVING))


def fitted(statement: ast.stmt) -> set[str]:
    """The variables whose estimators a statement fits."""
    fits = calls(statement, ("fit", "fit_transform"))
    return {name for each in fits if (name := name_of(getattr(each.func, "value", None)))}


def literal(value: object) -> str:
    """Code for a column's name or a list of names."""
    return json.dumps(value, ensure_ascii=False)


def _loop_variables(node: ast.AST) -> list[ast.Name]:
    """The targets of a comprehension's loops. Empty for any other node."""
    targets = (each.target for each in getattr(node, "generators", ()))
    return [name for target in targets for name in ast.walk(target) if isinstance(name, ast.Name)]
