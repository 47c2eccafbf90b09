"""Wall time, CPU time and peak memory of `uplift`, beside an audit of the same table in the same run.

    python benchmarks/uplift_speed.py [ROWS]

The table is that of `speed.py`, with three random arms. Both commands price it and write their page and policy.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from speed import COSTS, TRUEUP, generate, measure, show


def add_campaign(path: Path) -> None:
    """A call keeps 40% of the churners on two plans and harms the third. A letter keeps a tenth on every plan."""
    import numpy as np
    import polars as pl

    from trueup.demo import simulation, tables

    rng, table = np.random.default_rng(0), pl.read_csv(path)
    table = table.with_columns(
        arm=pl.Series(["control", "call", "letter"]).gather(rng.integers(3, size=len(table)))
    )
    called, written = (table.filter(arm=arm)["customer_id"] for arm in ("call", "letter"))
    outcomes = tables.after_campaign(table, called, rng)
    outcomes = simulation.run_campaign(outcomes, written, 0.1, rng)
    table.with_columns(outcomes["churned"]).write_csv(path)


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = generate(Path(folder) / "table.csv", rows)
        with ProcessPoolExecutor(1) as pool:
            pool.submit(add_campaign, table).result()
        flags = [table, "--target", "churned", *COSTS, "--out"]
        audit = measure([*TRUEUP, "audit", *flags, Path(folder) / "audit"], 1)
        arms = ["--arm", "arm", "--control", "control"]
        uplift = measure([*TRUEUP, "uplift", *flags, Path(folder) / "uplift", *arms], 1)
    print("| Work | Wall, s | CPU, s | Memory, GB | Against | Wall ratio | CPU ratio | Memory ratio |")
    print("|---" * 8 + "|")
    show(f"`audit`, {rows:,} rows", audit)
    show(f"`uplift`, {rows:,} rows", uplift, "the audit", audit)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
