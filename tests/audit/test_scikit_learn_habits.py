"""`audit(X, y)`, and a Report's estimator, predictions, pandas tables and flat metrics."""

import json
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import trueup
from tests.tables import COSTS, audit, customers
from trueup import InputError
from trueup.data.arrays import as_tables

TABLE = pd.DataFrame(customers(500).to_dict(as_series=False), index=np.arange(500)[::-1] * 3)
X = TABLE.drop(columns="churn").assign(refund=9.5 * TABLE["churn"])
Y = TABLE["churn"].map({1: "attrited", 0: "stayed"}).where(np.arange(500) != 7)
KNOWN = Y.notna()
ARRAY = TABLE[["tenure", "calls", "usage", "fee", "churn"]].to_numpy()[:, [4, 0, 1, 2, 3, 3]] + [
    0,
    0,
    0,
    0,
    0,
    1,
]


@pytest.fixture(scope="module")
def report():
    return audit(X, target=Y, capacity=0.2, **COSTS)


def test_x_and_y_give_the_report_of_the_joined_table_and_stay_unchanged(report):
    assert report.metrics == audit(X.assign(churn=Y), capacity=0.2, **COSTS).metrics
    assert "churn" not in X


@pytest.mark.parametrize(
    ("x", "y", "columns"),
    [
        (np.eye(2), np.array([[0], [1]]), ["x0", "x1", "target"]),
        ([[1, "a"], [2, "b"]], [0, 1], ["x0", "x1", "target"]),
        (pl.DataFrame({"target": [5, 6]}), (0, 1), ["target", "target_"]),
        (pl.DataFrame({"a": [5, 6], "left": [0, 1]}), pl.Series("left", [0, 1]), ["a", "left"]),
        (pd.DataFrame({"a": [5, 6]}, index=[9, 1]), pd.Series([0, 1], name="left"), ["a", "left"]),
        (pd.DataFrame({"a": [5, 6]}, index=[4, 4]), pd.DataFrame({"left": [0, 1]}), ["a", "left"]),
    ],
)
def test_labels_are_matched_by_position(x, y, columns):
    table, target, test = as_tables(x, y, (x, y))
    assert (list(table.columns), target, list(table[target]), list(test[target])) == (
        columns, columns[-1], [0, 1], [0, 1],
    )  # fmt: skip


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, Y.sort_index(), r"same index in different orders.*y\.loc\[X\.index\]"),
        (X, Y[:10], "X has 500 rows, and y has 10"),
        (X, np.eye(500), "one label for each row"),
        (np.arange(500), Y, "must have rows and columns"),
        (sparse.eye(500), Y, "sparse matrix"),
        ("table.csv", Y, "must be a column's name"),
    ],
)
def test_x_and_y_that_do_not_fit_together_are_refused(x, y, message):
    with pytest.raises(InputError, match=message):
        trueup.audit(x, y)


def test_predictions_give_each_labelled_row_once_and_the_reported_figures(report):
    rows = report.predictions("pandas")
    assert list(rows["row"]) == [row for row in range(500) if row != 7]
    assert rows.index.equals(X.index[KNOWN])
    assert list(rows["event"]) == list(TABLE.loc[rows.index, "churn"])
    holdout = rows[rows["part"] == "holdout"]
    assert roc_auc_score(holdout["event"], holdout["score"]) == pytest.approx(report.metrics.roc_auc.holdout)
    assert brier_score_loss(holdout["event"], holdout["probability"]) == pytest.approx(
        report.metrics.brier.holdout
    )
    by_fold = [roc_auc_score(fold["event"], fold["score"]) for _, fold in rows.groupby("fold")]
    assert by_fold == pytest.approx(report.metrics.roc_auc.folds[:5])
    assert repr(float(holdout["score"].iloc[0])) not in report.to_json()


def test_the_estimator_gives_the_audits_probabilities_and_the_contact_list(report):
    estimator = pickle.loads(pickle.dumps(report.estimator()))
    holdout = report.predictions("pandas").query("part == 'holdout'")
    new = X.loc[holdout.index]
    assert list(estimator.classes_) == ["attrited", "stayed"]
    assert list(estimator.predict_proba(new)[:, 0]) == list(holdout["probability"])
    assert list(estimator.predict_proba(new.to_numpy())[:, 0]) == list(holdout["probability"])
    listed = trueup.score(report, new, reasons="none").tables("pandas")["contacts"]
    contacted = new["customer_id"][estimator.predict(new) == "attrited"]
    assert set(contacted) == set(listed["customer_id"][listed["contact"].astype(bool)])
    assert len(contacted) == len(new) // 5
    assert estimator.predict_proba(new[:2].map(lambda cell: None)).shape == (2, 2)
    with pytest.raises(InputError, match=r"lacks 1 column.*`usage`"):
        estimator.predict(new.drop(columns="usage"))


