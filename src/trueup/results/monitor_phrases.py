"""The words that the findings, the terminal and the page of `monitor` share."""

from collections.abc import Sequence

from trueup.results.monitor import Advice, PeriodStatus

# The name of the one period of a table without times.
WHOLE_TABLE = "all"

HEADLINES: dict[Advice, str] = {
    "keep": "Keep the model",
    "recalibrate": "Recalibrate the model",
    "retrain": "Retrain the model",
    "cannot-tell": "This table cannot tell whether the model still works",
}
STATUSES: dict[PeriodStatus, str] = {
    "in-band": "in band",
    "auc-fell": "AUC fell",
    "level-moved": "level moved",
    "cannot-tell": "cannot tell",
    "not-final": "not final",
    "unlabelled": "no outcomes",
}
IMPLIED = (
    "Implied figures assume that the probabilities are right. They show a change in who the customers are, and cannot "
    "see a change in what causes churn."
)


def in_periods(names: Sequence[str]) -> str:
    """'in the period 2025-03-01', or 'in 3 periods from 2025-01-01 to 2025-03-01'."""
    if len(names) > 1:
        return f"in {len(names):,} periods from {names[0]} to {names[-1]}"
    return "in this table" if names[0] == WHOLE_TABLE else f"in the period {names[0]}"
