"""Running tasks on a Dask cluster."""

# Most of Dask's client has no annotations.
# mypy: allow-untyped-calls

import asyncio
import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from trueup.errors import InputError, missing_extra
from trueup.parallel.ordered import in_order
from trueup.parallel.paths import path_fault, sizes_of
from trueup.provenance import library_versions

try:
    import cloudpickle  # type: ignore[import-untyped]
    import distributed
except ImportError:
    raise missing_extra("`--scheduler`", "dask") from None

CONNECT_SECONDS = 4
WORKER_SECONDS = 60
_WORKER_POLL_SECONDS = 0.25
_RESULT_POLL_SECONDS = 0.005
_TASKS_AHEAD = 4
_SAME_VERSIONS = "Install the same versions there as here."


class Cluster:
    """A connection to a scheduler whose workers have this machine's versions of trueup and its libraries."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._sent: tuple[object, Any] | None = None
        # `asyncio.run` gets its own thread, because a notebook's main thread already runs an event loop.
        with ThreadPoolExecutor(1) as thread:
            if not thread.submit(asyncio.run, _is_scheduler(address)).result():
                raise InputError(
                    f"--scheduler: no Dask scheduler answered at {address}. Check that one is running there, "
                    "and that the address looks like tcp://HOST:8786."
                )
        self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        self._log = logging.getLogger("distributed")
        self._level = self._log.level
        self._log.setLevel(logging.CRITICAL)
        try:
            self.workers = self._await_workers()
            self._check_versions()
        except BaseException:
            self.close()
            raise

    def stream(
        self, work: Callable[[Any, Any], Any], shared: object, tasks: Sequence[Any]
    ) -> Iterator[tuple[int, Any]]:
        """Submit `work(shared, task)` for each task, and yield each task's index and result as it finishes."""
        self._await_workers()
        sent = self._send(shared)
        # The task is bound to the function, because Dask would search an argument for its own keys and futures.
        pending = {
            self._client.submit(partial(_call, work, task), sent, pure=False, priority=-index): index
            for index, task in enumerate(tasks)
        }
        finished = distributed.as_completed(pending, loop=self._client.loop, with_results=True)
        try:
            while pending:
                future, result = self._next(finished)
                yield pending.pop(future), result
        finally:
            for future in pending:
                future.release()

    def in_order(
        self, work: Callable[[Any, Any], Any], shared: object, tasks: Sequence[Any]
    ) -> Iterator[Any]:
        """Yield `work(shared, task)` for each task in order. A result stays on its worker until it is asked for."""
        workers, sent = self._await_workers(), self._send(shared)

        def start(task: object) -> Any:
            return self._client.submit(partial(_call, work, task), sent, pure=False)

        def finish(future: Any) -> Any:
            return self._next(distributed.as_completed([future], loop=self._client.loop, with_results=True))[
                1
            ]

        return in_order(start, finish, distributed.Future.release, tasks, _TASKS_AHEAD * workers)

    def require_paths(self, files: Sequence[Path], folder: Path | None) -> None:
        """Raise InputError unless every worker can read the files as this machine does, and write in the folder."""
        self._await_workers()
        # Rows are compared by polars' hashes, which may differ between its versions.
        self._check_versions(("polars",))
        for worker, fault in self._on_every_worker(path_fault, sizes_of(files), folder).items():
            if fault is not None:
                raise InputError(f"--scheduler: the worker at {worker} {fault}")

    def close(self) -> None:
        with suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)
        self._log.setLevel(self._level)

    def _send(self, shared: object) -> Any:
        """Send `shared` to the cluster unless it is already there, and return its future.

        It goes as a task and not by `scatter`. The scheduler keeps a task, so it can rebuild the data if a worker is
        lost.
        """
        if self._sent is None or self._sent[0] is not shared:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent = shared, self._client.submit(pickle.loads, cloudpickle.dumps(shared), pure=False)
        return self._sent[1]

    def _next(self, finished: distributed.as_completed) -> tuple[Any, Any]:
        """Wait for the next future and its result. An exception that the task raised is raised here."""
        # Dask would wait for ever on a cluster that has no workers left, so they are counted while waiting.
        counted_at = time.monotonic()
        while not finished.has_ready():
            time.sleep(_RESULT_POLL_SECONDS)
            if time.monotonic() - counted_at > _WORKER_POLL_SECONDS:
                self._await_workers()
                counted_at = time.monotonic()
        try:
            future, result = next(finished)
        except distributed.KilledWorker as error:
            raise InputError(f"--scheduler: the cluster could not run a task: {error}") from None
        if isinstance(result, CancelledError):
            raise self._connection_lost()
        return future, result

    def _connection_lost(self) -> InputError:
        return InputError(
            f"--scheduler: the connection to {self._address} was lost. Run again once it is back."
        )

    def _count_threads(self) -> int:
        """The number of worker threads. Raises InputError if the scheduler cannot be reached."""
        if self._client.status == "running":
            # A client that is reconnecting has no scheduler, and fails with any of these errors.
            with suppress(OSError, AttributeError, RuntimeError, CancelledError):
                return int(sum(self._client.nthreads().values()))
        raise self._connection_lost()

    def _await_workers(self) -> int:
        """Wait up to `WORKER_SECONDS` for the cluster to have a worker, and return its number of threads."""
        deadline = time.monotonic() + WORKER_SECONDS
        while not (threads := self._count_threads()):
            if time.monotonic() > deadline:
                raise InputError(
                    f"--scheduler: {self._address} has had no worker for {WORKER_SECONDS} seconds. "
                    f"Start some with: dask worker {self._address} --nthreads 1"
                )
            time.sleep(_WORKER_POLL_SECONDS)
        return threads

    def _on_every_worker(self, function: Callable[..., Any], *arguments: object) -> dict[str, Any]:
        """Each worker's result by its address. A worker that is lost meanwhile has none."""
        try:
            results = self._client.run(function, *arguments, on_error="return")
        except (OSError, AttributeError):
            raise self._connection_lost() from None
        for result in results.values():
            if isinstance(result, ImportError):
                raise InputError(f"--scheduler: a worker cannot load trueup: {result}. {_SAME_VERSIONS}")
        return {worker: each for worker, each in results.items() if not isinstance(each, Exception)}

    def _check_versions(self, *names: tuple[str, ...]) -> None:
        """Refuse workers with other library versions, because results are cached under this machine's versions."""
        for worker, versions in self._on_every_worker(library_versions, *names).items():
            for name, ours in library_versions(*names).items():
                if versions.get(name) != ours:
                    raise InputError(
                        f"--scheduler: the worker at {worker} has {name} {versions.get(name, 'missing')}, "
                        f"and this machine has {ours}. {_SAME_VERSIONS}"
                    )


async def _is_scheduler(address: str) -> bool:
    """Whether a Dask scheduler answers at `address` within `CONNECT_SECONDS`.

    This is asked first, because Dask's client waits for ever on a port that accepts a connection and sends nothing.
    """
    try:
        security = distributed.Security().get_connection_args("client")
        async with (
            asyncio.timeout(CONNECT_SECONDS),
            distributed.rpc(address, connection_args=security) as server,
        ):
            return bool((await server.identity())["type"] == "Scheduler")
    except Exception:
        # Another kind of server can answer with anything, so every error means that this is no scheduler.
        return False


def _call(work: Callable[[Any, Any], Any], task: object, shared: object) -> Any:
    return work(shared, task)