def test_a_clone_is_unfitted_and_refits_without_the_leak(report):
    unfitted = clone(report.estimator())
    with pytest.raises(NotFittedError):
        unfitted.predict(X)
    scores = cross_val_score(unfitted, X[KNOWN], Y[KNOWN], cv=2, scoring="roc_auc", error_score="raise")
    assert scores.mean() == pytest.approx(report.metrics.roc_auc.value, abs=0.04)


def test_a_refit_learns_a_calibrator_that_undoes_class_weights(report):
    weighted = clone(report.estimator()).set_params(imbalance="weights")
    rates = [
        weighted.set_params(calibration=method).fit(X[KNOWN], Y[KNOWN]).predict_proba(X)[:, 0].mean()
        for method in ("none", "platt")
    ]
    assert rates[0] > TABLE["churn"].mean() + 0.1
    assert rates[1] == pytest.approx(TABLE["churn"].mean(), abs=0.01)


def without_the_last_column(values):
    return values[:, :-1] / [1, 30, 1, 1, 50]


def test_an_array_reaches_a_pipeline_as_an_array_with_a_leak_made_constant():
    model = make_pipeline(FunctionTransformer(without_the_last_column), LogisticRegression())
    x, y = ARRAY, TABLE["churn"].to_numpy() == 1
    report = audit(x[:400], target=y[:400], model=model)
    assert 0.7 < report.metrics.roc_auc.value < 0.9
    assert "own encoding" not in " ".join(report.protocol.notes)
    estimator = report.estimator()
    assert estimator.predict(x).dtype == bool
    assert (
        0.7
        < roc_auc_score(y[400:], clone(estimator).fit(x[:400], y[:400]).predict_proba(x[400:])[:, 1])
        < 0.9
    )
    assert trueup.score(report, x[400:], reasons="none").mean_probability == pytest.approx(
        estimator.predict_proba(x[400:])[:, 1].mean()
    )


def test_the_estimator_passes_scikit_learns_checks(report):
    # One check demands that `predict` gives the likelier class, which a contact rule does not.
    estimator = report.estimator().set_params(capacity=None, value=None, offer_cost=None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(estimator, on_fail=None)
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []
    assert sum(each["status"] == "passed" for each in results) > 45


def test_a_loaded_report_has_the_estimator_and_says_why_it_has_no_predictions(report, tmp_path):
    report.save(tmp_path)
    loaded = trueup.Report.load(tmp_path)
    assert loaded.estimator().get_params() == report.estimator().get_params()
    assert (loaded.estimator().predict(X) == report.estimator().predict(X)).all()
    assert loaded.flat_metrics() == report.flat_metrics()
    assert pickle.loads(pickle.dumps(report)).predictions().equals(report.predictions())
    with pytest.raises(InputError, match="A saved report has no predictions"):
        loaded.predictions()
    (tmp_path / "policy.json").unlink()
    with pytest.raises(InputError, match="holds no policy"):
        trueup.Report.load(tmp_path).estimator()
    with pytest.raises(InputError, match="Only the report of an audit"):
        trueup.score(report, X[:5], reasons="none").estimator()


def test_tables_in_pandas_equal_those_in_polars(report):
    polars, pandas = report.tables(), report.tables("pandas")
    assert {name: frame.shape for name, frame in pandas.items()} == {
        name: each.shape for name, each in polars.items()
    }
    assert pandas["metrics"].set_index("metric").loc["roc_auc", "value"] == report.metrics.roc_auc.value
    with pytest.raises(InputError, match='"polars" or "pandas"'):
        report.tables("numpy")


def test_flat_metrics_are_finite_numbers_with_plain_names_and_carry_the_doubts(report):
    flat = report.flat_metrics()
    assert all(re.fullmatch(r"[\w.]+", name) and type(value) is float for name, value in flat.items())
    json.dumps(flat, allow_nan=False)
    assert flat["roc_auc_holdout"] == report.metrics.roc_auc.holdout
    assert flat["saving_per_1000"] == report.decision.saving_per_1000.value
    assert (flat["errors"], flat["passed"]) == (1, 0)


def test_the_estimator_warns_of_cells_that_it_cannot_read(report):
    with pytest.warns(UserWarning, match="became blank: 3 in `tenure`"):
        report.estimator().predict_proba(X.head(3).assign(tenure="long"))


def test_the_estimator_warns_where_a_call_is_too_small_for_the_capacity(report):
    with pytest.warns(
        UserWarning, match="capacity of 20% applies to each call, and leaves no place among 4 rows"
    ):
        report.estimator().predict(X.head(4))


def test_a_refit_does_not_guess_the_event_silently(report):
    unfitted, left = clone(report.estimator()), TABLE["churn"] == 1
    with pytest.warns(UserWarning, match="'retained' is taken for the event"):
        unfitted.fit(X, np.where(left, "cancelled", "retained"))
    unfitted.set_params(positive=0).fit(X, np.where(left, "No", "Yes"))
    assert (unfitted.predict(X) == "No").mean() == pytest.approx(0.2, abs=0.01)
