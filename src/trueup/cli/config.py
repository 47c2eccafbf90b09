"""`--config FILE`: makes a config file's values the defaults of a command's flags."""

from pathlib import Path
from typing import Any

import typer

from trueup.options.config import Key, read_config
from trueup.options.config import read_toml as read_toml


def load_config(context: typer.Context, path: Path | None) -> Path | None:
    """Typer's callback for `--config`."""
    if path is not None:
        commands = getattr(context.find_root().command, "commands", {})
        context.default_map = read_config(
            path,
            str(context.command.name),
            keys_of(context.command),
            {name: keys_of(command) for name, command in commands.items()},
        )
    return path


def keys_of(command: Any) -> dict[str, Key]:
    """The keys that a config file may have for a Click command."""
    return {
        spelling.lstrip("-").replace("_", "-"): Key(
            parameter.name,
            is_switch=getattr(parameter, "is_flag", False),
            repeats=parameter.multiple or parameter.nargs == -1,
            negated=spelling in parameter.secondary_opts,
        )
        for parameter in command.params
        for spelling in (*parameter.opts, *parameter.secondary_opts)
        if parameter.name != "config"
    }
