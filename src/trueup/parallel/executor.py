"""One interface for running independent tasks in threads, in worker processes or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Self, TypeVar

from trueup.data.running import Run, one_by_one
from trueup.errors import InputError
from trueup.parallel.inheritance import for_another_process, passing_on, thread_initializer
from trueup.parallel.ordered import in_threads_in_order
from trueup.progress import Progress, silent

if TYPE_CHECKING:
    from trueup.parallel.cluster import Cluster
    from trueup.parallel.processes import ProcessPool

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")


class Executor:
    """Runs `work(shared, task)` for each of many tasks.

    Threads are the default: an audit's fits release the interpreter lock, and threads share the table. With
    `processes` or a `scheduler`, use it as a context manager, and give it work that can be pickled.
    """

    def __init__(
        self,
        jobs: int | None = None,
        progress: Progress = silent,
        scheduler: str | None = None,
        *,
        processes: bool = False,
    ) -> None:
        self.jobs, self.progress = jobs, progress
        self._scheduler, self._in_processes = scheduler, processes
        self._cluster: Cluster | None = None
        self._pool: ProcessPool | None = None

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            from trueup.parallel.cluster import Cluster

            self.progress("Connecting to the scheduler")
            self._cluster = Cluster(self._scheduler)
        return self

    def __exit__(self, *_: object) -> None:
        self._close_pool()
        if self._cluster is not None:
            self._cluster.close()
            self._cluster = None

    @property
    def workers(self) -> int:
        """How many tasks can run at once."""
        return self._cluster.workers if self._cluster else self.cores

    @property
    def cores(self) -> int:
        """How many threads this machine may use."""
        from joblib import cpu_count

        return self.jobs or int(cpu_count())

    def threads(self) -> ThreadPoolExecutor:
        """A pool of threads on this machine, for array work that is too small to send to a worker."""
        return ThreadPoolExecutor(self.cores, initializer=thread_initializer())

    @contextmanager
    def meanwhile(self, work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
        """Do `work` in another thread during the block, where it takes up the time that a core would be idle.

        The function that is given to the block waits for the result. With one job or a cluster, it does the work.
        """
        if self._scheduler is not None or self.workers == 1:
            yield work
            return
        result, initialize = Future[Result](), thread_initializer()

        def run() -> None:
            try:
                initialize()
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

        # It is a daemon, so that an interrupt does not wait for it.
        Thread(target=run, daemon=True).start()
        try:
            with passing_on(initialize):
                yield result.result
        except Exception:
            wait([result])
            raise

    def run(
        self, work: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task], stage: str = ""
    ) -> list[Result]:
        """Run the tasks and return their results in the same order. Progress is shown if `stage` is not empty."""
        progress = self.progress if stage else silent
        progress(stage, 0, len(tasks))
        results: dict[int, Result] = {}
        for index, result in self.stream(work, shared, tasks):
            results[index] = result
            progress(stage, len(results), len(tasks))
        return [results[index] for index in range(len(tasks))]

    def stream(
        self, work: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result]]:
        """Start the tasks in order, and yield each one's index and result. Results can come in any order."""
        workers = min(self.workers, len(tasks))
        if not tasks:
            return
        if self._scheduler is not None:
            assert self._cluster is not None, "An Executor with a scheduler is a context manager."
            yield from self._cluster.stream(for_another_process(work), shared, tasks)
        elif workers == 1:
            yield from enumerate(work(shared, task) for task in tasks)
        elif self._in_processes:
            yield from self._pool_for(shared, workers).stream(for_another_process(work), tasks)
        else:
            yield from enumerate(in_threads_in_order(work, shared, tasks, workers, ahead=len(tasks)))

    def reading(self, files: Sequence[Path], folder: Path | None = None) -> Run:
        """Return what runs work that reads these `files`, and may write in `folder`.

        That is the cluster if there is one, and otherwise threads. Work on no files stays here, where its rows are.
        Raises InputError if a worker cannot use the paths.
        """
        if self._cluster is None or not files:
            return self._here
        self._cluster.require_paths(files, folder)
        return self._on_cluster

    def reading_anywhere(self, files: Sequence[Path]) -> Run:
        """As `reading`, but the work stays here if a worker cannot read the files."""
        try:
            return self.reading(files)
        except InputError:
            return self._here

    def _here(
        self, work: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task], stage: str = ""
    ) -> Iterator[Result]:
        workers = min(self.cores, len(tasks))
        if workers <= 1:
            return self._shown(one_by_one(work, shared, tasks), stage, len(tasks))
        return self._shown(in_threads_in_order(work, shared, tasks, workers), stage, len(tasks))

    def _on_cluster(
        self, work: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task], stage: str = ""
    ) -> Iterator[Result]:
        assert self._cluster is not None
        return self._shown(
            self._cluster.in_order(for_another_process(work), shared, tasks), stage, len(tasks)
        )

    def _shown(self, results: Iterator[Result], stage: str, total: int) -> Iterator[Result]:
        progress = self.progress if stage else silent
        progress(stage, 0, total)
        for done, result in enumerate(results, 1):
            progress(stage, done, total)
            yield result

    def _pool_for(self, shared: object, workers: int) -> "ProcessPool":
        """A pool whose workers hold `shared`. The last pool is reused if it can be, since workers start slowly."""
        from trueup.parallel.processes import ProcessPool

        if self._pool is None or self._pool.shared is not shared or self._pool.workers < workers:
            self._close_pool()
            self._pool = ProcessPool(workers, shared)
        return self._pool

    def _close_pool(self) -> None:
        if self._pool is not None:
            self._pool.close()
            self._pool = None
