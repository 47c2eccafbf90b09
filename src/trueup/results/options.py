"""What an audit was asked to do. The fields are the flags, and are recorded in the report."""

from typing import Literal

from trueup.results.reading import ReadOptions


class AuditOptions(ReadOptions, frozen=True, kw_only=True, omit_defaults=True):
    target: str
    positive: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    group: str | None = None
    group_pattern: str | None = None
    time: str | None = None
    data_only: bool = False
    predictions: str | None = None
    model: tuple[str, ...] = ()
    imbalance: Literal["none", "weights", "smote"] = "none"
    expect: tuple[str, ...] = ()
    value: str | None = None
    offer_cost: str | None = None
    save_rate: float | None = None
    capacity: float | None = None
    seed: int = 0
