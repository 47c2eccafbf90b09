"""Converts the arguments of a public Python function, and its config file, into its command's record of options."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import msgspec

from trueup.errors import InputError
from trueup.options.commands import config_keys, function_records
from trueup.options.config import read_config
from trueup.options.declaration import Declaration, OptionGroup, declarations
from trueup.options.wording import with_parameter_names
from trueup.text import suggestion

Names = str | Iterable[str]
SomeOptions = TypeVar("SomeOptions", bound=OptionGroup)

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_TOO_LARGE = 10**30
_HEADER_BYTES = 2**16
_on_command_line = ContextVar("on_command_line", default=False)


def command_function(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorate the public function of the command with the same name. It must have a parameter `config`.

    The file that `config` names supplies the arguments that the caller left out. An InputError that the function
    raises names parameters where the command line names flags.
    """

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        given = signature(function).bind_partial(*args, **kwargs).arguments
        with naming_parameters(function.__name__, given):
            if given.get("config") is not None:
                for name, value in _configured(function, given["config"]).items():
                    if name not in given:
                        given[name] = kwargs[name] = value
            return function(*args, **kwargs)

    return call


@contextmanager
def naming_flags() -> Iterator[None]:
    """During the block, the public functions' errors keep the names of flags. The command line runs inside it."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


@contextmanager
def naming_parameters(command: str, arguments: Mapping[str, Any]) -> Iterator[None]:
    """Rewrite an InputError of the block so that it names the parameters of `command`, or of another function."""
    try:
        yield
    except InputError as error:
        if "--" in str(error) and not _on_command_line.get():
            records = function_records()
            in_order = sorted(records, key=lambda name: name == command)
            options = [option for name in in_order for option in declarations(records[name])]
            own_text = {text for value in arguments.values() for text in _own_text(value)}
            error.args = (with_parameter_names(str(error), options, own_text),)
        raise


def _own_text(argument: object) -> Iterator[str]:
    """The caller's text in an argument: a name or a path, a frame's columns, and what a file's header may hold."""
    if isinstance(argument, str | os.PathLike):
        yield os.fsdecode(argument)
        with suppress(OSError, ValueError):
            if Path(argument).is_file():
                yield Path(argument).name
                with Path(argument).open("rb") as file:
                    header = file.readline(_HEADER_BYTES).decode(errors="replace")
                yield from re.findall(r"--[\w -]*\w", header)
    elif isinstance(argument, list | tuple | set | dict):
        yield from (
            text for item in argument if isinstance(item, str | os.PathLike) for text in _own_text(item)
        )
    elif hasattr(argument, "shape"):
        yield from map(str, getattr(argument, "columns", ()))


def _configured(function: Callable[..., object], config: object) -> dict[str, Any]:
    """The function's arguments from a config file. Keys about the command line's printing are ignored."""
    if not isinstance(config, str | os.PathLike):
        raise InputError(f"`config` must be the path of a TOML file, not a {type(config).__name__}.")
    command, parameters = function.__name__, signature(function).parameters
    commands = config_keys()
    values = read_config(Path(config), command, commands[command], commands)
    arguments: dict[str, Any] = {name: value for name, value in values.items() if name in parameters}
    for option in declarations(function_records()[command]):
        if option.name in arguments and option.annotation != Path | None:
            try:
                kind = str if option.annotation == str | None else option.annotation
                arguments[option.name] = msgspec.convert(arguments[option.name], kind, strict=False)
            except msgspec.ValidationError:
                raise InputError(f"{config}: `{option.name}` cannot be `{arguments[option.name]}`.") from None
    return arguments


def as_options(
    record: type[SomeOptions], arguments: Mapping[str, Any], besides: Collection[str] = ()
) -> SomeOptions:
    """Build and validate a record from arguments that have the names of its fields.

    `besides` names the arguments that are not options, such as the table. Any other name that the record lacks
    raises InputError, and so does a value of the wrong type. `config` has been applied by `command_function`.
    """
    declared = {each.name: each for each in declarations(record)}
    values = {}
    for name, value in arguments.items():
        if name in declared:
            values[name] = _convert(value, declared[name])
        elif name not in besides and name != "config":
            raise InputError(f"There is no option `{name}`.{suggestion(name, declared)}")
    return record(**values)


def _convert(value: Any, option: Declaration) -> Any:
    if isinstance(value, int) and abs(value) >= _TOO_LARGE:
        # Python refuses even to print an integer of thousands of digits.
        raise InputError(f"{option.spelling} is too large: it has more than 30 digits.")
    if option.annotation == Path | None:
        return None if value is None else Path(value)
    try:
        return msgspec.convert(_as_builtin(value, option.annotation), option.annotation)
    except msgspec.ValidationError as error:
        raise InputError(f"The argument `{option.name}` is wrong: {error}.") from None


def _as_builtin(value: Any, annotation: object) -> Any:
    """Accept the convenient forms: a number for a label or a cost, one name for a list, a mapping for `COL=up`."""
    if annotation == tuple[str, ...]:
        if isinstance(value, Mapping):
            return [f"{key}={item}" for key, item in value.items()]
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return [_as_text(item) for item in (value if several else [] if value is None else [value])]
    if value is not None and annotation in (str, str | None):
        return _as_text(value)
    # NumPy's scalars have `item`, which gives the Python number.
    return value.value if isinstance(value, Enum) else value.item() if hasattr(value, "item") else value


def _as_text(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
