"""Progress on standard error: a live line in a terminal, and an occasional plain line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console

from trueup.progress import Progress
from trueup.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress as Display

_SECONDS_BETWEEN_LOG_LINES = 10


@contextmanager
def showing_progress() -> Iterator[Progress]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _Log()
        return
    from rich import progress as bars

    columns = (
        bars.SpinnerColumn("line"),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(20),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(compact=True),
    )
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        yield _Bar(display)


class _Bar:
    def __init__(self, display: "Display") -> None:
        self.display, self.stage = display, ""
        self.task = display.add_task("Starting", total=None)

    def __call__(self, stage: str, done: int = 0, total: int | None = None) -> None:
        if stage != self.stage or not done:
            self.display.remove_task(self.task)
            self.task, self.stage = (
                self.display.add_task(printable(stage), total=total, completed=done),
                stage,
            )
        self.display.update(self.task, completed=done)


class _Log:
    def __init__(self) -> None:
        self.last = time.monotonic()

    def __call__(self, stage: str, done: int = 0, total: int | None = None) -> None:
        if time.monotonic() - self.last >= _SECONDS_BETWEEN_LOG_LINES:
            self.last = time.monotonic()
            print(
                printable(stage) + (f": {done:,} of {total:,}" if total else ""), file=sys.stderr, flush=True
            )
