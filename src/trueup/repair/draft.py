"""A set of small edits to a source. All text outside the edited ranges stays as its author wrote it."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, count, pairwise

from trueup.repair import syntax
from trueup.repair.source import LineMap, Source, Statement, Unit, parameters, split_lines
from trueup.repair.syntax import CannotRepair

_USUAL_NAMES = {"pandas": "pd", "numpy": "np"}
# Edits at one position are applied in this order.
_BELOW_THE_LINE_BEFORE, _IMPORT, _ABOVE, _COMMENT, _IN_PLACE = range(5)


@dataclass(frozen=True)
class _Splice:
    """New `text` for the characters from `start` to before `end`. `moved` is a statement that the text is a copy of."""

    unit: Unit
    start: int
    end: int
    text: str
    rank: int = _IN_PLACE
    moved: Statement | None = None


class Draft:
    """Collects edits to the nodes of one source. `apply` returns the new source."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._splices: list[_Splice] = []
        self._removed: set[Statement] = set()
        self._imports: dict[tuple[str, str], Statement] = {}
        self._taken = {
            name for each in source.statements for name in syntax.binds(each.node) | syntax.reads(each.node)
        }

    def replace(self, node: ast.expr | ast.stmt | ast.keyword, text: str) -> None:
        self._add(_Splice(self.source.owner(node).unit, *self.source.span(node), text))

    def append(self, node: ast.expr, text: str) -> None:
        """Add text directly after an expression, which may itself be edited."""
        end = self.source.span(node)[1]
        self._add(_Splice(self.source.owner(node).unit, end, end, text))

    def swap(self, swaps: Mapping[ast.expr, str]) -> None:
        """Replace each of these expressions, unless it lies within another of them."""
        inner = {each for node in swaps for each in ast.walk(node) if each is not node}
        for node, text in swaps.items():
            if node not in inner:
                self.replace(node, text)

    def set_keyword(self, call: ast.Call, keyword: str, text: str) -> None:
        """Give a call this keyword argument, in place of the one that it may have."""
        if (given := syntax.argument(call, None, keyword)) is not None:
            self.replace(given, text)
            return
        end = self.source.span(call)[1] - 1
        arguments: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        last = max((self.source.span(each)[1] for each in arguments), default=end)
        unit = self.source.owner(call).unit
        comma = (
            self._comma_after(unit, max(self.source.span(each)[0] for each in arguments)) if arguments else ""
        )
        # The last argument may stand in brackets of its own.
        last += len(re.split(r"[^\s)]", self.source.texts[unit][last:end])[0].rstrip())
        self._add(_Splice(unit, last, last, f"{comma}{keyword}={text}"))

    def add_parameter(self, function: Statement, name: str, default: str) -> None:
        """Give a function a last parameter, unless it has one of this name."""
        assert isinstance(function.node, syntax.FUNCTIONS)
        signature, source = function.node.args, self.source
        if name in parameters(function):
            return
        named = [*signature.args, signature.vararg, *signature.kwonlyargs]
        ends = [
            source.span(each)[1] for each in (*named, *signature.defaults, *signature.kw_defaults) if each
        ]
        if signature.posonlyargs and not signature.args:
            raise CannotRepair(f"`{function.node.name}` cannot be given a further parameter")
        text, start = source.texts[function.unit], source.span(function.node)[0]
        if ends:
            last = max(source.span(each)[0] for each in named if each)
            position, added = max(ends), f"{self._comma_after(function.unit, last)}{name}={default}"
        else:
            position, added = text.index("(", start) + 1, f"{name}={default}{', ' * bool(signature.kwarg)}"
        self._add(_Splice(function.unit, position, position, added))

    def explain(self, statement: Statement, why: str) -> None:
        """Put a comment above a statement."""
        self._insert(statement, self._lines_of(statement)[0], [f"# {why}"], _COMMENT)

    def insert_before(self, statement: Statement, why: str, *lines: str) -> None:
        self._insert(statement, self._above_comments(statement), [f"# {why}", *lines], _ABOVE)

    def insert_after(self, statement: Statement, why: str, *lines: str) -> None:
        self._insert(statement, self._lines_of(statement)[1], [f"# {why}", *lines], _BELOW_THE_LINE_BEFORE)

    def move_before(self, statement: Statement, target: Statement, why: str) -> None:
        text, (start, end) = self.source.texts[statement.unit], self._lines_of(statement)
        self._add(_Splice(statement.unit, start, end, ""))
        lines = [f"# {why}", text[start:end].strip()]
        self._insert(target, self._above_comments(target), lines, _ABOVE, moved=statement)

    def remove(self, statement: Statement, why: str | None = None) -> None:
        """Remove a statement. The author's comment on its line stays, and `why` becomes a comment in its place."""
        if statement in self._removed:
            return
        self._removed.add(statement)
        source, (start, end) = self.source, self._lines_of(statement)
        text = source.texts[statement.unit]
        first, last = source.span(statement.node)
        if text[start:first].strip() or not re.match(r"\s*(#|$)", text[last:end]):
            raise CannotRepair("its statement shares a line with another")
        above = "".join(split_lines(text[:start])[-1:])
        if source.is_added(statement) and above.lstrip().startswith("#"):  # Its comment was added with it.
            start -= len(above)
        siblings = [each for each in source.statements if each.parent is statement.parent]
        emptied = statement.parent is not None and self._removed.issuperset(siblings)
        kept = [text[last:end].strip(), f"# {why}" if why else "", "pass" if emptied else ""]
        self._add(_Splice(statement.unit, start, end, self._laid_out(statement, filter(None, kept))))

    def fresh(self, name: str) -> str:
        """A variable's name that the program does not use yet."""
        numbered = (name if number == 1 else f"{name}_{number}" for number in count(1))
        self._taken.add(free := next(each for each in numbered if each not in self._taken))
        return free

    def imported(self, user: Statement, module: str, name: str | None = None, *, or_from: str = "") -> str:
        """The name under which the statement `user` can use a module, or one name of it. It is imported if need be."""
        wanted = name or _USUAL_NAMES.get(module, module)
        above = [
            each
            for each in self.source.statements[: user.order]
            if each.unit[0] == user.unit[0] and each.parent in (None, *user.parents)
        ]
        for each in above[::-1]:
            if isinstance(each.node, ast.Import) and name is None:
                found = [one.asname or one.name for one in each.node.names if one.name == module]
            elif isinstance(each.node, ast.ImportFrom) and each.node.module in (module, or_from):
                found = [one.asname or one.name for one in each.node.names if one.name == name]
            else:
                found = []
            if found and self.source.last_change(found[0], user) is each:
                return found[0]
        line = (
            f"from {module} import {name}"
            if name
            else f"import {module}" + f" as {wanted}" * (wanted != module)
        )
        for each in self.source.statements:
            alike = isinstance(each.node, ast.ImportFrom) and each.node.module == module
            alike = alike or each.unit[0] != user.unit[0]
            if wanted in syntax.binds(each.node) and not alike and ast.unparse(each.node) != line:
                wanted = f"{module.partition('.')[0]}_{name or 'module'}"
                line = f"from {module} import {name} as {wanted}" if name else f"import {module} as {wanted}"
                break
        earlier = self._imports.setdefault((user.unit[0], line), user)
        self._imports[user.unit[0], line] = min(earlier, user, key=lambda each: each.order)
        return wanted

    def apply(self) -> Source:
        for (_, line), user in self._imports.items():
            self._add_import(line, user)
        texts, moves = dict(self.source.texts), dict(Source.of(self.source.texts).since_run)
        for unit in dict.fromkeys(each.unit for each in self._splices):
            own = sorted(
                (each for each in self._splices if each.unit == unit), key=lambda s: (s.start, s.rank)
            )
            texts[unit], lines, copies = _spliced(texts[unit], _without_repeated_comments(own))
            moves = {old: new for old, new in moves.items() if new[0] != unit or old[0] != unit}
            moves |= {(unit, old): (unit, new) for old, new in lines.items()}
            for statement, first in copies.items():
                numbers = range(statement.node.lineno, (statement.node.end_lineno or 0) + 1)
                moves |= {(statement.unit, old): (unit, first + n) for n, old in enumerate(numbers)}
        return Source(texts, _then(self.source.since_start, moves), _then(self.source.since_run, moves))

    def _comma_after(self, unit: Unit, start: int) -> str:
        """What comes between the argument at `start` and a new one. If it has a line of its own, so has the new one."""
        own_line = re.search(r"(\r\n|\r|\n)[ \t]*\Z", self.source.texts[unit][max(start - 200, 0) : start])
        return f",{own_line[0]}" if own_line else ", "

    def _add(self, splice: _Splice) -> None:
        if splice not in self._splices:
            self._splices.append(splice)

    def _add_import(self, line: str, user: Statement) -> None:
        """Add an import below the last one above `user`. In a notebook it stays in the cell that needs it."""
        top = [
            each
            for each in self.source.statements[: user.order + 1]
            if each.unit == user.unit and not each.parent
        ]
        imports = [each for each in top if isinstance(each.node, ast.Import | ast.ImportFrom)]
        if imports:
            self._insert(imports[-1], self._lines_of(imports[-1])[1], [line], _BELOW_THE_LINE_BEFORE)
        else:
            first = next(
                each
                for each in top
                if not self.source.text(each.node).startswith(("%", '"', "'")) or each is top[-1]
            )
            self._insert(first, self._above_comments(first), [line], _IMPORT)

    def _insert(
        self,
        beside: Statement,
        position: int,
        lines: Iterable[str],
        rank: int,
        moved: Statement | None = None,
    ) -> None:
        before = self.source.texts[beside.unit][:position]
        text = self._laid_out(beside, lines)
        if before and not before.endswith(
            ("\n", "\r")
        ):  # The last line has no ending, and the new last gets none.
            text = self._newline(beside) + text.rstrip("\r\n")
        self._add(_Splice(beside.unit, position, position, text, rank, moved))

    def _laid_out(self, beside: Statement, lines: Iterable[str]) -> str:
        line = split_lines(self.source.texts[beside.unit])[beside.node.lineno - 1]
        indent = line[: len(line) - len(line.lstrip())]
        return "".join(indent + each + self._newline(beside) for each in lines)

    def _newline(self, beside: Statement) -> str:
        ending = re.search(r"\r\n|\r|\n", self.source.texts[beside.unit])
        return ending[0] if ending else "\n"

    def _lines_of(self, statement: Statement) -> tuple[int, int]:
        """The position at which a statement's first line starts, and the one after its last line."""
        starts = [0, *accumulate(map(len, split_lines(self.source.texts[statement.unit])))]
        return starts[statement.node.lineno - 1], starts[statement.node.end_lineno or 0]

    def _above_comments(self, statement: Statement) -> int:
        """The position above a statement and the comments that introduce it."""
        position = self._lines_of(statement)[0]
        for line in split_lines(self.source.texts[statement.unit][:position])[::-1]:
            if not re.match(r"\s*#(?!!|.*coding[:=]| ?%%)", line):
                break
            position -= len(line)
        return position


