"""What the checks of a contact list are given."""

from collections.abc import Mapping
from dataclasses import dataclass

from trueup.data.distribution import Tally
from trueup.data.ranges import Strays
from trueup.results.policy import Policy
from trueup.validation.decay import Decay


@dataclass(frozen=True)
class Repeats:
    """How many `customers` have several rows by `column`, and how many `rows` they have beyond their first."""

    column: str
    customers: int
    rows: int


@dataclass(frozen=True)
class Marked:
    """Some `rows` of the list, and the position of the `first` among the rows read.

    If a list was chosen, `contacted` of them are marked for contact, and have `gain_share` of any expected gain.
    """

    rows: int
    first: int
    contacted: int | None
    gain_share: float | None


@dataclass(frozen=True)
class ScoringFacts:
    """The policy, and the new customers that it scored.

    Attributes:
        tallies, strays: By column, the counts of its values, and of those outside the audited range.
        mean_probability, probability_spread: The mean and the standard deviation of the probabilities.
        contacted: The number of contacts, if a list was chosen.
        outside: The rows with any value outside its audited range.
        stale: The rows that are not at the latest time. None if the policy's time column cannot be read.
        identifiers: The columns that name the customers in the list.
        unnamed: The rows that are blank in all of those columns.
        repeats: None if no column tells the customers apart.
        decay: The comparison of the table's outcomes with the audit, if it has any from after the audit.
    """

    policy: Policy
    tallies: Mapping[str, Tally]
    strays: Mapping[str, Strays]
    rows: int
    mean_probability: float
    probability_spread: float
    contacted: int | None
    outside: Marked
    stale: Marked | None
    identifiers: tuple[str, ...]
    unnamed: Marked
    repeats: Repeats | None
    decay: Decay | None = None
