"""The raw tables of a simulated subscription business, in which each customer's monthly risk is known."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from trueup.demo.simulation import month
from trueup.demo.synthetic import subscribers
from trueup.files import write_files

# Months are numbered from the first snapshot. The tables start earlier, and the simulation runs on past today.
_FIRST, TODAY, HORIZON = -3, 12, 2
_ATTRIBUTES = ("plan", "contract", "payment", "monthly_fee")
_NOTICE_DAYS = 14
SPEC = f"""\
key = "customer_id"
from = {month(0)}
every = "1m"
horizon = "{HORIZON}m"
as-of = {month(TODAY)}

[churn]
table = "subscriptions"
start = "start_date"
end = "cancel_date"
notice = "cancel_requested"

[tables.subscriptions]
path = "synthetic_subscriptions.csv"
fixed = ["plan", "contract", "payment", "monthly_fee"]

[tables.sessions]
path = "synthetic_sessions.csv"
time = "day"

[tables.tickets]
path = "synthetic_tickets.csv"
time = "day"

[tables.payments]
path = "synthetic_payments.csv"
time = "day"
"""
# `trueup snapshots` adds its own keys to this file, and keeps this one.
AUDIT_CONFIG = """\
# The tables of events begin later than most customers did, so these columns grow every month.
drop = [
    "days_since_first_sessions", "sessions_count_so_far", "days_with_sessions_so_far",
    "days_since_first_tickets", "tickets_count_so_far", "days_with_tickets_so_far",
    "days_since_first_payments", "payments_count_so_far", "days_with_payments_so_far",
]
# `trueup snapshots` rewrites the keys below. `keep` lists the columns that it has confirmed.
"""


@dataclass(frozen=True)
class Business:
    """`tables` are the raw tables as they are today.

    `causes` has one row for each customer and month, with all that the risk depends on and the true `monthly_risk`.
    `notices` has the day on which each customer gave notice, also after today.
    """

    tables: dict[str, pl.DataFrame]
    causes: pl.DataFrame
    notices: pl.DataFrame

    def save(self, folder: Path) -> Path:
        """Write the tables and their spec, and return the spec's path."""
        files = {f"synthetic_{name}.csv": table.write_csv() for name, table in self.tables.items()}
        return write_files(folder, {"snapshots.toml": SPEC, **files})[0]

    def outcomes(self) -> pl.DataFrame:
        """For each of today's customers, whether they would leave within the horizon if nobody contacted them."""
        leaves = pl.col("cancel_requested") < month(TODAY + HORIZON)
        today = self.causes.filter(pl.col("snapshot") == month(TODAY)).join(
            self.notices, "customer_id", "left", maintain_order="left"
        )
        return today.select(
            "customer_id", churned=pl.when(leaves).then(pl.lit("Yes")).otherwise(pl.lit("No"))
        )


def simulate_business(size: int, rng: np.random.Generator) -> Business:
    """Simulate about `size` active customers. New ones join as fast as others leave."""
    tenure = pl.col("tenure_months") * 30 + pl.Series(rng.integers(1, 30, size))
    active = _joining(size, 1, rng).with_columns(start_date=month(_FIRST) - pl.duration(days=tenure))
    everyone, causes, notices = [active], [], []
    events: dict[str, list[pl.DataFrame]] = {"sessions": [], "tickets": [], "payments": []}
    for number in range(_FIRST, TODAY + HORIZON):
        start, days = month(number), (month(number + 1) - month(number)).days
        risk = np.full(len(active), 0.04)
        if number >= 0:
            causes.append(_causes(active, events, start))
            risk = causes[-1]["monthly_risk"].to_numpy()
        leaving = pl.Series(rng.random(len(active)) < risk)
        notices.append(
            active.filter(leaving).select(
                "customer_id", cancel_requested=_days(start, days, int(leaving.sum()), rng)
            )
        )
        new = _joining(int(leaving.sum()), sum(map(len, everyone)) + 1, rng)
        everyone.append(new.with_columns(start_date=_days(start, days, len(new), rng)))
        drift = 0.8 * pl.col("engagement") + pl.Series(rng.normal(0, 0.6, len(active)))
        active = pl.concat([active.with_columns(engagement=drift), everyone[-1]])
        for name, table in _events(
            active.join(notices[-1], "customer_id", "left", maintain_order="left"), start, days, rng
        ).items():
            events[name].append(table)
        active = active.join(notices[-1], "customer_id", "anti", maintain_order="left")
    known = pl.when(pl.col("cancel_requested") < month(TODAY)).then(pl.col("cancel_requested"))
    subscriptions = (
        pl.concat(everyone)
        .join(pl.concat(notices), "customer_id", "left", maintain_order="left")
        .filter(pl.col("start_date") < month(TODAY))
        .select(
            "customer_id",
            "start_date",
            known,
            *_ATTRIBUTES,
            cancel_date=known + pl.duration(days=_NOTICE_DAYS),
        )
        .with_columns(
            status=pl.when(pl.col("cancel_date").is_null())
            .then(pl.lit("active"))
            .otherwise(pl.lit("cancelled"))
        )
    )
    tables = {name: pl.concat(parts).filter(pl.col("day") < month(TODAY)) for name, parts in events.items()}
    return Business({"subscriptions": subscriptions, **tables}, pl.concat(causes), pl.concat(notices))


