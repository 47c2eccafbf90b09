"""`trueup demo`."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer

import trueup
from trueup.cli import shared
from trueup.files import write_files
from trueup.text import percent, printable, quoted

_EXAMPLE = "leaky_churn.py"
_REPAIRED = "repaired_churn.py"
_SHOWN_CONTACTS = 5
_PROGRAMME_CUSTOMERS = 24_000
# The audit takes most of the demo's time, so it gets the history of one customer in so many.
_AUDITED_ONE_IN = 24


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the tables and reports go.")] = Path(
        "trueup-demo"
    ),
    programme: Annotated[
        bool,
        typer.Option(
            "--programme", help="Walk through a month instead: raw tables, audit, list, readout and uplift."
        ),
    ] = False,
) -> None:
    """Audit a synthetic table with planted faults, trace and repair a leaky script, and leave both to play with."""
    if programme:
        _programme(out)
    else:
        _tour(out)


def _tour(out: Path) -> None:
    """Run `audit`, `trace` and `score` on synthetic data, and leave the files in `out`."""
    from trueup.demo import tables
    from trueup.render.score import top_of_list
    from trueup.render.terminal import show

    table, new, example = write_files(
        out,
        {
            "synthetic_customers.csv": tables.faulty_table().write_csv(),
            "synthetic_next_month.csv": tables.next_month().write_csv(),
            _EXAMPLE: files("trueup.demo").joinpath(_EXAMPLE).read_bytes(),
        },
    )
    _step(
        "1. Audit a table",
        "These customers are synthetic. Four faults are planted: blank numbers, a derived column, copied rows, and a "
        "column that is set after the outcome.",
        ["audit", table],
        {**tables.AUDIT, "out": out},
    )
    with shared.working() as progress:
        audited = trueup.audit(table, **tables.AUDIT, out=out, progress=progress)
    audited.show()

    _step(
        "2. Trace a script",
        "The script reports a high score on synthetic customers. Is that score real? "
        "The script then runs a second time, with the repair.",
        ["trace", example, "--diff"],
        {"fix": out / _REPAIRED},
    )
    with shared.working() as progress:
        traced = trueup.trace(example, diff=True, fix=out / _REPAIRED, out=out / "trace", progress=progress)
    traced.show()

    contacts = out / "contacts.csv"
    _step(
        "3. Score next month's customers",
        "",
        ["score", out / "policy.json", new],
        {**tables.SCORE, "out": contacts},
    )
    scored = trueup.score(audited, new, **tables.SCORE, out=contacts)
    show(top_of_list(scored.verdict, scored.tables()["contacts"].head(_SHOWN_CONTACTS).to_dicts()))
    print(
        f"\nThe report:       {printable(str(out / 'report.html'))}\nThe contact list: {printable(str(contacts))}"
    )


def _programme(out: Path) -> None:
    """Run `snapshots`, `audit`, `score`, `readout` and `uplift` on a simulated business, in `out`."""
    import numpy as np
    import polars as pl

    from trueup.demo import tables, warehouse

    rng = np.random.default_rng(0)
    business = warehouse.simulate_business(_PROGRAMME_CUSTOMERS, rng)
    spec, history, today = business.save(out), out / "synthetic_snapshots.csv", out / "synthetic_today.csv"
    (config,) = write_files(out, {"synthetic_snapshots.audit.toml": warehouse.AUDIT_CONFIG})
    _step(
        "1. Build a year of snapshots from raw tables",
        "This business is synthetic. It has subscriptions, sessions, tickets and payments.",
        ["snapshots", spec],
        {"out": history, "today": today},
    )
    with shared.working() as progress:
        built = trueup.snapshots(spec, out=history, today=today, progress=progress)
    built.show()

    snapshots = pl.read_csv(history, infer_schema=False)
    some = snapshots.filter(pl.col("customer_id").rank("dense") % _AUDITED_ONE_IN == 0)
    (sample,) = write_files(out, {"synthetic_sample.csv": some.write_csv()})
    settings = {"config": config, **tables.PROGRAMME_AUDIT, "out": out}
    _step(
        "2. Audit them",
        f"To save time, the audit gets the snapshots of one customer in {_AUDITED_ONE_IN}. The config file drops "
        "the totals so far and the days since the first event. The tables of events begin later than most "
        "customers did, so those columns grow every month, and `score` would rightly warn of drift.",
        ["audit", sample],
        settings,
    )
    with shared.working() as progress:
        audited = trueup.audit(sample, **settings, progress=progress)
    audited.show()

    contacts = out / "contacts.csv"
    settings = {**tables.PROGRAMME_SCORE, "out": contacts}
    _step(
        "3. List today's customers, with a control group", "", ["score", out / "policy.json", today], settings
    )
    scored = trueup.score(audited, today, **settings)
    scored.show()

    contacted = scored.tables()["contacts"].filter("contact")["customer_id"]
    plans = business.tables["subscriptions"].select("customer_id", "plan")
    after = tables.after_campaign(
        business.outcomes().join(plans, "customer_id", maintain_order="left"), contacted, rng
    )
    (outcomes,) = write_files(out, {"synthetic_outcomes.csv": after.write_csv()})
    campaign = out / "campaign.csv"
    settings = {**tables.PROGRAMME_READOUT, "customers": today, "out": campaign}
    _step(
        "4. Run the campaign, and measure its effect",
        f"The campaign is simulated. A contact keeps {percent(tables.TRUE_SAVE_RATE)} of the churners, except on the "
        f"{tables.HARMED_PLAN} plan, where it keeps none and makes {percent(tables.TRUE_HARM, 0)} of the other "
        "customers leave. trueup is not told this.",
        ["readout", contacts, outcomes],
        settings,
    )
    trueup.readout(contacts, outcomes, **settings).show()

    settings = {**tables.PROGRAMME_UPLIFT, "out": out / "uplift"}
    _step("5. Learn whom a contact helps", "", ["uplift", campaign], settings)
    with shared.working() as progress:
        learnt = trueup.uplift(campaign, **settings, progress=progress)
    learnt.show()
    print(
        f"\nThe report: {printable(str(out / 'uplift' / 'report.html'))}\n"
        f"For next month's list, give `trueup score` the policy {printable(str(out / 'uplift' / 'policy.json'))}"
    )


def _step(title: str, about: str, words: list[str | Path], options: Mapping[str, Any]) -> None:
    """Print a step's heading and the command that repeats it. The command is on one line, so that it can be pasted."""
    from trueup.render.terminal import heading, prose, show

    show(heading(title))
    if about:
        show(prose(about))
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    print("\n$ trueup " + printable(" ".join(quoted(str(word)) for word in [*words, *flags])) + "\n")
