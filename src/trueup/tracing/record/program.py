"""Running a program with the recorder on: a script or a module as Python would, or a notebook."""

from __future__ import annotations

import re
import runpy
import signal
import sys
import tokenize
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from types import FrameType, ModuleType

from trueup.tracing.events import Place, SourceText
from trueup.tracing.record import surroundings
from trueup.tracing.record.edited import import_edited
from trueup.tracing.record.failures import record_failure
from trueup.tracing.record.missing_paths import MissingPaths
from trueup.tracing.record.notebook import Notebook
from trueup.tracing.record.patching import Patches
from trueup.tracing.record.recorder import Recorder
from trueup.tracing.record.restoring import Restorer
from trueup.tracing.record.shrinking import Shrinker
from trueup.tracing.record.skipping import Skipper
from trueup.tracing.record.watch import recording

__all__ = ["Program", "record", "record_failure"]


@dataclass(frozen=True)
class Program:
    """A script, notebook or module to run.

    `name` is its path as the user gave it, and `path` its absolute path, which is None for an installed module. `cells`
    are a notebook's code cells, and otherwise None. `root` is the top folder of its project. `edited` holds text to
    run in place of some of its files, by their absolute paths. `stream_seed` starts the global random streams.
    """

    name: str
    path: str | None
    cells: tuple[str, ...] | None
    args: tuple[str, ...]
    data: tuple[str, ...]
    root: str
    module: str | None = None
    quick: bool = False
    edited: dict[str, str] = field(default_factory=dict)
    stream_seed: int | None = None

    @property
    def folder(self) -> str:
        """The folder that Python puts first in `sys.path`."""
        return str(Path.cwd().resolve() if self.module or not self.path else Path(self.path).parent)

    def text(self) -> str:
        """All of its code, for searching."""
        if self.cells is not None or self.path is None:
            return "\n".join(self.cells or ())
        return Path(self.path).read_text(encoding="utf-8-sig", errors="replace")


def record(program: Program, events: Path) -> int:
    """Run a program with the recorder on, and return its exit status."""
    with ExitStack() as stack:
        recorder = stack.enter_context(recording(stack.enter_context(events.open("wb"))))
        patches = Patches()
        stack.callback(patches.undo)
        surroundings.keep_plots_off_screen(patches)
        if program.stream_seed is not None:
            surroundings.start_random_streams(patches, program.stream_seed)
        # A later hook runs before an earlier one. So the recorder sees each call as the library gets it.
        MissingPaths(program, events.parent, recorder).install(patches)
        if program.quick:
            Shrinker(recorder).install(patches)
            stack.enter_context(Skipper(recorder)).install(patches)
        Restorer(patches, recorder.places, recorder.write).install()
        import_edited(patches, program.edited, recorder.places)
        patches.attribute(sys, "argv", [program.name, *program.args])
        patches.attribute(sys, "path", [program.folder, *sys.path])
        _record_a_stop(recorder)
        if program.cells is not None:
            return Notebook(program.name, recorder).run(program.cells)
        return _run(_module if program.module else _script, program, recorder)


def _record_a_stop(recorder: Recorder) -> None:
    """On SIGINT, record the running line at once, because the program may catch the KeyboardInterrupt."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        # The signal may have come in the middle of a write to the same file.
        with suppress(RuntimeError):
            recorder.stop(recorder.places.of(frame))
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)


def _run(start: Callable[[Program, Recorder], None], program: Program, recorder: Recorder) -> int:
    try:
        start(program, recorder)
    except SystemExit as stop:
        if stop.code not in (None, 0):
            record_failure(recorder, stop, Place(program.name), "The program")
        return int(stop.code not in (None, 0))
    except BaseException as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        record_failure(recorder, error, Place(program.name), "The program")
        return 1
    return 0


def _script(program: Program, recorder: Recorder) -> None:
    assert program.path is not None
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = program.path
    with tokenize.open(program.path) as file:
        text = program.edited.get(program.path) or file.read()
    if re.search(r"(?m)^from \.", text):  # Python itself would need `-m` for a relative import.
        main.__package__ = ".".join(Path(program.folder).relative_to(program.root).parts) or None
    recorder.places.register(program.path, SourceText(program.name, None, text))
    exec(compile(text, program.path, "exec", dont_inherit=True), vars(main))


def _module(program: Program, recorder: Recorder) -> None:
    assert program.module is not None
    top = find_spec(program.module.partition(".")[0])
    if top is not None:
        for location in top.submodule_search_locations or filter(None, [top.origin]):
            recorder.places.adopt(Path(location))
    runpy.run_module(program.module, run_name="__main__", alter_sys=True)
