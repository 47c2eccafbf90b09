"""A user's own scikit-learn estimator, refitted on the user's own columns."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from trueup.data.arrays import ArrayTable
from trueup.data.encoding import Matrix
from trueup.data.features import Features, Number
from trueup.data.rows import Rows
from trueup.errors import InputError
from trueup.models.scorers import FittedEstimator, fit_estimator
from trueup.stats.arrays import Floats, Index

_COLUMN_LISTS = ("cat_features", "text_features", "ignored_features", "categorical_features")
_CATBOOST_LOGGING = {"verbose", "silent", "logging_level", "verbose_eval"}


@dataclass(frozen=True, eq=False)
class UserModel:
    """A model that fits clones of a user's estimator, and never changes the estimator itself."""

    estimator: Any
    name: str

    @classmethod
    def of(cls, estimator: Any) -> "UserModel":
        if isinstance(estimator, type) or not (
            hasattr(estimator, "fit") and hasattr(estimator, "get_params")
        ):
            raise InputError(
                "model= takes a model's name or a scikit-learn estimator, such as "
                f"`LogisticRegression()`, not {estimator!r}."
            )
        name = type(_last_step(estimator)[1]).__name__
        if any(kind.__name__ == "RegressorMixin" for kind in type(_last_step(estimator)[1]).__mro__):
            raise InputError(f"The model {name} is a regressor, and a classifier is needed.")
        if any(type(part).__name__ == "FrozenEstimator" for part in _parts(estimator)):
            raise InputError(
                f"The model {name} is frozen, so it cannot be refitted without the rows that it is scored on. "
                "Pass it unfrozen, or audit its scores on unseen rows with `predictions=`."
            )
        return cls(estimator, f"{name} pipeline" if hasattr(estimator, "steps") else name)

    @property
    def picks_by_position(self) -> bool:
        """Whether the estimator names some columns by position, so that none can be removed.

        A ColumnTransformer can, and so can a booster's list of categorical features.
        """
        chosen = [entry[2] for part in _parts(self.estimator) for entry in getattr(part, "transformers", ())]
        chosen += [
            columns
            for key, columns in self.estimator.get_params().items()
            if key.rpartition("__")[2] in _COLUMN_LISTS and columns is not None
        ]
        return any(
            isinstance(columns, slice | int)
            or (not callable(columns) and np.asarray(columns).dtype.kind in "iub")
            for columns in chosen
        )

    def fit(self, rows: Rows, seed: int) -> "FittedUserModel":
        from sklearn import get_config

        # With metadata routing, a pipeline passes the weights to the steps that ask for them.
        step = "" if get_config()["enable_metadata_routing"] else _last_step(self.estimator)[0]
        try:
            estimator = unfitted_copy(self.estimator)
            _silence_catboost(estimator)
            unseeded = [
                key
                for key, value in estimator.get_params().items()
                if key.endswith("random_state") and value is None
            ]
            estimator.set_params(**dict.fromkeys(unseeded, seed))
            x = rows.x.values if isinstance(rows.x, Matrix) else rows.x
            fitted = fit_estimator(estimator, x, rows, step + "sample_weight")
        except Exception as error:
            if rows.weight is not None and isinstance(error, TypeError) and "sample_weight" in str(error):
                raise InputError(
                    f"The model {self.name} takes no weights, which `weight`, `base_rate` and "
                    "`imbalance='weights'` need."
                ) from error
            raise InputError(f"The model {self.name} could not be fitted: {first_line(error)}") from error
        if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
            raise InputError(
                f"The model {self.name} has neither `predict_proba` nor `decision_function`, so it cannot rank rows."
            )
        return FittedUserModel(fitted, self.name)


