"""Finding choices, such as settings and thresholds, that were made by the rows which give the final score."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import isclose
from statistics import fmean, stdev
from typing import TYPE_CHECKING

import numpy as np

from trueup.tracing.events import STAGE, Place, TrainTestSplit
from trueup.tracing.judge import epochs, studies
from trueup.tracing.judge.causes import SHARED_ROWS, Cause, JudgedEvaluation, Unbiased
from trueup.tracing.judge.evaluations import Evaluation, MetricCall
from trueup.tracing.judge.kinds import TUNED
from trueup.tracing.judge.trials import Sweep, correct_threshold, luck
from trueup.tracing.lineage.history import History, Prediction, RecordedModel
from trueup.tracing.measures import lower_is_better

if TYPE_CHECKING:
    from trueup.tracing.events import Array


@dataclass(frozen=True)
class TuningThresholds:
    """When scoring the same rows several times counts as choosing by them."""

    # The best of fewer options gains little from luck, and comparing a few is ordinary practice.
    fewest_tries: int = 5
    # Among fewer seeds, a favourite such as 0 would too often be the best by chance.
    fewest_split_seeds: int = 10
    # A choice was made by the scored rows if it saw most of them.
    same_rows_share: float = 0.5


THRESHOLDS = TuningThresholds()


def add_tuning(cases: Sequence[JudgedEvaluation], history: History, seed: int) -> list[Sweep]:
    """Add a cause to each final evaluation whose scored rows were seen to decide a choice. Returns the sweeps."""
    final = _final([case for case in cases if not case.on_training_rows], history)
    modelled = [(case, case.evaluation.model) for case in final if case.evaluation.model]
    curves = [
        (each, case.evaluation)
        for case in cases
        for each in case.evaluation.metric_calls
        if each.curve is not None
    ]
    for case, model in modelled:
        case.causes += [
            *_stopped_early(case, model),
            *_watched_in_training(case, model, history),
            *_searched(case, model, history),
            *_weighted_by_scores(case, model, cases),
            *_cut_by_curve(case, curves, seed),
        ]
    _lucky_splits(cases)
    of_studies = studies.sweeps(cases, final, history)
    taken = {case for sweep in of_studies for case in sweep.causes}
    modelled = [
        (case, model) for case, model in modelled if case not in taken and case.evaluation.metric_calls
    ]
    final = [case for case in final if case not in taken and case.evaluation.metric_calls]
    return [
        *of_studies,
        *_sweeps([(case, model) for case, model in modelled if not case.evaluation.blend], history),
        *_blends([case for case in final if case.evaluation.model is None or case.evaluation.blend], history),
    ]


def _final(held_out: Sequence[JudgedEvaluation], history: History) -> list[JudgedEvaluation]:
    """The evaluations that give final scores.

    One is left out as validation if other rows are scored later, by the same kind of model or in the run's last score.
    """
    origin = history.tables.registry.origin
    rows = {case: case.evaluation.scored.tobytes() for case in held_out}
    latest: dict[tuple[str | None, bytes, bool], int] = {}
    for case in held_out:
        key = _kind(case.evaluation), rows[case], case.evaluation.validation is None
        latest[key] = max(latest.get(key, 0), *(each.order for each in case.evaluation.metric_calls))
    last = max(latest.values(), default=0)

    @lru_cache(maxsize=None)
    def apart(first: bytes, second: bytes) -> bool:
        ours, theirs = (origin[np.frombuffer(each, dtype=np.intp)] for each in (first, second))
        return _share(ours, theirs) < SHARED_ROWS.least_share

    def followed(case: JudgedEvaluation) -> bool:
        evaluation = case.evaluation
        return any(
            order > evaluation.metric_calls[0].order
            and (kind == _kind(evaluation) or order == last)
            and (holdout or evaluation.validation is not None)
            and apart(others, rows[case])
            for (kind, others, holdout), order in latest.items()
        )

    return [case for case in held_out if not followed(case)]


def _kind(evaluation: Evaluation) -> str | None:
    return evaluation.model.fitted.name if evaluation.model else None


def _share(rows: Array, among: Array) -> float:
    return float(np.isin(rows, among).mean())


def _stopped_early(case: JudgedEvaluation, model: RecordedModel) -> list[Cause]:
    """A cause if the scored rows were also given to early stopping."""
    test = case.evaluation.scored_fits[0].test
    if not any(_share(test, table.ids) >= THRESHOLDS.same_rows_share for table in model.stopped_by):
        return []
    facts = {"how": model.fitted.stopped_how, "chosen_at": model.fitted.place}
    return [Cause(TUNED, case.evaluation.metric_calls[0].place, model.fitted.name, facts=facts)]


def _watched_in_training(case: JudgedEvaluation, model: RecordedModel, history: History) -> list[Cause]:
    """A cause if a network was scored on these rows while it trained, and that is not reported as a sweep."""
    evaluation, name = case.evaluation, model.fitted.name
    place = evaluation.metric_calls[0].place
    if model.fitted.run is None:
        return []
    if any(each.incidental for each in evaluation.metric_calls) and not model.stopped_by:
        chosen_at = epochs.best_of_history(evaluation, history)
        if chosen_at is not None:
            return [Cause(TUNED, place, name, facts={"how": "history", "chosen_at": chosen_at})]
    stages = epochs.stages_that_predicted(evaluation, history)
    if stages < THRESHOLDS.fewest_tries or epochs.chooses_stage(evaluation, history):
        return []
    return [Cause(TUNED, place, name, certain=False, facts={"how": "watched", "tries": stages})]


def _searched(case: JudgedEvaluation, model: RecordedModel, history: History) -> list[Cause]:
    """A cause if the model's settings come from a search that saw the scored rows, or this is a search's best score."""
    evaluation = case.evaluation
    if evaluation.searched:
        search = model.fitted.search
        if (
            search is None
            or search.candidates < THRESHOLDS.fewest_tries
            or not history.sources.mentions("best_score_")
        ):
            return []
        facts = {"how": "best-of-search", "tries": search.candidates}
        return [Cause(TUNED, evaluation.metric_calls[0].place, model.fitted.name, facts=facts)]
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
            and _share(evaluation.scored, other.x.ids) > THRESHOLDS.same_rows_share
        ):
            facts = {"how": "search", "tries": search.candidates, "chosen_at": other.fitted.place}
            certain = evaluation.kind == "holdout"
            return [
                Cause(
                    TUNED, evaluation.metric_calls[0].place, model.fitted.name, certain=certain, facts=facts
                )
            ]
    return []


def _weighted_by_scores(
    case: JudgedEvaluation, model: RecordedModel, cases: Sequence[JudgedEvaluation]
) -> list[Cause]:
    """A cause if each weight of a vote is a score that an earlier model got on the rows which the vote is scored on."""
    evaluation = case.evaluation
    written = (text for name, text in model.fitted.settings.items() if name.rpartition("__")[2] == "weights")
    weights = [float(each) for text in written for each in re.findall(r"\d+\.?\d*", text)]
    if len(weights) < 2 or all(each.is_integer() for each in weights) or evaluation.kind != "holdout":
        return []
    scores = [
        (value, call.place)
        for other in (each.evaluation for each in cases)
        if other.model
        and other.model.fitted.id < model.fitted.id
        and _share(evaluation.scored, other.scored) > THRESHOLDS.same_rows_share
        for call in other.metric_calls
        for value in call.values.values()
    ]
    # NumPy writes an array of weights with eight decimals.
    places = [next((at for value, at in scores if abs(value - each) < 1e-7), None) for each in weights]
    if None in places:
        return []
    facts = {"how": "weights", "chosen_at": places[0]}
    return [Cause(TUNED, evaluation.metric_calls[0].place, model.fitted.name, facts=facts)]


def _cut_by_curve(
    case: JudgedEvaluation, drawn: Sequence[tuple[MetricCall, Evaluation]], seed: int
) -> list[Cause]:
    """A cause for each curve of the scored rows that gave a threshold which is then scored on the same rows."""
    if not any(metric_call.span for metric_call in case.evaluation.metric_calls):
        return []
    curves = {
        each.curve or 0: (each, _share(case.evaluation.scored, of.scored) > THRESHOLDS.same_rows_share)
        for each, of in drawn
    }
    causes: dict[MetricCall, Cause] = {}
    for metric_call in case.evaluation.metric_calls:
        source = _curve_behind(metric_call, curves)
        if source is not None and case.evaluation.model:
            facts = {"how": "curve", "chosen_at": source.place}
            fresh = Cause(
                TUNED, metric_call.place, case.evaluation.model.fitted.name, metric_calls=[], facts=facts
            )
            cause = causes.setdefault(source, fresh)
            cause.metric_calls = [*(cause.metric_calls or ()), metric_call]
    for curve, cause in causes.items():
        correct_threshold(case, cause, curve, seed)
    return list(causes.values())


def _curve_behind(metric_call: MetricCall, curves: dict[int, tuple[MetricCall, bool]]) -> MetricCall | None:
    """The curve of the same rows that this call's threshold was taken from, or None."""
    if metric_call.span is None or metric_call.output is None:
        return None
    low, high = metric_call.span
    for value, ids in metric_call.cutoffs.items():
        sources = [curves[id] for id in ids if id in curves]
        if low <= value <= high and sources and all(same_rows for _, same_rows in sources):
            return sources[-1][0]
    for value in (each for each in metric_call.cutoffs if low <= each <= high):
        sources = [each for each in curves.values() if _is_rounded_optimum(each[0], value, metric_call)]
        if sources and all(same_rows for _, same_rows in sources):
            return sources[-1][0]
    threshold = metric_call.output.threshold
    if threshold is None or threshold == round(threshold, 2):
        return None
    earlier = [curve for curve, same_rows in curves.values() if same_rows and curve.order < metric_call.order]
    elsewhere = any(not same_rows for _, same_rows in curves.values())
    return next((c for c in earlier[::-1] if not elsewhere and high in _optima(c)), None)


