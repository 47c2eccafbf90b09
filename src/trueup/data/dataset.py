"""The one way to open a labelled table, so that every command types its columns alike."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from trueup.data.features import Features
from trueup.data.label import Label, encode_label
from trueup.data.roles import codes_as_categories
from trueup.data.table import Table
from trueup.errors import InputError
from trueup.results.audit import Role
from trueup.stats.arrays import Labels

# Two rows for the holdout, and enough left for five folds that each train on six, as SMOTE needs.
FEWEST_OF_A_CLASS = 10


@dataclass(frozen=True)
class Dataset:
    """A table in which every row has a label. `roles` are those that the user gave; other columns are `features`."""

    table: Table
    target: str
    label: Label
    roles: Mapping[str, Role]
    features: Features

    @property
    def y(self) -> Labels:
        return self.label.y

    def column(self, role: Role) -> str | None:
        """The column that has this role, if any has."""
        return column_with(self.roles, role)


def find_roles(table: Table, asked: Iterable[tuple[str | None, Role]]) -> dict[str, Role]:
    """Match the names that the user typed to the table's columns. A name of None is passed over."""
    roles: dict[str, Role] = {}
    for name, role in asked:
        if name is not None:
            column = table.find(name, flag_of(role))
            earlier = roles.setdefault(column, role)
            # A group or a time is no feature anyway, so dropping it too is harmless.
            if earlier != role and (role != "dropped" or earlier == "target"):
                raise InputError(f"`{column}` is given to both {flag_of(earlier)} and {flag_of(role)}.")
    return roles


def column_with(roles: Mapping[str, Role], role: Role) -> str | None:
    return next((name for name, own in roles.items() if own == role), None)


def flag_of(role: Role) -> str:
    """The flag that gives a column this role."""
    return "--drop" if role == "dropped" else f"--{role}"


def open_dataset(
    table: Table,
    roles: Mapping[str, Role],
    positive: str | None,
    *,
    amounts: Collection[str] = (),
    select_rows: Callable[[Table], Table] = lambda table: table,
) -> Dataset:
    """Encode the label, leave out the rows that have none, and type the features.

    `roles` comes from `find_roles`, and holds the target. Columns in `amounts` are used in costs, so they stay numbers
    whatever their names. `select_rows` may leave out more rows, with `Table.keep`.
    """
    target = column_with(roles, "target")
    assert target is not None
    read, whole = table.position, encode_label(table, target, positive)
    table = select_rows(table.keep(whole.known, f"blank `{target}`"))
    y = whole.y if len(table) == len(read) else whole.y[np.searchsorted(read, table.position)]
    table = codes_as_categories(table, table.types.keys() - roles.keys() - set(amounts))
    features = Features.of(table, (name for name in table.types if name not in roles))
    return Dataset(table, target, replace(whole, y=y, known=np.ones(len(y), dtype=bool)), roles, features)
