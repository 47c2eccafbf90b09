"""Months of a business whose true risks are known, with changes planted at a known size."""

from datetime import date

import numpy as np
import polars as pl
from scipy.special import expit, logit

import trueup
from tests.tables import customers, true_risk

PRICES = {"value": "24 * fee", "offer_cost": 150, "save_rate": 0.3}


def risk_of(frame, shift=0.0, decayed=False):
    """After a decay, heavy use raises the risk as much as it once lowered it."""
    return expit(logit(true_risk(frame)) + shift + 1.2 * decayed * frame["usage"].to_numpy())


def month(number, rows=4000, shift=0.0, decayed=False, usage=0.0):
    frame = customers(rows, number + 1).with_columns(pl.col("usage") + usage, month=date(2025, number + 1, 1))
    churn = np.random.default_rng([number, 7]).random(rows) < risk_of(frame, shift, decayed)
    return frame.with_columns(churn=pl.Series(churn).cast(pl.Int8))


def unlabelled(frame):
    return frame.with_columns(churn=pl.lit(None, pl.Int8))


def keeping_churners(frame, share):
    """The same month when only this share of its churners have left so far."""
    seen = pl.Series(np.random.default_rng(3).random(len(frame)) < share)
    return frame.with_columns(pl.col("churn") * seen.cast(pl.Int8))


def monitor(policy, *months, **options):
    return trueup.monitor(policy, pl.concat(months), jobs=1, **options)


def probabilities(policy, frame):
    """The policy's probability for each row, as `score` gives it."""
    listed = trueup.score(policy, frame.drop("churn"), reasons="none", jobs=1).tables()["contacts"]
    return frame.join(listed, on="customer_id", maintain_order="left")["probability"].to_numpy()
