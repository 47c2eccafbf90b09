"""Find the columns that leak the label: screen each by counting, and then measure the suspects with a model.

Nothing here depends on which columns the user has confirmed. So a rerun with the answers finds the same suspects.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from trueup.data.equality import distinct_rows
from trueup.data.features import Features, Number
from trueup.data.names import distinctive_words
from trueup.data.roles import LeftOut
from trueup.search import single_column
from trueup.search.ablation import AblationRunner, AucEffect, effect
from trueup.search.dependence import Dependence, Removal
from trueup.search.pairs import Gap, comparisons, gaps, gaps_from
from trueup.search.sampling import sample_rows
from trueup.search.similarity import Similarity
from trueup.search.single_column import SingleColumnScreen, Suspect
from trueup.stats.arrays import Index, Labels
from trueup.text import named, percent

_SCREEN_ROWS = 50_000
_STAGE = "Measuring suspected leaks"
MOST_MEASURED = 10


@dataclass(frozen=True)
class LeakThresholds:
    """What confirms a suspect. Its gain is the AUC that it adds, and a model's error is 1 minus its AUC."""

    # A suspect matters from this gain. Near an AUC of 1, half of it is enough if it removes this share of the error.
    gain: float = 0.02
    error_share: float = 0.25
    # A column with no sign of its own must remove this share of the error, and reach this AUC alone.
    dominant_error_share: float = 0.5
    dominant_auc: float = 0.8
    # Columns that are weak alone are suspects as a set if the model reaches this AUC, and they remove this share of
    # its error, add this much, and are at most this share of the columns.
    set_auc: float = 0.98
    set_error_share: float = 0.9
    set_gain: float = 0.05
    set_share: float = 1 / 3
    # If the other columns reach this AUC, values that mark one class are to be expected.
    easy_auc: float = 0.95
    # A pair must exceed the better of its columns by this AUC, unless it reaches the second figure.
    pair_lead: float = 0.08
    pair_auc: float = 0.98
    # More strong columns than this may be the sign of an easy problem. Without a model, they get only a note.
    most_strong: int = 5
    # With a model they are reported, unless they are most of the table and the median other column reaches this AUC.
    predictive_auc: float = 0.7


THRESHOLDS = LeakThresholds()


@dataclass(frozen=True)
class Screening:
    """The suspects, the certain ones first; each column's AUC alone; and how many derived columns were tried.

    `chance_auc` is the highest AUC that chance gives any of the columns. `siblings` mark the rarer class as a suspect
    does, but more weakly.
    """

    suspects: tuple[Suspect, ...]
    auc: dict[str, float]
    pairs_tried: int
    chance_auc: float = 1.0
    siblings: tuple[Suspect, ...] = ()

    @property
    def any_signal(self) -> bool:
        return any(auc > self.chance_auc for auc in self.auc.values())


@dataclass(frozen=True)
class Leak:
    """A confirmed suspect, and the model's AUC with and without it. The other leaks are out of both models."""

    suspect: Suspect
    effect: AucEffect | None


@dataclass(frozen=True)
class Leaks:
    """What the search found.

    Attributes:
        left_out: The columns that no model gets anyway, such as identifiers.
        kept: The columns that the user confirmed as known at prediction time.
        outside_model: Whether the scores came from a model that may or may not have used these columns.
        unjudged: The suspects that are so many that, with no model, they cannot be told from an easy problem.
    """

    screening: Screening
    leaks: tuple[Leak, ...]
    left_out: frozenset[str]
    kept: frozenset[str] = frozenset()
    outside_model: bool = False
    unjudged: tuple[Suspect, ...] = ()

    @property
    def certain(self) -> frozenset[str]:
        return frozenset(leak.suspect.column for leak in self.leaks if leak.suspect.certain)

    @property
    def columns(self) -> frozenset[str]:
        return frozenset(leak.suspect.column for leak in self.leaks)

    @property
    def removed(self) -> frozenset[str]:
        """The columns to keep out of the audit's own score."""
        return frozenset() if self.outside_model else self.certain - self.kept


