"""The scikit-learn classifier that `Report.estimator` gives. Pickles name this module, so it must not move."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d

from trueup.arguments import as_options, naming_parameters
from trueup.commands.audit.refit import Choices, refit
from trueup.data.arrays import ArrayTable, as_frame, refuse_reordered_index
from trueup.data.reading.columns import unreadable_notes
from trueup.data.table import Table, match_names
from trueup.data.yes_no import truth_of
from trueup.decision.contact_list import Queue
from trueup.decision.policy import SavedModel, check_probes, policy_json
from trueup.decision.policy_rows import policy_features, policy_table
from trueup.decision.population import Customers, Population
from trueup.decision.prices import prices_of
from trueup.decision.rules import ALL_RULES
from trueup.errors import InputError
from trueup.models.custom import unfitted_copy
from trueup.models.loaded import LoadedEstimator
from trueup.options.audit import AuditOptions
from trueup.options.shared import ROW_ORDER
from trueup.results.audit import AuditReport
from trueup.results.common import ColumnType
from trueup.results.policy import EstimatorModel, Policy, RuleName
from trueup.stats.arrays import Floats
from trueup.stats.calibrators import CALIBRATORS, calibrate
from trueup.text import count, named, percent

_COSTS = ("value", "offer_cost", "incentive")
_MONEY = (*_COSTS, "save_rate", "uptake")
_KEYS = ("group", "time", "weight")
_OPTIONS = ("imbalance", *_MONEY, "capacity", "base_rate", *_KEYS)
# The name of the label among an array's columns.
_LABEL = "the label"


class AuditedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A model with its calibrator and its contact rule. `Report.estimator` gives one that is already fitted.

    `X` is a pandas or polars frame, whose columns are found by name, or an array. `fit` fits the model on all the rows,
    and learns the calibrator and the rule's threshold from out-of-fold predictions. It runs none of the audit's checks.
    As usual in scikit-learn, a changed parameter takes effect at the next `fit`.

    Args:
        model: A built-in model's name, or a scikit-learn estimator.
        columns: The columns that the model may use, each with its type. By default it uses all of them.
        table_columns: The audited table's columns without its target. They name an array of the same width.
        raw_columns: The columns that an estimator takes as they are. By default it takes trueup's encoding.
        calibration: `"none"`, `"temperature"`, `"platt"` or `"isotonic"`.
        rule: The name of the contact rule. It needs costs, and is then `"expected-value"` by default.
        positive: The label of the event. If `y` does not have it, `fit` warns, and takes the second of `classes_`.
        imbalance, value, offer_cost, incentive, save_rate, uptake, capacity, base_rate, group, time, weight: As in
            `trueup.audit`. The capacity applies to the rows of each call of `predict`.
        random_state: The seed.
    """

    def __init__(
        self,
        model: Any = "logistic",
        *,
        columns: Mapping[str, ColumnType] | None = None,
        table_columns: Sequence[str] | None = None,
        raw_columns: Sequence[str] | None = None,
        calibration: str = "platt",
        rule: RuleName | None = None,
        positive: object = None,
        imbalance: str = "none",
        value: str | float | None = None,
        offer_cost: str | float | None = None,
        incentive: str | float | None = None,
        save_rate: float | None = None,
        uptake: float | None = None,
        capacity: float | None = None,
        base_rate: float | None = None,
        group: str | None = None,
        time: str | None = None,
        weight: str | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.model = model
        self.columns = columns
        self.table_columns = table_columns
        self.raw_columns = raw_columns
        self.calibration = calibration
        self.rule = rule
        self.positive = positive
        self.imbalance = imbalance
        self.value = value
        self.offer_cost = offer_cost
        self.incentive = incentive
        self.save_rate = save_rate
        self.uptake = uptake
        self.capacity = capacity
        self.base_rate = base_rate
        self.group = group
        self.time = time
        self.weight = weight
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model, the calibrator and the rule on these rows."""
        if self.calibration not in CALIBRATORS or self.rule not in (None, *ALL_RULES):
            raise InputError(
                f"`calibration` is one of {named(CALIBRATORS)}, and `rule` of {named(ALL_RULES, 7)}."
            )
        refuse_reordered_index(X, y)
        has_names = _has_names(X, self.table_columns)
        x = X if has_names else _checked_array(X)
        labels = column_or_1d(y, warn=True)
        check_consistent_length(x, labels)
        classes = _two_classes(labels)
        event = _event_among(classes.tolist(), self.positive)
        events = (labels == classes[event]).astype(np.int8)
        given = {name: getattr(self, name) for name in _OPTIONS}
        columns, raw_columns = self.columns, self.raw_columns
        if has_names:
            names = [str(name) for name in x.columns]
        else:
            x = as_frame(x)
            if self.table_columns is not None and len(self.table_columns) == x.width:
                x.columns = list(self.table_columns)
            else:
                columns, raw_columns, given = None, raw_columns and (), _without_columns(given)
            names = x.columns
            x = ArrayTable([*x, pl.Series(_LABEL, events)])
        with naming_parameters("audit", given), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            options = as_options(AuditOptions, given | {"target": _LABEL, "seed": self.random_state or 0})
            policy = refit(
                x, events, Choices(self.model, columns, raw_columns, self.calibration, self.rule), options
            )
        return self._fitted(policy, classes, event, names, has_names)

    def _fitted(
        self, policy: Policy, classes: Any, event: int, names: Sequence[str], has_names: bool
    ) -> Self:
        if (model := SavedModel.of(policy)) is None:
            why = "" if policy.unsaved is None else f", because {policy.unsaved}"
            raise InputError(f"The policy does not hold {policy.model_name}{why}.")
        self._policy, self._model, self._event, self._names = policy, model, event, list(names)
        self.classes_, self.n_features_in_ = classes, len(names)
        self.__dict__.pop("feature_names_in_", None)
        if has_names:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The calibrated probability of each class, in the order of `classes_`."""
        table = self._table(X)
        probability = calibrate(self._policy.calibrator, self._raw(table))
        return np.column_stack(
            [1 - probability, probability] if self._event else [probability, 1 - probability]
        )

    def predict(self, X: Any) -> Any:
        """The event's label for each customer whom the rule contacts, and the other label for the rest.

        Without costs or a capacity there is no rule, and the likelier class is given.
        """
        table = self._table(X)
        policy, raw = self._policy, self._raw(table)
        probability = calibrate(policy.calibrator, raw)
        contact = probability > 0.5
        if policy.rule is not None or policy.capacity is not None:
            with naming_parameters("audit", {}):
                prices = None if policy.costs is None else prices_of(policy.costs, table)[0]
            customers = Population(
                lambda: [Customers(raw, probability, prices)], np.ones(len(raw), dtype=bool)
            )
            customers = customers.with_capacity(policy.capacity)
            if customers.places == 0:
                warnings.warn(
                    f"The capacity of {percent(policy.capacity)} applies to each call, and leaves no place among "
                    f"{count(len(raw), 'row')}, so nobody is contacted. Pass all the customers together, or use "
                    "`predict_proba`.",
                    stacklevel=2,
                )
            contact = Queue.of(customers, policy.rule).pool()
        return self.classes_[np.where(contact, self._event, 1 - self._event)]

    def _table(self, x: Any) -> Table:
        check_is_fitted(self)
        if not _has_names(x, self._names):
            x = as_frame(_checked_array(x))
            if x.width != self.n_features_in_:
                raise InputError(
                    f"X has {x.width} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                    "features as input. A frame needs only the model's columns, which are found by name."
                )
            x.columns = self._names
        if not len(x):
            raise InputError("X has no rows.")
        with naming_parameters("audit", {"X": x}):
            table = policy_table(self._policy, x)
        used = match_names((each.name for each in self._policy.columns), table.types).values()
        for note in unreadable_notes(
            {name: cells for name, cells in table.origin.unreadable.items() if name in used}
        ):
            warnings.warn(note, stacklevel=3)
        return table

    def _raw(self, table: Table) -> Floats:
        return self._model.raw(policy_features(self._policy, table))

    def __sklearn_is_fitted__(self) -> bool:
        return "_policy" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_clone__(self) -> Any:
        try:
            return super().__sklearn_clone__()
        except RuntimeError:
            return type(self)(
                **{name: unfitted_copy(value) for name, value in self.get_params(deep=False).items()}
            )

    def __getstate__(self) -> dict[str, Any]:
        """The state has the policy as JSON, so it holds no other class of trueup's, and later releases can read it."""
        state = dict(super().__getstate__())
        if (policy := state.pop("_policy", None)) is not None:
            del state["_model"]
            state["_policy_json"] = policy_json(policy)
            if isinstance(policy.model, EstimatorModel):
                state["_estimator"] = LoadedEstimator.of(policy.model).plain()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (text := state.pop("_policy_json", None)) is not None:
            policy = msgspec.json.decode(text, type=Policy)
            if isinstance(policy.model, EstimatorModel):
                LoadedEstimator.from_plain(state.pop("_estimator")).attach_to(policy.model)
            if policy.probes:
                check_probes(policy, "The estimator")
            state |= {"_policy": policy, "_model": SavedModel.of(policy)}
        super().__setstate__(state)


def audited_classifier(report: AuditReport, policy: Policy) -> AuditedClassifier:
    """The audit's own fitted model, with the parameters that would fit it again."""
    saved, options = policy.model, report.run.options
    model: Any = saved.__struct_config__.tag
    raw_columns = None
    if isinstance(saved, EstimatorModel):
        loaded = LoadedEstimator.of(saved)
        model = saved.built_in or unfitted_copy(loaded.estimator)
        raw_columns = (
            None if loaded.handover is None else tuple(each.name for each in loaded.handover.columns)
        )
    assert report.calibration is not None
    names = tuple(each.name for each in report.data.columns if each.name != policy.target)
    has_names = names != tuple(f"x{place}" for place in range(len(names)))
    labels = _labels(policy.positive, report.data.negative, policy.audited.text_labels)
    classifier = AuditedClassifier(
        model,
        columns={each.name: each.type for each in policy.columns},
        table_columns=names,
        raw_columns=raw_columns,
        calibration=report.calibration.chosen,
        rule=None if policy.rule is None else policy.rule.name,
        positive=labels[0],
        random_state=report.run.seed,
        **{name: options[name] for name in _OPTIONS if name in options},
    )
    classes = np.array(sorted(labels))
    return classifier._fitted(policy, classes, classes.tolist().index(labels[0]), names, has_names)


def _labels(positive: str, negative: str, are_text: bool) -> list[Any]:
    """The two labels in the type that a frame has them in: truths, numbers or text."""
    if not are_text:
        if {positive.lower(), negative.lower()} == {"true", "false"}:
            return [positive.lower() == "true", negative.lower() == "true"]
        for kind in (int, float):
            try:
                return [kind(positive), kind(negative)]
            except ValueError:
                continue
    return [positive, negative]


def _has_names(x: Any, known: Sequence[str] | None) -> bool:
    """Whether `x` is a frame with names. pandas's default of 0, 1 and so on counts only if those are `known`."""
    labels = list(getattr(x, "columns", ()))
    return any(isinstance(label, str) for label in labels) or (
        bool(labels) and set(map(str, labels)) <= set(known or ())
    )


def _checked_array(x: Any) -> Any:
    return check_array(
        np.array(x, dtype=object) if isinstance(x, list) else x, dtype=None, ensure_all_finite=False
    )


def _two_classes(labels: Any) -> Any:
    check_classification_targets(labels)
    classes = np.unique(labels)
    if len(classes) > 2:
        raise InputError(f"Only binary classification is supported. y has {len(classes):,} classes.")
    if len(classes) < 2:
        raise InputError("y has one class, and two are needed.")
    return classes


def _event_among(classes: list[Any], positive: object) -> int:
    """The place of the event: that of `positive`, or of its synonym, as "Yes" is of 1, or else the second."""
    if positive in classes:
        return classes.index(positive)
    truths, meant = [truth_of(str(each)) for each in classes], truth_of(str(positive))
    if meant is not None and meant in truths:
        return truths.index(meant)
    if positive is not None:
        warnings.warn(
            f"y does not have the event's label, {positive!r}, so {classes[1]!r} is taken for the event. "
            "If that is wrong, name the event with `set_params(positive=...)`.",
            stacklevel=3,
        )
    return 1


def _without_columns(options: dict[str, Any]) -> dict[str, Any]:
    """The options that still apply to an array which is not laid out as the audited table. Warns of the others."""

    def is_number(cost: object) -> bool:
        return str(cost).replace(".", "", 1).isdigit()

    lost = [name for name in _KEYS if options[name] not in (None, ROW_ORDER)]
    if any(options[name] is not None and not is_number(options[name]) for name in _COSTS):
        lost += [name for name in _MONEY if options[name] is not None]
    if lost:
        warnings.warn(
            f"X does not have the audited columns, so {named(lost)} cannot be applied.", stacklevel=3
        )
    return options | dict.fromkeys(lost)
