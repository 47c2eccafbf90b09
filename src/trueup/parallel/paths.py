"""Checking that a worker on another machine has a table's files, and the temporary folder, at this machine's paths."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


def sizes_of(files: Sequence[Path]) -> dict[Path, int]:
    """The bytes in each file. One that cannot be read here is left out, for its reader to report."""
    sizes = {}
    for path in files:
        with suppress(OSError):
            sizes[path] = path.stat().st_size
    return sizes


def path_fault(sizes: Mapping[Path, int], folder: Path | None) -> str | None:
    """What is wrong on the machine that runs this, as the rest of a sentence about it. None if nothing is."""
    advice = "Each worker reads its own files, so the table must have the same path on every machine."
    for path, size in sizes.items():
        try:
            with path.open("rb") as file:
                if (own := file.seek(0, 2)) != size:
                    return f"has {own:,} bytes in {path}, and this machine has {size:,}. {advice}"
        except OSError as error:
            return f"cannot read {path}: {error.strerror}. {advice}"
    try:
        if folder is not None:
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return (
            f"cannot write in {folder}: {error.strerror}. Workers keep their rows there, so it must be on a disk "
            "that all machines share, and they must run as your user. TMPDIR chooses the place of temporary folders."
        )
    return None
