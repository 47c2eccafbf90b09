"""However a study is run, stopped or resumed, it gives the same cells."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest

import trueup
from tests.support import full_run_only, local_cluster, posix_only
from trueup import provenance
from trueup.commands.study import cache, fit_task, fitting
from trueup.commands.study.design import DesignMatrix
from trueup.commands.study.pipelines import Pipelines
from trueup.commands.study.published import PublishedModel
from trueup.data.encoding import Matrix
from trueup.data.rows import Rows
from trueup.parallel.executor import Executor

GRID = {"parts": "leakage", "models": "logistic,tree", "seeds": 6}
FITS = 5 * 2 * 6
ONE_SEED = GRID | {"seeds": 1, "jobs": 1}


@pytest.fixture(scope="module")
def one_job(table):
    return trueup.study(table, "churn", **GRID, jobs=1)


@pytest.fixture
def fits(monkeypatch):
    """The seed of each fit that this process makes."""
    made, fit = [], PublishedModel.fit
    monkeypatch.setattr(
        PublishedModel, "fit", lambda model, rows, seed: made.append(seed) or fit(model, rows, seed)
    )
    return made


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def start(*words):
    return subprocess.Popen(
        [sys.executable, *map(str, words)], start_new_session=True, stdout=-1, stderr=-1, text=True
    )


def test_a_rerun_fits_nothing(report, table, every_part, out, fits):
    assert trueup.study(table, "churn", **every_part, cache=out / "cache") == report and not fits


def test_more_seeds_cost_only_the_new_fits(table, tmp_path, fits):
    trueup.study(table, "churn", **ONE_SEED, cache=tmp_path)
    trueup.study(table, "churn", **ONE_SEED | {"seeds": 2}, cache=tmp_path)
    assert fits == [0] * 10 + [1] * 10


def test_models_share_a_prepared_split_and_the_longest_start_first(table, monkeypatch):
    prepared, prepare = [], fitting.prepare
    monkeypatch.setattr(
        fitting, "prepare", lambda *given: prepared.append(given[0].order()) or prepare(*given)
    )
    trueup.study(table, "churn", **ONE_SEED)
    assert ["SMOTE" in order for order in prepared] == [True] * 3 + [False] * 2


def test_other_data_or_another_version_is_fitted_again(customers, tmp_path, fits, monkeypatch):
    trueup.study(customers, "churn", **ONE_SEED, cache=tmp_path)
    trueup.study(customers.with_columns(pl.col("months") + 1), "churn", **ONE_SEED, cache=tmp_path)
    assert len(fits) == 20
    for library, total in (("lightgbm", 20), ("scikit-learn", 30), ("trueup", 40)):
        monkeypatch.setitem(provenance.library_versions(), library, "99")
        trueup.study(customers, "churn", **ONE_SEED, cache=tmp_path)
        assert len(fits) == total


def test_a_key_is_the_one_that_release_0_1_0_wrote(monkeypatch):
    monkeypatch.setattr(fit_task, "library_versions", lambda: {"trueup": "0.1.0", "numpy": "2.0.0"})
    design = DesignMatrix(
        Rows.of(Matrix(np.array([[1.0], [2.0]]), ("x",)), np.array([0, 1], dtype=np.int8)), ()
    )
    task = fit_task.FitTask(Pipelines(design).recipe("clean", "smote", "logistic"), seed=3)
    assert task.preparation == "((), Holdout(share=0.2), (Scale(name='scale'), Smote(name='SMOTE')), 3)"
    assert task.key(design) == "bef9d9778440927be03924d7463e9831e8605907e50a3eeadd8f448727599208"


def test_a_damaged_entry_is_fitted_again(table, tmp_path, fits):
    sound = trueup.study(table, "churn", **ONE_SEED, cache=tmp_path)
    empty, cut, flipped, swapped, pickled, other, *_ = tmp_path.iterdir()
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-100])
    flipped.write_bytes(bytes(byte ^ (at == 500) for at, byte in enumerate(flipped.read_bytes())))
    swapped.write_bytes(other.read_bytes())
    pickled.write_bytes(pickle.dumps({"y": 1}))
    assert trueup.study(table, "churn", **ONE_SEED, cache=tmp_path) == sound and len(fits) == 15


def test_the_cache_never_unpickles(tmp_path):
    cache.Cache(tmp_path).put("key", {"y": np.array([{}], dtype=object)})
    assert cache.Cache(tmp_path).get("key") is None


@full_run_only
def test_a_killed_study_leaves_no_worker_and_resumes_to_the_same_cells(table, tmp_path, one_job, fits):
    flags = [word for flag, value in GRID.items() for word in (f"--{flag}", value)]
    process = start(
        "-m", "trueup", "study", table, "--target", "churn", *flags, "--jobs", 2, "--out", tmp_path
    )

    def stored():
        return len(list(tmp_path.glob("cache/[!.]*.npz")))

    wait_for(lambda: stored() >= FITS // 4 or process.poll() is not None)
    process.kill()
    # The workers hold its pipes too, so these close only when every one of them has ended.
    process.communicate(timeout=60)
    kept = stored()
    assert FITS // 4 <= kept < FITS
    assert trueup.study(table, "churn", **GRID, jobs=1, cache=tmp_path / "cache") == one_job
    assert len(fits) == FITS - kept


def test_a_killed_worker_gets_a_clear_message():
    with (
        pytest.raises(trueup.InputError, match="worker process was killed"),
        Executor(2, processes=True) as executor,
    ):
        executor.run(lambda shared, task: os._exit(9), None, [1, 2], "Dying")


@posix_only
@pytest.mark.parametrize("after", ["starting", "working"])
def test_ctrl_c_ends_the_workers_with_no_traceback(after, tmp_path):
    script = """
