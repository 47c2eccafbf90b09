"""Putting the hooks that a library's adapter asks for on a module of that library."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from types import ModuleType
from typing import TYPE_CHECKING

from trueup.tracing.libraries import Watch, adapter, adapters, is_within
from trueup.tracing.record import boosters
from trueup.tracing.record.patching import Patches
from trueup.tracing.record.recorder import Recorder

if TYPE_CHECKING:
    from trueup.tracing.record.patching import Hook


class Hooks:
    """Connects library calls to one recorder. `patches` collects the changes, so that they can be undone."""

    def __init__(self, recorder: Recorder, patches: Patches) -> None:
        self._recorder, self._patches = recorder, patches
        self._go_betweens = ("numpy.", *(prefix for each in adapters() for prefix in each.go_betweens))

    def put_on(self, module: ModuleType) -> None:
        """Hook the functions and classes of a module that has finished loading."""
        name, members = module.__name__, vars(module)
        library = adapter(name)
        if _is_skipped(name):
            return
        functions, methods = _watches(name)
        for function in functions.keys() & members.keys():
            self._patches.function(module, function, self._hook(function, functions[function]))
        for path, watches in library.methods.items():
            home, _, class_name = path.rpartition(".")
            if home == name:
                self._on_class(members[class_name], watches)
        if not methods and not library.containers:
            return
        for owner in _classes(module, id(module.__spec__), len(members)):
            if owner.__name__ in library.containers:
                self._patches.method(owner, "__init__", self._hook(owner.__name__, Watch(boosters.dataset)))
            else:
                self._on_class(owner, methods)

    def _on_class(self, owner: type, watches: Mapping[str, Watch]) -> None:
        for name in watches.keys() & vars(owner).keys():
            # In older releases a property with a method's name only returns the method, so it is not hooked.
            if name.endswith("_") or not isinstance(vars(owner)[name], property):
                self._patches.method(owner, name, self._hook(name, watches[name]))

    def _hook(self, name: str, watch: Watch) -> Hook:
        if watch.observer is None:
            assert watch.listener is not None, (
                f"The watch on `{name}` has neither an observer nor a listener."
            )
            return self._recorder.listener(watch.listener)
        through = self._go_betweens if watch.through is None else watch.through
        return self._recorder.hook(name, watch.observer, watch.listener, through, watch.most)


# A process may trace many blocks, and the libraries have about 500 modules. So each module is looked through once.
@lru_cache(maxsize=None)
def _is_skipped(module: str) -> bool:
    return any(is_within(module, package) for package in adapter(module).skipped)


@lru_cache(maxsize=None)
def _watches(module: str) -> tuple[dict[str, Watch], dict[str, Watch]]:
    """The watches on a module's functions, and those on its estimators' methods."""
    library = adapter(module)
    return _for_module(module, library.functions), _for_module(module, library.estimators)


@lru_cache(maxsize=None)
def _classes(module: ModuleType, spec: int, members: int) -> set[type]:
    """The classes that a module defines. The other arguments change when it is reloaded or gains a member."""
    own = list(vars(module).values())
    return {each for each in own if isinstance(each, type) and each.__module__ == module.__name__}


def _for_module(module: str, by_package: Mapping[str, Mapping[str, Watch]]) -> dict[str, Watch]:
    """The watches of all the packages that contain this module."""
    covering = (watches for package, watches in by_package.items() if is_within(module, package))
    return {name: watch for watches in covering for name, watch in watches.items()}
