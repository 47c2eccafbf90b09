"""Python arguments, made into the same options that the flags give."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, TypeVar

import msgspec

from trueup.errors import InputError

Options = TypeVar("Options", bound=msgspec.Struct)


def as_options(kind: type[Options], arguments: Mapping[str, Any]) -> Options:
    """The options among a function's arguments, which have the names of the record's fields."""
    fields = {
        field.name: _plain(arguments[field.name], field.type)
        for field in msgspec.structs.fields(kind)
        if field.name in arguments
    }
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).rpartition(" - at ")
        raise InputError(f"The argument `{re.sub(r'[`$.]', '', place)}` is wrong: {problem}.") from None


def _plain(value: Any, wanted: object) -> Any:
    """Callers may give a label or a cost as a number, one name for a list, or a mapping for `COL=up`."""
    if wanted == tuple[str, ...]:
        if isinstance(value, Mapping):
            return [f"{key}={item}" for key, item in value.items()]
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return [str(item) for item in (value if several else [] if value is None else [value])]
    if value is not None and wanted in (str, str | None):
        return str(value)
    return value.value if isinstance(value, Enum) else value.item() if hasattr(value, "item") else value


def check_jobs(jobs: int | None) -> int | None:
    """None, or -1 as in scikit-learn, means every core."""
    if jobs is not None and jobs != -1 and jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}.")
    return None if jobs == -1 else jobs
