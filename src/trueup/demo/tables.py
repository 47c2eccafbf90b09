"""The demos' tables: synthetic subscribers with four planted faults, and the settings of their commands."""

from typing import Any

import numpy as np
import polars as pl

from trueup.demo import simulation, synthetic

AUDIT: dict[str, Any] = {"target": "churned", "value": "12 * monthly_fee", "offer_cost": 25, "save_rate": 0.3}
SCORE: dict[str, Any] = {"capacity": 200}

# A contact keeps some churners on most plans. On one plan it keeps none, and makes some others leave.
TRUE_SAVE_RATE, HARMED_PLAN, TRUE_HARM = 0.4, "Premium", 0.07
PROGRAMME_AUDIT: dict[str, Any] = {
    "value": "18 * monthly_fee",
    "offer_cost": 4,
    "save_rate": 0.25,
    "capacity": 0.35,
    "model": "logistic",
}
PROGRAMME_SCORE: dict[str, Any] = {"control": 7000, "explore": 1000, "reasons": "none"}
PROGRAMME_READOUT: dict[str, Any] = {"target": "churned", "by": "plan"}
PROGRAMME_UPLIFT: dict[str, Any] = {
    "target": "churned",
    "arm": "arm",
    "control": "control",
    "value": "18 * monthly_fee",
    "offer_cost": 4,
}


def faulty_table(size: int = 5_000, seed: int = 0) -> pl.DataFrame:
    """Return customers with four faults: blank numbers, a derived column, duplicate rows and a column that leaks
    the label.
    """
    rng = np.random.default_rng(seed)
    customers = synthetic.with_outcomes(
        synthetic.with_total_billed(synthetic.subscribers(size, rng), rng), rng
    )
    return synthetic.with_copies(synthetic.with_exit_reason(customers, rng), 0.08, rng)


def next_month(size: int = 1_000, seed: int = 1) -> pl.DataFrame:
    """Return other customers of the same business, without outcomes."""
    rng = np.random.default_rng(seed)
    return synthetic.with_total_billed(synthetic.subscribers(size, rng, first_id=100_001), rng)


def after_campaign(customers: pl.DataFrame, contacted: pl.Series, rng: np.random.Generator) -> pl.DataFrame:
    """Return the outcomes of the programme's campaign. `customers` has each one's plan, and outcome without it."""
    harmed = pl.col("plan") == HARMED_PLAN
    return simulation.run_campaign(customers, contacted, TRUE_SAVE_RATE * ~harmed, rng, TRUE_HARM * harmed)
