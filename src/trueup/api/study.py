"""The public function `study`. Its keyword arguments are the command's flags."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Literal

from trueup.api.report import Report
from trueup.arguments import Names, as_options, command_function
from trueup.files import prepare_folder
from trueup.options.study import StudyOptions
from trueup.parallel.executor import Executor
from trueup.progress import Progress, silent


@command_function
def study(
    table: object,
    target: str,
    *,
    positive: object = None,
    drop: Names = (),
    probe: str | None = None,
    expect: Names | Mapping[str, str] = (),
    parts: Names = (),
    seeds: int = 15,
    models: Names = (),
    pipelines: Names = (),
    samplers: Names = (),
    value: str | float | None = None,
    offer_cost: str | float | None = None,
    save_rate: float | None = None,
    capacity: float | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    query: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | PathLike[str] | None = None,
    cache: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Report:
    """Run the published experiments on leakage, calibration and cost, on any table.

    The full grid is over a thousand fits. `parts`, `models`, `pipelines` and `samplers` each take a list of names,
    or one text with commas.

    Args:
        table: A path, a database URL (with `query`), or a polars or pandas frame.
        target: The column that holds the outcome. It must have two values.
        positive: The value of `target` that counts as the event. By default it is inferred.
        drop: One or more columns that the models must not use.
        probe: The column that the `drop` pipeline leaves out, to show whether it is redundant.
        expect: The direction in which columns should move the risk, as in `{"tenure": "down"}` or
            `"plan:basic=up"`.
        parts: The experiments to run, of `leakage`, `mechanism`, `redundancy`, `calibration`, `cost`, `attribution`
            and `protocol`. The default is all that the other options allow.
        seeds: How many seeds to run, counting up from `seed`.
        models: The models to fit, by the names that `trueup study --help` lists. The default is the paper's ten.
        pipelines: The pipelines to compare, of `clean`, `leak`, `scale` and `drop`. The default is all; `drop`
            needs `probe`.
        samplers: The resampling methods of the `mechanism` part, such as `smote`. The default is all.
        value: The margin that is lost with one customer: a number, a column, or arithmetic such as `"24 * fee"`.
        offer_cost: What contacting one customer costs, in the same forms as `value`.
        save_rate: The share of contacted churners who stay, from 0 to 1. By default all of them do.
        capacity: How many customers can be contacted: a share if it is below 1, and otherwise a count.
        sheet: The sheet to read from a workbook.
        separator: The character between fields. By default it is detected.
        header: Whether the first row names the columns. By default it is detected.
        date_order: `"dmy"` or `"mdy"`, for dates that could be read either way.
        decimal: `"point"` or `"comma"`, for numbers that could be read either way.
        encoding: The text encoding. By default it is detected.
        query: The SQL query, if the table is a database URL.
        seed: The first random seed. The same seeds give the same report.
        jobs: The number of cores to use. None or -1 means all.
        scheduler: The address of a Dask scheduler on which to fit the models.
        out: A folder in which to save the report's files.
        cache: A folder in which fits are kept, so that a repeated or resumed study does not make them again. The
            default is `cache` inside `out`.
        config: The path of a config file, as for `--config`. An argument that you give wins over the file.
        progress: A function that is called with each stage's name and, where they are known, the work done and its
            total.

    Returns:
        The Report, with one field for each part that ran.

    Raises:
        InputError: An option is invalid, the table cannot be read or used, a named model is not installed, or `out`
            cannot be written.

    Example:
        >>> import polars as pl, trueup
        >>> from sklearn.datasets import make_classification
        >>> X, y = make_classification(300, 4, n_redundant=0, flip_y=0.2, random_state=0)
        >>> table = pl.DataFrame(X, schema=["a", "b", "c", "d"]).with_columns(churn=y)
        >>> report = trueup.study(table, "churn", parts="leakage", models="logistic", seeds=2, jobs=1)
        >>> report.leakage is not None, report.calibration is None
        (True, True)
    """
    options = as_options(StudyOptions, locals(), besides=("table", "cache", "progress"))
    from trueup.commands.study.run import run_study

    if options.out is not None:
        prepare_folder(options.out, create=False)
        cache = cache or options.out / "cache"
    with Executor(options.workers, progress, options.scheduler, processes=True) as executor:
        report = Report(run_study(table, options, executor, Path(cache) if cache else None))
    if options.out is not None:
        report.save(options.out)
    return report
