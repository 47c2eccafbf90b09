"""Weighted least squares with normal priors on the coefficients. A row's weight is the inverse of its variance."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from trueup.stats.arrays import Floats

# The prior variances that are tried, for columns of about unit scale.
_VARIANCES = np.logspace(-6, 0.5, 27)
_CELLS_A_BLOCK = 2_000_000


@dataclass(frozen=True)
class Ridge:
    """A fitted ridge regression, and the prior `variance` of a coefficient that the data support."""

    intercept: float
    coefficients: Floats
    variance: float


def evidence_ridge(x: Floats, target: Floats, weight: Floats) -> Ridge:
    """Ridge regression, averaged over penalties in proportion to their marginal likelihoods (MacKay, 1992).

    It needs no cross-validation, and where no column matters the coefficients are nearly 0.
    """
    total = weight.sum()
    level = float(weight @ target / total)
    gram, moments, sums = np.zeros((x.shape[1],) * 2), np.zeros(x.shape[1]), np.zeros(x.shape[1])
    step = _CELLS_A_BLOCK // max(x.shape[1], 1)
    for rows in (slice(start, start + step) for start in range(0, len(x), step)):
        root = np.sqrt(weight[rows])
        block = x[rows] * root[:, None]
        gram += block.T @ block
        moments += (root * (target[rows] - level)) @ block
        sums += root @ block
    values, vectors = np.linalg.eigh(gram - np.outer(sums, sums) / total)
    rotated = moments @ vectors
    damping = 1 + np.outer(_VARIANCES, np.maximum(values, 0))
    means = _VARIANCES[:, None] * rotated / damping
    posterior = softmax((means @ rotated - np.log(damping).sum(axis=1)) / 2)
    coefficients = vectors @ (posterior @ means)
    variance = float(np.exp(posterior @ np.log(_VARIANCES)))
    return Ridge(level - float(sums @ coefficients / total), coefficients, variance)


def posterior_mean(x: Floats, target: Floats, weight: Floats, mean: Floats, deviation: Floats) -> Floats:
    """The coefficients of the columns of `x`, given a prior `mean` and standard `deviation` for each."""
    weighted = x.T * weight
    return np.asarray(
        np.linalg.solve(weighted @ x + np.diag(deviation**-2), weighted @ target + mean / deviation**2)
    )
