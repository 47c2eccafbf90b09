"""Bring the random split of a sample into line with all the rows of its table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from trueup.checks.facts import AuditInput
from trueup.checks.whole_table import UsableRows, WholeTable
from trueup.commands.audit.holdout import HoldoutPlan
from trueup.commands.audit.large.keys import customer_key, hashes
from trueup.commands.audit.large.near_copies import search_region
from trueup.parallel.executor import Executor
from trueup.search.duplicates import THRESHOLDS, Duplicates
from trueup.search.groups import joined
from trueup.stats.arrays import Index, Mask
from trueup.validation.loop import Split
from trueup.validation.splitters import Shuffled

# What the keys and the split take for each row of the whole table.
_BYTES_A_ROW = 130


def split_as_in_memory(
    inputs: AuditInput, plan: HoldoutPlan, executor: Executor
) -> tuple[AuditInput, HoldoutPlan]:
    """Hold out the rows that an audit in memory would, if the budget has room to split all the rows at once.

    Near copies that the sample cannot show are searched for too. Any other input and plan are left as they are.
    """
    whole, copies = inputs.whole, plan.copies
    if whole is None or inputs.clock is not None:
        return inputs, plan
    if inputs.groups is None and inputs.trains and not copies.near:
        executor.progress("Looking for near copies")
        whole = replace(whole, near_copies=search_region(inputs, copies.ignored, executor))
    rows = sum(whole.class_sizes)
    if (
        copies.are_copies is False
        and whole.repeats
        and whole.repeats.same_features > THRESHOLDS.harmless_share * rows
    ):
        plan = HoldoutPlan(Shuffled(inputs.groups), plan.split, copies := replace(copies, together=None))
    inputs = replace(inputs, whole=whole)
    if rows * _BYTES_A_ROW > whole.spare_bytes or copies.near:
        return inputs, plan
    executor.progress("Choosing the holdout")
    held, position, sizes = _holdout(whole, copies, inputs.groups is not None, inputs.options.seed)
    own = held[np.searchsorted(position, inputs.table.position)]
    groups = joined(inputs.groups, copies.together)
    if not np.bincount(2 * own + inputs.y, minlength=4).all() or (
        groups is not None and np.isin(groups[own], groups[~own]).any()
    ):
        return inputs, plan
    packed = [np.packbits(each).tobytes() for each in np.split(held, np.cumsum(sizes)[:-1])]
    split = Split(np.flatnonzero(~own), np.flatnonzero(own))
    return replace(inputs, whole=replace(whole, held=packed)), replace(plan, split=split)


def _holdout(
    whole: WholeTable, copies: Duplicates, has_groups: bool, seed: int
) -> tuple[Mask, Index, list[int]]:
    """Which of all the usable rows are held out, their positions, and how many of them each batch has."""
    ties = [customer_key(0)] * has_groups + ["features"] * copies.keeps_equal_rows_together
    honest = [name for name in whole.compared if name not in copies.ignored] if copies.ignored else None
    batches = list(whole.run(_keys_of, (whole.usable, ties, honest), whole.stored.numbers))
    keys, groups = pl.concat(batches), None
    for name in ties:
        # A row with a blank is a group by itself.
        own = pl.col(name).rank("dense").cast(pl.Int64).fill_null(pl.len() + 1 + pl.int_range(pl.len()))
        groups = joined(groups, keys.select(own).to_series().to_numpy())
    held = np.zeros(len(keys), dtype=bool)
    held[Shuffled(groups).holdout(keys["y"].to_numpy(), seed).test] = True
    return held, keys["position"].to_numpy(), [len(each) for each in batches]


def _keys_of(shared: tuple[UsableRows, Sequence[str], Sequence[str] | None], number: int) -> pl.DataFrame:
    """A batch's positions, labels and `ties`. If there are `honest` columns, rows that are equal in those are tied."""
    usable, ties, honest = shared
    keys = usable.keys(number, ["position", "y", *ties])
    if honest and "features" in ties:
        keys = keys.with_columns(features=hashes(usable.batch(number, honest)[1].frame, 0))
    return keys
