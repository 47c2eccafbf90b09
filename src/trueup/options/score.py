"""The options of `score`, and of `readout`, which measures the campaign that `score` planned."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from trueup.errors import InputError
from trueup.options.declaration import Flag, OptionGroup, Panel
from trueup.options.memory import MemoryOptions
from trueup.options.shared import (
    ClusterOptions,
    CostOptions,
    CurrencyOptions,
    IncentiveOptions,
    PrintOptions,
    ReadOptions,
    TargetOptions,
    ValueOptions,
)
from trueup.options.trust import TrustOptions


@dataclass(frozen=True, kw_only=True)
class ListPrintOptions(PrintOptions):
    """How `score` and `readout` print. Unless asked, no finding changes their exit status."""

    fail_on: Annotated[
        Literal["never", "warning", "error"],
        Flag(Panel.RUNNING, None, "Exit with 1 on a finding of this severity or worse."),
    ] = "never"


def parse_offers(texts: tuple[str, ...]) -> dict[str, str | None]:
    """The cost of each offer by its name, or None where `--offer` gave only the name."""
    offers: dict[str, str | None] = {}
    for text in texts:
        name, priced, cost = (part.strip() for part in text.partition("="))
        if not name or (priced and not cost):
            raise InputError(f"--offer: `{text}` must be a name, or a name and a cost such as `call=12`.")
        if name.casefold() == "control":
            raise InputError("--offer: `control` is the name of the arm that gets no offer. Choose another.")
        if name.casefold() in map(str.casefold, offers):
            raise InputError(f"--offer: `{name}` is given twice.")
        offers[name] = cost or None
    return offers


@dataclass(frozen=True, kw_only=True)
class OfferOptions(OptionGroup):
    """The offers of a campaign that has several."""

    offer: Annotated[
        tuple[str, ...],
        Flag(Panel.PROGRAMME, "NAME[=EXPR]", "An offer of the campaign, and its cost. Repeatable."),
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_offers(self.offer)


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(
    ReadOptions, CostOptions, OfferOptions, CurrencyOptions, TrustOptions, MemoryOptions, ClusterOptions
):
    """The options of `score`. A cost that is not given is taken from the policy."""

    out: Annotated[
        Path | None,
        Flag(
            Panel.LIST,
            "FILE",
            "The contact list: .csv, .tsv, .parquet or .xlsx.",
            recorded=False,
            required=True,
        ),
    ] = None
    reasons: Annotated[
        Literal["all", "contacted", "none"],
        Flag(Panel.LIST, None, "Whose reasons to work out. Fewer is faster."),
    ] = "all"
    predictions: Annotated[
        str | None, Flag(Panel.LIST, "COL", "The scores, for a policy that holds no model.")
    ] = None
    budget: Annotated[
        float | None,
        Flag(
            Panel.MONEY,
            "AMOUNT",
            "The most that the contacts may cost in all.",
            must_be=("an amount above 0", lambda amount: 0 < amount < float("inf")),
        ),
    ] = None
    eligible: Annotated[
        str | None, Flag(Panel.PROGRAMME, "COL", "Contact only where this column says yes.")
    ] = None
    control: Annotated[
        int | None,
        Flag(
            Panel.PROGRAMME,
            "N",
            "Hold back N customers at random, to measure the effect.",
            must_be=("1 or more", lambda size: size >= 1),
        ),
    ] = None
    explore: Annotated[
        int | None,
        Flag(
            Panel.PROGRAMME,
            "N",
            "Also test N customers drawn at random from everyone.",
            must_be=("1 or more", lambda size: size >= 1),
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class ReadoutOptions(
    ReadOptions, TargetOptions, ValueOptions, IncentiveOptions, OfferOptions, CurrencyOptions
):
    """The options of `readout`. A cost that is not given is taken from the contact list."""

    key: Annotated[
        str | None, Flag(Panel.COLUMNS, "COL", "The outcomes' identifier, if the list names it otherwise.")
    ] = None
    by: Annotated[
        str | None, Flag(Panel.COLUMNS, "COL", "Also measure the effect in each group of this column.")
    ] = None
    customers: Annotated[
        str | None,
        Flag(
            Panel.COLUMNS, "TABLE", "The table that was scored, to search for harmed groups.", recorded=False
        ),
    ] = None
    out: Annotated[
        Path | None,
        Flag(Panel.RUNNING, "FILE", "Write a table for `uplift`: .csv, .tsv or .parquet.", recorded=False),
    ] = None
