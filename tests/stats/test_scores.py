import numpy as np
import pytest
from sklearn import metrics

from trueup.stats.intervals import fold_mean, wilson
from trueup.stats.profit import expected_maximum_profit
from trueup.stats.ranking import Ranking
from trueup.stats.scores import (
    THRESHOLDS,
    Confusion,
    at_or_above,
    brier,
    f1_sweep,
    log_loss,
    net_benefit,
    thresholds_for,
)

Y = np.array([1, 1, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0], dtype=np.int8)
P = np.array([0.9, 0.8, 0.7, 0.5, 0.5, 0.4, 0.25, 0.25, 0.2, 0.1, 0.05, 0.0])


def test_net_benefit_equals_the_values_of_dcurves():
    thresholds = np.array([0.1, 0.25, 0.5])
    assert net_benefit(Y, P, thresholds) == pytest.approx(
        [0.2777777778, 0.2222222222, 0.0833333333], abs=1e-9
    )
    assert net_benefit(Y, np.ones(12), thresholds) == pytest.approx(
        [0.2592592593, 0.1111111111, -1 / 3], abs=1e-9
    )


@pytest.mark.parametrize(
    ("y", "score", "profit", "contacted"),
    [
        (Y, P, 15.013979983, 0.656147),
        (Y, np.full(12, 0.5), 11.361293300, 0.978960),
        (
            np.array([1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0]),
            np.array([0.9, 0.8, 0.7, 0.6, 0.55, 0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05]),
            4.988873894,
            0.251630,
        ),
    ],
)
def test_expected_maximum_profit_equals_the_values_of_empulse(y, score, profit, contacted):
    result = expected_maximum_profit(y, score, value=200, contact=1, incentive=10)
    assert result.per_customer == pytest.approx(profit, abs=1e-8)
    assert result.contacted == pytest.approx(contacted, abs=1e-6)


def test_expected_maximum_profit_is_zero_when_no_save_rate_pays():
    result = expected_maximum_profit(Y, P, value=10, contact=11)
    assert (result.per_customer, result.contacted) == (0, 0)


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_equal_scikit_learns_with_ties(weighted):
    rng = np.random.default_rng(0)
    p = rng.uniform(0.02, 0.98, 500).round(2)
    y = (rng.random(500) < p).astype(np.int8)
    w = rng.uniform(0.5, 9, 500) if weighted else None
    ranking, calls = Ranking.of(y, p, w), Confusion.of(y, (p >= 0.5) * 1.0, w)
    assert ranking.roc_auc() == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=w))
    assert ranking.average_precision() == pytest.approx(
        metrics.average_precision_score(y, p, sample_weight=w)
    )
    assert brier(y, p, w) == pytest.approx(metrics.brier_score_loss(y, p, sample_weight=w))
    assert log_loss(y, p, w) == pytest.approx(metrics.log_loss(y, p, sample_weight=w))
    for name in ("accuracy", "precision", "recall", "f1"):
        assert getattr(calls, name) == pytest.approx(
            getattr(metrics, f"{name}_score")(y, p >= 0.5, sample_weight=w)
        )
    expected = [metrics.f1_score(y, p >= t, sample_weight=w) for t in THRESHOLDS[::10]]
    assert f1_sweep(y, p, THRESHOLDS, w)[::10] == pytest.approx(expected)


def test_what_is_undefined_is_none():
    one_class = Ranking.of(np.zeros(4, np.int8), P[:4])
    assert one_class.roc_auc() is None
    assert one_class.average_precision() is None
    assert Confusion.of(Y, np.zeros(12)).precision is None
    assert fold_mean([0.5, None], 0.25) is None


@pytest.mark.parametrize(("base_rate", "lowest"), [(0.27, 0.01), (0.02, 0.0025)])
def test_thresholds_stay_strictly_between_0_and_1(base_rate, lowest):
    grid = thresholds_for(base_rate)
    assert (grid[0], grid[-1]) == (lowest, 0.99)
    assert (np.diff(grid) > 0).all()


def test_the_error_from_the_spread_of_folds_allows_for_their_overlap():
    # By hand: sd 0.0158114, t(4) 2.776445, and sqrt(1/5 + 1/4) 0.670820.
    result = fold_mean([0.80, 0.81, 0.82, 0.83, 0.84], overlap=0.25)
    assert (result.value, result.margin) == pytest.approx((0.82, 0.029449), abs=1e-6)
    assert fold_mean([0.1] * 3, 0.25).sd == 0


def test_wilson_interval_equals_newcombes_example():
    assert wilson(np.array(81 / 263), np.array(263.0)) == pytest.approx((0.2553, 0.3662), abs=1e-4)


@pytest.mark.parametrize("base_rate", [0.01, 0.3])
def test_a_long_sweep_counts_the_rows_at_and_beside_each_threshold(base_rate):
    grid = thresholds_for(base_rate)
    beside = [np.nextafter(grid, 0), grid, np.nextafter(grid, 1), [0.0, 1.0]]
    probability = np.concatenate([*beside, np.random.default_rng(0).random(5_000)])
    counted = (probability[:, None] >= grid).sum(axis=0)
    assert np.array_equal(at_or_above(probability, np.ones(len(probability)), grid), counted)


def test_tied_rows_keep_their_order_in_a_ranking():
    score = np.random.default_rng(0).integers(0, 50, 3_000) / 50
    ranking = Ranking.of(np.zeros(len(score), np.int8), score)
    assert np.array_equal(ranking.order, np.argsort(-score, kind="stable"))
