"""A simulated subscription business, month by month, with known risks and known effects of a contact."""

from datetime import date

import numpy as np
import polars as pl
from scipy.special import expit

from trueup.demo.synthetic import risk_log_odds, subscribers

FIRST_MONTH = date(2024, 1, 1)
# Turns the yearly log-odds into monthly ones, for a churn of about 2% a month.
_MONTHLY = -1.6
_OLDEST = 240


def month(number: int) -> date:
    """Return the first day of the month that is `number` months after FIRST_MONTH."""
    years, months = divmod(FIRST_MONTH.month - 1 + number, 12)
    return date(FIRST_MONTH.year + years, months + 1, 1)


def simulate(size: int, months: int, horizon: int, rng: np.random.Generator) -> pl.DataFrame:
    """Return monthly snapshots of `size` active customers. Each customer who leaves is replaced by a new one.

    `churned` says whether the customer left within `horizon` months, `left_by` is the first snapshot without them,
    and `monthly_risk` is their true probability of leaving in that month.
    """
    active, issued = _established_customers(size, rng), size
    snapshots, departures = [], []
    for number in range(months + horizon - 1):
        seen = _with_monthly_variation(active, rng)
        risk = expit(risk_log_odds(seen) + _MONTHLY)
        snapshots.append(seen.with_columns(snapshot=month(number), monthly_risk=pl.Series(risk)))
        leaving = pl.Series(rng.random(size) < risk)
        departures.append(active.filter(leaving).select("customer_id", left_by=month(number + 1)))
        joining = subscribers(int(leaving.sum()), rng, issued + 1).with_columns(
            tenure_months=pl.lit(0, pl.Int64)
        )
        issued += len(joining)
        active = pl.concat([active.filter(~leaving).with_columns(pl.col("tenure_months") + 1), joining])
    history = pl.concat(snapshots[:months]).join(
        pl.concat(departures), on="customer_id", how="left", maintain_order="left"
    )
    return history.with_columns(
        churned=_yes_or_no(pl.col("left_by") <= pl.col("snapshot").dt.offset_by(f"{horizon}mo"))
    )


def _established_customers(size: int, rng: np.random.Generator) -> pl.DataFrame:
    """Return the customers of a business that has run for years, sampled by their probability of having stayed.

    Starting with only new customers would give a churn rate that falls every month, as the riskiest leave first.
    """
    joined = subscribers(6 * size, rng).with_columns(
        tenure_months=pl.Series(rng.integers(0, _OLDEST, 6 * size))
    )
    tenure, hazard = joined["tenure_months"].to_numpy(), np.zeros(len(joined))
    for share in np.arange(0.05, 1, 0.1):
        then = joined.with_columns(tenure_months=pl.Series(np.floor(tenure * share)))
        hazard += tenure / 10 * expit(risk_log_odds(then) + _MONTHLY)
    staying = np.exp(-hazard)
    still_here = joined[rng.choice(len(joined), size, replace=False, p=staying / staying.sum())]
    return still_here.with_columns(subscribers(size, rng)["customer_id"])


def _with_monthly_variation(customers: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Add one month's random variation to each customer's usage."""
    variation = pl.Series(rng.lognormal(0, 0.25, len(customers)))
    return customers.with_columns(
        (pl.col("hours_used") * variation).round(1),
        (pl.col("days_since_login") / variation).round().cast(pl.Int64),
    )


def as_extracted(history: pl.DataFrame, as_of: date) -> pl.DataFrame:
    """Return the history as it is known on `as_of`. Customers who have not left by then are labelled as staying."""
    churned = _yes_or_no((pl.col("churned") == "Yes") & (pl.col("left_by") <= as_of))
    known = history.filter(pl.col("snapshot") < as_of).with_columns(churned=churned)
    return known.select(
        "customer_id", "snapshot", pl.exclude("customer_id", "snapshot", "left_by", "monthly_risk")
    )


def run_campaign(
    customers: pl.DataFrame,
    contacted: pl.Series,
    save_rate: float | pl.Expr,
    rng: np.random.Generator,
    harm: float | pl.Expr = 0.0,
) -> pl.DataFrame:
    """Return every customer's outcome after a campaign among the `contacted` identifiers.

    A contacted churner stays with chance `save_rate`, and a contacted customer who would have stayed leaves with
    chance `harm`. Either may be an expression in the columns of `customers`, and then differs by customer.
    """
    churned, draw = pl.col("churned") == "Yes", pl.lit(pl.Series(rng.random(len(customers))))
    changed = pl.col("customer_id").is_in(contacted.implode()) & (
        draw < pl.when(churned).then(save_rate).otherwise(harm)
    )
    return customers.select("customer_id", churned=_yes_or_no(churned != changed))


def _yes_or_no(condition: pl.Expr) -> pl.Expr:
    return pl.when(condition).then(pl.lit("Yes")).otherwise(pl.lit("No"))
