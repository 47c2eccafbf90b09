"""Letting a program from a desktop or from Colab run here, where it can open no window."""

from __future__ import annotations

import random
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trueup.tracing.record.patching import Hook, Patches

_SHOWING = {"plotly.io._renderers": "show", "matplotlib": "use"}


def keep_plots_off_screen(patches: Patches) -> None:
    """Disable `matplotlib.use`, which could choose a window, and Plotly's `show`, which waits for a browser."""
    nothing: Hook = lambda original, args, kwargs: None  # noqa: E731

    def loaded(module: ModuleType) -> None:
        if module.__name__ in _SHOWING:
            patches.function(module, _SHOWING[module.__name__], nothing)

    patches.on_import(("plotly", "matplotlib"), loaded)


def start_random_streams(patches: Patches, seed: int) -> None:
    """Seed the global streams of Python and NumPy before the program can draw from them, or seed them itself."""

    def loaded(module: ModuleType) -> None:
        if module.__name__ == "numpy.random":
            module.seed(seed)

    random.seed(seed)
    patches.on_import(("numpy",), loaded)


def stand_in_for_colab() -> None:
    """Provide a `google.colab` whose functions do nothing, so that the rest of a cell still runs."""

    def loaded_by_name(name: str, **members: Any) -> ModuleType:
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(members)
        return module

    def nothing(*args: Any, **kwargs: Any) -> dict[str, bytes]:
        return {}

    try:
        __import__("google.colab")
    except ImportError:
        drive = loaded_by_name("google.colab.drive", mount=nothing)
        files = loaded_by_name("google.colab.files", upload=nothing, download=nothing)
        google = sys.modules.get("google") or loaded_by_name("google", __path__=[])
        vars(google)["colab"] = loaded_by_name("google.colab", drive=drive, files=files, __path__=[])
