"""The parts of the report that say what was audited, and how."""

import numpy as np

from trueup.checks.facts import AuditInput, HoldoutFacts, HoldoutTable, TableFacts
from trueup.commands.audit.holdout import HoldoutPlan
from trueup.commands.audit.scoring import Scoring
from trueup.results.audit import Column, Data, HoldoutFile, Role, SplitProtocol
from trueup.text import count, left_out, named, percent
from trueup.validation.folds import OutOfFold
from trueup.validation.learning_curve import THRESHOLDS
from trueup.validation.splitters import FOLDS

_ASKED_ABOUT = 5
_LEAST_LONE_AUC = 0.6


def data(inputs: AuditInput, facts: TableFacts) -> Data:
    table, label = inputs.table, inputs.label
    roles: dict[str, Role] = {name: why.role for name, why in facts.left_out.items()}
    roles |= dict.fromkeys(facts.leaks.removed, "leak")
    roles |= inputs.roles
    return Data(
        rows=len(table),
        positives=int(inputs.y.sum()),
        target=inputs.target,
        positive=label.positive,
        negative=label.negative,
        base_rate=float(np.average(inputs.y, weights=inputs.weight)),
        columns=tuple(
            Column(name, kind, roles.get(name, "feature"), table.frame[name].null_count())
            for name, kind in table.types.items()
        ),
        rows_read=table.origin.rows_read,
        left_out=dict(table.origin.left_out),
        notes=(
            *table.origin.notes,
            *([label.note] if label.note else []),
            *_population(inputs),
        ),
        periods=facts.snapshots.periods,
    )


def _population(inputs: AuditInput) -> list[str]:
    if inputs.column("weight") is None and inputs.options.base_rate is None:
        return []
    how = (
        "`--base-rate`" if inputs.column("weight") is None else f"the weights in `{inputs.column('weight')}`"
    )
    rate = inputs.whole.base_rate if inputs.whole else float(np.average(inputs.y, weights=inputs.weight))
    return [f"By {how}, every figure is for a population with a base rate of {percent(rate)}."]


def protocol(facts: TableFacts, plan: HoldoutPlan, scoring: Scoring | None) -> SplitProtocol:
    inputs, split = facts.inputs, plan.split
    repeats = 0 if scoring is None else len({fold.repeat for fold in scoring.folds.folds})
    folds = 0 if scoring is None else len(scoring.folds.folds) // repeats
    notes = [] if scoring is None else list(scoring.notes)
    if inputs.test is not None:
        notes += _about_the_test_set(inputs.test)
    gap = len(inputs.with_test.y) - len(split.train) - len(split.test)
    if gap and inputs.whole is None:
        notes.append(
            f"A gap of one horizon ({count(gap, 'row')}) lies before the holdout, as before each fold."
        )
    if inputs.campaigns is not None and (inputs.options.capacity or 0) >= 1:
        notes.append("The capacity is for each period.")
    if scoring is not None and scoring.has_fewer_folds:
        notes.append(
            f"A table this large has {folds} folds, which saves time. `--fit-all-rows` gives {FOLDS}."
        )
    elif 0 < folds < FOLDS:
        notes.append(f"There are {folds} folds, not {FOLDS}: no more could each hold both classes.")
    if scoring is not None and len(np.unique(scoring.holdout.y)) < 2:
        notes.append("The holdout has one class only, so it has no AUC or average precision.")
    if scoring is not None and scoring.fitted_rows is not None:
        notes.append(_about_the_fitted_rows(scoring.fitted_rows, scoring.folds, inputs.clock is not None))
    if facts.brief_runner is not None and len(facts.brief_runner.sample) < len(split.train):
        notes.append(
            "Searches and effects used samples of the rows." + " Counts are exact." * (inputs.whole is None)
        )
    return SplitProtocol(
        split="time"
        if inputs.clock is not None
        else "grouped"
        if inputs.groups is not None
        else "stratified",
        copies_together=plan.copies.together is not None,
        development_rows=len(split.train),
        sealed_rows=len(split.test),
        gap_rows=gap,
        folds=folds,
        repeats=repeats,
        steps=() if scoring is None else scoring.steps,
        notes=tuple(notes),
        test_file=None if facts.holdout is None else _test_file(facts.holdout),
        fitted_rows=None if scoring is None else scoring.fitted_rows,
    )


def _about_the_fitted_rows(rows: int, folds: OutOfFold, is_forward: bool) -> str:
    fitted = (
        f"Each fit used at most {count(rows, 'random training row')}."
        if is_forward
        else f"Each model was fitted once, on {count(rows, 'random training row')}, and the folds are the other "
        f"{sum(len(fold.y) for fold in folds.folds):,}."
    )
    return (
        f"{fitted} By the learning curve, more rows would add under {THRESHOLDS.most_loss} to the AUC. "
        "To use them all, pass `--fit-all-rows`."
    )


def _about_the_test_set(test: HoldoutTable) -> list[str]:
    name, origin = test.origin.name, test.origin
    notes = [f"The holdout is your test set, `{name}`.{left_out(origin.rows_read, origin.left_out)}"]
    if test.unusable:
        notes.append(f"The test set has no usable {named(test.unusable)}, which the score does not need.")
    if test.extra:
        notes.append(f"Columns that only the test set has are ignored: {named(test.extra)}.")
    return notes + [f"In the test set: {note}" for note in origin.notes]


def _test_file(holdout: HoldoutFacts) -> HoldoutFile:
    test = holdout.test
    customers = () if holdout.is_later else (each for each in holdout.customers if each.is_key)
    shared = np.zeros(len(test.rows), dtype=bool)
    for each in filter(None, (holdout.copies, *customers)):
        shared |= each.rows
    return HoldoutFile(
        name=test.origin.name,
        sha256=test.origin.sha256,
        rows=len(test.rows),
        positives=int(test.y.sum()),
        rows_read=test.origin.rows_read,
        left_out=dict(test.origin.left_out),
        roc_auc=holdout.estimate(),
        shared_rows=int(shared.sum()),
        roc_auc_unshared=holdout.auc(~shared) if shared.any() else None,
    )


def leans_on(facts: TableFacts) -> tuple[str, ...]:
    """The unconfirmed columns that the score relies on or, where no model was fitted, that are strongest alone."""
    if facts.runner is not None:
        return tuple(name for step in facts.dependence for name in step.columns)
    alone = facts.leaks.screening.auc
    strong = (name for name in facts.columns if alone.get(name, 0) >= _LEAST_LONE_AUC)
    ranked = sorted(strong, key=lambda name: -alone[name])
    return tuple(name for name in ranked[:_ASKED_ABOUT] if name not in facts.leaks.kept)