def _is_rounded_optimum(curve: MetricCall, value: float, metric_call: MetricCall) -> bool:
    """Whether a number that the program held at `metric_call` is a best threshold of an earlier curve, rounded.

    Two decimals often agree by chance, so they count only if the program also holds the exact threshold.
    """
    if curve.order >= metric_call.order or _rounds_to(value, 1, value):
        return False
    short = _rounds_to(value, 2, value)
    return any(
        _rounds_to(best, digits, value)
        for best in _optima(curve)
        if not short or best in metric_call.cutoffs
        for digits in range(2, 7)
    )


def _rounds_to(exact: float, digits: int, value: float) -> bool:
    """Whether rounding gives `value`, within the precision of a 32-bit float."""
    return isclose(round(exact, digits), value, rel_tol=2e-7)


def _optima(curve: MetricCall) -> list[float]:
    """The best thresholds of a curve by the usual criteria."""
    if curve.truth is None or curve.guess is None or not curve.guess.numeric:
        return []
    order = np.argsort(-curve.guess.raw.astype(float), kind="stable")
    scores, events = curve.guess.raw[order], curve.truth.values[order] == max(curve.truth.values)
    ends = np.append(np.flatnonzero(np.diff(scores)), len(scores) - 1)
    hits, alarms = np.cumsum(events)[ends], np.cumsum(~events)[ends]
    recall, rate = hits / hits[-1], alarms / alarms[-1]
    criteria = (recall - rate, recall * (1 - rate), -np.hypot(1 - recall, rate), hits / (ends + 1 + hits[-1]))
    return [float(scores[ends[np.argmax(criterion)]]) for criterion in criteria]


