"""Correcting calibrated probabilities by a line in their log-odds, which keeps their order."""

from math import log

import numpy as np
import scipy
from scipy.special import expit, logit

from trueup.results.policy import Calibrator, Identity, LogOddsLine, Steps
from trueup.stats.arrays import Floats, Labels
from trueup.stats.calibrators import calibrate, fit_platt
from trueup.stats.scores import log_losses

_CLIP = 1e-12
# No two clipped probabilities are further apart than this in the log-odds.
_FURTHEST = 60.0
# A slope is fitted too if it differs from 1 by this factor, and the likelihood ratio is that of four standard errors.
_LEAST_FACTOR = 1.25
_LEAST_DEVIANCE = 16.0


def fit_correction(y: Labels, probability: Floats, weight: Floats | None = None) -> LogOddsLine:
    """The shift after which the mean probability is the observed rate, with a slope only if one is clearly needed."""
    log_odds, rate = logit(np.clip(probability, _CLIP, 1 - _CLIP)), np.average(y, weights=weight)
    by = scipy.optimize.brentq(
        lambda by: np.average(expit(log_odds + by), weights=weight) - rate, -_FURTHEST, _FURTHEST
    )
    shift, line = LogOddsLine(1.0, float(by), _CLIP), fit_platt(y, probability, weight)
    assert isinstance(line, LogOddsLine)
    before, after = (
        np.average(log_losses(y, calibrate(each, probability)), weights=weight) for each in (shift, line)
    )
    needed = abs(log(line.slope)) > log(_LEAST_FACTOR) and 2 * len(y) * (before - after) > _LEAST_DEVIANCE
    return line if needed else shift


def corrected(calibrator: Calibrator, correction: LogOddsLine) -> Calibrator:
    """The calibrator followed by the correction. Steps are moved at their corners."""
    match calibrator:
        case Identity():
            return correction
        case LogOddsLine(slope=slope, intercept=intercept, clip=clip):
            return LogOddsLine(
                correction.slope * slope, correction.slope * intercept + correction.intercept, clip
            )
        case Steps(raw=knots, probability=levels):
            return Steps(knots, tuple(calibrate(correction, np.array(levels)).tolist()))
