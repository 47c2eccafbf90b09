"""Running one plan on the fit loop, in the recorded order and with the split first."""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from trueup.crossfit.loop import Fit, Prepared, Split, fit_model, prepare
from trueup.crossfit.recipe import Recipe, Transform
from trueup.data.rows import Rows
from trueup.tracing import measures
from trueup.tracing.events import Place
from trueup.tracing.replay.plan import Ask, Given, Holdout, Measured, Plan, Verified
from trueup.tracing.replay.steps import FittedModel, Learner, Replayed, locate
from trueup.tracing.replay.workspace import Workspace, plain

if TYPE_CHECKING:
    from trueup.tracing.events import Array
    from trueup.tracing.replay.plan import Fold, Scores

    Tested = list[tuple[FittedModel, Workspace]]


class StepError(Exception):
    """A step that could not be run again."""

    def __init__(self, step: Replayed, cause: Exception) -> None:
        detail = str(cause).strip().partition("\n")[0][:160]
        super().__init__(f"`{step.name}` failed in replay ({type(cause).__name__}: {detail})")
        self.place: Place = step.place


@contextmanager
def _blaming(step: Replayed) -> Iterator[None]:
    try:
        yield
    except Exception as cause:
        raise StepError(step, cause) from cause


@dataclass(frozen=True)
class _Blamed:
    """A step whose failure names its line."""

    step: Replayed
    name: str

    def fit(self, rows: Rows, seed: int) -> tuple[Transform | None, Rows]:
        with _blaming(self.step):
            return self.step.fit(rows, seed)


class Replay:
    def __init__(self, plan: Plan, seed: int) -> None:
        self.plan, self._seed = plan, seed
        columns = {operand: _unpacked(value) for operand, value in plan.columns.items()}
        self._all = Rows(Workspace(columns), plan.strata, plan.rows)
        self._base = self._all.take(locate(self._all, plan.base))

    def verify(self) -> Verified:
        """Run the steps as they were recorded, and compare with what the program reported."""
        plan = self.plan
        pinned = [replace(step, pinned=True) for step in plan.steps[: plan.shared]]
        tested, real = [], []
        for number, prepared in enumerate(
            self._prepare(pinned, plan.steps[plan.shared :], self._all, plan.recorded)
        ):
            fit = self._fit(plan.model, prepared)
            tested.append((cast(FittedModel, fit.model), prepared.test.x))
            if plan.real_test is not None:
                rows = self._all.x[locate(self._all, plan.real_test[number])]
                real.append((cast(FittedModel, fit.model), fit.transform(rows)))
        scores = self._scores(tested, as_recorded=True)
        rows = sum(len(test) for _, test in plan.recorded)
        allowed = 1.5 / rows + 0.001 if plan.exact else 1 / rows**0.5 + 0.005
        agrees = [_agrees(ask.reported, found, allowed) for ask, found in zip(plan.asks, scores)]
        return Verified(plan.id, scores, agrees, self._scores(real) if real else None)

    def measure(self, round_: int, variants: Sequence[bool]) -> Measured:
        """The honest order on the program's kind of split in round 0, and on a fresh one in later rounds."""
        plan = self.plan
        folds = self._folds(round_)
        honest = list(self._prepare([], plan.steps, self._base, folds))
        model, searched = self._search(honest) if round_ == 0 else (plan.model, False)
        results: list[Scores | None] = []
        for early, wanted in zip(plan.variants, variants):
            before = [plan.steps[position] for position in early]
            after = [step for step in plan.steps if step not in before]
            results.append(
                self._run(model, self._prepare(before, after, self._base, folds)) if wanted else None
            )
        return Measured(plan.id, self._run(model, honest), results, searched)

    def _folds(self, round_: int) -> list[Fold]:
        base = self._base
        folds = self.plan.split.split(base.position, base.y, self._seed)
        if round_ == 0:
            return folds
        train, test = folds[0]
        shape = {"train_size": len(train), "test_size": len(test), "stratify": True}
        if len(train) + len(test) > len(base):
            del shape["train_size"]
        return Holdout(shape).split(base.position, base.y, self._seed + 7919 * round_)

    def _search(self, folds: list[Prepared]) -> tuple[Learner, bool]:
        """The model with its settings chosen afresh on honest rows, where that is asked for and works."""
        plan = self.plan
        with suppress(StepError, ValueError):
            if plan.candidates is not None:
                models = [replace(plan.model, settings=each) for each in pickle.loads(plan.candidates)]
                return max(models, key=partial(self._merit, folds)), True
            if plan.search is not None and len(folds) == 1:
                search = replace(plan.model, step=replace(plan.model.step, blob=plan.search))
                chosen = cast(FittedModel, self._fit(search, folds[0]).model).estimator.best_params_
                return replace(plan.model, settings=chosen), True
        return plan.model, False

    def _merit(self, folds: list[Prepared], model: Learner) -> float:
        try:
            return fmean(next(iter(self._run(model, folds)[0].values())))
        except (StepError, StopIteration):
            return -np.inf

    def _prepare(
        self, before: Sequence[Replayed], after: Sequence[Replayed], rows: Rows, folds: Sequence[Fold]
    ) -> Iterator[Prepared]:
        """Each fold, ready for its model. The steps before the split run once for all of them."""
        early, late = (tuple(_Blamed(step, step.name) for step in steps) for steps in (before, after))
        shared = prepare(Recipe(self.plan.model, before=early), rows, _everything, self._seed)
        for fold in folds:
            split = Split(*(locate(shared.train, side) for side in fold))
            prepared = prepare(Recipe(self.plan.model, after=late), shared.train, split, self._seed)
            yield replace(prepared, transforms=shared.transforms + prepared.transforms)

    def _fit(self, model: Learner, prepared: Prepared) -> Fit:
        with _blaming(model.step):
            return fit_model(model, prepared, self._seed)

    def _run(self, model: Learner, folds: Iterator[Prepared] | list[Prepared]) -> Scores:
        return self._scores(
            [(cast(FittedModel, self._fit(model, each).model), each.test.x) for each in folds]
        )

    def _scores(self, tested: Tested, as_recorded: bool = False) -> Scores:
        scores: Scores = []
        for ask in self.plan.asks:
            scores.append({})
            with suppress(ValueError, TypeError, KeyError, IndexError, AttributeError):
                folds = self._values(ask, tested, as_recorded and ask.own)
                named = [name for name in ask.reported if all(name in fold for fold in folds)]
                scores[-1] = {name: [fold[name] for fold in folds] for name in named}
        return scores

    def _values(self, ask: Ask, tested: Tested, own: bool) -> list[dict[str, float]]:
        options, label = pickle.loads(ask.measure.options or b""), self.plan.model.step.label
        labels = [label.pack(x) if label else None for _, x in tested]
        if ask.measure.function is None:
            return [_by_scorers(options, model, x, y) for (model, x), y in zip(tested, labels)]
        guesses = [_guess(ask, model, x) for model, x in tested]
        truths = guesses if own else [_renamed(ask, plain(y).ravel()) for y in labels]
        pairs = (
            [(np.concatenate(truths), np.concatenate(guesses))] if self.plan.pooled else zip(truths, guesses)
        )
        order = -1 if ask.output and ask.output.swapped else 1
        return [measures.measure(ask.measure.function, options, *pair[::order]) for pair in pairs]

    @property
    def repeatable(self) -> bool:
        """Whether further splits add anything. Several folds have a spread already."""
        split = self.plan.split
        return isinstance(split, Holdout) or (isinstance(split, Given) and len(split.folds) == 1)


