"""Flags for reading a table and for pricing a campaign, which several commands take."""

from enum import StrEnum
from typing import Annotated

import typer


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


def option(panel: str, metavar: str | None, text: str) -> typer.models.OptionInfo:
    info: typer.models.OptionInfo = typer.Option(metavar=metavar, help=text, rich_help_panel=panel)
    return info


Table = Annotated[
    str,
    typer.Argument(
        metavar="TABLE", help="CSV, Parquet, a workbook, JSON Lines, or a database URL with --query."
    ),
]

MODELS = (
    "logistic, tree, random-forest, extra-trees, balanced-forest, gbm, lightgbm, xgboost, catboost, mlp, svc"
)

COLUMNS = "Columns"
Target = Annotated[str, option(COLUMNS, "COL", "The column that holds the outcome.")]
Positive = Annotated[str | None, option(COLUMNS, "LABEL", "The outcome that counts as the event.")]
Drop = Annotated[list[str] | None, option(COLUMNS, "COL", "Leave a column out of the model. Repeatable.")]
Expect = Annotated[
    list[str] | None,
    option(COLUMNS, "COL[:LEVEL]=up|down", "The way a column should push the risk. Repeatable."),
]

MONEY = "Money"
Value = Annotated[str | None, option(MONEY, "EXPR", 'The margin lost with one customer, such as "24 * fee".')]
OfferCost = Annotated[str | None, option(MONEY, "EXPR", "What contacting one customer costs.")]
SaveRate = Annotated[
    float | None, option(MONEY, "P", "The share of contacted churners who stay. Default: 1, an upper bound.")
]
Capacity = Annotated[
    float | None, option(MONEY, "SHARE|COUNT", "How many can be contacted: a share below 1, else a number.")
]

PROGRAMME = "A monthly programme (not needed for one row a customer)"
BaseRate = Annotated[
    float | None, option(PROGRAMME, "P", "The real event rate, where the table is an extract.")
]
Incentive = Annotated[
    str | None, option(PROGRAMME, "EXPR", "A cost that is paid only when the offer is accepted.")
]
Uptake = Annotated[
    float | None, option(PROGRAMME, "P", "The share of would-be stayers who take the incentive. Default: 1.")
]

READING = "Reading (only where a message asks for one)"
Sheet = Annotated[str | None, option(READING, "NAME", "The workbook's sheet.")]
Separator = Annotated[str | None, option(READING, "CHAR", "The character between fields.")]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header", help="Whether the first row names the columns.", rich_help_panel=READING
    ),
]
Dates = Annotated[DateOrder | None, option(READING, None, "Day first or month first.")]
Decimal = Annotated[DecimalMark | None, option(READING, None, "The decimal mark.")]
Encoding = Annotated[str | None, option(READING, "NAME", "The text encoding.")]
Query = Annotated[str | None, option(READING, "SQL", "The query, when TABLE is a database URL.")]
