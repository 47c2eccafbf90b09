"""Reads the customers to score, one row each. Columns are matched by name and typed as in the audit."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from trueup.commands.score.identity import customer_keys_in, latest_rows
from trueup.data.arrays import as_frame
from trueup.data.expression import parse_expression
from trueup.data.features import Features
from trueup.data.periods import times_of
from trueup.data.reading import Batches
from trueup.data.reading.columns import Conventions
from trueup.data.table import Origin, Table
from trueup.decision.policy_rows import policy_features, require_columns
from trueup.decision.prices import cost_columns
from trueup.errors import InputError
from trueup.options.score import ScoreOptions
from trueup.results.common import ColumnType
from trueup.results.policy import Policy, ScoreColumn
from trueup.stats.arrays import Floats, Index


@dataclass(frozen=True)
class ScoreInput:
    """The customers to score.

    `table` holds every customer, but only the columns that identify, price or exclude them. The model's columns are
    read from `batches`, so that a large table need not fit in memory. `history` has every row that was read, and
    `table` only the latest of each customer.
    """

    policy: Policy
    table: Table
    history: Table
    batches: Batches

    @property
    def times(self) -> Floats | None:
        """Each customer's time, or None if the policy's time column is absent or cannot be read."""
        time = self.table.find_optional(self.policy.time)
        try:
            return None if time is None else times_of(self.table, time)
        except InputError:  # Only the `stale-rows` check needs the times, so scoring goes on without them.
            return None

    def features(self, rows: Index | None = None) -> Iterator[tuple[Features, Origin]]:
        """Yield the model's columns in batches, for all rows of `table` or for the sorted `rows`."""
        wanted = self.table.position if rows is None else self.table.position[rows]
        for batch in self.batches:
            first, last = np.searchsorted(wanted, [batch.position[0], batch.position[-1] + 1])
            if first < last:
                own = batch.keep(np.isin(batch.position, wanted[first:last]), "not wanted")
                yield policy_features(self.policy, own), batch.origin


def read_customers(
    source: object, policy: Policy, options: ScoreOptions, amounts: Collection[tuple[str, str]] = ()
) -> ScoreInput:
    """Open `source` for scoring. Raises InputError if it lacks a column that the policy needs.

    `amounts` are further expressions, each with its flag, whose columns `table` must hold.
    """
    inputs = read_rows(source, policy, options, amounts=amounts)
    return replace(inputs, table=latest_rows(inputs.history, policy))


def read_rows(
    source: object,
    policy: Policy,
    options: ScoreOptions,
    also: Collection[str] = (),
    amounts: Collection[tuple[str, str]] = (),
) -> ScoreInput:
    """As `read_customers`, but `table` keeps every row, and `also` those of these columns that exist."""
    types: dict[str, ColumnType] = {column.name: column.type for column in policy.columns}
    if (scores := score_column(policy, options)) is not None:
        types[scores] = "number"
    # If a small file leaves its date order or decimal mark ambiguous, those of the audited table are used.
    usual = Conventions(policy.audited.decimal, policy.audited.date_order)
    batches = Batches(as_frame(source), options, types, usual=usual)
    head = batches.head
    require_columns(types, head.types)
    further = {own for name in also if (own := head.find_optional(name))}
    further |= {name for text, flag in amounts for name in parse_expression(text, head, flag).columns}
    table = batches.columns(_columns_held_in_memory(head, policy, options) | further)
    return ScoreInput(policy, table, table, batches)


def _columns_held_in_memory(head: Table, policy: Policy, options: ScoreOptions) -> set[str]:
    """The names of the columns that identify, price or exclude a customer, and of any outcome or score column."""
    optional = (
        *customer_keys_in(head, policy),
        policy.customer,
        policy.time,
        policy.target,
        policy.audited.weight,
        None if policy.audited.reference is None else policy.audited.reference.treated,
        score_column(policy, options),
    )
    names = {own for name in optional if (own := head.find_optional(name))}
    if options.eligible is not None:
        names.add(head.find(options.eligible, "--eligible"))
    return names | cost_columns(options, head, policy.costs).keys()


def score_column(policy: Policy, options: ScoreOptions) -> str | None:
    """The name of the column that holds the scores, or None if the policy has a model of its own."""
    if not isinstance(policy.model, ScoreColumn):
        if options.predictions is not None:
            raise InputError(
                f"--predictions: this policy scores with its own {policy.model_name} model, and takes no scores."
            )
        return None
    if (column := options.predictions or policy.model.column) is None:
        why = "" if policy.unsaved is None else f", because {policy.unsaved}"
        raise InputError(
            f"This policy holds the calibrator and the rule for {policy.model_name}, but not the model{why}. Add that "
            "model's probabilities to the table and pass `--predictions COL`, or run the audit again."
        )
    return column
