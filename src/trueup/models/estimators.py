"""The bank's scikit-learn and imbalanced-learn estimators. Each is imported only when it is asked for."""

from typing import Any

# Leaves of several rows give usable probabilities, where fully grown trees give mostly 0 and 1.
_FOREST = {"n_estimators": 200, "min_samples_leaf": 5, "max_depth": 20}


def tree(seed: int) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(max_depth=6, min_samples_leaf=10, random_state=seed)


def random_forest(seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(**_FOREST, random_state=seed)


def extra_trees(seed: int) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier

    return ExtraTreesClassifier(**_FOREST, random_state=seed)


def balanced_forest(seed: int) -> Any:
    from imblearn.ensemble import BalancedRandomForestClassifier

    return BalancedRandomForestClassifier(**_FOREST, random_state=seed)


def gbm(seed: int) -> Any:
    from sklearn.ensemble import GradientBoostingClassifier

    return GradientBoostingClassifier(random_state=seed)


def mlp(seed: int) -> Any:
    from sklearn.neural_network import MLPClassifier

    return MLPClassifier((64, 32), alpha=1.0, max_iter=100, tol=1e-3, random_state=seed)


def svc(seed: int) -> Any:
    from sklearn.svm import SVC

    return SVC(random_state=seed)
