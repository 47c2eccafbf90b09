"""What the checks of a monitored policy are given."""

from dataclasses import dataclass
from itertools import takewhile

from trueup.results.monitor import MonitoredPeriod
from trueup.results.policy import Policy
from trueup.validation.decay import Decay


@dataclass(frozen=True, kw_only=True)
class MonitorFacts:
    """The policy, its periods in time order, and their comparison with the audit.

    Attributes:
        has_target: Whether the table has the policy's target column.
        time, treated, horizon, as_of: What was used, from the options or from the policy.
        is_audited_table: Whether the labels are those of the audited table.
        undated: The number of rows that were left out because they have no time.
        upper_bound: Whether money is stated as if every contacted churner stays.
    """

    policy: Policy
    periods: tuple[MonitoredPeriod, ...]
    decay: Decay
    has_target: bool
    time: str | None
    treated: str | None
    horizon: str | None
    as_of: str | None
    is_audited_table: bool
    undated: int
    upper_bound: bool

    @property
    def untested_tail(self) -> list[MonitoredPeriod]:
        """The periods after the last one that has tested rows."""
        return list(takewhile(lambda each: not each.tested, reversed(self.periods)))[::-1]
