"""Put the exact counts of a large table into its audit, and say in the report what rests on the sample."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from trueup.checks.facts import TableFacts
from trueup.checks.whole_table import Draw, WholeTable
from trueup.commands.audit.large.holdout import Sides
from trueup.data.periods import MOST_PERIODS, Clock
from trueup.data.stored import StoredTable
from trueup.results.audit import AuditReport, Period, Sample
from trueup.stats.arrays import Index
from trueup.stats.intervals import wilson
from trueup.text import count, named, percent

# These checks read nothing but counts over all rows. Any other check is said to have seen only the sample.
_COUNTED = {
    "class-imbalance",
    "small-sample",
    "treated-rows",
    "conflicting-labels",
    "reversed-event",
    "blank-scores",
}


_ON_COPIES = (
    "Equal rows were counted in the whole table, and all else was judged in the sample, which seldom has both of two "
    "near copies."
)


def with_exact_counts(facts: TableFacts) -> TableFacts:
    """The facts with the periods and the rows after churn of the whole table, if they are those of a sample."""
    whole, snapshots = facts.inputs.whole, facts.snapshots
    if whole is None:
        return facts
    if snapshots.periods and snapshots.time is not None:
        snapshots = dataclasses.replace(snapshots, periods=_periods(whole, snapshots.time))
    if snapshots.after_churn is not None and whole.after_churn is not None:
        snapshots = dataclasses.replace(snapshots, after_churn=whole.after_churn)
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
    exact = (
        _COUNTED | {"immature-labels"} | ({"rows-after-churn"} if whole.after_churn is not None else set())
    )
    sample = Sample(
        rows=len(facts.y),
        positives=int(facts.y.sum()),
        training_rows=len(facts.training),
        customer=draw.customer,
        rare_chance=draw.rare_chance,
        other_chance=draw.other_chance,
        memory=whole.memory,
        checks=tuple(
            each.check
            for each in report.checks
            if each.status != "not-applicable" and each.check not in exact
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
    units = "rows" if draw.customer is None else f"values of `{draw.customer}`"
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
            f"Values of `{draw.customer}` with too many rows to be drawn whole ({count(draw.split_rows, 'row')} in "
            "all) were drawn row by row."
        )
    if draw.scattered:
        yield _on_scattered(draw)
    yield (
        "Rows, classes, blanks, periods and equal rows were counted in the whole table. Most checks saw only the "
        "sample, and say so. They can miss a fault in a few rows, and near copies."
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
    shared = whole.stored, whole.keys, name
    batches = [each for each in whole.run(_sums_of, shared, whole.stored.numbers) if each is not None]
    sums = pl.concat(own for own, _ in batches)
    clock = Clock(name, sums["time"].to_numpy(), all(dated for _, dated in batches))
    if (periods := clock.periods()) is None:
        return ()
    which, starts = periods
    y, rows, w, w2 = (sums[column].to_numpy() for column in ("y", "rows", "w", "w2"))
    by_class = np.array(whole.class_weights)[y]
    w, w2 = w * by_class, w2 * by_class**2
    sizes, positives, total = np.bincount(which, rows), np.bincount(which, rows * y), np.bincount(which, w)
    rate = np.bincount(which, w * y) / total
    variance = np.bincount(which, w2 * (y - rate[which]) ** 2) / total**2
    low, high = wilson(rate, np.where(variance > 0, rate * (1 - rate) / np.maximum(variance, 1e-300), sizes))
    return tuple(
        Period(clock.spell(start), int(size), int(events), *map(float, figures))
        for start, size, events, *figures in zip(starts, sizes, positives, rate, low, high, strict=True)
    )


def _sums_of(
    shared: tuple[StoredTable, Sequence[Path], str], number: int
) -> tuple[pl.DataFrame, bool] | None:
    """A batch's rows, weights and squared weights for each time and label, and whether its times are dates."""
    stored, files, name = shared
    keys = pl.read_parquet(files[number], columns=["position", "y", "weight"], glob=False)
    if not len(keys):
        return None
    batch = stored.batch(number, [name])
    clock = Clock.of(batch.keep(np.isin(batch.position, keys["position"]), ""), name)
    known = ~np.isnan(clock.times)
    times, y, weight = clock.times[known], keys["y"].to_numpy()[known], keys["weight"].to_numpy()[known]
    # So many times are grouped by month in any case.
    if len(values := np.unique(times)) > MOST_PERIODS and clock.dated:
        values = np.unique(np.floor(values))
    cell = 2 * (np.searchsorted(values, times, "right") - 1) + y
    sums = {
        column: np.bincount(cell, each, 2 * len(values)).astype(float)
        for column, each in (("rows", None), ("w", weight), ("w2", weight**2))
    }
    return pl.DataFrame(
        {"time": np.repeat(values, 2), "y": np.arange(2 * len(values)) % 2, **sums}
    ), clock.dated
