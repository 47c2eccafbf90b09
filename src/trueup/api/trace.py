"""`trueup.trace`, for a program or a block, and the `%%trueup` cell magic.

The numeric libraries are imported late, so that a traced program need not wait for them.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date
from os import PathLike
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, Self, overload

from trueup.arguments import Names, as_options, command_function, naming_parameters
from trueup.commands.trace.each import trace_each
from trueup.commands.trace.program import trace_program
from trueup.errors import InputError
from trueup.files import prepare_folder
from trueup.options.trace import TraceOptions
from trueup.progress import Progress, silent
from trueup.results.trace import TraceReport

if TYPE_CHECKING:
    from trueup.api.report import Report

File = str | PathLike[str]


class Trace:
    """The context manager that traces a `with` block.

    After the block, `report` is its Report, and the Report's attributes can be read from this object too.
    """

    def __init__(self, options: TraceOptions) -> None:
        from trueup.commands.trace.block import Block

        self._block, self._options = Block(options), options
        self._report: Report | None = None

    def __enter__(self) -> Self:
        self._report = None
        self._block.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        from trueup.api.report import Report

        with naming_parameters("trace", vars(self._options)):
            self._report = Report(self._block.finish(error))
        if self._options.out is not None:
            self._report.save(self._options.out)

    @property
    def report(self) -> Report:
        """The Report. Raises InputError until the block has ended."""
        if self._report is None:
            raise InputError("A trace has a report only after its `with` block has ended.")
        return self._report

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.report, name)

    def __repr__(self) -> str:
        return "<trueup trace: use it in a `with` block>" if self._report is None else repr(self._report)


@overload
def trace(
    *,
    group: str | None = ...,
    group_pattern: str | None = ...,
    time: str | None = ...,
    horizon: str | int | None = ...,
    base_rate: float | None = ...,
    replay_seconds: float = ...,
    seed: int = ...,
    out: File | None = ...,
    config: File | None = ...,
) -> Trace: ...
@overload
def trace(
    program: File | Iterable[File] | None = ...,
    *,
    module: str | None = ...,
    args: Iterable[object] = ...,
    data: File | Iterable[File] = ...,
    quick: bool = ...,
    install: bool = ...,
    install_date: str | date | None = ...,
    timeout: float | None = ...,
    python: File | None = ...,
    show_output: bool = ...,
    each: bool = ...,
    fix: File | None = ...,
    diff: bool = ...,
    drop: Names = ...,
    group: str | None = ...,
    group_pattern: str | None = ...,
    time: str | None = ...,
    horizon: str | int | None = ...,
    base_rate: float | None = ...,
    replay_seconds: float = ...,
    seed: int = ...,
    jobs: int | None = ...,
    out: File | None = ...,
    config: File | None = ...,
    progress: Progress = ...,
) -> Report: ...
@command_function
def trace(
    program: File | Iterable[File] | None = None,
    *,
    module: str | None = None,
    args: Iterable[object] = (),
    data: File | Iterable[File] = (),
    quick: bool = False,
    install: bool = False,
    install_date: str | date | None = None,
    timeout: float | None = None,
    python: File | None = None,
    show_output: bool = False,
    each: bool = False,
    fix: File | None = None,
    diff: bool = False,
    drop: Names = (),
    group: str | None = None,
    group_pattern: str | None = None,
    time: str | None = None,
    horizon: str | int | None = None,
    base_rate: float | None = None,
    replay_seconds: float = 180,
    seed: int = 0,
    jobs: int | None = None,
    out: File | None = None,
    config: File | None = None,
    progress: Progress = silent,
) -> Report | Trace:
    """Run code that trains a model, name the line that leaks, and give the honest score.

    With a `program` or a `module`, this runs it in a child process. Without one, it returns a context manager that
    traces the body of a `with` block. The code really runs, with your rights, so trace only code that you would run.

    The arguments from `args` to `drop`, and `jobs` and `progress`, apply only to a program or a module.

    Args:
        program: The path of a Python script or a notebook, or several with `each`. Leave it out to trace
            a `with` block.
        module: The name of a module to run as `python -m` would, in place of a `program`.
        args: The program's own command-line arguments.
        data: One or more files to read in place of paths that the program names and that do not exist.
        quick: Use fewer search candidates, trials, epochs and trees, and skip plots. The rows move as in a full run,
            and the scores are not the program's own.
        install: Download the program's libraries, as of the date that it points to, into a cached environment of
            its own, and run it there.
        install_date: Install the libraries of this date, such as `"2022-06-30"`. It implies `install`.
        timeout: The seconds after which the program is stopped. What was seen until then is reported.
        python: The interpreter or environment in which to run the program. The default is the current one.
            With `install`, the new environment is built from this interpreter, whose own packages are not used.
        show_output: Print the program's output to standard error. Otherwise it is saved with the report as
            `program.log`.
        each: Trace every path in `program`, one after another, into one report.
        fix: A new file for a repaired copy of the program. The repaired program is run to prove it, and the result
            is the report's `repair`. A change to another file of the project goes to this name plus `.patch`.
        diff: Repair the program as `fix` does, and give the change only as `repair.diff`.
        drop: The leaking columns that the repair must leave out.
        group: A column whose equal values must stay on one side of every split, such as a customer's identifier.
        group_pattern: A regular expression whose first group, or else whole match, is the key within each value of
            `group`.
        time: The column by which to split forward in time, or `"@row"` for the order of the rows.
        horizon: How long after its date a row's outcome is final, such as `"90d"` or `"3m"`. It needs `time`.
        base_rate: The event rate in the population, at which the honest score is stated.
        replay_seconds: The time allowed for computing honest scores. With 0, none is computed.
        seed: The random seed, from 0 to 2**31 - 1. The same seed gives the same report.
        jobs: The number of cores for computing honest scores. None or -1 means all.
        out: A folder in which to save the report's files.
        config: The path of a config file, as for `--config`. An argument that you give wins over the file.
        progress: A function that is called with each stage's name and, where they are known, the work done and its
            total.

    Returns:
        For a program, the Report. Otherwise a context manager, whose `report` is the Report once the block has
        ended. A program that fails does not raise: the report's `status` says how it ended.

    Raises:
        InputError: An option is invalid, the program or the interpreter cannot be opened, the libraries cannot be
            installed, or `out` or `fix` cannot be written.

    Example:
        >>> import trueup
        >>> from imblearn.over_sampling import SMOTE
        >>> from sklearn import datasets, linear_model, metrics, model_selection
        >>> X, y = datasets.make_classification(300, weights=[0.85], random_state=0)
        >>> with trueup.trace() as traced:
        ...     X, y = SMOTE(random_state=0).fit_resample(X, y)
        ...     X_train, X_test, y_train, y_test = model_selection.train_test_split(X, y, random_state=0)
        ...     model = linear_model.LogisticRegression().fit(X_train, y_train)
        ...     f1 = metrics.f1_score(y_test, model.predict(X_test))
        >>> traced.report.findings[0].check
        'resample-before-split'
    """
    options = as_options(TraceOptions, locals(), besides=("program", "progress"))
    if options.out is not None:
        prepare_folder(options.out, create=False)
    if program is None and module is None:
        if options.args or options.data or options.timeout is not None or options.python:
            raise InputError(
                "`args`, `data`, `timeout` and `python` are for a program, not for a `with` block."
            )
        if options.quick or options.installs:
            raise InputError(
                "`quick`, `install` and `install_date` are for a program, not for a `with` block."
            )
        if options.repairs or options.each:
            raise InputError("`fix`, `diff` and `each` are for a program, not for a `with` block.")
        return Trace(options)
    if program is not None and module is not None:
        raise InputError("Give a `program` or a `module`, not both.")
    if program is None:
        paths = []
    elif isinstance(program, str | PathLike):
        paths = [Path(program)]
    elif each:
        paths = list(map(Path, program))
    else:
        raise InputError("Several programs need `each=True`.")
    if each:
        traced = trace_each(paths, options, progress)
    else:
        traced = trace_program(paths[0] if paths else None, options, progress, ["trueup.api.report"])
    from trueup.api.report import Report

    report = Report(traced.report, {} if show_output else {"program.log": traced.output})
    if options.out is not None:
        report.save(options.out)
    return report


def formatted(report: Report, format: Literal["github", "sarif"]) -> str:
    """A trace's findings as GitHub Actions commands, which annotate the lines of a pull request, or as a SARIF log."""
    from trueup.checks.catalogue import checks_of
    from trueup.render.trace import github, sarif

    record = TraceReport(**{name: getattr(report, name) for name in TraceReport.__struct_fields__})
    if format == "github":
        return github.annotations(record)
    return sarif.log(
        record, [sarif.Rule(each.name, each.summary, each.why, each.fix) for each in checks_of("trace")]
    )


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext trueup` adds `%%trueup`. A name after it, as in `%%trueup report`, receives the Report."""

    def trueup(line: str, cell: str) -> None:
        name = line.strip()
        if name and not name.isidentifier():
            raise InputError(f"`%%trueup` takes at most a variable's name, not `{name}`.")
        with trace() as traced:
            traced._block.run_cell(shell, cell)
        if name:
            shell.user_ns[name] = traced.report
        traced.report.show()

    shell.register_magic_function(trueup, "cell")
