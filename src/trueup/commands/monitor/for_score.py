"""The comparison with the audit that `score` makes when its table has outcomes."""

import numpy as np

from trueup.commands.monitor.inputs import Compared, customers_to_draw
from trueup.data.split_table import SplitTable
from trueup.decision.population import Customers, Population
from trueup.errors import InputError
from trueup.options.monitor import MonitorOptions
from trueup.results.policy import Policy
from trueup.validation.decay import Audit, Decay, assess


def decay_in(
    table: SplitTable, policy: Policy, customers: Population, seed: int
) -> tuple[Decay | None, str | None]:
    """What `monitor` would find in these scored rows, or None if they cannot be compared with the audit.

    It comes with a note if it rests on a sample.
    """
    audit = Audit.of(policy)
    if audit is None:
        return None, None
    customer = customers_to_draw(table, policy)
    try:
        compared = Compared.of(table, policy, MonitorOptions(seed=seed), customer)
        history, is_compared = compared.history, np.zeros(table.origin.rows_read, dtype=bool)
        is_compared[history.table.position] = True
        rows = table.column(lambda part: is_compared[part.position])
        periods = history.periods(
            policy, *(customers.column(each, rows) for each in (Customers.score, Customers.risk))
        )
    except InputError:  # A list can still be made, as it can from a table without outcomes.
        return None, None
    decay = assess(audit, periods, history.horizon is not None)
    if history.is_audited_table and decay.advice == "keep":
        return None, None
    return decay, compared.note("The check `model-decay` uses")
