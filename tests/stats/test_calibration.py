import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression

from trueup.stats import reliability
from trueup.stats.calibrators import CALIBRATORS, calibrate


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    p = rng.beta(0.9, 2.5, rows)
    return (rng.random(rows) < p).astype(np.int8), p


def test_ece_by_hand():
    y, p = np.array([0, 0, 1, 1, 1]), np.array([0.1, 0.1, 0.1, 0.9, 1.0])
    assert reliability.ece(y, p) == pytest.approx((3 * abs(1 / 3 - 0.1) + 0.1 + 0) / 5)


@pytest.mark.parametrize("method", ["platt", "temperature", "isotonic"])
def test_true_probabilities_give_a_map_near_the_identity(method):
    y, p = draw(5000, 0)
    assert np.abs(calibrate(CALIBRATORS[method](y, p, None), p) - p).mean() < 0.02


@pytest.mark.parametrize("rows", [5000, 60_000])
def test_platt_undoes_a_shift_that_temperature_cannot(rows):
    y, p = draw(rows, 1)
    weighted = expit(logit(p) + 1)
    line = CALIBRATORS["platt"](y, weighted, None)
    assert (line.slope, line.intercept) == pytest.approx((1, -1), abs=0.1)
    assert reliability.ece(y, calibrate(CALIBRATORS["temperature"](y, weighted, None), weighted)) > 0.1


def test_isotonic_equals_scikit_learns_but_never_reaches_0_or_1():
    y, p = draw(800, 2)
    grid = np.linspace(0, 1, 200)
    ours = calibrate(CALIBRATORS["isotonic"](y, p.round(2), None), grid)
    theirs = IsotonicRegression(out_of_bounds="clip").fit(p.round(2), y).predict(grid)
    assert ours == pytest.approx(theirs, abs=1 / 800)
    assert 0 < ours.min() < ours.max() < 1


@pytest.mark.parametrize("method", CALIBRATORS)
def test_no_map_reverses_the_ranking_or_fails_on_perfect_scores(method):
    y, p = draw(300, 3)
    for scores in (1 - p, y.astype(float), np.full(300, 0.3)):
        mapped = calibrate(CALIBRATORS[method](y, scores, None), np.linspace(0, 1, 50))
        assert np.isfinite(mapped).all()
        assert (np.diff(mapped) >= -1e-12).all()


@pytest.mark.parametrize("rows", [300, 1409])
def test_a_perfect_model_passes_its_noise_floor_one_time_in_twenty(rows):
    _, p = draw(rows, 4)
    floor, rng = reliability.noise_floor(p, seed=0), np.random.default_rng(5)
    above = [reliability.ece((rng.random(rows) < p).astype(np.int8), p) > floor for _ in range(1500)]
    assert 0.03 < np.mean(above) < 0.07


@pytest.mark.parametrize("shift", [0.0, 0.2, 1.0])
def test_the_ece_interval_covers_the_true_ece(shift):
    covered = []
    for seed in range(150):
        y, truth = draw(1000, seed)
        claimed = expit(logit(truth) + shift)
        low, high = reliability.ece_interval(
            reliability.ece(y, claimed), reliability.sampling_noise(y, claimed), 0
        )
        covered.append(low <= np.abs(claimed - truth).mean() <= high)
        assert high - low < 0.11
    assert np.mean(covered) >= 0.94


def test_each_bins_interval_and_band_cover_about_95_percent():
    in_interval, in_band = [], []
    for seed in range(150):
        bins = reliability.Bins.of(*draw(3000, seed))
        low, high = bins.interval()
        in_interval += list((low <= bins.predicted) & (bins.predicted <= high))
        low, high = bins.noise_band()
        in_band += list((low <= bins.observed) & (bins.observed <= high))
    assert 0.93 < np.mean(in_interval) < 0.97
    assert 0.93 < np.mean(in_band) < 0.97


def test_copies_add_no_precision():
    y, p = draw(500, 6)
    once = reliability.sampling_noise(y, p)
    copied = reliability.sampling_noise(np.tile(y, 4), np.tile(p, 4), clusters=np.tile(np.arange(500), 4))
    assert np.linalg.norm(copied) == pytest.approx(np.linalg.norm(once), rel=0.06)