@dataclass(frozen=True)
class FittedUserModel:
    """A fitted user's model whose failures in scoring are raised as InputError."""

    fitted: FittedEstimator
    name: str

    def probability(self, x: Any) -> Floats:
        try:
            probability = self.fitted.probability(x)
        except Exception as error:
            raise InputError(
                f"The model {self.name} could not score rows that it was not fitted on: {first_line(error)}"
            ) from error
        if not np.isfinite(probability).all():
            raise InputError(f"The model {self.name} gave blank or infinite scores.")
        return probability


def unfitted_copy(part: Any) -> Any:
    """Copy an estimator's parameters, and nothing that it has learnt.

    scikit-learn's `clone` refuses an estimator that copies a list among its parameters, as CatBoost does with
    `cat_features`. Such an estimator, and any that contains it, is built again from its parameters.
    """
    from sklearn.base import clone

    try:
        return clone(part, safe=False)
    except RuntimeError:
        if isinstance(part, list | tuple):
            return type(part)(map(unfitted_copy, part))
        return type(part)(**{key: unfitted_copy(value) for key, value in part.get_params(deep=False).items()})


def _silence_catboost(estimator: Any) -> None:
    """Turn off CatBoost's line for each tree and its `catboost_info` folder, unless the user has chosen either."""
    for part in _parts(estimator):
        if any(kind.__name__ == "CatBoost" for kind in type(part).__mro__):
            given = part.get_params().keys()
            if not given & _CATBOOST_LOGGING:
                part.set_params(verbose=False)
            if not given & {"allow_writing_files", "train_dir"}:
                part.set_params(allow_writing_files=False)


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"


def _parts(estimator: Any) -> Iterator[Any]:
    yield estimator
    yield from estimator.get_params(deep=True).values()


def _last_step(estimator: Any) -> tuple[str, Any]:
    """Return the parameter prefix of a pipeline's final step, such as `model__`, and that step."""
    prefix = ""
    while hasattr(estimator, "steps"):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def row_pointers(columns: Collection[str], position: Index) -> Features:
    """Return features in which every cell holds its row's position in the user's frame.

    `OwnColumns` looks them up.
    """
    pointers = position.astype(np.float64)
    return Features({name: Number(name, pointers) for name in columns}, len(position))


@dataclass(frozen=True, eq=False)
class OwnColumns:
    """A recipe step that replaces `row_pointers` with the cells of the user's pandas or polars frame.

    The model then sees the frame's own names and types. `names` maps trueup's column names to the frame's. A column
    that is not in `live`, such as a leak that a pipeline selects by name, is made constant: every row gets the
    value of row `filler`.
    """

    frame: Any
    names: Mapping[str, Any]
    live: Collection[str]
    filler: int
    name: str = "take the table's own columns"

    def fit(self, rows: Rows, seed: int) -> "tuple[OwnColumns, Rows]":
        return self, replace(rows, x=self.transform(rows.x))

    @property
    def handed(self) -> Mapping[str, Any]:
        """The `names` of the columns that the model gets. An array keeps all its columns, and so their positions."""
        return (
            {name: name for name in self.frame.columns[:-1]}
            if isinstance(self.frame, ArrayTable)
            else self.names
        )

    def transform(self, x: Features) -> Any:
        taken = self.take(
            {
                own: x.number(name).values.astype(np.intp)
                if name in self.live
                else np.full(len(x), self.filler)
                for name, own in self.handed.items()
            }
        )
        return taken.to_numpy() if isinstance(self.frame, ArrayTable) else taken

    def take(self, rows: Mapping[Any, Index]) -> Any:
        """A frame with the given rows of each of these columns, which have the frame's own names."""
        if isinstance(self.frame, pl.DataFrame):
            return pl.DataFrame([self.frame[own].gather(index) for own, index in rows.items()])
        # pandas allows a name twice. The reader has checked that such columns are equal.
        frame = (
            self.frame
            if self.frame.columns.is_unique
            else self.frame.loc[:, ~self.frame.columns.duplicated()]
        )
        return type(frame)(
            {own: frame[own].iloc[index].reset_index(drop=True) for own, index in rows.items()}
        )
