"""The comparison with the audit that `score` makes when its table has outcomes."""

import numpy as np

from trueup.commands.monitor.inputs import NO_ROOM, Compared, customers_to_draw, rows_that_fit
from trueup.data.split_table import SplitTable
from trueup.decision.population import Customers, Population, size
from trueup.errors import InputError
from trueup.options.monitor import MonitorOptions
from trueup.results.policy import Policy
from trueup.stats.arrays import Labels
from trueup.validation.decay import Audit, Decay, assess

# With this many rows of the rarer class, the standard error of an AUC is about 0.001.
_ENOUGH_CASES = 100_000


def decay_in(
    table: SplitTable, policy: Policy, customers: Population, outcome: Labels, seed: int
) -> tuple[Decay | None, str | None]:
    """What `monitor` would find in these scored rows, or None if they cannot be compared with the audit.

    It comes with a note if it rests on a sample.
    """
    audit = Audit.of(policy)
    if audit is None:
        return None, None
    fit, enough = rows_that_fit(table), _enough_rows(table, policy, outcome)
    customer = customers_to_draw(table, policy, min(fit, enough))
    # The rows of one customer are not separate cases.
    enough = enough if customer is None else np.inf
    room = min(fit, enough)
    try:
        compared = Compared.of(table, policy, MonitorOptions(seed=seed), room, customer)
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
    cause = (
        NO_ROOM
        if fit < enough
        else "more would not change its answer by much. `trueup monitor` uses all that fit."
    )
    return decay, compared.note("The check `model-decay` uses", cause)


def _enough_rows(table: SplitTable, policy: Policy, outcome: Labels) -> float:
    """How many rows settle the test. Periods, weights or a control group may leave few cases, so those get all."""
    reference = policy.audited.reference
    dividing = (policy.time, policy.audited.weight, None if reference is None else reference.treated)
    if any(map(table.head.find_optional, dividing)):
        return np.inf
    return _ENOUGH_CASES * len(outcome) / max(min(size(outcome == 0), size(outcome == 1)), 1)
