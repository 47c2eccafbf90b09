import numpy as np
import pytest

from trueup.stats.trials import Arm, detectable_save_rate, mean_difference, risk_ratio_interval


def test_the_risk_ratio_interval_equals_koopmans_example():
    assert risk_ratio_interval(Arm(40, 36), Arm(80, 16)) == pytest.approx((2.940, 7.152), abs=2e-3)


def test_an_arm_with_no_events_leaves_one_end_open():
    assert risk_ratio_interval(Arm(100, 0), Arm(100, 10))[0] == 0
    assert risk_ratio_interval(Arm(100, 3), Arm(100, 0))[1] == np.inf


def test_welchs_interval_equals_scipys():
    from scipy.stats import ttest_ind

    rng = np.random.default_rng(0)
    first, second = rng.normal(1, 3, 12), rng.normal(0, 1, 30)
    value, margin = mean_difference(first, second)
    assert (value - margin, value + margin) == pytest.approx(
        ttest_ind(first, second, equal_var=False).confidence_interval()
    )


def test_the_detectable_save_rate_is_detected_four_times_in_five():
    rate, rng = detectable_save_rate(0.2, 1000, 400), np.random.default_rng(1)
    found = [
        risk_ratio_interval(
            Arm(1000, rng.binomial(1000, 0.2 * (1 - rate))), Arm(400, rng.binomial(400, 0.2))
        )[1]
        < 1
        for _ in range(800)
    ]
    assert 0.76 < np.mean(found) < 0.84
    assert detectable_save_rate(0.02, 20, 10) is None
