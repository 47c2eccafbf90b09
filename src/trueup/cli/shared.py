"""What a command shows in the terminal: a progress line while it works, and then its report."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trueup.files import prepare_folder
from trueup.options.score import ListPrintOptions
from trueup.options.shared import FindingPrintOptions
from trueup.progress import Progress
from trueup.text import listed

if TYPE_CHECKING:
    from trueup.api.report import Report

TableArgument = Annotated[
    str,
    typer.Argument(
        metavar="TABLE",
        help="CSV, Parquet, a workbook, JSON Lines, a folder or a quoted glob of them, or a database URL with --query.",
    ),
]

_FAILING_SEVERITIES = {"never": (), "warning": ("warning", "error"), "error": ("error",)}


@contextmanager
def working(out: Path | None = None) -> Iterator[Progress]:
    """Check that the folder `out` can be written, and then show progress on standard error during the block."""
    from trueup.render.progress import showing_progress

    if out is not None:
        prepare_folder(out, create=False)
    with showing_progress() as progress:
        yield progress


def deliver(
    report: "Report",
    printing: FindingPrintOptions | ListPrintOptions,
    out: Path | None = None,
    also_written: Sequence[Path] = (),
) -> None:
    """Save a report in `out` and print it. Exit with 1 if it has a finding at or above `--fail-on`."""
    from trueup.render.terminal import prose, show, written

    verbose = isinstance(printing, FindingPrintOptions) and printing.verbose
    stale = [] if out is None else report._stale_files(out)
    paths = [*also_written, *([] if out is None else report.save(out))]
    if printing.json:
        sys.stdout.buffer.write(report.to_json().encode() + b"\n")
        sys.stdout.flush()
    else:
        report.show(verbose=verbose)
    if paths:
        show(written(paths), stderr=printing.json)
    if stale:
        show(prose(f"Added `.old` to the name of an earlier run's {listed(stale)}."), stderr=printing.json)
    if any(finding.severity in _FAILING_SEVERITIES[printing.fail_on] for finding in report.findings):
        raise typer.Exit(1)
