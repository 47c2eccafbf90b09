"""`trueup monitor` against simulated businesses whose changes are known.

    python benchmarks/monitor_truth.py [arrays] [huge] [command] [--scale 1]

`arrays` and `huge` cross-validate a model on each seed's own audit table, and give arrays to the advice rule.
`command` runs a few seeds through `trueup.audit` and `trueup.monitor`. All print the figures of docs/monitor.md.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit
from threadpoolctl import threadpool_limits

import trueup
from trueup.results.policy import Reference
from trueup.stats.ranking import Ranking, roc_auc
from trueup.validation.decay import Audit, assess
from trueup.validation.folds import OutOfFold, Scored
from trueup.validation.outcomes import Period
from trueup.validation.reference import auc_error, level_and_error

COLUMNS = 6
EFFECTS = np.array([0.7, -0.5, 0.4, 0.3, 0.0, 0.0])
# After a decay, part of the risk comes from the two columns that had no effect. The spread of the risk stays the same.
NEW_EFFECTS = np.linalg.norm(EFFECTS) * np.array([0, 0, 0, 0, 1, 1]) / np.sqrt(2)
MONTHS, CHANGE_AT = 12, 6
SHIFT = float(np.log(1.5))


@dataclass(frozen=True)
class Business:
    """With a `horizon`, the same customers recur until they leave, and a label covers that many months."""

    name: str
    audited: int
    monthly: int = 5_000
    rate: float = 0.2
    horizon: int = 0
    contacted: float = 0.0
    seeds: int = 200


@dataclass(frozen=True)
class Change:
    fall: float = 0.0
    shift: float = 0.0
    start: int = CHANGE_AT


@dataclass(frozen=True)
class Month:
    x: np.ndarray
    y: np.ndarray
    customer: np.ndarray


def effects(turn: float) -> np.ndarray:
    return np.cos(turn) * EFFECTS + np.sin(turn) * NEW_EFFECTS


@cache
def population() -> np.ndarray:
    return np.random.default_rng(0).normal(size=(200_000, COLUMNS))


@cache
def intercept(rate: float) -> float:
    return brentq(lambda by: expit(population() @ EFFECTS + by).mean() - rate, -10, 10)


@cache
def turn_for(fall: float, rate: float) -> float:
    """The turn of the effects after which the old true risk has an AUC that is lower by `fall`."""
    score = population() @ EFFECTS
    order = np.argsort(-score)

    def auc(turn: float) -> float:
        risk = expit(population() @ effects(turn) + intercept(rate))[order]
        return Ranking(order, order, np.cumsum(risk), np.cumsum(1 - risk)).roc_auc()

    return brentq(lambda turn: auc(0) - auc(turn) - fall, 0, 1.5) if fall else 0.0


def months(business: Business, change: Change, rng: np.random.Generator) -> tuple[list[Month], list[Month]]:
    """The audited months and the twelve after them."""
    rate = business.rate / (business.horizon or 1)

    def risk(x: np.ndarray, month: int) -> np.ndarray:
        now = change if month >= change.start else Change()
        return expit(x @ effects(turn_for(now.fall, rate)) + intercept(rate) + now.shift)

    if not business.horizon:
        drawn = []
        for month, rows in enumerate([business.audited, *[business.monthly] * MONTHS], -1):
            x = rng.normal(size=(rows, COLUMNS))
            drawn.append(
                Month(
                    x,
                    (rng.random(rows) < risk(x, month)).astype(np.int8),
                    np.arange(rows) + sum(len(each.y) for each in drawn),
                )
            )
        return drawn[:1], drawn[1:]
    # A customer who leaves is replaced by a new one with the same columns, so that the population stays as it is.
    rows, past = business.monthly, max(business.audited // business.monthly, 1)
    x = rng.normal(size=(rows, COLUMNS))
    before, after = risk(x, -1), risk(x, change.start)
    span = range(-past, MONTHS + business.horizon)
    left = np.array([rng.random(rows) < (after if month >= change.start else before) for month in span])
    customer = np.arange(rows) + rows * (np.cumsum(left, axis=0) - left)
    drawn = [
        Month(x, left[month : month + business.horizon].any(axis=0).astype(np.int8), customer[month])
        for month in range(past + MONTHS)
    ]
    return drawn[:past], drawn[past:]


def fit(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A logistic regression by Newton's method. The intercept is last."""
    x, weights = np.column_stack([x, np.ones(len(y))]), np.zeros(COLUMNS + 1)
    for _ in range(7):
        p = expit(x @ weights)
        weights += np.linalg.solve((x.T * (p * (1 - p))) @ x, x.T @ (y - p))
    return weights


