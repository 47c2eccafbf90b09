"""Comparing a run of the edited program with the run before it, and with the original's honest scores."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from math import isclose, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trueup.repair.plan import dropped_columns
from trueup.repair.source import LineMap, Source, Unit
from trueup.results.common import Where
from trueup.results.trace import RepairedScore, Score, TraceReport, metric_name, spot
from trueup.text import figure
from trueup.tracing.events import Place
from trueup.tracing.judge import balance, kinds
from trueup.tracing.judge.balance import class_counts
from trueup.tracing.judge.causes import JudgedEvaluation
from trueup.tracing.lineage.graph import TableNode, fitted_steps_behind, upstream
from trueup.tracing.lineage.history import History, RecordedModel


@dataclass(frozen=True)
class AgreementThresholds:
    """When a repaired program's score agrees with the honest one."""

    # A standard deviation from five splits is itself uncertain. Student's t gives a 95% range of three of them.
    deviations: float = 3
    # A score that is the same on every split still moves this much with a model's own random draws.
    least: float = 0.01
    # Resampled again from other rows, the smallest class keeps at least this much of its share.
    same_balance: float = 0.75
    # A statistic of the training rows is close to that of all rows, so it moves only a few rows across a limit.
    changed_share: float = 0.05
    # A class weight that is computed from the training labels differs this much from one split to the next.
    same_setting: float = 0.15


THRESHOLDS = AgreementThresholds()
# The tracer does not look for these behind a score whose rows were resampled or trained on.
_HIDDEN_BY_OTHERS = (kinds.DUPLICATES, kinds.GROUPED)

_FITTED_STEPS = {kinds.PREPROCESSED, kinds.SELECTED, kinds.ENCODED}
# A repair adds steps to a pipeline, and a program may draw its seeds.
_FREE_SETTINGS = ("steps", "random_state", "seed")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_FIT = "fit"

# A score's line, its metric and its model.
_Key = tuple[tuple[Unit, int] | None, str, str | None]


@dataclass(frozen=True)
class Observed:
    """One score of a run, with its evaluation and the checks of the causes behind it."""

    score: Score
    case: JudgedEvaluation
    checks: tuple[str, ...]


@dataclass(frozen=True)
class Trial:
    """A run of the program with the text `source`. `drop` names the columns that must not reach a model."""

    source: Source
    history: History
    cases: Sequence[JudgedEvaluation]
    report: TraceReport
    drop: Collection[str]

    @cached_property
    def scores(self) -> list[Observed]:
        calls = [(case, each) for case in self.cases for each in case.evaluation.metric_calls]
        ordered = [
            (case, call, metric)
            for case, call in sorted(calls, key=lambda pair: pair[1].order)
            for metric in call.values
        ]
        return [
            Observed(
                score,
                case,
                tuple(
                    each.check
                    for each in (*case.causes, *dropped_columns(case, self.drop))
                    if each.touches(call, metric)
                ),
            )
            for score, (case, call, metric) in zip(self.report.scores, ordered, strict=True)
        ]

    @cached_property
    def chooses_settings(self) -> bool:
        """Whether the program chooses settings by their scores, so that a repair may rightly change the choice."""
        fits = [each.fitted for each in self.history.models.values()]
        tries = {(each.place, each.name, tuple(each.settings.items())) for each in fits}
        repeated = len(tries) > len({each[:2] for each in tries})
        return repeated or bool(self.history.trials) or any(each.search for each in fits)

    @property
    def moves_rows(self) -> bool:
        """Whether it has a fault whose repair takes rows away from a model, such as for validation."""
        return any(case.has(kinds.TUNED, kinds.ON_TRAIN, kinds.DUPLICATES) for case in self.cases)

    def by_line(self, moves: LineMap | None = None) -> dict[_Key, list[Observed]]:
        """The scores by their line, metric and model. With `moves`, the lines are those of a later text."""
        found = defaultdict(list)
        for each in self.scores:
            where = each.score.where
            line = ((where.file, where.cell), where.line or 0)
            found[line if moves is None else moves.get(line), each.score.metric, each.score.model].append(
                each
            )
        return dict(found)


def objection(original: Trial, before: Trial, after: Trial) -> str | None:
    """Why the edits between `before` and `after` cannot be kept, as a clause. None if they can."""
    return next(_objections(original, before, after), None)


def disagreement(original: Trial, last: Trial) -> str | None:
    """A clause about the first score without an error or a warning that misses its honest value, or None."""
    pairs = (pair for pair in _pairs(original, last) if pair[1].score.verdict not in ("leaked", "suspect"))
    return next(filter(None, (_missed(*pair) for pair in pairs if not _is_rechosen(original, *pair))), None)


