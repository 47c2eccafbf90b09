"""The figures of docs/deployment.md. Run it with the extras `study`, `skops` and `test` installed.

Each kind of model is audited and saved. A fresh `trueup score` then scores the holdout from a CSV file, and its
probabilities are compared with the audit's. Last, scikit-learn's estimator checks run on `Report.estimator()`.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from xgboost import XGBClassifier

import trueup
from trueup.models.bank import BANK

ROWS = 2_000
NUMBERS = [f"number_{place}" for place in range(6)]
CATEGORIES = ["plan", "region", "channel"]


def table() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROWS, len(NUMBERS))).round(3), columns=NUMBERS)
    for name in CATEGORIES:
        frame[name] = pd.Categorical(rng.choice(["north", "east", "south", "west"], ROWS))
    margin = frame["number_0"] - 0.6 * frame["number_1"] + 0.8 * (frame["plan"] == "east") - 1.5
    return frame.assign(
        customer_id=[f"C{row:05d}" for row in range(ROWS)], churn=rng.binomial(1, expit(margin))
    )


def models() -> dict[str, Any]:
    columns = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), CATEGORIES))
    return {name: name for name in BANK} | {
        "pipeline: logistic": make_pipeline(columns, LogisticRegression()),
        "pipeline: SMOTE, XGBoost": make_pipeline(columns, SMOTE(), XGBClassifier(n_estimators=30, n_jobs=1)),
        "pipeline: LightGBM": make_pipeline(LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1)),
        "pipeline: CatBoost": make_pipeline(
            CatBoostClassifier(iterations=30, thread_count=1, cat_features=CATEGORIES)
        ),
        "pipeline: neighbours": make_pipeline(columns, KNeighborsClassifier(25)),
    }


def compare(name: str, model: Any, frame: pd.DataFrame, folder: Path) -> None:
    report = trueup.audit(frame, "churn", model=model, jobs=1, out=folder)
    holdout = report.predictions().filter(part="holdout")
    frame.iloc[holdout["row"]].to_csv(folder / "holdout.csv", index=False)
    saved = json.loads((folder / "policy.json").read_text(encoding="utf-8"))["model"]
    words = [
        "score",
        folder,
        folder / "holdout.csv",
        "--out",
        folder / "list.parquet",
        "--jobs=1",
        "--reasons=none",
    ]
    trust = [f"--trust={each}" for each in saved.get("needs_trust", ())]
    subprocess.run([sys.executable, "-m", "trueup", *words, *trust], check=True, capture_output=True)
    listed = pl.read_parquet(folder / "list.parquet").sort("customer_id")
    difference = np.abs(listed["probability"].to_numpy() - holdout["probability"].to_numpy()).max()
    start = time.process_time()
    trueup.score(report, frame, jobs=1)
    seconds = (time.process_time() - start) * 1000 / ROWS
    print(
        f"{name}: {saved['type']}, largest difference {difference:.2g}, {seconds:.2f} s for 1,000 rows with reasons"
    )


def estimator_checks(frame: pd.DataFrame) -> None:
    for options in ({}, {"value": 100, "offer_cost": 10}, {"value": 100, "offer_cost": 10, "capacity": 0.1}):
        estimator = trueup.audit(frame, "churn", model="logistic", jobs=1, **options).estimator()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results = check_estimator(estimator, on_fail=None)
        others = sorted(
            (each["status"], each["check_name"]) for each in results if each["status"] != "passed"
        )
        print(f"{options}: {len(results) - len(others)} of {len(results)} checks pass. Others: {others}")


if __name__ == "__main__":
    customers = table()
    for label, candidate in models().items():
        with tempfile.TemporaryDirectory() as scratch:
            compare(label, candidate, customers, Path(scratch))
    estimator_checks(customers)
