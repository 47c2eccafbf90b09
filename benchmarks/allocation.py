"""Compares the allocation under a budget with an exact solver, and times it on a million customers.

Usage: python benchmarks/allocation.py [CASES_OF_EACH_KIND]
"""

import sys
import time

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from trueup.decision.budget import allocate
from trueup.stats.arrays import Floats

KINDS = ("independent", "one cost an arm", "gain follows cost", "ties", "few huge", "some free")


def amounts(kind: str, shape: tuple[int, int], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The gains and the costs of one case."""
    gain, cost = rng.normal(5, 10, shape), rng.uniform(1, 20, shape)
    if kind == "one cost an arm":
        cost = np.broadcast_to(cost[0], shape)
    elif kind == "gain follows cost":
        gain = cost + rng.choice([-0.9, 0, 2])
    elif kind == "ties":
        like = rng.integers(0, 3, shape[0])
        gain, cost = np.ceil(cost + gain / 10)[like], np.ceil(cost)[like]
    elif kind == "few huge":
        cost = rng.lognormal(0, 2.5, shape)
        gain = cost * rng.uniform(0.8, 1.5, shape)
    elif kind == "some free":
        cost = cost * (rng.random(shape) < 0.8)
    return gain, cost


def exact(gain: Floats, cost: Floats, budget: float, places: int | None) -> float:
    """The highest total gain, by mixed-integer programming."""
    rows, arms = gain.shape
    limits = [
        LinearConstraint(sparse.kron(sparse.eye(rows), np.ones((1, arms))), ub=1),
        LinearConstraint(cost.reshape(1, -1), ub=budget),
        LinearConstraint(np.ones((1, gain.size)), ub=places or rows),
    ]
    settings = {"mip_rel_gap": 1e-4, "time_limit": 1}
    found = milp(-gain.ravel(), constraints=limits, integrality=1, bounds=Bounds(0, 1), options=settings)
    # If the solver runs out of time, its upper bound is used, which can only overstate the shortfall.
    return -float(found.fun if found.status == 0 else found.mip_dual_bound)


def main(cases: int) -> None:
    rng = np.random.default_rng(0)
    for kind in KINDS:
        shortfalls = []
        for _ in range(cases):
            rows = int(rng.choice([3, 8, 20, 60, 200, 500]))
            gain, cost = amounts(kind, (rows, int(rng.integers(1, 4))), rng)
            budget = float(cost.mean(axis=1).sum() * rng.choice([0.02, 0.1, 0.3, 0.7]))
            places = None if rng.random() < 0.5 else 1 + int(rows * rng.uniform(0, 0.4))
            arms = allocate(gain, cost, budget, places)
            chosen = np.flatnonzero(arms >= 0), arms[arms >= 0]
            assert cost[chosen].sum() <= budget * (1 + 1e-9) and len(chosen[0]) <= (places or rows)
            best = exact(gain, cost, budget, places)
            shortfalls.append(1 - gain[chosen].sum() / best if best > 0 else 0.0)
        gain, cost = amounts(kind, (1_000_000, 3), rng)
        seconds = []
        for budget, places in ((1e6, None), (1e6, 100_000), (100, None)):
            start = time.process_time()
            allocate(gain, cost, budget, places)
            seconds.append(f"{time.process_time() - start:.1f}")
        print(f"{kind}: worst shortfall {max(shortfalls):.3%}; a million customers {', '.join(seconds)} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
