"""Open the table of an audit: whole if it fits in the budget of memory, and otherwise as a weighted sample."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from trueup.checks.facts import AuditInput
from trueup.checks.whole_table import WholeTable
from trueup.commands.audit.inputs import asked_roles, open_input
from trueup.commands.audit.large import counting
from trueup.commands.audit.large.dominant import find_dominant
from trueup.commands.audit.large.extremes import extreme_rows
from trueup.commands.audit.large.keys import customer_key, write_keys
from trueup.commands.audit.large.sampling import draw_sample, repeating
from trueup.commands.audit.large.selection import Selection
from trueup.data.budget import CLIENT_MEMORY, USE, Budget
from trueup.data.dataset import column_with, find_roles, open_dataset
from trueup.data.features import Features
from trueup.data.label import encode_label
from trueup.data.names import named_as_customer, named_as_id, named_as_key
from trueup.data.preview import read_preview
from trueup.data.reading.source import Source, open_source
from trueup.data.roles import left_out_columns
from trueup.data.spilling import spilling
from trueup.data.stored import store_table
from trueup.decision.prices import cost_columns
from trueup.errors import InputError
from trueup.files import private_folder
from trueup.options.audit import AuditOptions
from trueup.parallel.executor import Executor
from trueup.results.audit import Role
from trueup.text import count

_MOST_CANDIDATES = 4
_FEWEST_HOLDOUT_ROWS = 50_000


@contextmanager
def open_within_budget(
    source: object,
    options: AuditOptions,
    test: object,
    trains: bool,
    has_estimators: bool,
    executor: Executor,
) -> Iterator[AuditInput]:
    """Yield the audit's input. If it is a sample, the whole table is kept on disk until the block ends."""
    needs_all_rows = (
        "`--test`" if test is not None else "An estimator of your own" if has_estimators else None
    )
    if options.memory is None and (needs_all_rows or not isinstance(source, str | os.PathLike)):
        yield open_input(source, options, test, trains)
        return
    opened = open_source(source, options, [options.target], executor.reading_anywhere)
    # A single file keeps the usual budget, because a cluster needs no shared disk for a table that fits.
    is_for_workers = options.scheduler is not None and opened.is_folder
    budget = Budget.of(
        options.memory or (CLIENT_MEMORY if is_for_workers else None),
        opened.size(),
        scores=not options.data_only,
    )
    if budget.fits or (options.memory is None and not budget.can_sample):
        inputs = open_input(opened, options, test, trains)
        del opened  # It may hold an unpacked file.
        yield inputs
        return
    if not budget.can_sample:
        raise budget.too_small(str(options.memory))
    if needs_all_rows:
        raise InputError(
            f"{needs_all_rows} needs the whole table in memory, and {opened.name} does not fit in "
            f"`--memory {options.memory}`. Give a larger size, or audit without it."
        )
    if options.jobs is None:
        executor.jobs = min(executor.cores, USE.fits_at_a_time)
    with ExitStack() as cleanup:
        with spilling():
            folder = cleanup.enter_context(private_folder())
        yield _open_sample(opened, options, trains, budget, folder, executor)


