"""Adding one number to every log-odds, which moves the level of probabilities and keeps their order."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from trueup.results.policy import Calibrator, Identity, LogOddsLine, Steps
from trueup.stats.arrays import Floats, Labels

_CLIP = 1e-12
# No two clipped probabilities are further apart than this in the log-odds.
_FURTHEST = 60.0


def fit_shift(y: Labels, probability: Floats, weight: Floats | None = None) -> float:
    """The shift after which the mean probability is the observed rate: the maximum likelihood intercept."""
    log_odds, rate = logit(np.clip(probability, _CLIP, 1 - _CLIP)), np.average(y, weights=weight)
    return float(
        brentq(lambda by: np.average(expit(log_odds + by), weights=weight) - rate, -_FURTHEST, _FURTHEST)
    )


def shifted(calibrator: Calibrator, shift: float) -> Calibrator:
    """The calibrator followed by the shift. Steps are moved at their corners."""
    match calibrator:
        case Identity():
            return LogOddsLine(1.0, shift, _CLIP)
        case LogOddsLine(slope=slope, intercept=intercept, clip=clip):
            return LogOddsLine(slope, intercept + shift, clip)
        case Steps(raw=knots, probability=levels):
            return Steps(knots, tuple(expit(logit(np.array(levels)) + shift).tolist()))