def _sweeps(final: Sequence[tuple[JudgedEvaluation, RecordedModel]], history: History) -> Iterator[Sweep]:
    """Add causes where one kind of model is scored on the same rows at many settings, seeds or thresholds."""
    groups: dict[tuple[str, bool, bytes], list[tuple[JudgedEvaluation, RecordedModel]]] = {}
    for case, model in final:
        if not case.evaluation.searched:
            key = model.fitted.name, case.evaluation.kind == "holdout", case.evaluation.scored.tobytes()
            groups.setdefault(key, []).append((case, model))
    for (name, holdout, _), members in groups.items():
        tries: dict[Place, set[object]] = {}
        staged = epochs.chooses_stage(members[-1][0].evaluation, history)
        for case, model in members:
            for metric_call in case.evaluation.metric_calls:
                threshold = metric_call.output.threshold if metric_call.output else None
                tries.setdefault(metric_call.place, set()).add(_attempt(model, threshold, staged))
        predicted = _predicted(members[-1][0].evaluation, history)
        attempts = set().union(
            *tries.values(), (_attempt(each.model, None, staged) for each in predicted if each.model)
        )
        if len(attempts) < THRESHOLDS.fewest_tries:
            continue
        metric_calls = [metric_call for case, _ in members for metric_call in case.evaluation.metric_calls]
        busiest = max(metric_calls, key=lambda metric_call: len(tries[metric_call.place]))
        first = busiest if len(tries[busiest.place]) > 1 else members[-1][0].evaluation.metric_calls[0]
        causes = {}
        how = "epoch" if staged and len({model.fitted.run for _, model in members}) == 1 else "sweep"
        for case, _ in members:
            touched = [each for each in case.evaluation.metric_calls if each.order >= first.order]
            facts = {"how": how, "tries": len(attempts)}
            if touched:
                causes[case] = Cause(TUNED, first.place, name, [], touched, holdout, facts)
                case.causes.append(causes[case])
        scored = {model for _, model in members}
        labels = [
            each.columns[0].values for each in predicted if each.model not in scored and _are_labels(each)
        ]
        loops = {place for place, made in tries.items() if len(made) >= THRESHOLDS.fewest_tries}
        yield Sweep(causes, loops, len(attempts), labels)


