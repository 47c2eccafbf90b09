"""The columns that `--by` and `--protected` name, and the refusal of one that cannot form groups."""

from collections.abc import Iterable

from trueup.data.features import Feature, Features
from trueup.data.roles import codes_as_categories, left_out_columns
from trueup.data.table import Table
from trueup.errors import InputError
from trueup.text import count

MOST_GROUPS = 100


def grouping_feature(table: Table, name: str) -> Feature:
    """The column as a feature. One that holds codes, such as `store_id`, is a category even if it is no feature."""
    return Features.of(codes_as_categories(table, [name]), [name]).columns[name]


def require_groups(table: Table, names: Iterable[str], flag: str, target: str) -> None:
    """Raise InputError if one of these columns is the target, or has too many levels."""
    for name in (table.find(each, flag) for each in names):
        if name == target:
            raise InputError(f"{flag}: `{name}` is the outcome, and a group needs both of its values.")
        features = Features({name: grouping_feature(table, name)}, len(table))
        levels = table.frame[name].drop_nulls().n_unique()
        if levels > MOST_GROUPS and (features.categories or left_out_columns(features)):
            raise InputError(
                f"{flag}: `{name}` has {count(levels, 'different value')}, and at most {MOST_GROUPS} groups can be "
                "compared. Name a column with fewer values, or make one that joins them into larger groups."
            )
