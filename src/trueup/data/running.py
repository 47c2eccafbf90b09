"""How work on the shares of a table is handed to whatever runs it: this thread, several threads or a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

_LONG = 50_000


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


def each_part(work: Callable[[Task], Result], parts: Iterable[Task], rows: int) -> list[Result]:
    """Apply `work` to each part of a table, such as a column, and return the results in order.

    polars uses one core for a column, so threads are used if the table has many `rows`.
    """
    if rows < _LONG:
        return list(map(work, parts))
    # The Executor imports this module, and needs no polars.
    import polars as pl

    # The threads are few because each needs temporary memory of several times its part's size.
    with ThreadPoolExecutor(min(pl.thread_pool_size(), 4)) as pool:
        return list(pool.map(work, parts))
