"""Running tasks a few ahead of the one whose result is wanted, so that results come in order and never pile up."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

from trueup.parallel.inheritance import thread_initializer

Started = TypeVar("Started")


def in_order(
    start: Callable[[Any], Started],
    finish: Callable[[Started], Any],
    abandon: Callable[[Started], object],
    tasks: Iterable[Any],
    ahead: int,
) -> Iterator[Any]:
    """Yield the result of each task, with at most `ahead` more started. The earliest task's error is raised."""
    started = deque[Started]()
    try:
        for task in tasks:
            started.append(start(task))
            if len(started) > ahead:
                yield finish(started.popleft())
        while started:
            yield finish(started.popleft())
    except (Exception, GeneratorExit):
        # The caller may now remove the folder in which the tasks write. An interrupt waits for nothing.
        for each in reversed(started):
            abandon(each)
        raise


def in_threads_in_order(
    work: Callable[[Any, Any], Any], shared: object, tasks: Iterable[Any], workers: int, ahead: int = 0
) -> Iterator[Any]:
    """`in_order` on daemon threads, for which an interrupt need not wait. By default one task for each is ahead."""

    def run(task: object, future: Future[Any]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work(shared, task))
            except BaseException as error:  # The pool would lose a panic of polars, which is no Exception.
                future.set_exception(error)

    def start(task: object) -> Future[Any]:
        pool.apply_async(run, (task, future := Future[Any]()))
        return future

    with ThreadPool(workers, thread_initializer()) as pool:
        yield from in_order(
            start, Future.result, lambda each: each.cancel() or each.exception(), tasks, ahead or workers
        )
