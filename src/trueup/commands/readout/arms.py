"""Reads from a contact list who was assigned to which arm, and which customers can be compared with each other."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trueup.data.arms import MOST_ARMS
from trueup.data.table import Table, fold_name
from trueup.data.yes_no import yes_rows
from trueup.errors import InputError
from trueup.stats.arrays import Index, Mask
from trueup.text import count

CONTACT, CONTROL = "contact", "control"


@dataclass(frozen=True)
class Arms:
    """The arms of the list's randomised rows.

    Attributes:
        names: The offers. A list that names none has the single offer `contact`.
        offer: The number of each row's offer, or -1 in the control group.
        planned: The offer that a policy chose for the row before the draw, or -1 if chance chose it.
        explored: Whether the row was drawn from everyone. These rows are a trial of their own.
    """

    names: tuple[str, ...]
    offer: Index
    planned: Index
    explored: Mask

    @property
    def contacted(self) -> Mask:
        return self.offer >= 0

    @property
    def main(self) -> Mask:
        """The rows of the campaign itself: those that the policy chose, or else those that were drawn to explore."""
        return self.explored if self.explored.all() else ~self.explored

    def trial_of(self, offer: int) -> Mask:
        """The rows that got this offer, and the control rows that could have got it."""
        return np.where(self.contacted, self.offer == offer, np.isin(self.planned, (offer, -1)))

    def comparisons(self) -> dict[str | None, Mask]:
        """The rows that compare all offers (None) with the control, and those for each of several offers."""
        offers = self.names if len(self.names) > 1 else ()
        return {None: self.main} | {name: self.main & self.trial_of(at) for at, name in enumerate(offers)}


def assigned_rows(listed: Table) -> Mask:
    """Which rows of the list were assigned to an arm."""
    if listed.types.get("arm") not in ("category", "text"):
        raise InputError(
            f"{listed.origin.name} has no `arm` column, so there is no control group to compare with. Make the list "
            "with `trueup score --control N`, and give it first, before the outcomes."
        )
    arms = listed.frame["arm"].str.to_lowercase()
    other = arms.filter(~arms.is_in([CONTACT, CONTROL]).fill_null(True))
    if len(other) and ((arms == CONTACT).any() or not (arms == CONTROL).any()):
        raise InputError(
            f"`arm` must be `contact`, `control` or blank, but holds `{other[0]}`. It may name the offers in place of "
            "`contact`, if the customers who got none are marked `control`."
        )
    return arms.is_not_null().to_numpy()


def read_arms(listed: Table) -> Arms:
    """The arms of a list in which every row is assigned."""
    arm = listed.frame["arm"]
    contacted = arm.str.to_lowercase() != CONTROL
    given = _text(listed, "offer")
    if given is None or given.filter(contacted).is_null().all():
        given = arm
    if blank := given.filter(contacted).null_count():
        raise InputError(f"`offer` is blank for {count(blank, 'customer')} of the contact arm.")
    spellings = sorted(given.filter(contacted).unique(), reverse=True)
    names = dict(sorted({fold_name(name): name for name in spellings}.items()))
    if len(names) > MOST_ARMS:
        raise InputError(
            f"`{given.name}` names {len(names):,} offers, and at most {MOST_ARMS} can be compared."
        )

    def numbered(cells: pl.Series) -> Index:
        # An offer that was planned but that nobody got has a number that matches no arm.
        places = {name: place for place, name in enumerate(names)}
        numbers = {cell: places.get(fold_name(cell), len(names)) for cell in cells.drop_nulls().unique()}
        return cells.replace_strict(numbers, default=-1, return_dtype=pl.Int64).to_numpy().astype(np.intp)

    planned = _text(listed, "planned_offer")
    return Arms(
        tuple(names.values()),
        np.where(contacted.to_numpy(), numbered(given), -1),
        np.full(len(listed), -1) if planned is None else numbered(planned),
        yes_rows(listed, "explore", "The list")
        if _is_own(listed, "explore")
        else np.zeros(len(listed), bool),
    )


def _is_own(listed: Table, name: str) -> bool:
    """Whether the list has this column, and not as one of the identifiers, which come first."""
    names = list(listed.types)
    return name in names[names.index("rank") if "rank" in names else 1 :]


def _text(listed: Table, name: str) -> pl.Series | None:
    """The column as it was written, since an offer may have a name such as `10` or `NA`."""
    if not _is_own(listed, name):
        return None
    return listed.original[name].cast(pl.String).str.strip_chars().replace("", None)
