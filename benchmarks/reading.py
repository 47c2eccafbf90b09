"""Time and memory of reading, checking and typing a CSV, as ratios to `pandas.read_csv`.

    python benchmarks/reading.py TABLE.csv [--rows 1000000] [--columns 3000] [--runs 3]

The long file repeats the rows of TABLE.csv, with a fresh identifier in its first column. The wide file is 500
rows of random numbers. Each read runs in its own process; the best of the runs is shown.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

READERS = {
    "trueup": "from trueup.data.reading import read_table as read",
    "pandas": "from pandas import read_csv as read",
}
MEASURE = """
import json, sys, time
start = time.process_time()
table = read(sys.argv[1])
seconds, peak = time.process_time() - start, None
if sys.platform != "win32":
    import resource
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([seconds, peak]))
"""


def write_long(sample: Path, path: Path, rows: int) -> None:
    header, *lines = sample.read_text(encoding="utf-8").splitlines()
    tails = cycle(line.partition(",")[2] for line in lines)
    with path.open("w", encoding="utf-8") as file:
        file.write(header + "\n")
        file.writelines(f"C-{row:08},{tail}\n" for row, tail in enumerate(islice(tails, rows)))


def write_wide(path: Path, columns: int) -> None:
    draw = random.Random(0)
    lines = [",".join(f"x{place}" for place in range(columns))]
    lines += [",".join(f"{draw.gauss(0, 1):.4f}" for _ in range(columns)) for _ in range(500)]
    path.write_text("\n".join(lines), encoding="utf-8")


def compare(title: str, path: Path, runs: int) -> None:
    seconds = {}
    for name, importing in READERS.items():
        command = [sys.executable, "-c", importing + MEASURE, str(path)]
        seconds[name], peak = min(json.loads(subprocess.check_output(command)) for _ in range(runs))
        memory = f", peak {peak / 1e9:.2f} GB" if peak else ""
        print(f"{title}, {name}: {seconds[name]:.2f} CPU seconds{memory}")
    print(f"{title}: {seconds['trueup'] / seconds['pandas']:.2f} times pandas")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=3_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        write_long(arguments.table, path, arguments.rows)
        compare(f"{arguments.rows:,} rows", path, arguments.runs)
        write_wide(path, arguments.columns)
        compare(f"{arguments.columns:,} columns", path, arguments.runs)


if __name__ == "__main__":
    main()
