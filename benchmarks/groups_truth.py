"""The comparison in money and the search for weak segments, against simulations whose truth is known.

    python benchmarks/groups_truth.py [PART ...] [--scale 1]

The parts print the figures of docs/decisions.md. `--scale` multiplies the number of seeds.
"""

import argparse

import numpy as np
import polars as pl
from scipy.special import expit, logit

import trueup

COSTS = {"value": "12 * fee", "offer_cost": 50, "save_rate": 0.3}
SLOPES = np.array([0.8, -0.6, 0.4, 0.2])
NOISES = {"a": 0.7, "b": 0.7, "c": 1.2}
REGIONS = {"north": 0.25, "south": 0.2, "east": 0.2, "west": 0.2, "islands": 0.15}


def customers(
    rows: int, seed: int, *, weak: str = "", strong: float = 0.0, level: float = -1.5
) -> pl.DataFrame:
    """Customers with their true `risk`. In the `weak` group, the columns have 30% of their effect.

    `strong` is the effect of `plan` and of `spend`, which lowers the AUC within any slice of those columns. `sound` is
    a score that is right everywhere but in the weak group, as that of a logistic model nearly is.
    """
    rng = np.random.default_rng(seed)
    x, spend = rng.normal(size=(rows, 4)), rng.normal(size=rows)
    region = rng.choice(list(REGIONS), rows, p=list(REGIONS.values()))
    plan, years = rng.integers(0, 3, rows), rng.uniform(0, 20, rows)
    groups = {"": False, "level": region == "islands", "range": years > 17, "pair": (plan == 0) & (years < 9)}
    signal = (x @ SLOPES) * (0.3 if strong else 1.0)
    risk = expit(level + np.where(groups[weak], 0.3, 1.0) * signal + strong * (plan - 1 + spend))
    return pl.DataFrame(
        {
            **{f"x{place}": column for place, column in enumerate(x.T)},
            "spend": spend,
            "years": years,
            "plan": np.array(["basic", "plus", "top"])[plan],
            "region": region,
            "fee": rng.lognormal(4, 0.4, rows).round(2),
            "risk": risk,
            "sound": expit(level + signal + strong * (plan - 1 + spend)),
            "churn": (rng.random(rows) < risk).astype(int),
        }
    )


def with_scores(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Add three outside scores: the true log-odds with noise. `a` and `b` are equally good, and `c` is worse."""
    rng, z = np.random.default_rng([seed, 1]), logit(table["risk"].to_numpy())
    return table.with_columns(
        **{name: expit(z + sd * rng.normal(size=len(z))) for name, sd in NOISES.items()}
    )


def audit(table: pl.DataFrame, *candidates: str) -> trueup.Report:
    """An audit of these models and columns of scores. Confirming the features spares the search for weak leaks."""
    features = [name for name in table.columns if name not in ("risk", "churn", "sound", *NOISES)]
    scores = [name for name in candidates if name in table.columns]
    models = [name for name in candidates if name not in scores]
    options = {"model": models or None, "predictions": scores or None, "keep": features, **COSTS}
    return trueup.audit(table.select(*features, *scores, "churn"), "churn", jobs=1, **options)


def true_gain(report: trueup.Report, population: pl.DataFrame) -> float:
    """What an audit's policy gains per 1,000 customers of a population whose risks are known."""
    listed = trueup.score(report, population.drop("churn"), reasons="none", jobs=1).tables()["contacts"]
    gain = COSTS["save_rate"] * 12 * population["fee"] * population["risk"] - COSTS["offer_cost"]
    return 1000 * float(gain.to_numpy() @ listed.sort("row")["contact"].to_numpy()) / len(population)


def differences(scale: float) -> None:
    """Coverage of the difference between what two candidates' own policies truly gain."""
    population = with_scores(customers(50_000, 10**6), 10**6)
    for first, second, seeds in (("a", "c", 100), ("a", "logistic", 78), ("lightgbm", "logistic", 78)):
        covered = []
        for seed in range(round(seeds * scale)):
            table = with_scores(customers(3_000, seed), seed).drop("spend", "years", "plan", "region")
            both = audit(table, first, second)
            best, other = both.comparison
            gains = [
                true_gain(both if each.chosen else audit(table, each.name), population)
                for each in (best, other)
            ]
            covered.append(other.difference.low <= gains[1] - gains[0] <= other.difference.high)
        print(f"{first} and {second}, 3,000 rows: covered {sum(covered)} of {len(covered)}", flush=True)


def ties(scale: float) -> None:
    for rows in (2_000, 10_000):
        tied = []
        for seed in range(round(150 * scale)):
            table = with_scores(customers(rows, seed), seed).select("a", "b", "fee", "churn")
            report = trueup.audit(table, "churn", predictions=["a", "b"], **COSTS, jobs=1)
            tied.append(report.comparison[1].standing == "tie")
        print(f"Equally good scores, {rows:,} rows: a tie in {sum(tied)} of {len(tied)}", flush=True)


def weak_columns(table: pl.DataFrame, candidate: str) -> list[tuple[str, ...]]:
    return [each.columns for each in audit(table, candidate).findings if each.check == "weak-segment"]


def planted(scale: float) -> None:
    columns = {"level": {"region"}, "range": {"years"}, "pair": {"plan", "years"}}
    for weak, candidate, level, seeds in (
        ("level", "logistic", -1.5, 20),
        ("level", "lightgbm", -1.5, 20),
        ("level", "sound", -2.6, 40),
        ("range", "sound", -1.5, 40),
        ("pair", "sound", -1.5, 60),
    ):
        tables = (customers(15_000, seed, weak=weak, level=level) for seed in range(round(seeds * scale)))
        found = [
            any(columns[weak] <= set(each) for each in weak_columns(table, candidate)) for table in tables
        ]
        print(
            f"A weak {weak}, {candidate}, intercept {level}: found in {sum(found)} of {len(found)}",
            flush=True,
        )


def clean(scale: float) -> None:
    for rows, strong, candidate, seeds in (
        (15_000, 0.0, "sound", 50),
        (15_000, 1.2, "logistic", 20),
        (15_000, 1.2, "lightgbm", 20),
        (3_000, 1.2, "lightgbm", 30),
    ):
        tables = (customers(rows, seed, strong=strong) for seed in range(round(seeds * scale)))
        found = [bool(weak_columns(table, candidate)) for table in tables]
        print(
            f"No weak group, {rows:,} rows, strong {strong}, {candidate}: {sum(found)} of {len(found)} flagged",
            flush=True,
        )


PARTS = {each.__name__: each for each in (differences, ties, planted, clean)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Of {', '.join(PARTS)}. Default: all.")
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.scale)
