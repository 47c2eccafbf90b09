"""How work on the shares of a table is handed to whatever runs it: this thread, several threads or a cluster."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")


class Run(Protocol):
    """Yields `work(shared, task)` for each task, in order. `Executor.reading` gives one.

    The arguments and the results may be pickled. A task may run twice, as when its worker is lost.
    """

    def __call__(
        self, work: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task], stage: str = ""
    ) -> Iterator[Result]: ...


def one_by_one(
    work: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task], stage: str = ""
) -> Iterator[Result]:
    """A Run in the caller's own thread."""
    return (work(shared, task) for task in tasks)
