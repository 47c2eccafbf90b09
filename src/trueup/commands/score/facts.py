"""Gathers what the scoring checks need to know of a list."""

import numpy as np

from trueup.checks.scoring.facts import Marked, Repeats, ScoringFacts
from trueup.commands.score.customers import ScoredCustomers
from trueup.commands.score.identity import identifiers_in, unnamed_rows
from trueup.commands.score.predicting import RawScores
from trueup.data.periods import times_of
from trueup.data.split_table import SplitTable
from trueup.decision.assignment import Assignment
from trueup.decision.population import Customers, size
from trueup.errors import InputError
from trueup.results.policy import Policy
from trueup.stats.arrays import Floats, Mask, ratio
from trueup.validation.decay import Decay


def scoring_facts(
    policy: Policy,
    table: SplitTable,
    scores: RawScores,
    scored: ScoredCustomers,
    chosen: Assignment | None,
    repeats: Repeats | None,
    decay: Decay | None,
) -> ScoringFacts:
    customers, contact = scored.customers, None if chosen is None else chosen.contact

    def gain(part: Customers) -> Floats:
        assert chosen is not None
        return np.maximum(part.gain_with(chosen.offer), 0)

    def marked(rows: Mask) -> Marked:
        first = table.position_of(int(rows.argmax()))
        if contact is None:
            return Marked(size(rows), first, None, None)
        contacted, share = rows & contact, None
        if contacted.any() and customers.head.has_gain:
            share = ratio(customers.total(gain, contacted), customers.total(gain, contact))
        return Marked(size(rows), first, size(contacted), share)

    mean = customers.total(Customers.risk) / len(table)
    identifiers, stale = identifiers_in(table.head, policy), _stale_rows(table, policy)
    return ScoringFacts(
        policy=policy,
        tallies=scores.tallies,
        strays=scored.strays,
        rows=len(table),
        mean_probability=mean,
        probability_spread=(customers.total(lambda part: (part.probability - mean) ** 2) / len(table)) ** 0.5,
        contacted=None if contact is None else size(contact),
        outside=marked(scored.outside),
        stale=None if stale is None else marked(stale),
        identifiers=identifiers,
        unnamed=marked(table.column(lambda part: unnamed_rows(part, identifiers))),
        repeats=repeats,
        decay=decay,
    )


def _stale_rows(table: SplitTable, policy: Policy) -> Mask | None:
    """The rows that are not at the latest time, or None if the policy's time column is absent or cannot be read."""
    if (time := table.head.find_optional(policy.time)) is None:
        return None
    try:
        latest = max(float(np.fmax.reduce(times_of(part, time), initial=-np.inf)) for part in table.parts)
    except InputError:  # Only the `stale-rows` check needs the times, so scoring goes on without them.
        return None
    return table.column(lambda part: times_of(part, time) != latest)
