"""What each column adds to a customer's place on a list of `uplift`: to the effect of their offer, or to their risk."""

import numpy as np
from scipy.special import expit

from trueup.data.encoding import encode, matrix_sources
from trueup.data.features import Features
from trueup.decision.effects import margin_of, spread, with_baseline
from trueup.models.boosting import LightGBM
from trueup.results.policy import CategoryCoding, Encoding
from trueup.results.uplift_policy import EffectModel, Margin, UpliftPolicy
from trueup.stats.arrays import Floats, Index

# The other rules choose by the value and the cost alone.
EXPLAINED_RULES = ("risk", "uplift")


def rule_contributions(policy: UpliftPolicy, features: Features, offer: Index) -> Floats:
    """For each row and each of the encoding's columns, what it adds under one of the `EXPLAINED_RULES`, in log-odds.

    `offer` is each row's place among the policy's offers. An effect is restated as the change in log-odds that it
    makes for a typical customer.
    """
    x, centre = encode(policy.encoding, features), _typical_row(policy.encoding)
    if policy.rule == "risk":
        parts = _parts(policy.models.risk, x.values, centre)
    else:
        parts = np.zeros_like(x.values)
        for place in np.unique(offer):
            own = offer == place
            parts[own] = _effect_parts(
                policy.models.effects[place], policy.models.baseline, x.values[own], centre
            )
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
        booster = LightGBM.load(margin.trees).booster
        parts += margin.tree_weight * booster.predict(x, pred_contrib=True, num_threads=1)[:, :-1]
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
