"""Audit generated tables within a budget of memory, on this machine and on a cluster.

python benchmarks/large_tables.py scale     a monthly history and a tenth of it: memory, time and exact counts
python benchmarks/large_tables.py compare   the sampled audit against the one in memory, of two tables
python benchmarks/large_tables.py cluster   audit and score here, on two workers, and while one of those is lost

Each takes `--rows N`, `--memory SIZE`, and `--keep FOLDER`, in which the tables stay for a second run.
`cluster --only audit` or `--only score` runs one of the two commands.
"""

import argparse
import hashlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from trueup.demo import synthetic

MONTHS, CUSTOMERS_A_FILE = 12, 100_000
COSTS = ["--value", "12 * monthly_fee", "--offer-cost", "20", "--capacity", "0.1"]
HISTORY = ["--group", "customer_id", "--time", "month", "--horizon", "1m", "--as-of", "2025-01-01"]


def write_customers(folder: Path, rows: int) -> None:
    """One row for each customer, with a leak, a derived column, and copies of 3% of the rows."""
    rng = np.random.default_rng(0)
    table = synthetic.with_outcomes(synthetic.subscribers(round(rows / 1.03), rng), rng)
    table = synthetic.with_exit_reason(synthetic.with_total_billed(table, rng), rng)
    for number, part in enumerate(synthetic.with_copies(table, 0.03, rng).iter_slices(CUSTOMERS_A_FILE)):
        part.write_parquet(folder / f"part-{number}.parquet")


