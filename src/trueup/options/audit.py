"""The options of `audit`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from trueup.errors import InputError
from trueup.options.declaration import Flag, Panel
from trueup.options.memory import MemoryOptions
from trueup.options.shared import (
    MODEL_NAMES,
    ClusterOptions,
    CostOptions,
    CurrencyOptions,
    FeatureOptions,
    FindingPrintOptions,
    FolderOptions,
    HistoryOptions,
    ReadOptions,
    TargetOptions,
    is_short_label,
)

if TYPE_CHECKING:
    from trueup.results.audit import AuditReport

DEFAULT_MODELS = ("logistic", "lightgbm")


def asked_to_compare(report: "AuditReport") -> bool:
    """Whether the user named several candidates. The two default models need no mention in a report's opening."""
    found = {(each.kind, each.name) for each in report.comparison}
    return bool(found) and (
        "model" in report.run.options or found != {("model", name) for name in DEFAULT_MODELS}
    )


@dataclass(frozen=True, kw_only=True)
class AuditPrintOptions(FindingPrintOptions):
    """How the command line prints an audit, and whether it then asks about the open columns."""

    ask: Annotated[
        bool,
        Flag(Panel.COLUMNS, None, "Ask which columns are known at prediction time, and save the answers."),
    ] = False


@dataclass(frozen=True, kw_only=True)
class AuditOptions(
    ReadOptions,
    TargetOptions,
    FeatureOptions,
    HistoryOptions,
    CostOptions,
    CurrencyOptions,
    FolderOptions,
    MemoryOptions,
    ClusterOptions,
):
    """The options of `audit`."""

    keep: Annotated[
        tuple[str, ...],
        Flag(Panel.COLUMNS, "COL", "Confirm that a column is known at prediction time. Repeatable."),
    ] = ()
    by: Annotated[
        tuple[str, ...],
        Flag(Panel.COLUMNS, "COL", "Give the score and the money for each group of this column. Repeatable."),
    ] = ()
    protected: Annotated[
        tuple[str, ...],
        Flag(Panel.COLUMNS, "COL", "Keep a column out of the model, and compare its groups. Repeatable."),
    ] = ()
    test: Annotated[
        str | None,
        Flag(
            Panel.SPLITTING,
            "FILE",
            "Use your own test set as the holdout, and check it against the table.",
            # The report's protocol has the file's name and hash, which a path would only repeat.
            recorded=False,
        ),
    ] = None
    customers: Annotated[
        int | None,
        Flag(
            Panel.MONEY,
            "N",
            "State money for this many customers. Default: per 1,000.",
            must_be=("a whole number from 1 to 10 billion", lambda size: 1 <= size <= 10**10),
        ),
    ] = None
    period: Annotated[
        str | None,
        Flag(
            Panel.MONEY,
            "NAME",
            "The time that one outcome covers, such as month or 90 days. Default: from --horizon.",
            must_be=("a short name, such as month or 90 days", is_short_label),
        ),
    ] = None
    model: Annotated[
        tuple[str, ...],
        Flag(
            Panel.MODELS,
            "NAME",
            f"Of {', '.join(MODEL_NAMES)}. Repeatable. Default: {' and '.join(DEFAULT_MODELS)}.",
        ),
    ] = ()
    imbalance: Annotated[
        Literal["none", "weights", "smote"], Flag(Panel.MODELS, None, "Balance the classes inside each fold.")
    ] = "none"
    fit_all_rows: Annotated[
        bool,
        Flag(Panel.MODELS, None, "Fit a large table's models on all its training rows and in five folds."),
    ] = False
    predictions: Annotated[
        tuple[str, ...],
        Flag(
            Panel.MODELS,
            "COL",
            "Audit this column's scores. Repeatable. Only the models that --model names are trained to compare with.",
        ),
    ] = ()
    data_only: Annotated[bool, Flag(Panel.MODELS, None, "Check the table, and fit no classifier.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_complete_costs()
        if self.trained_until is not None:
            if not self.predictions:
                raise InputError(
                    "--trained-until is for `--predictions`. A model that trueup trains never sees its scored rows."
                )
            self._require_dates("--trained-until")
        if self.by and self.data_only:
            raise InputError(
                "--by gives a score for each group, and --data-only leaves scores out. Pass one of them."
            )
        if self.predictions and self.data_only:
            raise InputError(
                "--predictions audits scores, and --data-only leaves scores out. Pass one of them."
            )

    def given(self) -> dict[str, Any]:
        """One column of scores is recorded as a name, as the first release did, and several as a list."""
        given = super().given()
        return given | {"predictions": self.predictions[0]} if len(self.predictions) == 1 else given
