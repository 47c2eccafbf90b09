"""Worker processes on this machine: one thread each, the table sent once, and none left behind."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from trueup.errors import InputError

_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "POLARS_MAX_THREADS",
    ),
    "1",
)

# In a worker, what all of its tasks share.
_shared: Any = None


class Processes:
    """A pool of workers that all hold `shared`."""

    def __init__(self, workers: int, shared: object) -> None:
        self.workers, self.shared = workers, shared
        self._their_end, self._our_end = Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(
            workers, initializer=_start, initargs=(shared, self._their_end), env=_ONE_THREAD
        )

    def stream(self, work: Callable[[Any, Any], Any], tasks: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        try:
            places = {self._pool.submit(_call, work, task): place for place, task in enumerate(tasks)}
            for future in as_completed(places):
                yield places.pop(future), future.result()
        except BrokenExecutor:
            raise InputError(
                "A worker process was killed, most often for lack of memory. Run again with fewer `--jobs`."
            ) from None

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)
        self._our_end.close()
        self._their_end.close()


def _start(shared: object, lifeline: Any) -> None:
    global _shared
    _shared = shared
    # Ctrl-C reaches every process of the terminal. The parent alone answers it, and ends the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()


def _end_with_parent(lifeline: Any) -> None:
    """Nothing is ever sent down the lifeline. It closes when the parent ends, however that happens."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)


def _call(work: Callable[[Any, Any], Any], task: object) -> Any:
    return work(_shared, task)
