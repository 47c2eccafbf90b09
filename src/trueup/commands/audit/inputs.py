"""Read the table of an audit, give its columns their roles, and leave out the rows that cannot be used."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from trueup.checks.facts import AuditInput, HoldoutTable
from trueup.commands.audit import programme
from trueup.commands.audit.grouping_columns import require_groups
from trueup.commands.audit.holdout_file import about_the_test_set, own_type, read_test_set
from trueup.data.alike import SecondTable, stacked
from trueup.data.dataset import FEWEST_OF_A_CLASS, Dataset, column_with, find_roles, flag_of, open_dataset
from trueup.data.features import Category, Features, feature_of
from trueup.data.label import match_label
from trueup.data.periods import Clock
from trueup.data.reading import read_table
from trueup.data.running import each_part
from trueup.data.table import Table, with_text
from trueup.decision.prices import cost_columns
from trueup.errors import InputError
from trueup.explain.expectations import parse_expectation
from trueup.options.audit import AuditOptions
from trueup.options.shared import ROW_ORDER
from trueup.results.audit import Role
from trueup.search.groups import groups_of
from trueup.stats.arrays import Floats, Index
from trueup.stats.dominance import limit_dominant
from trueup.text import count

_LONG = 100_000


def open_input(
    source: object, options: AuditOptions, test: object = None, trains: bool = True, until: float = -np.inf
) -> AuditInput:
    """Open a file, a database query or a frame for an audit with these options, and any `test` set of the user's.

    `trains` says whether the audit will fit classifiers. For a sample, `until` is the last time of its table.
    """
    table = read_table(source, options, wanted=[options.target])
    roles = find_roles(table, asked_roles(options))
    table = table.with_text(name for name, role in roles.items() if role != "target")
    time = ROW_ORDER if options.time == ROW_ORDER else column_with(roles, "time")
    priced = cost_columns(options, table)
    second = None if test is None else read_test_set(test, table, roles, priced, options)
    with about_the_test_set():
        until = until if second is None else programme.last_time(second.table, time, options)
    dataset = open_dataset(
        table,
        roles,
        options.positive,
        amounts=priced,
        select_rows=lambda labelled: usable_rows(labelled, roles, time, options, until),
    )
    _check_sizes(dataset, options.data_only)
    for flag, names in (("--by", options.by), ("--protected", options.protected)):
        require_groups(dataset.table, names, flag, dataset.target)
    if dataset.target in priced:
        raise InputError(
            f"{priced[dataset.target]}: a cost cannot depend on the outcome `{dataset.target}`, which is not "
            "known in time."
        )
    weight = programme.population_weights(
        dataset.table, dataset.y, dataset.column("weight"), options.base_rate
    )
    inputs = _with_options(dataset, time, weight, options, trains)
    inputs = replace(inputs, unscored=_unscored(table, inputs, time, until))
    if second is None:
        return inputs
    until = programme.last_time(table, time, options)
    with about_the_test_set():
        return replace(inputs, test=_holdout_table(dataset, weight, second, time, until, options, trains))


def with_limited_weights(inputs: AuditInput, training: Index) -> AuditInput:
    """The input with any value of `--weight` lowered that would dominate the total. `dominant-rows` reports it."""
    if inputs.weight is None or inputs.column("weight") is None:
        return inputs
    test = inputs.test and replace(inputs.test, both=with_limited_weights(inputs.test.both, training))
    return replace(inputs, weight=limit_dominant(inputs.weight, training), test=test)


def _holdout_table(
    training: Dataset,
    weight: Floats | None,
    second: SecondTable,
    time: str | None,
    until: float,
    options: AuditOptions,
    trains: bool,
) -> HoldoutTable:
    """Label the test set as the training table is, leave out the same kinds of rows, and put it after that table."""
    read, target, roles = second.table, training.target, training.roles
    label = match_label(read, target, training.label)
    table = usable_rows(read.keep(label.known, f"blank `{target}`"), roles, time, options, until)
    y = label.y[np.searchsorted(read.position, table.position)]
    own_weight = programme.population_weights(table, y, training.column("weight"), options.base_rate)
    whole = stacked(training.table, table, own_type(roles))
    labels = np.concatenate([training.y, y])
    both = replace(
        training,
        table=whole,
        label=replace(training.label, y=labels, known=np.ones(len(labels), dtype=bool)),
        features=Features.of(whole, training.features.names),
    )
    weights = None if weight is None or own_weight is None else np.concatenate([weight, own_weight])
    rows = np.arange(len(training.y), len(labels))
    return HoldoutTable(
        _with_options(both, time, weights, options, trains), rows, table.origin, second.unusable, second.extra
    )


def _with_options(
    dataset: Dataset, time: str | None, weight: Floats | None, options: AuditOptions, trains: bool
) -> AuditInput:
    table, group = dataset.table, dataset.column("group")
    clock = None if time is None else Clock.of(table, time)
    return AuditInput(
        **vars(replace(dataset, table=_compact(dataset))),
        options=options,
        trains=trains,
        kept=_kept(dataset, options),
        by=tuple(dict.fromkeys(table.find(name, "--by") for name in options.by)),
        expectations=tuple(parse_expectation(text, table) for text in options.expect),
        groups=None
        if group is None
        else groups_of(feature_of(table.frame[group], table.types[group]), options.group_pattern),
        clock=clock,
        label_final_at=None if clock is None or options.horizon is None else clock.after(options.horizon),
        weight=weight,
        treated=table.origin.left_out.get(programme.CONTACTED, 0),
    )


def asked_roles(options: AuditOptions) -> list[tuple[str | None, Role]]:
    """Each column that an option names, with its role."""
    return [
        (options.target, "target"),
        *((name, "predictions") for name in options.predictions),
        (None if options.time == ROW_ORDER else options.time, "time"),
        (options.group, "group"),
        (options.weight, "weight"),
        (options.treated, "treated"),
        *((name, "protected") for name in options.protected),
        *((name, "dropped") for name in options.drop),
    ]


def usable_rows(
    table: Table, roles: Mapping[str, Role], time: str | None, options: AuditOptions, until: float
) -> Table:
    """The rows that have every value that the options need, a final outcome, and no contact by a campaign."""
    for name, role in roles.items():
        if role in ("time", "predictions", "weight"):
            table = _without_blanks(table, name, role)
    return programme.untreated(
        programme.with_final_labels(table, time, options, until), column_with(roles, "treated")
    )


def _unscored(read: Table, inputs: AuditInput, time: str | None, until: float) -> tuple[int, int]:
    """The negative and the positive rows that could have been used if they had every score."""
    if not any(read.frame[name].has_nulls() for name in inputs.score_columns):
        return 0, 0
    label = match_label(read, inputs.target, inputs.label)
    roles = {name: role for name, role in inputs.roles.items() if role != "predictions"}
    usable = usable_rows(read.keep(label.known, "no label"), roles, time, inputs.options, until)
    blank = np.any([usable.frame[name].is_null().to_numpy() for name in inputs.score_columns], axis=0)
    y = label.y[np.searchsorted(read.position, usable.position[blank])]
    return int((y == 0).sum()), int(y.sum())


def _kept(dataset: Dataset, options: AuditOptions) -> frozenset[str]:
    """The columns that `--keep` names."""
    kept = frozenset(dataset.table.find(name, "--keep") for name in options.keep)
    if clash := sorted(name for name in kept if dataset.roles.get(name, "predictions") != "predictions"):
        raise InputError(
            f"--keep: `{clash[0]}` cannot be a feature and also {flag_of(dataset.roles[clash[0]])}. "
            "Name it for only one of them. A config file may hold either."
        )
    return kept


def _compact(dataset: Dataset) -> Table:
    """The table, with the categories of a long one as codes. Its text would take more memory than its models."""
    table = dataset.table
    if len(table) < _LONG:
        return table.with_text(table.types)
    categories = (
        each
        for each in dataset.features.categories
        if table.types[each.name] == "category" and table.frame[each.name].dtype != pl.Enum(each.levels)
    )
    coded = each_part(Category.as_enum, categories, len(table))
    # The user's own model takes a frame's columns as they are, so the search for rare values in it needs those cells.
    original = (
        table.original if table.origin.name == "DataFrame" else with_text(table.original.clear(), table.types)
    )
    return replace(table, frame=table.frame.with_columns(coded), original=original)


def _without_blanks(table: Table, column: str, role: Role) -> Table:
    filled = table.frame[column].is_not_null().to_numpy()
    if not filled.any():
        raise InputError(f"{flag_of(role)}: `{column}` is blank in every row.")
    if role != "time" and table.types[column] != "number":
        example = table.frame[column].drop_nulls()[0]
        raise InputError(f"--{role}: `{column}` must hold numbers, but has values such as `{example}`.")
    return table.keep(filled, f"blank `{column}`")


def _check_sizes(dataset: Dataset, data_only: bool) -> None:
    label, target = dataset.label, dataset.target
    sizes = np.bincount(label.y, minlength=2)
    if not sizes.min():
        raise InputError(
            f"The target `{target}` has one class in the {count(len(label.y), 'row')} that can be used."
        )
    if sizes.min() < FEWEST_OF_A_CLASS and not data_only:
        kind, name = ("positive", label.positive) if sizes[1] <= sizes[0] else ("negative", label.negative)
        raise InputError(
            f"Too few {kind}s: `{target}` is `{name}` in {count(int(sizes.min()), 'row')}, and a holdout and five "
            f"folds need at least {FEWEST_OF_A_CLASS}. `--data-only` still checks the table."
        )
