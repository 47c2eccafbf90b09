"""Measures `uplift` on simulated campaigns whose effects are known.

    python benchmarks/uplift_truth.py [SCENARIO ...] [--runs N] [--first-seed N]

Each run draws a campaign, fits and compares the rules as the command does, and then applies the saved models to
40,000 new customers. A rule's truth is its expected gain on those. The table's reading and its checks are left out.

The scenario `command` runs all of `trueup.uplift` on randomised campaigns with no effect, and counts false alarms.
"""

import argparse
import time
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit
from threadpoolctl import threadpool_limits

import trueup
from trueup.commands.uplift.comparison import compare
from trueup.commands.uplift.rules import Terms, contacts
from trueup.commands.uplift.sequence import fit_in_sequence
from trueup.decision.budget import allocate
from trueup.decision.effects import Predicted
from trueup.models.boosting import import_library
from trueup.results.uplift_policy import RULES
from trueup.stats.uplift import Trial

NEW_CUSTOMERS = 40_000


@dataclass(frozen=True)
class Scenario:
    """`effects` takes the columns and the risk, and gives a list with each offer's effect."""

    customers: int
    effects: Callable
    shares: tuple = (0.5, 0.5)
    costs: tuple | None = (3.0,)
    capacity: float | None = None
    budget: float | None = None
    permuted: bool = False
    intercept: float = -1.6


def nothing(x, risk):
    return [0 * risk]


def one_save_rate(x, risk):
    return [0.3 * risk]


def third(saved):
    """Those whom `saved` picks keep 40% of their churners, and the others churn a tenth more often."""
    return lambda x, risk: [np.where(saved(x), 0.4 * risk, -0.1 * risk * (1 - risk))]


def halved(x, risk):
    """A third of the customers churn half as often, and the others two points more often."""
    return [np.where(x[:, 3] > 0.43, 0.5 * risk, -0.02)]


def on_plan(x):
    return x[:, 7] == 1


def two_offers(x, risk):
    return [np.where(on_plan(x), 0.45, 0.0) * risk, np.where(x[:, 3] > 0, 0.4, 0.05) * risk]


SCENARIOS = {
    "no-effect": Scenario(6000, nothing, costs=None),
    "no-effect-rare-unequal": Scenario(6000, nothing, (0.1, 0.9), None, 0.3, intercept=-3.0),
    "permuted": Scenario(6000, two_offers, (0.2, 0.4, 0.4), (0.5, 1.0), permuted=True),
    "one-save-rate": Scenario(30_000, one_save_rate, costs=(5.0,)),
    "one-save-rate-capacity": Scenario(10_000, one_save_rate, costs=None, capacity=0.3),
    "third-by-plan": Scenario(30_000, third(on_plan), costs=(1.0,)),
    "third-by-number": Scenario(30_000, third(lambda x: x[:, 3] > 0.43), costs=None),
    "third-by-two-numbers": Scenario(
        30_000, third(lambda x: (x[:, 3] > -0.2) & (x[:, 4] < 0.19)), costs=(1.0,)
    ),
    "third-by-sum": Scenario(30_000, third(lambda x: x[:, 2:5].sum(axis=1) > 0.746), costs=(1.0,)),
    "third-strong": Scenario(30_000, halved, costs=(1.0,)),
    "third-strong-free": Scenario(30_000, halved, costs=None),
    "third-small-table": Scenario(5000, third(on_plan), costs=(1.0,)),
    "two-offers-budget": Scenario(15_000, two_offers, (0.2, 0.4, 0.4), (2.0, 4.0), budget=1.0),
}


def customers(scenario, size, rng):
    """Six normal columns and a plan of three, each one's risk and effects, and the terms of a campaign."""
    x = np.column_stack([rng.normal(size=(size, 6)), rng.integers(3, size=size)[:, None] == np.arange(3)])
    risk = expit(scenario.intercept + 0.8 * x[:, 0] - 0.5 * x[:, 1] + 0.4 * (x[:, 2] > 1) + 0.3 * x[:, 6])
    effects = np.column_stack(scenario.effects(x, risk))
    value, cost = np.ones(size), np.zeros_like(effects)
    if scenario.costs is not None:
        value, cost = 100 * np.exp(0.3 * x[:, 5]), cost + scenario.costs
    return x, risk, effects, Terms(value, cost, scenario.capacity, scenario.budget)


def best_list(gain, terms):
    """For each customer and offer, whether the best possible list gives it."""
    budget = None if terms.budget is None else terms.budget * len(gain)
    places = None if terms.capacity is None else int(terms.capacity * len(gain))
    return allocate(gain, terms.cost, budget, places)[:, None] == np.arange(gain.shape[1])


