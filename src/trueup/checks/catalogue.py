"""Every check, found by its file.

Each stage is a folder of this package. A module there that defines `CHECK` is run at that stage, read by the verdict,
explained, documented and held to the contract tests. Nothing else has to list it.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any, Literal

from trueup.checks.base import Check
from trueup.errors import InputError
from trueup.text import suggestion

Stage = Literal["warehouse", "table", "model", "scoring", "readout", "uplift", "monitoring", "trace", "study"]
TITLES: dict[Stage, str] = {
    "warehouse": "Raw tables",
    "table": "The table",
    "model": "The model",
    "scoring": "A contact list",
    "readout": "A campaign",
    "uplift": "A campaign's arms",
    "monitoring": "A monitored policy",
    "trace": "The program",
    "study": "A study",
}


def checks_of(stage: Stage) -> tuple[Check[Any], ...]:
    """The checks of one stage, in the order in which they run."""
    package = import_module(f"trueup.checks.{stage}")
    modules = (import_module(f"{package.__name__}.{each.name}") for each in iter_modules(package.__path__))
    checks = (module.CHECK for module in modules if hasattr(module, "CHECK"))
    return tuple(sorted(checks, key=lambda check: (check.rank, check.name)))


def sections() -> dict[str, list[Check[Any]]]:
    """The checks under the titles of the manual. One that runs at several stages is under the first."""
    first: dict[str, tuple[str, Check[Any]]] = {}
    for stage, title in TITLES.items():
        for check in checks_of(stage):
            first.setdefault(check.name, (title, check))
    return {title: [check for own, check in first.values() if own == title] for title in TITLES.values()}


def find_check(name: str) -> Check[Any]:
    """The check that a user's spelling of a name means."""
    checks = {check.name: check for section in sections().values() for check in section}
    key = name.strip().lower().replace("_", "-")
    if key not in checks:
        raise InputError(
            f"There is no check `{name}`.{suggestion(key, checks)} `trueup explain` lists them all."
        )
    return checks[key]
