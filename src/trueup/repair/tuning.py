"""Repairs of choices that were made on the test rows: they are made on validation rows from the training part."""

import ast
from collections import Counter
from collections.abc import Sequence

import numpy as np

from trueup.repair import syntax
from trueup.repair.draft import Draft, without_unused
from trueup.repair.faults import PREDICTING, Fault
from trueup.repair.scoring import fit_on_the_training_side, metric_at
from trueup.repair.source import Source, Statement, swaps_for
from trueup.repair.syntax import CannotRepair
from trueup.tracing.events import Place
from trueup.tracing.judge.tuning import THRESHOLDS
from trueup.tracing.lineage.history import Prediction, RecordedMetric

_WATCHED = ("eval_set", "validation_data")
_PICKING = (
    "max",
    "min",
    "argmax",
    "argmin",
    "nanargmax",
    "idxmax",
    "idxmin",
    "argsort",
    "sorted",
    "sort_values",
    "nlargest",
)
_CHOOSE = "Choose on the validation rows, so that the test rows decide nothing."


class _Validation:
    """Validation rows that are taken from the arguments of a `fit`, above the statement `first`."""

    def __init__(self, draft: Draft, fit: ast.Call, first: Statement) -> None:
        x, y = syntax.features_and_labels(fit)
        self.fit_x, self.x, self.fit_y, self.y = map(draft.fresh, ("X_fit", "X_valid", "y_fit", "y_valid"))
        self.for_training = {ast.unparse(x): self.fit_x, ast.unparse(y): self.fit_y}
        split, labels = (
            draft.imported(first, "sklearn.model_selection", "train_test_split"),
            draft.source.text(y),
        )
        draft.insert_before(
            first,
            "Hold out validation rows from the training part, for the choice below.",
            f"{self.fit_x}, {self.x}, {self.fit_y}, {self.y} = "
            f"{split}({draft.source.text(x)}, {labels}, test_size=0.2, stratify={labels}, random_state=0)",
        )


def choose_without_the_test_rows(source: Source, fault: Fault) -> Source:
    how, place = fault.cause.facts["how"], fault.cause.facts.get("chosen_at")
    if how == "search":
        return fit_on_the_training_side(source, fault, place)
    if how in ("early-stopping", "checkpoint", "learning-rate"):
        return _stop_on_validation_rows(source, source.call_at(place, "fit"))
    if how in ("curve", "sweep"):
        return _choose_on_validation_rows(source, fault, place)
    if how == "weights":
        raise CannotRepair(
            "the vote's weights are the reported test scores, so they need validation rows of their own"
        )
    if how == "split":
        raise CannotRepair(
            "the split itself was chosen by its score, so only you can say which one to report"
        )
    raise CannotRepair("the best try is the only score, and no later score uses the choice")


def _stop_on_validation_rows(source: Source, fit: ast.Call) -> Source:
    watched = syntax.argument(fit, None, *_WATCHED)
    written = source.definition(watched) if watched else None
    pairs = (
        written.elts
        if isinstance(written, ast.List) and isinstance(written.elts[0], ast.Tuple)
        else [written]
    )
    if written is None or not all(
        isinstance(each, ast.Tuple | ast.List) and len(each.elts) == 2 for each in pairs
    ):
        raise CannotRepair("the rows for early stopping are not given as pairs of features and labels")
    draft = Draft(source)
    rows = _Validation(draft, fit, source.owner(written))
    draft.swap(swaps_for(syntax.features_and_labels(fit), rows.for_training))
    for x, y in (each.elts for each in pairs if isinstance(each, ast.Tuple | ast.List)):
        training = ast.unparse(x) in rows.for_training
        draft.swap({x: rows.fit_x, y: rows.fit_y} if training else {x: rows.x, y: rows.y})
    draft.explain(source.owner(fit), "Stop by the validation rows, so that the test rows decide nothing.")
    return draft.apply()


