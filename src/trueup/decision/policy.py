"""Saves, loads and verifies a policy, and scores with its model."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from trueup.data import limits
from trueup.data.encoding import Matrix, encode
from trueup.data.features import Features, Number, feature_of
from trueup.errors import InputError
from trueup.models.boosting import LightGBM
from trueup.models.linear import Logistic
from trueup.options.shared import CampaignOptions
from trueup.results.policy import (
    FORMAT,
    Amount,
    CategoryCoding,
    Encoding,
    LightGBMModel,
    LinearModel,
    Policy,
    PolicyColumn,
    Probe,
)
from trueup.stats.arrays import Floats
from trueup.stats.calibrators import calibrate

TOLERANCE = 1e-9
_PROBE_COUNT = 8
_CHECKSUM_FIELDS = ("columns", "encoding", "model", "calibrator", "probes")
_MAX_FILE_BYTES = 200 * 2**20


@dataclass(frozen=True)
class SavedModel:
    """A policy's encoding and model, ready to score."""

    encoding: Encoding
    model: Logistic | LightGBM

    @classmethod
    def of(cls, policy: Policy) -> "SavedModel | None":
        """Load the policy's model. Returns None if the policy takes its scores from a column."""
        if policy.encoding is not None and isinstance(policy.model, LinearModel):
            return cls(policy.encoding, Logistic(policy.model))
        if policy.encoding is not None and isinstance(policy.model, LightGBMModel):
            return cls(policy.encoding, LightGBM.load(policy.model))
        return None

    def matrix(self, features: Features) -> Matrix:
        return encode(self.encoding, features)

    def raw(self, features: Features) -> Floats:
        """The uncalibrated probability of each row."""
        return self.model.probability(self.matrix(features))


def finish(policy: Policy) -> Policy:
    """Return the policy with its probes and its checksum, which `parse_policy` uses to detect damage."""
    model = SavedModel.of(policy)
    if model is not None:
        rows = probe_rows(model.encoding)
        raw = model.raw(probe_features(policy.columns, rows))
        probes = tuple(map(Probe, rows, raw.tolist(), calibrate(policy.calibrator, raw).tolist()))
        policy = msgspec.structs.replace(policy, probes=probes)
    return msgspec.structs.replace(policy, checksum=checksum(policy_json(policy)))


def policy_json(policy: Policy) -> str:
    """The text of `policy.json`."""
    return msgspec.json.format(msgspec.json.encode(policy), indent=1).decode() + "\n"


def policy_files(policy: Policy) -> dict[str, str | bytes]:
    """The contents of the files in which a policy is saved, by their names."""
    return {"policy.json": policy_json(policy)}


def read_policy(path: Path) -> Policy:
    """Open a `policy.json`, or the folder that holds one."""
    path = path / "policy.json" if path.is_dir() else path
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(
                f"{path} is not a trueup policy: it is far too large. The policy comes before the table."
            )
        return parse_policy(path.read_text(encoding="utf-8-sig"), str(path))
    except FileNotFoundError:
        raise InputError(f"There is no policy at {path}. `trueup audit --out DIR` writes one.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not a trueup policy: it is not JSON text.") from None


def parse_policy(text: str, name: str) -> Policy:
    """Parse a policy's JSON, and verify its types, checksum and probes. `name` is used in error messages.

    A policy is plain data, so loading one runs no code from it.
    """
    try:
        content = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is not a trueup policy: {error}.") from None
    if not isinstance(content, dict) or "format" not in content:
        hint = (
            " It is a report: pass the policy.json beside it."
            if isinstance(content, dict) and "schema" in content
            else ""
        )
        raise InputError(f"{name} is not a trueup policy: it has no format version.{hint}")
    if content.get("kind") == "uplift":
        raise InputError(
            f"{name} comes from `trueup uplift`. It predicts the effect of a contact, and here the policy of an audit "
            "is needed, which predicts the outcome. `trueup audit --out DIR` writes one."
        )
    if content["format"] != FORMAT:
        newer = isinstance(content["format"], int) and content["format"] > FORMAT
        advice = "It comes from a newer trueup: upgrade to use it." if newer else "It is damaged."
        raise InputError(
            f"{name} has format version {content['format']}, and this trueup reads {FORMAT}. {advice}"
        )
    try:
        policy = msgspec.convert(content, Policy)
        if policy.checksum != checksum(text):
            raise InputError("its model or calibrator was changed after it was saved")
        _check_editable_fields(policy)
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(
            f"{name} is damaged: {str(error).rstrip('.')}. Run the audit again to make a new one."
        ) from None
    _check_probes(policy, name)
    return policy


