"""Keeping the result of a query, so that it runs once and its rows need not fit in memory."""

import hashlib
import io
import tempfile
import weakref
from collections.abc import Generator, Sequence
from contextlib import suppress

import polars as pl

from trueup.data.reading import frames
from trueup.data.reading.raw import Raw
from trueup.data.reading.stacking import stack
from trueup.data.spilling import spilling

_BYTES_IN_MEMORY = 2**26


class Spool:
    """Rows that are added in pieces, and can then be read many times.

    A large result goes to a temporary file that has no name, so that nothing is left of it however the process ends.
    """

    def __init__(self, names: list[str]) -> None:
        self.names, self.rows = names, 0
        self.notes: list[str] = []
        self._sha = hashlib.sha256(repr(names).encode())
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (it lives as long as the spool)
        self._ends = [0]
        weakref.finalize(self, _discard, self._file)

    @property
    def sha256(self) -> str:
        return self._sha.hexdigest()

    def add(self, columns: Sequence[pl.Series]) -> None:
        for cells in frames.digest_input(columns):
            self._sha.update(cells)
        packed = io.BytesIO()
        pl.DataFrame({str(at): column for at, column in enumerate(columns)}).write_ipc(
            packed, compression="lz4"
        )
        with spilling():
            self._file.write(packed.getbuffer())
            self._file.flush()
        self._ends.append(self._file.tell())
        self.rows += len(columns[0])

    def read(self, scale: float | None) -> Generator[Raw, None, None]:
        pending: list[pl.DataFrame] = []
        for start, end in zip(self._ends, self._ends[1:], strict=False):
            if scale is not None and sum(each.height * each.width for each in pending) >= frames.batch_cells(
                scale
            ):
                yield Raw(_stacked(pending), self.names, at_end=False)
                pending = []
            self._file.seek(start)
            pending.append(pl.read_ipc(self._file.read(end - start)))
        yield Raw(_stacked(pending), self.names, self.notes)


def _stacked(pieces: list[pl.DataFrame]) -> list[pl.Series]:
    return [stack(columns) for columns in zip(*(each.get_columns() for each in pieces), strict=True)]


def _discard(file: "tempfile.SpooledTemporaryFile[bytes]") -> None:
    """Close the file. On a full disk, that fails once more to write what is still buffered."""
    with suppress(OSError):
        file.close()
