"""Logistic regression, kept as its coefficients."""

import numpy as np
from scipy.special import expit, logit

from trueup.data.encoding import Matrix
from trueup.data.rows import Rows
from trueup.models.scorers import fit_estimator
from trueup.results.policy import LinearModel
from trueup.stats.arrays import Floats

# Newton's method needs few passes over the rows, but each costs the square of the columns, and a copy of the matrix.
_NEWTON_COLUMNS, _NEWTON_CELLS = 120, 10_000_000


class Logistic:
    """A fitted logistic regression."""

    def __init__(self, saved: LinearModel) -> None:
        self.saved = saved

    def probability(self, x: Matrix) -> Floats:
        # Summed column by column: a matrix product rounds a row differently according to its neighbours.
        margin = np.full(len(x), self.saved.intercept)
        for column, coefficient in zip(x.values.T, self.saved.coefficients, strict=True):
            margin += coefficient * column
        return np.asarray(expit(margin))

    def contributions(self, x: Matrix) -> Floats:
        """Return exact SHAP values: each coefficient times the value's difference from its training mean."""
        return np.asarray((x.values - self.saved.means) * self.saved.coefficients)


def fit_logistic(rows: Rows, seed: int) -> Logistic:
    x = rows.x.values
    if not x.shape[1]:
        return Logistic(LinearModel((), float(logit(np.average(rows.y, weights=rows.weight))), ()))
    from sklearn.linear_model import LogisticRegression

    solver = "newton-cholesky" if x.shape[1] <= _NEWTON_COLUMNS and x.size < _NEWTON_CELLS else "lbfgs"
    fitted = fit_estimator(LogisticRegression(solver=solver, max_iter=500), x, rows).estimator
    means = tuple(x.mean(axis=0, dtype=np.float64).tolist())
    return Logistic(LinearModel(tuple(fitted.coef_[0].tolist()), float(fitted.intercept_[0]), means))
