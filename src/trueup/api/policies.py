"""Opens the policy that a public function was given, as a Report or as a path."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path

from trueup.api.report import Report
from trueup.decision.policy import parse_policy, read_policy
from trueup.errors import InputError
from trueup.results.policy import Policy


def open_policy(
    policy: Report | str | PathLike[str], trust: Collection[str] = (), predictions: str | None = None
) -> Policy:
    """The verified policy of an audit. `trust` and `predictions` are the options of these names."""
    if not isinstance(policy, Report):
        return read_policy(Path(policy))
    if "policy.json" not in policy._files:
        raise InputError(
            "This report holds no policy. Pass the Report of an audit with a model, or the path of its policy.json."
        )
    return parse_policy(str(policy._files["policy.json"]), "The policy")
