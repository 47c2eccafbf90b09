"""Putting hooks on library code as it is imported, and taking every one off again."""

from __future__ import annotations

import functools
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # Called in place of a function, with that function, its arguments and its keywords.
    Hook = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]

_TRAMPOLINE = """
def enclosing({free}):
    def trampoline(*args, _trueup_hook, **kwargs):
        [{free}]
        return _trueup_hook(args, kwargs)
    return trampoline
"""


class Patches:
    """Changes to other modules, which `undo` takes back in reverse order."""

    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []

    def function(self, module: ModuleType, name: str, hook: Hook) -> None:
        """Hook a function in the module that defines it.

        The function object is kept and only its code is replaced. So names that were imported earlier are hooked too,
        and a scorer that holds the function can be pickled before, during and after the trace.
        """
        function = vars(module).get(name)
        if not isinstance(function, FunctionType):
            return
        home = getattr(_innermost(function), "__globals__", None)
        if home is not vars(module):
            return
        original = FunctionType(
            function.__code__, function.__globals__, name, function.__defaults__, function.__closure__
        )
        original.__kwdefaults__ = function.__kwdefaults__
        vars(original).update(vars(function))
        if not hasattr(function, "__wrapped__"):
            self.attribute(function, "__wrapped__", original)
        defaults = {"_trueup_hook": functools.partial(hook, original)}
        self.attribute(function, "__kwdefaults__", defaults)
        self.attribute(function, "__code__", _trampoline(len(function.__code__.co_freevars)))

    def method(self, owner: type, name: str, hook: Hook) -> None:
        """Hook a method or a property that a class itself defines."""
        member = vars(owner).get(name)
        if isinstance(member, FunctionType):
            self.attribute(owner, name, _hooked(member, hook))
        elif isinstance(member, property) and member.fget is not None:
            self.attribute(owner, name, member.getter(_hooked(member.fget, hook)))
        elif isinstance(getattr(member, "fn", None), FunctionType):  # scikit-learn's `available_if`
            self.attribute(member, "fn", _hooked(vars(member)["fn"], hook))

    def named(self, module: ModuleType, path: str, hook: Hook) -> None:
        """Hook the `function` or `Class.method` that a module offers, wherever it is defined. It need not exist."""
        first, _, method = path.partition(".")
        member = vars(module).get(first)
        if method and isinstance(member, type):
            owner = next((each for each in member.__mro__ if method in vars(each)), None)
            if owner is not None:
                self.method(owner, method, hook)
        elif isinstance(member, FunctionType):
            inner = _innermost(member)
            home = sys.modules.get(getattr(inner, "__globals__", {}).get("__name__", ""))
            if home is not None:
                self.function(home, inner.__name__, hook)

    def attribute(self, owner: object, name: str, value: object) -> None:
        """Set an attribute until `undo`."""
        if name in vars(owner) if isinstance(owner, type) else hasattr(owner, name):
            before = vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)
            self._undo.append(lambda: setattr(owner, name, before))
        else:
            self._undo.append(lambda: delattr(owner, name))
        setattr(owner, name, value)

    def on_import(self, packages: Sequence[str], loaded: Callable[[ModuleType], None]) -> None:
        """Call `loaded` with each module of these packages, whether it is imported already or later."""
        finder = _Finder(packages, loaded)
        sys.meta_path.insert(0, finder)
        self._undo.append(lambda: sys.meta_path.remove(finder))
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in packages and getattr(module, "__name__", None) == name:
                loaded(module)

    def last_finder(self, finder: Any) -> None:
        """Add an import finder that is asked only for modules that no other one finds."""
        sys.meta_path.append(finder)
        self._undo.append(lambda: sys.meta_path.remove(finder))

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()


class _Finder:
    """An import finder that calls `loaded` after each module of `packages` has run."""

    def __init__(self, packages: Sequence[str], loaded: Callable[[ModuleType], None]) -> None:
        self.packages, self.loaded = packages, loaded

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self.packages:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.origin and spec.origin.endswith(".py"):
                    self._follow(spec.loader)
                return spec
        return None

    def _follow(self, loader: Any) -> None:
        run = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            vars(loader).pop("exec_module", None)
            with _collector_paused():
                run(module)
            if self in sys.meta_path:
                # A module that cannot be hooked is still imported. The recorder reports its own such faults.
                with suppress(Exception):
                    self.loaded(module)

        loader.exec_module = exec_module


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause the garbage collector. An import makes little garbage, and looking for it takes a sixth of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _hooked(original: Callable[..., Any], hook: Hook) -> Callable[..., Any]:
    @functools.wraps(original)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        return hook(original, args, kwargs)

    return hooked


def _innermost(function: Any) -> Any:
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    return function


@functools.lru_cache(maxsize=None)
def _trampoline(free: int) -> Any:
    """A code object that calls its function's hook. It must have as many `free` variables as the code it replaces."""
    space: dict[str, Any] = {}
    names = ", ".join(f"free{number}" for number in range(free))
    exec(compile(_TRAMPOLINE.format(free=names), __file__, "exec"), space)
    return space["enclosing"](*[None] * free).__code__
