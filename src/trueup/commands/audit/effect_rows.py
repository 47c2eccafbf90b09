"""Choose the training rows on which the effects of columns and splits are measured."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from trueup.checks.facts import AuditInput
from trueup.checks.whole_table import Key
from trueup.commands.audit.holdout import HoldoutPlan
from trueup.commands.audit.large.keys import hashed_key
from trueup.data.rows import Rows
from trueup.errors import InputError
from trueup.parallel.executor import Executor
from trueup.search.ablation import MOST_ROWS, AblationRunner, SingleFitRunner
from trueup.search.groups import joined
from trueup.search.sampling import MANY_GROUPS, sample_rows
from trueup.stats.arrays import Index
from trueup.validation.folds import effective_customers
from trueup.validation.splitters import Shuffled

# This many rows, with this many of the rarer class, give an AUC to the two decimals that a description shows.
_BRIEF_ROWS, _BRIEF_CASES = 15_000, 2_500


def ablation_runners(
    inputs: AuditInput, plan: HoldoutPlan, executor: Executor
) -> tuple[AblationRunner, AblationRunner]:
    """The runner for the effects that decide a finding, and one with fewer rows for those that only describe."""
    seed, training = inputs.options.seed, plan.split.train
    rows = Rows.of(inputs.features, inputs.y, inputs.weight)
    groups = joined(inputs.groups, plan.copies.together)
    sample, weighted = _with_lowest_hashes(inputs, plan), rows
    if sample is None:
        sample = sample_rows(training, MOST_ROWS, seed, groups)
    elif inputs.whole is not None:
        # These customers were equally likely to be drawn, so a row that is always drawn needs no lower weight.
        weighted = replace(rows, weight=inputs.weight * inputs.whole.draw.keys["chance"].to_numpy())
    runner = AblationRunner(weighted, sample, plan.splitter, seed, executor)
    cases = max(int(np.bincount(inputs.y[sample], minlength=2).min()), 1)
    size = max(_BRIEF_ROWS, len(sample) * _BRIEF_CASES // cases)
    many = groups is None or len(np.unique(groups[sample])) >= MANY_GROUPS
    with suppress(InputError):
        if isinstance(plan.splitter, Shuffled) and size <= min(MOST_ROWS, len(training) / 2) and many:
            among = sample_rows(training, 2 * size, seed, groups)
            return runner, SingleFitRunner(rows, among, plan.splitter, seed, executor)
        if 1.5 * size < len(sample):
            return runner, AblationRunner(
                weighted, sample_rows(sample, size, seed, groups), plan.splitter, seed, executor
            )
    return runner, runner


def _with_lowest_hashes(inputs: AuditInput, plan: HoldoutPlan) -> Index | None:
    """The training rows of the groups whose keys have the lowest hashes, or None if they would be a poor sample.

    A table that does not fit in memory is sampled by the same hash. If all its customers were equally likely to be
    drawn, and the holdout is the same, these are the same rows at any budget, and so give the same findings.
    """
    group, training, whole = inputs.column("group"), plan.split.train, inputs.whole
    # Copies are measured only if both rows of a pair are in the sample.
    if group is None or inputs.groups is None or len(training) <= MOST_ROWS or plan.copies.are_copies:
        return None
    hashed = hashed_key(inputs.table.frame, Key(group, inputs.options.group_pattern), inputs.options.seed)
    if hashed.has_nulls():
        return None
    draws = hashed.to_numpy()[training] / 2.0**64
    last = np.partition(draws, MOST_ROWS - 1)[MOST_ROWS - 1]
    if whole is not None and last > (whole.draw.even_chance or 0):
        return None
    chosen = training[draws <= last]
    # A few large groups could take nearly all the places, and leave too few other rows to show an effect.
    return chosen if effective_customers(inputs.groups[chosen]) >= MANY_GROUPS else None
