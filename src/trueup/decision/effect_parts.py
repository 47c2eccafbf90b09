"""What each column adds to a customer's place on a list of `uplift`: to the effect of their offer, or to their risk."""

import numpy as np
from scipy.special import expit

from trueup.data.encoding import Matrix, encode, matrix_sources
from trueup.data.features import Features
from trueup.decision.effects import margin_of, spread, with_baseline
from trueup.models.boosting import LightGBM
from trueup.results.policy import CategoryCoding, Encoding
from trueup.results.uplift_policy import EffectModel, Margin, UpliftPolicy
from trueup.stats.arrays import Floats


def column_parts(policy: UpliftPolicy, features: Features, arm: str | None) -> Floats:
    """What each of the encoding's columns adds to each row's effect of `arm`, or to its risk if that is None.

    Both are in log-odds: an effect is restated as the change that it makes in those of a typical customer.
    """
    x, centre, models = encode(policy.encoding, features), _typical_row(policy.encoding), policy.models
    if arm is None:
        parts = _parts(models.risk, x.values, centre)
    else:
        parts = _effect_parts(models.effects[policy.arms.index(arm)], models.baseline, x.values, centre)
    return np.add.reduceat(parts, [x.source.index(each.column) for each in policy.encoding.columns], axis=1)


def _typical_row(encoding: Encoding) -> Floats:
    """The encoded row with every number at its mean, and every level at its share."""
    source = matrix_sources(encoding)
    row = np.zeros(len(source))
    for coding in encoding.columns:
        if isinstance(coding, CategoryCoding):
            start = source.index(coding.column)
            row[start : start + len(coding.shares)] = coding.shares
    return row


def _parts(margin: Margin, x: Floats, centre: Floats) -> Floats:
    """The SHAP values of a margin."""
    parts = (x - centre) * margin.coefficients
    if margin.trees is not None:
        parts += margin.tree_weight * LightGBM.load(margin.trees).contributions(Matrix(x, ()))
    return np.asarray(parts)


def _effect_parts(model: EffectModel, baseline: Margin, x: Floats, centre: Floats) -> Floats:
    """Each column's own part in the effect at the typical baseline chance, plus its part through that chance.

    What the customer's own chance changes is shared between the columns as its log-odds are.
    """
    in_baseline, own = _parts(baseline, x, centre), margin_of(baseline, x)
    distance = in_baseline.sum(axis=1)
    usual = expit(own - distance)

    def effect(chance: Floats) -> Floats:
        return model.slope * chance + spread(chance) * margin_of(model.differences, with_baseline(x, chance))

    change = effect(expit(own)) - effect(usual)
    rate = np.divide(change, distance, out=np.zeros(len(x)), where=np.abs(distance) > 1e-6)
    direct = _parts(model.differences, with_baseline(x, usual), np.append(centre, 0.0))[:, :-1]
    scale = np.maximum(spread(usual), 1e-3)[:, None]
    return np.asarray((scale * direct + rate[:, None] * in_baseline) / scale**2)
