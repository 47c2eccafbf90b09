"""Searches the columns that `readout` has for signs that the arms are not alike, and for groups that were harmed."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from trueup.checks.readout.facts import ColumnSearch
from trueup.commands.readout.joining import Joined
from trueup.commands.readout.list_columns import AFTER_THE_DRAW, BEFORE_THE_DRAW
from trueup.data.customers import customer_keys
from trueup.data.encoding import learn_encoding
from trueup.data.features import Features
from trueup.data.privacy import Gate
from trueup.data.roles import codes_as_categories, left_out_columns
from trueup.data.table import fold_name
from trueup.search.balance import Imbalance, imbalances
from trueup.search.effect_groups import EffectGroup, find_groups, groups_tried
from trueup.search.sampling import sample_rows
from trueup.search.subgroups import Subgroups, subgroups_of
from trueup.stats.arrays import Labels, Mask
from trueup.stats.uplift import Trial

_LEARNING_ROWS = 200_000
_CONTACTED, _NOT_COMPARED = 1, 2


def usable_columns(
    listed: Joined, outcomes: Joined, customers: Joined | None, target: str, contacted: Mask, rows: Mask
) -> tuple[list[Subgroups], ColumnSearch]:
    """The columns to search among these `rows`, and what the checks need to know of them.

    The columns of the `customers` were known before the campaign. Without that table, those of the list and of the
    outcomes are used, unless the arms differ in them: the campaign may have changed such a column.
    """
    left_out = {fold_name(name) for name in (target, *AFTER_THE_DRAW)}
    columns: list[Subgroups] = []
    for source in (listed, outcomes) if customers is None else (customers, listed):
        names = [name for name in source.table.types if fold_name(name) not in left_out]
        if source is listed and customers is not None:
            names = [name for name in names if name in BEFORE_THE_DRAW]
        columns += _subgroups(source, names, rows)
        left_out |= set(map(fold_name, names))

    own = {name for name in BEFORE_THE_DRAW if name in listed.table.types}
    unconfirmed = {each.column for each in columns if customers is None} - own
    earlier = [each for each in columns if each.column not in unconfirmed]
    others = [each for each in columns if each.column in unconfirmed]
    changed = _differences(others, contacted, rows & (outcomes.rows >= 0))
    columns = [each for each in columns if each.column not in {found.column for found in changed}]
    return columns, ColumnSearch(
        columns=tuple(each.column for each in columns),
        of_customers=customers is not None,
        unconfirmed=frozenset(unconfirmed),
        groups_tried=sum(groups_tried(columns)),
        imbalances=_differences(earlier, contacted, rows),
        changed=changed,
    )


def _differences(columns: list[Subgroups], contacted: Mask, rows: Mask) -> tuple[Imbalance, ...]:
    share = contacted[rows].mean()
    chance = np.where(contacted, share, 1 - share)
    trial = Trial.of(np.zeros(len(rows), np.int8), contacted.astype(np.intp), chance)
    return tuple(imbalances(columns, trial, np.flatnonzero(rows)))


def _subgroups(source: Joined, names: Collection[str], rows: Mask) -> list[Subgroups]:
    """The groups of these columns, apart from identifiers and constants. No value of a few customers is named."""
    table = codes_as_categories(source.table, [name for name in names if name not in source.key])
    whole = Features.of(table, (name for name in names if name not in source.key))
    if not whole.names:
        return []
    sample = sample_rows(np.flatnonzero(rows & (source.rows >= 0)), _LEARNING_ROWS, 0)
    whole = whole.without(left_out_columns(whole, source.rows[sample]))
    gate = Gate(table, customer_keys(table))
    withheld = {(column.name, level) for column in whole.categories for level in gate.withheld_levels(column)}
    features = whole[source.rows]
    return subgroups_of(features, learn_encoding(features[sample], "dense", withheld=withheld), sample)


def harmed_groups(
    columns: list[Subgroups], y: Labels, contacted: Mask, offers: Mapping[str | None, Mask], named: Mask
) -> Iterator[tuple[str | None, EffectGroup]]:
    """The groups that each of the `offers` harmed, whose masks mark the rows to compare. None stands for all offers.

    The rows that are already `named` as harmed are not searched again.
    """
    for offer, rows in offers.items():
        trial = Trial.of(y, np.where(rows, contacted, _NOT_COMPARED).astype(np.intp))
        for group in find_groups(columns, trial, np.flatnonzero(~named), _CONTACTED, len(offers), True):
            yield offer, group
            if offer is None:
                named = named | group.members
