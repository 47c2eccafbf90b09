"""Puts a fitted scikit-learn estimator into a policy, and saves it in a model file where that can be verified."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from trueup.data.features import Features
from trueup.decision.policy import SINGLE_PRECISION_TOLERANCE, SavedModel, finish, without_model
from trueup.decision.policy_rows import policy_features, policy_table
from trueup.errors import InputError
from trueup.models.bank import built_in_name
from trueup.models.contents import customer_data_in, without_fitted_samplers
from trueup.models.custom import FittedUserModel, OwnColumns
from trueup.models.handover import Handover, learn_handover
from trueup.models.loaded import LoadedEstimator
from trueup.models.model_file import CannotSave, library_versions, write_model_file
from trueup.models.scorers import FittedEstimator
from trueup.results.audit import AuditReport
from trueup.results.policy import MODEL_FILE, EstimatorModel, Policy
from trueup.stats.arrays import Index
from trueup.text import listed, named
from trueup.validation.loop import Fit

_VERIFIED_ROWS = 2_000


class FittedRows:
    """A fit with the rows of its table, of which the first test rows verify each copy of its model.

    `position` is the place of each row of `features` among the rows read.
    """

    def __init__(self, fit: Fit, features: Features, position: Index) -> None:
        (step,) = fit.transforms
        self.fit, self.features = fit, features
        self.own = step if isinstance(step, OwnColumns) else None
        whole = self.own is None or len(self.own.frame) == len(features)
        self.position = np.arange(len(features)) if whole else position

    def handovers(self, live: Collection[str]) -> Sequence[Handover | None]:
        """The ways to build the estimator's input, of which the first has the fewest values of customers."""
        if self.own is None:
            return [None]
        exact = learn_handover(self.own, self.features, self.position, live)
        return (
            [exact] if all(each.live for each in exact.columns) else [exact.with_neutral_constants(), exact]
        )

    def are_reproduced_by(self, policy: Policy) -> bool:
        """Whether the policy gives the test rows, read as new rows are read, the scores that the fit gave them."""
        rows = self.fit.predictions.position[:_VERIFIED_ROWS]
        model = SavedModel.of(policy)
        assert model is not None
        try:
            if self.own is None:
                features = self.features[rows]
            else:
                frame = self.own.take(
                    {self.own.names[each.name]: self.position[rows] for each in policy.columns}
                )
                features = policy_features(policy, policy_table(policy, frame))
            error = np.abs(model.raw(features) - self.fit.predictions.probability[:_VERIFIED_ROWS]).max()
        except (InputError, TypeError, ValueError):
            return False
        return bool(error <= SINGLE_PRECISION_TOLERANCE)


def with_estimator(policy: Policy, rows: FittedRows, explained: Sequence[str]) -> Policy:
    """The policy with the fit's estimator in memory, or without a model if that gives other scores than the fit."""
    from sklearn import get_config

    model = rows.fit.model
    fitted = model.fitted if isinstance(model, FittedUserModel) else model
    assert isinstance(fitted, FittedEstimator)
    built_in = None if isinstance(model, FittedUserModel) else built_in_name(fitted.estimator)
    for handover in rows.handovers({column.name for column in policy.columns}):
        as_written = (
            () if handover is None else tuple(each.name for each in handover.columns if each.as_written)
        )
        record = EstimatorModel(built_in=built_in, as_written=as_written, explained=tuple(explained))
        loaded = LoadedEstimator(
            fitted.estimator, policy.model_name, handover, get_config()["transform_output"]
        )
        if rows.are_reproduced_by(found := replace(policy, model=loaded.attach_to(record))):
            return finish(found)
    return without_model(
        policy,
        "it gave the same rows other scores the second time (its scores may be random, may depend on the other rows, "
        "or may need a type of column that trueup cannot rebuild)",
    )


def with_model_file(policy: Policy, rows: FittedRows, rare: Mapping[str, Collection[str]]) -> Policy:
    """The policy with the file of its estimator, or with the reason why there is none.

    `rare` has, for each column, the texts that too few customers have.
    """
    if not isinstance(record := policy.model, EstimatorModel):
        return policy
    if not policy.probes:
        return replace(
            policy, unsaved="it refuses every synthetic row, so a saved copy could not be verified"
        )
    live = LoadedEstimator.of(record)
    try:
        loaded, needs_trust = write_model_file(
            changed(live, estimator=without_fitted_samplers(live.estimator))
        )
    except CannotSave as reason:
        return replace(policy, unsaved=str(reason))
    assert loaded.content is not None
    holds = customer_data_in(loaded.plain(), policy.audited.rows, rare)
    if (handover := loaded.handover) is not None and handover != handover.with_neutral_constants():
        holds.append(f"one customer's {named(each.name for each in handover.columns if not each.live)}")
    record = replace(
        record,
        sha256=hashlib.sha256(loaded.content).hexdigest(),
        libraries=library_versions(loaded),
        needs_trust=needs_trust,
        holds=tuple(holds),
    )
    if not rows.are_reproduced_by(saved := replace(policy, model=loaded.attach_to(record))):
        return replace(policy, unsaved="it gives other scores after skops has saved it and read it back")
    return finish(saved)


def with_notes_on_saving(report: AuditReport, policy: Policy) -> AuditReport:
    """The report with what the user must know of the model's file, or of why there is none."""
    notes, model = [], policy.model
    if policy.unsaved is not None:
        from_report = " `trueup.score(report, table)` can still use it in this session." * isinstance(
            model, EstimatorModel
        )
        notes.append(
            f"The saved policy leaves out {policy.model_name}, because {policy.unsaved}.{from_report} The saved "
            "calibrator and rule take its probabilities with `--predictions`."
        )
    elif isinstance(model, EstimatorModel):
        notes.append(f"The model is saved as {MODEL_FILE}, which must stay beside the policy.")
        if model.needs_trust:
            notes.append(
                f"To load it, name {named(model.needs_trust)} with `--trust`. Their code is not in the file."
            )
        if model.holds:
            notes.append(f"{MODEL_FILE} holds {listed(model.holds)}. Protect it as you protect the table.")
    return replace(report, protocol=replace(report.protocol, notes=(*report.protocol.notes, *notes)))
