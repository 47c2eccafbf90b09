"""Running independent tasks side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed

from trueup.progress import Progress, silent

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Executor:
    """Runs tasks in threads: an audit's fits release the interpreter lock, and threads share the table."""

    jobs: int | None = None
    progress: Progress = silent

    def run(
        self, work: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task], stage: str
    ) -> list[Result]:
        """`work(shared, task)` for every task, in the tasks' order."""
        self.progress(stage, 0, len(tasks))
        workers = max(min(self.jobs or cpu_count(), len(tasks)), 1)
        results: list[Result] = []
        with Parallel(workers, backend="threading", return_as="generator") as parallel:
            for result in parallel(delayed(work)(shared, task) for task in tasks):
                results.append(result)
                self.progress(stage, len(results), len(tasks))
        return results
