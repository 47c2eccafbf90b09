"""`trueup demo`."""

from pathlib import Path
from typing import Annotated

import typer

from trueup.cli import shared
from trueup.wording import flag


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the table and its report go.")] = Path(
        "trueup-demo"
    ),
) -> None:
    """Audit a synthetic subscription table with planted faults, and leave it to play with."""
    from trueup.render.terminal import heading, prose, show, written

    with shared.working(out) as progress:
        from trueup import api
        from trueup.workflows.demo import SETTINGS, write_demo_table

        table = write_demo_table(out)
        report = api.audit(table, **SETTINGS, progress=progress)
        paths = report.save(out)
    show(
        prose(
            "These customers are synthetic. Four faults are planted in the table: blank numbers, a derived column, "
            "copied rows, and a column that is set after the outcome."
        )
    )
    show("")
    report.show()
    show(written([table, *paths]))
    options = " ".join(
        flag(name.replace("_", "-"), str(value)).strip("`") for name, value in SETTINGS.items()
    )
    show(heading("Run it yourself, and try other costs:"))
    print(f"  trueup audit {flag('', str(table))[4:-1]} {options}")
