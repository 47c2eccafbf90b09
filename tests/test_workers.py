"""A task runs under the same settings in every kind of worker."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import joblib
import pytest
import sklearn

from trueup.parallel.executor import Executor


@pytest.mark.parametrize("processes", [False, True], ids=["threads", "processes"])
def test_a_worker_has_the_callers_configuration_of_scikit_learn(processes):
    def setting(*_):
        return sklearn.get_config()["transform_output"]

    with Executor(2, processes=processes) as executor:
        with sklearn.config_context(transform_output="polars"):
            assert executor.run(setting, None, [1, 2]) == ["polars"] * 2
            with executor.threads() as threads:
                assert threads.submit(setting).result() == "polars"
        assert executor.run(setting, None, [1, 2]) == ["default"] * 2


def test_an_estimator_with_jobs_of_its_own_starts_no_process_from_a_worker():
    def processes(*_):
        return set(joblib.Parallel(2)(joblib.delayed(os.getpid)() for _ in range(2)))

    assert Executor(2).run(processes, None, [1, 2]) == [{os.getpid()}] * 2


# This needs a new process, in which scikit-learn is first loaded by the audit and OpenMP has several threads.
SMOTE_AUDITS = """
import trueup
from tests.tables import customers
from trueup.models.imbalance import Smote

def fit(step, rows, seed, usual=Smote.fit):
    from sklearn.utils._openmp_helpers import _openmp_effective_n_threads
    threads.add(_openmp_effective_n_threads())
    return usual(step, rows, seed)

Smote.fit, threads = fit, set()
one, two = (trueup.audit(customers(300), "churn", model="logistic", imbalance="smote", jobs=n) for n in (1, 2))
print(threads, one == two)
"""


def test_smote_searches_for_neighbours_on_one_thread_whatever_the_jobs():
    done = subprocess.run(
        [sys.executable, "-c", SMOTE_AUDITS],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "OMP_NUM_THREADS": "3"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == "{1} True", done.stderr


@pytest.mark.parametrize("jobs", [1, 2])
def test_work_done_meanwhile_gives_its_result_or_its_error_and_keeps_to_the_jobs(jobs):
    with Executor(jobs).meanwhile(threading.get_ident) as thread:
        assert (thread() == threading.get_ident()) == (jobs == 1)
    with pytest.raises(ZeroDivisionError), Executor(jobs).meanwhile(lambda: 1 / 0) as quotient:
        quotient()
