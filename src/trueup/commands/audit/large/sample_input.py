"""Count a table that does not fit in memory on disk, and draw the weighted sample that is audited in its place."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from trueup.checks.facts import AuditInput
from trueup.checks.whole_table import UsableRows, WholeTable
from trueup.commands.audit.inputs import asked_roles, open_input
from trueup.commands.audit.large import counting, customers, extremes
from trueup.commands.audit.large.dominant import find_dominant
from trueup.commands.audit.large.keys import write_keys
from trueup.commands.audit.large.sampling import draw_sample, repeating
from trueup.commands.audit.large.selection import Selection
from trueup.data.budget import Budget
from trueup.data.dataset import column_with, find_roles, open_dataset
from trueup.data.features import Features
from trueup.data.label import encode_label
from trueup.data.preview import read_preview
from trueup.data.reading.source import Source
from trueup.data.roles import left_out_columns
from trueup.data.stored import store_table
from trueup.decision.prices import cost_columns
from trueup.errors import InputError
from trueup.options.audit import AuditOptions
from trueup.parallel.executor import Executor
from trueup.results.audit import Role
from trueup.text import count

_FEWEST_HOLDOUT_ROWS = 50_000


def open_sample(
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
    compared = _compared(features, roles, kept)
    identifiers = {name for name, why in left_out_columns(features).items() if why.role == "identifier"}
    candidates = named = customers.named_candidates(features, roles, identifiers, options.group_pattern)
    if options.group is None:
        candidates = [*named, *customers.other_candidates(features, identifiers, named)]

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
        repeats = counting.count_repeats(database)
        start = None if options.time is None else counting.holdout_start(database, sum(sizes))
        executor.progress("Drawing a sample")
        places, groups = [0], []
        if options.group is None:
            places = repeating(database, candidates, budget.sample_rows)
            features_only = [place for place in places if candidates[place].column in features.names]
            groups = customers.groups_among(database, candidates, features_only, identifiers, stored, run)
            places = [*groups, *(place for place in places if place < len(named) and place not in groups)]
        certain = [
            *dominant.positions,
            *extremes.extreme_rows(preview, keys.far),
            *extremes.rare_blanks(keys.first_blanks, keys.missing, budget.sample_rows / sum(sizes)),
            *extremes.rare_variations(preview, features.names),
        ]
        draw = draw_sample(
            database,
            candidates,
            places,
            [candidates[place] for place in groups],
            sizes,
            certain,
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
        usable=UsableRows(stored, keys.files),
        run=run,
        compared=judged,
        draw=draw,
        class_sizes=sizes,
        class_weights=by_class,
        base_rate=float(totals[1] / totals.sum()),
        missing=keys.missing,
        repeats=repeats if judged else None,
        holdout_start=start,
        memory=budget.bytes,
        holdout_rows=max(budget.sample_rows // 2, _FEWEST_HOLDOUT_ROWS),
        spare_bytes=budget.spare_bytes,
    )
    label = replace(label, y=inputs.y, known=inputs.label.known)
    unscored = int(keys.unscored[0]), int(keys.unscored[1])
    return replace(inputs, options=options, label=label, weight=weight, unscored=unscored, whole=whole)


def _compared(features: Features, roles: Mapping[str, Role], kept: Collection[str]) -> list[str]:
    """The columns in which equal rows are equal, as in `plan_holdout`. What is constant here may vary elsewhere."""
    unusable = {name for name, why in left_out_columns(features).items() if why.role != "constant"}
    time = column_with(roles, "time")
    return [*features.without(unusable - set(kept)).names, *([time] if time else [])]


def _class_weights(sizes: tuple[int, int], base_rate: float | None) -> tuple[float, float]:
    """The weights of `programme.population_weights`, from the sizes of the whole table's classes."""
    if base_rate is None:
        return 1.0, 1.0
    negative, positive = (1 - base_rate) / sizes[0], base_rate / sizes[1]
    return negative / min(negative, positive), positive / min(negative, positive)
