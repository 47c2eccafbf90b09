"""Saves, loads and verifies a policy, and scores with its model."""

import hashlib
import json
from collections.abc import Collection, Sequence
from contextlib import suppress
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
from trueup.models.boosting import CatBoost, LightGBM, XGBoost
from trueup.models.custom import first_line
from trueup.models.linear import Logistic
from trueup.models.loaded import LoadedEstimator
from trueup.models.model_file import changed_libraries, load_model_file
from trueup.options.shared import CampaignOptions
from trueup.results.policy import (
    FORMAT,
    MODEL_FILE,
    Amount,
    CatBoostModel,
    CategoryCoding,
    Encoding,
    EstimatorModel,
    LightGBMModel,
    LinearModel,
    Policy,
    PolicyColumn,
    Probe,
    ScoreColumn,
    XGBoostModel,
    format_of,
)
from trueup.stats.arrays import Floats
from trueup.stats.calibrators import calibrate
from trueup.text import listed, named

TOLERANCE = 1e-9
# XGBoost and many estimators compute in 32 bits, and round differently from one processor to another.
SINGLE_PRECISION_TOLERANCE = 1e-6
_PROBE_COUNT, _PIPELINE_PROBE_COUNT = 8, 12
_CHECKSUM_FIELDS = ("columns", "encoding", "model", "calibrator", "probes")
_MAX_FILE_BYTES = 200 * 2**20


@dataclass(frozen=True)
class SavedModel:
    """A policy's encoding and model, ready to score."""

    encoding: Encoding
    model: Logistic | LightGBM | XGBoost | CatBoost | LoadedEstimator

    @classmethod
    def of(cls, policy: Policy) -> "SavedModel | None":
        """Load the policy's model. Returns None if the policy takes its scores from a column."""
        saved, encoding = policy.model, policy.encoding
        if encoding is None or isinstance(saved, ScoreColumn):
            return None
        match saved:
            case LinearModel():
                return cls(encoding, Logistic(saved))
            case LightGBMModel():
                return cls(encoding, LightGBM.load(saved))
            case XGBoostModel():
                return cls(encoding, XGBoost.load(saved))
            case CatBoostModel():
                return cls(encoding, CatBoost.load(saved))
            case EstimatorModel():
                return cls(encoding, LoadedEstimator.of(saved))

    def matrix(self, features: Features) -> Matrix:
        return encode(self.encoding, features)

    def raw(self, features: Features) -> Floats:
        """The uncalibrated probability of each row."""
        if isinstance(self.model, LoadedEstimator) and self.model.handover is not None:
            return self.model.probability(self.model.handover.frame(features))
        return self.model.probability(self.matrix(features))


def finish(policy: Policy) -> Policy:
    """Return the policy with its format, its probes and its checksum, which `parse_policy` uses to detect damage."""
    model = SavedModel.of(policy)
    probes: tuple[Probe, ...] = ()
    if model is not None and (rows := _scorable_rows(policy, model)):
        raw = model.raw(probe_features(policy.columns, rows))
        probes = tuple(map(Probe, rows, raw.tolist(), calibrate(policy.calibrator, raw).tolist()))
    policy = msgspec.structs.replace(policy, format=format_of(policy.model), probes=probes)
    return msgspec.structs.replace(policy, checksum=checksum(policy_json(policy)))


def without_model(policy: Policy, unsaved: str | None) -> Policy:
    """The policy for scores that come in a column. `unsaved` completes the sentence "It is left out, because ..."."""
    return finish(
        msgspec.structs.replace(policy, columns=(), encoding=None, model=ScoreColumn(None), unsaved=unsaved)
    )


def policy_json(policy: Policy) -> str:
    """The text of `policy.json`."""
    return msgspec.json.format(msgspec.json.encode(policy), indent=1).decode() + "\n"


def policy_files(policy: Policy) -> dict[str, str | bytes]:
    """The contents of the files in which a policy is saved, by their names."""
    if not isinstance(policy.model, EstimatorModel):
        return {"policy.json": policy_json(policy)}
    if (content := LoadedEstimator.of(policy.model).content) is None:
        return {"policy.json": policy_json(without_model(policy, policy.unsaved))}
    return {"policy.json": policy_json(policy), MODEL_FILE: content}


def read_policy(path: Path) -> Policy:
    """Open a `policy.json`, or the folder that holds one."""
    path = policy_path(path)
    return parse_policy(read_policy_text(path), str(path), path.with_name(MODEL_FILE))


def policy_path(path: Path) -> Path:
    """The policy that is meant by its own path, by its folder or by its model file."""
    return (
        path / "policy.json"
        if path.is_dir()
        else path.with_name("policy.json")
        if path.name == MODEL_FILE
        else path
    )


