"""One adapter for each traced library.

A module of this folder is named after the package that it adapts, and defines `LIBRARY`. Nothing else lists it.
Adapters may import NumPy, so none is loaded before the program imports one of their packages. They must not import
their own package, which the program's environment may lack.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from types import ModuleType

    from trueup.tracing.record.patching import Patches
    from trueup.tracing.record.recorder import Listener, Observer, Recorder

# Importing one of these is reported as a blind spot, for as long as it has no adapter.
UNFOLLOWED = ("pyspark", "h2o", "lazypredict", "autogluon", "mlxtend")

Trait = Literal[
    "harmless",  # Learns a list of categories or nothing, so the rows that it saw cannot change a score.
    "target-encode",  # Makes a feature from the labels.
    "select",  # Chooses or combines columns by the labels. A class with `get_support` need not be listed.
    "preprocess",  # Has `get_support` and still ignores the labels. Any unlisted transformer is of this kind.
    "mixes-columns",  # Makes each output from all inputs, so a label among the inputs reaches the features.
    "column-by-column",  # Makes each output column from the input column at the same position.
    "recodes",  # Replaces each category with a code.
    "baseline",  # A model that ignores the features, and may be scored on its training rows.
    "structured-splitter",  # Splits by groups, by time or by given folds, so it cannot split other rows.
]


@dataclass(frozen=True)
class Watch:
    """How to watch one function or method.

    Attributes:
        observer: Records a call that the user's code makes.
        listener: Is told of a call that happens inside another observed call.
        through: Prefixes of the modules that may stand between the user's code and the call. None stands for
            the `go_betweens` of all libraries.
        most: How many calls from one line are observed.
    """

    observer: Observer | None = None
    listener: Listener | None = None
    through: tuple[str, ...] | None = None
    most: int = 5000


@dataclass(frozen=True)
class EarlyStopping:
    """How a library's models stop training by their score on validation rows.

    Attributes:
        settings: The settings, or arguments of `fit`, that turn early stopping on.
        rows: The arguments of `fit` that hold the validation rows.
        arguments: Other arguments of `fit` that concern only those rows. Replay leaves them out.
        by_default: Given a class name and its settings, whether validation rows choose the round even
            without any of `settings`.
        by_every_set: Given a model's name, whether every validation set can stop it. Otherwise only the last can.
        fixed_rounds: Given a class name and the fitted model, the settings that train for the rounds that it
            kept. It returns None for a model of another library.
    """

    settings: tuple[str, ...] = ()
    rows: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    by_default: Callable[[str, Mapping[str, Any]], bool] = lambda name, settings: False
    by_every_set: Callable[[str], bool] = lambda name: False
    fixed_rounds: Callable[[str, Any], dict[str, Any] | None] = lambda name, model: None


@dataclass(frozen=True)
class Library:
    """All that the tracer knows about one package. A key that names a module covers its submodules too.

    Attributes:
        estimators: By module, the methods to watch on every class that is defined there.
        functions: By module, the functions to watch.
        methods: By the dotted path of one class, the methods to watch.
        skipped: Modules in which nothing is watched.
        containers: Names of classes whose constructor takes `data` and `label`, and which models take as input.
        readers: By module, the functions whose path `--data` may replace.
        go_betweens: Prefixes of modules that only pass a user's call on, as `frame.apply(encoder.fit_transform)` does.
        traits: For each trait, the class names that have it. `*` stands for any text.
        is_harmless: Whether an estimator's settings make it harmless, although its class is not.
        cosmetic: Settings that cannot change what a model learns.
        early_stopping: See `EarlyStopping`.
        further_hooks: By module, a function that puts on hooks which a `Watch` cannot describe.
    """

    estimators: Mapping[str, Mapping[str, Watch]] = field(default_factory=dict)
    functions: Mapping[str, Mapping[str, Watch]] = field(default_factory=dict)
    methods: Mapping[str, Mapping[str, Watch]] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    containers: tuple[str, ...] = ()
    readers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    go_betweens: tuple[str, ...] = ()
    traits: Mapping[Trait, tuple[str, ...]] = field(default_factory=dict)
    is_harmless: Callable[[Any], bool] = lambda estimator: False
    cosmetic: tuple[str, ...] = ()
    early_stopping: EarlyStopping = field(default_factory=EarlyStopping)
    further_hooks: Mapping[str, Callable[[ModuleType, Recorder, Patches], None]] = field(default_factory=dict)


@lru_cache(maxsize=None)
def packages() -> tuple[str, ...]:
    """The names of the packages that have an adapter. This loads none of them."""
    return tuple(each.name for each in iter_modules(__path__))


@lru_cache(maxsize=None)
def adapter(module: str) -> Library:
    """The adapter of the package that a dotted module name belongs to."""
    library: Library = import_module(f"{__name__}.{module.partition('.')[0]}").LIBRARY
    return library


def adapters() -> list[Library]:
    return [adapter(package) for package in packages()]


def has_trait(class_name: str, trait: Trait) -> bool:
    """Whether any adapter gives this trait to the class name. Libraries that share a name share its traits."""
    return any(fnmatchcase(class_name, name) for each in adapters() for name in each.traits.get(trait, ()))


def declares(kind: type, trait: Trait) -> bool:
    """Whether the adapter of the class's own package gives it this trait."""
    package = kind.__module__.partition(".")[0]
    names = adapter(package).traits.get(trait, ()) if package in packages() else ()
    return any(fnmatchcase(kind.__name__, name) for name in names)


def is_within(module: str, package: str) -> bool:
    """Whether `module` is `package` or one of its submodules."""
    return f"{module}.".startswith(f"{package}.")
