"""Maps from a model's raw probabilities to calibrated ones. No map reverses the ranking."""

from collections.abc import Callable

import numpy as np
import scipy
from scipy.special import expit, logit

from trueup.results.policy import Calibrator, Identity, LogOddsLine, Steps
from trueup.stats.arrays import Floats, Index, Labels, weights_of

_LEAST_SLOPE = 1e-6
_POOL_ABOVE = 20_000


def calibrate(calibrator: Calibrator, raw: Floats) -> Floats:
    """Apply a fitted map."""
    match calibrator:
        case Identity():
            return raw
        case LogOddsLine(slope=slope, intercept=intercept, clip=clip):
            return np.asarray(expit(slope * _log_odds(raw, clip) + intercept))
        case Steps(raw=knots, probability=levels):
            return np.interp(raw, knots, levels)


def fit_none(y: Labels, raw: Floats, weight: Floats | None = None) -> Calibrator:
    """Return the map that changes nothing."""
    return Identity()


def fit_temperature(y: Labels, raw: Floats, weight: Floats | None = None) -> Calibrator:
    """Scale the log-odds (Guo et al., 2017). With no intercept, it cannot undo a shifted base rate."""
    return _fit_line(y, raw, weight, intercept=(0.0, 0.0))


def fit_platt(y: Labels, raw: Floats, weight: Floats | None = None) -> Calibrator:
    """Scale and shift the log-odds (Platt, 1999)."""
    return _fit_line(y, raw, weight, intercept=(None, None))


def fit_isotonic(y: Labels, raw: Floats, weight: Floats | None = None) -> Calibrator:
    """Fit the best increasing step function (Zadrozny and Elkan, 2002), clipped to 0.5/n from 0 and from 1."""
    scores, which = np.unique(raw, return_inverse=True)
    mass, rate = _pool(which, weights_of(y, weight), y.astype(np.float64))
    fitted = scipy.optimize.isotonic_regression(rate, weights=mass)
    corners = np.unique(np.concatenate([fitted.blocks[:-1], fitted.blocks[1:] - 1]))
    edge = 0.5 / len(y)
    return Steps(tuple(scores[corners].tolist()), tuple(np.clip(fitted.x[corners], edge, 1 - edge).tolist()))


# From the simplest to the most flexible, which is the order of preference in a tie.
CALIBRATORS: dict[str, Callable[[Labels, Floats, Floats | None], Calibrator]] = {
    "none": fit_none,
    "temperature": fit_temperature,
    "platt": fit_platt,
    "isotonic": fit_isotonic,
}


def _fit_line(
    y: Labels, raw: Floats, weight: Floats | None, intercept: tuple[float | None, float | None]
) -> LogOddsLine:
    """Fit a line in the log-odds by maximum likelihood. `intercept` gives the bounds of the intercept."""
    # Exact 0s and 1s (a forest's unanimous votes) are placed just beyond the nearest other score.
    distance = np.minimum(raw, 1 - raw)
    clip = max(float(distance[distance > 0].min(initial=2e-3)) / 2, 1e-12)
    z = _log_odds(raw, clip)
    # Platt's softened labels keep the fit finite when the classes are perfectly separated.
    events = int(y.sum())
    target = np.where(y == 1, (events + 1) / (events + 2), 1 / (len(y) - events + 2))
    w = weights_of(y, weight)
    if len(y) > _POOL_ABOVE:
        step = (1000 * (z - z.min()) / (float(z.std()) or 1.0)).astype(np.intp)
        w, z, target = _pool(step, w, z, target)
    w = w / w.sum()
    # Centring and scaling the log-odds makes the optimiser's tolerance mean the same for any scores.
    centre = 0.0 if intercept[0] is not None else float(w @ z)
    scale = float(np.sqrt(w @ (z - centre) ** 2)) or 1.0
    z = (z - centre) / scale

    def loss(line: Floats) -> tuple[float, Floats]:
        margin = line[0] * z + line[1]
        error = w * (expit(margin) - target)
        return float(w @ (np.logaddexp(0, margin) - target * margin)), np.array([error @ z, error.sum()])

    bounds = [(_LEAST_SLOPE, None), intercept]
    options = {"ftol": 1e-13, "gtol": 1e-9}
    slope, shift = scipy.optimize.minimize(
        loss, [1.0, 0.0], jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
    return LogOddsLine(float(slope / scale), float(shift - slope * centre / scale), clip)


def _log_odds(raw: Floats, clip: float) -> Floats:
    return np.asarray(logit(np.clip(raw, clip, 1 - clip)))


def _pool(which: Index, w: Floats, *values: Floats) -> tuple[Floats, ...]:
    """Merge the rows that have equal `which`.

    Return each group's total weight, and its weighted mean of each of `values`.
    """
    mass = np.bincount(which, weights=w).astype(np.float64)
    filled = mass > 0
    return mass[filled], *(np.bincount(which, weights=w * each)[filled] / mass[filled] for each in values)
