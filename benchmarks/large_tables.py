"""Audit generated tables within a budget of memory, and compare each audit with the one in memory.

python benchmarks/large_tables.py compare [ROWS [MEMORY]]   both audits, of customers and of a monthly history
python benchmarks/large_tables.py memory [ROWS [MEMORY]]    the audit within the budget alone, of the history
"""

import json
import os
import subprocess
import sys
import tempfile
from datetime import date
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
    """A row for each customer and month until the customer leaves, in a folder for each month."""
    rng, written, number = np.random.default_rng(0), 0, 0
    while written < rows:
        size = min(CUSTOMERS_A_FILE, (rows - written) // 10 + 1)
        active = synthetic.subscribers(size, rng, first_id=number * CUSTOMERS_A_FILE)
        for month in range(1, MONTHS + 1):
            left = rng.random(len(active)) < expit(synthetic.risk_log_odds(active) - 2.5)
            (own := folder / f"month={date(2024, month, 1)}").mkdir(exist_ok=True)
            active.with_columns(churned=pl.Series(left)).write_parquet(own / f"part-{number}.parquet")
            written += len(active)
            active = active.filter(~left).with_columns(
                pl.col("tenure_months") + 1,
                (pl.col("hours_used") * rng.lognormal(0, 0.2, (~left).sum())).round(1),
            )
        number += 1


def audit(folder: Path, flags: list[str], memory: str) -> dict:
    """Audit with the page in a process of its own, and print its figures."""
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile("w+") as messages:
        command = [
            sys.executable,
            "-m",
            "trueup",
            "audit",
            str(folder),
            "--target",
            "churned",
            *COSTS,
            *flags,
        ]
        command += ["--memory", memory, "--jobs", "2", "--out", out]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, used = os.wait4(process.pid, 0)
        if not Path(out, "report.json").exists():
            messages.seek(0)
            sys.exit(f"The audit ended with status {status}:\n{messages.read()[-2000:]}")
        report = json.loads(Path(out, "report.json").read_text(encoding="utf-8"))
    auc, saving = report["metrics"]["roc_auc"], report["decision"]["saving_per_1000"]
    rows, sample = report["data"]["rows"], report["protocol"]["sample"]
    print(
        f"--memory {memory}: {rows:,} rows, {sample['rows'] if sample else rows:,} in memory, "
        f"peak {used.ru_maxrss * 1024 / 1e6:,.0f} MB, CPU {used.ru_utime + used.ru_stime:.0f} s\n"
        f"  {report['models']['chosen']}: AUC {auc['value']:.4f} ({auc['low']:.4f} to {auc['high']:.4f}), "
        f"holdout {auc['holdout']:.4f}; saving {saving['value']:,.0f}, holdout {saving['holdout']:,.0f}",
        flush=True,
    )
    return report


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


def main(task: str = "compare", rows: str = "1000000", memory: str = "1GB") -> None:
    tables = [(write_customers, []), (write_history, HISTORY)]
    for write, flags in tables if task == "compare" else tables[1:]:
        with tempfile.TemporaryDirectory() as name:
            print(write.__doc__, flush=True)
            write(Path(name), int(rows))
            sampled = audit(Path(name), flags, memory)
            if task == "compare":
                whole = audit(Path(name), flags, "1TB")
                print(f"  Equal counts: {counts(sampled) == counts(whole)}")
                print(f"  Findings in both: {len(findings(sampled) & findings(whole))}")
                print(f"  Only in the sample: {findings(sampled) - findings(whole)}")
                print(f"  Only in memory: {findings(whole) - findings(sampled)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
