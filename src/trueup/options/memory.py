"""The option `--memory`, and reading a size such as 4GB."""

import re
from dataclasses import dataclass
from typing import Annotated

from trueup.options.declaration import Flag, OptionGroup, Panel

_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,6})?) ?(?:([kmgt])(i?))?b?", re.IGNORECASE)


def as_bytes(size: str) -> int | None:
    """The bytes in a size such as `4GB`, `512M` or `1.5GiB`, or None for other text. A bare number is bytes."""
    match = _SIZE.fullmatch(size.strip())
    if match is None:
        return None
    power = " kmgt".index((match[2] or " ").lower())
    return int(float(match[1]) * int((1024 if match[3] else 1000) ** power))


@dataclass(frozen=True, kw_only=True)
class MemoryOptions(OptionGroup):
    """The memory that a command may use."""

    memory: Annotated[
        str | None,
        Flag(
            Panel.RUNNING,
            "SIZE",
            "Memory to use. A larger table is kept on disk. Default: half of the machine's.",
            must_be=("a size such as 4GB or 800MB", lambda size: as_bytes(size) is not None),
        ),
    ] = None
