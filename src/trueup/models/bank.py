"""The classifiers that an audit can fit by name. Each fits on one thread, so results never depend on workers."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from trueup.data.encoding import Layout
from trueup.data.rows import Rows
from trueup.errors import InputError, missing_extra
from trueup.models import boosting, linear
from trueup.models.scorers import FittedModel, fit_estimator
from trueup.text import suggestion

# Leaves of several rows give usable probabilities, where fully grown trees give mostly 0 and 1.
_FOREST = {"n_estimators": 200, "min_samples_leaf": 5, "max_depth": 20}


@dataclass(frozen=True)
class BankModel:
    """A named model. `needs` is its optional library, and `balances` is true if it balances the classes itself."""

    name: str
    fit: Callable[[Rows, int], FittedModel]
    layout: Layout = "dense"
    needs: str | None = None
    balances: bool = False


@dataclass(frozen=True)
class _EstimatorFitter:
    """Fits the scikit-learn estimator that `build` makes from the seed."""

    build: Callable[[int], Any]

    def __call__(self, rows: Rows, seed: int) -> FittedModel:
        return fit_estimator(self.build(seed), rows.x.values, rows)


# Each estimator is imported only when it is asked for, which keeps start-up quick.
def _tree(seed: int) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(max_depth=6, min_samples_leaf=10, random_state=seed)


def _random_forest(seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(**_FOREST, random_state=seed)


def _extra_trees(seed: int) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier

    return ExtraTreesClassifier(**_FOREST, random_state=seed)


def _balanced_forest(seed: int) -> Any:
    from imblearn.ensemble import BalancedRandomForestClassifier

    return BalancedRandomForestClassifier(**_FOREST, random_state=seed)


def _gbm(seed: int) -> Any:
    from sklearn.ensemble import GradientBoostingClassifier

    return GradientBoostingClassifier(random_state=seed)


def _mlp(seed: int) -> Any:
    from sklearn.neural_network import MLPClassifier

    return MLPClassifier((64, 32), alpha=1.0, max_iter=100, tol=1e-3, random_state=seed)


def _svc(seed: int) -> Any:
    from sklearn.svm import SVC

    return SVC(random_state=seed)


# From the simplest to the most elaborate, which is the order of preference in a tie.
BANK = {
    model.name: model
    for model in (
        BankModel("logistic", linear.fit_logistic),
        BankModel("tree", _EstimatorFitter(_tree)),
        BankModel("lightgbm", boosting.fit_lightgbm, layout="codes"),
        BankModel("gbm", _EstimatorFitter(_gbm)),
        BankModel("xgboost", boosting.fit_xgboost, needs="xgboost"),
        BankModel("catboost", boosting.fit_catboost, needs="catboost"),
        BankModel("random-forest", _EstimatorFitter(_random_forest)),
        BankModel("extra-trees", _EstimatorFitter(_extra_trees)),
        BankModel("balanced-forest", _EstimatorFitter(_balanced_forest), balances=True),
        BankModel("svc", _EstimatorFitter(_svc)),
        BankModel("mlp", _EstimatorFitter(_mlp)),
    )
}


def built_in_name(estimator: object) -> str:
    """The name of the model whose fitted scikit-learn estimator this is."""
    fitters = ((name, model.fit) for name, model in BANK.items())
    return next(
        name
        for name, fit in fitters
        if isinstance(fit, _EstimatorFitter) and type(fit.build(0)) is type(estimator)
    )


def bank_model(name: str) -> BankModel:
    """Return the model of this name. Raise InputError if it is unknown, or its library is missing or cannot load.

    The libraries are loaded here, because a limit on threads reaches only those that are already loaded.
    """
    model = BANK.get(name)
    if model is None:
        raise InputError(
            f"There is no model `{name}`.{suggestion(name, BANK)} The models are: {', '.join(BANK)}."
        )
    if model.needs and find_spec(model.needs) is None:
        raise missing_extra(f"The model `{name}`", "study")
    for library in filter(None, ("sklearn", model.needs)):
        boosting.import_library(library)
    return model
