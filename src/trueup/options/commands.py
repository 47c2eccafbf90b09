"""Finds each command's records of options, for code that cannot ask the command line.

A record `NameOptions` in this package belongs to the command `name`, unless it is about printing or another
record extends it.
"""

import pkgutil
from functools import cache
from importlib import import_module

from trueup.options.config import Key
from trueup.options.declaration import OptionGroup, declarations
from trueup.options.shared import PrintOptions

# The command line's arguments that no record declares. A test compares these with the commands.
_INPUTS = ("table", "policy", "contacts", "outcomes", "program", "spec")
_OTHER_COMMANDS = {"demo": ("out", "programme"), "explain": ("check",)}


@cache
def _records() -> dict[str, type[OptionGroup]]:
    package = import_module("trueup.options")
    modules = [
        import_module(f"trueup.options.{each.name}") for each in pkgutil.iter_modules(package.__path__)
    ]
    return {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, OptionGroup)
    }


def function_records() -> dict[str, type[OptionGroup]]:
    """The record of each public function, by the function's name."""
    extended = {base for record in _records().values() for base in record.__bases__}
    return {
        name.removesuffix("Options").lower(): record
        for name, record in _records().items()
        if record not in extended and not issubclass(record, PrintOptions)
    }


def config_keys() -> dict[str, dict[str, Key]]:
    """The keys that a config file may have for each command. All of them may have the keys about printing."""
    printing = [record for record in _records().values() if issubclass(record, PrintOptions)]
    commands = {command: {name: Key(name) for name in names} for command, names in _OTHER_COMMANDS.items()}
    for command, record in function_records().items():
        keys = commands[command] = {name: Key(name) for name in _INPUTS}
        for option in declarations(*printing, record):
            key = Key(
                option.name, option.annotation in (bool, bool | None), option.annotation == tuple[str, ...]
            )
            keys |= {
                spelling.lstrip("-"): key for spelling in (option.spelling, option.flag.short) if spelling
            }
            if option.annotation == bool | None:
                keys[f"no-{option.spelling[2:]}"] = Key(option.name, is_switch=True, negated=True)
    return commands
