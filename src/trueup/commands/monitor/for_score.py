"""The comparison with the audit that `score` makes when its table has outcomes."""

import numpy as np

from trueup.commands.monitor.periods import history_of
from trueup.data.table import Table
from trueup.errors import InputError
from trueup.options.monitor import MonitorOptions
from trueup.results.policy import Policy
from trueup.stats.arrays import Floats
from trueup.validation.decay import Audit, Decay, assess


def decay_in(table: Table, policy: Policy, raw: Floats, probability: Floats) -> Decay | None:
    """What `monitor` would find in these scored rows, or None if they cannot be compared with the audit."""
    audit = Audit.of(policy)
    if audit is None:
        return None
    try:
        history = history_of(table, policy, MonitorOptions())
        rows = np.searchsorted(table.position, history.table.position)
        periods = history.periods(policy, raw[rows], probability[rows])
    except InputError:  # A list can still be made, as it can from a table without outcomes.
        return None
    decay = assess(audit, periods, history.horizon is not None)
    return None if history.is_audited_table and decay.advice == "keep" else decay