def scored(weights: np.ndarray, x: np.ndarray, y: np.ndarray, position: np.ndarray) -> Scored:
    probability = expit(x @ weights[:-1] + weights[-1])
    return Scored(position, y, probability, probability)


def audit_of(past: list[Month], rng: np.random.Generator) -> tuple[np.ndarray, Audit]:
    """The model and the audited figures, from five folds of four fifths of the customers."""
    x, y, customer = (
        np.concatenate([getattr(each, name) for each in past]) for name in ("x", "y", "customer")
    )
    part = rng.integers(0, 25, customer.max() + 1)[customer]
    training = part < 20
    folds = []
    for fold in range(5):
        test, train = training & (part % 5 == fold), training & (part % 5 != fold)
        folds.append(scored(fit(x[train], y[train]), x[test], y[test], np.flatnonzero(test)))
    measured = OutOfFold(tuple(folds), 0.25, customer)
    level, level_error = level_and_error(measured)
    reference = Reference(roc_auc_error=auc_error(measured), level=level, level_error=level_error)
    auc = float(np.mean([roc_auc(each.y, each.raw) for each in folds]))
    return fit(x[training], y[training]), Audit(auc, reference)


def periods_of(
    business: Business, later: list[Month], weights: np.ndarray, rng: np.random.Generator
) -> list[Period]:
    """Each month as `monitor` sees it. A contact goes to the riskiest customers, and saves half of those who leave."""
    periods = []
    for number, month in enumerate(later):
        rows = len(month.y)
        own = scored(weights, month.x, month.y, np.arange(rows))
        contacted, nobody = own.raw > np.quantile(own.raw, 1 - business.contacted), np.zeros(rows, bool)
        own = replace(own, y=(own.y & ~(contacted & (rng.random(rows) < 0.5))).astype(np.int8))
        periods.append(Period(str(number), own, month.customer, ~nobody, contacted, nobody))
    return periods


@cache
def audit_for(business: Business, seed: int) -> tuple[np.ndarray, Audit]:
    """A seed's audit, which is the same whatever changes later."""
    rng = np.random.default_rng([seed, business.audited, business.monthly])
    return audit_of(months(business, Change(), rng)[0], rng)


def looks(business: Business, change: Change, seed: int, at: range) -> dict[str, list[str]]:
    """The advice after each of the months `at`, from all months so far and from the latest alone."""
    rng = np.random.default_rng([seed, business.audited, business.monthly])
    later = months(business, change, rng)[1]
    weights, audit = audit_for(business, seed)
    periods = periods_of(business, later[: at.stop], weights, rng)
    return {
        "all": [assess(audit, periods[: month + 1]).advice for month in at],
        "latest": [assess(audit, periods[month : month + 1]).advice for month in at],
    }


def shares(runs: list[dict[str, list[str]]], happened) -> str:
    return " / ".join(f"{np.mean([happened(run[way]) for run in runs]):.1%}" for way in ("all", "latest"))


BUSINESSES = (
    Business("Audit of 2,000", 2_000),
    Business("Audit of 4,000", 4_000),
    Business("Audit of 50,000", 50_000),
    Business("Recurring, audit of 5,000", 5_000, horizon=1),
    Business("Recurring, labels of 3 months, audit of 30,000", 30_000, horizon=3),
    Business("The riskiest 15% contacted, audit of 10,000", 10_000, contacted=0.15),
    Business("Churn of 5%, audit of 20,000", 20_000, rate=0.05),
    Business("Churn of 5%, audit of 4,000", 4_000, rate=0.05),
    Business("Churn of 2%, audit of 50,000", 50_000, rate=0.02),
    Business("Churn of 1.5%, audit of 50,000", 50_000, rate=0.015),
)