def find_leaks(
    features: Features,
    y: Labels,
    rows: Index,
    seed: int,
    left_out: Mapping[str, LeftOut],
    runner: AblationRunner | None,
    *,
    groups: Index | None = None,
    clock: Number | None = None,
) -> Leaks:
    """Search these rows of every column that varies, also against the `clock`. Without a runner, nothing is fitted."""
    candidates = features.without(name for name, why in left_out.items() if why.role == "constant")
    screening = screen(candidates, y, rows, seed, left_out=left_out, groups=groups, clock=clock)
    if runner is None:
        unjudged = _unjudged(screening.suspects)
        reported = tuple(Leak(each, None) for each in screening.suspects if each not in unjudged)
        return Leaks(screening, reported, frozenset(left_out), unjudged=unjudged)
    columns = candidates.without(left_out).names
    similarity = Similarity(candidates, y, rows, screening.auc, seed)
    suspects = {each.column: each for each in screening.suspects}
    certain = [each for each in screening.suspects if each.certain]
    sure = {each.column for each in certain}
    uncertain = [name for name in columns if name not in sure]
    for each in chain(
        _dominant(uncertain, screening, runner, similarity),
        _resembling(certain, columns, screening, similarity),
        screening.siblings,
    ):
        suspects.setdefault(each.column, each)
    leaks = _confirm(list(suspects.values()), columns, runner, similarity)
    if _is_easy_problem(leaks, columns, screening):
        return Leaks(screening, (), frozenset(left_out))
    # A model can use a row's date to find its neighbours in time. That is drift, which `time-drift` measures.
    dates = {each.name for each in candidates.numbers if each.is_date and not each.blank.any()}
    named_already = dates | {each.suspect.column for each in leaks}
    rest = [name for name in columns if name not in named_already]
    return Leaks(
        screening, (*leaks, *_decisive_set(rest, screening, runner, similarity)), frozenset(left_out)
    )


def screen(
    features: Features,
    y: Labels,
    rows: Index,
    seed: int,
    *,
    left_out: Collection[str] = (),
    groups: Index | None = None,
    clock: Number | None = None,
    pairs: bool = True,
) -> Screening:
    """Screen each column, and pairs of them, on distinct rows. Of the `left_out` columns only the blanks are judged."""
    rows = sample_rows(rows, _SCREEN_ROWS, seed)
    used = features.without(left_out)
    labelled = used[rows].replacing(Number("", y[rows].astype(np.float64)))
    distinct = rows[distinct_rows(labelled)]
    # With few columns nearly every row repeats by chance, and the repeats are the evidence.
    rows = distinct if len(distinct) >= len(rows) / 5 else rows
    if np.bincount(y[rows], minlength=2).min() < 2:
        return Screening((), {}, 0)
    units = np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    fold = np.random.default_rng([seed, 5]).permutation(units.max() + 1)[units]
    single = SingleColumnScreen(y[rows], fold, len(features.names))
    judged = {
        column.name: single.judge(column.take(rows), column.name not in left_out) for column in features
    }
    auc = {name: alone for name, (alone, _) in judged.items()}
    suspects = {name: suspect for name, (_, suspect) in judged.items() if suspect}
    for name in suspects.keys() & set(left_out):
        is_blank = Number(f"{name}\0blank", features.columns[name].blank.astype(np.float64))
        suspects[name] = replace(suspects[name], derived=is_blank)
    certain = {name: each for name, each in suspects.items() if each.certain}
    between: dict[str, Suspect] = {}
    tried = 0
    if pairs:
        strong = [name for name, each in suspects.items() if each.auc >= single_column.THRESHOLDS.strong_auc]
        derived = chain(
            gaps(used.without([*certain, *strong]), y, rows),
            () if clock is None else gaps_from(clock, used),
            comparisons(used.without(certain), y, rows, auc),
        )
        between, tried = _screen_pairs(derived, y, rows, fold, auc, len(used.numbers))
    # A column that is strong alone is reported as that, unless a pair gives the label outright.
    alone = {name: each for name, each in suspects.items() if each.sign == "strong"}
    exact = {name: each for name, each in between.items() if each.certain}
    ordered = sorted((suspects | between | alone | exact | certain).values(), key=_order)
    predictive = [name for name in used.names if auc[name] > single.chance_auc and name not in suspects]
    siblings = _siblings(ordered, used.only(predictive)[rows], single, auc)
    return Screening(tuple(ordered), auc, tried, single.chance_auc, siblings)