import multiprocessing, pathlib, sys, threading, time
from trueup.parallel.executor import Executor
folder = pathlib.Path(sys.argv[1])
def announce():
    while not multiprocessing.active_children():
        time.sleep(0.01)
    time.sleep(0.1)
    (folder / "starting").touch()
threading.Thread(target=announce, daemon=True).start()
try:
    with Executor(2, processes=True) as executor:
        executor.run(lambda folder, task: (folder / "working").touch() or time.sleep(600), folder, range(9), "")
except KeyboardInterrupt:
    sys.exit(130)
"""
    process = start("-c", script, tmp_path)
    wait_for((tmp_path / after).exists)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60) == ("", "") and process.returncode == 130


@full_run_only
def test_a_cluster_that_loses_a_worker_gives_the_same_cells(distributed, table, one_job, fits):
    with local_cluster(distributed, 2, processes=True) as cluster:
        victim, lost = cluster.workers[0], []

        def progress(stage, done=0, total=None):
            if done >= FITS // 4 and not lost:
                victim.status = distributed.Status.closing_gracefully
                os.kill(victim.pid, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
                lost.append(done)

        report = trueup.study(table, "churn", **GRID, scheduler=cluster.scheduler_address, progress=progress)
        assert lost[0] < FITS and len(cluster.scheduler.workers) == 1
    assert report == one_job and not fits


def test_an_audit_on_a_cluster_equals_one_here(distributed, table):
    costs = {"value": 500, "offer_cost": 20}
    with local_cluster(distributed, 1, processes=False) as cluster:
        there = trueup.audit(table, "churn", **costs, scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 20
    assert there == trueup.audit(table, "churn", **costs, jobs=1)


def test_even_one_worker_runs_the_tasks_and_gets_the_table_once(distributed):
    def work(shared, task):
        return distributed.get_worker().name, id(shared), shared[task]

    shared = np.arange(5.0)
    with (
        local_cluster(distributed, 1, False) as cluster,
        Executor(scheduler=cluster.scheduler_address) as executor,
    ):
        results = executor.run(work, shared, [4, 2], "First") + executor.run(work, shared, [3], "Second")
        assert [each[2] for each in results] == [4, 2, 3] and len({each[:2] for each in results}) == 1
        with pytest.raises(IndexError):
            executor.run(work, shared, [9], "Faulty")


def test_a_scheduler_that_goes_away_gets_a_clear_message(distributed):
    with (
        local_cluster(distributed, 1, False) as cluster,
        Executor(scheduler=cluster.scheduler_address) as executor,
    ):
        arriving = executor.stream(lambda shared, task: time.sleep(0.2), None, range(50))
        next(arriving)
        cluster.close()
        with pytest.raises(trueup.InputError, match="--scheduler"):
            list(arriving)


def test_a_cluster_left_without_workers_gets_a_clear_message(distributed, monkeypatch):
    monkeypatch.setattr("trueup.parallel.cluster.WORKER_SECONDS", 0.3)
    with (
        local_cluster(distributed, 1, False) as cluster,
        Executor(scheduler=cluster.scheduler_address) as executor,
    ):
        arriving = executor.stream(lambda shared, task: time.sleep(0.2), None, range(50))
        next(arriving)
        cluster.scale(0)
        with pytest.raises(trueup.InputError, match="has had no worker"):
            list(arriving)


def test_a_task_that_kills_its_worker_gets_a_clear_message(distributed):
    with (
        local_cluster(distributed, 1, processes=True) as cluster,
        Executor(scheduler=cluster.scheduler_address) as executor,
    ):
        cluster.scheduler.allowed_failures = 0
        with pytest.raises(trueup.InputError, match="could not run a task"):
            executor.run(lambda shared, task: os._exit(9), None, [1])


@pytest.mark.parametrize("accepts", [False, True])
def test_an_unreachable_or_silent_scheduler_gets_a_clear_message(accepts, distributed, table, monkeypatch):
    monkeypatch.setattr("trueup.parallel.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if accepts:
            held.listen()
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(trueup.InputError, match=f"no Dask scheduler answered at {address}"):
            trueup.study(table, "churn", scheduler=address)


def test_workers_with_other_versions_are_refused(distributed, monkeypatch):
    monkeypatch.setattr(
        distributed.Client, "run", lambda *_, **__: {"there": provenance.library_versions() | {"numpy": "1"}}
    )
    with (
        local_cluster(distributed, 1, False) as cluster,
        pytest.raises(trueup.InputError, match="has numpy 1,"),
    ):
        Executor(scheduler=cluster.scheduler_address).__enter__()