def _open_sample(
    source: Source, options: AuditOptions, trains: bool, budget: Budget, folder: Path, executor: Executor
) -> AuditInput:
    run = executor.reading(source.files, folder)
    previewed = read_preview(source, options, options.target, budget.stored_scale, options.seed, run)
    preview = previewed.table
    # A mistake in the options is found here, before the long work.
    roles, priced = find_roles(preview, asked_roles(options)), cost_columns(options, preview)
    label = encode_label(preview, options.target, options.positive)
    features = open_dataset(preview, roles, label.positive, amounts=priced).features
    kept = {preview.find(name, "--keep") for name in options.keep}
    compared, candidates = _compared(features, roles, kept), _customer_candidates(features, roles)

    stored = store_table(previewed, options, folder, run)
    executor.progress("Counting the rows")
    selection = Selection(stored, roles, label, options).with_last_time(run)
    dominant = find_dominant(selection, run)
    selection = replace(selection, usual_weight=dominant.usual_weight)
    keys = write_keys(selection, compared, candidates, folder, run)
    if keys.unweighted:
        raise InputError(
            f"--weight: `{column_with(roles, 'weight')}` is 0 or negative in {count(keys.unweighted, 'row')}. "
            "Each row must stand for someone."
        )
    sizes = int(keys.sizes[0]), int(keys.sizes[1])
    executor.progress("Counting equal rows")
    with counting.database_of(keys.files, budget.engine_bytes, executor.cores) as database:
        repeats, after_churn = counting.count_repeats(database), None
        if options.group is not None and column_with(roles, "time"):
            after_churn = counting.count_rows_after_churn(
                database, customer_key(0), options.horizon is not None
            )
        start = None if options.time is None else counting.holdout_start(database, sum(sizes))
        executor.progress("Drawing a sample")
        places = [0] if options.group is not None else repeating(database, candidates, budget.sample_rows)
        draw = draw_sample(
            database,
            candidates,
            places,
            sizes,
            [*dominant.positions, *extreme_rows(preview, keys.far)],
            budget.sample_rows,
            options.seed,
            split_by_customer=options.group is not None and options.time is None,
        )

    sample = stored.take(draw.keys["position"].to_numpy(), run)
    left_out = dict(Counter(sample.origin.left_out) + keys.left_out)
    sample = replace(sample, origin=replace(sample.origin, left_out=left_out))
    inputs = open_input(sample, replace(options, positive=label.positive), None, trains, selection.until)
    # The sample has more rows than the preview, and may show that another column is an identifier.
    if (judged := _compared(inputs.features, roles, kept)) != compared:
        keys = write_keys(selection, judged, candidates, folder, run)
        with counting.database_of(keys.files, budget.engine_bytes, executor.cores) as database:
            repeats = counting.count_repeats(database)

    by_class = _class_weights(sizes, options.base_rate)
    weight = np.array(by_class)[inputs.y] / draw.keys["chance"].to_numpy()
    if (column := inputs.column("weight")) is not None:
        weight *= sample.frame[column].to_numpy()
    totals = np.multiply(keys.weights, by_class)
    whole = WholeTable(
        stored=stored,
        run=run,
        keys=keys.files,
        draw=draw,
        class_sizes=sizes,
        class_weights=by_class,
        base_rate=float(totals[1] / totals.sum()),
        missing=keys.missing,
        repeats=repeats if judged else None,
        after_churn=after_churn,
        holdout_start=start,
        memory=budget.bytes,
        holdout_rows=max(budget.sample_rows // 2, _FEWEST_HOLDOUT_ROWS),
    )
    label = replace(label, y=inputs.y, known=inputs.label.known)
    unscored = int(keys.unscored[0]), int(keys.unscored[1])
    return replace(inputs, options=options, label=label, weight=weight, unscored=unscored, whole=whole)


def _compared(features: Features, roles: Mapping[str, Role], kept: Collection[str]) -> list[str]:
    """The columns in which equal rows are equal, as in `plan_holdout`. What is constant here may vary elsewhere."""
    unusable = {name for name, why in left_out_columns(features).items() if why.role != "constant"}
    time = column_with(roles, "time")
    return [*features.without(unusable - set(kept)).names, *([time] if time else [])]


def _customer_candidates(features: Features, roles: Mapping[str, Role]) -> list[str]:
    """The group, or else the columns that may name a customer, the likeliest first."""
    if (group := column_with(roles, "group")) is not None:
        return [group]
    identifiers = {name for name, why in left_out_columns(features).items() if why.role == "identifier"}
    dropped = (name for name, role in roles.items() if role == "dropped")
    names = [
        name
        for name in (*features.names, *dropped)
        if name in identifiers or named_as_customer(name) or named_as_id(name)
    ]
    names.sort(
        key=lambda name: (named_as_customer(name), named_as_id(name), named_as_key(name)), reverse=True
    )
    return names[:_MOST_CANDIDATES]


def _class_weights(sizes: tuple[int, int], base_rate: float | None) -> tuple[float, float]:
    """The weights of `programme.population_weights`, from the sizes of the whole table's classes."""
    if base_rate is None:
        return 1.0, 1.0
    negative, positive = (1 - base_rate) / sizes[0], base_rate / sizes[1]
    return negative / min(negative, positive), positive / min(negative, positive)
