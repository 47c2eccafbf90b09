"""The demo's table: synthetic subscribers, with four planted faults."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trueup.data import synthetic
from trueup.files import write_files

SETTINGS: dict[str, Any] = {
    "target": "churned",
    "value": "12 * monthly_fee",
    "offer_cost": 25,
    "save_rate": 0.3,
}


def demo_table(size: int = 5_000, seed: int = 0) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    customers = synthetic.with_outcomes(
        synthetic.with_total_billed(synthetic.subscribers(size, rng), rng), rng
    )
    return synthetic.with_copies(synthetic.with_exit_reason(customers, rng), 0.08, rng)


def write_demo_table(folder: Path) -> Path:
    (path,) = write_files(folder, {"synthetic_customers.csv": demo_table().write_csv()})
    return path
