"""Simulated campaigns with known effects."""

import numpy as np
import polars as pl
from scipy.special import expit

import trueup


def by_plan(table, risk):
    """A call saves 60% of the churners on the plan `basic`, and adds 8 points on the plan `plus`."""
    return np.select([table["plan"] == "basic", table["plan"] == "plus"], [0.6 * risk, -0.08], 0.0)


def no_effect(table, risk):
    return 0 * risk


def campaign(rows, offers=None, seed=0, assign=None):
    """A table with `arm` and `churn`. `offers` maps an arm to its effect, and `assign` gives the chance of a call."""
    rng, offers = np.random.default_rng(seed), offers or {"call": by_plan}
    table = pl.DataFrame(
        {
            "customer_id": [f"C{number:06}" for number in range(rows)],
            "plan": rng.choice(["basic", "plus", "family"], rows),
            "tenure": rng.uniform(0, 60, rows).round(1),
            "fee": rng.uniform(10, 50, rows).round(2),
            "usage": rng.normal(size=rows).round(3),
        }
    )
    arm = rng.choice(["control", *offers], rows)
    if assign is not None:
        arm = np.where(rng.random(rows) < assign(table), "call", "control")
    risk = risk_of(table)
    chance = risk - sum((arm == name) * effect(table, risk) for name, effect in offers.items())
    return table.with_columns(arm=arm, churn=(rng.random(rows) < chance).astype(int))


def risk_of(table):
    return expit(0.3 - 0.05 * table["tenure"].to_numpy())


def uplift(table, **options):
    return trueup.uplift(table, "churn", **{"arm": "arm", "control": "control", "jobs": 1} | options)


def flagged(report, check):
    return [each for each in report.findings if each.check == check]