def arrays(scale: float) -> Iterator[str]:
    yield "Each cell: all months so far / only the latest month."
    yield (
        "| Business | Seeds | Unchanged: ever not `keep` | at the last look | ever an alarm "
        "| Odds x 1.5: `recalibrate` | Odds / 1.5 | AUC -0.08: `retrain` | `keep` in its first month | in its second |"
    )
    after = range(CHANGE_AT, CHANGE_AT + 2)
    for business in BUSINESSES:
        seeds = range(max(int(business.seeds * scale), 1))
        same = [looks(business, Change(), seed, range(MONTHS)) for seed in seeds]
        worse = [looks(business, Change(fall=0.08), seed, after) for seed in seeds]
        up, down = (
            [looks(business, Change(shift=shift), seed, after) for seed in seeds[::4]]
            for shift in (SHIFT, -SHIFT)
        )
        cells = (
            shares(same, lambda advice: set(advice) != {"keep"}),
            shares(same, lambda advice: advice[-1] != "keep"),
            shares(same, lambda advice: bool({"recalibrate", "retrain"} & set(advice))),
            *(
                shares(runs, lambda advice: "recalibrate" in advice and "retrain" not in advice)
                for runs in (up, down)
            ),
            shares(worse, lambda advice: "retrain" in advice),
            shares(worse, lambda advice: advice[0] == "keep"),
            shares(worse, lambda advice: advice[1] == "keep"),
        )
        yield f"| {business.name} | {len(seeds)} | {' | '.join(cells)} |"


def huge(scale: float) -> Iterator[str]:
    """Changes of no practical size, which periods of this size would measure exactly."""
    for audited, seeds in ((4_000, 80), (100_000, 20)):
        business, small = Business("", audited, monthly=100_000), Change(fall=0.01, shift=0.05, start=0)
        runs = [looks(business, small, seed, range(4)) for seed in range(max(int(seeds * scale), 1))]
        alarms = shares(runs, lambda advice: set(advice) != {"keep"})
        yield f"Four months of 100,000, audit of {audited:,}: ever not `keep` in {alarms} of {len(runs)} seeds."


def as_table(some: list[Month], first: int) -> pl.DataFrame:
    return pl.concat(
        pl.DataFrame(month.x.round(4), schema=list("abcdef"), orient="row").with_columns(
            customer_id=pl.Series(month.customer).cast(pl.String).str.pad_start(9, "C"),
            month=date(2024 + number // 12, number % 12 + 1, 1),
            churn=pl.Series(month.y),
        )
        for number, month in enumerate(some, first)
    )


def command(scale: float) -> Iterator[str]:
    cases = (
        (Business("logistic, audit of 4,000", 4_000), {"model": "logistic", "drop": "month"}),
        (Business("lightgbm, audit of 4,000", 4_000), {"model": "lightgbm", "drop": "month"}),
        (
            Business("logistic, recurring, audit of 30,000 by time", 30_000, horizon=1),
            {"model": "logistic", "time": "month", "group": "customer_id"},
        ),
    )
    for business, options in cases:
        counts, seeds = Counter(), range(max(int(8 * scale), 1))
        for seed in seeds:
            report = None
            for wanted, change in (
                ("keep", Change()),
                ("recalibrate", Change(shift=SHIFT)),
                ("retrain", Change(0.08)),
            ):
                past, later = months(business, change, np.random.default_rng([seed, 1]))
                report = report or trueup.audit(as_table(past, 0), "churn", seed=seed, jobs=1, **options)
                at = range(MONTHS) if wanted == "keep" else range(CHANGE_AT, CHANGE_AT + 2)
                for way in ("all", "latest"):
                    starts = {month: 0 if way == "all" else month for month in at}
                    tables = (
                        as_table(later[start : month + 1], 12 + start) for month, start in starts.items()
                    )
                    advice = {
                        trueup.monitor(report, each, time="month", jobs=1).monitor.advice for each in tables
                    }
                    counts[wanted, way] += advice == {"keep"} if wanted == "keep" else wanted in advice
        found = "; ".join(f"{wanted} from {way}: {right}" for (wanted, way), right in counts.items())
        yield f"{business.name}, right in {len(seeds)} seeds: {found}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["arrays", "huge", "command"])
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for part in arguments.parts:
            for line in {"arrays": arrays, "huge": huge, "command": command}[part](arguments.scale):
                print(line, flush=True)