def read_policy_text(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(
                f"{path} is not a trueup policy: it is far too large. The policy comes before the table."
            )
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(f"There is no policy at {path}. `trueup audit --out DIR` writes one.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not a trueup policy: it is not JSON text.") from None


def parse_policy(
    text: str,
    name: str,
    model_file: Path | bytes | None = None,
    trust: Collection[str] = (),
    scores_given: bool = False,
) -> Policy:
    """Parse a policy's JSON, and verify its types, checksum and probes. `name` is used in error messages.

    A policy is plain data, so loading one runs no code from it. An estimator is loaded from `model_file`, which may
    hold the types in `trust`. If the scores are given in a column, a model of format 2 is not loaded.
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
    if content["format"] not in range(1, FORMAT + 1):
        newer = isinstance(content["format"], int) and content["format"] > FORMAT
        advice = "It comes from a newer trueup: upgrade to use it." if newer else "It is damaged."
        raise InputError(
            f"{name} has format version {content['format']}, and this trueup reads up to {FORMAT}. {advice}"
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
    if scores_given and format_of(policy.model) > 1:
        return without_model(policy, None)
    if isinstance(policy.model, EstimatorModel):
        load_model_file(policy.model, model_file, trust, name).attach_to(policy.model)
    check_probes(policy, name)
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


def check_probes(policy: Policy, name: str) -> None:
    """Raise InputError unless the probe rows get the scores that were saved with them."""
    try:
        model = SavedModel.of(policy)
    except InputError:
        raise
    except Exception as error:
        # Each library has an exception of its own for a text that it cannot read.
        raise _failed_probes(policy, name, f"its model cannot be read ({first_line(error)})") from None
    if model is None:
        return
    if not policy.probes:
        raise _failed_probes(policy, name, "it has no check rows")
    try:
        raw = model.raw(probe_features(policy.columns, [probe.cells for probe in policy.probes]))
    except Exception as error:
        cause = first_line(error.__cause__ if isinstance(error.__cause__, Exception) else error)
        raise _failed_probes(policy, name, f"its model fails on its check rows ({cause})") from None
    stored = np.array([(probe.raw, probe.probability) for probe in policy.probes])
    errors = np.abs(np.column_stack([raw, calibrate(policy.calibrator, raw)]) - stored).max(axis=0)
    tolerance = TOLERANCE
    if format_of(policy.model) > 1:
        # A steep calibrator would magnify a rounding difference, and the checksum covers the calibrator.
        errors, tolerance = errors[:1], SINGLE_PRECISION_TOLERANCE
    if not errors.max() <= tolerance:
        raise _failed_probes(
            policy, name, f"its check rows are off by {errors.max():.2g}, and the tolerance is {tolerance:g}"
        )


def _failed_probes(policy: Policy, name: str, how: str) -> InputError:
    advice = "Run the audit again on this machine."
    if isinstance(policy.model, EstimatorModel):
        if changed := changed_libraries(policy.model):
            advice = f"It was saved with {listed(changed)}. Install the same, or run the audit again on this machine."
        elif policy.model.needs_trust:
            advice = (
                f"The code of {named(policy.model.needs_trust)} may have changed. Restore it, or audit again."
            )
    return InputError(
        f"{name} does not score here as it did when it was saved: {how}. It was made by trueup {policy.version}. "
        f"{advice}"
    )


def _scorable_rows(policy: Policy, model: SavedModel) -> list[tuple[float | str | None, ...]]:
    """The probe rows. A user's pipeline may refuse unusual values, so it gets common ones, and only rows it accepts."""
    if not isinstance(model.model, LoadedEstimator) or model.model.handover is None:
        return probe_rows(model.encoding)
    rng = np.random.default_rng(0)
    columns = []
    for column, coding in zip(policy.columns, model.encoding.columns, strict=True):
        common = (coding.levels if isinstance(coding, CategoryCoding) else column.edges) or (None,)
        columns.append([common[place % len(common)] for place in rng.permutation(_PIPELINE_PROBE_COUNT)])
    rows = []
    for row in [*zip(*columns, strict=True), (None,) * len(columns)]:
        with suppress(InputError):
            model.raw(probe_features(policy.columns, [row]))
            rows.append(row)
    return rows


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


def probe_features(
    columns: Sequence[PolicyColumn], rows: Sequence[tuple[float | str | None, ...]]
) -> Features:
    """Synthetic rows, with a cell for each of `columns`, as a model takes them."""
    features = Features({}, len(rows))
    for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
        if column.type in ("number", "date"):
            features = features.replacing(
                Number(column.name, np.array(cells, dtype=np.float64), column.type == "date")
            )
        else:
            features = features.replacing(feature_of(pl.Series(column.name, cells, pl.String), "category"))
    return features
