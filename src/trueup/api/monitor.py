"""The public function `monitor`. Its keyword arguments are the command's flags."""

from os import PathLike
from pathlib import Path
from typing import Literal

from trueup.api.policies import open_policy
from trueup.api.report import Report
from trueup.arguments import Names, as_options, command_function
from trueup.commands.monitor.protocol import monitor as run_monitor
from trueup.files import prepare_folder
from trueup.options.monitor import MonitorOptions, require_other_folder
from trueup.parallel.executor import Executor
from trueup.progress import Progress, silent


@command_function
def monitor(
    policy: Report | str | PathLike[str],
    table: object,
    *,
    time: str | None = None,
    treated: str | None = None,
    predictions: str | None = None,
    horizon: str | None = None,
    as_of: object = None,
    value: str | float | None = None,
    offer_cost: str | float | None = None,
    save_rate: float | None = None,
    capacity: float | None = None,
    incentive: str | float | None = None,
    uptake: float | None = None,
    currency: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    query: str | None = None,
    trust: Names = (),
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    memory: str | None = None,
    scheduler: str | None = None,
    config: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Report:
    """Test whether an audit's policy still works on later periods, and advise what to do.

    A cost or capacity that is given here overrides the policy's.

    Args:
        policy: The Report of an audit, the path of its `policy.json`, or the folder that holds that file.
        table: The later periods, with the policy's target where the outcome is known: a path, a database URL (with
            `query`), or a polars or pandas frame.
        time: The column that dates each row. The default is the audit's. Without one, the table is one period.
        treated: The column that says who was contacted: yes or no, or `contact` and `control` as in a contact list.
        predictions: The column that holds the scores, if the policy has no model of its own.
        horizon: How long an outcome takes to be final, such as `"90d"` or `"3m"`. The default is the audit's.
        as_of: The date on which the outcomes were extracted. Those that were still open then are not tested.
        value: The margin that is lost with one customer: a number, a column, or arithmetic such as `"24 * fee"`.
        offer_cost: What contacting one customer costs, in the same forms as `value`.
        save_rate: The share of contacted churners who stay, from 0 to 1.
        capacity: How many customers can be contacted in a period: a share if it is below 1, and otherwise a count.
        incentive: A cost that is paid only when the offer is accepted, in the same forms as `value`.
        uptake: The share of customers who take the incentive although they would have stayed anyway.
        currency: The sign or name of the costs' currency, such as `"€"`. The default is the audit's.
        sheet: The sheet to read from a workbook.
        separator: The character between fields. By default it is detected.
        header: Whether the first row names the columns. By default it is detected.
        date_order: `"dmy"` or `"mdy"`, for dates that could be read either way.
        decimal: `"point"` or `"comma"`, for numbers that could be read either way.
        encoding: The text encoding. By default it is detected.
        query: The SQL query, if the table is a database URL.
        trust: The full names of your own classes and functions that the policy's model file may load.
        out: A folder for the report's files, and for the recalibrated policy if that is the advice.
        seed: The random seed for the refit, from 0 to 2**31 - 1.
        jobs: The number of cores to use. None or -1 means all.
        memory: The memory to use, such as `"4GB"`. A larger table is counted on disk, and its outcomes may be sampled.
            The default is half of the machine's for a file, and no limit for a frame.
        scheduler: The address of a Dask scheduler, whose workers then read and score the table's files.
        config: The path of a config file, as for `--config`. An argument that you give wins over the file.
        progress: A function that is called with each stage's name and, where they are known, the work done and its
            total.

    Returns:
        The Report. `report.monitor.advice` is `"keep"`, `"recalibrate"`, `"retrain"` or `"cannot-tell"`. After
        `"recalibrate"` it holds the new policy, and can be passed to `score` in place of the audit's Report.

    Raises:
        InputError: An option is invalid, the policy is missing or damaged, the table lacks a column that the policy
            needs or is from before the audit, or `out` cannot be written.

    Example:
        >>> import polars as pl, trueup
        >>> from sklearn.datasets import make_classification
        >>> X, y = make_classification(4000, 4, n_redundant=0, flip_y=0.2, random_state=0)
        >>> table = pl.DataFrame(X, schema=["a", "b", "c", "d"]).with_columns(churn=y)
        >>> audited = trueup.audit(table.head(2000), "churn", model="logistic", jobs=1)
        >>> trueup.monitor(audited, table.tail(2000), jobs=1).monitor.advice
        'keep'
    """
    options = as_options(MonitorOptions, locals(), besides=("policy", "table", "progress"))
    saved = open_policy(policy, options.trust, options.predictions)
    if options.out is not None:
        require_other_folder(options.out, None if isinstance(policy, Report) else Path(policy))
        prepare_folder(options.out, create=False)
    with Executor(options.workers, progress, options.scheduler) as executor:
        done = run_monitor(saved, table, options, executor)
    report = Report(done.report, policy=done.policy)
    if options.out is not None:
        report.save(options.out)
    return report
