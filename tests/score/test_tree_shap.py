"""The SHAP values of many rows at once, against LightGBM's own."""

import lightgbm
import numpy as np
import pytest

from trueup.data.encoding import Matrix
from trueup.models.boosting import LightGBM
from trueup.models.tree_shap import shap_values, trees_of

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(size=(3000, 4)), RNG.integers(0, 40, 3000), RNG.integers(-1, 2, 3000)])
Y = RNG.random(3000) < 1 / (1 + np.exp(X[:, 0] * X[:, 1] - X[:, 4] % 3 + X[:, 5]))
# Column k marks a few rows that no earlier one marks, so a tree is one long path.
CHAIN = (np.arange(3000)[:, None] // 100 == np.arange(24)).astype(float)


def fit(x, y, coded=(), **settings):
    data = lightgbm.Dataset(x, y, weight=RNG.uniform(1, 3, len(y)), categorical_feature=list(coded))
    usual = {"objective": "binary", "num_threads": 1, "verbosity": -1, "min_data_per_group": 5}
    return lightgbm.Booster(model_str=lightgbm.train(usual | settings, data, 6).model_to_string())


def own_values(booster, x):
    return booster.predict(x, pred_contrib=True, num_threads=1)[:, :-1]


@pytest.mark.parametrize("leaves", [2, 31])
def test_values_equal_lightgbms_with_categories_new_codes_and_values_on_a_threshold(monkeypatch, leaves):
    monkeypatch.setattr("trueup.models.tree_shap._ROWS_A_BLOCK", 400)
    booster = fit(X, Y, [4], num_leaves=leaves)
    trees, new = trees_of(booster.dump_model()), X[:1000].copy()
    new[:5, 4], new[5:8, 5] = [40, 250, -1, 0, 39], [1e-36, -1e-36, 1e300]
    for row, tree in enumerate(trees, 10):
        new[row, tree.root.column] = np.nan_to_num(tree.root.threshold)
    np.testing.assert_allclose(shap_values(trees, new), own_values(booster, new), rtol=0, atol=1e-12)


def test_values_equal_lightgbms_on_a_path_of_many_columns():
    booster = fit(CHAIN, RNG.random(3000) < 0.1 + CHAIN @ np.linspace(0.9, 0.3, 24))
    trees, new = trees_of(booster.dump_model()), (RNG.random((300, 24)) < 0.1).astype(float)
    assert max(tree.depth.max() for tree in trees) > 16
    np.testing.assert_allclose(shap_values(trees, new), own_values(booster, new), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    "settings", [{}, {"num_leaves": 60}, {"zero_as_missing": True}, {"min_gain_to_split": 1e9}]
)
@pytest.mark.parametrize("first_cell", [0.0, np.nan])
def test_any_booster_gives_its_own_values(settings, first_cell):
    booster, new = fit(X, Y, **settings), X[:600].copy()
    new[0, 0] = first_cell
    found = LightGBM(booster).contributions(Matrix(new, tuple("abcdef")))
    np.testing.assert_allclose(found, own_values(booster, new), rtol=0, atol=1e-12)