def _siblings(
    suspects: Sequence[Suspect], others: Features, single: SingleColumnScreen, auc: Mapping[str, float]
) -> tuple[Suspect, ...]:
    """The columns that mark a class weakly, in a table where another marks it strongly. Late fields come in sets."""
    first = next((each.column for each in suspects if each.certain or each.sign == "pocket"), None)
    marks = {} if first is None else {column.name: single.weak_mark(column) for column in others}
    found = (
        Suspect(name, "resembles", auc[name], f"{seen}, in a table where `{first}` marks one class too")
        for name, seen in marks.items()
        if seen
    )
    return tuple(sorted(found, key=_order))


def _order(suspect: Suspect) -> tuple[bool, float]:
    return not suspect.certain, -suspect.auc


def _screen_pairs(
    candidates: Iterable[Gap], y: Labels, rows: Index, fold: Index, alone: dict[str, float], numbers: int
) -> tuple[dict[str, Suspect], int]:
    """For each column, its most suspect derived column if it has one; and how many were tried."""
    single = SingleColumnScreen(y[rows], fold, max(numbers**2, 100))
    found: dict[str, Suspect] = {}
    tried = 0
    for gap in candidates:
        tried += 1
        name, *partners = gap.columns
        auc, sign = single.judge(Number(name, np.asarray(gap.values[rows], np.float64)))
        lead = min(
            THRESHOLDS.pair_lead + max(alone.get(each, 0.5) for each in gap.columns), THRESHOLDS.pair_auc
        )
        if certain := sign is not None and sign.sign == "copy" and not np.isnan(gap.values[rows]).any():
            seen = f"{gap.text} {sign.seen if sign else ''}"
        elif auc >= max(single_column.THRESHOLDS.strong_auc, single.chance_auc, lead):
            seen = f"{gap.text} reaches an AUC of {auc:.2f}, where the column alone reaches {alone[name]:.2f}"
        else:
            continue
        derived = Number(f"{name}\0gap", np.asarray(gap.values, np.float64))
        suspect = Suspect(name, "pair", auc, seen, certain, tuple(partners), derived)
        found[name] = min(found.get(name, suspect), suspect, key=_order)
    return found, tried


def _unjudged(suspects: Sequence[Suspect]) -> tuple[Suspect, ...]:
    """The suspects that honest columns often resemble, if they are too many to warn of without a model."""
    common = [each for each in suspects if not each.certain and each.sign in ("strong", "pocket", "never")]
    return tuple(common) if len(common) > THRESHOLDS.most_strong else ()


def _is_easy_problem(leaks: Sequence[Leak], columns: Sequence[str], screening: Screening) -> bool:
    """Whether the leaks are suspected only for their strength, in a table whose columns are nearly all strong.

    Strength is a sign of a leak only beside ordinary columns. An instrument's measurements may all be strong.
    """
    if any(each.suspect.sign not in ("strong", "dominant", "resembles") for each in leaks):
        return False
    others = [screening.auc[name] for name in set(columns) - {each.suspect.column for each in leaks}]
    many = len(leaks) > max(THRESHOLDS.most_strong, len(others))
    return many and (not others or bool(np.median(others) >= THRESHOLDS.predictive_auc))


