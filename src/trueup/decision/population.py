"""New customers with their scores and prices, in parts that need not all be in memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.data.workspace import Workspace, joined
from trueup.decision.budget import NOBODY
from trueup.decision.offers import Offers, Uplift, expected_spend, of_offer
from trueup.decision.prices import Prices
from trueup.stats.arrays import Floats, Index, Mask


@dataclass(frozen=True)
class Customers:
    """The scores and prices of consecutive customers, who start at the row `first` of all.

    With a policy of `uplift`, the gains come from `offers`, and `prices` is None. Offers that are given out at random
    have their mean cost in `prices`.
    """

    raw: Floats
    probability: Floats
    prices: Prices | None
    offers: Offers | None = None
    first: int = 0

    @property
    def rows(self) -> slice:
        """Their place in an array that has an entry for every customer."""
        return slice(self.first, self.first + len(self.raw))

    @property
    def uplift(self) -> Uplift | None:
        return None if self.offers is None else self.offers.uplift

    @property
    def priced(self) -> Prices:
        assert self.prices is not None
        return self.prices

    @property
    def has_gain(self) -> bool:
        return self.prices is not None or self.uplift is not None

    def risk(self) -> Floats:
        return self.probability

    def score(self) -> Floats:
        return self.raw

    def gain(self) -> Floats:
        """The expected gain from contacting each customer, with the best offer if they differ. It needs `has_gain`."""
        if self.offers is not None and (gain := self.offers.gain) is not None:
            return np.asarray(gain.max(axis=1))
        return self.priced.gain(self.probability)

    def spend(self) -> Floats:
        """The expected cost of contacting each customer, incentives included, with a column for each offer."""
        if self.prices is None:
            return np.zeros((len(self.raw), 1)) if self.offers is None else self.offers.cost
        spend = expected_spend(self.prices, self.probability)[:, None]
        return spend if self.offers is None else spend - self.prices.offer[:, None] + self.offers.cost

    def gain_with(self, offer: Index) -> Floats:
        """As `gain`, but a customer who has an `offer` gets the gain of that one. `offer` has every customer's."""
        gain, own = self.given(offer).gain(), offer[self.rows]
        if self.offers is not None and (each := self.offers.gain) is not None:
            return np.where(own == NOBODY, gain, of_offer(each, own))
        return gain

    def given(self, offer: Index) -> "Customers":
        """The same customers, whose `prices` have the cost of their own `offer` where they have one."""
        if self.offers is None or self.prices is None:
            return self
        own = offer[self.rows]
        cost = np.where(own == NOBODY, self.prices.offer, of_offer(self.offers.cost, own))
        return replace(self, prices=replace(self.prices, offer=cost))


# Something that is known of each customer of a part. As a key of an order, a higher value comes first.
Figure = Callable[[Customers], NDArray[Any]]


