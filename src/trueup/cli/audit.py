"""The command `trueup audit`. Typer shows the function's docstring in `--help`."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import typer

import trueup
from trueup.cli.parameters import with_flags
from trueup.cli.shared import TableArgument, deliver, working
from trueup.data.digest import hash_ahead
from trueup.options.audit import AuditOptions, AuditPrintOptions

if TYPE_CHECKING:
    from trueup.results.audit import AuditReport


@with_flags(AuditOptions, AuditPrintOptions)
def audit(
    table: TableArgument, *, options: dict[str, Any], printing: AuditPrintOptions, context: typer.Context
) -> None:
    """Check a table, give an honest score, and price acting on it."""
    out = options.pop("out")
    hash_ahead(table)
    status = 0
    with _page_drawing(out, options) as draw_page:
        with working(out) as progress:
            report = trueup.audit(table, **options, progress=progress)
        if draw_page is not None:
            report._draw_page_with(draw_page)
        try:
            deliver(report, printing, out)
        except typer.Exit as stop:
            # An audit that fails `--fail-on` has the most to ask about.
            status = stop.exit_code
    if printing.ask:
        from trueup.cli.ask import ask

        # A Report has all the fields of its record.
        ask(cast("AuditReport", report), context, printing.json)
    raise typer.Exit(status)


def _page_drawing(
    out: Path | None, options: Mapping[str, Any]
) -> AbstractContextManager[Callable[["AuditReport"], str] | None]:
    """A second process for the page, if that saves time and the user has not limited the cores or the memory."""
    limited = options.get("jobs") == 1 or options.get("memory") is not None
    if out is None or limited or "matplotlib" in sys.modules:
        return nullcontext()
    from trueup.render.page_process import page_process

    return page_process()
