"""Out-of-fold predictions, from the best of the models or from a column of scores made elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trueup.checks.facts import AttributionShift, AuditInput, TableFacts
from trueup.commands.audit.candidates import CandidateModel
from trueup.commands.audit.holdout import HoldoutPlan
from trueup.data.score_column import as_ranking, learn_score_column, raw_probability
from trueup.errors import InputError
from trueup.explain.attribution import explain_fit, summarise
from trueup.parallel.executor import Executor
from trueup.results.audit import Attribution, AttributionMethod, Models
from trueup.results.policy import ScoreColumn
from trueup.search.sampling import sample_rows
from trueup.stats.arrays import Floats
from trueup.text import count
from trueup.validation.comparison import compare_models, has_unproven_lead
from trueup.validation.folds import OutOfFold, Scored, score_fitted, validate_and_fit
from trueup.validation.learning_curve import FitPlan, with_enough_rows, with_fewer_folds
from trueup.validation.loop import Fit, Predictions, Split, fit_recipe
from trueup.validation.recipe import Recipe

_TWICE_BELOW = 10_000
_EXPLAINED_ROWS = 1_500
_MOST_SHIFTS = 4


@dataclass(frozen=True)
class Scoring:
    """Raw predictions for the folds and the holdout, and the model or column that made them."""

    folds: OutOfFold
    holdout: Scored
    steps: tuple[str, ...]
    scorer: Fit | ScoreColumn
    notes: tuple[str, ...] = ()
    models: Models | None = None
    attribution: tuple[Attribution, ...] = ()
    attribution_method: AttributionMethod | None = None
    attribution_shifts: tuple[AttributionShift, ...] | None = None
    fitted_rows: int | None = None
    has_fewer_folds: bool = False

    @property
    def probabilities(self) -> bool:
        return isinstance(self.scorer, Fit) or self.scorer.centre is None


@dataclass(frozen=True)
class Validated:
    """A model's out-of-fold predictions, and its final fit if that has been made already."""

    model: CandidateModel
    recipe: Recipe
    folds: OutOfFold
    fit: Fit | None


def validate(
    inputs: AuditInput,
    plan: HoldoutPlan,
    columns: Sequence[str],
    candidates: Sequence[CandidateModel],
    executor: Executor,
) -> tuple[FitPlan, list[Validated]]:
    """Cross-validate every model on these columns and the same folds. Returns the folds too.

    Fewer folds prove a lead less often. So if a lead that they cannot prove would decide, the usual folds are run.
    """
    fits = _plan_fits(inputs, plan, columns, candidates, executor)
    validated = _validate_on(inputs, plan, fits, columns, candidates, executor)
    tried = {each.model.name: each.folds for each in validated}
    # In a sample of a larger table, such a lead decides in any case.
    if fits.usual is not None and inputs.whole is None and has_unproven_lead(tried):
        return fits.usual, _validate_on(inputs, plan, fits.usual, columns, candidates, executor)
    return fits, validated


def _plan_fits(
    inputs: AuditInput,
    plan: HoldoutPlan,
    columns: Sequence[str],
    candidates: Sequence[CandidateModel],
    executor: Executor,
) -> FitPlan:
    """The folds on which every candidate is judged. Those of a small table are drawn twice if models are trained.

    The built-in models of a large table learn from no more rows than they need. A user's own estimator gets all.
    """
    splitter = plan.splitter.repeated(2 if inputs.trains and len(inputs.y) < _TWICE_BELOW else 1)
    whole = FitPlan(splitter.split(plan.split.train, inputs.y, inputs.options.seed), plan.split)
    if inputs.options.fit_all_rows or not candidates or not all(each.is_built_in for each in candidates):
        return whole
    recipes = [each.recipe(columns) for each in candidates]
    sampled = with_enough_rows(whole, recipes, candidates[0].rows, splitter, inputs.options.seed, executor)
    return with_fewer_folds(whole, inputs.y, splitter, inputs.options.seed) if sampled is whole else sampled


def given_scores(inputs: AuditInput, plan: HoldoutPlan, fits: FitPlan, column: str) -> Scoring:
    """Use a column's scores as the predictions. The folds then serve only to choose the calibrator and the rule."""
    both, training = inputs.with_test, plan.split.train
    scores = both.table.frame[column].to_numpy()
    reading = learn_score_column(column, scores[training], inputs.y[training])
    if reading.centre is None and (outside := int(((scores < 0) | (scores > 1)).sum())):
        if inputs.test is not None:
            raise InputError(
                f"--test: `{column}` is between 0 and 1 in the training table, but not in "
                f"{count(outside, 'row')} of {inputs.test.origin.name}. Give both the same kind of score."
            )
        reading = as_ranking(column, scores[training])
    raw = raw_probability(reading, scores)
    *folds, holdout = (
        Scored.of(
            Predictions(split.test, both.y[split.test], raw[split.test], split.fold, split.repeat),
            both.weight,
        )
        for split in (*fits.splits, plan.split)
    )
    margins = (
        f"`{column}` is not between 0 and 1, so it was read as a ranking, and turned into probabilities."
    )
    return Scoring(
        OutOfFold(tuple(folds), 0.0, plan.clusters(inputs), _times(inputs)),
        holdout,
        (),
        reading,
        () if ((scores >= 0) & (scores <= 1)).all() else (margins,),
        has_fewer_folds=fits.usual is not None,
    )