def without_unused(before: Source, after: Source) -> Source:
    """`after` without the assignments whose variables were read in `before`, and are not read any more."""
    used = {
        _wording(before, each)
        for each in before.statements
        if any(before.readers(name, each) for name in _plain_targets(each))
    }
    while True:
        draft = Draft(after)
        unused = [
            each
            for each in after.statements
            if (names := _plain_targets(each))
            and _wording(after, each) in used
            and not any(after.readers(name, each) for name in (*names, *syntax.fitted(each.node)))
        ]
        if not unused:
            return after
        for each in unused:
            draft.remove(each)
        after = draft.apply()


def _wording(source: Source, statement: Statement) -> tuple[Unit, str | None, str]:
    """What identifies a statement across edits: its file or cell, its function's name, and its text."""
    function = getattr(statement.scope.node, "name", None) if statement.scope else None
    return statement.unit, function, source.text(statement.node)


def _plain_targets(statement: Statement) -> list[str]:
    """The variables of an assignment that does nothing else. Empty for any other statement."""
    names = [syntax.name_of(each) for each in syntax.assigned(statement.node)]
    plain = all(names) and syntax.changes(statement.node) == set(names)
    in_loop = any(isinstance(each.node, ast.For | ast.While) for each in statement.parents)
    plain = plain and not any(
        syntax.is_attribute(name) for name in names if name
    )  # Other programs may read it.
    return [name for name in names if name] if plain and not in_loop else []


