"""Fitting LightGBM, XGBoost and CatBoost with regularised settings. Each has a plain format and gives SHAP values."""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np

from trueup.data.encoding import Matrix
from trueup.data.rows import Rows
from trueup.errors import InputError, missing_extra
from trueup.files import private_folder
from trueup.models.scorers import fit_estimator, unit_mean
from trueup.models.tree_shap import Tree, shap_values, trees_of
from trueup.results.policy import CatBoostModel, LightGBMModel, XGBoostModel
from trueup.stats.arrays import Floats, Index, Labels

_MOST_QUOTED = 300
# For fewer rows, LightGBM's own SHAP values are as fast.
_ROWS_FOR_PATTERNS = 200
_ROWS_TO_SORT, _ROWS_FOR_QUARTILES = 15_000, 2_000


def import_library(name: str) -> ModuleType:
    """Import a model's library, or raise an InputError that gives the likely reason why it cannot load."""
    try:
        return import_module(name)
    except Exception as error:
        # Each library has an exception of its own for native code that fails to load.
        cause = " ".join(str(error).split())[:_MOST_QUOTED]
        raise InputError(
            f"The library `{name}` cannot load. If the OpenMP library is missing, run `brew install libomp` on "
            f"macOS, or `apt install libgomp1` on Debian or Ubuntu. Otherwise install `{name}` again. "
            f"The loader said: {cause}"
        ) from None


def _import_optional(name: str) -> ModuleType:
    if find_spec(name) is None:
        raise missing_extra(f"The model `{name}`", "study")
    return import_library(name)


def import_lightgbm() -> ModuleType:
    return import_library("lightgbm")


@dataclass(frozen=True)
class LightGBM:
    """A fitted LightGBM booster."""

    booster: Any

    @classmethod
    def load(cls, saved: LightGBMModel) -> "LightGBM":
        return cls(import_lightgbm().Booster(model_str=saved.text))

    @property
    def saved(self) -> LightGBMModel:
        return LightGBMModel(self.booster.model_to_string())

    def probability(self, x: Matrix) -> Floats:
        return np.asarray(self.booster.predict(x.values, num_threads=1))

    def contributions(self, x: Matrix) -> Floats:
        if len(x) >= _ROWS_FOR_PATTERNS and self._trees is not None and not np.isnan(x.values).any():
            return shap_values(self._trees, x.values)
        return np.asarray(self.booster.predict(x.values, pred_contrib=True, num_threads=1))[:, :-1]

    @cached_property
    def _trees(self) -> list[Tree] | None:
        return trees_of(self.booster.dump_model())