def write_history(folder: Path, rows: int) -> None:
    """A row for each customer and month until the customer leaves, in a folder for each month. 1% of ages are blank."""
    rng, written, number = np.random.default_rng(0), 0, 0
    while written < rows:
        size = min(CUSTOMERS_A_FILE, (rows - written) // 10 + 1)
        active = synthetic.subscribers(size, rng, first_id=number * CUSTOMERS_A_FILE)
        for month in range(1, MONTHS + 1):
            left = rng.random(len(active)) < expit(synthetic.risk_log_odds(active) - 2.5)
            (own := folder / f"month={date(2024, month, 1)}").mkdir(exist_ok=True)
            age = pl.when(pl.Series(rng.random(len(active)) > 0.01)).then("age")
            active.with_columns(age, churned=pl.Series(left)).write_parquet(own / f"part-{number}.parquet")
            written += len(active)
            active = active.filter(~left).with_columns(
                pl.col("tenure_months") + 1,
                (pl.col("hours_used") * rng.lognormal(0, 0.2, (~left).sum())).round(1),
            )
        number += 1


def write_new_customers(folder: Path, rows: int) -> None:
    """One row for each customer, with the outcome."""
    rng = np.random.default_rng(1)
    for first in range(0, rows, CUSTOMERS_A_FILE):
        some = synthetic.subscribers(min(CUSTOMERS_A_FILE, rows - first), rng, first_id=first)
        synthetic.with_outcomes(some, rng).write_parquet(folder / f"part-{first // CUSTOMERS_A_FILE}.parquet")


def table(home: Path, write: Callable[[Path, int], None], rows: int) -> Path:
    """The folder of a generated table, which is written unless an earlier run has completed it."""
    folder = home / f"{write.__name__.removeprefix('write_')}-{rows}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        write(folder, rows)
        (folder / "_SUCCESS").touch()
    return folder


@dataclass(frozen=True)
class Run:
    report: dict
    seconds: float
    megabytes: float


def measured(*words: object) -> tuple[str, float, float, float]:
    """Run trueup in a process of its own. Returns its output, its wall and CPU seconds, and its peak in megabytes."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "trueup", *map(str, words)], stdout=output, stderr=messages
        )
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        if not (text := output.read()):
            messages.seek(0)
            sys.exit(f"`{words[0]}` ended with status {status}:\n{messages.read()[-2000:]}")
    megabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return text, seconds, used.ru_utime + used.ru_stime, megabytes


def audit(folder: Path, flags: list[str], memory: str) -> Run:
    """Audit with the page, and print the figures."""
    with tempfile.TemporaryDirectory() as out:
        flags = [*COSTS, *flags, "--memory", memory, "--jobs", "2", "--out", out]
        _, seconds, cpu, megabytes = measured("audit", folder, "--target", "churned", *flags)
        report = json.loads(Path(out, "report.json").read_text(encoding="utf-8"))
    run = Run(report, seconds, megabytes)
    auc, saving = report["metrics"]["roc_auc"], report["decision"]["saving_per_1000"]
    rows, sample = report["data"]["rows"], report["protocol"]["sample"]
    print(
        f"--memory {memory}: {rows:,} rows, {sample['rows'] if sample else rows:,} in memory, "
        f"peak {run.megabytes:,.0f} MB, {seconds:.0f} s, CPU {cpu:.0f} s\n"
        f"  {report['models']['chosen']}: AUC {auc['value']:.4f} ({auc['low']:.4f} to {auc['high']:.4f}), "
        f"holdout {auc['holdout']:.4f}; saving {saving['value']:,.0f}, holdout {saving['holdout']:,.0f}",
        flush=True,
    )
    return run


def score(policy: Path, folder: Path, memory: str, flags: list[str]) -> Run:
    """Write a list with reasons for 1% of the customers. The report gets the list's SHA-256 as `list`."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "list.csv")
        flags = [
            "--capacity",
            "0.01",
            "--reasons",
            "contacted",
            *flags,
            "--jobs",
            "2",
            "--json",
            "--out",
            str(out),
        ]
        text, seconds, cpu, megabytes = measured("score", policy, folder, "--memory", memory, *flags)
        with out.open("rb") as file:
            report = json.loads(text) | {"run": None, "list": hashlib.file_digest(file, "sha256").hexdigest()}
    print(
        f"score: {report['rows']:,} rows, peak {megabytes:,.0f} MB, {seconds:.0f} s, CPU {cpu:.0f} s",
        flush=True,
    )
    return Run(report, seconds, megabytes)


def findings(report: dict) -> set[tuple]:
    return {(each["check"], each["severity"], *each["columns"]) for each in report["findings"]}


def counts(report: dict) -> list:
    data = report["data"]
    repeats = [each["evidence"] for each in report["findings"] if each["check"] == "duplicate-rows"]
    return [
        *(data[name] for name in ("rows", "positives", "rows_read", "left_out", "columns")),
        [(each["start"], each["rows"], each["positives"]) for each in data["periods"]],
        [(each["exact"], each["same_features"], each["distinct"], each["most_copies"]) for each in repeats],
    ]


def has_exact_counts(report: dict, folder: Path) -> bool:
    """Compare an audit of the history with polars' own counts of each month. Equal rows have one month."""
    months, equal, blanks = [], 0, 0
    for own in sorted(folder.glob("month=*")):
        rows = pl.read_parquet(own / "*.parquet", hive_partitioning=False).drop("customer_id")
        months.append((own.name.removeprefix("month="), len(rows), rows["churned"].sum()))
        equal += len(rows) - rows.drop("churned").n_unique()
        blanks += sum(rows.null_count().row(0))
    data = report["data"]
    repeats = [each["evidence"] for each in report["findings"] if each["check"] == "duplicate-rows"]
    print(
        f"  polars counts {sum(each[1] for each in months):,} rows, {equal:,} equal to another, {blanks:,} blanks"
    )
    return (
        months == [(each["start"], each["rows"], each["positives"]) for each in data["periods"]]
        and (data["rows"], data["positives"]) == tuple(sum(each[at] for each in months) for at in (1, 2))
        and equal == sum(each["same_features"] for each in repeats)
        and blanks == sum(each["missing"] for each in data["columns"])
    )


def scale(home: Path, rows: int = 100_000_000, memory: str = "4GB") -> None:
    folders = [table(home, write_history, size) for size in (rows // 10, rows)]
    small, large = (audit(folder, HISTORY, memory) for folder in folders)
    print(f"Ten times the rows take {large.seconds / small.seconds:.1f} times as long")
    # A new process starts with its parent's peak memory, so the counting comes after both audits.
    for run, folder in zip((small, large), folders, strict=True):
        print(f"Exact counts: {has_exact_counts(run.report, folder)}")


def compare(home: Path, rows: int = 2_000_000, memory: str = "1.5GB") -> None:
    for write, flags in ((write_history, HISTORY), (write_customers, [])):
        print(write.__doc__, flush=True)
        folder = table(home, write, rows)
        sampled, whole = (audit(folder, flags, size).report for size in (memory, "1TB"))
        aucs = sampled["metrics"]["roc_auc"], whole["metrics"]["roc_auc"]
        folds, holdout = (aucs[0][name] - aucs[1][name] for name in ("value", "holdout"))
        print(f"  Difference in AUC: {folds:+.4f} cross-validated, {holdout:+.4f} on the holdout")
        print(f"  Equal counts: {counts(sampled) == counts(whole)}")
        print(f"  Findings in both: {len(findings(sampled) & findings(whole))}")
        print(f"  Only in the sample: {findings(sampled) - findings(whole)}")
        print(f"  Only in memory: {findings(whole) - findings(sampled)}", flush=True)


def cluster(home: Path, rows: int = 10_000_000, memory: str | None = None, only: str | None = None) -> None:
    """Every run has the same `memory`, on which a sample depends. By default it is that of a cluster's client."""
    if only != "score":
        folder = table(home, write_history, rows)
        on_workers(lambda flags: audit(folder, [*HISTORY, *flags], memory or "1.5GB"))
    if only != "audit":
        audited, policy = table(home, write_new_customers, 20_000), home / "policy"
        measured("audit", audited, "--target", "churned", *COSTS, "--model", "lightgbm", "--out", policy)
        on_workers(partial(score, policy, table(home, write_new_customers, rows), memory or "1.2GB"))


def on_workers(run: Callable[[list[str]], Run]) -> None:
    """Compare a local run with one on two workers, and with one that loses a worker. `run` takes further flags."""
    import distributed

    local = run([])
    no_dashboard = {
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", silence_logs=50, **no_dashboard
        ) as workers,
        ThreadPoolExecutor(1) as thread,
    ):
        flags, scheduler = ["--scheduler", workers.scheduler_address], workers.scheduler
        both = run(flags)
        print(f"Two workers. {agreement(both, local)}", flush=True)
        halfway, running = 1.5 * scheduler.n_tasks, thread.submit(run, flags)
        while scheduler.n_tasks < halfway and not running.done():
            time.sleep(0.05)
        if running.done():
            sys.exit("The run ended before a worker could be killed.")
        workers.workers[0].status = distributed.Status.closing_gracefully
        os.kill(workers.workers[0].pid, signal.SIGKILL)
        lost = running.result()
        print(f"One killed after half of the tasks, {len(scheduler.workers)} left. {agreement(lost, local)}")


def agreement(run: Run, local: Run) -> str:
    differing = [name for name, value in local.report.items() if run.report[name] != value]
    return f"Unlike the local run: {', '.join(differing) or 'nothing'}. Client: {run.megabytes:,.0f} MB"


def main() -> None:
    tasks = {each.__name__: each for each in (scale, compare, cluster)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--rows", type=int, default=argparse.SUPPRESS)
    parser.add_argument("--memory", default=argparse.SUPPRESS)
    parser.add_argument("--only", choices=["audit", "score"], default=argparse.SUPPRESS)
    parser.add_argument("--keep", type=Path)
    given = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        tasks[given.pop("task")](given.pop("keep") or Path(scratch), **given)


if __name__ == "__main__":
    main()
