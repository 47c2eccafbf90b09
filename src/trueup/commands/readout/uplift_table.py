"""Builds the table that `uplift` reads: the randomised customers, with their columns, their arm and their outcome."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trueup.commands.readout.arms import CONTACT, CONTROL, Arms
from trueup.commands.readout.joining import Joined
from trueup.data.table import fold_name
from trueup.errors import InputError
from trueup.options.uplift import ARM_PROBABILITY
from trueup.results.readout import UpliftTable
from trueup.text import count

ARM, CHANCE = "arm", ARM_PROBABILITY


@dataclass(frozen=True)
class Learnable:
    """The table, and what the report says about it."""

    frame: pl.DataFrame
    record: UpliftTable


def uplift_table(arms: Arms, outcomes: Joined, customers: Joined | None, target: str) -> Learnable:
    """Keep the rows that had a chance of every arm. Where those chances differ between rows, a column gives them."""
    offer, names, notes = arms.offer, arms.names, []
    kept = (arms.planned < 0) | (len(names) == 1)
    if not kept.any():
        offer, names, kept = np.minimum(offer, 0), (CONTACT,), ~kept
        notes.append(
            "The policy chose each customer's offer, so the table has one arm, `contact`, for all offers. To learn "
            "about each offer, make the list with `--explore N`."
        )
    elif not kept.all():
        notes.append(
            f"It leaves out {count(int((~kept).sum()), 'customer')} whose offer was chosen by the policy, and not by "
            "chance."
        )
    source = customers or outcomes
    chance = np.zeros(len(offer))
    for trial in (kept & arms.explored, kept & ~arms.explored):
        chance[trial] = np.bincount(offer[trial] + 1)[offer[trial] + 1] / trial.sum()

    own = {ARM: pl.Series([CONTROL, *names]).gather(offer + 1), target: outcomes.cells(target, as_read=True)}
    if any(np.ptp(chance[kept & (offer == each)]) > 0 for each in np.unique(offer[kept])):
        own[CHANCE] = pl.Series(chance)
    taken = {fold_name(name) for name in (ARM, CHANCE, target)}
    columns = [name for name in source.table.types if fold_name(name) not in taken]
    if not set(columns) - set(source.key):
        raise InputError(
            "--out: `uplift` needs what was known about each customer before the campaign. Pass `--customers TABLE`, "
            "the table that was scored."
        )
    if customers is None:
        notes.append(
            "Its columns come from the outcomes, so drop any that the campaign could have changed, or pass "
            "`--customers TABLE`."
        )
    if not (kept & arms.explored).any():
        notes.append(
            "It holds only customers who were on the list, so it says nothing about the others. `score --explore N` "
            "adds some."
        )
    frame = pl.DataFrame([_column(source, name) for name in columns]).with_columns(**own)
    kept &= source.rows >= 0
    # The list's order is the policy's ranking, which should not pass for the order of time.
    order = np.flatnonzero(kept)[np.argsort(source.rows[kept])]
    return Learnable(
        frame[order], UpliftTable(len(order), target, (CONTROL, *names), CHANCE in own, tuple(notes))
    )


def _column(source: Joined, name: str) -> pl.Series:
    """A key as it was written, and any other column as it was understood, so that every format reads back alike."""
    cells = source.cells(name, as_read=name in source.key)
    if cells.dtype.is_float() and ((cells == cells.round()) & (cells.abs() < 2**53)).all():
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
        return cells.cast(pl.Date)
    return cells
