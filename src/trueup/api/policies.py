"""Opens the policy that a public function was given, as a Report or as a path."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from trueup.decision.policy import parse_policy, policy_path, read_policy_text, without_model
from trueup.errors import InputError
from trueup.results.policy import MODEL_FILE, Policy, format_of

if TYPE_CHECKING:
    from trueup.api.report import Report


def policy_text(policy: "Report | str | PathLike[str]") -> tuple[str, str]:
    """The JSON of a policy of any kind, and its name for messages."""
    if isinstance(policy, str | PathLike):
        path = policy_path(Path(policy))
        return read_policy_text(path), str(path)
    if not hasattr(policy, "_files"):
        raise InputError(f"A policy is the Report of an audit, or a path, not {type(policy).__name__}.")
    if "policy.json" not in policy._files:
        raise InputError(
            "This report holds no policy. Use the Report of an audit with a model, or keep its policy.json beside its "
            "report.json."
        )
    return str(policy._files["policy.json"]), "The policy"


def open_policy(
    policy: "Report | str | PathLike[str]", trust: Collection[str] = (), predictions: str | None = None
) -> Policy:
    """The verified policy of an audit. `trust` and `predictions` are the options of these names.

    The Report of an audit in this process has its model in memory, so nothing is loaded and nothing need be trusted.
    """
    text, name = policy_text(policy)
    scores_given = predictions is not None
    if isinstance(policy, str | PathLike):
        return parse_policy(text, name, Path(name).with_name(MODEL_FILE), trust, scores_given)
    if (own := policy._policy) is not None:
        return without_model(own, None) if scores_given and format_of(own.model) > 1 else own
    content = policy._files.get(MODEL_FILE)
    return parse_policy(text, name, content if isinstance(content, bytes) else None, trust, scores_given)