def _everything(rows: Rows) -> Split:
    return Split(np.arange(len(rows)), np.arange(0))


def _unpacked(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    from scipy.sparse import csr_matrix

    return csr_matrix(tuple(part.copy() for part in value[:3]), shape=value[3])


def _agrees(reported: dict[str, float], found: dict[str, list[float]], allowed: float) -> bool:
    return all(
        name in found and abs(fmean(found[name]) - value) <= allowed * max(1, abs(value)) * _slack(name)
        for name, value in reported.items()
    )


def _slack(metric: str) -> float:
    """A figure of one class rests on fewer rows than accuracy does."""
    return 1.0 if metric in ("accuracy", "roc_auc") else 2.0


def _by_scorers(scorers: dict[str, Any], model: FittedModel, x: Workspace, y: Any) -> dict[str, float]:
    from sklearn.metrics import check_scoring

    table = model.inputs.pack(x)
    found = {
        name: check_scoring(model.estimator, each)(model.estimator, table, y)
        for name, each in scorers.items()
    }
    return {name: float(value) for name, value in found.items() if np.isfinite(value)}


def _guess(ask: Ask, model: FittedModel, x: Workspace) -> Array:
    output = ask.output
    if output is None:
        raise ValueError("the metric's predictions are unknown")
    values = model.output(output.method, x)
    values = values[:, output.column] if output.column is not None else values
    if output.threshold is not None:
        above = values.ravel() >= output.threshold if output.inclusive else values.ravel() > output.threshold
        return _renamed(ask, np.asarray(getattr(model.estimator, "classes_", (0, 1)))[above.astype(int)])
    return _renamed(ask, values.ravel()) if output.method == "predict" else values


def _renamed(ask: Ask, classes: Array) -> Array:
    return np.array([ask.names[each] if ask.names else each for each in classes.tolist()])
