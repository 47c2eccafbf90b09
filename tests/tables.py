"""Small tables with a known signal, for tests to plant faults in."""

import numpy as np
import polars as pl
from scipy.special import expit

import trueup

COSTS = {"value": "24 * fee", "offer_cost": 50}


def customers(rows=1200, seed=0, intercept=-1.2):
    """A sound table. `risk` is not in it: see `true_risk`."""
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "customer_id": [f"C{seed}x{number:06d}" for number in rng.permutation(rows)],
            "tenure": rng.integers(0, 72, rows),
            "fee": rng.uniform(20, 110, rows).round(2),
            "calls": rng.poisson(2, rows),
            "usage": rng.normal(size=rows).round(4),
            "plan": rng.choice(["basic", "plus", "max"], rows),
        }
    )
    return frame.with_columns(churn=pl.Series(rng.random(rows) < true_risk(frame, intercept)).cast(pl.Int8))


def true_risk(frame, intercept=-1.2):
    margin = (
        intercept
        - 0.04 * (pl.col("tenure") - 36)
        + 0.35 * (pl.col("calls") - 2)
        - 0.6 * pl.col("usage")
        + 0.9 * (pl.col("plan") == "basic")
        - 0.3
    )
    return expit(frame.select(margin).to_series().to_numpy())


def marked(frame, if_churned, otherwise, seed=1):
    """A 0-or-1 column that is set for these shares of the churners and of the rest."""
    chance = np.where(frame["churn"] == 1, if_churned, otherwise)
    return pl.Series(np.random.default_rng(seed).random(len(frame)) < chance).cast(pl.Int8)


def audit(frame, **options):
    """With the one quick model, unless the test is about models."""
    if not options.get("data_only") and "predictions" not in options:
        options.setdefault("model", "logistic")
    return trueup.audit(frame, options.pop("target", "churn"), **{"jobs": 1, **options})


def confirmed_audit(frame, **options):
    """With every feature confirmed, which spares the search for the columns that the score relies on."""
    roles = (options.get(role, []) for role in ("predictions", "protected", "drop", "group", "time"))
    others = {name for names in roles for name in ([names] if isinstance(names, str) else names)}
    features = [name for name in frame.columns if name not in {"churn", "customer_id", *others}]
    return audit(frame, **{"keep": features, **options})


def found(report, check):
    return [finding for finding in report.findings if finding.check == check]


def status(report, check):
    return next(each.status for each in report.checks if each.check == check)


def role(report, column):
    return next(each.role for each in report.data.columns if each.name == column)