def fit_lightgbm(rows: Rows, seed: int, *, quick: bool = False) -> LightGBM:
    """Fit LightGBM with trees sized to the table, because its defaults overfit a few thousand rows.

    A `quick` model is for measuring what columns are worth. It has half the trees, and each split may use any column,
    so that the best of several related columns gets the gain.
    """
    lightgbm = import_lightgbm()
    size, width = rows.x.values.shape
    leaf = int(np.clip(size // 25, 3, 20))
    settings = {
        "objective": "binary",
        "learning_rate": 0.2 if quick else 0.1,
        "num_leaves": int(np.clip(size // 600, 8, 31)),
        "min_data_in_leaf": leaf,
        "min_data_per_group": leaf,
        "lambda_l2": min(size / 100, 3.0),
        "feature_fraction_bynode": 0.6 if 4 < width <= 200 and not quick else 1.0,
        "feature_fraction": float(np.clip(200 / width, 0.1, 1.0)),
        "max_bin": 255 if size > 2000 else 63,
        "seed": seed,
        "deterministic": True,
        "force_row_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    order = _alike_together(rows.x.values, rows.y) if size >= _ROWS_TO_SORT else np.arange(size)
    data = lightgbm.Dataset(
        rows.x.values.T.take(order, axis=1).T,
        rows.y[order],
        weight=None if rows.weight is None else unit_mean(rows.weight)[order],
        categorical_feature=list(rows.x.coded),
    )
    return LightGBM(lightgbm.train(settings, data, num_boost_round=40 if quick else 80))


def _alike_together(x: Floats, y: Labels) -> Index:
    """The rows in order of their quartiles in the eight columns that follow the label most closely.

    The rows of a leaf then lie near each other in memory, which makes a fit on a long table up to a third faster.
    The model is the same, except that past 200,000 rows LightGBM takes its bins from another random sample of them.
    """
    step = len(x) // _ROWS_FOR_QUARTILES
    cuts = np.quantile(x[::step], [0.25, 0.5, 0.75], axis=0, method="lower")
    quartiles = (x[::step] > cuts[:, None]).sum(axis=0)
    closeness = np.abs((y[::step] - y[::step].mean()) @ quartiles) / (quartiles.std(axis=0) + 1e-9)
    key = np.zeros(len(x), dtype=np.uint16)
    for column in np.argsort(-closeness, kind="stable")[:8]:
        key *= 4
        for cut in cuts[:, column]:
            key += x[:, column] > cut
    return np.argsort(key, kind="stable")


@dataclass(frozen=True)
class XGBoost:
    """A fitted XGBoost booster."""

    booster: Any

    @classmethod
    def load(cls, saved: XGBoostModel) -> "XGBoost":
        return cls(
            _import_optional("xgboost").Booster({"nthread": 1}, model_file=bytearray(saved.text.encode()))
        )

    @property
    def saved(self) -> XGBoostModel:
        return XGBoostModel(self.booster.save_raw("json").decode())

    def probability(self, x: Matrix) -> Floats:
        return np.asarray(self.booster.inplace_predict(x.values), dtype=np.float64)

    def contributions(self, x: Matrix) -> Floats:
        from xgboost import DMatrix

        values = self.booster.predict(DMatrix(x.values, nthread=1), pred_contribs=True)
        return np.asarray(values, dtype=np.float64)[:, :-1]


def fit_xgboost(rows: Rows, seed: int) -> XGBoost:
    from xgboost import XGBClassifier

    estimator = XGBClassifier(
        n_estimators=150, learning_rate=0.05, max_depth=4, colsample_bynode=0.6, n_jobs=1, random_state=seed
    )
    return XGBoost(fit_estimator(estimator, rows.x.values, rows).estimator.get_booster())


@dataclass(frozen=True)
class CatBoost:
    """A fitted CatBoost model, with the text that it was loaded from."""

    estimator: Any
    saved: CatBoostModel

    @classmethod
    def load(cls, saved: CatBoostModel) -> "CatBoost":
        estimator = _import_optional("catboost").CatBoostClassifier()
        with private_folder() as folder:
            (folder / "model.json").write_text(saved.text, encoding="utf-8")
            estimator.load_model(str(folder / "model.json"), format="json")
        return cls(estimator, saved)

    def probability(self, x: Matrix) -> Floats:
        return np.asarray(self.estimator.predict_proba(x.values, thread_count=1))[:, 1]

    def contributions(self, x: Matrix) -> Floats:
        from catboost import Pool

        values = self.estimator.get_feature_importance(Pool(x.values), type="ShapValues", thread_count=1)
        return np.asarray(values)[:, :-1]


def fit_catboost(rows: Rows, seed: int) -> CatBoost:
    from catboost import CatBoostClassifier

    estimator = CatBoostClassifier(
        iterations=200,
        learning_rate=0.05,
        depth=5,
        thread_count=1,
        random_seed=seed,
        verbose=False,
        allow_writing_files=False,
    )
    fit_estimator(estimator, rows.x.values, rows)
    with private_folder() as folder:
        estimator.save_model(str(folder / "model.json"), format="json")
        content = json.loads((folder / "model.json").read_bytes())
    # The rest describes the run, and would make two equal models differ.
    content["model_info"] = {key: content["model_info"][key] for key in ("class_params", "params")}
    # The text rounds the last digit of some leaves, so the model that is audited is the one that is read back.
    return CatBoost.load(CatBoostModel(json.dumps(content, separators=(",", ":"))))
