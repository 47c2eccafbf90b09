"""Writes and reads `model.skops`, which holds an estimator without pickle.

skops builds only objects of trusted types, so a file cannot name code of its own choice to run.
"""

import hashlib
import warnings
from collections.abc import Collection, Iterable
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED

import numpy as np

from trueup.errors import InputError, missing_extra
from trueup.models.boosting import import_library
from trueup.models.contents import parts
from trueup.models.custom import first_line
from trueup.models.loaded import LoadedEstimator
from trueup.results.policy import MODEL_FILE, EstimatorModel
from trueup.text import named, quoted

_TREE = "sklearn.tree._tree.Tree"
_HISTOGRAM_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
# Trusted besides skops's own list and imbalanced-learn's estimators. Each only holds a model's data. skops leaves out
# the two kinds of tree because their indices may point anywhere, which `_has_sound_nodes` tests.
_TRUSTED = frozenset(
    {
        _TREE,
        _HISTOGRAM_TREE,
        "catboost.core.CatBoostClassifier",
        "collections.OrderedDict",
        "imblearn.pipeline.Pipeline",
        "lightgbm.basic.Booster",
        "lightgbm.sklearn.LGBMClassifier",
        "numpy.dtype",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "xgboost.core.Booster",
        "xgboost.sklearn.XGBClassifier",
    }
)
_LIBRARIES = {
    "sklearn": "scikit-learn",
    "imblearn": "imbalanced-learn",
    "lightgbm": "lightgbm",
    "xgboost": "xgboost",
    "catboost": "catboost",
}


class CannotSave(Exception):
    """The estimator cannot go into a model file. The text completes the sentence "It is left out, because ..."."""


def write_model_file(loaded: LoadedEstimator) -> tuple[LoadedEstimator, tuple[str, ...]]:
    """The estimator as it is read back from its new file, and the types in the file that the user must trust."""
    if find_spec("skops") is None:
        raise CannotSave(
            'saving it needs the `skops` extra (in trueup\'s folder, run: pip install ".[skops]")'
        )
    skops = import_module("skops.io")
    # A failure's own text may quote a cell, so only the names of types go into the reason.
    try:
        content = skops.dumps(loaded.plain(), compression=ZIP_DEFLATED, compresslevel=1)
    except Exception as error:
        raise CannotSave(f"skops cannot write one of its parts ({type(error).__name__})") from None
    unknown = skops.get_untrusted_types(data=content)
    if lost := [name for name in unknown if not _can_be_imported(name)]:
        raise CannotSave(
            f"{named(lost)} cannot be imported by name (define each class and function at the top of a module, and "
            "use no lambda)"
        )
    try:
        read = LoadedEstimator.from_plain(skops.loads(content, trusted=unknown), content)
    except Exception as error:
        raise CannotSave(f"skops cannot read one of its parts back ({type(error).__name__})") from None
    return read, _untrusted(unknown)


def load_model_file(
    record: EstimatorModel, file: Path | bytes | None, trust: Collection[str], policy: str
) -> LoadedEstimator:
    """Load the file that belongs to `record`. `policy` names the policy in messages."""
    name = str(file) if isinstance(file, Path) else MODEL_FILE
    content = _bytes_of(file, policy)
    if hashlib.sha256(content).hexdigest() != record.sha256:
        raise InputError(
            f"{name} is not the model file that was saved with the policy: it is damaged, or comes from another "
            "audit. Copy both files again, or run the audit again."
        )
    if find_spec("skops") is None:
        raise missing_extra(f"Loading {name}", "skops")
    skops = import_module("skops.io")
    try:
        unknown = skops.get_untrusted_types(data=content)
    except Exception as error:
        raise _unreadable(name, record, error) from None
    if refused := [each for each in _untrusted(unknown) if each not in trust]:
        flags = " ".join(f"--trust {quoted(each)}" for each in refused)
        raise InputError(
            f"{name} uses {named(refused, len(refused))}, which trueup does not know. Loading the file runs that "
            f"code. If you know it, and know where the file comes from, pass `{flags}`."
        )
    for library in {each.partition(".")[0] for each in unknown} & _LIBRARIES.keys():
        if find_spec(library) is None:
            raise missing_extra(f"Loading {name}", "study")
        import_library(library)
    if lost := [each for each in _untrusted(unknown) if not _can_be_imported(each)]:
        raise InputError(
            f"{name} uses {named(lost)}, which cannot be imported here. The file holds only the names of classes and "
            "functions. Install their module, or put its folder on PYTHONPATH. What is defined in a notebook or a "
            "script (`__main__`) must be defined again before the file is loaded."
        )
    try:
        with warnings.catch_warnings():
            # The libraries warn of any other version. The probes tell whether that matters.
            warnings.simplefilter("ignore")
            loaded = LoadedEstimator.from_plain(skops.loads(content, trusted=unknown), content)
        sound = {_TREE, _HISTOGRAM_TREE}.isdisjoint(unknown) or all(
            map(_has_sound_nodes, parts(loaded.estimator))
        )
    except Exception as error:
        raise _unreadable(name, record, error) from None
    if not sound:
        raise InputError(f"{name} is damaged: a tree in it points outside itself. Run the audit again.")
    return loaded


