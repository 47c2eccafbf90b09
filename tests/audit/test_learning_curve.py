"""A large table's models learn from fewer rows where that is enough, and every figure is still for unseen rows."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import trueup
from tests.tables import COSTS, audit, customers, true_risk
from trueup.data.encoding import Matrix
from trueup.data.rows import Rows
from trueup.models.bank import BANK
from trueup.parallel.executor import Executor
from trueup.validation import learning_curve
from trueup.validation.comparison import compare_models, has_unproven_lead
from trueup.validation.learning_curve import FitPlan, remaining_gain, with_enough_rows, with_fewer_folds
from trueup.validation.recipe import Recipe
from trueup.validation.splitters import Forward, Shuffled

ROWS = 20_000


@pytest.fixture(autouse=True)
def small_tables_count_as_large(monkeypatch):
    lowered = replace(learning_curve.THRESHOLDS, least_rows=10_000, least_cases=300)
    monkeypatch.setattr(learning_curve, "THRESHOLDS", lowered)


def planned(splitter, columns=3, rate=0.3):
    """The plan for a logistic regression on normal columns that all matter equally, and the plan with all rows."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, columns))
    y = rng.random(ROWS) < expit(x.sum(axis=1) / columns**0.5 + np.log(rate / (1 - rate)))
    rows = Rows.of(Matrix(x, ("x",) * columns), y)
    final = splitter.holdout(rows.y, 0)
    whole = FitPlan(splitter.split(final.train, rows.y, 0), final)
    return with_enough_rows(whole, [Recipe(BANK["logistic"])], rows, splitter, 0, Executor(1)), whole


def test_a_sample_of_whole_groups_shares_none_with_the_folds_or_the_holdout():
    groups = np.arange(ROWS) // 4
    plan, whole = planned(Shuffled(groups))
    fitted, scored = plan.final.train, np.concatenate([each.test for each in plan.splits])
    assert len(fitted) == pytest.approx(len(whole.final.train) / 4, abs=4)
    assert np.array_equal(np.sort(np.concatenate([fitted, scored])), whole.final.train)
    assert not set(groups[fitted]) & {*groups[scored], *groups[plan.final.test]}


def test_a_forward_fold_learns_from_a_sample_of_its_own_past():
    plan, whole = planned(Forward(np.arange(ROWS, dtype=float)))
    assert plan.shared is None
    for own, full in zip((*plan.splits, plan.final), (*whole.splits, whole.final), strict=True):
        assert len(own.train) == min(len(full.train), 4_000)
        assert np.isin(own.train, full.train).all() and np.array_equal(own.test, full.test)


@pytest.mark.parametrize("hard", [{"columns": 150}, {"rate": 0.01}])
def test_all_rows_are_used_while_the_curve_rises_or_too_few_events_show_it(hard):
    plan, whole = planned(Shuffled(), **hard)
    assert plan is whole


@pytest.mark.parametrize("power", [0.5, 0.75, 1.0])
def test_the_remaining_gain_is_an_upper_bound_for_the_usual_learning_curves(power):
    first, second, third, last = (-(rows**-power) for rows in (1, 2, 4, 32))
    bound = remaining_gain(third - first, third - second, 3)
    assert last - third - 1e-12 <= bound < 2.5 * (last - third)
    assert remaining_gain(second - first, 0.0, 3) > 0


def test_the_audit_reports_the_sample_and_the_figures_of_the_model_that_it_saves():
    table = customers(ROWS)
    report, full = (audit(table, fit_all_rows=each, **COSTS) for each in (False, True))
    assert (report.protocol.fitted_rows, full.protocol.fitted_rows) == (4_000, None)
    assert "fitted once, on 4,000 random training rows" in " ".join(report.protocol.notes)
    assert report.metrics.roc_auc.holdout == pytest.approx(full.metrics.roc_auc.holdout, abs=0.002)
    assert {each.check for each in report.findings} == {each.check for each in full.findings}
    best = roc_auc_score(table["churn"], true_risk(table))
    assert report.metrics.roc_auc.low < best < report.metrics.roc_auc.high
    predictions = report.predictions()
    assert len(predictions) == ROWS - 4_000
    saved = report.estimator().predict_proba(table[predictions["row"]])[:, 1]
    holdout = (predictions["part"] == "holdout").to_numpy()
    assert saved[holdout] == pytest.approx(predictions["probability"].to_numpy()[holdout])


