"""Finding the user's own code on the stack, with its line and source range."""

from __future__ import annotations

import linecache
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest
from pathlib import Path
from types import CodeType, FrameType, TracebackType
from typing import Any

from trueup.tracing.events import Place, SourceRange, SourceText

# Replaces the first line of a cell that `%%trueup` runs, so that the other lines keep their numbers.
MAGIC_LINE = "# %%trueup\n"
_MOST_CALLERS = 12
_TRUEUP = Path(__file__).resolve().parents[2]
_OURS = str(Path(__file__).parent)
_STANDARD = Path(sysconfig.get_paths()["stdlib"]).resolve()


@dataclass(frozen=True)
class _CompiledSource:
    """Where some compiled code came from. Its line 1 is line `offset + 1` of the source.

    `rewritten` holds the lines that were changed before they were compiled, so that their columns do not apply.
    """

    file: str
    cell: int | None
    offset: int
    rewritten: frozenset[int]


class Places:
    """Turns frames into places. It passes the text of each file or cell to `keep` when it first meets it."""

    def __init__(self, keep: Callable[[SourceText], object]) -> None:
        self._keep = keep
        self._start = Path.cwd()
        self._magic_cell: int | None = None
        self._adopted: list[Path] = []
        self._known: dict[str, _CompiledSource | None] = {}
        # By the id of a code object, which is kept too so that its id is not used again.
        self._positions: dict[int, tuple[CodeType, list[Any]]] = {}
        self._stacks: dict[tuple[tuple[int, int, int], ...], tuple[object, Place | None]] = {}

    def register(
        self, code_name: str, source: SourceText, offset: int = 0, compiled: str | None = None
    ) -> None:
        """Declare that the code compiled under `code_name` is `source` without its first `offset` lines.

        `compiled` is the text that was really compiled, if magics or indentation were taken out first.
        """
        written = source.text.splitlines()[offset:]
        pairs = zip_longest(written, written if compiled is None else compiled.splitlines())
        rewritten = frozenset(number for number, (before, after) in enumerate(pairs, 1) if before != after)
        self._known[code_name] = _CompiledSource(source.file, source.cell, offset, rewritten)
        self._stacks.clear()
        self._keep(source)

    def register_file(self, code_name: str, text: str) -> None:
        """Declare that a file of the user's runs with this text."""
        self.register(code_name, SourceText(self._shown(code_name), None, text))

    def adopt(self, path: Path) -> None:
        """Count the code in this file or folder as the user's own, although it may be installed."""
        self._adopted.append(path.resolve())

    def enter_magic(self, frame: FrameType) -> None:
        """Give the code that a cell magic is about to run the number of the cell that holds the magic."""
        outer = next(self.frames(frame), None)
        if outer is not None:
            self._magic_cell = _live_cell(outer.f_code.co_filename)
            self._known[outer.f_code.co_filename] = None

    def caller(self, frame: FrameType | None, through: tuple[str, ...]) -> FrameType | None:
        """The user's frame that made a call, or None if a module outside `through` stands between the two."""
        while frame is not None:
            name = frame.f_code.co_filename
            if self._lookup(name):
                return frame
            if not name.startswith(_OURS) and not str(frame.f_globals.get("__name__")).startswith(through):
                return None
            frame = frame.f_back
        return None

    def frames(self, frame: FrameType | None) -> Iterator[FrameType]:
        """The user's frames on a stack, from the innermost."""
        while frame is not None:
            if self._lookup(frame.f_code.co_filename):
                yield frame
            frame = frame.f_back

    def of(self, frame: FrameType | None) -> Place | None:
        """The innermost line of the user's code on a stack, or None if there is none."""
        stack = [(each.f_code, each.f_lineno, each.f_lasti) for each in self.frames(frame)]
        key = tuple((id(code), line, instruction) for code, line, instruction in stack)
        if key not in self._stacks:
            self._stacks[key] = stack, self._chain(stack)
        return self._stacks[key][1]

    def of_error(self, traceback: TracebackType | None) -> Place | None:
        """The innermost line of the user's code in a traceback, or None if there is none."""
        stack = []
        while traceback is not None:
            stack.append((traceback.tb_frame.f_code, traceback.tb_lineno, traceback.tb_lasti))
            traceback = traceback.tb_next
        return self._chain(stack[::-1])

    def _chain(self, stack: list[tuple[CodeType, int, int]]) -> Place | None:
        """The first user's line of a stack, with its callers. Each entry is code, a line and a bytecode offset."""
        places = [
            Place(
                source.file, source.cell, line + source.offset, range=self._range(code, instruction, source)
            )
            for code, line, instruction in stack
            if (source := self._lookup(code.co_filename))
        ]
        # A lambda or a comprehension has a frame of its own on the line that holds it.
        lines = [next(frames) for _, frames in groupby(places)]
        chain = None
        for place in lines[:_MOST_CALLERS][::-1]:
            chain = place if chain is None else replace(place, caller=chain)
        return chain

    def _range(self, code: CodeType, instruction: int, source: _CompiledSource) -> SourceRange | None:
        """The source range of the instruction at a bytecode offset. Python records ranges from version 3.11."""
        if not hasattr(code, "co_positions") or instruction < 0:
            return None
        if id(code) not in self._positions:
            self._positions[id(code)] = code, list(code.co_positions())
        position = self._positions[id(code)][1][instruction // 2]
        start, end, start_column, end_column = position
        if None in position or source.rewritten & {start, end}:
            return None
        return SourceRange(start + source.offset, start_column, end + source.offset, end_column)

    def _lookup(self, code_name: str) -> _CompiledSource | None:
        """The source of the code with this file name, or None if it is not the user's."""
        if code_name not in self._known:
            self._known[code_name] = None
            cell = _live_cell(code_name)
            if cell is not None or _is_users(code_name) or self._is_adopted(code_name):
                linecache.checkcache(code_name)
                text = "".join(linecache.getlines(code_name))
                if cell and text.startswith(MAGIC_LINE):
                    cell = self._magic_cell or cell
                self.register(
                    code_name, SourceText("notebook" if cell else self._shown(code_name), cell, text)
                )
        return self._known[code_name]

    def _is_adopted(self, code_name: str) -> bool:
        if not self._adopted:
            return False
        path = Path(code_name).resolve()
        return any(each == path or each in path.parents for each in self._adopted)

    def _shown(self, code_name: str) -> str:
        """A file's name for the report: relative to the starting folder if it is inside it."""
        if code_name.startswith("<"):
            return code_name
        path = Path(code_name).resolve()
        return os.path.relpath(path, self._start) if self._start in path.parents else str(path)


def _live_cell(code_name: str) -> int | None:
    """The number in `In [n]`, if this code is a cell of the IPython session that the trace runs in."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    number: int | None = getattr(getattr(shell, "compile", None), "_filename_map", {}).get(code_name)
    return number


def _is_users(code_name: str) -> bool:
    """Whether a file is the user's own, and not part of Python, trueup or an installed package."""
    if code_name.startswith("<"):
        return code_name.startswith(("<ipython-input", "<stdin", "<python-input", "<doctest"))
    path = Path(code_name).resolve()
    installed = {"site-packages", "dist-packages"} & set(path.parts) or any(map(_is_installed, path.parents))
    return path.suffix != ".pyx" and not installed and not {_TRUEUP, _STANDARD} & set(path.parents)


def _is_installed(folder: Path) -> bool:
    """Whether pip put this package here, as with `--target`."""
    return folder.name.isidentifier() and any(folder.parent.glob(f"{folder.name}-*.dist-info"))