def rechosen(original: Trial, last: Trial) -> int:
    """The number of sound scores whose model has other settings, because a repaired search chose them."""
    return sum(_is_rechosen(original, *pair) for pair in _pairs(original, last))


def repaired_scores(original: Trial, last: Trial) -> tuple[RepairedScore, ...]:
    """Each score that had a cause, before and after the repair."""
    return tuple(
        RepairedScore(
            metric=old.score.metric,
            where=old.score.where,
            before=old.score.reported,
            after=new.score.reported,
            honest=_expected(old, new)[0] if _expected(old, new) and _was_compared(new) else None,
            model=old.score.model,
        )
        for old, new in _pairs(original, last)
        if old.checks
    )


def _was_compared(now: Observed) -> bool:
    """Whether the proof holds a score to its honest value. It does not for one that still has a leak."""
    return now.score.verdict not in ("leaked", "suspect") or set(now.checks) <= {kinds.PREPROCESSED}


def _objections(original: Trial, before: Trial, after: Trial) -> Iterator[str]:
    old, new = ([each for each in run.history.unseen if each.failure] for run in (original, after))
    if len(new) > len(old):
        known = {each.reason for each in old}
        reasons = [each.reason for each in after.report.blind_spots if each.reason not in known]
        yield f"the edited program did not run to its end ({(reasons or [new[-1].reason])[0].rstrip('.')})"
    now = after.by_line()
    for key, scores in original.by_line(after.source.since_start).items():
        # The best of several tries may now be on the line of another try.
        if scores[0].score.tries and any(other[1:] == key[1:] for other in now):
            continue
        if key not in now or (len(now[key]) < len(scores) and not any(each.score.tries for each in now[key])):
            yield f"the edited program no longer gives {_named(scores[0].score)}"
    for was, is_now in _pairs(original, after):
        if is_now.score.verdict == "unchecked" and was.score.verdict != "unchecked":
            yield f"{_named(was.score)} could no longer be followed"
        if not _same_inputs(was, is_now):
            yield f"the model behind {_named(was.score)} would get other features or other resampling"
        if change := (not original.moves_rows and _other_rows(was, is_now)) or _other_values(was, is_now):
            yield f"the model behind {_named(was.score)} would get {change}"
        if not original.chooses_settings and (setting := _other_setting(was, is_now)):
            yield f"the model behind {_named(was.score)} would get another `{setting}`"
    yield from _other_uses(original, after)
    earlier, later = _causes(before.by_line(after.source.since_run)), _causes(now)
    for key, check in later - earlier:
        hidden = any(earlier[key, other] for other in (kinds.RESAMPLED, kinds.ON_TRAIN))
        if check != kinds.PREPROCESSED and not (
            hidden and check in (*_HIDDEN_BY_OTHERS, *(c for k, c in earlier if k == key))
        ):
            yield f"the edit would cause `{check}`"
    if not earlier - later:
        yield "the finding was still there after the edit"
    for was, is_now in _pairs(original, after):
        if _is_rechosen(original, was, is_now):
            continue
        if set(is_now.checks) <= {kinds.PREPROCESSED} and (missed := _missed(was, is_now)):
            yield missed


def _causes(scores: dict[_Key, list[Observed]]) -> Counter[tuple[_Key, str]]:
    return Counter((key, check) for key, found in scores.items() for each in found for check in each.checks)


def _pairs(original: Trial, later: Trial) -> list[tuple[Observed, Observed]]:
    """Each score of the original with the same score of a later run. Those of one line are paired from the last."""
    now = later.by_line()
    pairs = [
        pair
        for key, scores in original.by_line(later.source.since_start).items()
        for pair in zip(scores[::-1], now.get(key, [])[::-1], strict=False)
    ]
    return sorted(pairs, key=lambda pair: original.scores.index(pair[0]))


def _same_inputs(was: Observed, now: Observed) -> bool:
    """Whether both models were given the same columns, and either both or neither were given resampled rows."""
    old, new = was.case.evaluation.model, now.case.evaluation.model
    if old is None or new is None:
        return True
    in_pipeline = _in_pipeline(old, new)
    if bool(was.case.resamplings) != bool(now.case.resamplings) and not in_pipeline:
        return False
    if len(now.case.resamplings) > len(was.case.resamplings):
        return False
    parts = {name.partition("__")[0] for name in new.fitted.settings if "__" in name}
    if (
        in_pipeline and not was.checks and not new.fitted.search and len(parts) > 1
    ):  # It never had such a step.
        return False
    if in_pipeline or {kinds.SELECTED, "target-leak"} & set(was.checks):
        return _source_columns(now.case) <= _source_columns(was.case) or not _source_columns(was.case)
    names = [set(each.x.form.names) for each in (old, new) if each.x.form.names]
    return len(old.x.columns) == len(new.x.columns) and (len(names) < 2 or names[0] == names[1])


