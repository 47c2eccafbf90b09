"""The user's files before and after a repair: reading them exactly, the diff, and the repaired copy."""

import difflib
import io
import json
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path

from trueup.repair.source import Source, Unit, split_lines
from trueup.tracing import project
from trueup.tracing.events import SourceText
from trueup.tracing.record.program import Program


class ProgramFiles:
    """The program's own file, and the other files of its project that ran."""

    def __init__(self, program: Program, ran: list[SourceText]) -> None:
        self._program = program
        self.paths: dict[str, Path] = {}
        self._encodings: dict[str, str] = {}
        texts: dict[Unit, str] = {(program.name, n): cell for n, cell in enumerate(program.cells or (), 1)}
        start = Path(program.folder) if program.cells is not None else Path.cwd()
        for name in dict.fromkeys(each.file for each in ran if each.cell is None):
            path = Path(program.path) if name == program.name and program.path else (start / name).resolve()
            if path.suffix != ".ipynb" and path.is_file() and Path(program.root) in path.parents:
                content = path.read_bytes()
                self._encodings[name] = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
                self.paths[name], texts[name, None] = path, content.decode(self._encodings[name])
        self.source = Source.of(texts)

    def changed(self, edited: Source) -> list[Unit]:
        return [unit for unit, text in edited.texts.items() if text != self.source.texts[unit]]

    def cells(self, edited: Source) -> tuple[str, ...] | None:
        """The notebook's code cells, or None for a script."""
        return (
            None
            if self._program.cells is None
            else tuple(text for (_, cell), text in edited.texts.items() if cell)
        )

    def modules(self, edited: Source) -> dict[str, str]:
        """The new text of each changed Python file, by its absolute path."""
        return {
            str(self.paths[file]): edited.texts[file, cell] for file, cell in self.changed(edited) if not cell
        }

    def diff(self, edited: Source) -> str:
        """The whole change as a unified diff. Each changed cell of a notebook counts as a file."""
        return "".join(
            line
            for file, cell in self.changed(edited)
            for line in self._unified((file, cell), edited, self._title(file, cell), "", "")
        )

    def patch(self, edited: Source) -> bytes:
        """The change to the project's other files, for `git apply` in the project's root. Empty if there is none."""
        others = [
            file
            for file, cell in self.changed(edited)
            if not cell and str(self.paths[file]) != self._program.path
        ]
        return b"".join(
            line.encode(self._encodings[file].removesuffix("-sig"))
            for file in others
            for line in self._unified((file, None), edited, self._from_the_root(file), "a/", "b/")
        )

    def repaired_copy(self, edited: Source) -> bytes:
        """The program's own file with the edits, in its own encoding and with its own line endings."""
        assert self._program.path is not None
        path = Path(self._program.path)
        if self._program.cells is not None:
            return self._notebook(path, edited)
        name = next((name for name, each in self.paths.items() if each == path), None)
        return path.read_bytes() if name is None else edited.texts[name, None].encode(self._encodings[name])

    def _title(self, file: str, cell: int | None) -> str:
        if cell:
            return f"{file}, cell {cell}"
        return file if file == self._program.name else self._from_the_root(file)

    def _from_the_root(self, file: str) -> str:
        return self.paths[file].relative_to(self._program.root).as_posix()

    def _unified(self, unit: Unit, edited: Source, name: str, old: str, new: str) -> Iterator[str]:
        before, after = (split_lines(each.texts[unit]) for each in (self.source, edited))
        if unit[1]:  # A cell's last line has no ending, and that is not part of the change.
            before, after = ([line.rstrip("\r\n") + "\n" for line in lines] for lines in (before, after))
        for line in difflib.unified_diff(before, after, old + name, new + name, n=2 if unit[1] else 3):
            yield line if line.endswith(("\n", "\r")) else line + "\n\\ No newline at end of file\n"

    def _notebook(self, path: Path, edited: Source) -> bytes:
        """The notebook with its edited cells. An output is cleared if its cell changed or uses what one computes."""
        notebook, written = project.read_notebook(path), path.read_bytes()
        stale = _stale_cells(self.source, edited, self.changed(edited))
        code = (cell for cell in notebook["cells"] if cell["cell_type"] == "code")
        for number, cell in enumerate(code, 1):
            text = edited.texts[self._program.name, number]
            if text != "".join(cell["source"]):
                cell["source"] = text if isinstance(cell["source"], str) else split_lines(text)
            if number in stale:
                cell["outputs"], cell["execution_count"] = [], None
        indent = re.match(rb"\s*\{\r?\n([ \t]*)", written)
        text = json.dumps(
            notebook, indent=indent[1].decode() if indent else None, ensure_ascii=written.isascii()
        )
        text += "\n" * written.endswith(b"\n")
        return text.replace("\n", "\r\n" if b"\r\n" in written else "\n").encode(errors="backslashreplace")


def _stale_cells(original: Source, edited: Source, changed: list[Unit]) -> set[int | None]:
    """The cells whose output may now differ. After a change to another file, that is every cell."""
    if any(cell is None for _, cell in changed):
        return {cell for _, cell in edited.texts}
    stale = {cell for _, cell in changed}
    for source, other in ((original, edited), (edited, original)):
        kept = {(each.unit, other.text(each.node)) for each in other.statements}
        for statement in source.statements:
            if not statement.parent and (statement.unit, source.text(statement.node)) not in kept:
                stale |= {each.unit[1] for each in source.dependents(statement)}
    return stale
