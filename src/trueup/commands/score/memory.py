"""Decides whether a table is scored in memory or on disk, within the budget of `--memory`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from trueup.data.budget import MEGABYTE, Budget, bytes_a_row, rounded_up, too_small
from trueup.data.reading.reader import Size
from trueup.data.spilling import spill_folder
from trueup.data.workspace import Workspace
from trueup.errors import InputError
from trueup.parallel.executor import Executor


@dataclass(frozen=True)
class ScoringMemory:
    """The peak memory of `score` and `monitor` in bytes, as measured with two threads. See docs/large-tables.md."""

    program: int = 330 * MEGABYTE
    # The batches that are being read and scored, at the usual size, or for each cell of a smaller table.
    batches: int = 900 * MEGABYTE
    batch_cell: int = 100
    # In memory: each row's identifiers, scores, prices, outcome and place in the list,
    row: int = 380
    # each cell of the model's columns, and each byte of text.
    cell: int = 8
    text: int = 1
    # On disk: the masks of a list, and the one number at a time by which the rows are ranked.
    row_on_disk: int = 22
    number: int = 8
    # Each row whose outcome is compared with the audit.
    compared_row: int = 330
    # A smaller sample could miss a decay that the whole table shows.
    fewest_compared: int = 400_000
    # With `--scheduler` and no `--memory`, a table that needs more is kept on disk.
    client: int = 1_200 * MEGABYTE
    threads: int = 2


USE = ScoringMemory()


@dataclass(frozen=True)
class Room:
    """Where the table is kept, about how many `rows` it has, and the size of a batch as a share of the usual one."""

    workspace: Workspace
    rows: int
    scale: float
    on_disk: bool = False


@contextmanager
def room_for(
    size: Size, asked: str | None, executor: Executor, *, on_cluster: bool, holds_list: bool
) -> Iterator[Room]:
    """Yield the room for a table of this size. Any files are removed when the block ends.

    If the caller `holds_list` in memory, the table must fit there.
    """
    budget = allowed = Budget.of(asked, size, scores=True)
    if asked is None and on_cluster:
        budget = replace(budget, bytes=min(budget.bytes, USE.client))
    in_memory = size.rows * bytes_a_row(size, USE.row, USE.cell, USE.text)
    if _in_use(budget) + in_memory <= budget.bytes or (asked is None and holds_list):
        yield Room(Workspace(), size.rows, budget.batch_scale)
        return
    from trueup.commands.score.on_disk import DiskWorkspace

    held = size.rows * USE.row_on_disk
    on_disk = held + USE.fewest_compared * USE.compared_row
    if asked is None:
        budget = replace(budget, bytes=max(budget.bytes, _least(budget, on_disk)))
    elif _in_use(budget) + on_disk > budget.bytes:
        raise too_small(budget.bytes, _least(budget, min(on_disk, in_memory)))
    if holds_list:
        raise InputError(
            f"The list of this table does not fit in `--memory {asked}`. Pass `--out FILE` to write it to a file, or "
            "give a larger size."
        )
    executor.jobs = executor.jobs or min(executor.cores, USE.threads)
    with spill_folder() as folder:
        workspace = DiskWorkspace(
            folder,
            budget.bytes,
            _in_use(budget) + held,
            executor.cores,
            budget_for=lambda more: _least(budget, held + more),
            between_queries=size.rows * USE.number,
            at_most=allowed.bytes,
        )
        yield Room(workspace, size.rows, budget.batch_scale, on_disk=True)


def _in_use(budget: Budget) -> float:
    """What the program and the batches take."""
    cells = budget.size.rows * budget.size.columns
    return USE.program + min(USE.batches * budget.batch_scale, cells * USE.batch_cell)


def _least(budget: Budget, more: float) -> int:
    """The smallest round budget that leaves room for so many `more` bytes. A larger budget has larger batches."""
    least = 0
    while least < (needed := _in_use(replace(budget, bytes=least)) + more):
        least = rounded_up(needed)
    return least
