"""The command `trueup score`. Typer shows the function's docstring in `--help`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import trueup
from trueup.cli.parameters import with_flags
from trueup.cli.shared import TableArgument, deliver, working
from trueup.data.digest import hash_ahead
from trueup.options.score import ListPrintOptions, ScoreOptions


@with_flags(ScoreOptions, ListPrintOptions)
def score(
    policy: Annotated[
        Path, typer.Argument(metavar="POLICY", help="The policy.json of audit or uplift, or its folder.")
    ],
    table: TableArgument,
    *,
    options: dict[str, Any],
    printing: ListPrintOptions,
) -> None:
    """Turn a saved policy and new customers into a ranked contact list. Cost flags override the policy's."""
    hash_ahead(table)
    with working() as progress:
        report = trueup.score(policy, table, **options, progress=progress)
    deliver(report, printing, also_written=[options["out"]])