def best_list_wins(fit, trial, terms, effects):
    """Whether the best possible list, if it were known beforehand, would be recommended in the place of `uplift`."""
    folds = [
        replace(fold, contacts=fold.contacts | {"uplift": 1.0 * best_list(own.gain(effects[fold.rows]), own)})
        for fold in fit.folds
        for own in [terms[fold.rows]]
    ]
    return compare(replace(fit, folds=folds), trial, terms, "ab"[: effects.shape[1]]).recommended == "uplift"


def run(scenario, seed):
    """One campaign's comparison, each rule's true gain, the best list's, and whether that list would have won."""
    rng = np.random.default_rng(seed)
    x, risk, effects, terms = customers(scenario, scenario.customers, rng)
    arm = rng.choice(len(scenario.shares), len(x), p=scenario.shares)
    y = (rng.random(len(x)) < risk - np.where(arm > 0, effects[np.arange(len(x)), arm - 1], 0)).astype(
        np.int8
    )
    trial = Trial.of(y, rng.permutation(arm) if scenario.permuted else arm)
    fit = fit_in_sequence(x, trial, terms, seed)
    compared = compare(fit, trial, terms, "ab"[: effects.shape[1]])
    wins = best_list_wins(fit, trial, terms, effects * (not scenario.permuted))

    x, _, effects, terms = customers(scenario, NEW_CUSTOMERS, rng)
    gain = terms.gain(effects * (not scenario.permuted))
    predicted = Predicted(fit.models, np.asfortranarray(x))
    truth = {rule: 1000 * np.sum(contacts(rule, predicted, terms, terms) * gain) / len(x) for rule in RULES}
    return compared, truth, 1000 * np.sum(best_list(gain, terms) * gain) / len(x), wins


def covers(estimate, truth):
    return estimate.low - 1e-9 <= truth <= estimate.high + 1e-9


def summary(runs):
    results, wins = [each[:3] for each in runs], sum(each[3] for each in runs)
    recommended = Counter(compared.recommended for compared, _, _ in results)
    yield "  recommended: " + ", ".join(f"{rule} {times}" for rule, times in recommended.most_common())
    if shares := [truth["uplift"] / best for _, truth, best in results if best > 0]:
        yield f"  uplift's share of the best list's gain: mean {np.mean(shares):.1%}, least {min(shares):.1%}"
        yield f"  the best list itself would be recommended in {wins}"
    covered = {
        rule: np.mean(
            [covers(compared.rules[rule].gain_per_1000, truth[rule]) for compared, truth, _ in results]
        )
        for rule in RULES[1:]
    }
    covered["advantage"] = np.mean(
        [
            covers(each.advantage, truth["uplift"] - max(truth[r] for r in RULES[:-1] if each.rules[r].fits))
            for each, truth, _ in results
        ]
    )
    yield "  coverage: " + ", ".join(f"{name} {share:.1%}" for name, share in covered.items())


def false_alarms(seeds):
    alarms = Counter()
    for seed in seeds:
        rng = np.random.default_rng(seed)
        x, risk, _, _ = customers(SCENARIOS["no-effect"], 4000, rng)
        table = pl.DataFrame(x[:, :6]).with_columns(
            plan=rng.choice(list("abcde"), len(x), p=(0.6, 0.3, 0.07, 0.02, 0.01)),
            arm=rng.choice(["control", "call", "gift"], len(x), p=(0.15, 0.55, 0.3)),
            churn=rng.random(len(x)) < risk,
        )
        report = trueup.uplift(table, "churn", arm="arm", control="control", capacity=0.3, jobs=1)
        alarms["doubtful"] += bool(report.doubts)
        alarms["a harmed group"] += bool(report.uplift.harmed)
        alarms["uplift recommended"] += report.uplift.recommended == "uplift"
    yield "  " + ", ".join(f"{name} {times}" for name, times in alarms.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="*", default=[*SCENARIOS, "command"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    asked = parser.parse_args()
    for library in ("sklearn.linear_model", "lightgbm"):
        import_library(library)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in asked.scenarios:
            start = time.process_time()
            seeds = range(asked.first_seed, asked.first_seed + asked.runs)
            lines = list(
                false_alarms(seeds)
                if name == "command"
                else summary([run(SCENARIOS[name], seed) for seed in seeds])
            )
            print(f"{name}: {asked.runs} runs, {(time.process_time() - start) / asked.runs:.2f} s each")
            print("\n".join(lines), flush=True)


if __name__ == "__main__":
    main()
