"""What a score relies on: remove the column that the model uses most, refit, and repeat.

Leaks stand in for each other, so removing one at a time from the full table shows nothing. Removing them in turn does.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from trueup.results.audit import DependenceStep
from trueup.search.ablation import AblationRunner, mean_auc
from trueup.search.similarity import Similarity

STAGE = "Measuring what the score relies on"


@dataclass(frozen=True)
class DependenceThresholds:
    """What decides that a column is removed. Shares are of the model's total gain, the loss that its splits remove."""

    # A column dominates the model from this share, counted with the columns that carry the same information.
    dominant_share: float = 0.35
    # Among few columns, it must also hold this many times an equal share.
    dominant_lead: float = 2
    # In the model that has no suspect left, a column with this share is asked about even if it never dominates.
    important_share: float = 0.1
    # Below this AUC, the columns that are left hold too little signal for their shares to mean anything.
    least_auc: float = 0.55
    most_steps: int = 12


THRESHOLDS = DependenceThresholds()

Removal = tuple[str, ...]


class Dependence:
    """Finds the order in which to remove `columns`. Each Removal is a column and those with the same information."""

    def __init__(
        self, runner: AblationRunner, similarity: Similarity, columns: Sequence[str], stage: str = STAGE
    ) -> None:
        self._runner, self._similarity, self._columns, self._stage = runner, similarity, tuple(columns), stage

    def dominant(self, most: int) -> list[Removal]:
        """At most `most` removals, for as long as a column dominates."""
        return self._extend([], (), most)

    def most_used(self) -> Iterator[Removal]:
        """One removal after another of the most used column, whether it dominates or not."""
        removals: list[Removal] = []
        while left := self._left(removals):
            removals.append(self._with_similar(self._by_gain(removals, left)[0], left))
            yield removals[-1]

    def to_confirm(self, suspects: Collection[str]) -> list[Removal]:
        """The removals that the user must answer for: the `suspects`, and then what the rest of the score relies on.

        Those after the suspects are the same as for the table without them, so dropping them raises no new question.
        """
        removals = self._group(self._by_gain([], suspects))
        if len(removals) > (most := THRESHOLDS.most_steps // 2):
            removals = [*removals[: most - 1], tuple(name for each in removals[most - 1 :] for name in each)]
        shares = self._runner.gain_shares(self._left(removals))
        ranked = self._by_gain(removals, shares)
        important = ranked[:1] + [name for name in ranked[1:] if shares[name] >= THRESHOLDS.important_share]
        return self._extend(removals, important, THRESHOLDS.most_steps)

    def measure(self, removals: Sequence[Removal], confirmed: Collection[str] = ()) -> list[DependenceStep]:
        """The AUC after each removal and all earlier ones. The `confirmed` columns stay in."""
        open_ = [left for each in removals if (left := tuple(name for name in each if name not in confirmed))]
        runs = self._runner.run([self._left(open_[: step + 1]) for step in range(len(open_))], self._stage)
        return [DependenceStep(each, mean_auc(run)) for each, run in zip(open_, runs, strict=True)]

    def _extend(self, removals: list[Removal], wanted: Collection[str], most: int) -> list[Removal]:
        """Go on removing what dominates, or else the most used of the `wanted` columns."""
        while len(removals) < most and (left := self._left(removals)):
            shares = self._runner.gain_shares(left)
            top = self._with_similar(self._by_gain(removals, left)[0], left)
            least = max(THRESHOLDS.dominant_share, THRESHOLDS.dominant_lead / len(left))
            if sum(shares[name] for name in top) >= least and self._has_signal(left):
                removals = [*removals, top]
            elif rest := self._by_gain(removals, wanted):
                removals = [*removals, self._with_similar(rest[0], left)]
            else:
                break
        return removals

    def _has_signal(self, columns: Iterable[str]) -> bool:
        return mean_auc(self._runner.run([columns], self._stage)[0]) >= THRESHOLDS.least_auc

    def _left(self, removals: Iterable[Removal]) -> list[str]:
        gone = {name for each in removals for name in each}
        return [name for name in self._columns if name not in gone]

    def _by_gain(self, removals: Sequence[Removal], names: Collection[str]) -> list[str]:
        """Those of `names` that are left after the removals, the most used first."""
        left = self._left(removals)
        wanted = [name for name in left if name in names]
        shares = self._runner.gain_shares(left) if len(wanted) > 1 else {}
        return sorted(wanted, key=lambda name: -shares.get(name, 0.0))

    def _with_similar(self, name: str, among: Iterable[str]) -> Removal:
        return (name, *self._similarity.same_information(name, among))

    def _group(self, names: list[str]) -> list[Removal]:
        """The names in their order, each with the later ones that carry the same information."""
        removals = []
        while names:
            removals.append(self._with_similar(names[0], names))
            names = [name for name in names if name not in removals[-1]]
        return removals
