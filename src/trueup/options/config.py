"""A config file: defaults for a command's options, in TOML. `--config` and `config=` both read it here."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueup.errors import InputError
from trueup.text import suggestion

_MOST_DIGITS = 100
_DIGITS = f"A whole number may have at most {_MOST_DIGITS} digits."
_NESTING = "The limit is one table for each command, and one value or one flat list for each key."
# A `fail-on` at the top of a file is a gate for audits. It must not stop a script that only writes a list.
_WITHOUT_SHARED_GATE = ("score", "readout")


@dataclass(frozen=True)
class Key:
    """What a key of the file sets. `negated` marks the `no-` form of a switch."""

    parameter: str
    is_switch: bool = False
    repeats: bool = False
    negated: bool = False


def read_config(
    path: Path, command: str, keys: Mapping[str, Key], commands: Mapping[str, Collection[str]]
) -> dict[str, bool | str | list[str]]:
    """The file's values for `command` by parameter, as they would be typed after a flag.

    Keys at the top apply to every command that has such a flag, and keys in a table such as `[audit]` to that
    command alone. `keys` are those of `command`, and `commands` has the keys of every command.
    """
    settings = read_toml(path)
    _refuse_misspelt_tables(path, settings, commands)
    foreign = {name for each in commands.values() for name in each} - keys.keys()
    if command in _WITHOUT_SHARED_GATE:
        foreign.add("fail-on")
    if command == "readout":
        # At the top, these are an audit's number of customers and its folder. For `readout` they are tables.
        foreign |= {"customers", "out"}
    shared = {
        name: value
        for name, value in settings.items()
        if not isinstance(value, dict) and name.replace("_", "-") not in foreign
    }
    own = settings.get(command)
    values = {}
    for name, value in (shared | (own if isinstance(own, dict) else {})).items():
        key = keys.get(name.replace("_", "-"))
        if key is None:
            raise InputError(f"{path}: `{name}` is not a flag of `trueup {command}`.{suggestion(name, keys)}")
        values[key.parameter] = _as_typed(value, key, f"{path}: `{name}`")
    return values


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file, or raise InputError."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"--config: cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"--config: {path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise InputError(f"--config: {path} is nested too deeply. {_NESTING}") from None
    except ValueError:  # Python refuses to read a whole number with thousands of digits.
        raise InputError(f"--config: {path} holds a number that is too long. {_DIGITS}") from None


def _refuse_misspelt_tables(
    path: Path, settings: dict[str, Any], commands: Mapping[str, Collection[str]]
) -> None:
    """Raise InputError for a table that is nearly named like a command and holds its flags. Others are the user's."""
    for name, table in settings.items():
        if isinstance(table, dict) and name not in commands:
            keys = {key.replace("_", "-") for key in table}
            meant = [command for command, known in commands.items() if keys.intersection(known)]
            if hint := suggestion(name, meant):
                raise InputError(f"{path}: the table `[{name}]` is not named after a command.{hint}")


def _as_typed(value: Any, key: Key, subject: str) -> bool | str | list[str]:
    if key.is_switch:
        if not isinstance(value, bool):
            raise InputError(f"{subject} must be true or false.")
        return value != key.negated
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, list | dict) for item in items):
        raise InputError(f"{subject} is nested too deeply. {_NESTING}")
    if any(isinstance(item, int) and abs(item) >= 10**_MOST_DIGITS for item in items):
        raise InputError(f"{subject} is a number that is too long. {_DIGITS}")
    texts = [str(item).lower() if isinstance(item, bool) else str(item) for item in items]
    # A flag that takes one value gets the items of a list joined by commas.
    return texts if key.repeats else ",".join(texts)
