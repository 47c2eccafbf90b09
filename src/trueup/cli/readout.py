"""The command `trueup readout`. Typer shows the function's docstring in `--help`."""

from typing import Annotated, Any

import typer

import trueup
from trueup.cli.parameters import with_flags
from trueup.cli.shared import deliver, working
from trueup.options.score import ListPrintOptions, ReadoutOptions


@with_flags(ReadoutOptions, ListPrintOptions)
def readout(
    contacts: Annotated[
        str, typer.Argument(metavar="LIST", help="A contact list made with score --control.")
    ],
    outcomes: Annotated[str, typer.Argument(metavar="OUTCOMES", help="A table that says who churned since.")],
    *,
    options: dict[str, Any],
    printing: ListPrintOptions,
) -> None:
    """Measure what a campaign saved, against its control group. Cost flags override the list's."""
    with working():
        report = trueup.readout(contacts, outcomes, **options)
    deliver(report, printing, also_written=[options["out"]] if options.get("out") else [])
