"""Measures what fitting the policy's columns again on the newer rows would add."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from trueup.commands.monitor.inputs import MonitorInput
from trueup.commands.monitor.money import Campaign
from trueup.data.features import Category, Feature, Features, Number, feature_of
from trueup.data.rows import Rows
from trueup.errors import InputError
from trueup.models.bank import BankModel, bank_model
from trueup.models.encode import Encode
from trueup.parallel.executor import Executor
from trueup.results.common import Estimate
from trueup.results.monitor import Refit
from trueup.results.policy import Rule
from trueup.search.sampling import sample_rows
from trueup.stats.arrays import Index
from trueup.stats.influence import Influence, difference, of_mean
from trueup.validation import metrics
from trueup.validation.calibration import choose_calibrator, cross_calibrate
from trueup.validation.folds import OutOfFold, Scored, cross_validate
from trueup.validation.outcomes import Period
from trueup.validation.recipe import Recipe
from trueup.validation.splitters import Shuffled, overlap

# More rows would change the answer little, and a monthly check should be quick.
_MOST_ROWS = 50_000
_OTHERWISE = "lightgbm"


def refit(
    inputs: MonitorInput, periods: Sequence[Period], campaign: Campaign | None, seed: int, executor: Executor
) -> Refit | None:
    """Cross-validate a new model on the tested rows of `periods`, against the policy on the same rows.

    The result is None if the policy has no columns, or if the rows cannot be split with both classes on each side.
    """
    if not inputs.policy.columns:
        return None
    present, customer = _tested_rows(periods, seed)
    model, y = _model(inputs.policy.model_name), present.y
    try:
        splits = Shuffled(customer).split(np.arange(len(y)), y, seed)
    except InputError:
        return None
    features = _features(inputs, present.position)
    recipe = Recipe(model, (Encode(features.names, model.layout),))
    (raw,) = cross_validate(
        [(recipe, splits)], Rows.of(features, y, present.weight), seed, executor, "Refitting"
    )
    methods = cross_calibrate(OutOfFold(raw, overlap(splits), customer), True, executor)
    folds = methods[choose_calibrator(methods)].folds
    pairs = [(new, present[new.position]) for new in folds.folds]  # type: ignore[index]
    gain: Estimate | None = None
    if campaign is not None:
        # A fold is a sample of each period's customers, so a number of places becomes a share.
        campaign = replace(campaign, capacity=_share(campaign, periods))
        gain = folds.sampling.compare([_gain(campaign, new, old) for new, old in pairs])
    return Refit(
        model=model.name,
        periods=tuple(each.name for each in periods),
        rows=len(y),
        roc_auc=folds.estimate(metrics.roc_auc),
        roc_auc_gain=folds.sampling.compare([difference(*map(metrics.roc_auc, pair)) for pair in pairs]),
        gain_per_1000=gain,
    )


def _model(name: str) -> BankModel:
    """The policy's kind of model if trueup can fit it here."""
    with suppress(InputError):
        return bank_model(name)
    return bank_model(_OTHERWISE)


def _tested_rows(periods: Sequence[Period], seed: int) -> tuple[Scored, Index]:
    """A sample of the tested rows in the table's order, and their customers. Controls stand for the contacted."""
    parts = []
    for each in periods:
        weight = each.stands_for()
        own = each.outcomes.scored
        parts.append(replace(own, weight=np.ones(len(own.y)) if weight is None else weight[each.tested]))
    pooled, customer = Scored.pool(parts), np.concatenate([each.outcomes.customer for each in periods])
    rows = sample_rows(np.arange(len(customer)), _MOST_ROWS, seed, customer)
    rows = rows[np.argsort(pooled.position[rows])]
    sample = pooled[rows]  # type: ignore[index]
    if sample.weight is not None and np.ptp(sample.weight) == 0:
        sample = replace(sample, weight=None)
    return sample, np.unique(customer[rows], return_inverse=True)[1]


def _features(inputs: MonitorInput, rows: Index) -> Features:
    names = [each.name for each in inputs.policy.columns]
    batches = [features.only(names) for features in inputs.features(rows)]
    return Features(
        {name: _joined([each.columns[name] for each in batches]) for name in batches[0].names}, len(rows)
    )


def _joined(parts: Sequence[Feature]) -> Feature:
    first = parts[0]
    if isinstance(first, Number):
        return replace(
            first, values=np.concatenate([each.values for each in parts if isinstance(each, Number)])
        )
    cells = pl.concat([each.as_enum().cast(pl.String) for each in parts if isinstance(each, Category)])
    return feature_of(cells, "category")


def _share(campaign: Campaign, periods: Sequence[Period]) -> float | None:
    share = float(np.mean([campaign.share(each.scored) for each in periods]))
    return share if share < 1 else None


def _gain(campaign: Campaign, new: Scored, old: Scored) -> Influence:
    """What the new model's list gains over the policy's in one fold, per 1,000 customers."""
    refitted = replace(campaign, rule=Rule("expected-value", campaign.rule.base_rate))
    contacts = refitted.contacts(replace(new, position=old.position)) - campaign.contacts(old)
    return of_mean(1000 * contacts * campaign.prices[old.position].gain(old.y), old.weight)
