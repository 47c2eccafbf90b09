"""Is a classifier's score real, and what is acting on it worth?

The names below are the whole public interface. They load on first use, so that importing trueup is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from trueup.errors import InputError
from trueup.version import __version__

if TYPE_CHECKING:
    from trueup.api.audit import audit
    from trueup.api.monitor import monitor
    from trueup.api.readout import readout
    from trueup.api.report import Report
    from trueup.api.score import score
    from trueup.api.snapshots import snapshots
    from trueup.api.study import study
    from trueup.api.trace import trace
    from trueup.api.uplift import uplift

__all__ = [
    "InputError",
    "Report",
    "__version__",
    "audit",
    "monitor",
    "readout",
    "score",
    "snapshots",
    "study",
    "trace",
    "uplift",
]

_MODULE_OF = {
    name: f"trueup.api.{name}"
    for name in ("audit", "monitor", "readout", "score", "snapshots", "study", "trace", "uplift")
}
_MODULE_OF |= {"Report": "trueup.api.report", "load_ipython_extension": "trueup.api.trace"}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'trueup' has no attribute '{name}'")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> "list[str]":
    return list(__all__)
