"""A Report's estimator and metrics go through a local MLflow store and back."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests import tables

TABLE = pd.DataFrame(tables.customers(500).to_dict(as_series=False))
X = TABLE.drop(columns="churn")
PIPELINE = make_pipeline(
    make_column_transformer((StandardScaler(), ["tenure", "calls", "usage"]), (OneHotEncoder(), ["plan"])),
    LogisticRegression(),
)


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("DO_NOT_TRACK", "true")
        patch.chdir(folder)
        import mlflow
        import mlflow.sklearn

        mlflow.set_tracking_uri(f"sqlite:///{folder / 'store.db'}")
        mlflow.set_experiment("churn")
        yield mlflow


@pytest.mark.parametrize("model", ["lightgbm", PIPELINE], ids=["lightgbm", "pipeline"])
@pytest.mark.parametrize(
    "saving",
    [
        {"serialization_format": "cloudpickle"},
        {"serialization_format": "skops", "skops_trusted_types": ["trueup.api.estimator.AuditedClassifier"]},
    ],
    ids=["cloudpickle", "skops"],
)
def test_the_estimator_and_the_metrics_come_back_from_the_store(mlflow, model, saving):
    report = tables.audit(X, target=TABLE["churn"], model=model, **tables.COSTS)
    estimator = report.estimator()
    with mlflow.start_run() as started:
        mlflow.log_metrics(report.flat_metrics())
        mlflow.log_params(estimator.get_params(deep=False))
        logged = mlflow.sklearn.log_model(
            estimator, name="model", input_example=X[:3], pip_requirements=["trueup"], **saving
        )
    assert mlflow.get_run(started.info.run_id).data.metrics == report.flat_metrics()
    holdout = report.predictions("pandas").query("part == 'holdout'")
    new = X.loc[holdout.index]
    loaded = mlflow.sklearn.load_model(logged.model_uri)
    assert loaded.predict_proba(new)[:, 1] == pytest.approx(holdout["probability"].to_numpy(), abs=1e-15)
    assert np.array_equal(mlflow.pyfunc.load_model(logged.model_uri).predict(new), holdout["contacted"])
