"""`score`, `readout` and `uplift` against simulated campaigns whose effects are known.

    python benchmarks/campaigns.py [groups] [search] [loop]

It prints the figures of docs/readout.md on groups and on the next month's list.
"""

import sys

import numpy as np
import polars as pl
from scipy.special import expit

import trueup
from trueup.decision.campaign import measure_campaign
from trueup.demo import simulation, synthetic

COSTS = {"value": "12 * monthly_fee", "offer_cost": 10}
HARMED = pl.col("plan") == "Premium"
SAVE_RATE, HARM = 0.3 * ~HARMED, 0.066 * HARMED


def groups() -> None:
    """How often a group is called harmed, and how often all the groups' intervals hold the truth together."""
    rng = np.random.default_rng(0)
    for number, contacts, controls, rate, first_rate in (
        (4, 1000, 1000, 0.09, 0.09),
        (12, 300, 100, 0.09, 0.09),
        (12, 60, 300, 0.03, 0.03),
        (4, 1000, 1000, 0.09, 0.15),
        (4, 500, 250, 0.09, 0.15),
    ):
        contacted = np.arange(contacts + controls) < contacts
        harmed, covered = [], []
        for _ in range(1000):
            results, holds = [], []
            for own in (first_rate, *[rate] * (number - 1)):
                y = (rng.random(len(contacted)) < np.where(contacted, own, rate)).astype(np.int8)
                found = measure_campaign(contacted, y, np.ones_like(contacted), None, None, number)
                low, high = found.save_rate.low, found.save_rate.high
                results.append(found.result == "harmed")
                holds.append(
                    (low is None or low <= 1 - own / rate) and (high is None or 1 - own / rate <= high)
                )
            harmed.append(any(results) if first_rate == rate else results[0])
            covered.append(all(holds))
        print(
            f"{number} groups of {contacts} and {controls}, one going from {rate:.0%} to {first_rate:.0%}: harm "
            f"reported {np.mean(harmed):.1%}, all covered {np.mean(covered):.1%}",
            flush=True,
        )


def search() -> None:
    """How often `readout` without `--by` names a harmed group, or doubts arms that were drawn at random."""
    rng = np.random.default_rng(0)
    customers = synthetic.subscribers(8000, rng)
    on_plan = customers.select(HARMED).to_series().to_numpy()
    for runs, on_it, off_it in ((200, 0.09, 0.09), (100, 0.15, 0.06)):
        harmed = doubted = 0
        for _ in range(runs):
            contacted = rng.permutation(len(customers)) % 2 == 0
            chance = np.where(contacted, np.where(on_plan, on_it, off_it), 0.09)
            listed = customers.select("customer_id").with_columns(
                arm=np.where(contacted, "contact", "control")
            )
            outcomes = customers.select("customer_id").with_columns(churned=rng.random(len(chance)) < chance)
            report = trueup.readout(listed, outcomes, "churned", customers=customers)
            harmed += bool(report.harmed)
            doubted += any(each.check == "not-randomised" for each in report.findings)
        print(
            f"{on_plan.mean():.0%} of the customers go from 9% to {on_it:.0%}, and the rest to {off_it:.0%}. Of {runs} "
            f"searches in {len(report.searched)} columns, {harmed} name a group and {doubted} doubt the arms",
            flush=True,
        )


def true_gain(report: trueup.Report, customers: pl.DataFrame) -> tuple[float, float]:
    """What a list truly gains per 1,000 customers, and what the best list of at most 4,000 contacts does."""
    risk = pl.lit(pl.Series(expit(synthetic.risk_log_odds(customers))))
    gain = (SAVE_RATE * risk - HARM * (1 - risk)) * 12 * pl.col("monthly_fee") - 10
    gains = customers.select("customer_id", gain=gain * 1000 / len(customers))
    listed = gains.join(report.tables()["contacts"].filter("contact"), "customer_id")
    return float(listed["gain"].sum()), float(gains["gain"].clip(0).top_k(4000).sum())


def loop() -> None:
    """A campaign by risk that harms one plan, and then the next month's list with and without `uplift`."""
    rng = np.random.default_rng(0)
    history = synthetic.with_outcomes(synthetic.subscribers(4000, rng), rng)
    audited = trueup.audit(history, "churned", **COSTS, save_rate=0.3, model="logistic", jobs=1)
    for seed in range(10):
        today, later = (synthetic.subscribers(20_000, rng) for _ in range(2))
        listed = trueup.score(
            audited, today, capacity=5000, control=4000, explore=2000, reasons="none", seed=seed, jobs=1
        )
        contacted = listed.tables()["contacts"].filter("contact")["customer_id"]
        outcomes = simulation.run_campaign(
            synthetic.with_outcomes(today, rng), contacted, SAVE_RATE, rng, HARM
        )
        read = trueup.readout(listed, outcomes, "churned", by="plan", customers=today)
        learnt = trueup.uplift(
            read.tables()["campaign"], "churned", arm="arm", control="control", **COSTS, capacity=0.2, jobs=1
        )
        (by_risk, best), (by_uplift, _) = (
            true_gain(trueup.score(policy, later, capacity=4000, reasons="none", jobs=1), later)
            for policy in (audited, learnt)
        )
        harmed = [each.group for each in read.groups if each.campaign.result == "harmed"]
        print(
            f"Harmed {harmed}, recommended {learnt.uplift.recommended}. Per 1,000 customers the next list gains "
            f"{by_risk:,.0f} with the audit's policy and {by_uplift:,.0f} with uplift's, of a possible {best:,.0f}",
            flush=True,
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("groups", "search", "loop"):
        {"groups": groups, "search": search, "loop": loop}[name]()