def _are_labels(prediction: Prediction) -> bool:
    return prediction.method == "predict" and len(prediction.columns) == 1


def _predicted(evaluation: Evaluation, history: History) -> list[Prediction]:
    """The predictions of this kind of model for these rows so far, even those that no metric was seen to score."""
    own = evaluation.model
    return [
        each
        for each in history.predictions
        if own
        and each.model
        and each.model.fitted.name == own.fitted.name
        and each.model.fitted.id <= own.fitted.id
        if each.validation is None and np.array_equal(each.x.ids, evaluation.scored_fits[0].test)
    ]


def _attempt(model: RecordedModel, threshold: float | None, staged: bool) -> object:
    """A key for one try: the model's own settings and the threshold.

    Other columns or earlier steps do not change it. A network's stage of training does so only with `staged`.
    """
    settings = {name: value for name, value in model.fitted.settings.items() if staged or name != STAGE}
    last = settings.get("steps", "").rstrip("]").rpartition("[")[2].partition(",")[0]
    own = {k.rpartition("__")[2]: v for k, v in settings.items() if not last or k.startswith(f"{last}__")}
    return tuple(sorted(own.items())), None if threshold in (0.5, 0.0) else threshold


def _lucky_splits(cases: Sequence[JudgedEvaluation]) -> None:
    """Add a cause where a split is made again with the seed that scored best among many."""
    tried: dict[tuple[Place, Place, str], dict[int, float]] = {}
    causes: dict[TrainTestSplit, Cause] = {}
    for case in cases:
        evaluation, side = case.evaluation, case.evaluation.side
        if case.on_training_rows or side is None or not isinstance(side.event, TrainTestSplit):
            continue
        split, seed = side.event, side.event.options.get("random_state")
        if seed is None or evaluation.kind != "holdout":
            continue
        for (loop, _, metric), scores in tried.items():
            best = (min if lower_is_better(metric) else max)(scores.values())
            winners = [each for each, score in scores.items() if score == best]
            if (
                loop != split.place
                and seed in winners
                and len(scores) >= THRESHOLDS.fewest_split_seeds * len(winners)
            ):
                facts = {"how": "split", "tries": len(scores), "chosen_at": loop}
                fresh = Cause(TUNED, evaluation.metric_calls[0].place, "the split", facts=facts)
                case.causes.append(causes.setdefault(split, fresh))
                mean = Unbiased(fmean(scores.values()), "mean-of-splits", stdev(scores.values()), len(scores))
                for each in evaluation.metric_calls:
                    if each.values.get(metric) == best:
                        case.unbiased[each, metric] = mean
                        causes[split].facts.update(metric=metric, effect=luck(metric, best, mean.value))
                break
        first = evaluation.metric_calls[0]
        for metric, score in list(first.values.items())[:1]:
            tried.setdefault((split.place, first.place, metric), {})[seed] = score


def _blends(blended: Sequence[JudgedEvaluation], history: History) -> Iterator[Sweep]:
    """Add causes where one line scores many blends of known models' outputs on the same rows."""
    groups: dict[tuple[Place, bytes], list[JudgedEvaluation]] = {}
    for case in blended:
        groups.setdefault(
            (case.evaluation.metric_calls[0].place, case.evaluation.scored.tobytes()), []
        ).append(case)
    for (place, _), members in groups.items():
        guesses = {each.guess.key for case in members for each in case.evaluation.metric_calls if each.guess}
        rows = members[0].evaluation.scored_fits[0].test
        known = {
            each.model for each in history.predictions if each.model and np.array_equal(each.x.ids, rows)
        }
        if len(guesses) >= THRESHOLDS.fewest_tries and len(known) > 1:
            facts = {"how": "blend", "tries": len(guesses)}
            causes = {case: Cause(TUNED, place, "a blend", facts=dict(facts)) for case in members}
            for case, cause in causes.items():
                case.causes.append(cause)
            yield Sweep(causes, {place}, len(guesses))
