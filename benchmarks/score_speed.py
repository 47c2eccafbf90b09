"""The speed of `score` beside that of an earlier commit in the same run, and its memory under `--memory`.

    python benchmarks/score_speed.py [list] [reasons] [large] [--rows N] [--memory SIZE] [--against COMMIT]

list     A CSV file of 10 million rows, with a capacity of 1% and reasons for the contacts.
reasons  A CSV file of a million rows, with LightGBM's reasons for everyone.
large    A folder of 100 million rows of Parquet, within the memory. It needs about 30 GB in the temporary folder.

Each version scores with the policy of its own audit. The tables have outcomes, so every run includes a backtest.
It needs a Unix and the project's git history.
"""

import argparse
import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from speed import COSTS, TRUEUP, compile_source, generate, measure, show

ROOT = Path(__file__).resolve().parent.parent
FOR_CONTACTS = ["--capacity", "0.01", "--reasons", "contacted"]


def source_of(commit: str, folder: Path) -> Path:
    archive = folder / "earlier.tar"
    subprocess.run(["git", "-C", ROOT, "archive", "--output", archive, commit, "src"], check=True)
    with tarfile.open(archive) as files:
        files.extractall(folder / "earlier", filter="data")
    return folder / "earlier" / "src"


def scoring(source: Path, folder: Path, model: list[str]) -> tuple[list, str]:
    """Audit with this source. Returns the start of a command that scores with its policy, and the model's name."""
    compile_source(source)
    trueup, out = ["env", f"PYTHONPATH={source}", *TRUEUP], Path(tempfile.mkdtemp(dir=folder))
    audited = generate(folder / "audited.csv", 20_000)
    measure([*trueup, "audit", audited, "--target", "churned", *COSTS, *model, "--out", out], 1)
    return [*trueup, "score", out / "policy.json"], json.loads((out / "policy.json").read_bytes())[
        "model_name"
    ]


def compare(work: str, rows: int, model: list[str], flags: list[str], folder: Path, commit: str) -> None:
    table, usages, models = generate(folder / "table.csv", rows), [], []
    for source in (ROOT / "src", source_of(commit, folder)):
        command, name = scoring(source, folder, model)
        usages.append(measure([*command, table, *flags, "--out", folder / "list.csv"], 1))
        models.append(name)
    show(f"{work}, {rows:,} rows, {models[0]}", usages[0], f"{commit}, {models[1]}", usages[1])
    show(f"The same at {commit}", usages[1])
    table.unlink()


def contacts(folder: Path, asked: argparse.Namespace) -> None:
    compare("Reasons for 1%", asked.rows or 10_000_000, [], FOR_CONTACTS, folder, asked.against)


def reasons(folder: Path, asked: argparse.Namespace) -> None:
    compare("Reasons for all", asked.rows or 1_000_000, ["--model", "lightgbm"], [], folder, asked.against)


def large(folder: Path, asked: argparse.Namespace) -> None:
    rows, out = asked.rows or 100_000_000, folder / "list.parquet"
    (command, model), table = scoring(ROOT / "src", folder, []), generate(folder / "table", rows)
    usage = measure([*command, table, *FOR_CONTACTS, "--memory", asked.memory, "--out", out], 1)
    show(f"Reasons for 1%, {rows:,} rows of Parquet, {model}, `--memory {asked.memory}`", usage)
    require_ranked(out, rows)


def require_ranked(path: Path, rows: int) -> None:
    """Exit unless the list has every row in order of gain, and its first hundredth are the contacts."""
    import polars as pl

    listed, last = pl.scan_parquet(path), float("inf")
    sound = listed.select(pl.len()).collect().item() == rows
    for start in range(0, rows, 1_000_000):
        some = listed.select("rank", "expected_gain", "contact").slice(start, 1_000_000).collect()
        gain = some["expected_gain"]
        sound &= gain[0] <= last and gain.is_sorted(descending=True)
        sound &= (some["contact"] == (some["rank"] <= rows // 100)).all()
        last = gain[-1]
    if not sound:
        sys.exit("The list is not complete and in order.")


PARTS = {"list": contacts, "reasons": reasons, "large": large}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--memory", default="4GB")
    parser.add_argument("--against", default="9795f69", metavar="COMMIT")
    arguments = parser.parse_args()
    print("| Work | Wall, s | CPU, s | Memory, GB | Against | Wall ratio | CPU ratio | Memory ratio |")
    print("|---" * 8 + "|")
    for name in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch), arguments)
