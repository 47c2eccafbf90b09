"""Open the table of an audit: whole if it fits in the budget of memory, and otherwise as a weighted sample."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from trueup.checks.facts import AuditInput
from trueup.commands.audit.inputs import open_input
from trueup.data.budget import CLIENT_MEMORY, USE, Budget, too_small
from trueup.data.reading.source import open_source
from trueup.data.spilling import spill_folder
from trueup.errors import InputError
from trueup.options.audit import AuditOptions
from trueup.parallel.executor import Executor


@contextmanager
def open_within_budget(
    source: object,
    options: AuditOptions,
    test: object,
    trains: bool,
    has_estimators: bool,
    executor: Executor,
) -> Iterator[AuditInput]:
    """Yield the audit's input. If it is a sample, the whole table is kept on disk until the block ends."""
    needs_all_rows = (
        "`--test`" if test is not None else "An estimator of your own" if has_estimators else None
    )
    if options.memory is None and (needs_all_rows or not isinstance(source, str | os.PathLike)):
        yield open_input(source, options, test, trains)
        return
    opened = open_source(source, options, [options.target], executor.reading_anywhere)
    # A single file keeps the usual budget, because a cluster needs no shared disk for a table that fits.
    is_for_workers = options.scheduler is not None and opened.is_folder
    budget = Budget.of(
        options.memory or (CLIENT_MEMORY if is_for_workers else None),
        opened.size(),
        scores=not options.data_only,
    )
    if budget.fits or (options.memory is None and not budget.can_sample):
        inputs = open_input(opened.coded() if test is None else opened, options, test, trains)
        del opened  # It may hold an unpacked file.
        yield inputs
        return
    if not budget.can_sample:
        raise too_small(budget.bytes, budget.least)
    if needs_all_rows:
        raise InputError(
            f"{needs_all_rows} needs the whole table in memory, and {opened.name} does not fit in "
            f"`--memory {options.memory}`. Give a larger size, or audit without it."
        )
    if options.jobs is None:
        executor.jobs = min(executor.cores, USE.fits_at_a_time)
    # It loads DuckDB, which a table that fits does not need.
    from trueup.commands.audit.large.sample_input import open_sample

    with spill_folder() as folder:
        yield open_sample(opened, options, trains, budget, folder, executor)
