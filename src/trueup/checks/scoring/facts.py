"""What the checks of a contact list are given."""

from collections.abc import Mapping
from dataclasses import dataclass

from trueup.data.distribution import Tally
from trueup.data.ranges import Strays
from trueup.results.policy import Policy
from trueup.stats.arrays import Floats, Index
from trueup.validation.decay import Decay


@dataclass(frozen=True)
class Repeats:
    """How many `customers` have several rows by `column`, and how many `rows` they have beyond their first."""

    column: str
    customers: int
    rows: int


@dataclass(frozen=True)
class ScoringFacts:
    """The policy, and the new customers that it scored.

    Attributes:
        tallies, strays: By column, the counts of its values, and its rows outside the audited range.
        position: Each row's position among the rows read.
        gain: The expected gain from contacting each row, if there are costs.
        contact: The rows to contact, if a list was chosen.
        identifiers: The columns that name the customers in the list.
        unnamed: The rows that are blank in all of those columns.
        repeats: None if no column tells the customers apart.
        decay: The comparison of the table's outcomes with the audit, if it has any from after the audit.
    """

    policy: Policy
    tallies: Mapping[str, Tally]
    strays: Mapping[str, Strays]
    position: Index
    probability: Floats
    gain: Floats | None
    times: Floats | None
    contact: Index | None
    identifiers: tuple[str, ...]
    unnamed: Index
    repeats: Repeats | None
    decay: Decay | None = None
