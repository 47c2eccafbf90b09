"""The Report that users hold: a thin wrapper over a command's record and its views."""

import html
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import msgspec

from trueup.api.flat import flat_metrics
from trueup.arguments import Names, naming_parameters
from trueup.errors import InputError
from trueup.files import write_files
from trueup.render.audit import AUDIT_VIEWS
from trueup.render.checklist import checklist_markdown
from trueup.render.monitor import MONITOR_VIEWS
from trueup.render.readout import READOUT_VIEWS
from trueup.render.score import SCORE_VIEWS
from trueup.render.snapshots import SNAPSHOTS_VIEWS
from trueup.render.study import STUDY_VIEWS
from trueup.render.terminal import as_text, show
from trueup.render.trace import TRACE_VIEWS
from trueup.render.uplift import UPLIFT_VIEWS
from trueup.render.views import Views
from trueup.results.audit import AuditReport
from trueup.results.common import SCHEMA, BaseReport, Finding
from trueup.results.monitor import MonitorReport
from trueup.results.policy import MODEL_FILE, Audited, Policy
from trueup.results.readout import ReadoutReport
from trueup.results.score import ScoreReport
from trueup.results.snapshots import SnapshotsReport
from trueup.results.study import StudyReport
from trueup.results.trace import TraceReport
from trueup.results.uplift import UpliftReport

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from matplotlib.figure import Figure

    from trueup.api.estimator import AuditedClassifier
    from trueup.commands.audit.predictions import RowPredictions

AnyReport = (
    AuditReport
    | ScoreReport
    | ReadoutReport
    | MonitorReport
    | StudyReport
    | TraceReport
    | SnapshotsReport
    | UpliftReport
)
_VIEWS: dict[type[BaseReport], Views[Any]] = {
    AuditReport: AUDIT_VIEWS,
    ScoreReport: SCORE_VIEWS,
    ReadoutReport: READOUT_VIEWS,
    MonitorReport: MONITOR_VIEWS,
    SnapshotsReport: SNAPSHOTS_VIEWS,
    StudyReport: STUDY_VIEWS,
    TraceReport: TRACE_VIEWS,
    UpliftReport: UPLIFT_VIEWS,
}


_POLICY = "policy.json"
_RUN_FILES = ("report.html", "checklist.md", _POLICY, MODEL_FILE, "cells.csv", "tables.md", "tables.tex")


class _Stored(msgspec.Struct):
    """The fields by which a report of any command is recognised."""

    schema: int
    command: str


class _StoredPolicy(msgspec.Struct):
    """The fields by which a policy is matched to its report."""

    audited: Audited


def _command_saved_in(folder: Path) -> str | None:
    """The command whose report is in the folder, if there is one."""
    with suppress(OSError, msgspec.DecodeError, RecursionError):
        return msgspec.json.decode((folder / "report.json").read_bytes(), type=_Stored).command
    return None


def _policy_beside(path: Path, record: BaseReport) -> dict[str, str | bytes]:
    """The policy and its model file in the folder of the report at `path`, if they come from the same run."""
    with suppress(OSError, UnicodeDecodeError, msgspec.DecodeError, RecursionError):
        text = path.with_name(_POLICY).read_text(encoding="utf-8-sig")
        if _is_of_the_same_run(msgspec.json.decode(text, type=_StoredPolicy).audited, record):
            model = path.with_name(MODEL_FILE)
            return {_POLICY: text, MODEL_FILE: model.read_bytes()} if model.is_file() else {_POLICY: text}
    return {}


def _is_of_the_same_run(audited: Audited, record: BaseReport) -> bool:
    if isinstance(record, UpliftReport):
        found = record.uplift
        gain = found.rules[found.recommended].gain_per_1000.value
        return (audited.rows, audited.base_rate, audited.saving_per_1000) == (
            found.trained,
            found.control.rate,
            gain,
        )
    if not isinstance(record, AuditReport) or record.metrics is None:
        return False
    saving = None if record.decision is None else record.decision.saving_per_1000.value
    same_money = audited.conclusion is None or audited.saving_per_1000 == saving
    return same_money and (audited.roc_auc, audited.conclusion) == (
        record.metrics.roc_auc.value,
        record.conclusion,
    )


def _complete(record: BaseReport) -> BaseReport:
    """The record as the renderers need it. An audit that an earlier release stored has no headline yet."""
    if isinstance(record, AuditReport) and record.headline is None:
        from trueup.commands.audit.verdict import with_headline

        return with_headline(record)
    return record


