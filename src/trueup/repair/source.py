"""A program's text at one stage of its repair: its statements, and where its earlier lines are now."""

import ast
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

from trueup.repair import syntax
from trueup.repair.syntax import CannotRepair
from trueup.tracing.events import Place

# A file's name, and the number of a code cell if it is a notebook.
Unit = tuple[str, int | None]
LineMap = Mapping[tuple[Unit, int], tuple[Unit, int]]

_TIMED = re.compile(r"(?m)^([ \t]*)%time ")
_MAGIC = re.compile(r"(?m)^([ \t]*)(?:[%!](?!=)|pip install ).*$|^([ \t]*)[\w.]+\?+[ \t]*$")
_SHELL_VALUE = re.compile(r"(?m)^([\w \t,]+=[ \t]*)[%!].*$")


def split_lines(text: str) -> list[str]:
    """The lines of a text with their endings. Unlike `splitlines`, it counts them as Python's parser does."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


@dataclass(frozen=True, eq=False)
class Statement:
    """One statement. `order` counts through its file, and `parent` is the statement whose body it is in."""

    unit: Unit
    node: ast.stmt
    parent: "Statement | None"
    order: int

    @property
    def scope(self) -> "Statement | None":
        """The function that it is in, or None at the top of the file."""
        return next((each for each in self.parents if isinstance(each.node, syntax.FUNCTIONS)), None)

    @property
    def parents(self) -> list["Statement"]:
        return [self.parent, *self.parent.parents] if self.parent else []

    def branches(self, other: "Statement") -> list[tuple[ast.If, bool]]:
        """Each `if` around this statement and not around `other`, with whether its test must be true to get here."""

        def around(statement: Statement) -> list[tuple[ast.If, bool]]:
            pairs = pairwise([statement, *statement.parents])
            return [(o.node, inner.node in o.node.body) for inner, o in pairs if isinstance(o.node, ast.If)]

        own = (each for each in around(self)[::-1] if each not in around(other))
        return [each for each in own if "__name__" not in syntax.reads(each[0].test)]

    def beside(self, other: "Statement") -> bool:
        """Whether both see the same variables."""
        return self.unit[0] == other.unit[0] and self.scope is other.scope

    def outermost(self, other: "Statement") -> "Statement":
        """This statement, or the outermost loop or branch around it that does not hold `other` too."""
        around = [self, *self.parents]
        around = around[: around.index(self.scope)] if self.scope else around
        return [each for each in around if each is self or each not in other.parents][-1]


@dataclass(frozen=True)
class Source:
    """The text of each file and cell.

    `since_start` says where each line of the user's own text is now, and `since_run` where each line of the last run
    is. A line that was removed is in neither.
    """

    texts: Mapping[Unit, str]
    since_start: LineMap
    since_run: LineMap

    @classmethod
    def of(cls, texts: Mapping[Unit, str]) -> "Source":
        lines = [(unit, n) for unit, text in texts.items() for n in range(1, len(split_lines(text)) + 1)]
        unmoved = dict(zip(lines, lines, strict=True))
        return cls(texts, unmoved, unmoved)

    def as_run(self) -> "Source":
        """The same text, for the places of a run of this text."""
        return replace(self, since_run=Source.of(self.texts).since_run)

    @cached_property
    def statements(self) -> list[Statement]:
        found: list[Statement] = []

        def add(unit: Unit, node: ast.AST, parent: Statement | None) -> None:
            if isinstance(node, ast.stmt):
                found.append(parent := Statement(unit, node, parent, len(found)))
            for child in ast.iter_child_nodes(node):
                if not isinstance(child, ast.expr):
                    add(unit, child, parent)

        for unit, text in self.texts.items():
            for node in _parsed(text, notebook=unit[1] is not None):
                add(unit, node, None)
        return found

    @cached_property
    def _owners(self) -> dict[ast.AST, Statement]:
        return {node: each for each in self.statements for node in syntax.own_nodes(each.node)}

    def owner(self, node: ast.AST) -> Statement:
        return self._owners[node]

    def at(self, place: Place | None) -> Statement:
        """The statement that was at a place of the last run."""
        now = self.since_run.get(((place.file, place.cell), place.line or 0)) if place else None
        holding = [
            each
            for each in self.statements
            if now and each.unit == now[0] and each.node.lineno <= now[1] <= (each.node.end_lineno or 0)
        ]
        if not holding:
            raise CannotRepair("its line could not be found in the program's text")
        return holding[-1]

    def call_at(self, place: Place | None, *names: str) -> ast.Call:
        """The call of one of these functions or methods in the statement at a place."""
        found = syntax.calls(self.at(place).node, names)
        if len(found) != 1:
            raise CannotRepair(f"its statement does not have exactly one call of `{names[0]}`")
        return found[0]

    def is_added(self, statement: Statement) -> bool:
        """Whether a repair wrote this statement."""
        return (statement.unit, statement.node.lineno) not in self.since_start.values()

    def span(self, node: ast.stmt | ast.expr | ast.keyword | ast.arg) -> tuple[int, int]:
        """The positions of a node's first character and of the one after its last, in the text of its unit."""
        lines = split_lines(self.texts[self.owner(node).unit])
        starts = [0, *accumulate(map(len, lines))]
        ends = ((node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset))
        start, end = (
            starts[line - 1] + len(lines[line - 1].encode()[:column].decode()) for line, column in ends
        )
        return start, end

    def text(
        self, node: ast.stmt | ast.expr | ast.keyword, swaps: Mapping[ast.expr, str] | None = None
    ) -> str:
        """A node as its author wrote it, with other text for the nodes in `swaps`. An outer swap hides inner ones."""
        whole, (position, end) = self.texts[self.owner(node).unit], self.span(node)
        parts = []
        inside = sorted(
            ((*self.span(each), new) for each, new in (swaps or {}).items()), key=lambda s: (s[0], -s[1])
        )
        for start, stop, new in inside:
            if position <= start and stop <= end:
                parts += [whole[position:start], new]
                position = stop
        return "".join([*parts, whole[position:end]])

    def operand(self, node: ast.expr) -> str:
        """An expression's text, in brackets if it needs them before a dot or an index."""
        simple = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
        return self.text(node) if simple else f"({self.text(node)})"

    def between(self, first: Statement, last: Statement) -> list[Statement]:
        """The statements after `first` and before `last` that see the variables of `first`."""
        return [each for each in self.statements[first.order + 1 : last.order] if each.beside(first)]

    def changed_between(self, names: Collection[str], first: Statement, last: Statement) -> bool:
        return any(not syntax.changes(each.node).isdisjoint(names) for each in self.between(first, last))

    def last_change(self, name: str | None, before: Statement) -> Statement | None:
        """The last statement above `before` that changes a variable, in its function or else at the top of the file."""
        above = [
            each
            for each in self.statements[: before.order][::-1]
            if each.unit[0] == before.unit[0] and name in syntax.changes(each.node)
        ]
        own = next((each for each in above if each.beside(before)), None)
        if own is not None or before.scope is None or name in parameters(before.scope):
            return own
        return next((each for each in above if each.scope is None), None)

    def definition(self, node: ast.expr) -> ast.expr:
        """The expression that a variable was last given, or `node` itself if there is no such expression."""
        name = syntax.name_of(node)
        statement = self.last_change(name, self.owner(node)) if name else None
        return (syntax.value_of(statement.node, name) if statement and name else None) or node

    def calls_of(self, function: Statement, within: Statement | None = None) -> list[ast.Call]:
        """The calls that name a function, in one statement or in all."""
        name = getattr(function.node, "name", "")
        if name == "__init__" and function.parent:
            name = getattr(function.parent.node, "name", "")
        return [
            call
            for each in ([within] if within else self.statements)
            for call in syntax.calls(each.node, [name])
        ]

    def stack(self, place: Place) -> list[Statement]:
        """The statements that were running at a place of the last run, from the outermost."""
        caller = place.caller
        outer = self.stack(caller) if caller and (caller.file, caller.cell) in self.texts else []
        return outer if self.at(place) in outer[-1:] else [*outer, self.at(place)]

    def readers(self, name: str, after: Statement) -> list[Statement]:
        """The statements that may read the value which a variable has after the statement `after`."""
        found, live = [], True
        for each in self.statements:
            if syntax.is_attribute(name) and not each.beside(after):  # Any code can get at an attribute.
                nodes = filter(syntax.is_read, syntax.own_nodes(each.node))
                found += [each] if any(f"self.{getattr(one, 'attr', '')}" == name for one in nodes) else []
            elif each.beside(after) and each.order > after.order and live:
                found += [each] if name in syntax.reads(each.node) else []
                live = not (name in syntax.binds(each.node) and each.parent in (None, *after.parents))
            elif each.scope and not each.beside(after) and each.unit[0] == after.unit[0] and not after.scope:
                found += [each] if name in syntax.reads(each.node) - self._locals(each.scope) else []
        return found

    def dependents(self, first: Statement, stop_at: Collection[str] = ()) -> Iterator[Statement]:
        """Yield the later statements that use what `first` computes, but not by way of the variables `stop_at`."""
        body = [each for each in self.statements if each is first or first in each.parents]
        names = set().union(*(syntax.changes(each.node) | syntax.fitted(each.node) for each in body)) - set(
            stop_at
        )
        for each in self.statements[body[-1].order + 1 :]:
            if each.beside(first) and names & syntax.reads(each.node):
                names |= (syntax.changes(each.node) | syntax.fitted(each.node)) - set(stop_at)
                yield each
            elif each.beside(first) and all(
                isinstance(outer.node, ast.For) for outer in each.parents if outer not in first.parents
            ):
                names -= syntax.binds(each.node)

    def changed_in_place(self, name: str | None, after: Statement) -> bool:
        """Whether later code changes the object that a variable holds after the statement `after`."""
        later = self.readers(name, after) if name else []
        return any(name in syntax.changes(each.node) - syntax.binds(each.node) for each in later)

    def _locals(self, function: Statement) -> set[str]:
        bound = (syntax.binds(each.node) for each in self.statements if each.scope is function)
        return set(parameters(function)).union(*bound)


