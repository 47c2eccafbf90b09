"""Python arguments, made into the same options that the flags give."""

import re
from collections.abc import Iterable
from enum import Enum
from typing import Any, TypeVar

import msgspec

from trueup.errors import InputError

Options = TypeVar("Options", bound=msgspec.Struct)


def as_options(kind: type[Options], **arguments: Any) -> Options:
    try:
        return msgspec.convert({name: _plain(value) for name, value in arguments.items()}, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).rpartition(" - at ")
        raise InputError(f"The argument `{re.sub(r'[`$.]', '', place)}` is wrong: {problem}.") from None


def _plain(value: Any) -> Any:
    """NumPy's numbers and the command line's choices as Python's own."""
    return value.value if isinstance(value, Enum) else value.item() if hasattr(value, "item") else value


def as_text(value: object) -> str | None:
    """A label, a column name or a cost, which Python callers may well give as a number."""
    return None if value is None else str(value)


def as_texts(values: object) -> list[str]:
    """One name or several."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return [str(value) for value in values]
    return [] if values is None else [str(values)]


def check_jobs(jobs: int | None) -> int | None:
    """None, or -1 as in scikit-learn, means every core."""
    if jobs is not None and jobs != -1 and jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}.")
    return None if jobs == -1 else jobs