class Report:
    """The result of a command. The functions return one, and `Report.load` opens a saved one.

    Each field of its JSON is an attribute, as in `report.metrics.roc_auc.value`. In a notebook it shows as its page.

    Example:
        >>> import polars as pl, trueup
        >>> table = pl.DataFrame({"fee": range(100), "country": "NL", "churn": [0, 0, 0, 1] * 25})
        >>> report = trueup.audit(table, "churn", data_only=True, jobs=1)
        >>> "constant-column" in [finding.check for finding in report.findings]
        True
        >>> [path.name for path in report.save("audit.json")]
        ['audit.json']
        >>> trueup.Report.load("audit.json") == report
        True
    """

    def __init__(
        self,
        record: BaseReport,
        files: Mapping[str, str | bytes] | None = None,
        frames: "Mapping[str, pl.DataFrame] | None" = None,
        policy: Policy | None = None,
        predictions: "RowPredictions | None" = None,
    ) -> None:
        self._record = record
        self._shown = _complete(record)
        self._views = _VIEWS[type(record)]
        self._files = dict(files or {})
        self._frames = dict(frames or {})
        self._policy, self._predictions = policy, predictions
        if policy is not None:
            from trueup.decision.policy import policy_files

            self._files |= policy_files(policy)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled report keeps its files. An estimator that could not be saved in them is left behind."""
        return Report, (self._record, self._files, self._frames, None, self._predictions)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings, with the most severe first. Each has a `check`, a `severity`, a `message` and a `fix`."""
        return self._record.findings

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in self._record.__struct_fields__:
            return getattr(self._record, name)
        raise AttributeError(f"This report has no `{name}`.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._record.__struct_fields__]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return as_text(self._views.terminal(self._shown, False))

    def _repr_html_(self) -> str | None:
        """In a notebook the page is in a frame, so that its styles and the notebook's stay apart."""
        if self._views.page is None:
            return None
        style = "width: 100%; height: 46rem; border: 1px solid #ccc"
        page = html.escape(self.to_html())
        return (
            f'<iframe title="trueup report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
        )

    def show(self, *, verbose: bool = False) -> None:
        """Print the summary that the command prints in a terminal.

        Args:
            verbose: Print every finding and table, as `--verbose` does.
        """
        show(self._views.terminal(self._shown, verbose))

    @overload
    def tables(self, library: Literal["polars"] = ...) -> "dict[str, pl.DataFrame]": ...
    @overload
    def tables(self, library: Literal["pandas"]) -> "dict[str, pd.DataFrame]": ...
    def tables(self, library: Literal["polars", "pandas"] = "polars") -> dict[str, Any]:
        """The report's tables as frames, by name. After `score`, the contact list is "contacts".

        Args:
            library: `"polars"` or `"pandas"`.
        """
        import polars as pl

        from trueup.api.frames import in_library

        tables = self._views.tables(self._shown)
        frames = {name: pl.DataFrame(list(rows), infer_schema_length=None) for name, rows in tables.items()}
        return {name: in_library(frame, library) for name, frame in (frames | self._frames).items()}

    @overload
    def predictions(self, library: Literal["polars"] = ...) -> "pl.DataFrame": ...
    @overload
    def predictions(self, library: Literal["pandas"]) -> "pd.DataFrame": ...
    def predictions(self, library: Literal["polars", "pandas"] = "polars") -> Any:
        """An audit's prediction for each row, from a model that was not fitted on that row.

        `row` is the row's position in the table, counted from 0. With `test`, a holdout row has its position in the
        test set. `part` is `"out-of-fold"` or `"holdout"`, and `fold` counts from 0. `event` is 1 or 0, `score` is the
        model's own output, and `probability` is the calibrated one. `contacted` is 1 or 0, or a fraction where the
        capacity splits a tie. If the folds were repeated, this is the first repeat. Of a table that did not fit in
        `memory`, these are only the sample's out-of-fold rows, each with its `weight`.

        Args:
            library: `"polars"` or `"pandas"`. If a pandas frame was audited, the result has its index.

        Raises:
            InputError: No model was audited, or the report was loaded. Predictions are never saved.
        """
        from trueup.api.frames import in_library

        if self._predictions is None:
            self._audited_model("predictions")
            raise InputError(
                "A saved report has no predictions, because they are customers' data. Run the audit again with the "
                "same `seed`, and call `predictions()` on its result."
            )
        frame = in_library(self._predictions.frame, library)
        if library == "pandas" and self._predictions.index is not None:
            frame.index = self._predictions.index
        return frame

    def estimator(self, *, trust: Names = ()) -> "AuditedClassifier":
        """The audit's fitted model, with its calibrator and its contact rule, as a scikit-learn classifier.

        `predict_proba` gives the calibrated probabilities, and `predict` gives the event for the customers whom the
        rule contacts. It can be pickled, cloned and fitted again.

        Args:
            trust: The full names of your own classes and functions that a loaded report's model file may use.

        Raises:
            InputError: No model was audited, or the report was loaded without its policy or its model file.
        """
        from trueup.api.estimator import audited_classifier
        from trueup.api.policies import open_policy

        record = self._audited_model("estimator")
        if record.models is None:
            raise InputError(
                "This audit chose a column of scores, so it has no model to give as an estimator."
            )
        with naming_parameters("score", {}):
            return audited_classifier(
                record, open_policy(self, [trust] if isinstance(trust, str) else [*trust])
            )

    def _audited_model(self, wanted: str) -> AuditReport:
        if not isinstance(self._record, AuditReport):
            raise InputError(f"Only the report of an audit has `{wanted}()`.")
        if self._record.metrics is None:
            raise InputError(f"This audit ran with `data_only`, so it has no {wanted}.")
        return self._record

    def flat_metrics(self) -> dict[str, float]:
        """The report's main figures by name, for an experiment tracker: `mlflow.log_metrics(report.flat_metrics())`.

        An estimate such as `roc_auc` comes with `roc_auc_low`, `roc_auc_high` and `roc_auc_holdout`. `errors` and
        `warnings` count the findings, and `passed` is 1 only if that is the conclusion. Undefined figures are omitted.
        """
        return flat_metrics(self._shown)

    def figures(self) -> "dict[str, Figure]":
        """The report's figures as matplotlib objects, by name."""
        return dict(self._views.figures(self._shown))

    def to_dict(self) -> dict[str, Any]:
        """The report's JSON as plain dicts, lists, numbers and strings."""
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self._record))
        return plain

    def to_json(self) -> str:
        """The text of `report.json`."""
        return msgspec.json.format(msgspec.json.encode(self._record), indent=2).decode()

    def to_html(self) -> str:
        """The report as one HTML page that works offline.

        Raises:
            InputError: This kind of report has no page.
        """
        if self._views.page is None:
            raise InputError("This kind of report has no page.")
        return self._views.page(self._shown)

    def to_markdown(self) -> str:
        """The four-part reporting checklist, as Markdown."""
        return checklist_markdown(self._shown)

    def save(self, path: str | PathLike[str]) -> list[Path]:
        """Write the report to disk. No existing file is replaced until all the new ones have been written.

        A file of an earlier run that this one does not replace, such as a policy, gets `.old` added to its name.

        Args:
            path: A folder for all the report's files, as with `--out`, or a `.json` file for its JSON alone.

        Returns:
            The paths that were written.

        Raises:
            InputError: The path cannot be written.
        """
        path = Path(path)
        if path.suffix.lower() == ".json" and not path.is_dir():
            return write_files(path.parent, {path.name: self.to_json() + "\n"})
        return write_files(path, self._contents(), set_aside=self._stale_files(path))

    def _contents(self) -> dict[str, str | bytes]:
        contents: dict[str, str | bytes] = {"report.json": self.to_json() + "\n"}
        if self._views.page is not None:
            contents["report.html"] = self.to_html()
        if self._record.checklist:
            contents["checklist.md"] = self.to_markdown()
        return contents | dict(self._views.files(self._shown)) | self._files

    def _draw_page_with(self, page: Callable[[Any], str]) -> None:
        self._views = replace(self._views, page=page)

    def _stale_files(self, folder: Path) -> list[str]:
        """The files of an earlier run in `folder` that this report would not replace, and could pass for its own."""
        if (earlier := _command_saved_in(folder)) is None:
            return []
        own = {*self._views.files(self._shown), *self._files}
        own |= {"report.html"} if self._views.page is not None else set()
        own |= {"checklist.md"} if self._record.checklist else set()
        # `score` and `monitor` may be saved beside the audit's policy that they used.
        replaces_policy = isinstance(self._record, AuditReport | StudyReport | UpliftReport) or (
            isinstance(self._record, MonitorReport) and earlier == "monitor"
        )
        own |= set() if replaces_policy else {_POLICY, MODEL_FILE}
        return [name for name in _RUN_FILES if name not in own and (folder / name).is_file()]

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Report":
        """Open a saved report. An audit's report also gets its policy, if that is still beside it.

        Args:
            path: A `report.json`, or the folder that holds one.

        Returns:
            The Report.

        Raises:
            InputError: The file cannot be read, is not a trueup report, or comes from a newer trueup.
        """
        path = Path(path) / "report.json" if Path(path).is_dir() else Path(path)
        try:
            content = msgspec.json.decode(path.read_bytes())
            schema = content.get("schema") if isinstance(content, dict) else None
            if isinstance(schema, int) and schema > SCHEMA:
                raise InputError(
                    f"{path} has schema {schema}, and this trueup reads up to {SCHEMA}. Upgrade trueup."
                )
            record = msgspec.convert(content, AnyReport)
            return cls(record, _policy_beside(path, record))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{path} is not a trueup report: {error}.") from None
