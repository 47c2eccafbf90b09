"""A folder for the rows that do not fit in memory, and the one message for temporary files that cannot be written."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

from trueup.errors import InputError
from trueup.files import private_folder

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


@contextmanager
def spill_folder() -> Iterator[Path]:
    """Yield a private folder, which is removed when the block ends."""
    with ExitStack() as cleanup:
        with spilling():
            folder = cleanup.enter_context(private_folder())
        yield folder
