"""What each column adds to a customer's risk, for a model that has no SHAP values of its own."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import logit

from trueup.data.features import Feature, Features, Number, feature_of
from trueup.errors import InputError
from trueup.models.handover import written_name
from trueup.results.policy import CategoryCoding, Encoding, NumberCoding, PolicyColumn
from trueup.stats.arrays import Floats

_QUANTILES = (0.2, 0.5, 0.8)
_MOST_LEVELS = 4
# A tree's leaf can give a probability of exactly 0 or 1, whose log-odds are infinite.
_CLIP = 1e-4


def by_replacement(
    probability: Callable[[Features], Floats],
    features: Features,
    columns: Sequence[PolicyColumn],
    encoding: Encoding,
    explained: Collection[str],
) -> Floats:
    """For each row and column, the log-odds less their mean when that column takes its typical audited values.

    For a model that is additive in the log-odds, this is the SHAP value against those values. A row's result does
    not depend on the other rows. A column that is not `explained` gets 0.
    """

    def log_odds(rows: Features) -> Floats:
        return np.asarray(logit(np.clip(probability(rows), _CLIP, 1 - _CLIP)))

    own = log_odds(features)
    contributions = np.zeros((len(features), len(columns)))
    for place, (column, coding) in enumerate(zip(columns, encoding.columns, strict=True)):
        if column.name not in explained:
            continue
        others, changes, weights = features.without([written_name(column.name)]), [], []
        for value, weight in _typical_values(column, coding).items():
            # A pipeline may refuse a value that trueup has rounded.
            with suppress(InputError):
                changes.append(
                    own - log_odds(others.replacing(_constant(features.columns[column.name], value)))
                )
                weights.append(weight)
        if changes:
            contributions[:, place] = np.average(changes, axis=0, weights=weights)
    return contributions


def _typical_values(
    column: PolicyColumn, coding: NumberCoding | CategoryCoding
) -> dict[float | str | None, float]:
    """The commonest levels of a category, or three quantiles of a number, each with its weight."""
    if isinstance(coding, CategoryCoding):
        return dict(zip(coding.levels[:_MOST_LEVELS], coding.shares, strict=False))
    if not column.edges:
        return {}
    # The last share is that of the blanks.
    below = np.cumsum(column.shares[: len(column.edges)]) / (sum(column.shares[:-1]) or 1)
    places = np.minimum(np.searchsorted(below, np.array(_QUANTILES) - 0.02), len(column.edges) - 1)
    return {column.edges[place]: float(times) for place, times in enumerate(np.bincount(places)) if times}


def _constant(like: Feature, value: float | str | None) -> Feature:
    if isinstance(like, Number):
        return replace(like, values=np.full(len(like.values), value, dtype=np.float64))
    return feature_of(pl.Series(like.name, [value], pl.String), "category").take(
        np.zeros(len(like.codes), np.intp)
    )