def test_a_users_own_estimator_gets_every_row():
    table = customers(13_000).select(pl.col("tenure", "usage", "churn"))
    assert audit(table).protocol.fitted_rows is not None
    assert trueup.audit(table, "churn", model=LogisticRegression(), jobs=1).protocol.fitted_rows is None


@pytest.fixture
def fewer_folds_from_few_rows(monkeypatch):
    lowered = replace(learning_curve.THRESHOLDS, rows_for_fewer_folds=3_000, cases_for_fewer_folds=300)
    monkeypatch.setattr(learning_curve, "THRESHOLDS", lowered)


@pytest.mark.usefixtures("fewer_folds_from_few_rows")
@pytest.mark.parametrize(
    ("rows", "every", "splitter", "folds"),
    [
        (4_000, 3, Shuffled(), 4),
        (4_000, 3, Shuffled(np.arange(4_000) // 4), 4),
        (3_000, 3, Shuffled(), 5),
        (4_000, 20, Shuffled(), 5),
        (4_000, 3, Shuffled(np.arange(4_000) // 40), 5),
        (4_000, 3, Forward(np.arange(4_000.0)), 5),
    ],
)
def test_there_are_four_folds_only_with_many_rows_and_many_customers_of_each_class(
    rows, every, splitter, folds
):
    y = (np.arange(rows) % every == 0).astype(np.int8)
    final = splitter.holdout(y, 0)
    whole = FitPlan(splitter.split(final.train, y, 0), final)
    plan = with_fewer_folds(whole, y, splitter, 0)
    assert (len(plan.splits), plan.usual is whole) == (folds, folds == 4)
    scored = [np.sort(np.concatenate([split.test for split in each.splits])) for each in (plan, whole)]
    assert np.array_equal(*scored) and plan.final is final
    for split in plan.splits if splitter.groups is not None else ():
        assert not set(splitter.groups[split.train]) & set(splitter.groups[split.test])


@pytest.mark.usefixtures("fewer_folds_from_few_rows")
def test_fewer_folds_are_reported_and_leave_the_saved_model_as_it_is():
    table = customers(10_000)
    report, full = (audit(table, model="lightgbm", fit_all_rows=each) for each in (False, True))
    assert (report.protocol.folds, full.protocol.folds) == (4, 5)
    assert [note for note in report.protocol.notes if "folds" in note] == [
        "A table this large has 4 folds, which saves time. `--fit-all-rows` gives 5."
    ]
    assert not any("folds" in note for note in full.protocol.notes)
    assert report.metrics.roc_auc.holdout == full.metrics.roc_auc.holdout
    assert len(report.predictions()) == 10_000


@pytest.mark.usefixtures("fewer_folds_from_few_rows")
def test_five_folds_are_run_if_four_cannot_prove_a_lead_that_would_decide(monkeypatch):
    seen = []

    def recorded(tried):
        seen.append(compare_models(tried))
        return has_unproven_lead(tried)

    monkeypatch.setattr("trueup.commands.audit.scoring.has_unproven_lead", recorded)
    rng = np.random.default_rng(0)
    one, other = rng.normal(size=(2, 10_000))
    churn = rng.random(10_000) < expit(one + 0.4 * one * other - 1)
    table = pl.DataFrame({"one": one, "other": other, "churn": churn})
    report, full = (audit(table, model=["logistic", "lightgbm"], fit_all_rows=each) for each in (False, True))
    assert [[each.standing for each in models.candidates] for models in seen] == [["tie", "leads"]]
    assert (report.protocol, report.models, report.findings) == (full.protocol, full.models, full.findings)
