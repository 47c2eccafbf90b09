"""The one message for temporary files that cannot be written."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from trueup.errors import InputError

_REASONS = {
    **dict.fromkeys(("no space", "quota", "not enough space", "temp_directory"), "the disk is full"),
    "file too large": "a file is larger than the disk or `ulimit -f` allows",
}


def cannot_spill(cause: str) -> InputError:
    """The error for rows that cannot be kept on disk. `cause` is the system's or the library's message."""
    known = (reason for words, reason in _REASONS.items() if words in cause.lower())
    reason = next(known, cause.partition("\n")[0].rstrip("."))
    return InputError(
        f"The table does not fit in memory, and cannot be kept in {tempfile.gettempdir()}: {reason}. Free some "
        "space there, or set the environment variable TMPDIR to a folder on a larger disk."
    )


@contextmanager
def spilling() -> Iterator[None]:
    """Turn a failure to write a temporary file in the block into an InputError."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        raise cannot_spill(getattr(error, "strerror", None) or str(error)) from None
