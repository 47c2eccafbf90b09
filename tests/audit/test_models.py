import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import trueup
from tests.tables import COSTS, audit, customers, found, status, true_risk
from trueup import InputError
from trueup.data.features import Features
from trueup.data.reading import read_table
from trueup.data.rows import Rows
from trueup.explain.attribution import explain_fit, summarise
from trueup.explain.shap_values import sampled
from trueup.models.bank import BANK
from trueup.models.encode import Encode
from trueup.models.imbalance import ClassWeights
from trueup.models.scorers import Additive
from trueup.validation.loop import Split, fit_recipe
from trueup.validation.recipe import Recipe

TABLE = customers(900)
COLUMNS = ("tenure", "fee", "calls", "usage", "plan")
PANDAS = pd.DataFrame(TABLE.to_dict(as_series=False), index=np.arange(900)[::-1])


def fitted(name, *steps):
    rows = Rows.of(Features.of(read_table(TABLE), COLUMNS), TABLE["churn"].to_numpy())
    recipe = Recipe(BANK[name], (Encode(COLUMNS, BANK[name].layout), *steps))
    return fit_recipe(recipe, rows, Split(np.arange(600), np.arange(600, 900)), 0), rows.x


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", BANK)
def test_every_model_learns_takes_weights_and_is_explained(name):
    if BANK[name].needs:
        pytest.importorskip(BANK[name].needs)
    fit, features = fitted(name)
    assert roc_auc_score(fit.predictions.y, fit.predictions.probability) > 0.65
    if not BANK[name].balances:
        weighted = fitted(name, ClassWeights())[0].predictions.probability
        assert weighted.mean() > fit.predictions.probability.mean() + 0.04
    shap, _ = explain_fit(fit, features, COLUMNS, np.arange(60), 0)
    credit = {each.column: each for each in summarise(shap, features, np.arange(600))}
    assert (credit["tenure"].direction, credit["usage"].direction, credit["plan"].direction) == (
        "down",
        "down",
        None,
    )
    assert credit["tenure"].importance > credit["fee"].importance
    if isinstance(fit.model, Additive):
        p = fit.probability(features[shap.rows])
        assert np.ptp(np.log(p / (1 - p)) - shap.values.sum(axis=1)) < 1e-4


def test_sampled_shapley_values_approach_the_exact_ones_of_a_linear_function():
    features = Features.of(read_table(TABLE), ("usage", "calls"))
    shap = sampled(lambda x: 3 * x.number("usage").values, features, features.names, np.arange(900), 0)
    usage = TABLE["usage"].to_numpy()
    assert np.corrcoef(shap.values[:, 0], usage[shap.rows])[0, 1] > 0.9
    assert not shap.values[:, 1].any()


def test_a_tie_goes_to_the_simpler_model_and_a_real_lead_does_not():
    tie = audit(TABLE, model=["gbm", "logistic"])
    assert tie.models.chosen == "logistic"
    ring = TABLE.with_columns(churn=((pl.col("usage").abs() < 0.5) ^ (pl.col("calls") == 5)).cast(pl.Int8))
    lead = audit(ring, model=["logistic", "lightgbm"], keep="usage")
    assert [(each.name, each.standing) for each in lead.models.candidates] == [
        ("logistic", "behind"),
        ("lightgbm", "leads"),
    ]
    assert status(lead, "unstable-score") == "passed"


def test_equal_models_are_called_a_tie():
    report = audit(TABLE, model=[LogisticRegression(C=0.9), "logistic"])
    (finding,) = found(report, "unstable-score")
    assert finding.evidence["models"] == ["LogisticRegression", "logistic"]


def test_a_holdout_that_falls_short_is_a_warning():
    late = pl.int_range(900) >= 720
    frame = TABLE.with_columns(churn=pl.when(late).then(pl.col("churn").shuffle(0)).otherwise("churn"))
    assert [each.severity for each in found(audit(frame, time="@row"), "unstable-score")] == ["warning"]


