"""The command `trueup uplift`. Typer shows the function's docstring in `--help`."""

from typing import Any

import trueup
from trueup.cli.parameters import with_flags
from trueup.cli.shared import TableArgument, deliver, working
from trueup.options.shared import FindingPrintOptions
from trueup.options.uplift import UpliftOptions


@with_flags(UpliftOptions, FindingPrintOptions)
def uplift(table: TableArgument, *, options: dict[str, Any], printing: FindingPrintOptions) -> None:
    """Learn from a randomised campaign whom to contact, and with which offer."""
    out = options.pop("out")
    with working(out) as progress:
        report = trueup.uplift(table, **options, progress=progress)
    deliver(report, printing, out)
