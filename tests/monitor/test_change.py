"""The test of a figure against its reference, on arrays."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from trueup.results.policy import Identity, LogOddsLine, Steps
from trueup.stats.calibrators import calibrate
from trueup.stats.change import Band, Reading, Run, latest_runs
from trueup.stats.recalibration import corrected, fit_correction
from trueup.validation.folds import OutOfFold, Scored
from trueup.validation.outcomes import implied_auc
from trueup.validation.reference import auc_error, level_and_error


def band(error=0.01):
    return Band(low=0.75, error=error, z=2.8, least=0.025, large=0.08)


def reading(value, first_customer=0):
    """A figure with a standard error of 0.01."""
    return Reading(value, np.tile([0.001, -0.001], 50), np.arange(100) + first_customer, 100)


def sample(rows, rng):
    probability = expit(rng.normal(-1.5, 1, rows))
    return Scored(np.arange(rows), (rng.random(rows) < probability).astype(np.int8), probability, probability)


def test_periods_of_other_customers_reduce_the_error_and_the_same_outcomes_again_do_not():
    others = latest_runs(reading(0.75, 100 * each) for each in range(4))
    again = latest_runs(reading(0.75) for _ in range(4))
    assert (others[-1].error, again[-1].error) == pytest.approx((0.005, 0.01))


def test_periods_from_before_a_change_are_not_averaged_in():
    runs = latest_runs([reading(0.75), reading(0.74, 100), reading(0.6, 200), reading(0.75, 300)])
    assert [each.value for each in runs] == pytest.approx([0.75, 0.745])


@pytest.mark.parametrize(
    ("audit_error", "value", "error", "expected"),
    [
        (0.01, 0.74, 0.01, "holds"),
        (0.01, 0.90, 0.01, "holds"),
        (0.01, 0.70, 0.01, "changed"),
        # The fall is certain, and too small to matter.
        (0.0001, 0.735, 0.0001, "holds"),
        # However many rows come later, the audit's own noise stays.
        (0.02, 0.705, 0.0001, "holds"),
        # The AUC is as audited, but a large fall would not have shown.
        (0.01, 0.75, 0.04, "unknown"),
        (0.04, 0.75, 0.001, "unknown"),
        # The fall is within chance, and so is a large one.
        (0.02, 0.69, 0.015, "unknown"),
        (0.02, 0.707, 0.015, "unknown"),
    ],
)
def test_a_pass_needs_the_power_to_fail(audit_error, value, error, expected):
    assert band(audit_error).judge([Run(1, value, error)])[0] == expected


def test_earlier_periods_cannot_cover_for_a_small_latest_one_that_looks_bad():
    earlier = Run(2, 0.745, 0.01)
    assert band().judge([Run(1, 0.65, 0.04), earlier])[0] == "unknown"
    assert band().judge([Run(1, 0.73, 0.04), earlier])[0] == "holds"


@pytest.mark.parametrize(("error", "most"), [(0.015, 0.06), (0.025, 0.06), (0.03, 0.12)])
def test_a_large_fall_in_the_latest_period_seldom_passes(error, most):
    """The last error is that of 80 events, which is too large for a period to be judged alone."""
    rng, passes = np.random.default_rng(0), []
    for _ in range(2000):
        values = rng.normal([0.67, 0.75, 0.75], error) + rng.normal(0, 0.01)
        runs = [Run(length, values[:length].mean(), error / np.sqrt(length)) for length in (1, 2, 3)]
        passes.append(band().judge(runs)[0] == "holds")
    assert np.mean(passes) < most


def test_the_implied_auc_is_that_of_each_row_counted_as_both_classes():
    scored = sample(500, np.random.default_rng(0))
    p = scored.probability
    expected = roc_auc_score(np.repeat([1, 0], 500), np.tile(p, 2), sample_weight=np.append(p, 1 - p))
    assert implied_auc(scored) == pytest.approx(expected)


def test_the_audits_errors_are_the_spread_over_repeated_audits():
    rng, seen, stated = np.random.default_rng(1), [], []
    for _ in range(300):
        whole = sample(1500, rng)
        folds = OutOfFold(tuple(whole[whole.position % 5 == fold] for fold in range(5)), 0.0)
        level, level_error = level_and_error(folds)
        seen.append((np.mean([fold.ranking.roc_auc() for fold in folds.folds]), level))
        stated.append((auc_error(folds), level_error))
    assert np.mean(stated, axis=0) == pytest.approx(np.std(seen, axis=0), rel=0.12)


@pytest.mark.parametrize(("slope", "shift"), [(1.0, 0.5), (0.5, -0.3)])
def test_a_correction_recovers_the_planted_line_and_fits_no_needless_slope(slope, shift):
    rng = np.random.default_rng(2)
    p = sample(20_000, rng).probability
    y = (rng.random(len(p)) < expit(slope * logit(p) + shift)).astype(np.int8)
    found = fit_correction(y, p)
    assert (found.slope, found.intercept) == pytest.approx((slope, shift), abs=0.06)
    assert (found.slope == 1) == (slope == 1)


@pytest.mark.parametrize(
    "old", [Identity(), LogOddsLine(0.7, -1.0, 1e-3), Steps((0.1, 0.5, 0.9), (0.05, 0.2, 0.6))]
)
def test_a_corrected_calibrator_is_the_old_one_followed_by_the_line(old):
    raw = np.array([0.1, 0.5, 0.9])
    new = corrected(old, LogOddsLine(1.5, 0.4, 1e-12))
    assert calibrate(new, raw) == pytest.approx(expit(1.5 * logit(calibrate(old, raw)) + 0.4))