def _joining(size: int, first_id: int, rng: np.random.Generator) -> pl.DataFrame:
    """New customers, with three traits that no table shows."""
    traits = {
        "engagement": rng.normal(size=size),
        "ticket_rate": rng.gamma(0.7, 0.3, size),
        "late_rate": rng.beta(0.5, 5, size),
    }
    return (
        subscribers(size, rng, first_id)
        .select("customer_id", "tenure_months", *_ATTRIBUTES)
        .hstack(pl.DataFrame(traits))
    )


def _days(start: date, days: int, size: int, rng: np.random.Generator) -> pl.Series:
    return pl.Series(np.datetime64(start) + rng.integers(0, days, size))


def _events(
    active: pl.DataFrame, start: date, days: int, rng: np.random.Generator
) -> dict[str, pl.DataFrame]:
    """One month's sessions, tickets and payments, between each customer's start and notice."""

    def rows(counts: np.typing.NDArray[np.int64]) -> pl.DataFrame:
        repeated = active[np.repeat(np.arange(len(active)), counts)]
        dated = repeated.with_columns(day=_days(start, days, len(repeated), rng))
        return dated.filter(
            pl.col("day").is_between("start_date", pl.col("cancel_requested").fill_null(date.max))
        )

    sessions = rows(rng.poisson(2.5 * np.exp(0.6 * active["engagement"].to_numpy())))
    tickets, payments = (
        rows(rng.poisson(active["ticket_rate"].to_numpy())),
        rows(np.ones(len(active), np.int64)),
    )
    late = pl.Series(rng.random(len(payments))) < pl.col("late_rate")
    return {
        "sessions": sessions.select(
            "customer_id", "day", minutes=pl.Series(rng.lognormal(3, 0.7, len(sessions)).round(1))
        ),
        "tickets": tickets.select(
            "customer_id",
            "day",
            topic=pl.Series(rng.choice(["Billing", "Fault", "Question"], len(tickets)), dtype=pl.String),
        ),
        "payments": payments.select(
            "customer_id", "day", days_late=late * pl.Series(rng.integers(3, 30, len(payments)))
        ),
    }


def _causes(active: pl.DataFrame, events: dict[str, list[pl.DataFrame]], start: date) -> pl.DataFrame:
    """What the risk of the month from `start` depends on, and that risk."""
    totals = {
        "minutes": (events["sessions"][-1:], pl.col("minutes").sum()),
        "tickets": (events["tickets"][-3:], pl.len()),
        "billing_tickets": (events["tickets"][-3:], (pl.col("topic") == "Billing").sum()),
        "late_payments": (events["payments"][-3:], (pl.col("days_late") > 0).sum()),
    }
    rows = active.select(
        "customer_id",
        *_ATTRIBUTES,
        snapshot=start,
        months=(start - pl.col("start_date")).dt.total_days() / 30,
    )
    for name, (parts, total) in totals.items():
        summed = pl.concat(parts).group_by("customer_id").agg(total.cast(pl.Float64).round(1).alias(name))
        rows = rows.join(summed, "customer_id", "left", maintain_order="left").with_columns(
            pl.col(name).fill_null(0)
        )
    monthly = pl.col("contract") == "Monthly"
    log_odds = (
        -2.3
        + 1.0 * monthly
        - 0.8 * (pl.col("contract") == "Two years")
        + 0.5 * (pl.col("payment") == "Invoice")
        + 0.008 * pl.col("monthly_fee")
        - 0.3 * pl.col("months").log1p()
        - 0.45 * pl.col("minutes").log1p()
        + 0.4 * pl.col("billing_tickets")
        + 0.5 * pl.col("late_payments")
        + 0.9 * (monthly & (pl.col("tickets") >= 2))
    )
    return rows.with_columns(monthly_risk=pl.Series(expit(rows.select(log_odds).to_series().to_numpy())))
