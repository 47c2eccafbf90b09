"""The audit and the readout against simulations whose truth is known.

    python benchmarks/truth.py [PART ...] [--scale 1]

The parts `tables`, `programmes` and `shuffled` print the figures of docs/method.md. `extract`, `snapshots`, `immature`
and `readout` print those of docs/programme.md and docs/readout.md. `--scale` multiplies the number of seeds.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy.special import expit

import trueup
from trueup.decision.rules import fill_capacity
from trueup.demo import simulation, synthetic
from trueup.stats.ranking import Ranking

COSTS = {"value": "12 * monthly_fee", "offer_cost": 25, "save_rate": 0.3}
CHEAP = {"value": "18 * monthly_fee", "offer_cost": 5, "save_rate": 0.3}
AS_OF = simulation.month(15)
FORWARD = {"group": "customer_id", "time": "snapshot"}
FINAL = {"horizon": "3m", "as_of": AS_OF}


def customers(rows: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    return synthetic.with_outcomes(synthetic.subscribers(rows, rng), rng)


def one_month(rows: int, seed: int) -> pl.DataFrame:
    return simulation.simulate(rows, 1, 1, np.random.default_rng(seed))


def covers(estimate, truth: float) -> bool:
    return estimate.low <= truth <= estimate.high


def against_truth(report: trueup.Report, population: pl.DataFrame, risk: np.ndarray, costs: dict) -> dict:
    """Each estimate beside its truth: what the saved policy achieves on a population whose risks are known.

    The saving is left out where the audit chose its baseline, since it is then exactly 0.
    """
    listed = trueup.score(report, population, reasons="none").tables()["contacts"]
    both = population.select("customer_id").join(listed, on="customer_id", maintain_order="left")
    # Each customer counts as a churner by their true risk and as a stayer by the rest, which leaves no label noise.
    ranking = Ranking.of(
        np.repeat([1, 0], len(risk)), np.tile(both["probability"].to_numpy(), 2), np.append(risk, 1 - risk)
    )
    pairs = {
        "AUC": (report.metrics.roc_auc, ranking.roc_auc()),
        "average precision": (report.metrics.average_precision, ranking.average_precision()),
    }
    decision = report.decision
    if decision.chosen != decision.baseline:
        stake = costs["save_rate"] * int(costs["value"].split()[0]) * population["monthly_fee"].to_numpy()
        worth = decision.assumptions.base_rate * stake > costs["offer_cost"]
        by_value = fill_capacity(1.0 * worth, stake, np.zeros(len(risk)), costs.get("capacity", 1), None)
        baseline = {"nobody": 0, "everyone": 1, "value-only": by_value}[decision.baseline]
        added = both["contact"].to_numpy().astype(float) - baseline
        pairs["saving"] = (
            decision.saving_per_1000,
            1000 * np.mean(added * (risk * stake - costs["offer_cost"])),
        )
    return pairs


def print_cover(groups: Iterable[tuple[str, list[dict]]]) -> None:
    """Print each figure's cover, and its width: the mean half-width over 1.96 times the root mean square error.

    The total's width is the mean of the groups' widths. Pooling errors of different sizes would make it look smaller.
    """
    totals = defaultdict(list)
    for name, results in groups:
        print(f"{name}:")
        for figure in ("AUC", "saving", "average precision"):
            pairs = [each[figure] for each in results if figure in each]
            if pairs:
                cover = np.mean([covers(*pair) for pair in pairs])
                error = np.sqrt(np.mean([(estimate.value - truth) ** 2 for estimate, truth in pairs]))
                width = np.mean([(estimate.high - estimate.low) / 2 for estimate, _ in pairs]) / (
                    1.96 * error
                )
                totals[figure].append((len(pairs), cover, width))
                print(f"  {figure}: {len(pairs)} audits, cover {cover:.1%}, width {width:.2f}", flush=True)
    print("All:")
    for figure, rows in totals.items():
        audits, cover, width = np.transpose(rows)
        cover, width = (np.average(each, weights=audits) for each in (cover, width))
        print(f"  {figure}: {audits.sum():.0f} audits, cover {cover:.1%}, width {width:.2f}", flush=True)


def seeds(first: int, count: int, scale: float) -> range:
    return range(first, first + max(round(count * scale), 1))


def tables(scale: float) -> None:
    population = synthetic.subscribers(60_000, np.random.default_rng(10**6))
    risk = expit(synthetic.risk_log_odds(population))

    def measured(rows: int, costs: dict, seed: int) -> dict:
        report = trueup.audit(customers(rows, seed), "churned", **costs, seed=seed, jobs=1)
        return against_truth(report, population, risk, costs)

    print_cover(
        (name, [measured(rows, costs, seed) for seed in seeds(first, count, scale)])
        for name, rows, costs, first, count in (
            ("600 rows", 600, COSTS, 1_000, 100),
            ("3,000 rows", 3_000, COSTS, 2_000, 80),
            ("3,000 rows, capacity 10%", 3_000, COSTS | {"capacity": 0.1}, 3_000, 60),
            ("12,000 rows", 12_000, COSTS, 4_000, 60),
        )
    )


def programmes(scale: float) -> None:
    # The truth is another, large business in the month of the extract. A customer's risk of leaving within three
    # months is, on average, the sum of their true risks in those of the months that they begin as a customer.
    later = simulation.simulate(60_000, 18, 1, np.random.default_rng(10**6)).filter(
        pl.col("snapshot") >= AS_OF
    )
    population = later.with_columns(risk=pl.col("monthly_risk").sum().over("customer_id")).filter(
        snapshot=AS_OF
    )
    risk = population["risk"].to_numpy()
    population = population.drop("risk", "monthly_risk", "left_by", "churned")

    def measured(size: int, seed: int) -> dict:
        table = simulation.as_extracted(simulation.simulate(size, 15, 3, np.random.default_rng(seed)), AS_OF)
        report = trueup.audit(table, "churned", **FORWARD, **FINAL, **CHEAP, seed=seed, jobs=1)
        return against_truth(report, population, risk, CHEAP)

    print_cover(
        (f"{size:,} customers", [measured(size, seed) for seed in seeds(first, count, scale)])
        for size, first, count in ((1_000, 5_000, 70), (2_500, 6_000, 50))
    )


def shuffled(scale: float) -> None:
    lifts = []
    for seed in seeds(7_000, 200, scale):
        table = customers(1_000, seed).with_columns(pl.col("churned").shuffle(seed))
        lifts.append(trueup.audit(table, "churned", seed=seed, jobs=1).has_lift)
    print(f"Shuffled labels, 1,000 rows: {sum(lifts)} of {len(lifts)} audits found a lift", flush=True)


def extract(scale: float) -> None:
    results = []
    for seed in range(round(30 * scale)):
        full = one_month(40_000, seed)
        churned = (full["churned"] == "Yes").to_numpy()
        table = full.drop("snapshot", "left_by", "monthly_risk")
        sample = table.filter(churned | (np.random.default_rng(seed).random(len(full)) < 0.1))
        restored, naive = (
            trueup.audit(sample, "churned", **CHEAP, model="logistic", base_rate=rate, seed=seed)
            for rate in (churned.mean(), None)
        )
        whole, plain = (trueup.score(each, table, reasons="none") for each in (restored, naive))
        lost = 18 * (table["monthly_fee"] * churned).sum()
        spent = whole.tables()["contacts"].filter("contact").join(table, on="customer_id")
        cost = (
            1000
            * (
                lost
                + 5 * len(spent)
                - 0.3 * 18 * spent.filter(pl.col("churned") == "Yes")["monthly_fee"].sum()
            )
            / len(full)
        )
        reported = restored.decision.policies[restored.decision.chosen].cost_per_1000
        results.append(
            (churned.mean(), whole.mean_probability, plain.mean_probability, covers(reported, cost))
        )
    rate, with_flag, without, covered = np.mean(results, axis=0)
    worst = max(abs(each[1] / each[0] - 1) for each in results)
    print(
        f"{len(results)} extracts: churn {rate:.2%}; mean probability {with_flag:.2%} with "
        f"--base-rate (at worst {worst:.0%} off), "
        f"{without:.1%} without; the cost's interval covers the full table's cost in {covered:.0%}",
        flush=True,
    )


def businesses(scale: float):
    """For each of many businesses, its table as extracted, and the months that followed with final outcomes."""
    for seed in range(round(20 * scale)):
        history = simulation.simulate(2_500, 21, 3, np.random.default_rng(seed))
        later = history.filter(pl.col("snapshot") >= AS_OF).partition_by("snapshot")
        yield seed, simulation.as_extracted(history, AS_OF), later


def backtests(report: trueup.Report, months: list[pl.DataFrame]) -> list:
    return [trueup.score(report, month, reasons="none").backtest for month in months]


def print_means(results: list[dict]) -> None:
    means = (f"\n  {name}: {np.mean([each[name] for each in results]):.4f}" for name in results[0])
    print(f"{len(results)} businesses, means:", *means, flush=True)


def snapshots(scale: float) -> None:
    results = []
    for seed, table, months in businesses(scale):
        forward = trueup.audit(table, "churned", **FORWARD, **FINAL, **CHEAP, model="lightgbm", seed=seed)
        random = trueup.audit(table, "churned", drop="snapshot", model="lightgbm", seed=seed)
        later = backtests(forward, months)
        auc = np.mean([month.roc_auc for month in later])
        saving = np.mean([1000 * month.saving / month.rows for month in later])
        results.append(
            {
                "AUC reported": forward.metrics.roc_auc.value,
                "AUC on later months": auc,
                "AUC of a random split": random.metrics.roc_auc.value,
                "interval covers the later AUC": covers(forward.metrics.roc_auc, auc),
                "interval covers the later saving": covers(forward.decision.saving_per_1000, saving),
            }
        )
    print_means(results)


def immature(scale: float) -> None:
    ways = {
        "--group": {"group": "customer_id", "drop": "snapshot"},
        "--time": FORWARD,
        "--horizon": FORWARD | FINAL,
    }
    results = []
    for seed, table, months in businesses(scale):
        results.append({})
        for name, flags in ways.items():
            report = trueup.audit(table, "churned", **flags, model="logistic", seed=seed)
            later = backtests(report, months)
            results[-1] |= {
                "churn on later months": np.mean([month.churn_rate for month in later]),
                f"predicted, up to {name}": np.mean([month.mean_probability for month in later]),
                f"holdout average precision, up to {name}": report.metrics.average_precision.holdout,
                f"later average precision, up to {name}": np.mean(
                    [month.average_precision for month in later]
                ),
                f"tail flagged, up to {name}": any(
                    each.check == "immature-labels" for each in report.findings
                ),
            }
    print_means(results)


def readout(scale: float) -> None:
    policy = trueup.audit(customers(4_000, 0), "churned", **COSTS)
    today = synthetic.subscribers(4_000, np.random.default_rng(1))
    risk = pl.Series(expit(synthetic.risk_log_odds(today)))
    for save_rate in (0.0, 0.3):
        results = []
        for seed in range(round(400 * scale)):
            rng = np.random.default_rng(seed)
            listed = trueup.score(
                policy, today, capacity=600, control=300, reasons="none", seed=seed
            ).tables()["contacts"]
            contacted = listed.filter("contact")["customer_id"]
            outcomes = simulation.run_campaign(synthetic.with_outcomes(today, rng), contacted, save_rate, rng)
            campaign = trueup.readout(listed, outcomes, "churned").campaign
            gain = (
                (save_rate * risk * 12 * today["monthly_fee"] - 25)
                .filter(today["customer_id"].is_in(contacted.implode()))
                .sum()
            )
            results.append(
                (
                    covers(campaign.save_rate, save_rate),
                    covers(campaign.net_gain, gain),
                    campaign.result == "worked",
                )
            )
        rate, gain, worked = np.mean(results, axis=0)
        print(
            f"True save rate {save_rate}, {len(results)} campaigns: covered {rate:.1%}, net gain "
            f"covered {gain:.1%}, called a success {worked:.1%}",
            flush=True,
        )


PARTS = {
    part.__name__: part for part in (tables, programmes, shuffled, extract, snapshots, immature, readout)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--scale", type=float, default=1.0)
    asked = parser.parse_args()
    for name in asked.parts or PARTS:
        PARTS[name](asked.scale)
