"""The estimators of `uplift`, against hand calculations and other libraries."""

import numpy as np
import pytest
from scipy.stats import ttest_ind
from sklearn.linear_model import Ridge

from trueup.commands.uplift.rules import Terms
from trueup.commands.uplift.sequence import fit_in_sequence
from trueup.stats.shrinkage import evidence_ridge
from trueup.stats.uplift import Trial, average_effect, detectable_effect, doubly_robust_scores, mean_of


def test_doubly_robust_scores_by_hand():
    trial = Trial.of(np.array([1, 0, 1]), np.array([0, 1, 2]), np.array([0.5, 0.25, 0.25]))
    scores = doubly_robust_scores(trial, np.tile([0.4, 0.2, 0.3], (3, 1)))
    # The outcomes are (1.6, 0.2, 0.3), (0.4, -0.6, 0.3) and (0.4, 0.2, 3.1).
    assert scores == pytest.approx(np.array([[1.4, 1.3], [1.0, 0.1], [0.2, -2.7]]))


def test_the_average_effect_has_the_interval_of_welchs_test():
    rng = np.random.default_rng(0)
    arm = (rng.random(5000) < 0.8).astype(int)
    y = (rng.random(5000) < 0.3 - 0.1 * arm).astype(np.int8)
    found = average_effect(Trial.of(y, arm), 1)
    expected = ttest_ind(y[arm == 0], y[arm == 1], equal_var=False).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-4)


def test_the_detectable_effect_is_that_of_the_textbook():
    # At a rate near a half, 1,570 in each arm detect 5 points with 80% power.
    trial = Trial.of(np.arange(3140) % 2, np.arange(3140) // 1570)
    assert detectable_effect(trial, 1) == pytest.approx(0.05, rel=0.01)


def test_copies_do_not_narrow_an_interval():
    scores = np.random.default_rng(0).normal(size=500)
    copied = mean_of(np.tile(scores, 4), np.tile(np.arange(500), 4))
    assert copied.error == pytest.approx(scores.std(ddof=1) / np.sqrt(500), rel=0.01)


def test_the_ridge_is_scikit_learns_at_the_variance_that_made_the_data():
    rng = np.random.default_rng(0)
    x, true = rng.normal(size=(2000, 100)), rng.normal(0, 0.03, 100)
    noise = rng.normal(size=2000)
    found = evidence_ridge(x, 2 + x @ true + noise, np.ones(2000))
    expected = Ridge(alpha=0.03**-2).fit(x, 2 + x @ true + noise)
    assert found.coefficients == pytest.approx(expected.coef_, abs=0.01)
    assert found.intercept == pytest.approx(expected.intercept_, abs=0.01)
    assert np.abs(evidence_ridge(x, noise, np.ones(2000)).coefficients).max() < 0.01


def test_no_outcome_affects_the_rules_of_its_own_fold_or_an_earlier_one():
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(2000, 3)), rng.integers(2, size=2000)
    y = (rng.random(2000) < 0.4 - 0.3 * arm * np.sign(x[:, 0])).astype(np.int8)
    terms = Terms(np.ones(2000), np.zeros((2000, 1)), capacity=0.3)
    first = fit_in_sequence(x, Trial.of(y, arm), terms, 0)
    y[first.folds[1].rows] ^= 1
    second = fit_in_sequence(x, Trial.of(y, arm), terms, 0)
    same = [
        np.array_equal(one.effects["uplift"], other.effects["uplift"])
        for one, other in zip(first.folds, second.folds, strict=True)
    ]
    assert same == [True, True, False, False]


def test_a_long_table_is_scored_mostly_by_the_models_that_are_saved(monkeypatch):
    monkeypatch.setattr("trueup.commands.uplift.sequence.MOST_TRAINING_ROWS", 400)
    rng = np.random.default_rng(0)
    trial = Trial.of(rng.integers(2, size=2000), rng.integers(2, size=2000))
    fit = fit_in_sequence(rng.normal(size=(2000, 2)), trial, Terms(np.ones(2000), np.zeros((2000, 1))), 0)
    assert [len(fit.training), *(len(fold.rows) for fold in fit.folds)] == [400, 200, 1600]
    assert not set(fit.training) & set(fit.folds[-1].rows)