def checksum(text: str, fields: Sequence[str] = _CHECKSUM_FIELDS) -> str:
    """The SHA-256 of these `fields` of a policy's JSON. Reformatting the JSON does not change it."""
    content: dict[str, Any] = json.loads(text, parse_int=float)
    covered = json.dumps([content.get(field) for field in fields], sort_keys=True)
    return hashlib.sha256(covered.encode()).hexdigest()


def _check_editable_fields(policy: Policy) -> None:
    """Validate the costs, the capacity and the rule, which the checksum does not cover."""
    costs = policy.costs
    # A policy may be edited by hand, so its numbers pass the same rules as the flags.
    CampaignOptions(save_rate=None if costs is None else costs.save_rate, capacity=policy.capacity)
    if costs is not None and not 0 <= costs.uptake <= 1:
        raise InputError("its uptake is not a share from 0 to 1")
    rule = policy.rule
    if rule is not None and (rule.threshold is None) == (rule.name in ("half", "best-f1", "best-cost")):
        raise InputError(f"its rule `{rule.name}` and its threshold do not go together")
    shares = {"audited base rate": policy.audited.base_rate}
    if rule is not None:
        shares |= {"rule's base rate": rule.base_rate, "rule's threshold": rule.threshold or 0.0}
    for what, share in shares.items():
        if not 0 <= share <= 1:
            raise InputError(f"its {what} is not a share from 0 to 1")
    for amount in () if costs is None else (costs.value, costs.offer, costs.incentive):
        check_fill(amount)


def check_fill(amount: Amount | None) -> None:
    """Raise InputError, with a part of a sentence, if the amount that replaces a blank cost is out of range."""
    if amount is not None and not 0 <= amount.fill <= limits.AMOUNT:
        raise InputError(f"the `fill` of `{amount.expression}` is not an amount from 0 to {limits.AMOUNT:g}")


def _check_probes(policy: Policy, name: str) -> None:
    """Raise InputError unless the probe rows get the scores that were saved with them."""
    model = SavedModel.of(policy)
    if model is None:
        return
    raw = model.raw(probe_features(policy.columns, [probe.cells for probe in policy.probes]))
    stored = np.array([(probe.raw, probe.probability) for probe in policy.probes])
    error = float(np.abs(np.column_stack([raw, calibrate(policy.calibrator, raw)]) - stored).max())
    if not error <= TOLERANCE:
        raise InputError(
            f"{name} does not score here as it did when it was saved: its check rows are off by {error:.2g}, and the "
            f"tolerance is {TOLERANCE:g}. It was made by trueup {policy.version}. Run the audit again on this machine."
        )


def probe_rows(encoding: Encoding) -> list[tuple[float | str | None, ...]]:
    """Synthetic rows drawn from the encoding's summaries, so that no customer's data is saved. The last is blank."""
    rng = np.random.default_rng(0)
    columns: list[list[float | str | None]] = []
    for coding in encoding.columns:
        if isinstance(coding, CategoryCoding):
            levels = coding.levels or (None,)
            columns.append([levels[place % len(levels)] for place in rng.permutation(_PROBE_COUNT - 1)])
        else:
            columns.append([coding.mean + coding.scale * float(z) for z in rng.normal(size=_PROBE_COUNT - 1)])
    return [*zip(*columns, strict=True), (None,) * len(columns)]


_probe_rows = probe_rows


def probe_features(
    columns: Sequence[PolicyColumn], rows: Sequence[tuple[float | str | None, ...]]
) -> Features:
    """Synthetic rows, with a cell for each of `columns`, as a model takes them."""
    features = Features({}, len(rows))
    for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
        if column.type in ("number", "date"):
            features = features.replacing(Number(column.name, np.array(cells, dtype=np.float64)))
        else:
            features = features.replacing(feature_of(pl.Series(column.name, cells, pl.String), "category"))
    return features
