"""The command `trueup monitor`. Typer shows the function's docstring in `--help`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import trueup
from trueup.cli.parameters import with_flags
from trueup.cli.shared import TableArgument, deliver, working
from trueup.options.monitor import MonitorOptions, require_other_folder
from trueup.options.shared import FindingPrintOptions


@with_flags(MonitorOptions, FindingPrintOptions)
def monitor(
    policy: Annotated[Path, typer.Argument(metavar="POLICY", help="An audit's policy.json, or its folder.")],
    table: TableArgument,
    *,
    options: dict[str, Any],
    printing: FindingPrintOptions,
) -> None:
    """Test a saved policy on later periods, and advise: keep, recalibrate or retrain."""
    out = options.pop("out")
    require_other_folder(out, policy)
    with working(out) as progress:
        report = trueup.monitor(policy, table, **options, progress=progress)
    deliver(report, printing, out)