def _choose_on_validation_rows(source: Source, fault: Fault, curve: Place | None) -> Source:
    """Run the statements that choose a threshold or a setting on validation rows. The final score stays as it is."""
    scored = fault.cases[-1].evaluation
    kind = scored.model_name
    predictions = [
        each
        for each in fault.history.predictions
        if each.model
        and each.model.fitted.name == kind
        and np.array_equal(each.x.ids, scored.scored_fits[0].test)
    ]
    metrics = [each.event for each in fault.history.scores if isinstance(each, RecordedMetric)]
    tries = _repeated([each.place for each in predictions]) or _repeated([each.place for each in metrics])
    last = source.at(scored.metric_calls[-1].place)
    if last in map(source.at, tries):
        last = source.at(metrics[-1].place)
    helper = _call_that_chooses(source, curve, last) if curve else None
    statements = [helper] if helper else map(source.at, [curve] if curve else tries)
    choosing = list(dict.fromkeys(each.outermost(last) for each in statements))
    uses = [
        [each for each in metrics if source.at(each.place) in _after_the_pick(source, first, helper)]
        for first in choosing
    ]
    if not uses or not all(uses):
        raise CannotRepair("no later score is seen to use the choice, which may have been read and typed in")
    using = uses[-1]
    metric = metric_at(source, using[0])
    final = source.owner(metric)
    draft, inside = (
        Draft(source),
        [each for each in source.statements if {each, *each.parents} & set(choosing)],
    )
    tried = [each for each in predictions if source.at(each.place) in inside]
    fits = [source.call_at(each.model.fitted.place, "fit") for each in tried or predictions if each.model]
    fits = list(dict.fromkeys(fits))
    changed = [*choosing, *(source.owner(each).outermost(final) for each in fits if tried)]
    first = min(changed, key=lambda each: each.order)
    rows = _Validation(draft, fits[0], first)
    test_x, test_y = _test_rows(source, metric, predictions)
    texts = {test_x: rows.x, test_y: rows.y}
    names = (node for each in choosing for node in ast.walk(each.node) if isinstance(node, ast.Name))
    texts |= {
        node.id: texts[same] for node in names if (same := ast.unparse(source.definition(node))) in texts
    }
    if tried:
        draft.swap(
            swaps_for([each for fit in fits for each in syntax.features_and_labels(fit)], rows.for_training)
        )
    else:
        texts |= _predicted_again(draft, inside, predictions, rows, first)
    draft.swap(swaps_for([each.node for each in choosing], texts))
    for each in choosing:
        draft.explain(each, _CHOOSE)
    return without_unused(source, draft.apply())


def _call_that_chooses(source: Source, curve: Place, score: Statement) -> Statement | None:
    """For a curve in a function of the program: the call of that function beside the score. Otherwise None."""
    if source.at(curve).beside(score):
        return None
    call = next((each for each in source.stack(curve) if each.beside(score)), None)
    if call is None:
        raise CannotRepair("the choice and the score that uses it are in two different functions")
    return call


def _after_the_pick(source: Source, tries: Statement, helper: Statement | None) -> set[Statement]:
    """The statements that use what the program picks among the results of `tries`.

    It picks by their best, by a comparison, or within the function that `helper` calls.
    """
    own = [each for each in source.statements if each is tries or tries in each.parents]
    picks = [
        each
        for each in (*own, *source.dependents(tries))
        if (syntax.calls(each.node, _PICKING) and not syntax.only_shows(each.node))
        or isinstance(each.node, ast.If)
        or each is helper
    ]
    return {later for each in picks for later in source.dependents(tries if each in own else each)}


def _repeated(places: Sequence[Place]) -> list[Place]:
    return [place for place, times in Counter(places).items() if times >= THRESHOLDS.fewest_tries]


def _test_rows(source: Source, metric: ast.Call, predictions: Sequence[Prediction]) -> tuple[str, str]:
    """The expressions for the test rows' features and labels."""
    if syntax.called(metric) == "score":
        x, y = syntax.features_and_labels(metric)
        return ast.unparse(x), ast.unparse(y)
    predicting = syntax.calls(source.at(predictions[-1].place).node, PREDICTING) if predictions else []
    if not predicting or not predicting[0].args or not metric.args:
        raise CannotRepair("the test rows are not plain arguments")
    return ast.unparse(predicting[0].args[0]), ast.unparse(metric.args[0])


def _predicted_again(
    draft: Draft,
    choosing: Sequence[Statement],
    predictions: Sequence[Prediction],
    rows: _Validation,
    first: Statement,
) -> dict[str, str]:
    """Predict the validation rows with a copy of the model. Returns the new variable for each that the choice reads."""
    source, renamed = draft.source, {}
    read = set().union(*(syntax.reads(each.node) for each in choosing))
    for statement in dict.fromkeys(source.at(each.place) for each in predictions):
        for name in syntax.binds(statement.node) & read:
            value, calls = syntax.value_of(statement.node, name), syntax.calls(statement.node, PREDICTING)
            if value is not None and calls and calls[0].args and source.last_change(name, first) is statement:
                clone, model = draft.imported(first, "sklearn.base", "clone"), syntax.receiver(calls[0])
                copy = f"{clone}({source.text(model)}).fit({rows.fit_x}, {rows.fit_y})"
                renamed[name] = draft.fresh(f"{name}_valid")
                text = source.text(value, {calls[0].args[0]: rows.x, model: copy})
                why = (
                    "A copy of the model predicts them, so that the model itself keeps all its training rows."
                )
                draft.insert_before(first, why, f"{renamed[name]} = {text}")
    if not renamed:
        raise CannotRepair("the predictions that the choice uses were not found")
    return renamed
