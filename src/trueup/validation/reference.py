"""The two figures by which a model is monitored, and how precisely an audit measured them."""

import zlib
from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.special import logit

from trueup.stats.arrays import Labels
from trueup.stats.influence import Influence, of_mean
from trueup.validation import metrics
from trueup.validation.folds import OutOfFold, Scored

_LEAST_RATE = 1e-9
_CHECKED_CUSTOMERS = 1_000


def level(scored: Scored) -> Influence | None:
    """The log-odds of the observed rate less those of the mean probability, or None if one class is absent."""
    observed = of_mean(scored.y.astype(np.float64), scored.weight)
    if scored.y.min() == scored.y.max():
        return None
    predicted = of_mean(np.clip(scored.probability, _LEAST_RATE, 1 - _LEAST_RATE), scored.weight)
    seen, expected = (each.terms / (each.value * (1 - each.value)) for each in (observed, predicted))
    events = int(scored.y.sum())
    value = float(logit(observed.value) - logit(predicted.value))
    return Influence(value, seen - expected, min(events, len(scored.y) - events))


def auc_error(folds: OutOfFold) -> float:
    """The standard error of the mean AUC over the folds."""
    return _mean_and_error(metrics.roc_auc, folds.folds, folds)[1]


def level_and_error(folds: OutOfFold) -> tuple[float, float]:
    """The `level` of the out-of-fold probabilities, and its standard error."""
    return _mean_and_error(level, tuple(folds.rounds()), folds)


def labels_checksum(y: Labels, before: int = 0) -> int:
    """A number by which the audited table is recognised in any file format. It is too short to reveal a label.

    `before` is that of any earlier rows.
    """
    return zlib.crc32(y.astype(np.int8).tobytes(), before)


def events_checksum(churners: pl.Series, count: int | None = None) -> int:
    """A number by which the audited table is recognised in any order of its rows, from the customers with an event.

    If their `count` is given, their `first_customers` are enough.
    """
    count = len(churners) if count is None else count
    return zlib.crc32(repr((count, sorted(first_customers(churners)))).encode())


def first_customers(keys: pl.Series) -> pl.Series:
    return keys.cast(pl.String).drop_nulls().bottom_k(_CHECKED_CUSTOMERS)


def typed_keys_as_text(keys: pl.Series) -> pl.Series:
    """The keys of a table that no longer has the cells that were read, and so holds a number as a float."""
    return (keys.cast(pl.Int64, strict=False) if keys.dtype.is_float() else keys).cast(pl.String)


def _mean_and_error(
    figure: Callable[[Scored], Influence | None], parts: tuple[Scored, ...], folds: OutOfFold
) -> tuple[float, float]:
    """The figure's mean over the parts, and its error. A customer's rows count together, in whichever parts."""
    known = [(part.position, found) for part in parts if (found := figure(part)) is not None]
    if not known:
        return 0.0, 0.0
    position = np.concatenate([rows for rows, _ in known])
    customer = position if folds.clusters is None else folds.clusters[position]
    terms = np.bincount(customer, np.concatenate([found.terms for _, found in known])) / len(known)
    return float(np.mean([found.value for _, found in known])), float(np.sqrt(terms @ terms))
