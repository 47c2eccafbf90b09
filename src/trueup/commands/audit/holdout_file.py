"""Read the user's own test set, which `--test` makes the holdout, and refuse one that cannot serve."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import polars as pl

from trueup.checks.facts import AuditInput
from trueup.data.alike import SecondTable, read_alike
from trueup.data.dataset import flag_of
from trueup.data.table import Table, match_names
from trueup.errors import InputError
from trueup.options.audit import AuditOptions
from trueup.results.audit import Role
from trueup.text import flag, named, suggestion


@contextmanager
def about_the_test_set() -> Iterator[None]:
    """Make every refusal in the block say that it is about the test set."""
    try:
        yield
    except InputError as error:
        raise InputError(f"--test: {error}") from None


def own_type(roles: Mapping[str, Role]) -> list[str]:
    """The columns that only say yes or no about a row, and so may be spelt and typed differently in the test set."""
    return [name for name, role in roles.items() if role in ("target", "treated")]


def read_test_set(
    source: object,
    training: Table,
    roles: Mapping[str, Role],
    priced: Mapping[str, str],
    options: AuditOptions,
) -> SecondTable:
    """Read the test set as the training table was read. It must have every column that a flag or a cost needs."""
    with about_the_test_set():
        test = read_alike(source, training, options, own_type(roles))
        name = test.table.origin.name
        if test.table.origin.sha256 == training.origin.sha256:
            raise InputError(
                f"{name} has the same contents as the training table, so it cannot test a model. Pass other rows, "
                "or leave out `--test` to hold out a fifth of the table."
            )
        needed = {
            **priced,
            **{each: flag_of(role) for each, role in roles.items() if role not in ("dropped", "protected")},
        }
        for column, needed_by in needed.items():
            if column not in test.unusable:
                continue
            hint = suggestion(column, test.extra)
            if roles.get(column) == "target":
                raise InputError(
                    f"In {name}, `{column}` {test.unusable[column]}, and a holdout needs the outcomes.{hint} "
                    "To rank rows that have no outcome yet, audit without `--test`, and give them to `trueup score`."
                )
            raise InputError(
                f"In {name}, `{column}` {test.unusable[column]}, and {needed_by} needs it.{hint}"
            )
    return test


def require_columns(inputs: AuditInput, columns: Iterable[str]) -> None:
    """Raise InputError if there is a test set, and it lacks any of the model's `columns`."""
    test = inputs.test
    if test is None or not (lacking := [name for name in columns if name in test.unusable]):
        return
    first = lacking[0]
    others = f" The model cannot use {named(lacking[1:])} there either." if lacking[1:] else ""
    raise InputError(
        f"--test: In {test.origin.name}, `{first}` {test.unusable[first]}, and the model uses it."
        f"{suggestion(first, test.extra)}{others} Correct the test set, or leave the column out with "
        f"{flag('drop', first)}."
    )


def stacked_frames(source: Any, test: Any) -> object:
    """The user's two frames as one, for an estimator that takes raw columns. None unless both are of one library."""
    if not hasattr(source, "columns") or type(source) is not type(test):
        return None
    names = {str(name): name for name in source.columns}
    theirs = {str(name): name for name in test.columns}
    renamed = {theirs[own]: names[name] for name, own in match_names(names, theirs).items() if own in theirs}
    if isinstance(source, pl.DataFrame):
        cells = test.select(list(renamed)).rename(renamed)
        return pl.concat(
            [source, cells.cast({name: source.schema[name] for name in cells.columns}, strict=False)],
            how="diagonal",
        )
    import pandas

    both = pandas.concat([source, test[list(renamed)].rename(columns=renamed)], ignore_index=True)
    return both.astype({name: "category" for name, kind in source.dtypes.items() if kind == "category"})
