"""The public function `score`. Its keyword arguments are the command's flags."""

from collections.abc import Mapping
from os import PathLike
from typing import Literal

from trueup.api.policies import open_policy, policy_text
from trueup.api.report import Report
from trueup.arguments import Names, as_options, command_function
from trueup.commands.score.protocol import score as run_score
from trueup.data.writing import check_destination
from trueup.decision.uplift_policy import is_uplift_policy, parse_uplift_policy
from trueup.options.score import ScoreOptions
from trueup.parallel.executor import Executor
from trueup.progress import Progress, silent


@command_function
def score(
    policy: Report | str | PathLike[str],
    table: object,
    *,
    out: str | PathLike[str] | None = None,
    reasons: Literal["all", "contacted", "none"] = "all",
    predictions: str | None = None,
    trust: Names = (),
    value: str | float | None = None,
    offer_cost: str | float | None = None,
    save_rate: float | None = None,
    capacity: float | None = None,
    budget: float | None = None,
    incentive: str | float | None = None,
    uptake: float | None = None,
    currency: str | None = None,
    eligible: str | None = None,
    control: int | None = None,
    offer: Names | Mapping[str, str | float] = (),
    explore: int | None = None,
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
    config: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Report:
    """Rank new customers with the policy of `audit` or `uplift`, and choose whom to contact.

    A cost or capacity that is given here overrides the policy's.

    Args:
        policy: The Report of either function, the path of its `policy.json`, or the folder that holds that file.
        table: The customers to score: a path, a database URL (with `query`), or a polars or pandas frame.
        out: A file to which the contact list is written: `.csv`, `.tsv`, `.parquet` or `.xlsx`.
        reasons: The customers whose reasons are computed: `"all"`, `"contacted"` or `"none"`. Fewer is faster.
        predictions: The column that holds the scores, if the policy has no model of its own.
        trust: The full names of your own classes and functions that the policy's model file may load, such as
            `"features.AddRatios"`.
        value: The margin that is lost with one customer: a number, a column, or arithmetic such as `"24 * fee"`.
        offer_cost: What contacting one customer costs, in the same forms as `value`.
        save_rate: The share of contacted churners who stay, from 0 to 1.
        capacity: How many customers can be contacted: a share if it is below 1, and otherwise a count.
        budget: The most that the contacts may cost in all, with their expected incentives.
        incentive: A cost that is paid only when the offer is accepted, in the same forms as `value`.
        uptake: The share of customers who take the incentive although they would have stayed anyway.
        currency: The sign or name of the costs' currency, such as `"€"`. The default is the audit's.
        eligible: A yes-or-no column. Only the customers with a yes can be contacted.
        control: The number of customers to hold back at random as a control group, which `readout` needs.
        offer: The campaign's offers, as names or as in `{"call": 12, "email": 0.5}` with their costs. With an audit's
            policy they are given out at random. With a policy of `uplift`, only these of its offers are made.
        explore: The number of customers to draw at random from everyone, and to share between the offers and no
            contact. Their contacts count towards `capacity` and `budget`.
        sheet: The sheet to read from a workbook.
        separator: The character between fields. By default it is detected.
        header: Whether the first row names the columns. By default it is detected.
        date_order: `"dmy"` or `"mdy"`, for dates that could be read either way.
        decimal: `"point"` or `"comma"`, for numbers that could be read either way.
        encoding: The text encoding. By default it is detected.
        query: The SQL query, if the table is a database URL.
        seed: The random seed for drawing the arms, from 0 to 2**31 - 1.
        jobs: The number of cores to use. None or -1 means all.
        memory: The memory to use, such as `"4GB"`. A larger table is ranked on disk, and needs `out`. The default is
            half of the machine's for a file with `out`, and otherwise no limit.
        scheduler: The address of a Dask scheduler, whose workers then read and score the table's files.
        config: The path of a config file, as for `--config`. An argument that you give wins over the file.
        progress: A function that is called with each stage's name and, where they are known, the work done and its
            total.

    Returns:
        The Report. The contact list is `report.tables()["contacts"]`, with one row for each customer. If the
        table did not fit in `memory`, the list is only in `out`.

    Raises:
        InputError: An option is invalid, the policy is missing or damaged, the table lacks a column that the policy
            needs, or `out` cannot be written.

    Example:
        >>> import polars as pl, trueup
        >>> from sklearn.datasets import make_classification
        >>> X, y = make_classification(300, 4, n_redundant=0, flip_y=0.2, random_state=0)
        >>> table = pl.DataFrame(X, schema=["a", "b", "c", "d"]).with_columns(churn=y)
        >>> audited = trueup.audit(table, "churn", model="logistic", jobs=1)
        >>> report = trueup.score(audited, table.drop("churn"), capacity=20, jobs=1)
        >>> report.tables()["contacts"]["contact"].sum()
        20
    """
    options = as_options(ScoreOptions, locals(), besides=("policy", "table", "progress"))
    text, name = policy_text(policy)
    saved = (
        parse_uplift_policy(text, name)
        if is_uplift_policy(text)
        else open_policy(policy, options.trust, options.predictions)
    )
    if options.out is not None:
        check_destination(options.out, table)
    with Executor(options.workers, progress, options.scheduler) as executor:
        done = run_score(saved, table, options, executor)
    return Report(done.report, frames={} if done.contacts is None else {"contacts": done.contacts})
