"""Saves, loads and verifies the policy of `uplift`, and predicts with its models."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from trueup.data.encoding import encode
from trueup.data.features import Features
from trueup.data.table import Table
from trueup.decision.effects import Predicted
from trueup.decision.policy import TOLERANCE, check_fill, checksum, probe_features, probe_rows
from trueup.decision.prices import amounts_of
from trueup.errors import InputError
from trueup.options.shared import CampaignOptions
from trueup.results.policy import Amount
from trueup.results.uplift_policy import FORMAT, Offer, UpliftPolicy, UpliftProbe
from trueup.stats.arrays import Floats, Index

_CHECKSUM_FIELDS = ("columns", "encoding", "models", "probes")


@dataclass(frozen=True)
class Effects:
    """Each customer's `risk` without a contact, and the fall in it that each arm brings, with a column for each."""

    risk: Floats
    effect: Floats


def predict_effects(policy: UpliftPolicy, features: Features) -> Effects:
    """The risk and the effects under the policy's rule.

    Under `nobody` every effect is 0, and under `everyone` so is that of each arm other than the chosen one.
    """
    predicted = Predicted(policy.models, encode(policy.encoding, features).values)
    effect = predicted.effects(policy.rule)
    if policy.rule == "everyone":
        effect = effect * [arm == policy.offer_for_everyone for arm in policy.arms]
    return Effects(predicted.risk, effect)


def offer_prices(
    value: Amount | None, offers: Sequence[Offer], table: Table, training: Index | None = None
) -> tuple[Floats, Floats]:
    """Each customer's value, and each offer's cost with a column for each. Without prices they are 1 and 0.

    An offer's expected gain is its effect times the value, less its cost. `training` is as in `amounts_of`.
    """

    def amounts(amount: Amount | None, flag: str, otherwise: float) -> Floats:
        return (
            np.full(len(table), otherwise) if amount is None else amounts_of(amount, table, flag, training)[0]
        )

    costs = [amounts(offer.cost, "--offer-cost", 0.0) for offer in offers]
    return amounts(value, "--value", 1.0), np.column_stack(costs)


def finish_uplift_policy(policy: UpliftPolicy) -> UpliftPolicy:
    """Return the policy with its probes and its checksum, which `parse_uplift_policy` uses to detect damage."""
    rows = probe_rows(policy.encoding)
    probes = tuple(
        UpliftProbe(cells, risk, tuple(effects))
        for cells, (risk, *effects) in zip(rows, _probed(policy, rows).tolist(), strict=True)
    )
    policy = msgspec.structs.replace(policy, probes=probes)
    return msgspec.structs.replace(policy, checksum=checksum(uplift_policy_json(policy), _CHECKSUM_FIELDS))


def uplift_policy_json(policy: UpliftPolicy) -> str:
    """The text of `policy.json`."""
    return msgspec.json.format(msgspec.json.encode(policy), indent=1).decode() + "\n"


def is_uplift_policy(text: str) -> bool:
    """Whether this text is JSON that says that it is a policy of `uplift`."""
    try:
        content = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return False
    return isinstance(content, dict) and content.get("kind") == "uplift"


def parse_uplift_policy(text: str, name: str) -> UpliftPolicy:
    """Parse a text that passes `is_uplift_policy`, and verify its types, checksum and probes.

    `name` is used in error messages. A policy is plain data, so loading one runs no code from it.
    """
    content = msgspec.json.decode(text)
    if (version := content.get("format")) != FORMAT:
        newer = isinstance(version, int) and version > FORMAT
        advice = "It comes from a newer trueup: upgrade to use it." if newer else "It is damaged."
        raise InputError(f"{name} has format version {version}, and this trueup reads {FORMAT}. {advice}")
    try:
        policy = msgspec.convert(content, UpliftPolicy)
        if policy.checksum != checksum(text, _CHECKSUM_FIELDS):
            raise InputError("its models were changed after it was saved")
        if policy.arms != tuple(each.arm for each in policy.models.effects):
            raise InputError("its offers are not those of its models")
        _check_editable_fields(policy)
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(
            f"{name} is damaged: {str(error).rstrip('.')}. Run `trueup uplift` again to make a new one."
        ) from None
    stored = np.array([(probe.risk, *probe.effects) for probe in policy.probes])
    difference = float(np.abs(_probed(policy, [probe.cells for probe in policy.probes]) - stored).max())
    if not difference <= TOLERANCE:
        raise InputError(
            f"{name} does not score here as it did when it was saved: its check rows are off by {difference:.2g}, and "
            f"the tolerance is {TOLERANCE:g}. It was made by trueup {policy.version}. Run `trueup uplift` again on "
            "this machine."
        )
    return policy


def _check_editable_fields(policy: UpliftPolicy) -> None:
    """Validate the amounts, the limits and the rule, which the checksum does not cover."""
    CampaignOptions(capacity=policy.capacity)
    if policy.budget is not None and not policy.budget > 0:
        raise InputError("its budget is not an amount above 0")
    if policy.offer_for_everyone not in policy.arms:
        raise InputError("its `offer_for_everyone` is not one of its arms")
    if not 0 <= policy.audited.base_rate <= 1:
        raise InputError("its audited base rate is not a share from 0 to 1")
    if policy.value is None and any(offer.cost is not None for offer in policy.offers):
        raise InputError("it has a cost for an offer, but no value")
    for amount in (policy.value, *(offer.cost for offer in policy.offers)):
        check_fill(amount)


def _probed(policy: UpliftPolicy, rows: list[tuple[float | str | None, ...]]) -> Floats:
    """For each of these synthetic rows, the risk and then each arm's effect under the rule `uplift`."""
    features = probe_features(policy.columns, rows)
    predicted = Predicted(policy.models, encode(policy.encoding, features).values)
    return np.column_stack([predicted.risk, predicted.uplift])