@pytest.mark.parametrize("imbalance", ["weights", "smote"])
def test_balancing_spoils_the_raw_probabilities_and_the_calibrator_mends_them(imbalance):
    report = audit(customers(2500), imbalance=imbalance)
    methods = report.calibration.methods
    assert min(methods["none"].ece.value, methods["temperature"].ece.value) > 0.12
    assert report.calibration.chosen == "platt"
    assert methods["platt"].ece.value < 0.04
    assert found(report, "miscalibrated")
    assert report.protocol.steps[0] == "split"


def test_expectations_are_checked_for_numbers_and_levels():
    report = audit(TABLE, expect=["tenure=down", "calls=down", "plan:basic=up"])
    assert [each.found for each in report.expectations] == ["down", "up", "up"]
    assert [(each.columns, each.severity) for each in found(report, "unexpected-direction")] == [
        (("calls",), "warning")
    ]
    assert status(audit(TABLE, expect={"tenure": "down"}), "unexpected-direction") == "passed"


def test_a_copy_takes_half_of_its_sources_credit():
    (finding,) = found(audit(TABLE.with_columns(years=pl.col("tenure") / 12)), "redundant-attribution")
    evidence = finding.evidence
    assert evidence["share"] == pytest.approx(evidence["sources_with"], rel=0.01)
    assert evidence["sources_without"] == pytest.approx(2 * evidence["share"], rel=0.05)


def pipeline(numbers=("tenure", "calls", "usage"), categories=("plan",)):
    columns = make_column_transformer((StandardScaler(), list(numbers)), (OneHotEncoder(), list(categories)))
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize("frame", [PANDAS, TABLE], ids=["pandas", "polars"])
def test_a_pipeline_is_refitted_on_the_users_own_columns_and_left_untouched(frame):
    own = pipeline()
    report = audit(frame, model=own, imbalance="weights")
    assert report.metrics.roc_auc.value == pytest.approx(audit(TABLE).metrics.roc_auc.value, abs=0.01)
    assert not hasattr(own[-1], "coef_")
    assert next(each.importance for each in report.attribution if each.column == "fee") == 0
    assert trueup.score(report, frame, reasons="none").backtest.roc_auc > 0.75


def test_a_pipeline_that_names_a_leak_does_not_get_its_values():
    report = audit(PANDAS.assign(refund=PANDAS["churn"] * 9), model=pipeline(("tenure", "usage", "refund")))
    assert report.metrics.roc_auc.value < 0.85


def test_a_pipeline_that_picks_columns_by_position_gets_them_in_place():
    report = audit(PANDAS, model=pipeline((1, 3, 4), (5,)))
    assert report.metrics == audit(PANDAS, model=pipeline()).metrics


class Spy(ClassifierMixin, BaseEstimator):
    seen = ()

    def fit(self, x, y):
        Spy.seen += (x,)
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, x):
        risk = 1 / (1 + np.exp(x["usage"].to_numpy()))
        return np.column_stack([1 - risk, risk])


def test_an_estimator_gets_the_frames_own_types_and_never_a_holdout_row():
    audit(PANDAS.assign(plan=PANDAS["plan"].astype("category")), model=Spy(), time="@row")
    assert all(tuple(x.columns) == COLUMNS and x["plan"].dtype == "category" for x in Spy.seen)
    assert set().union(*(x["usage"] for x in Spy.seen)) == set(PANDAS["usage"][:720].to_numpy()[:720])


