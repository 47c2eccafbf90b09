"""Measure the model in the groups that `--by` and `--protected` name, and search for groups where it is weak."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np
from msgspec.structs import replace

from trueup.checks.facts import ModelFacts, SegmentFacts
from trueup.checks.gate import gate_of
from trueup.commands.audit.grouping_columns import MOST_GROUPS, grouping_feature
from trueup.decision.prices import cost_columns
from trueup.results.segments import GroupDifference, ProtectedColumn, Segment
from trueup.search.ablation import MOST_ROWS
from trueup.search.cuts import FEWEST_ROWS, Cut, cut
from trueup.search.group_figures import Listed, less, segment
from trueup.search.proxies import find_proxies
from trueup.search.sampling import sample_rows
from trueup.search.segments import THRESHOLDS, find_weak_groups
from trueup.search.weakness import WEAKNESSES, Reference
from trueup.stats.arrays import Index, Mask
from trueup.stats.intervals import z_for

_ASKED_RANGES = 5
# No more levels than this can each have the least share that the search tries.
_SEARCHED_RANGES, _SEARCHED_LEVELS = 10, round(1 / THRESHOLDS.least_share)
# The search reads at most this many cells of the table, but at least this many rows.
_MOST_CELLS, _LEAST_ROWS = 2_000_000, 15_000
_MOST_PROXY_GROUPS = 5


def segments_of(facts: ModelFacts) -> SegmentFacts:
    """Measure every group on the out-of-fold rows of the first repeat. The holdout plays no part."""
    groups = _Groups(facts)
    inputs = facts.table.inputs
    asked = [each for name in inputs.by for each in groups.of_column(name, "by")]
    protected = tuple(groups.protected(name) for name in groups.protected_columns)
    if not facts.has_lift:
        return SegmentFacts(tuple(each for each, _ in asked), protected, 0)
    tested = groups.tested(asked)
    known = [each.columns + each.values for each in tested if each.weaknesses]
    found, tried = groups.searched()
    new = (each for each in found if each.columns + each.values not in known)
    return SegmentFacts((*new, *tested), protected, tried + len(asked))


class _Groups:
    """The out-of-fold rows, and a sample of them that is cut into cells for the searches."""

    def __init__(self, facts: ModelFacts) -> None:
        self.table, self.seed = facts.table, facts.table.inputs.options.seed
        self.listed = Listed.of(facts.chosen, facts.baseline, facts.folds.clusters)
        self.position, self.gate = self.listed.scored.position, gate_of(facts.table)
        self.protected_columns = [
            name for name, role in self.table.inputs.roles.items() if role == "protected"
        ]

    @cached_property
    def sample(self) -> Mask:
        most = min(max(_MOST_CELLS // max(len(self.table.columns), 1), _LEAST_ROWS), 2 * MOST_ROWS)
        taken = np.zeros(len(self.listed), dtype=bool)
        taken[sample_rows(np.arange(len(taken)), most, self.seed, self.listed.customer)] = True
        return taken

    @cached_property
    def cuts(self) -> dict[str, Cut]:
        """Every feature and every named column, since any of them may explain why a group's AUC is low."""
        inputs, rows = self.table.inputs, self.position[self.sample]
        named = dict.fromkeys((*inputs.by, *self.protected_columns))
        asked = (grouping_feature(inputs.table, name) for name in named if name not in self.table.columns)
        return {
            each.name: cut(each, rows, self.gate, _SEARCHED_RANGES, _SEARCHED_LEVELS)
            for each in (*self.table.features.only(self.table.columns), *asked)
        }

    @cached_property
    def cells(self) -> dict[str, Index]:
        rows = self.position[self.sample]
        return {name: each.cells(rows) for name, each in self.cuts.items()}

    @cached_property
    def reference(self) -> Reference:
        return Reference.of(self.listed[self.sample], self.cells.values())

    def of_column(self, name: str, source: Literal["by", "protected"]) -> Iterator[tuple[Segment, Mask]]:
        """The column's groups that are large enough to be shown, each with its rows."""
        feature = grouping_feature(self.table.inputs.table, name)
        own = cut(feature, self.position, self.gate, _ASKED_RANGES, MOST_GROUPS)
        cells = own.cells(self.position)
        for condition in own.each_cell():
            if self._can_show(rows := condition.holds(cells)):
                yield segment(self.listed, rows, [condition], source), rows

    def tested(self, asked: list[tuple[Segment, Mask]]) -> list[Segment]:
        """The groups with their weaknesses. The user chose them, so all rows serve for the test."""
        needed = z_for(len(WEAKNESSES) * len(asked), THRESHOLDS.level)
        return [self._with_weaknesses(each, rows, needed) for each, rows in asked]

    def searched(self) -> tuple[list[Segment], int]:
        """The weak groups that the search confirms, and how many groups it tried."""
        # A column that may leak would define groups by their outcome.
        cuts = [self.cuts[name] for name in (*self.table.unsuspected, *self.protected_columns)]
        search = find_weak_groups(self.reference, cuts, self.cells, self.seed)
        found = []
        for group in search.found:
            held = [each.holds(self.cuts[each.column].cells(self.position)) for each in group.conditions]
            if self._can_show(rows := np.asarray(np.all(held, axis=0))):
                measured = segment(self.listed, rows, group.conditions, "search")
                # A further weakness of a group that was found by searching must survive the whole search's correction.
                others = self._with_weaknesses(measured, rows, z_for(search.tried, THRESHOLDS.level))
                both = tuple(each for each in WEAKNESSES if each in (group.weakness, *others.weaknesses))
                found.append(replace(others, weaknesses=both))
        return found, search.tried

    def protected(self, name: str) -> ProtectedColumn:
        groups = list(self.of_column(name, "protected"))
        by_size = sorted(groups, key=lambda each: -each[0].share)
        largest = by_size[0][0] if groups else None
        # Two groups are each other's rest.
        sought = by_size[-1:] if len(groups) == 2 else by_size[:_MOST_PROXY_GROUPS]
        features = self.table.features.only(self.table.columns)[self.position[self.sample]]
        cells = {name: self.cells[name] for name in features.names}
        members = {each.values[0]: own[self.sample] for each, own in sought}
        proxies, joint = find_proxies(features, cells, members, self.listed.customer[self.sample], self.seed)
        return ProtectedColumn(
            column=name,
            groups=tuple(each for each, _ in groups),
            reference=None if largest is None else largest.values[0],
            differences=tuple(
                GroupDifference(
                    each.values[0],
                    less(each.contacted, largest.contacted),
                    less(each.caught, largest.caught),
                    less(each.miscalibration, largest.miscalibration),
                )
                for each, _ in groups
                if largest is not None and each is not largest
            ),
            proxies=proxies,
            joint_roc_auc=joint,
            in_costs=name in cost_columns(self.table.inputs.options, self.table.inputs.table),
        )

    def _with_weaknesses(self, group: Segment, rows: Mask, z: float) -> Segment:
        own = rows[self.sample]
        found = {each: self.reference.shortfall(each, own) for each in WEAKNESSES}
        return replace(
            group,
            weaknesses=tuple(each for each, shortfall in found.items() if shortfall and shortfall.is_real(z)),
            expected_roc_auc=None if found["ranking"] is None else self.reference.expected_auc(own),
        )

    def _can_show(self, rows: Mask) -> bool:
        shared = self.gate.shared(rows.astype(np.intp), 2, self.position)
        return bool(rows.sum() >= FEWEST_ROWS and shared[1])
