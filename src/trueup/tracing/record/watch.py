"""Which calls of which libraries are observed."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import IO

from trueup.tracing.events import Environment, Place
from trueup.tracing.record.patching import Patches
from trueup.tracing.record.recorder import Recorder, unobserved

_ESTIMATORS = (
    "sklearn",
    "imblearn",
    "xgboost",
    "lightgbm",
    "catboost",
    "category_encoders",
    "feature_engine",
    "skopt",
)
_UNKNOWN = (
    "keras",
    "tensorflow",
    "torch",
    "pyspark",
    "h2o",
    "pycaret",
    "lazypredict",
    "autogluon",
    "mlxtend",
)
READERS = ("read_csv", "read_table", "read_excel", "read_parquet", "read_json", "read_feather")
# These score training rows, or predict on made-up rows, on purpose.
_DIAGNOSTICS = (
    *("learning_curve", "validation_curve", "permutation_test_score"),
    *("permutation_importance", "partial_dependence"),
)
_RANKERS = ("chi2", "f_classif", "f_regression", "mutual_info_classif")


@contextmanager
def recording(file: IO[bytes]) -> Iterator[Recorder]:
    """Observe library calls until the block ends, then put everything back."""
    recorder, patches = Recorder(file), Patches()

    def loaded(module: ModuleType) -> None:
        try:
            _watch(module, recorder, patches)
        except Exception as fault:
            recorder.unseen(Place(module.__name__), f"This module could not be watched ({fault!r}).")

    def unknown(module: ModuleType) -> None:
        place = recorder.places.of(sys._getframe()) if module.__name__ in _UNKNOWN else None
        if place is not None:
            recorder.unseen(place, f"What `{module.__name__}` does with rows is not followed.")

    try:
        patches.on_import((*_ESTIMATORS, "pandas", "polars"), loaded)
        patches.on_import([name for name in _UNKNOWN if name not in sys.modules], unknown)
        yield recorder
    finally:
        patches.undo()
        used = (sys.modules.get(name) for name in ("numpy", "pandas", *_ESTIMATORS))
        versions = {each.__name__: str(getattr(each, "__version__", "")) for each in used if each}
        recorder.write(Environment({"python": sys.version.split()[0], **versions}))


def _watch(module: ModuleType, recorder: Recorder, patches: Patches) -> None:
    name = module.__name__
    if name.startswith(("pandas.io.", "polars.io.")):
        from trueup.tracing.record import frames

        for reader in (*READERS, "read_sql", "read_sql_query"):
            patches.function(module, reader, recorder.hook(reader, frames.read, through=()))
    elif name.startswith("pandas.core."):
        _watch_pandas(module, recorder, patches)
    elif name.partition(".")[0] in _ESTIMATORS and not name.startswith("sklearn.externals"):
        _watch_functions(module, recorder, patches)
        for owner in _classes(module):
            _watch_class(owner, recorder, patches)


def _watch_pandas(module: ModuleType, recorder: Recorder, patches: Patches) -> None:
    from trueup.tracing.record import frames

    methods = {
        **dict.fromkeys(frames.STATISTICS, frames.statistic),
        **dict.fromkeys(("groupby", "pivot_table"), frames.groupby),
        **dict.fromkeys(("corr", "corrwith"), frames.correlation),
    }
    for name, observer in (("concat", frames.concat), ("crosstab", frames.crosstab)):
        if module.__name__.startswith("pandas.core.reshape."):
            patches.function(module, name, recorder.hook(name, observer, through=(), most=200))
    for owner in _classes(module):
        if owner.__name__ in ("NDFrame", "GroupBy"):
            patches.method(owner, "sample", recorder.hook("sample", frames.sample, through=()))
        if owner.__name__ in ("NDFrame", "DataFrame", "Series"):
            patches.method(owner, "take", recorder.listener(frames.note_taken))
            for name, observer in methods.items():
                patches.method(owner, name, recorder.hook(name, observer, through=("numpy.",), most=200))


def _watch_functions(module: ModuleType, recorder: Recorder, patches: Patches) -> None:
    from trueup.tracing import measures
    from trueup.tracing.record import boosters, estimators, scores, validation

    observers = {
        "sklearn.metrics": dict.fromkeys(measures.FUNCTIONS, scores.metric),
        "sklearn.utils": dict.fromkeys(("resample", "shuffle"), validation.draw),
        "sklearn.feature_selection": dict.fromkeys(_RANKERS, estimators.rank_by_function),
        "sklearn.inspection": dict.fromkeys(_DIAGNOSTICS, unobserved),
        "sklearn.model_selection": {
            "train_test_split": validation.train_test_split,
            **dict.fromkeys(
                ("cross_val_score", "cross_validate", "cross_val_predict"), validation.cross_validate
            ),
            **dict.fromkeys(_DIAGNOSTICS, unobserved),
        },
        "xgboost.training": {"train": boosters.train},
        "lightgbm.engine": {"train": boosters.train},
    }
    for name, observer in observers.get(".".join(module.__name__.split(".")[:2]), {}).items():
        patches.function(module, name, recorder.hook(name, observer))


def _watch_class(owner: type, recorder: Recorder, patches: Patches) -> None:
    from trueup.tracing.record import boosters, estimators, scores, validation

    if owner.__name__ in ("DMatrix", "Dataset", "Pool") and not owner.__module__.startswith("sklearn"):
        patches.method(owner, "__init__", recorder.hook(owner.__name__, boosters.dataset))
        return
    if owner.__module__.startswith("sklearn.model_selection"):
        patches.method(owner, "split", recorder.hook("split", validation.split, validation.note_folds, ()))
    patches.method(owner, "_generate_samples", recorder.listener(estimators.note_neighbours))
    patches.method(owner, "predict", recorder.hook("predict", estimators.predict, estimators.note_prediction))
    for name, observer in (
        ("fit", estimators.fit),
        ("fit_transform", estimators.fit),
        ("transform", estimators.transform),
        ("fit_resample", estimators.resample),
        ("predict_proba", estimators.predict),
        ("decision_function", estimators.predict),
        ("score", scores.score),
        ("feature_importances_", estimators.importances),
    ):
        # A property named like a method only hands out the method, as older releases do.
        if name.endswith("_") or not isinstance(vars(owner).get(name), property):
            patches.method(owner, name, recorder.hook(name, observer))


def _classes(module: ModuleType) -> list[type]:
    """The classes that a module defines. pandas gives its public ones the name of the top package."""
    home = {"DataFrame": "pandas.core.frame", "Series": "pandas.core.series"}
    found = {id(value): value for value in list(vars(module).values()) if isinstance(value, type)}
    return [each for each in found.values() if home.get(each.__name__, each.__module__) == module.__name__]
