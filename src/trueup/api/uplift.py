"""The public function `uplift`. Its keyword arguments are the command's flags."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Literal

from trueup.api.report import Report
from trueup.arguments import Names, as_options, command_function
from trueup.commands.uplift.protocol import uplift as run_uplift
from trueup.decision.uplift_policy import uplift_policy_json
from trueup.files import prepare_folder
from trueup.options.uplift import UpliftOptions
from trueup.parallel.executor import Executor
from trueup.progress import Progress, silent


@command_function
def uplift(
    table: object,
    target: str,
    *,
    arm: str,
    control: object,
    positive: object = None,
    arm_probability: str | None = None,
    drop: Names = (),
    keep: Names = (),
    value: str | float | None = None,
    offer_cost: str | float | Iterable[str] | Mapping[object, str | float] = (),
    capacity: float | None = None,
    budget: float | None = None,
    currency: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    query: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    out: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Report:
    """Learn from a randomised campaign whom to contact, with which offer, and whether uplift beats risk.

    Args:
        table: One row for each randomised customer: a path, a database URL (with `query`), or a frame.
        target: The column that holds the outcome.
        arm: The column that says which arm each customer was in.
        control: The label of the arm that was not contacted.
        positive: The bad outcome, which a contact should prevent. For a purchase, that is the label for no purchase.
        arm_probability: The column with each customer's chance of the arm that they got. By default it is the column
            `arm_probability`. Without one, all customers had the same chances.
        drop: Columns to leave out of the models, such as those that were recorded after the contact.
        keep: Columns that you confirm were known before the contact.
        value: The margin that is lost with one event: a number, a column, or arithmetic such as `"24 * fee"`. Without
            it, a gain is a number of events prevented.
        offer_cost: What one contact costs, in the same forms as `value`: one amount for all arms, a mapping from arm
            to amount, or texts such as `"call=8"`.
        capacity: How many of the table's customers can be contacted: a share below 1, or else a number.
        budget: The most that contacting the table's customers may cost in all.
        currency: The sign or name of the costs' currency, such as `"€"`. It changes no figure.
        sheet: The sheet to read from a workbook.
        separator: The character between fields. By default it is detected.
        header: Whether the first row names the columns. By default it is detected.
        date_order: `"dmy"` or `"mdy"`, for dates that could be read either way.
        decimal: `"point"` or `"comma"`, for numbers that could be read either way.
        encoding: The text encoding. By default it is detected.
        query: The SQL query, if the table is a database URL.
        seed: The random seed, from 0 to 2**31 - 1. The same seed gives the same report.
        jobs: The number of cores to use. None or -1 means all.
        out: A folder in which to save the report's files and the policy.
        config: The path of a config file, as for `--config`. An argument that you give wins over the file.
        progress: A function that is called with each stage's name and, where they are known, the work done and its
            total.

    Returns:
        The Report. Its `uplift` has the effects, the rules and the recommended one. It can be passed to `score`.

    Raises:
        InputError: An option is invalid, the table cannot be read, it has one arm or too few events in one, a
            customer is in two arms, or `out` cannot be written.

    Example:
        >>> import numpy as np, polars as pl, trueup
        >>> rng = np.random.default_rng(0)
        >>> plan, arm = rng.choice(["basic", "plus"], 4000), rng.choice(["control", "call"], 4000)
        >>> risk = np.where(arm == "control", 0.3, np.where(plan == "basic", 0.1, 0.45))
        >>> table = pl.DataFrame({"plan": plan, "arm": arm, "churn": rng.random(4000) < risk})
        >>> found = trueup.uplift(table, "churn", arm="arm", control="control", value=100, offer_cost=5).uplift
        >>> found.recommended, found.harmed[0].description
        ('uplift', '`plan` = `plus`')
    """
    options = as_options(UpliftOptions, locals(), besides=("table", "progress"))
    if options.out is not None:
        prepare_folder(options.out, create=False)
    with Executor(options.workers, progress) as executor:
        done = run_uplift(table, options, executor)
    report = Report(done.report, {"policy.json": uplift_policy_json(done.policy)})
    if options.out is not None:
        report.save(options.out)
    return report
