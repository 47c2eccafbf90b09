"""Generates a command's Typer parameters from the declarations in `trueup.options`."""

from collections.abc import Callable
from dataclasses import MISSING
from enum import StrEnum
from inspect import Parameter, Signature, signature
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer

from trueup.arguments import as_options, naming_flags
from trueup.cli.config import load_config
from trueup.options.declaration import Declaration, OptionGroup, Panel, declarations
from trueup.options.shared import PrintOptions

Command = Callable[..., None]

_CONFIG = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="TOML with the flags' names as keys. A flag wins.",
        callback=load_config,
        is_eager=True,
        rich_help_panel=Panel.RUNNING.value,
    ),
]


def with_flags(record: type[OptionGroup], printing: type[PrintOptions]) -> Callable[[Command], Command]:
    """Give a command a flag for each option of the two records, and `--config`.

    The decorated function declares its positional arguments for Typer, and then takes two keyword-only
    parameters: `options`, a dict of keyword arguments for the Python function, and `printing`, the built record.
    It may also take the keyword `context`, which is Typer's.
    """

    def decorate(run: Command) -> Command:
        inputs = [each for each in signature(run).parameters.values() if each.kind is not each.KEYWORD_ONLY]

        def command(context: typer.Context, config: Path | None, **values: Any) -> None:
            positional = [values.pop(each.name) for each in inputs]
            shown = {each.name: values.pop(each.name) for each in declarations(printing)}
            wanted = {"context": context} if "context" in signature(run).parameters else {}
            with naming_flags():
                run(*positional, options=values, printing=as_options(printing, shown), **wanted)

        parameters = [
            *inputs,
            *map(_parameter, declarations(record, printing)),
            Parameter("config", Parameter.KEYWORD_ONLY, default=None, annotation=_CONFIG),
            Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context),
        ]
        command.__name__, command.__doc__ = run.__name__, run.__doc__
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(option: Declaration) -> Parameter:
    flag = option.flag
    if flag.positional:
        info = typer.Argument(metavar=flag.metavar, help=flag.help)
    else:
        info = typer.Option(
            *_spellings(option), metavar=flag.metavar, help=flag.help, rich_help_panel=flag.panel.value
        )
    required = flag.required or option.default is MISSING
    return Parameter(
        option.name,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if required else None if option.default == () else option.default,
        annotation=Annotated[_typer_type(option), info],
    )


def _spellings(option: Declaration) -> list[str]:
    """A switch with three states (on, off and not given) also gets a `--no-` form."""
    negation = f"/--no-{option.spelling.removeprefix('--')}" if option.annotation == bool | None else ""
    return [option.spelling + negation, *filter(None, [option.flag.short])]


def _typer_type(option: Declaration) -> Any:
    """The option's type as Typer needs it: a list for a repeatable flag, and an enum for a choice."""
    kind = option.annotation
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if get_origin(kind) is Literal:
        return StrEnum(option.name, {choice: choice for choice in get_args(kind)})
    return list[str] if kind == tuple[str, ...] else kind