def _without_repeated_comments(splices: list[_Splice]) -> list[_Splice]:
    """Where edits follow each other directly and open with the same comment, only the first keeps it."""
    result = splices[:1]
    for earlier, each in pairwise(splices):
        comment = re.match(r"[ \t]*#.*\n", each.text)
        if comment and earlier.end == each.start and earlier.text.startswith(comment[0]) and not each.moved:
            result.append(replace(each, text=each.text.removeprefix(comment[0])))
        else:
            result.append(each)
    return result


def _spliced(text: str, splices: list[_Splice]) -> tuple[str, dict[int, int], dict[Statement, int]]:
    """The new text, the new number of each line that is left, and the first line of each moved statement."""
    result, position = "", 0
    kept: list[tuple[int, int, int, bool]] = []
    copies = {}
    for each in splices:
        if each.start < position:
            raise CannotRepair("two edits would change the same text")
        kept.append((position, each.start, len(result), True))
        result += text[position : each.start]
        if each.moved:
            copies[each.moved] = len(split_lines(result)) + 2
        elif each.text and not each.text.endswith(("\n", "\r")):
            kept.append((each.start, each.end, len(result), False))
        result, position = result + each.text, each.end
    kept.append((position, len(text), len(result), True))
    result += text[position:]
    lines, start = {}, 0
    for number, line in enumerate(split_lines(text), 1):
        for first, last, now, unchanged in kept:
            if first <= start < last:
                lines[number] = len(split_lines(result[: now + (start - first) * unchanged] + " "))
        start += len(line)
    return result, lines, copies


def _then(first: LineMap, second: LineMap) -> LineMap:
    return {old: second[middle] for old, middle in first.items() if middle in second}
