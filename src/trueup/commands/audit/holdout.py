"""Decide which rows must stay together, and which are the holdout: the user's test set, or a fifth of the table."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from trueup.checks.facts import AuditInput
from trueup.data.roles import left_out_columns
from trueup.errors import InputError
from trueup.options.shared import ROW_ORDER
from trueup.parallel.executor import Executor
from trueup.search.duplicates import (
    Duplicates,
    find_duplicates,
)
from trueup.search.groups import joined
from trueup.stats.arrays import Index
from trueup.validation.loop import Split
from trueup.validation.splitters import Forward, Shuffled, TableSplitter


@dataclass(frozen=True)
class HoldoutPlan:
    """The training data (`split.train`), the holdout (`split.test`), and the splitter that makes any further folds."""

    splitter: TableSplitter
    split: Split
    copies: Duplicates

    def clusters(self, inputs: AuditInput) -> Index | None:
        """A number for each row that is equal for rows which are not independent: those of one group, and copies."""
        return joined(inputs.groups, self.copies.together if self.copies.are_copies else None)


def plan_holdout(inputs: AuditInput, executor: Executor) -> HoldoutPlan:
    executor.progress("Looking for repeated rows")
    copies = find_duplicates(
        inputs.features,
        inputs.y,
        {name: why for name, why in left_out_columns(inputs.features).items() if name not in inputs.kept},
        inputs.options.seed,
        executor if inputs.trains else None,
        time=inputs.time,
        near=inputs.clock is None and inputs.groups is None,
    )
    if inputs.clock is None:
        splitter: TableSplitter = Shuffled(joined(inputs.groups, copies.together))
    else:
        splitter = Forward(inputs.clock.times, inputs.label_final_at, joined(inputs.groups, copies.together))
        if (whole := inputs.whole) is not None:
            stands_for = 1 / whole.draw.keys["chance"].to_numpy()
            splitter = replace(splitter, holdout_start=whole.holdout_start, stands_for=stands_for)
        # Equal rows have one time, and so stay together. In file order they need not, but nor would they in use.
        copies = replace(copies, together=None) if inputs.clock.name == ROW_ORDER else copies
    return HoldoutPlan(splitter, _split(inputs, splitter), copies)


def _split(inputs: AuditInput, splitter: TableSplitter) -> Split:
    if inputs.test is not None:
        return Split(np.arange(len(inputs.y)), inputs.test.rows)
    if not inputs.options.data_only:
        return splitter.holdout(inputs.y, inputs.options.seed)
    with suppress(InputError):
        split = splitter.holdout(inputs.y, inputs.options.seed)
        if len(np.unique(inputs.y[split.train])) == 2:
            return split
    # The data checks choose nothing, so a table too small to split is checked whole.
    return Split(np.arange(len(inputs.y)), np.zeros(0, dtype=np.intp))