def _other_rows(was: Observed, now: Observed) -> str | None:
    """Words for a change in the number of rows, after a repair that had no reason to add or remove any."""
    if was.case.resamplings or was.case.test_resamplings or not set(was.checks) <= _FITTED_STEPS:
        return None
    fits = (each.case.evaluation.scored_fits[0] for each in (was, now))
    old, new = (len(np.union1d(each.train, each.test)) for each in fits)
    return f"{new:,} rows in place of {old:,}" if abs(new - old) > THRESHOLDS.changed_share * old else None


def _other_values(was: Observed, now: Observed) -> str | None:
    """Words for a column that the program computes from a repaired step's result, and that is now another feature."""
    old, new = was.case.evaluation.model, now.case.evaluation.model
    repaired = Counter(was.checks) - Counter(now.checks)
    if (
        not old
        or not new
        or kinds.PREPROCESSED not in repaired
        or not {*was.checks} <= {kinds.PREPROCESSED, kinds.RESAMPLED}
    ):
        return None
    rows = old.x.ancestry[0].origins
    if not np.array_equal(rows, new.x.ancestry[0].origins):  # The two runs number their rows differently.
        return None
    later = dict(zip(new.x.form.names or count(), new.x.variables, strict=False))
    for name, variable in zip(old.x.form.names or count(), old.x.variables, strict=False):
        if name in later and not (variable.made_by and variable.made_by.learnt):
            (before, known), (after, known_now) = variable.values(rows), later[name].values(rows)
            if _differ(before[known & known_now], after[known & known_now]):
                return f"other values in the column `{name}`"
    return None


def _differ(before: NDArray[Any], after: NDArray[Any]) -> bool:
    """Whether many values of a column moved by more than a third of its standard deviation."""
    if not len(before) or before.dtype.kind not in "biuf" or after.dtype.kind not in "biuf":
        return False
    moved = ~np.isclose(before, after, atol=np.nanstd(before.astype(float)) / 3, equal_nan=True)
    return bool(moved.mean() > THRESHOLDS.changed_share)


def _other_setting(was: Observed, now: Observed) -> str | None:
    """The name of a setting that has changed, such as a class weight that the program computes from its labels."""
    old, new = was.case.evaluation.model, now.case.evaluation.model
    if old is None or new is None or not set(was.checks) <= {*_FITTED_STEPS, kinds.RESAMPLED}:
        return None
    later = [(name.rpartition("__")[2], value) for name, value in new.fitted.settings.items()]
    for path, value in old.fitted.settings.items():
        name = path.rpartition("__")[2]
        if name not in _FREE_SETTINGS and not any(
            name == other and _alike(value, text) for other, text in later
        ):
            return name
    return None


def _is_rechosen(original: Trial, was: Observed, now: Observed) -> bool:
    """Whether a sound score's model differs only in its settings, in a program that chose settings by a leaky score.

    Its old value is then no guide. Instead its training rows and its scored rows must hold exactly the same values.
    """
    old, new = was.case.evaluation.model, now.case.evaluation.model
    if was.checks or not old or not new or not _other_setting(was, now) or not original.chooses_settings:
        return False
    tables = (old.x, new.x), (old.y, new.y), (was.case.evaluation.table, now.case.evaluation.table)
    same = all(
        a and b and [each.key for each in a.columns] == [each.key for each in b.columns] for a, b in tables
    )
    return same and any(case.causes and case.evaluation.validation for case in original.cases)


def _alike(first: str, second: str) -> bool:
    """Whether two settings are written the same, apart from small differences in their numbers."""
    numbers = (map(float, _NUMBER.findall(each)) for each in (first, second))
    return _NUMBER.split(first) == _NUMBER.split(second) and all(
        isclose(*pair, rel_tol=THRESHOLDS.same_setting) for pair in zip(*numbers, strict=True)
    )


def _in_pipeline(old: RecordedModel | None, new: RecordedModel | None) -> bool:
    """Whether an edit put a model in a pipeline."""
    return old is not None and new is not None and new.fitted.settings.keys() != old.fitted.settings.keys()


