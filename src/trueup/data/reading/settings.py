"""Changing a setting of the whole process while files are read, in any number of threads."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack


class SharedSetting:
    """A context manager that applies a `change` when the first thread enters, and undoes it when the last leaves."""

    def __init__(self, change: Callable[[], AbstractContextManager[None]]) -> None:
        self._change, self._undo = change, ExitStack()
        # The garbage collector can close an abandoned reader, and so leave its block, while this lock is held.
        self._lock, self._inside = threading.RLock(), 0

    def __call__(self) -> "SharedSetting":
        return self

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1:
                self._undo.enter_context(self._change())

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()
