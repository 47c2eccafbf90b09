"""Which calls of which libraries are observed, and by what."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING

from trueup.tracing import measures
from trueup.tracing.record import boosters, estimators, frames, scores, validation
from trueup.tracing.record.patching import Patches
from trueup.tracing.record.recorder import Recorder, unobserved
from trueup.tracing.record.watch import READERS

if TYPE_CHECKING:
    from trueup.tracing.record.patching import Hook

# These score training rows, or predict on made-up rows, on purpose.
_DIAGNOSTICS = dict.fromkeys(
    (
        "learning_curve",
        "validation_curve",
        "permutation_test_score",
        "permutation_importance",
        "partial_dependence",
    ),
    unobserved,
)
_READING = dict.fromkeys((*READERS, "read_sql", "read_sql_query"), frames.read)
_FUNCTIONS = {
    "sklearn.metrics": dict.fromkeys(measures.FUNCTIONS, scores.metric),
    "sklearn.utils": dict.fromkeys(("resample", "shuffle"), validation.draw),
    "sklearn.feature_selection": dict.fromkeys(
        ("chi2", "f_classif", "f_regression", "mutual_info_classif"), estimators.rank_by_function
    ),
    "sklearn.preprocessing": dict.fromkeys(frames.SCALINGS, frames.scaling),
    "sklearn.inspection": _DIAGNOSTICS,
    "sklearn.model_selection": {
        "train_test_split": validation.train_test_split,
        **dict.fromkeys(
            ("cross_val_score", "cross_validate", "cross_val_predict"), validation.cross_validate
        ),
        **_DIAGNOSTICS,
    },
    "xgboost.training": {"train": boosters.train},
    "lightgbm.engine": {"train": boosters.train},
    "polars.io": _READING,
    "pandas.io": _READING,
    "pandas.core": {"concat": frames.concat, "crosstab": frames.crosstab},
}
_ESTIMATOR_METHODS = {
    "fit": estimators.fit,
    "fit_transform": estimators.fit,
    "transform": estimators.transform,
    "fit_resample": estimators.resample,
    "predict_proba": estimators.predict,
    "decision_function": estimators.predict,
    "score": scores.score,
    "feature_importances_": estimators.importances,
}
_FRAME_METHODS = {
    **dict.fromkeys(frames.STATISTICS, frames.statistic),
    **dict.fromkeys(("groupby", "pivot_table"), frames.groupby),
    **dict.fromkeys(("corr", "corrwith"), frames.correlation),
}
_PANDAS_CLASSES = {
    "pandas.core.generic": "NDFrame",
    "pandas.core.frame": "DataFrame",
    "pandas.core.series": "Series",
    "pandas.core.groupby.groupby": "GroupBy",
}
_CONTAINERS = ("DMatrix", "Dataset", "Pool")
_MOST_PANDAS_CALLS = 200


class Hooks:
    def __init__(self, recorder: Recorder, patches: Patches) -> None:
        self._recorder, self._patches = recorder, patches
        hook = recorder.hook
        self._estimator = {
            **{name: hook(name, observer) for name, observer in _ESTIMATOR_METHODS.items()},
            "predict": hook("predict", estimators.predict, estimators.note_prediction),
            "_generate_samples": recorder.listener(estimators.note_neighbours),
        }
        self._splitter = {"split": hook("split", validation.split, validation.note_folds, through=())}
        self._groups = {"sample": hook("sample", frames.sample, through=())}
        self._frame = {
            **{
                name: hook(name, each, None, ("numpy.",), _MOST_PANDAS_CALLS)
                for name, each in _FRAME_METHODS.items()
            },
            **self._groups,
            "take": recorder.listener(frames.note_taken),
        }

    def put_on(self, module: ModuleType) -> None:
        name, members = module.__name__, vars(module)
        tables = name.startswith(("pandas", "polars"))
        functions = _FUNCTIONS.get(".".join(name.split(".")[:2]), {})
        for function in functions.keys() & members.keys():
            observer = functions[function]
            hook = (
                self._recorder.hook(function, observer, through=())
                if tables
                else self._recorder.hook(function, observer)
            )
            self._patches.function(module, function, hook)
        if name in _PANDAS_CLASSES:
            owner = members[_PANDAS_CLASSES[name]]
            self._on_class(owner, self._groups if owner.__name__ == "GroupBy" else self._frame)
        elif not tables and not name.startswith("sklearn.externals"):
            own = {
                each for each in list(members.values()) if isinstance(each, type) and each.__module__ == name
            }
            for owner in own:
                self._on_class(owner, self._methods_for(owner))

    def _methods_for(self, owner: type) -> dict[str, Hook]:
        if owner.__name__ in _CONTAINERS and not owner.__module__.startswith("sklearn"):
            return {"__init__": self._recorder.hook(owner.__name__, boosters.dataset)}
        if owner.__module__.startswith("sklearn.model_selection"):
            return {**self._estimator, **self._splitter}
        return self._estimator

    def _on_class(self, owner: type, hooks: dict[str, Hook]) -> None:
        for name in hooks.keys() & vars(owner).keys():
            # A property named like a method only hands out the method, as older releases do.
            if name.endswith("_") or not isinstance(vars(owner)[name], property):
                self._patches.method(owner, name, hooks[name])
