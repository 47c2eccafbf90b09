"""The faults of a run in the order in which they are repaired, and the repairs to try for each."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

from trueup.repair import distant_steps, fitted_steps, loops, pipelines, resampling, scoring, tables, tuning
from trueup.repair.faults import Fault, Repair, crossed_split
from trueup.tracing.judge import kinds
from trueup.tracing.judge.causes import Cause, JudgedEvaluation
from trueup.tracing.lineage.graph import upstream
from trueup.tracing.lineage.history import History

DROPPED = "target-leak"
_STEPS = (kinds.RESAMPLED, kinds.SELECTED, kinds.ENCODED, kinds.PREPROCESSED)
_IN_FOLDS = "steps before a cross-validation"
_FITTED = (
    fitted_steps.fit_on_the_training_part,
    fitted_steps.fit_after_the_split,
    fitted_steps.fit_on_the_training_rows,
    fitted_steps.repeat_on_each_side,
    fitted_steps.find_the_training_rows_at_the_step,
    pipelines.join_the_model,
)
# The repairs of a kind are tried in this order, from the one that authors would most likely write themselves.
_REPAIRS: dict[str, Sequence[Repair]] = {
    kinds.SWAPPED: (scoring.put_the_labels_first,),
    kinds.SELF_SCORED: (scoring.score_against_the_labels,),
    kinds.ON_TRAIN: (
        scoring.fit_on_the_training_side,
        scoring.score_the_test_side,
        scoring.cross_validate_the_score,
    ),
    kinds.TUNED: (tuning.choose_without_the_test_rows,),
    _IN_FOLDS: (
        loops.sample_in_each_tables_folds,
        pipelines.move_into_a_pipeline,
        distant_steps.hand_all_steps_to_the_folds,
        pipelines.replace_with_library_steps,
        distant_steps.hand_the_last_steps_to_the_folds,
    ),
    kinds.TEST_RESAMPLED: (resampling.keep_the_test_rows,),
    kinds.RESAMPLED: (
        resampling.resample_the_training_part,
        loops.sample_after_each_tables_split,
        resampling.pass_the_sampler_in,
        pipelines.resample_after_the_split_and_in_folds,
        resampling.draw_after_the_split,
        resampling.resample_after_the_split,
        resampling.resample_at_the_fit,
    ),
    kinds.SELECTED: _FITTED,
    kinds.ENCODED: _FITTED,
    kinds.PREPROCESSED: _FITTED,
    DROPPED: (
        tables.drop_from_the_features,
        tables.drop_above_the_split,
        tables.drop_at_the_split,
        tables.drop_from_the_file,
    ),
    kinds.DUPLICATES: (tables.keep_copies_apart,),
    kinds.GROUPED: (tables.keep_groups_together,),
}


@dataclass(frozen=True)
class Task:
    """A fault with the repairs that may remove it. One that `waits` is repaired only when no other can be."""

    fault: Fault
    repairs: Sequence[Repair]
    waits: bool


def tasks(cases: Sequence[JudgedEvaluation], history: History, drop: Collection[str]) -> list[Task]:
    """The faults of a run. `drop` names the columns that the user has confirmed as leaks."""
    grouped: dict[tuple[str, Hashable], list[tuple[JudgedEvaluation, Cause]]] = {}
    for case in cases:
        for cause in (*case.causes, *dropped_columns(case, drop)):
            key: tuple[str, Hashable] = cause.check, (cause.place, cause.place.caller)
            validation = case.evaluation.validation
            if cause.check in _STEPS and validation and crossed_split(case, cause, history) is None:
                key = _IN_FOLDS, frozenset(each.place for each in case.causes if each.check in _STEPS)
            elif cause.check == DROPPED:
                key = DROPPED, cause.name
            elif cause.check == kinds.TUNED:
                key = cause.check, cause.facts.get("chosen_at", cause.place)
            if cause.check != kinds.FROM_LABEL or cause.name not in drop:
                grouped.setdefault(key, []).append((case, cause))

    def order(key: tuple[str, Hashable]) -> tuple[int, float]:
        # Steps move to the line after the split one by one, so the last of them goes first.
        kind = kinds.RESAMPLED if key[0] in _STEPS else key[0]
        moment = max((each.moment for _, cause in grouped[key] for each in cause.subjects), default=0)
        return [*_REPAIRS, kind].index(kind), -moment

    # A sampler that moves below a split comes before the folds, and must join the same pipeline as the other steps.
    moving = {case for key, touched in grouped.items() if key[0] == kinds.RESAMPLED for case, _ in touched}
    found = [
        Task(
            Fault(grouped[key], history),
            _REPAIRS.get(key[0], ()),
            waits=key[0] == _IN_FOLDS and any(case in moving for case, _ in grouped[key]),
        )
        for key in sorted(grouped, key=order)
    ]
    return sorted(found, key=lambda task: task.waits)


def dropped_columns(case: JudgedEvaluation, drop: Collection[str]) -> list[Cause]:
    """A cause for each column of `drop` that reaches an evaluation's model."""
    model = case.evaluation.model
    if model is None or not drop:
        return []
    names = {each.name for each in upstream(model.x.variables)}
    return [Cause(DROPPED, model.fitted.place, name) for name in drop if name in names]
