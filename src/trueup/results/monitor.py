"""The report of `monitor`: how a policy has done in the periods after its audit."""

from typing import Literal

from trueup.results.common import BaseReport, Conclusion, Doubt, Estimate, Record

Advice = Literal["keep", "recalibrate", "retrain", "cannot-tell"]
PeriodStatus = Literal["in-band", "auc-fell", "level-moved", "cannot-tell", "not-final", "unlabelled"]


class Comparison(Record, frozen=True, kw_only=True):
    """The AUC or the event rate in the latest `periods`, against what the audit leads one to expect.

    `change` is the distance from the audited figure, in AUC or in the log-odds of the rate. A rise in AUC counts as 0.
    `error` is its standard error, with the audit's noise. `limit` is the smallest change that these rows would have
    reported, and `large` the one that must not be missed. The status is `unknown` where they could not show a large
    change, or may show one.
    """

    status: Literal["holds", "changed", "unknown"]
    periods: tuple[str, ...]
    rows: int
    events: int
    expected: float
    observed: float
    change: float
    error: float
    limit: float
    large: float
    rules_out_large_change: bool


class Limits(Record, frozen=True):
    """The range around `expected` in which one period's figure shows no change."""

    low: float
    expected: float
    high: float

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


class Implied(Record, frozen=True):
    """The figures of all a period's rows if the probabilities are right. They cannot show that they are wrong."""

    roc_auc: float | None
    rate: float
    saving_per_1000: float | None


class MonitoredPeriod(Record, frozen=True, kw_only=True):
    """One period, named by its start.

    Of its `rows`, `contacted` were contacted, and `tested` have a final outcome and were not. `roc_auc`, `predicted`
    and `observed` are of the tested rows. If there are none, `predicted` is of all rows. `saving_per_1000` is what the
    period's own list would have saved. `drift` has the population stability index of each column, less its noise.
    """

    period: str
    rows: int
    roc_auc: float | None
    predicted: float
    observed: float | None
    saving_per_1000: float | None
    status: PeriodStatus
    tested: int
    events: int | None
    contacted: int
    control: int
    roc_auc_band: Limits | None
    observed_band: Limits | None
    implied: Implied
    drift: dict[str, float]
    drifted: tuple[str, ...]

    @property
    def rate_outside_band(self) -> bool:
        band = self.observed_band
        return band is not None and self.observed is not None and not band.holds(self.observed)


class Recalibration(Record, frozen=True):
    """The new log-odds are `slope` times the old ones plus `shift`. The gain is expected by the new probabilities."""

    slope: float
    shift: float
    periods: tuple[str, ...]
    rows: int
    gain_per_1000: float | None


class Refit(Record, frozen=True, kw_only=True):
    """The same columns fitted again on the rows of `periods`, and cross-validated there against the present policy."""

    model: str
    periods: tuple[str, ...]
    rows: int
    roc_auc: Estimate
    roc_auc_gain: Estimate
    gain_per_1000: Estimate | None


class Monitoring(Record, frozen=True, kw_only=True):
    """The advice, its reason and its evidence. `ranking` and `level` are None where too few outcomes are known.

    `upper_bound` says that the money holds if every contacted churner stays. `drift_limit` is the stability index
    above which a column has drifted.
    """

    advice: Advice
    reason: str
    next_step: str
    periods: tuple[MonitoredPeriod, ...]
    ranking: Comparison | None
    level: Comparison | None
    audited_roc_auc: float | None
    audited_saving_per_1000: float | None
    upper_bound: bool
    drift_limit: float
    recalibration: Recalibration | None = None
    refit: Refit | None = None


class MonitorReport(BaseReport, frozen=True, kw_only=True, tag="monitor"):
    """The report of `monitor`. `audit_conclusion` is that of the audit that made the policy."""

    monitor: Monitoring
    rows: int
    rows_read: int
    left_out: dict[str, int]
    notes: tuple[str, ...]
    audit_conclusion: Conclusion | None
    doubts: tuple[Doubt, ...]
    currency: str | None