def _times(inputs: AuditInput) -> Floats | None:
    return None if inputs.clock is None else inputs.clock.times


def _validate_on(
    inputs: AuditInput,
    plan: HoldoutPlan,
    fits: FitPlan,
    columns: Sequence[str],
    candidates: Sequence[CandidateModel],
    executor: Executor,
) -> list[Validated]:
    splits, clusters, validated = fits.splits, plan.clusters(inputs), []
    # A worker would idle during the last round of folds, so it makes the final fit in case this model wins.
    final = fits.final if len(splits) % executor.workers else None
    for place, each in enumerate(candidates):
        recipe, stage = each.recipe(columns), f"Cross-validating {each.name}"
        if fits.shared is None:
            scored, fit = validate_and_fit(
                recipe, splits, final, each.rows, inputs.options.seed, executor, stage
            )
        else:
            scored, fit = score_fitted(fits.shared[place], splits, fits.final, each.rows, executor, stage)
        folds = OutOfFold(scored, fits.overlap, clusters, _times(inputs))
        validated.append(Validated(each, recipe, folds, fit))
    return validated


def train(
    inputs: AuditInput,
    plan: HoldoutPlan,
    fits: FitPlan,
    validated: Sequence[Validated],
    executor: Executor,
    winner: str | None = None,
) -> Scoring:
    """Make the final fit of one model: the `winner`, or else the best by average precision."""
    models = compare_models({each.model.name: each.folds for each in validated}, inputs.whole is not None)
    models = models if winner is None else Models(winner, models.candidates)
    chosen = next(each for each in validated if each.model.name == models.chosen)
    executor.progress(f"Fitting {models.chosen}")
    fit = chosen.fit or fit_recipe(chosen.recipe, chosen.model.rows, fits.final, inputs.options.seed)
    return Scoring(
        chosen.folds,
        Scored.of(fit.predictions, inputs.with_test.weight),
        chosen.recipe.order(),
        fit,
        tuple(each.model.note for each in validated if each.model.note),
        models,
        fitted_rows=len(fits.final.train) if len(fits.final.train) < len(plan.split.train) else None,
        has_fewer_folds=fits.usual is not None,
    )


def explained(scoring: Scoring, candidates: Sequence[CandidateModel], facts: TableFacts) -> Scoring:
    """The result of `train`, with the chosen model's SHAP attribution. A column of scores has none."""
    if scoring.models is None:
        return scoring
    assert isinstance(scoring.scorer, Fit)
    chosen = next(each for each in candidates if each.name == scoring.models.chosen)
    attribution, method = _attribute(scoring.scorer, chosen, facts.columns, facts.inputs, facts)
    shifts = _attribution_shifts(attribution, chosen, facts.inputs, facts)
    return replace(scoring, attribution=attribution, attribution_method=method, attribution_shifts=shifts)


def _attribute(
    fit: Fit, model: CandidateModel, columns: tuple[str, ...], inputs: AuditInput, facts: TableFacts
) -> tuple[tuple[Attribution, ...], AttributionMethod]:
    rows = sample_rows(facts.training, _EXPLAINED_ROWS, inputs.options.seed)
    shap, method = explain_fit(fit, model.rows.x, columns, rows, inputs.options.seed)
    derived = {relation.column for relation in facts.redundancy.relations}
    return summarise(shap, inputs.features, facts.training, derived), method


def _attribution_shifts(
    attribution: tuple[Attribution, ...], model: CandidateModel, inputs: AuditInput, facts: TableFacts
) -> tuple[AttributionShift, ...]:
    """Refit without each of the most credited derived columns, to see where its credit goes."""
    sources = {relation.column: relation.sources for relation in facts.redundancy.relations}
    assert facts.brief_runner is not None
    rows = facts.brief_runner.sample
    ranked = [(rank, each) for rank, each in enumerate(attribution, 1) if each.redundant]
    attribution_shifts = []
    for rank, derived in ranked[:_MOST_SHIFTS]:
        rest = tuple(name for name in facts.columns if name != derived.column)
        fit = fit_recipe(model.recipe(rest), model.rows, Split(rows, rows[:1]), inputs.options.seed)
        before, after = (
            sum(each.share for each in credit if each.column in sources[derived.column])
            for credit in (attribution, _attribute(fit, model, rest, inputs, facts)[0])
        )
        attribution_shifts.append(
            AttributionShift(derived.column, sources[derived.column], rank, derived.share, before, after)
        )
    return tuple(attribution_shifts)
