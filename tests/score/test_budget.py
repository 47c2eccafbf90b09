"""The allocation of offers under a budget and a number of places."""

import itertools

import numpy as np
import pytest

from trueup.decision.budget import allocate


def total(amounts, arms):
    return sum(amounts[row, arm] for row, arm in enumerate(arms) if arm >= 0)


@pytest.mark.parametrize("seed", range(30))
def test_the_allocation_equals_the_best_of_all_possible_ones(seed):
    rng = np.random.default_rng(seed)
    cost = rng.integers(0, 9, (6, 2)).astype(float)
    gain = cost + rng.integers(-3, 4, (6, 2))
    budget, places = rng.integers(0, 25), [None, 2, 3][seed % 3]

    def fits(arms):
        return total(cost, arms) <= budget and sum(arm >= 0 for arm in arms) <= (places or 6)

    arms = allocate(gain, cost, budget, places)
    assert fits(arms)
    assert all(gain[row, arm] > 0 for row, arm in enumerate(arms) if arm >= 0)
    assert total(gain, arms) == max(
        total(gain, each) for each in itertools.product((-1, 0, 1), repeat=6) if fits(each)
    )


def test_without_limits_each_customer_gets_their_best_offer_if_it_gains():
    gain = np.array([[1, 2], [3, np.nan], [0, -1], [np.nan, np.nan]])
    assert allocate(gain, np.ones((4, 2)), None, None).tolist() == [1, 0, -1, -1]
    assert allocate(gain, np.ones((4, 2)), None, 1).tolist() == [-1, 0, -1, -1]
    assert allocate(gain, np.ones((4, 2)), 5, 0).tolist() == [-1] * 4
    assert allocate(gain[:0], gain[:0], 5, 2).tolist() == []


def test_equal_customers_fill_the_budget_exactly_in_the_order_of_the_rows():
    arms = allocate(np.ones((1000, 1)), np.full((1000, 1), 0.1), 3, None)
    assert np.flatnonzero(arms == 0).tolist() == list(range(30))


def test_one_costly_offer_replaces_hundreds_of_cheap_ones_that_gain_more_for_their_cost():
    cost = np.append(np.ones(600), 1000)[:, None]
    gain = np.append(np.full(600, 1.1), 1000)[:, None]
    assert total(gain, allocate(gain, cost, 1100, None)) == pytest.approx(1110)