def test_a_bare_estimator_without_probabilities_gets_encoded_columns():
    report = audit(PANDAS, model=LinearSVC())
    assert report.metrics.roc_auc.value > 0.75
    assert "trueup's own encoding" in report.protocol.notes[0]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression, "estimator, such as"),
        (pipeline(["no such column"]), "could not be fitted"),
        (FrozenEstimator(LogisticRegression().fit([[0], [1]], [0, 1])), "frozen"),
        (LinearRegression(), "is a regressor"),
        ("lightgmb", "Did you mean `lightgbm`"),
    ],
)
def test_an_unusable_model_is_refused_with_the_cause(model, message):
    with pytest.raises(InputError, match=message):
        audit(PANDAS, model=model)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("trueup.models.bank.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"`catboost` needs the `study` extra.*pip install"):
        audit(TABLE, model="catboost")


@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_a_library_that_cannot_load_gets_one_message(library, tmp_path, monkeypatch):
    (tmp_path / f"{library}.py").write_text("raise ValueError('libomp.dylib:\\n no such file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, library, raising=False)
    with pytest.raises(
        InputError, match=f"`{library}` cannot load.*brew install.*libomp.dylib: no such file"
    ):
        audit(TABLE, model=library)


@pytest.mark.parametrize("categories", [["plan"], [5]], ids=["by name", "by position in a pipeline"])
def test_catboost_with_categorical_features_is_audited_quietly(categories, tmp_path, monkeypatch, capfd):
    catboost = pytest.importorskip("catboost")
    monkeypatch.chdir(tmp_path)
    own = catboost.CatBoostClassifier(iterations=10, depth=3, thread_count=1, cat_features=categories)
    frame = PANDAS.assign(customer_id=np.arange(900) + 10_000)
    report = audit(frame, model=own if categories == ["plan"] else make_pipeline(own))
    assert report.metrics.roc_auc.value > 0.7
    assert next(each.importance for each in report.attribution if each.column == "plan") > 0
    assert not own.is_fitted() and not list(tmp_path.iterdir()) and capfd.readouterr().out == ""


def test_workers_fit_a_pipeline_under_the_callers_configuration():
    # The second step selects by name, which works only if the first gives a frame.
    numbers = make_column_transformer((StandardScaler(), ["tenure", "usage"]))
    by_name = make_column_transformer(("passthrough", ["standardscaler__usage"]))
    with sklearn.config_context(transform_output="pandas", enable_metadata_routing=True):
        numbers.transformers[0][1].set_fit_request(sample_weight=False)
        own = make_pipeline(numbers, by_name, LogisticRegression().set_fit_request(sample_weight=True))
        report = audit(PANDAS, model=own, imbalance="weights", jobs=2)
    assert report.metrics.roc_auc.value == pytest.approx(
        roc_auc_score(TABLE["churn"], -TABLE["usage"]), abs=0.03
    )
    assert report.calibration.methods["none"].ece.value > 0.1


def test_an_interrupt_during_the_fit_of_an_mlp_is_not_lost(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn.neural_network.MLPClassifier._backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fitted("mlp")


def test_a_column_that_a_frame_repeats_reaches_an_estimator_once():
    repeated = pd.concat([PANDAS, PANDAS[["usage"]]], axis=1)
    assert audit(repeated, model=pipeline()).metrics == audit(PANDAS, model=pipeline()).metrics


def test_given_probabilities_are_audited_with_no_training(monkeypatch):
    monkeypatch.setattr("trueup.validation.loop.fit_model", lambda *_: pytest.fail("a model was fitted"))
    frame = customers(5000)
    risk = true_risk(frame)
    report = audit(frame.with_columns(p=pl.Series(risk)), predictions="p", **COSTS)
    assert report.metrics.roc_auc.low < roc_auc_score(frame["churn"], risk) < report.metrics.roc_auc.high
    assert (report.calibration.chosen, status(report, "miscalibrated")) == ("none", "passed")
    assert [item.status for item in report.checklist] == ["open", "met", "met", "met"]


def test_huge_margins_keep_their_ranking():
    frame = pl.DataFrame(
        {"margin": np.linspace(-3, 3, 40) * 1e6, "churn": [0] * 18 + [1, 0, 1, 0] + [1] * 18}
    )
    report, small = (
        audit(frame, predictions="margin"),
        audit(frame.with_columns(pl.col("margin") / 1e6), predictions="margin"),
    )
    assert report.metrics.roc_auc.value > 0.95
    assert report.metrics.brier.value == pytest.approx(small.metrics.brier.value)
    assert report.calibration.methods["none"].ece.value is None


def test_scores_for_the_other_class_are_pointed_out():
    frame = TABLE.with_columns(p=pl.Series(1 - true_risk(TABLE)))
    assert "`--positive 0`" in found(audit(frame, predictions="p"), "reversed-scores")[0].fix
