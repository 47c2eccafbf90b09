"""Make the policy of a sampled audit describe the whole table, so that `monitor` never takes that for later rows."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from trueup.checks.facts import AuditInput
from trueup.checks.whole_table import UsableRows
from trueup.data.preview import compact
from trueup.results.policy import Policy
from trueup.validation.reference import (
    events_checksum,
    first_customers,
    labels_checksum,
    typed_keys_as_text,
)


def of_whole_table(policy: Policy, inputs: AuditInput) -> Policy:
    """The policy with the checksums, the last time and the rate of all the rows, if `inputs` are a sample."""
    whole, reference = inputs.whole, policy.audited.reference
    if whole is None or reference is None:
        return policy
    labels, last, first = 0, -np.inf, pl.Series(dtype=pl.String)
    for y, time, churners in whole.run(_marks_of, (whole.usable, policy.customer), whole.stored.numbers):
        labels, last = labels_checksum(y.to_numpy(), labels), max(last, time)
        first = first_customers(pl.concat([first, churners]))
    negatives, positives = whole.class_sizes
    reference = replace(
        reference,
        until=None if reference.until is None or inputs.clock is None else inputs.clock.spell(last),
        labels_checksum=labels,
        events_checksum=None if policy.customer is None else events_checksum(first, positives),
    )
    is_extract = policy.audited.weight is not None or inputs.options.base_rate is not None
    rate = positives / (negatives + positives) if is_extract else None
    return replace(policy, audited=replace(policy.audited, reference=reference, extract_base_rate=rate))


def _marks_of(shared: tuple[UsableRows, str | None], number: int) -> tuple[pl.Series, float, pl.Series]:
    """A batch's labels, its last time, and the first of its customers with an event."""
    usable, customer = shared
    keys, churners = usable.keys(number, ["y", "time"]), pl.Series(dtype=pl.String)
    if customer is not None:
        cells = usable.batch(number, [customer])[1].frame[customer]
        churners = first_customers(typed_keys_as_text(cells.filter(keys["y"] == 1)))
    return (
        keys["y"],
        float(keys["time"].to_numpy().max(initial=-np.inf)),
        compact(churners.to_frame()).to_series(),
    )
