"""Wall time, CPU time and peak memory of the commands, each beside a baseline in the same run.

    python benchmarks/speed.py [start] [rows] [checks] [curve] [columns] [--telco FILE] [--runs N]

Every measurement is a fresh process, and the fastest of the runs is shown. It needs a Unix, for the memory.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

BASELINE = [sys.executable, str(Path(__file__).with_name("baseline.py"))]
TRUEUP = [sys.executable, "-m", "trueup"]
COSTS = ["--value", "12 * monthly_fee", "--offer-cost", "25"]
BATCH = 500_000


@dataclass(frozen=True, order=True)
class Usage:
    wall: float
    cpu: float
    gigabytes: float


def measure(command: list, runs: int) -> Usage:
    usages = []
    for _ in range(runs):
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, used = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) != 0:
            raise SystemExit(f"This failed: {' '.join(map(str, command))}")
        peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        usages.append(Usage(time.perf_counter() - start, used.ru_utime + used.ru_stime, peak / 1e9))
    return min(usages)


def in_turn(own: list, other: list, runs: int) -> tuple[Usage, Usage]:
    """The fastest run of each command. They take turns, so that a busy spell of the machine slows both."""
    ours, theirs = zip(*((measure(own, 1), measure(other, 1)) for _ in range(runs)), strict=True)
    return min(ours), min(theirs)


def compile_source(folder: Path) -> None:
    """Write the bytecode, as an installation does. The baselines' libraries have theirs."""
    compileall.compile_dir(folder, quiet=1)


def show(work: str, own: Usage, against: str = "", other: Usage | None = None) -> None:
    ratios = (
        ["", "", ""]
        if other is None
        else [f"{a / b:.2f}" for a, b in zip(vars(own).values(), vars(other).values(), strict=True)]
    )
    print(
        f"| {work} | {own.wall:.1f} | {own.cpu:.1f} | {own.gigabytes:.2f} | {against} | "
        + " | ".join(ratios)
        + " |",
        flush=True,
    )


def generate(path: Path, rows: int, columns: int = 0, stores: int = 0) -> Path:
    """In a process of its own, because a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(write_table, path, rows, columns, stores).result()


def write_table(path: Path, rows: int, columns: int, stores: int = 0) -> Path:
    """One CSV file, or a folder of Parquet files if the path has no extension."""
    if not path.suffix:
        path.mkdir()
        for number, frame in enumerate(batches(rows, columns, stores)):
            frame.write_parquet(path / f"part-{number}.parquet", row_group_size=100_000)
        return path
    with path.open("wb") as file:
        for number, frame in enumerate(batches(rows, columns, stores)):
            frame.write_csv(file, include_header=not number)
    return path


def batches(rows: int, columns: int, stores: int):
    """Synthetic subscribers with a derived column and seven add-ons, 21 columns like Telco; or padded with noise.

    Each of the `stores` keeps its own share of the churners on each plan.
    """
    import numpy as np
    import polars as pl

    from trueup.demo import synthetic

    for start in range(0, rows, BATCH):
        rng = np.random.default_rng(start)
        frame = synthetic.subscribers(min(BATCH, rows - start), rng, first_id=start + 1)
        frame = synthetic.with_outcomes(synthetic.with_total_billed(frame, rng), rng)
        frame = frame.with_columns(
            pl.Series(f"add_on_{n}", rng.choice(["Yes", "No"], len(frame))) for n in range(7)
        )
        if stores:
            store = rng.integers(stores, size=len(frame))
            shares = np.random.default_rng(1).uniform(0, 0.8, (stores, 2))
            kept = rng.random(len(frame)) < shares[store, (frame["plan"] == "Basic").cast(pl.Int8)]
            frame = frame.with_columns(
                store="S" + pl.Series(store).cast(pl.String),
                churned=frame["churned"].set(pl.Series(kept), "No"),
            )
        noise = range(columns - frame.width)
        frame = frame.with_columns(pl.Series(f"x{n}", rng.normal(size=len(frame)).round(3)) for n in noise)
        yield frame


def write_like_telco(path: Path, telco: Path, rows: int) -> Path:
    """Telco's customers drawn again and again, each time with a new identifier and slightly different charges."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    frame = pl.read_csv(telco, infer_schema=False).sample(rows, with_replacement=True, seed=0)
    monthly = (frame["MonthlyCharges"].cast(pl.Float64) * rng.uniform(0.95, 1.05, rows)).round(2)
    total = (monthly * frame["tenure"].cast(pl.Float64) * rng.uniform(0.95, 1.05, rows)).round(2)
    frame.with_columns(
        customerID=pl.Series(rng.permutation(rows)).cast(pl.String).str.zfill(7)
        + "-"
        + frame["customerID"].str.tail(5),
        MonthlyCharges=monthly,
        TotalCharges=total.cast(pl.String).set(frame["tenure"] == "0", " "),
    ).write_csv(path)
    return path


