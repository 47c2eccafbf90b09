"""Causes that show only across evaluations: no held-out score at all, and choices made by the test rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from trueup.tracing.judge.causes import LEAST_SHARE, ON_TRAIN, RESAMPLED, TUNED, Case, Cause, Examiner
from trueup.tracing.judge.evaluations import Reading, evaluations
from trueup.tracing.lineage.history import History, Model

if TYPE_CHECKING:
    from trueup.tracing.events import Array

_FEWEST_TRIES = 5
_BASELINES = ("DummyClassifier", "DummyRegressor")


def judge(history: History, finished: bool, seed: int) -> list[Case]:
    """Every evaluation of a run with its causes. `finished` is False if the program failed or was stopped."""
    examiner = Examiner(history, seed)
    with np.errstate(all="ignore"):
        cases = [examiner.examine(evaluation) for evaluation in evaluations(history)]
    modelled = [(case, case.evaluation.model) for case in cases if case.evaluation.model]
    held_out = [(case, model) for case, model in modelled if not case.on_training_rows]
    for case, model in modelled:
        if case.on_training_rows and model.fitted.name not in _BASELINES:
            case.causes += _scored_on_train(case, model, held_out, examiner, finished)
    final = [
        (case, model) for case, model in held_out if not _followed_by_fresh_rows(case, held_out, history)
    ]
    for case, model in final:
        case.causes += (
            _stopped_early(case, model) + _searched(case, model, history) + _cut_by_curve(case, cases)
        )
    _sweeps(final)
    if not history.sources.mentions("best_score_", "cv_results_"):
        for case in cases:  # A search's own score that the program never reads misleads only the search.
            for cause in case.causes if case.evaluation.searched else ():
                cause.certain = False
    return cases


def _scored_on_train(
    case: Case, model: Model, held_out: Sequence[tuple[Case, Model]], examiner: Examiner, finished: bool
) -> list[Cause]:
    fitted, readings = model.fitted, [each for each in case.evaluation.readings if not each.own]
    same_kind = [other for _, other in held_out if other.fitted.name == fitted.name]
    same_fit = any(other is model and each.evaluation.validation is None for each, other in held_out)
    alike = any(_same_settings(other, model) for other in same_kind)
    if not readings or ((same_fit or alike) and not case.meant_as_test):
        return []
    certain = not same_fit if case.meant_as_test else finished and not same_kind
    facts = {"trained_on_share": case.overlap, "meant_as_test": case.meant_as_test, "finished": finished}
    causes = [Cause(ON_TRAIN, readings[0].place, fitted.name, certain=certain, facts=facts)]
    if case.evaluation.side is None:  # There was no split, so every resampling came before it.
        for step in case.resamplings:
            if step in case.test_resamplings:
                facts = examiner.shares(step, case.evaluation) | {"copied_test_share": 0.0}
                facts.pop("parent_in_test_share", None)
                causes.append(Cause(RESAMPLED, step.place, step.name, [step], certain=certain, facts=facts))
    return causes


def _same_settings(first: Model, second: Model) -> bool:
    ours, theirs = ({k.rpartition("__")[2]: v for k, v in m.fitted.settings.items()} for m in (first, second))
    return all(theirs.get(name, value) == value for name, value in ours.items() if name != "random_state")


def _followed_by_fresh_rows(case: Case, held_out: Sequence[tuple[Case, Model]], history: History) -> bool:
    """Whether these are validation rows: a model of this kind is scored later on rows that are not them."""
    origin, evaluation = history.tables.book.origin, case.evaluation
    first = min(reading.order for reading in evaluation.readings)
    kind = evaluation.model.fitted.name if evaluation.model else None
    last = max(reading.order for other, _ in held_out for reading in other.evaluation.readings)
    for other, model in held_out:
        latest = max(reading.order for reading in other.evaluation.readings)
        related = model.fitted.name == kind or latest == last
        later = latest > first and (other.evaluation.validation is None or evaluation.validation is not None)
        if (
            related
            and later
            and _share(origin[other.evaluation.scored], origin[evaluation.scored]) < LEAST_SHARE
        ):
            return True
    return False


def _share(rows: Array, among: Array) -> float:
    return float(np.isin(rows, among).mean())


def _stopped_early(case: Case, model: Model) -> list[Cause]:
    test = case.evaluation.trials[0].test
    if not any(_share(test, table.ids) >= 0.5 for table in model.stopped_by):
        return []
    facts = {"how": "early-stopping", "chosen_at": model.fitted.place}
    return [Cause(TUNED, case.evaluation.readings[0].place, model.fitted.name, facts=facts)]


def _searched(case: Case, model: Model, history: History) -> list[Cause]:
    """A search that saw the scored rows, and whose settings this model has."""
    evaluation = case.evaluation
    if evaluation.searched:
        search = model.fitted.search
        if search is None or search.candidates < _FEWEST_TRIES or not history.sources.mentions("best_score_"):
            return []
        facts = {"how": "best-of-search", "tries": search.candidates}
        return [Cause(TUNED, evaluation.readings[0].place, model.fitted.name, certain=False, facts=facts)]
    ours = {name.rpartition("__")[2]: value for name, value in model.fitted.settings.items()}
    for other in history.models.values():
        search = other.fitted.search
        if search is None or other.fitted.id >= model.fitted.id or other.fitted.name != model.fitted.name:
            continue
        took = all(ours.get(name.rpartition("__")[2]) == value for name, value in search.chosen.items())
        if (
            took
            and search.candidates > 1
            and not model.fitted.search
            and _share(evaluation.scored, other.x.ids) > 0.5
        ):
            facts = {"how": "search", "tries": search.candidates, "chosen_at": other.fitted.place}
            certain = evaluation.kind == "holdout"
            return [
                Cause(TUNED, evaluation.readings[0].place, model.fitted.name, certain=certain, facts=facts)
            ]
    return []


def _cut_by_curve(case: Case, cases: Sequence[Case]) -> list[Cause]:
    """Labels cut at a threshold that came from a curve of the very rows that they are scored on."""
    scored = case.evaluation.scored
    curves = {
        reading.curve: (reading, _share(scored, other.evaluation.scored) > 0.5)
        for other in cases
        for reading in other.evaluation.readings
        if reading.curve is not None
    }
    causes: dict[int, Cause] = {}
    for reading in case.evaluation.readings:
        source = _curve_behind(reading, curves)
        if source is not None and case.evaluation.model:
            facts = {"how": "curve", "chosen_at": source.place}
            fresh = Cause(TUNED, reading.place, case.evaluation.model.fitted.name, readings=[], facts=facts)
            cause = causes.setdefault(source.order, fresh)
            cause.readings = [*(cause.readings or ()), reading]
    return list(causes.values())


def _curve_behind(reading: Reading, curves: dict[int, tuple[Reading, bool]]) -> Reading | None:
    if reading.span is None or reading.output is None:
        return None
    low, high = reading.span
    for value, ids in reading.cutoffs.items():
        sources = [curves[id] for id in ids if id in curves]
        if low <= value <= high and sources and all(same_rows for _, same_rows in sources):
            return sources[-1][0]
    threshold = reading.output.threshold
    if threshold is None or threshold == round(threshold, 2):
        return None
    earlier = [curve for curve, same_rows in curves.values() if same_rows and curve.order < reading.order]
    elsewhere = any(not same_rows for _, same_rows in curves.values())
    return next((c for c in earlier[::-1] if not elsewhere and _is_optimum(c, high)), None)


def _is_optimum(curve: Reading, threshold: float) -> bool:
    """Whether a threshold is the best of a curve by one of the usual criteria."""
    if curve.truth is None or curve.guess is None or not curve.guess.numeric:
        return False
    order = np.argsort(-curve.guess.raw.astype(float), kind="stable")
    scores, events = curve.guess.raw[order], curve.truth.values[order] == max(curve.truth.values)
    ends = np.append(np.flatnonzero(np.diff(scores)), len(scores) - 1)
    hits, alarms = np.cumsum(events)[ends], np.cumsum(~events)[ends]
    recall, rate = hits / hits[-1], alarms / alarms[-1]
    criteria = (recall - rate, recall * (1 - rate), -np.hypot(1 - recall, rate), hits / (ends + 1 + hits[-1]))
    return any(scores[ends[np.argmax(criterion)]] == threshold for criterion in criteria)


def _sweeps(final: Sequence[tuple[Case, Model]]) -> None:
    """One kind of model scored on the same rows at many settings, seeds or thresholds."""
    groups: dict[object, list[tuple[Case, Model]]] = {}
    for case, model in final:
        if not case.evaluation.searched:
            key = model.fitted.name, case.evaluation.kind == "holdout", case.evaluation.scored.tobytes()
            groups.setdefault(key, []).append((case, model))
    for members in groups.values():
        tries: dict[object, set[object]] = {}
        for case, model in members:
            for reading in case.evaluation.readings:
                tries.setdefault(reading.place, set()).add(_attempt(model, reading))
        attempts = set().union(*tries.values())
        if len(attempts) < _FEWEST_TRIES:
            continue
        readings = [reading for case, _ in members for reading in case.evaluation.readings]
        busiest = max(readings, key=lambda reading: len(tries[reading.place]))
        place = busiest.place if len(tries[busiest.place]) > 1 else readings[-1].place
        for case, model in members:
            touched = [each for each in case.evaluation.readings if each.order >= busiest.order]
            holdout = case.evaluation.kind == "holdout"
            facts = {"how": "sweep", "tries": len(attempts)}
            if touched:
                case.causes.append(Cause(TUNED, place, model.fitted.name, [], touched, holdout, facts))


def _attempt(model: Model, reading: Reading) -> object:
    """What tells one try from another. The same model in a pipeline, or on other columns, is no new try."""
    settings = model.fitted.settings
    last = settings.get("steps", "").rstrip("]").rpartition("[")[2].partition(",")[0]
    own = {k.rpartition("__")[2]: v for k, v in settings.items() if not last or k.startswith(f"{last}__")}
    threshold = reading.output.threshold if reading.output else None
    return tuple(sorted(own.items())), None if threshold in (0.5, 0.0) else threshold
