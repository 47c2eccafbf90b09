"""Put the exact counts of a large table into its audit, and say in the report what rests on the sample."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec.structs import replace

from trueup.checks.facts import TableFacts
from trueup.checks.whole_table import Draw, UsableRows, WholeTable
from trueup.commands.audit.large.holdout import Sides
from trueup.data.periods import Clock, outline
from trueup.results.audit import AuditReport, Period, Sample
from trueup.search.snapshots import periods_of
from trueup.stats.arrays import Index
from trueup.text import count, named, percent

# These checks read nothing but counts over all rows. Any other check is said to have seen only the sample.
_COUNTED = {
    "class-imbalance",
    "small-sample",
    "treated-rows",
    "conflicting-labels",
    "reversed-event",
    "blank-scores",
    "immature-labels",
    "rows-after-churn",
}


_ON_COPIES = "Equal rows were counted in the whole table, and all else was judged in a part of it."


def with_exact_counts(facts: TableFacts) -> TableFacts:
    """The facts with the periods and the rows after churn of the whole table, if they are those of a sample."""
    if (whole := facts.inputs.whole) is None:
        return facts
    # It loads DuckDB, which a table in memory does not need.
    from trueup.commands.audit.large.after_churn import with_rows_after_churn

    snapshots = with_rows_after_churn(facts)
    if snapshots.periods and snapshots.time is not None:
        snapshots = dataclasses.replace(snapshots, periods=_periods(whole, snapshots.time))
    return dataclasses.replace(facts, snapshots=snapshots)


def for_whole_table(report: AuditReport, facts: TableFacts, held: Index) -> AuditReport:
    """The report of a sample, made that of its table. `held` is the sample's holdout. Any other is left as it is."""
    whole = facts.inputs.whole
    if whole is None:
        return report
    draw, rows = whole.draw, sum(whole.class_sizes)
    holdout = gap = 0
    if len(held):
        sizes = whole.run(Sides.sizes, Sides.of(facts, held), whole.stored.numbers)
        holdout, gap = map(sum, zip(*sizes, strict=True))
    sample = Sample(
        rows=len(facts.y),
        positives=int(facts.y.sum()),
        training_rows=len(facts.training),
        customer=None if draw.customer is None else draw.customer.column,
        rare_chance=draw.rare_chance,
        other_chance=draw.other_chance,
        memory=whole.memory,
        checks=tuple(
            each.check
            for each in report.checks
            if each.status != "not-applicable" and each.check not in _COUNTED
        ),
    )

    def scoped(check: str, text: str) -> str:
        if check not in sample.checks:
            return text
        if check == "duplicate-rows":
            return f"{text} {_ON_COPIES}"
        scattered = f" {_on_scattered(draw)}" if check == "group-overlap" and draw.scattered else ""
        return f"{text} This is from the sample of {count(sample.rows, 'row')}.{scattered}"

    data = replace(
        report.data,
        rows=rows,
        positives=whole.class_sizes[1],
        base_rate=whole.base_rate,
        columns=tuple(replace(each, missing=whole.missing[each.name]) for each in report.data.columns),
    )
    protocol = replace(
        report.protocol,
        development_rows=rows - holdout - gap,
        sealed_rows=holdout,
        gap_rows=gap,
        notes=(*_notes(report, whole, sample, holdout, gap), *report.protocol.notes),
        sample=sample,
    )
    return replace(
        report,
        data=data,
        protocol=protocol,
        checks=tuple(
            replace(each, reason=each.reason and scoped(each.check, each.reason)) for each in report.checks
        ),
        findings=tuple(replace(each, message=scoped(each.check, each.message)) for each in report.findings),
    )


def _notes(report: AuditReport, whole: WholeTable, sample: Sample, holdout: int, gap: int) -> Iterator[str]:
    draw = whole.draw
    key = draw.customer
    column = key and f"{'the group in ' * bool(key.pattern)}`{key.column}`"
    units = "rows" if key is None else f"values of {column}"
    drawn = f"{percent(draw.other_chance)} of the {units}"
    if draw.rare_chance > draw.other_chance:
        rare = "of the rarer class" if draw.customer is None else "that have a row of the rarer class"
        drawn = f"{percent(draw.rare_chance)} of the {units} {rare} and {percent(draw.other_chance)} of the others"
    together = ", each with all its rows" * (draw.customer is not None and not draw.split_rows)
    yield (
        f"The table does not fit in {whole.memory / 1e9:.3g} GB of memory, so a sample of "
        f"{count(sample.rows, 'row')} was drawn and weighted back: {drawn}{together}."
    )
    if draw.split_rows:
        yield (
            f"Values of {column} with too many rows to be drawn whole ({count(draw.split_rows, 'row')} in "
            "all) were drawn row by row."
        )
    if draw.scattered:
        yield _on_scattered(draw)
    yield (
        "Rows, classes, blanks, periods and equal rows were counted in the whole table. Most checks saw only the "
        "sample, and say so. They can miss a fault in a few rows."
    )
    if report.metrics is not None:
        merged = ", with nearly equal rows merged" * (holdout > whole.holdout_rows)
        yield (
            f"The cross-validated figures and every choice come from the sample's {sample.training_rows:,} training "
            f"rows. The holdout's figures come from all its {count(holdout, 'row')}{merged}."
        )
    if gap:
        yield f"A gap of one horizon ({count(gap, 'row')}) lies before the holdout, as before each fold."


def _on_scattered(draw: Draw) -> str:
    return (
        f"Values of {named(draw.scattered)} repeat in the table, but their rows were not drawn together, so the sample "
        "understates what they add to a random split. To keep such rows together, pass `--group`."
    )


def _periods(whole: WholeTable, name: str) -> tuple[Period, ...]:
    """The periods of `describe_snapshots`, from sums over all rows."""
    batches = [
        each for each in whole.run(_sums_of, (whole.usable, name), whole.stored.numbers) if each is not None
    ]
    sums = pl.concat(own for own, _ in batches)
    clock = Clock(name, sums["time"].to_numpy(), all(dated for _, dated in batches))
    y, rows, w, w2 = (sums[column].to_numpy() for column in ("y", "rows", "w", "w2"))
    by_class = np.array(whole.class_weights)[y]
    return periods_of(clock, y, rows, w * by_class, w2 * by_class**2)


def _sums_of(shared: tuple[UsableRows, str], number: int) -> tuple[pl.DataFrame, bool] | None:
    """A batch's rows, weights and squared weights for each time and label, and whether its times are dates."""
    usable, name = shared
    keys, batch = usable.batch(number, [name])
    if not len(keys):
        return None
    clock = Clock.of(batch, name)
    known = ~np.isnan(clock.times)
    times, y, weight = clock.times[known], keys["y"].to_numpy()[known], keys["weight"].to_numpy()[known]
    values = outline([clock]).times if clock.dated else np.unique(times)
    cell = 2 * (np.searchsorted(values, times, "right") - 1) + y
    sums = {
        column: np.bincount(cell, each, 2 * len(values)).astype(float)
        for column, each in (("rows", None), ("w", weight), ("w2", weight**2))
    }
    return pl.DataFrame(
        {"time": np.repeat(values, 2), "y": np.arange(2 * len(values)) % 2, **sums}
    ), clock.dated