def whole_audit(work: str, table: Path, target: str, costs: list, folder: Path, runs: int) -> Usage:
    audit = [*TRUEUP, "audit", table, "--target", target, *costs, "--out", folder / "out"]
    own, plain = in_turn(audit, [*BASELINE, table, target], runs)
    show(work, own, "plain script", plain)
    return own


def start(folder: Path, asked: argparse.Namespace) -> None:
    importing = measure([sys.executable, "-c", "import sklearn"], max(asked.runs, 3))
    show("`--help`", measure([*TRUEUP, "--help"], max(asked.runs, 3)), "importing scikit-learn", importing)
    if asked.telco:
        costs = ["--value", "24 * MonthlyCharges", "--offer-cost", "50"]
        whole_audit("Audit with its page, Telco", asked.telco, "Churn", costs, folder, max(asked.runs, 3))


def rows(folder: Path, asked: argparse.Namespace) -> None:
    audits = {}
    for size in (7_000, 100_000, 1_000_000):
        table = generate(folder / "table.csv", size)
        audits[size] = whole_audit(
            f"Audit with its page, {size:,} rows", table, "churned", COSTS, folder, asked.runs
        )
    show("The same", audits[1_000_000], "a tenth of the rows", audits[100_000])


def checks(folder: Path, asked: argparse.Namespace) -> None:
    tables = {"1,000,000 rows": (generate(folder / "table.csv", 1_000_000), "churned")}
    if asked.telco:
        with ProcessPoolExecutor(1) as pool:
            like = pool.submit(write_like_telco, folder / "telco.csv", asked.telco, 1_000_000).result()
        tables["1,000,000 rows of Telco's columns"] = (like, "Churn")
    against = "pandas' reading" + (", with pyarrow" if find_spec("pyarrow") else "")
    for name, (table, target) in tables.items():
        checking, reading = in_turn(
            [*TRUEUP, "audit", table, "--target", target, "--data-only"],
            [sys.executable, "-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", table],
            max(asked.runs, 3),
        )
        show(f"`--data-only`, {name}", checking, against, reading)


def curve(folder: Path, asked: argparse.Namespace) -> None:
    """What fitting on a sample saves in time and costs in AUC, with a plain signal and a harder one."""
    for name, stores in (("the same table", 0), ("with 200 stores that each differ", 200)):
        table = generate(folder / "table.csv", 1_000_000, stores=stores)
        command = [*TRUEUP, "audit", table, "--target", "churned", *COSTS, "--out", folder / "out"]
        usages, reports = [], []
        for flags in ([], ["--fit-all-rows"]):
            usages.append(measure([*command, *flags], asked.runs))
            reports.append(json.loads((folder / "out" / "report.json").read_text()))
        own, full = (each["metrics"]["roc_auc"]["holdout"] for each in reports)
        fitted = reports[0]["protocol"]["fitted_rows"] or "all"
        work = f"1,000,000 rows, {name}: {fitted} fitted, holdout AUC {own:.4f}"
        show(work, usages[0], f"`--fit-all-rows`, AUC {full:.4f}", usages[1])


def columns(folder: Path, asked: argparse.Namespace) -> None:
    narrow, wide = (
        whole_audit(
            f"Audit, 7,000 rows of {width:,} columns",
            generate(folder / "table.csv", 7_000, width),
            "churned",
            COSTS,
            folder,
            asked.runs,
        )
        for width in (100, 1_000)
    )
    show("The same", wide, "a tenth of the columns", narrow)


PARTS = {part.__name__: part for part in (start, rows, checks, curve, columns)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--telco", type=Path, help="the Telco benchmark's CSV")
    parser.add_argument("--runs", type=int, default=1)
    arguments = parser.parse_args()
    compile_source(Path(find_spec("trueup").origin).parent)
    print(
        "| Work | Wall, s | CPU, s | Memory, GB | Against | Wall ratio | CPU ratio | Memory ratio |\n"
        + "|---" * 8
        + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts or PARTS:
            PARTS[name](Path(scratch), arguments)