def _other_uses(original: Trial, after: Trial) -> Iterator[str]:
    """Objections about the fits and predictions that no repaired score covers, such as those for new rows."""
    resampled = {each.result for case in original.cases for each in case.resamplings}
    now = _uses(after)
    leaky = (case for case in original.cases if case.causes or dropped_columns(case, original.drop))
    scored = {(each.model, each.table) for case in leaky for each in case.evaluation.scored_fits}
    scored |= {(model, model.x) for model, _ in scored if model}
    for (place, name), uses in _uses(original).items():
        line = after.source.since_start.get(((place.file, place.cell), place.line or 0))
        later = now.get((Place(*line[0], line[1]), name), []) if line else []
        for (old, was), (new, is_now) in zip(uses[::-1], later[::-1], strict=False):
            use = f"the {name} at {spot(Where(file=place.file, cell=place.cell, line=place.line))}"
            if (old, was) in scored or _in_pipeline(old, new):
                continue
            if _lost_a_step(was, is_now):
                yield f"{use} would get rows that no longer go through the step"
            if name == _FIT and not resampled.isdisjoint(was.ancestry) and _lost_balance(old, new):
                yield f"{use} would no longer get resampled rows"


def _uses(trial: Trial) -> dict[tuple[Place, str], list[tuple[RecordedModel | None, TableNode]]]:
    """The model and the table of each fit and each prediction, by its line."""
    found: dict[tuple[Place, str], list[tuple[RecordedModel | None, TableNode]]] = defaultdict(list)
    for model in trial.history.models.values():
        found[model.fitted.place, _FIT].append((model, model.x))
    for each in trial.history.predictions:
        found[each.place, "prediction"].append((each.model, each.x))
    return found


def _lost_a_step(was: TableNode, now: TableNode) -> bool:
    """Whether a table came through fewer steps. A step by hand that is no longer recognised still makes variables."""
    return all(
        len(behind(now.variables)) < len(behind(was.variables)) for behind in (fitted_steps_behind, upstream)
    )


def _lost_balance(old: RecordedModel | None, new: RecordedModel | None) -> bool:
    """Whether the smallest class has a clearly smaller share of a model's training rows."""
    labels = [each.y.columns[0].fingerprints for each in (old, new) if each and each.y]
    shares = [np.unique(each, return_counts=True)[1].min() / len(each) for each in labels]
    return len(shares) == 2 and bool(shares[1] < THRESHOLDS.same_balance * shares[0])


def _source_columns(case: JudgedEvaluation) -> set[object]:
    """The names of the columns that a model's features were made or chosen from."""
    model = case.evaluation.model
    ranked = [variable for each in case.selections for variable in each.candidates]
    behind = upstream([*(model.x.variables if model else ()), *ranked])
    return {each.name for each in behind if isinstance(each.name, str)}


def _expected(was: Observed, now: Observed) -> list[float]:
    """The values that a repaired score may agree with. Empty if there is nothing to compare it with."""
    score = was.score
    if score.verdict in ("training", "unchecked") or "target-leak" in was.checks:
        return []
    if not was.checks:
        return [score.reported]
    # The other methods correct only a part of the leak, or estimate the score of a choice on the test rows.
    if score.method not in ("replay", "rescored") or kinds.TUNED in was.checks:
        return []
    return [each for each in (score.honest, score.honest_first_split) if each is not None]


def _missed(was: Observed, now: Observed) -> str | None:
    expected, value = _expected(was, now), now.score.reported
    if not expected or min(abs(value - each) for each in expected) <= _tolerance(was.score, now, expected[0]):
        return None
    kind = "honest score" if was.checks else "score before the edit"
    return f"{_named(was.score)} would be {figure(value)}, and its {kind} is {figure(expected[0])}"


def _tolerance(score: Score, now: Observed, expected: float) -> float:
    """Split noise: the spread over splits, or the sampling error on these rows if that is larger or the only guide."""
    rows = now.score.rows
    if now.case.label is not None and score.metric != "accuracy":
        # The error of a metric such as recall comes from the rows of one class. A quantity has no classes.
        counts = class_counts(now.case.label, now.case.evaluation.table.origins).values()
        rows = min(counts) if 0 < len(counts) <= balance.THRESHOLDS.most_classes else rows
    is_share = 0 <= expected <= 1
    error = sqrt(expected * (1 - expected) / rows) if is_share else abs(expected) * sqrt(2 / rows)
    return max(THRESHOLDS.deviations * max(score.honest_sd or 0, error), THRESHOLDS.least)


def _named(score: Score) -> str:
    return f"the {metric_name(score.metric)} at {spot(score.where)}"
