"""Rewrites a message for a caller in Python: `--date-order dmy` becomes `date_order="dmy"`."""

import json
import re
import shlex
from collections.abc import Collection, Iterable

from trueup.options.declaration import Declaration

_FLAG = r"--[a-z]+(?:-[a-z]+)*"
# A flag outside backticks stands alone between spaces and punctuation, as a part of a path does not.
_CODE_OR_FLAG = rf"`(?P<code>[^`]*)`|(?<![^\s(])(?P<flag>{_FLAG})(?=[.,:;)]?(?:\s|$))"
_NUMBERS = (int, float, int | None, float | None)


def with_parameter_names(message: str, options: Iterable[Declaration], own_text: Collection[str]) -> str:
    """The message with each flag of `options` written as a parameter.

    `own_text` holds the user's names and paths, which stay as they are even if they look like a flag. So does a
    whole command, such as `trueup audit --out DIR`.
    """
    by_flag = {each.spelling: each for each in options} | {"--config": None}
    # Text that is only a flag is recognised as the user's by its backticks.
    kept = [re.escape(text) for text in own_text if "--" in text and not re.fullmatch(_FLAG, text)]

    def rewrite(match: re.Match[str]) -> str:
        if match["flag"] in by_flag:
            return f"`{match['flag'][2:].replace('-', '_')}`"
        if match["code"] is None or match["code"] in own_text:
            return match[0]
        return f"`{_as_arguments(match['code'], by_flag) or match['code']}`"

    return re.sub("|".join([*sorted(kept, key=len, reverse=True), _CODE_OR_FLAG]), rewrite, message)


def _as_arguments(code: str, by_flag: dict[str, Declaration | None]) -> str | None:
    """Flags with their values as keyword arguments, or None if `code` is anything else."""
    lexer = shlex.shlex(code, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        words = list(lexer)
    except ValueError:
        return None
    arguments = []
    while words:
        flag = words.pop(0)
        option = by_flag.get(flag) or by_flag.get(flag.replace("--no-", "--", 1))
        if option is None:
            return None
        if option.annotation in (bool, bool | None):
            arguments.append(f"{option.name}={flag == option.spelling}")
            continue
        value = words.pop(0) if words else None
        if value in (None, option.flag.metavar):
            arguments.append(option.name)
        else:
            literal = value if option.annotation in _NUMBERS else json.dumps(value, ensure_ascii=False)
            arguments.append(f"{option.name}={literal}")
    return ", ".join(arguments)