def _dominant(
    columns: Sequence[str], screening: Screening, runner: AblationRunner, similarity: Similarity
) -> list[Suspect]:
    """The columns that dominate the model in turn, up to the last one without which its error doubles."""
    strong = [name for name in columns if screening.auc.get(name, 0.5) >= THRESHOLDS.dominant_auc]
    if not strong:
        return []
    # A set that holds half of the columns is the table's ordinary signal, so the search stops short of that.
    removals = Dependence(runner, similarity, columns).dominant(
        min(MOST_MEASURED, max((len(columns) - 1) // 2, 1))
    )
    gone = [set(chain(*removals[:step])) for step in range(len(removals) + 1)]
    runs = runner.run([set(columns) - each for each in gone], _STAGE) if removals else []
    steep = [_halves_error(effect(before, after)) for before, after in pairwise(runs)]
    last = max((step for step, is_steep in enumerate(steep, 1) if is_steep), default=0)
    return [
        Suspect(
            name, "dominant", screening.auc[name], _dominates(name, screening, runner, set(columns) - earlier)
        )
        for (name, *_), earlier in zip(removals[:last], gone, strict=False)
        if name in strong
    ]


def _dominates(name: str, screening: Screening, runner: AblationRunner, columns: Collection[str]) -> str:
    share = percent(runner.gain_shares(columns)[name])
    return f"reaches an AUC of {screening.auc[name]:.2f} by itself, and holds {share} of the model's gain"


def _decisive_set(
    columns: Sequence[str], screening: Screening, runner: AblationRunner, similarity: Similarity
) -> list[Leak]:
    """The few most used columns, if the model is almost perfect with them and ordinary without them.

    This finds the parts from which a label was computed, none of which need be strong alone.
    """
    if not columns or not runner.reaches(columns, THRESHOLDS.set_auc, _STAGE):
        return []
    full = runner.run([columns], _STAGE)[0]
    names: list[str] = []
    for removal in Dependence(runner, similarity, columns).most_used():
        names += removal
        if len(names) > min(THRESHOLDS.set_share * len(columns), MOST_MEASURED):
            break
        found = effect(full, runner.run([set(columns) - set(names)], _STAGE)[0])
        if (
            found.difference.is_real(THRESHOLDS.set_gain)
            and _error_removed(found) >= THRESHOLDS.set_error_share
        ):
            seen = "lets the model predict the label almost exactly"
            seen += f", as one of a set of {len(names)} columns" * (len(names) > 1)
            return [Leak(Suspect(name, "set", screening.auc.get(name, 0.5), seen), found) for name in names]
    return []


def _resembling(
    certain: Sequence[Suspect], columns: Sequence[str], screening: Screening, similarity: Similarity
) -> list[Suspect]:
    """The predictive columns that are related to a certain leak, by their values or by a word of their names."""
    predictive = [name for name in columns if screening.auc.get(name, 0.5) > screening.chance_auc]
    words = distinctive_words(screening.auc)
    found = []
    for suspect in certain[:MOST_MEASURED]:
        leak = suspect.column
        ways = dict.fromkeys((name for name in predictive if words[name] & words[leak]), "is named like")
        # The column of a pair follows its partner, which may be honest, and all that follows the partner.
        if leak in columns and not suspect.partners:
            ways |= dict.fromkeys(similarity.related_within_classes(leak, predictive), "varies together with")
        found += [
            Suspect(name, "resembles", screening.auc[name], f"{way} {named([leak])}, which leaks the label")
            for name, way in ways.items()
        ]
    return sorted(found, key=_order)


def _confirm(
    suspects: Sequence[Suspect], columns: Sequence[str], runner: AblationRunner, similarity: Similarity
) -> tuple[Leak, ...]:
    """The suspects that are certain, and those that add much to the columns that are not suspected.

    Leaks stand in for each other, so all suspects are taken out together, each with the columns that carry the same
    information, and are put back one at a time. Where there are too many to measure, the rest are reported if a
    measured one with the same sign is.
    """
    sure = [each for each in suspects if each.certain or each.sign == "one-sided"]
    free = [name for name in columns if name not in {each.column for each in sure}]
    doubtful: dict[Suspect, Removal] = {}
    for each in suspects:
        # Of a column that no model gets, the blanks are measured.
        if each.column in free or (each.column not in columns and each not in sure):
            # A pair's information is not in its column alone.
            alike = () if each.derived else similarity.same_information(each.column, free)
            doubtful[each] = (each.column, *alike)
            free = [name for name in free if name not in doubtful[each]]
    measured = _of_every_sign(list(doubtful))
    while True:
        base = set(columns) - {each.column for each in sure} - set(chain(*doubtful.values()))
        effects = dict(zip(measured, _measure(measured, base, columns, runner), strict=True))
        # Columns that each mark a part of one class, such as the kinds of a failure, may matter only together.
        pockets = [each for each in measured if each.sign == "pocket"]
        together = pockets if len(pockets) > 1 and _matter_together(pockets, base, runner) else []
        measured = [each for each in measured if each in together or _is_confirmed(each, effects[each])]
        signs = {each.sign for each in measured}
        cleared = [
            each for each in doubtful if each not in measured and (each in effects or each.sign not in signs)
        ]
        # A suspect that is cleared goes back in, and may then stand in for those that remain.
        if not cleared:
            break
        doubtful = {each: group for each, group in doubtful.items() if each not in cleared}
    effects |= zip(sure, _measure(sure[:MOST_MEASURED], base, columns, runner), strict=False)
    own = {each.column: each for each in suspects}
    similar = [
        own.get(name)
        or Suspect(name, "resembles", leader.auc, f"carries the same information as `{leader.column}`")
        for leader, (_, *others) in doubtful.items()
        for name in others
    ]
    unmeasured = (each for each in doubtful if each not in effects)
    return tuple(Leak(each, effects.get(each)) for each in (*sure, *measured, *unmeasured, *similar))


def _of_every_sign(suspects: Sequence[Suspect]) -> list[Suspect]:
    """The suspects to measure: the first few, and the first of each sign."""
    first = {each.sign: each for each in reversed(suspects)}
    return [each for place, each in enumerate(suspects) if place < MOST_MEASURED or first[each.sign] is each]


def _measure(
    suspects: Sequence[Suspect], base: set[str], columns: Collection[str], runner: AblationRunner
) -> list[AucEffect]:
    """What each suspect, with any column that was derived from it, adds to the `base` columns."""
    if not suspects:
        return []
    sets = [base]
    for suspect in suspects:
        sets.append(base | ({suspect.column} & set(columns)))
        if suspect.derived is not None:
            runner.add(suspect.derived)
            sets[-1].add(suspect.derived.name)
    without, *with_each = runner.run(sets, _STAGE)
    return [effect(run, without) for run in with_each]


def _matter_together(suspects: Sequence[Suspect], base: set[str], runner: AblationRunner) -> bool:
    with_all, without = runner.run([base | {each.column for each in suspects}, base], _STAGE)
    return _matters(effect(with_all, without))


def _is_confirmed(suspect: Suspect, found: AucEffect) -> bool:
    """Whether a suspect adds enough to the unsuspected columns to be reported."""
    if suspect.sign == "dominant":
        return _halves_error(found)
    if suspect.sign == "pocket" and found.second < THRESHOLDS.easy_auc:
        return found.real
    return _matters(found)


def _error_removed(found: AucEffect) -> float:
    return found.difference.size / max(1 - found.second, 1e-9)


def _matters(found: AucEffect) -> bool:
    near_one = _error_removed(found) >= THRESHOLDS.error_share
    return found.difference.is_real(THRESHOLDS.gain / 2 if near_one else THRESHOLDS.gain)


def _halves_error(found: AucEffect) -> bool:
    return (
        found.difference.is_real(THRESHOLDS.gain) and _error_removed(found) >= THRESHOLDS.dominant_error_share
    )
