"""The ways in which one command's report can be shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from rich.console import RenderableType

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Shown = TypeVar("Shown")
TableRows = Sequence[Mapping[str, Any]]


def _nothing(report: object) -> dict[str, Any]:
    return {}


@dataclass(frozen=True)
class Views(Generic[Shown]):
    """`terminal` takes the report and whether to be verbose. `files` are any beyond the three that all reports have."""

    terminal: Callable[[Shown, bool], RenderableType]
    page: Callable[[Shown], str] | None = None
    tables: Callable[[Shown], Mapping[str, TableRows]] = _nothing
    figures: Callable[[Shown], Mapping[str, "Figure"]] = _nothing
    files: Callable[[Shown], Mapping[str, str]] = _nothing