@dataclass(frozen=True)
class Population:
    """All the customers being scored, and the limits of their list.

    `places` is the capacity as a number, and `budget` the most that may be spent. None is no limit. `held_back` is the
    size of the control group. The rules that need no model hold back as many, so that the comparison is fair.

    The `parts` are visited one at a time. Only masks, and one or two numbers at a time, are held for every customer.
    """

    parts: Callable[[], Iterable[Customers]]
    eligible: Mask
    workspace: Workspace = field(default_factory=Workspace)
    places: int | None = None
    held_back: int = 0
    budget: float | None = None

    def __len__(self) -> int:
        return len(self.eligible)

    @cached_property
    def head(self) -> Customers:
        """The first part, which shows what is known of all."""
        return next(iter(self.parts()))

    @property
    def offer_count(self) -> int:
        return 1 if self.head.offers is None else len(self.head.offers.names)

    def no_offers(self) -> Index:
        """An offer for each customer, which is -1. Its type is the smallest that holds the number of any offer."""
        return np.full(len(self), NOBODY, np.min_scalar_type(-self.offer_count - 1))

    def with_capacity(self, capacity: float | None) -> "Population":
        """Set `places` from a count, or from a share of the eligible customers, rounding down."""
        if capacity is None:
            return self
        return replace(self, places=int(capacity if capacity >= 1 else capacity * size(self.eligible) + 1e-9))

    def changed(self, change: Callable[[Customers], Customers]) -> "Population":
        return replace(self, parts=lambda: map(change, self.parts()))

    def only(self, rows: Mask) -> "Population":
        """These rows with the same budget, and without a capacity, a control group or separate offers."""
        parts, first = self.workspace.shelf(list[Customers]()), 0
        for part in self.parts():
            if len(own := np.flatnonzero(rows[part.rows])):
                prices = None if part.prices is None else part.prices[own]
                parts.append(Customers(part.raw[own], part.probability[own], prices, first=first))
                first += len(own)
        return Population(lambda: parts, self.eligible[rows], self.workspace, budget=self.budget)

    def once_each(self, customer: Index) -> "Population":
        """The same rows, of which only the highest eligible one of each `customer` number stays eligible."""
        keys: list[Figure] = [Customers.gain if self.head.has_gain else Customers.risk, Customers.score]
        keys.append(lambda part: -np.arange(part.rows.start, part.rows.stop, dtype=np.float64))
        eligible, best = self.eligible.copy(), np.empty(int(customer.max()) + 1)
        for key in keys:
            best.fill(-np.inf)
            for part in self.parts():
                own = eligible[part.rows]
                np.maximum.at(best, customer[part.rows][own], key(part)[own])
            for part in self.parts():
                eligible[part.rows] &= key(part) == best[customer[part.rows]]
        return replace(self, eligible=eligible)

    def column(self, figure: Figure, rows: Mask | None = None) -> NDArray[Any]:
        """The figure of every customer, or of those in `rows`."""
        if rows is None:
            return joined(map(figure, self.parts()), len(self))
        return joined((figure(part)[rows[part.rows]] for part in self.parts()), size(rows))

    def total(self, figure: Figure, rows: Mask | None = None) -> float:
        """The sum of the figure over every customer, or over those in `rows`."""
        return self.totals([figure], rows)[0]

    def totals(self, figures: Sequence[Figure], rows: Mask | None = None) -> list[float]:
        sums = [0.0] * len(figures)
        for part in self.parts():
            own = slice(None) if rows is None else rows[part.rows]
            sums = [before + float(each(part)[own].sum()) for before, each in zip(sums, figures, strict=True)]
        return sums

    def cut(self, rows: Mask, places: int, key: Figure) -> tuple[Mask, Mask]:
        """Those of `rows` who surely get one of the `places` in order of `key`, and those who tie for the rest."""
        if not 0 < places < size(rows):
            return rows & (places > 0), np.zeros_like(rows)
        values = self.column(key, rows)
        values.partition(len(values) - places)
        last = float(values[-places])
        del values
        above, tied = np.empty_like(rows), np.empty_like(rows)
        for part in self.parts():
            own, value = rows[part.rows], key(part)
            above[part.rows], tied[part.rows] = own & (value > last), own & (value == last)
        return above, tied

    def highest(self, rows: Mask, places: int, keys: Sequence[Figure]) -> Mask:
        """The first so many of `rows` in order of the `keys`, and then in the order of the rows."""
        chosen = np.zeros_like(rows)
        for key in keys:
            above, rows = self.cut(rows, places, key)
            chosen |= above
            places -= size(above)
        chosen[np.flatnonzero(rows)[:places]] = True
        return chosen

    def ranked(self, rows: Mask, keys: Sequence[Figure]) -> Index:
        """The positions of `rows` in order of the `keys`, and then in the order of the rows."""
        names, kind = [f"key{place}" for place in range(len(keys))], np.min_scalar_type(len(self))
        frames = (
            pl.DataFrame({name: key(part) for name, key in zip(names, keys, strict=True)})
            .with_columns(row=np.arange(part.rows.start, part.rows.stop, dtype=kind))
            .filter(rows[part.rows])
            for part in self.parts()
        )
        return self.workspace.sorted(frames, names).select("row").collect()["row"].to_numpy(writable=True)


def size(rows: Mask) -> int:
    """How many rows a mask has."""
    return int(np.count_nonzero(rows))
