"""The public function `readout`. Its keyword arguments are the command's flags."""

from collections.abc import Mapping
from os import PathLike
from typing import Literal

from trueup.api.report import Report
from trueup.arguments import Names, as_options, command_function
from trueup.commands.readout.protocol import readout as run_readout
from trueup.data.writing import TABLE_SUFFIXES, check_destination, write_table
from trueup.errors import InputError
from trueup.options.score import ReadoutOptions


@command_function
def readout(
    contacts: object,
    outcomes: object,
    target: str,
    *,
    positive: object = None,
    key: str | None = None,
    by: str | None = None,
    customers: object = None,
    out: str | PathLike[str] | None = None,
    value: str | float | None = None,
    offer_cost: str | float | None = None,
    offer: Names | Mapping[str, str | float] = (),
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
    config: str | PathLike[str] | None = None,
) -> Report:
    """Measure what a campaign saved, by comparing the contacted customers with the control group.

    A cost that is given here overrides the one in the list. The reading options, from `sheet` to `query`, apply to
    `outcomes`.

    Args:
        contacts: A contact list that was made with `control`: the Report of `score`, the list's file, or a frame.
        outcomes: A table that says who has churned since: a path, a database URL (with `query`), or a frame.
        target: The column of `outcomes` that says who churned.
        positive: The value of `target` that means churn. It is needed if the values do not make that clear.
        key: The identifier column of `outcomes`, if its name differs from the one in the list.
        by: A column that was known before the campaign. The effect is also measured in each of its groups.
        customers: The table that was scored, as a path or a frame. It gives the columns for `by` and `out`, and is
            searched for groups that the campaign harmed.
        out: A file to which the table for `uplift` is written: `.csv`, `.tsv` or `.parquet`.
        value: The margin that is lost with one customer: a number, a column, or arithmetic such as `"24 * fee"`.
        offer_cost: What contacting one customer costs, in the same forms as `value`.
        offer: The cost of each of several offers, as in `{"call": 12, "email": 0.5}`.
        incentive: A cost that is paid only when the offer is accepted, in the same forms as `value`.
        uptake: The share of customers who take the incentive although they would have stayed anyway.
        currency: The sign or name of the costs' currency, such as `"€"`. It changes no figure.
        sheet: The sheet to read from a workbook.
        separator: The character between fields. By default it is detected.
        header: Whether the first row names the columns. By default it is detected.
        date_order: `"dmy"` or `"mdy"`, for dates that could be read either way.
        decimal: `"point"` or `"comma"`, for numbers that could be read either way.
        encoding: The text encoding. By default it is detected.
        query: The SQL query, if the table is a database URL.
        config: The path of a config file, as for `--config`. An argument that you give wins over the file.

    Returns:
        The Report. Its `campaign` has the save rate and the net gain, each with a 95% interval. With
        `customers` or `out`, the table for `uplift` is `report.tables()["campaign"]`.

    Raises:
        InputError: An option is invalid, the list has no control group, or the outcomes cannot be joined to it.

    Example:
        >>> import polars as pl, trueup
        >>> contacts = pl.DataFrame({"customer_id": range(400), "arm": ["contact"] * 200 + ["control"] * 200})
        >>> churned = [1] * 40 + [0] * 160 + [1] * 80 + [0] * 120
        >>> outcomes = pl.DataFrame({"customer_id": range(400), "churned": churned})
        >>> campaign = trueup.readout(contacts, outcomes, "churned").campaign
        >>> campaign.result, campaign.save_rate.value
        ('worked', 0.5)
    """
    options = as_options(ReadoutOptions, locals() | {"customers": None}, besides=("contacts", "outcomes"))
    if isinstance(contacts, Report):
        if "contacts" not in contacts._frames:
            raise InputError(
                "This report holds no contact list. Pass the Report of `score`, or the list's file."
            )
        contacts = contacts._frames["contacts"]
    if options.out is not None:
        for source in (contacts, outcomes, customers):
            check_destination(options.out, source, TABLE_SUFFIXES)
    done = run_readout(contacts, outcomes, customers, options)
    if options.out is not None and done.table is not None:
        write_table(done.table, options.out)
    return Report(done.report, frames=None if done.table is None else {"campaign": done.table})
