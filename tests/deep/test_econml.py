"""The doubly robust estimates of `uplift`, against econml's on the same inputs."""

import numpy as np
import pytest
from econml.validate import DRTester
from econml.validate.utils import calculate_dr_outcomes
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression

from trueup.commands.uplift.comparison import compare
from trueup.commands.uplift.rules import Terms
from trueup.commands.uplift.sequence import fit_in_sequence
from trueup.stats.uplift import Trial, doubly_robust_scores

ROWS = 12_000


def campaign(chances_of):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 4))
    chances = chances_of(x)
    arm = (rng.random(ROWS)[:, None] > chances.cumsum(axis=1)).sum(axis=1)
    y = rng.random(ROWS) < expit(x[:, 0] - 1 - (arm == 1) * x[:, 1] - 0.4 * (arm == 2))
    return x, chances, Trial.of(y.astype(np.int8), arm, chances[np.arange(ROWS), arm])


def lower_end(gains):
    return gains.mean() - 1.96 * gains.std() / len(gains) ** 0.5


def test_the_scores_and_the_rules_gains_are_those_from_econmls_outcomes():
    x, chances, trial = campaign(lambda x: np.where(x[:, :1] > 0, [0.2, 0.5, 0.3], [0.6, 0.1, 0.3]))
    terms = Terms(100 * np.exp(x[:, 3] / 3), np.tile([2.0, 5.0], (ROWS, 1)), capacity=0.4)
    fit = fit_in_sequence(x, trial, terms, 0)
    rows, expected = fit.rows, np.concatenate([fold.expected for fold in fit.folds])
    # econml's effect is a rise in the outcome.
    theirs = -calculate_dr_outcomes(trial.arm[rows], trial.y[rows], expected, chances[rows])
    assert np.concatenate([fold.scores for fold in fit.folds]) == pytest.approx(theirs, abs=1e-12)
    compared, gains = compare(fit, trial, terms, "ab"), {}
    for name, rule in compared.rules.items():
        given = np.concatenate([fold.contacts[name] for fold in fit.folds])
        gains[name] = 1000 * (given * (theirs * terms.value[rows, None] - terms.cost[rows])).sum(axis=1)
        assert rule.gain_per_1000.value == pytest.approx(gains[name].mean())
        # The interval is wider than the plain one only for the contacts that the final models change.
        if any(fold.revision[name].any() for fold in fit.folds):
            assert rule.gain_per_1000.low < lower_end(gains[name])
        else:
            assert rule.gain_per_1000.low == pytest.approx(lower_end(gains[name]), abs=0.5)
    others = (gains[name] for name, rule in compared.rules.items() if rule.fits and name != "uplift")
    paired = min(lower_end(gains["uplift"] - each) for each in others)
    assert compared.advantage.low == pytest.approx(paired, abs=0.5)


def test_drtesters_own_predictions_give_its_scores():
    x, _, trial = campaign(lambda x: np.tile([0.2, 0.5, 0.3], (ROWS, 1)))
    tester = DRTester(model_regression=LinearRegression(), model_propensity=DummyClassifier(), cate=None)
    tester.fit_nuisance(x, trial.arm, trial.y)
    expected, chances = tester.fit_nuisance_cv(x, trial.arm, trial.y)
    ours = doubly_robust_scores(Trial.of(trial.y, trial.arm, chances[np.arange(ROWS), trial.arm]), expected)
    assert ours == pytest.approx(-tester.dr_val_, abs=1e-12)
