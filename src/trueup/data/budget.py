"""How many rows of a table an audit can hold within a budget of memory."""

from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import psutil

from trueup.data.reading.reader import Size
from trueup.errors import InputError
from trueup.options.memory import as_bytes
from trueup.text import count

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
MEGABYTE = 10**6
# The default budget where a cluster's workers read a folder.
CLIENT_MEMORY = "1.5GB"


@dataclass(frozen=True)
class MemoryUse:
    """An audit's peak memory in bytes, as measured with two fits at a time. See docs/large-tables.md."""

    # Python, the libraries and the searches, whose samples do not grow with the table.
    program: int = 380 * MEGABYTE
    # Each row's folds, predictions and prices,
    row: int = 750
    # each cell as it is read, typed and encoded,
    cell: int = 30
    # and each byte of text.
    text: int = 2
    # What reading in batches and counting on disk leave in use.
    streaming: int = 230 * MEGABYTE
    # A smaller sample would give intervals too wide to act on.
    fewest_rows: int = 20_000
    fits_at_a_time: int = 2


USE = MemoryUse()


def bytes_a_row(size: Size, row: int, cell: int, text: int) -> float:
    """What a row of this table takes, given the bytes for each row, each cell and each byte of text."""
    return row + cell * size.columns + text * size.text_bytes


def rounded_up(needed: float) -> int:
    """A budget that can be named in a message."""
    return ceil(needed / (10 * MEGABYTE)) * 10 * MEGABYTE


def too_small(budget: int, needed: float, purpose: str = "work in") -> InputError:
    given = f"{budget / MEGABYTE:.0f}MB" if budget >= MEGABYTE else count(budget, "byte")
    return InputError(
        f"A `--memory` of {given} is too small to {purpose}. With the program "
        f"itself, that needs at least {rounded_up(needed) // MEGABYTE}MB for this table."
    )


@dataclass(frozen=True)
class Budget:
    """The bytes that the process may use for a table of this size. An audit of the data alone `scores` no row."""

    bytes: int
    size: Size
    scores: bool

    @classmethod
    def of(cls, asked: str | None, size: Size, scores: bool) -> "Budget":
        return cls(_machine_memory() // 2 if asked is None else as_bytes(asked) or 0, size, scores)

    @property
    def fits(self) -> bool:
        """Whether the whole table can be audited in memory."""
        return self._whole <= self.bytes

    @property
    def sample_rows(self) -> int:
        return int((self.bytes - USE.program - USE.streaming) / self._row)

    @property
    def can_sample(self) -> bool:
        return self.sample_rows >= USE.fewest_rows

    @property
    def engine_bytes(self) -> int:
        """What the database may use for counting. It is closed before the sample is read."""
        return (self.bytes - USE.program) // 2

    @property
    def spare_bytes(self) -> int:
        """What is free beside the sample, until its rows get their folds and predictions."""
        return self.sample_rows * USE.row * self.scores

    @property
    def batch_scale(self) -> float:
        """The size of a batch that is scored, as a share of the usual one."""
        return min(max(self.bytes / 8e9, 0.05), 0.5)

    @property
    def stored_scale(self) -> float:
        """The same for an audit, which holds no sample yet. A row of a small batch takes up to twice the time."""
        return min(max((self.bytes - 500 * MEGABYTE) / 2e9, 0.05), 0.5)

    @property
    def least(self) -> float:
        """The smallest budget in which this table can be audited."""
        return min(self._whole, USE.program + USE.streaming + USE.fewest_rows * self._row)

    @property
    def _row(self) -> float:
        return bytes_a_row(self.size, USE.row * self.scores, USE.cell, USE.text)

    @property
    def _whole(self) -> float:
        return USE.program + self.size.rows * self._row


def _machine_memory() -> int:
    """The machine's memory, or a container's limit if that is lower."""
    limits = [int(psutil.virtual_memory().total)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text(encoding="ascii")))
    return min(limits)
