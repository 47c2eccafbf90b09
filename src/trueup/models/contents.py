"""Looks inside a fitted estimator: for its parts, and for what it keeps of the customers that it was fitted on."""

from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import polars as pl

from trueup.text import named

_ROWS = "rows of the training data"
# The attributes in which scikit-learn's estimators keep customers' values.
_KEPT = {
    "_fit_X": _ROWS,
    "support_vectors_": _ROWS,
    "X_train_": _ROWS,
    "X_fit_": _ROWS,
    "X_": _ROWS,
    "component_indices_": _ROWS,
    "data_min_": "the least and greatest value of number columns",
    "max_abs_": "the least and greatest value of number columns",
    "quantiles_": "single values of number columns",
    "vocabulary_": "the words of a text column",
}
# A shorter text is found by chance in a model's bytes.
_SHORTEST_IN_BYTES = 5
_MOST_SOUGHT_IN_BYTES = 200


def parts(root: object) -> Iterator[Any]:
    """Yield `root` and every object that it holds, however deeply, each once."""
    seen, waiting = {}, [root]
    while waiting:
        part = waiting.pop()
        if id(part) not in seen and not isinstance(part, type | FunctionType | ModuleType | int | float):
            # Keeping the part prevents a later one from getting its id.
            seen[id(part)] = part
            yield part
            waiting += _inside(part)


def _inside(part: Any) -> list[Any]:
    if isinstance(part, Mapping):
        return [*part.keys(), *part.values()]
    if isinstance(part, list | tuple | set | frozenset):
        return list(part)
    if isinstance(part, np.ndarray):
        return part.ravel().tolist() if part.dtype.kind in "OU" else []
    if isinstance(part, pl.DataFrame | pl.Series) or (
        type(part).__module__.startswith("pandas") and hasattr(part, "shape")
    ):
        return [np.asarray(part), np.asarray(getattr(part, "index", ()))]
    if _is_xgboost(part):
        return [bytes(part.save_raw())]
    return list(getattr(part, "__dict__", {}).values())


def _is_xgboost(part: object) -> bool:
    return (type(part).__module__, type(part).__name__) == ("xgboost.core", "Booster")


def without_fitted_samplers(estimator: Any) -> Any:
    """The estimator without what its samplers learnt. No prediction uses that, and SMOTE's holds every churner."""

    def samplers(root: object) -> list[Any]:
        return [
            part for part in parts(root) if hasattr(type(part), "fit_resample") and _is_only_sampler(part)
        ]

    if not samplers(estimator):
        return estimator
    estimator = deepcopy(estimator)
    for sampler in samplers(estimator):
        for name in [name for name in vars(sampler) if name.endswith("_")]:
            delattr(sampler, name)
    return estimator


def _is_only_sampler(part: object) -> bool:
    return not any(hasattr(type(part), method) for method in ("transform", "predict"))


def customer_data_in(root: object, rows: int, rare: Mapping[str, Collection[str]]) -> list[str]:
    """Phrases for what a model keeps of its `rows` training rows. `rare` has each column's texts that are private."""
    found: dict[str, None] = {}
    texts, blobs = set(), []
    for part in parts(root):
        if isinstance(part, str):
            texts |= {part, part.strip()}
        elif isinstance(part, bytes | bytearray):
            blobs.append(part)
        elif getattr(part, "ndim", None) == 2 and part.shape[0] == rows and part.shape[1] > 2:
            found[_ROWS] = None
        else:
            found |= {_KEPT[name]: None for name in getattr(part, "__dict__", ()) if name in _KEPT}

    def kept(values: Collection[str]) -> bool:
        sought = [each.encode() for each in values if len(each) >= _SHORTEST_IN_BYTES][:_MOST_SOUGHT_IN_BYTES]
        return not texts.isdisjoint(values) or any(each in blob for blob in blobs for each in sought)

    if columns := [column for column, values in rare.items() if kept(values)]:
        found[f"values of {named(columns)} that only a few customers have"] = None
    return sorted(found)
