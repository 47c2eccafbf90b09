"""The options of `uplift`."""

from dataclasses import dataclass
from typing import Annotated

from trueup.errors import InputError
from trueup.options.declaration import Flag, Panel
from trueup.options.shared import (
    CampaignOptions,
    CurrencyOptions,
    FolderOptions,
    ReadOptions,
    RunOptions,
    TargetOptions,
)

# `readout` writes a column of this name where the customers' chances of the arms differ.
ARM_PROBABILITY = "arm_probability"


@dataclass(frozen=True, kw_only=True)
class UpliftOptions(ReadOptions, TargetOptions, CurrencyOptions, FolderOptions, RunOptions):
    """The options of `uplift`."""

    arm: Annotated[str, Flag(Panel.COLUMNS, "COL", "The column that says which arm each customer was in.")]
    control: Annotated[str, Flag(Panel.COLUMNS, "LABEL", "The arm that was not contacted.")]
    arm_probability: Annotated[
        str | None,
        Flag(
            Panel.COLUMNS,
            "COL",
            f"Each customer's chance of the arm that they got. Default: a column {ARM_PROBABILITY}, or equal for all.",
        ),
    ] = None
    drop: Annotated[
        tuple[str, ...], Flag(Panel.COLUMNS, "COL", "Leave a column out of the models. Repeatable.")
    ] = ()
    keep: Annotated[
        tuple[str, ...],
        Flag(Panel.COLUMNS, "COL", "Confirm that a column is known before the contact. Repeatable."),
    ] = ()
    value: Annotated[
        str | None,
        Flag(
            Panel.MONEY, "EXPR", 'The margin lost with one event, such as "24 * fee". Default: count events.'
        ),
    ] = None
    offer_cost: Annotated[
        tuple[str, ...],
        Flag(Panel.MONEY, "[ARM=]EXPR", "What one contact costs, in that arm or in all others. Repeatable."),
    ] = ()
    capacity: Annotated[
        float | None, Flag(Panel.MONEY, "SHARE|COUNT", "How many of the table's customers can be contacted.")
    ] = None
    budget: Annotated[
        float | None,
        Flag(
            Panel.MONEY,
            "AMOUNT",
            "The most that contacting the table's customers may cost in all.",
            must_be=("an amount above 0", lambda amount: 0 < amount < float("inf")),
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        CampaignOptions(capacity=self.capacity)
        if self.offer_cost and self.value is None:
            raise InputError("--offer-cost needs `--value` too: what losing one customer costs.")
        if self.budget is not None and not self.offer_cost:
            raise InputError("--budget needs `--value` and `--offer-cost`, to have something to spend it on.")
