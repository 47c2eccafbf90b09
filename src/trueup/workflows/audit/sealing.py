"""Step 1: decide what must stay together, and seal a fifth of the rows."""

from dataclasses import dataclass

import numpy as np

from trueup.crossfit.executor import Executor
from trueup.crossfit.loop import Split
from trueup.crossfit.splits import Forward, Scheme, Shuffled
from trueup.data.features import Features, Number
from trueup.data.periods import ROW_ORDER
from trueup.data.roles import left_out_columns
from trueup.errors import InputError
from trueup.search.copies import Agreement, Repeats, count_repeats, equal_by_chance, label_agreement
from trueup.search.groups import joined
from trueup.search.leaks import screen
from trueup.stats.arrays import Index
from trueup.workflows.audit.case import Case

# Keeping this few equal rows together cannot bias a score, so they are kept together whatever they are.
_HARMLESS_SHARE = 0.02


@dataclass(frozen=True)
class Sealing:
    """The development rows (`split.train`), the sealed rows (`split.test`), and how further splits are made.

    `are_copies` is None where it could not be told. `together` groups equal rows, where they are kept together.
    """

    scheme: Scheme
    split: Split
    repeats: Repeats | None
    agreement: Agreement | None
    are_copies: bool | None
    together: Index | None

    def clusters(self, case: Case) -> Index | None:
        """Rows that are not independent: one group's, and copies."""
        return joined(case.groups, self.together if self.are_copies else None)


def seal(case: Case, executor: Executor) -> Sealing:
    executor.progress("Looking for repeated rows")
    compared = case.features.without(left_out_columns(case.features).keys() - case.kept)
    if case.clock is not None and case.clock.name != ROW_ORDER:
        compared = compared.replacing(Number(case.clock.name, case.clock.times))
    repeats = count_repeats(compared, case.y) if compared.names else None
    agreement, are_copies, together = None, None, None
    if repeats is not None and repeats.same_features:
        agreement, are_copies, together = _judge_repeats(case, compared, repeats, executor)
    if case.clock is not None:
        # Equal rows have one time, and so stay together. In file order they need not, but nor would they in use.
        scheme: Scheme = Forward(case.clock.times, case.closes, joined(case.groups, together))
        together = None if case.column("time") is None else together
    else:
        scheme = Shuffled(joined(case.groups, together))
    return Sealing(scheme, _split(case, scheme), repeats, agreement, are_copies, together)


def _judge_repeats(
    case: Case, compared: Features, repeats: Repeats, executor: Executor
) -> tuple[Agreement | None, bool | None, Index | None]:
    """How well equal rows' labels agree, whether that makes them copies, and the groups to keep together."""
    seed, agreement = case.options.seed, None
    if case.trains:
        # Rows that are equal in a leaking column have one label whatever they are, so leaks are set aside.
        suspects = screen(compared, case.y, np.arange(len(case.y)), seed, pairs=False).suspects
        leaks = [each.column for each in suspects if each.certain or each.sign in ("strong", "one-sided")]
        if 0 < len(leaks) < len(compared.names):
            compared = compared.without(leaks)
            repeats = count_repeats(compared, case.y)
    are_copies = False if equal_by_chance(compared, repeats, seed) else None
    if are_copies is None and case.trains:
        agreement = label_agreement(compared, case.y, repeats, seed, executor)
        are_copies = None if agreement is None else agreement.copies
    few = repeats.same_features <= _HARMLESS_SHARE * len(case.y)
    return agreement, are_copies, repeats.first if few or are_copies is not False else None


def _split(case: Case, scheme: Scheme) -> Split:
    try:
        return scheme.seal(case.y, case.options.seed)
    except InputError:
        # The data checks choose nothing, so a table too small to split is checked whole.
        if not case.options.data_only:
            raise
        return Split(np.arange(len(case.y)), np.zeros(0, dtype=np.intp))