def library_versions(loaded: LoadedEstimator) -> dict[str, str]:
    """The versions of the libraries on which the estimator's scores depend."""
    used = {type(part).__module__.partition(".")[0] for part in parts(loaded.estimator)} & _LIBRARIES.keys()
    if loaded.handover is not None:
        used.add(loaded.handover.library)
    return {_LIBRARIES.get(each, each): import_module(each).__version__ for each in sorted(used)}


def changed_libraries(record: EstimatorModel) -> list[str]:
    """A phrase for each library whose version here differs from the one that wrote the file."""
    here = {name: _installed(name) for name in record.libraries}
    return [
        f"{name} {then} (here {here[name]})" for name, then in record.libraries.items() if here[name] != then
    ]


def _installed(library: str) -> str:
    for name in (library, f"{library}-cpu"):
        try:
            return version(name)
        except (PackageNotFoundError, ValueError):
            continue
    return "missing"


def _bytes_of(file: Path | bytes | None, policy: str) -> bytes:
    if isinstance(file, bytes):
        return file
    if file is None or not file.is_file():
        raise InputError(
            f"{policy} needs its model file, {MODEL_FILE}, which is not beside it. Keep the two files in one folder."
        )
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None


def _unreadable(name: str, record: EstimatorModel, error: Exception) -> InputError:
    changed = changed_libraries(record)
    advice = f"It was saved with {', '.join(changed)}. Install the same, or run" if changed else "Run"
    return InputError(f"{name} cannot be loaded ({first_line(error)}). {advice} the audit again.")


def _untrusted(types: Iterable[str]) -> tuple[str, ...]:
    others = set(types) - _TRUSTED
    if any(each.startswith("imblearn.") for each in others):
        modules = [
            import_module(f"imblearn.{name}")
            for name in ("combine", "ensemble", "over_sampling", "under_sampling")
        ]
        classes = [getattr(module, name) for module in modules for name in module.__all__]
        others -= {f"{each.__module__}.{each.__name__}" for each in classes}
    return tuple(sorted(others))


def _can_be_imported(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    try:
        return hasattr(import_module(module), attribute)
    except Exception:
        # Importing a user's module can fail in any way.
        return False


def _has_sound_nodes(part: Any) -> bool:
    """Whether each split of a tree leads to later nodes of that tree. Any other object passes."""
    name = f"{type(part).__module__}.{type(part).__name__}"
    if name == _TREE:
        nodes = part.__getstate__()["nodes"]
        splits, sides = nodes["left_child"] != -1, ("left_child", "right_child")
        if not np.isin(nodes["feature"][splits], np.arange(part.n_features)).all():
            return False
    elif name == _HISTOGRAM_TREE:
        nodes = part.nodes
        splits, sides = nodes["is_leaf"] == 0, ("left", "right")
    else:
        return True
    own = np.flatnonzero(splits)
    return len(nodes) > 0 and all(
        ((own < nodes[side][own]) & (nodes[side][own] < len(nodes))).all() for side in sides
    )
