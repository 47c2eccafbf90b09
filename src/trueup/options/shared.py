"""The groups of options that several commands share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from trueup.errors import InputError
from trueup.options.declaration import Flag, OptionGroup, Panel
from trueup.results.common import DateOrder, DecimalMark
from trueup.results.policy import Costs

# The registry behind these names loads numeric libraries. A test keeps the two equal.
MODEL_NAMES = (
    "logistic", "tree", "random-forest", "extra-trees", "balanced-forest", "gbm", "lightgbm", "xgboost", "catboost",
    "mlp", "svc",
)  # fmt: skip

# The value of `--time` that means the order of the rows in the file.
ROW_ORDER = "@row"
# Some libraries take a seed as a signed 32-bit number.
MAX_SEED = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class ReadOptions(OptionGroup):
    """How to read a table. Each is needed only where the reader cannot detect it."""

    sheet: Annotated[str | None, Flag(Panel.READING, "NAME", "The workbook's sheet.")] = None
    separator: Annotated[str | None, Flag(Panel.READING, "CHAR", "The character between fields.")] = None
    header: Annotated[bool | None, Flag(Panel.READING, None, "Whether the first row names the columns.")] = (
        None
    )
    date_order: Annotated[DateOrder | None, Flag(Panel.READING, None, "Day first or month first.")] = None
    decimal: Annotated[DecimalMark | None, Flag(Panel.READING, None, "The decimal mark.")] = None
    encoding: Annotated[str | None, Flag(Panel.READING, "NAME", "The text encoding.")] = None
    query: Annotated[str | None, Flag(Panel.READING, "SQL", "The query, when TABLE is a database URL.")] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class TargetOptions(OptionGroup):
    """Which column is the label, and which of its values is the positive class."""

    target: Annotated[str, Flag(Panel.COLUMNS, "COL", "The column that holds the outcome.")]
    positive: Annotated[str | None, Flag(Panel.COLUMNS, "LABEL", "The outcome that counts as the event.")] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class FeatureOptions(OptionGroup):
    """What the user says about the columns that a model could use."""

    drop: Annotated[
        tuple[str, ...], Flag(Panel.COLUMNS, "COL", "Leave a column out of the model. Repeatable.")
    ] = ()
    expect: Annotated[
        tuple[str, ...],
        Flag(Panel.COLUMNS, "COL[:LEVEL]=up|down", "The way a column should push the risk. Repeatable."),
    ] = ()


@dataclass(frozen=True, kw_only=True)
class SplitOptions(OptionGroup):
    """How rows must be split for an honest score, and the event rate at which that score is stated."""

    group: Annotated[
        str | None, Flag(Panel.SPLITTING, "COL", "Keep rows with one value of this column together.")
    ] = None
    group_pattern: Annotated[
        str | None, Flag(Panel.SPLITTING, "REGEX", "The part of --group that is the key.")
    ] = None
    time: Annotated[
        str | None, Flag(Panel.SPLITTING, "COL", f"Split forward by this column, or by {ROW_ORDER}.")
    ] = None
    base_rate: Annotated[
        float | None,
        Flag(
            Panel.PROGRAMME,
            "P",
            "The real event rate, where the table is an extract.",
            must_be=("a share between 0 and 1, such as 0.02", lambda rate: 0 < rate < 1),
        ),
    ] = None
    horizon: Annotated[
        str | None, Flag(Panel.PROGRAMME, "SPAN", "How long an outcome takes to be final: 90d, 3m.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.group_pattern is not None:
            if self.group is None:
                raise InputError(
                    "--group-pattern needs `--group COL`, the column that the pattern is applied to."
                )
            compile_group_pattern(self.group_pattern)
        if self.horizon is not None:
            self._require_dates("--horizon")

    def _require_dates(self, flag: str) -> None:
        if self.time in (None, ROW_ORDER):
            raise InputError(f"{flag} needs `--time COL`, the column that dates each row.")


def compile_group_pattern(pattern: str) -> re.Pattern[str]:
    """Compile the value of `--group-pattern`, or raise InputError."""
    try:
        return re.compile(pattern)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"--group-pattern: `{pattern}` is not a regular expression: {error}.") from None


@dataclass(frozen=True, kw_only=True)
class HistoryOptions(SplitOptions):
    """Which rows of a running programme's history can be used, and how many customers each stands for."""

    as_of: Annotated[str | None, Flag(Panel.PROGRAMME, "DATE", "When the outcomes were extracted.")] = None
    trained_until: Annotated[
        str | None, Flag(Panel.PROGRAMME, "DATE", "The last date that the --predictions model saw.")
    ] = None
    treated: Annotated[str | None, Flag(Panel.PROGRAMME, "COL", "Who was contacted. They are left out.")] = (
        None
    )
    returning: Annotated[
        bool, Flag(Panel.PROGRAMME, None, "Rows after a customer's churn are of one who really came back.")
    ] = False
    weight: Annotated[str | None, Flag(Panel.PROGRAMME, "COL", "How many customers each row stands for.")] = (
        None
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.base_rate is not None and self.weight is not None:
            raise InputError(
                "--base-rate and --weight each restore the population by themselves. Pass one of them."
            )
        if self.as_of is not None and self.horizon is None:
            raise InputError(
                "--as-of needs `--horizon` too: how long after its date a row's outcome is final."
            )


@dataclass(frozen=True, kw_only=True)
class ValueOptions(OptionGroup):
    """What a lost customer and a contact cost. Each is a number, a column, or arithmetic on columns."""

    value: Annotated[
        str | None, Flag(Panel.MONEY, "EXPR", 'The margin lost with one customer, such as "24 * fee".')
    ] = None
    offer_cost: Annotated[str | None, Flag(Panel.MONEY, "EXPR", "What contacting one customer costs.")] = None


@dataclass(frozen=True, kw_only=True)
class CampaignOptions(ValueOptions):
    """What is assumed about a campaign that has not run yet."""

    save_rate: Annotated[
        float | None,
        Flag(
            Panel.MONEY,
            "P",
            "The share of contacted churners who stay. Default: all of them.",
            must_be=("a share from 0 to 1, such as 0.3", lambda rate: 0 <= rate <= 1),
        ),
    ] = None
    capacity: Annotated[
        float | None,
        Flag(
            Panel.MONEY,
            "SHARE|COUNT",
            "How many can be contacted: a share below 1, else a number.",
            must_be=(
                "a share between 0 and 1 or a whole number of customers",
                lambda size: 0 < size < 1 or (size >= 1 and float(size).is_integer()),
            ),
        ),
    ] = None

    def _require_both_costs(self, contact_cost: str | None) -> None:
        if self.value is None and contact_cost is not None:
            raise InputError("--offer-cost needs `--value` too: what losing one customer costs.")
        if contact_cost is None and self.value is not None:
            raise InputError("--value needs `--offer-cost` too: what contacting one customer costs.")
        if self.save_rate is not None and self.value is None:
            raise InputError("--save-rate needs `--value` and `--offer-cost`, to have something to price.")


@dataclass(frozen=True, kw_only=True)
class IncentiveOptions(OptionGroup):
    """A cost that depends on whether the customer accepts the offer."""

    incentive: Annotated[
        str | None, Flag(Panel.PROGRAMME, "EXPR", "A cost that is paid only when the offer is accepted.")
    ] = None
    uptake: Annotated[
        float | None,
        Flag(
            Panel.PROGRAMME,
            "P",
            "The share of would-be stayers who take the incentive. Default: 1.",
            must_be=("a share from 0 to 1, such as 0.5", lambda share: 0 <= share <= 1),
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class CostOptions(CampaignOptions, IncentiveOptions):
    """All the options that price a campaign."""

    def require_complete_costs(self, saved: Costs | None = None) -> None:
        """Raise InputError if a cost needs another that neither these options nor the `saved` costs give.

        `score` and `readout` take missing costs from a file, so they can apply this rule only after reading it.
        """
        if self.uptake is not None and self.incentive is None and (saved is None or saved.incentive is None):
            raise InputError("--uptake needs `--incentive`: what is paid to a customer who accepts.")
        if saved is None:
            if self.incentive is not None and self.value is None:
                raise InputError("--incentive needs `--value` too: what losing one customer costs.")
            self._require_both_costs(self.offer_cost or self.incentive)


def is_short_label(text: str) -> bool:
    return 0 < len(text.strip()) <= 20 and text.isprintable()


@dataclass(frozen=True, kw_only=True)
class CurrencyOptions(OptionGroup):
    """The unit in which money is stated."""

    currency: Annotated[
        str | None,
        Flag(
            Panel.MONEY,
            "SIGN",
            "The currency of the costs, such as € or USD.",
            must_be=("a sign or a short name, such as € or USD", is_short_label),
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class FolderOptions(OptionGroup):
    """Where a report is saved."""

    out: Annotated[
        Path | None, Flag(Panel.RUNNING, "DIR", "Write the report's files here.", recorded=False)
    ] = None


@dataclass(frozen=True, kw_only=True)
class PrintOptions(OptionGroup):
    """How the command line prints a report. The Python functions return the report, and have no such options."""

    json: Annotated[bool, Flag(Panel.RUNNING, None, "Print the report as JSON alone.")] = False


@dataclass(frozen=True, kw_only=True)
class FindingPrintOptions(PrintOptions):
    """The same for a command that looks for faults, with the severity that makes it exit with 1."""

    verbose: Annotated[bool, Flag(Panel.RUNNING, None, "Print every finding and table.", short="-v")] = False
    fail_on: Annotated[
        Literal["never", "warning", "error"],
        Flag(Panel.RUNNING, None, "Exit with 1 on a finding of this severity or worse."),
    ] = "error"


@dataclass(frozen=True, kw_only=True)
class RunOptions(OptionGroup):
    """The random seed and the number of cores."""

    seed: Annotated[
        int,
        Flag(
            Panel.RUNNING,
            "N",
            "One seed gives one report.",
            must_be=(f"a whole number from 0 to {MAX_SEED}", lambda seed: 0 <= seed <= MAX_SEED),
        ),
    ] = 0
    jobs: Annotated[
        int | None,
        Flag(
            Panel.RUNNING,
            "N",
            "Cores to use. Default: all.",
            must_be=("1 or more", lambda jobs: jobs >= 1 or jobs == -1),
            recorded=False,
        ),
    ] = None

    @property
    def workers(self) -> int | None:
        """The number of cores to use, or None for all. As in scikit-learn, `jobs=-1` also means all."""
        return None if self.jobs == -1 else self.jobs


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(RunOptions):
    """The same for a command that can work on a cluster."""

    scheduler: Annotated[
        str | None, Flag(Panel.RUNNING, "ADDRESS", "Work on this Dask cluster.", recorded=False)
    ] = None
