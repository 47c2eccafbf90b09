"""The options of `monitor`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from trueup.errors import InputError
from trueup.options.declaration import Flag, Panel
from trueup.options.memory import MemoryOptions
from trueup.options.shared import ClusterOptions, CostOptions, CurrencyOptions, FolderOptions, ReadOptions
from trueup.options.trust import TrustOptions


@dataclass(frozen=True, kw_only=True)
class MonitorOptions(
    ReadOptions, CostOptions, CurrencyOptions, FolderOptions, TrustOptions, MemoryOptions, ClusterOptions
):
    """The options of `monitor`. A column, a horizon or a cost that is not given is taken from the policy."""

    time: Annotated[
        str | None, Flag(Panel.COLUMNS, "COL", "The column that dates each row. Default: the audit's.")
    ] = None
    treated: Annotated[
        str | None,
        Flag(Panel.COLUMNS, "COL", "Who was contacted: yes or no, or the `arm` of a contact list."),
    ] = None
    predictions: Annotated[
        str | None, Flag(Panel.COLUMNS, "COL", "The scores, for a policy that holds no model.")
    ] = None
    horizon: Annotated[
        str | None,
        Flag(Panel.PROGRAMME, "SPAN", "How long an outcome takes to be final. Default: the audit's."),
    ] = None
    as_of: Annotated[str | None, Flag(Panel.PROGRAMME, "DATE", "When the outcomes were extracted.")] = None


def require_other_folder(out: Path | None, policy: Path | None) -> None:
    """Raise InputError if saving in `out` would replace the monitored `policy`, or the report that belongs to it."""
    if out is None or policy is None:
        return
    own = policy / "policy.json" if policy.is_dir() else policy
    if (out / "policy.json").resolve() == own.resolve():
        raise InputError(
            f"--out: {out} holds the policy that is monitored, and its files would be replaced. Choose another folder."
        )
