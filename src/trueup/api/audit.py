"""The public function `audit`. Its keyword arguments are the command's flags."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal

from trueup.api.report import Report
from trueup.arguments import Names, as_options, command_function
from trueup.commands.audit.protocol import audit as run_audit
from trueup.data.arrays import as_tables
from trueup.files import prepare_folder
from trueup.options.audit import AuditOptions
from trueup.parallel.executor import Executor
from trueup.progress import Progress, silent


@command_function
def audit(
    table: object,
    target: object,
    *,
    positive: object = None,
    drop: Names = (),
    keep: Names = (),
    by: Names = (),
    protected: Names = (),
    group: str | None = None,
    group_pattern: str | None = None,
    time: str | None = None,
    test: object = None,
    data_only: bool = False,
    predictions: Names | None = None,
    model: Any = None,
    imbalance: Literal["none", "weights", "smote"] = "none",
    fit_all_rows: bool = False,
    expect: Names | Mapping[str, str] = (),
    value: str | float | None = None,
    offer_cost: str | float | None = None,
    save_rate: float | None = None,
    capacity: float | None = None,
    currency: str | None = None,
    customers: int | None = None,
    period: str | None = None,
    base_rate: float | None = None,
    weight: str | None = None,
    horizon: str | int | None = None,
    as_of: object = None,
    trained_until: object = None,
    treated: str | None = None,
    returning: bool = False,
    incentive: str | float | None = None,
    uptake: float | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    query: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    memory: str | None = None,
    scheduler: str | None = None,
    out: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Report:
    """Check a table for leaks, give an honest score, and price acting on it.

    The model, its calibration and the contact rule are chosen by cross-validation on the training data, and are
    then tested once on a holdout.

    Args:
        table: A path, a database URL (with `query`), or a polars or pandas frame.
            With labels for `target`, it may also be a NumPy array, whose columns are called `x0`, `x1` and so on.
        target: The column that holds the outcome, or the labels themselves, as in `audit(X, y)`. It must have two
            values.
        positive: The value of `target` that counts as the event. By default it is inferred.
        drop: One or more columns that the model must not use. They may still be named in a cost.
        keep: One or more columns that you confirm are known at prediction time. A suspected leak among them stays
            in the model.
        by: One or more columns. The score and the money are given for each of their groups.
        protected: One or more columns, such as sex or age, that the model must not use. Their groups are compared,
            and the features that stand in for them are named.
        group: A column whose equal values must stay on one side of every split, such as a customer's identifier.
        group_pattern: A regular expression whose first group, or else whole match, is the key within each value of
            `group`.
        time: The column by which to split forward in time, or `"@row"` for the order of the rows.
        test: Your own test set, as a path, a frame or a pair `(X, y)`. It becomes the holdout, and is checked against
            `table` for copies, shared customers, time order and shift. By default a fifth of `table` is held out.
        data_only: Check the table, and fit no classifier.
        predictions: One or more columns of other models' scores. They are audited, and only what `model` names is
            trained to compare with them.
        model: A model's name, a scikit-learn estimator or pipeline, a list of these to compare, or a dict that gives
            each a name. An estimator is cloned and refitted. The default is `logistic` and `lightgbm`.
        imbalance: How to balance the classes inside each fold: `"none"`, `"weights"` or `"smote"`.
        fit_all_rows: Whether the built-in models learn from all the training rows of a large table. By default they
            learn from a sample, where more rows would add almost nothing. It also keeps five folds, where a large
            table would have four.
        expect: The direction in which columns should move the risk, as in `{"tenure": "down"}` or
            `"plan:basic=up"`.
        value: The margin that is lost with one customer: a number, a column, or arithmetic such as `"24 * fee"`.
        offer_cost: What contacting one customer costs, in the same forms as `value`.
        save_rate: The share of contacted churners who stay, from 0 to 1. By default all of them do.
        capacity: How many customers can be contacted: a share if it is below 1, and otherwise a count.
        currency: The sign or name of the costs' currency, such as `"€"` or `"USD"`. It changes no figure.
        customers: The number of customers for whom money is stated. By default it is stated per 1,000.
        period: The time that one outcome covers, such as `"month"` or `"90 days"`. The default comes from `horizon`.
        base_rate: The event rate in the population, if the table is a sample with another rate.
        weight: A column that says how many customers each row stands for. It cannot be used with `base_rate`.
        horizon: How long after its date a row's outcome is final, such as `"90d"` or `"3m"`. It needs `time`.
        as_of: The date on which the outcomes were extracted. It needs `horizon`, and defaults to the last date in
            `time`.
        trained_until: The last date that the model behind `predictions` saw. Rows up to that date are left out.
        treated: A yes-or-no column that marks the customers who were contacted. They are left out.
        returning: Confirms that a customer who has rows after churning really came back.
        incentive: A cost that is paid only when the offer is accepted, in the same forms as `value`.
        uptake: The share of customers who take the incentive although they would have stayed anyway. The default is
            1.
        sheet: The sheet to read from a workbook.
        separator: The character between fields. By default it is detected.
        header: Whether the first row names the columns. By default it is detected.
        date_order: `"dmy"` or `"mdy"`, for dates that could be read either way.
        decimal: `"point"` or `"comma"`, for numbers that could be read either way.
        encoding: The text encoding. By default it is detected.
        query: The SQL query, if the table is a database URL.
        seed: The random seed, from 0 to 2**31 - 1. The same seed gives the same report.
        jobs: The number of cores to use. None or -1 means all.
        memory: The memory to use, such as "4GB". A larger table is counted on disk, and the models are fitted on a
            weighted sample. By default a file may use half of the machine's memory, and a frame is never sampled.
        scheduler: The address of a Dask scheduler on which to fit the models, and to read a large table.
        out: A folder in which to save the report's files.
        config: The path of a config file, as for `--config`. An argument that you give wins over the file.
        progress: A function that is called with each stage's name and, where they are known, the work done and its
            total.

    Returns:
        The Report, with the findings, the scores and the decision. If a model was audited, it can be passed to
        `score`.

    Raises:
        InputError: An option is invalid, the table cannot be read or audited, or `out` cannot be written.

    Example:
        >>> import polars as pl, trueup
        >>> from sklearn.datasets import make_classification
        >>> X, y = make_classification(300, 4, n_redundant=0, flip_y=0.2, random_state=0)
        >>> table = pl.DataFrame(X, schema=["a", "b", "c", "d"]).with_columns(churn=y)
        >>> report = trueup.audit(table, "churn", model="logistic", value=100, offer_cost=10, jobs=1)
        >>> report.metrics.roc_auc.value > 0.7
        True
    """
    table, target, test = as_tables(table, target, test)
    arguments = dict(locals())
    models = [] if model is None else list(model) if isinstance(model, list | tuple) else [model]
    names = [name for each in models if isinstance(each, str) for name in each.split(",")]
    estimators = [each for each in models if not isinstance(each, str)]
    options = as_options(
        AuditOptions, arguments | {"model": names, "test": None}, besides=("table", "progress")
    )
    if options.out is not None:
        prepare_folder(options.out, create=False)
    with Executor(options.workers, progress, options.scheduler) as executor:
        done = run_audit(table, options, executor, estimators, test)
    report = Report(done.report, policy=done.policy, predictions=done.predictions)
    if options.out is not None:
        report.save(options.out)
    return report
