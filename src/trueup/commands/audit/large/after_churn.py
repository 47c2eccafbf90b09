"""Count the rows after their customer's churn in a stored table. A sample would miss a few."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from trueup.checks.facts import TableFacts
from trueup.checks.whole_table import Key, UsableRows
from trueup.commands.audit.large import counting
from trueup.commands.audit.large.keys import customer_key, hashed_key
from trueup.data.names import named_as_key
from trueup.data.periods import Clock
from trueup.data.stored import write_batch
from trueup.options.shared import ROW_ORDER
from trueup.search.snapshots import Snapshots

# The database works beside the sample.
_SHARE_OF_MEMORY = 0.15


def with_rows_after_churn(facts: TableFacts) -> Snapshots:
    """The snapshots of a sample, with the count of all rows, whether the flags or a search named their columns."""
    inputs, whole, snapshots = facts.inputs, facts.inputs.whole, facts.snapshots
    assert whole is not None
    is_dated = inputs.column("time") is not None
    found = (Key(each.column, each.pattern) for each in facts.groupings)
    # The sample cannot show that a customer has one row at each time, unless it has that customer's rows together.
    scattered = [key for key in whole.draw.scattered_groups if is_dated and named_as_key(key.column)]
    if snapshots.after_churn is not None:
        named = Key(str(snapshots.customer), inputs.options.group_pattern)
        key = next((each for each in found if each.column == snapshots.customer), named)
    elif snapshots.customer is None and scattered:
        key = scattered[0]
    else:
        return snapshots
    files = whole.usable.files
    if inputs.groups is None or not is_dated:
        shared = whole.usable, key, None if is_dated else snapshots.time or ROW_ORDER
        files = list(whole.run(_write_history, shared, whole.stored.numbers, "Counting the rows after churn"))
    with counting.database_of(files, int(whole.memory * _SHARE_OF_MEMORY), 1) as database:
        if key in scattered and not counting.has_one_row_a_time(database, customer_key(0)):
            return replace(snapshots, after_churn=None)
        has_horizon = is_dated and inputs.options.horizon is not None
        after_churn = counting.count_rows_after_churn(database, customer_key(0), has_horizon)
    return replace(snapshots, customer=key.column, after_churn=after_churn)


def _write_history(shared: tuple[UsableRows, Key, str | None], number: int) -> Path:
    """Write a batch's keys again with this customer, and with this time if the keys have none."""
    usable, key, time = shared
    _, batch = usable.batch(number, [key.column, *([time] if time else [])])
    keys = usable.keys(number, ["y", "time", "final"]).with_columns(
        hashed_key(batch.frame, key, 0).alias(customer_key(0))
    )
    if time is not None and len(batch):
        times = pl.Series(Clock.of(batch, time).times, nan_to_null=True)
        keys = keys.with_columns(time=times, final=times)
    write_batch(keys, path := usable.files[number].with_name(f"history-{number}.parquet"))
    return path
