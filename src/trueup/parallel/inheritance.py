"""Giving a worker the settings that its caller holds only for its own thread.

scikit-learn's configuration and OpenMP's number of threads are both kept for each thread. Without this module a task
would run under other settings in a worker than in the caller, and `--jobs` could change a result.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

_this_thread = threading.local()


def thread_initializer() -> Callable[[], None]:
    """Return the function that a new worker thread must call before its first task.

    Libraries that are loaded later are not limited, so a model's library is loaded before its fits start.
    """
    # A worker passes on what it was given. Searching the libraries while another thread loads one can deadlock.
    inherited: Callable[[], None] | None = getattr(_this_thread, "initialize", None)
    if inherited is not None:
        return inherited
    config, openmp = _sklearn_config(), _libraries(len(sys.modules)).select(user_api="openmp")

    def initialize() -> None:
        _this_thread.initialize = initialize
        openmp.limit(limits=1)
        if config:
            sys.modules["sklearn"].set_config(**config)
            # An estimator with `n_jobs` must not start processes from every worker.
            sys.modules["joblib"].parallel_config("threading")

    return initialize


@contextmanager
def passing_on(initialize: Callable[[], None]) -> Iterator[None]:
    """During the block, this thread gives `initialize` to its workers, so that another thread may load a library."""
    before, _this_thread.initialize = getattr(_this_thread, "initialize", None), initialize
    try:
        yield
    finally:
        _this_thread.initialize = before


def for_another_process(work: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Return work that runs on one thread and under the caller's configuration of scikit-learn, wherever it is sent."""
    config = _sklearn_config()
    return _Configured(work, config) if config else work


@dataclass(frozen=True)
class _Configured:
    work: Callable[[Any, Any], Any]
    config: dict[str, Any]

    def __call__(self, shared: object, task: object) -> Any:
        from sklearn import config_context

        with config_context(**self.config), _libraries(len(sys.modules)).limit(limits=1):
            return self.work(shared, task)


def _sklearn_config() -> dict[str, Any]:
    """This thread's configuration. scikit-learn is slow to import, and has none to pass on until it is imported."""
    return dict(sys.modules["sklearn"].get_config()) if "sklearn" in sys.modules else {}


@lru_cache(maxsize=1)
def _libraries(modules_loaded: int) -> Any:
    """The libraries in this process that start threads. The search is slow, so it is repeated only after an import."""
    return ThreadpoolController()