def parameters(function: Statement) -> list[str]:
    assert isinstance(function.node, syntax.FUNCTIONS)
    signature = function.node.args
    return [each.arg for each in (*signature.posonlyargs, *signature.args, *signature.kwonlyargs)]


def swaps_for(nodes: Iterable[ast.AST], texts: Mapping[str, str]) -> dict[ast.expr, str]:
    """New text for each expression that is read within `nodes`, and whose plain form is a key of `texts`."""
    inner = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.expr))
    return {
        each: texts[plain]
        for each in inner
        if (plain := ast.unparse(each)) in texts and not isinstance(getattr(each, "ctx", None), ast.Store)
    }


def _parsed(text: str, notebook: bool) -> list[ast.stmt]:
    """The statements of a text. A cell's magics count as `pass`, and a cell may be indented as a whole."""
    masked = _SHELL_VALUE.sub(r"\g<1>0", _MAGIC.sub(r"\1\2pass", _TIMED.sub(r"\g<1>0;    ", text)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for attempt in (text, masked) if notebook else (text,):
            for opening in ("", "if 1:\n") if notebook else ("",):
                try:
                    tree = ast.parse(opening + attempt)
                except (SyntaxError, ValueError, RecursionError):
                    continue
                body = ast.increment_lineno(tree, -opening.count("\n")).body
                return [*body[0].body, *body[1:]] if opening and isinstance(body[0], ast.If) else body
    return []
