"""Each period's counts, rates and money, from all its rows. They are visited in parts, so none has to be sampled."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from trueup.commands.monitor.periods import History, arms_of, labels_of, weights_in
from trueup.commands.score.plan import Plan
from trueup.data.split_table import SplitTable
from trueup.data.workspace import Shelf, Workspace
from trueup.decision.prices import Prices, prices_of
from trueup.decision.rules import WITHOUT_MODEL, uncapped_contacts
from trueup.results.policy import Policy, Rule
from trueup.stats.arrays import Floats, Index, Labels, Mask, weights_of
from trueup.stats.calibrators import calibrate

_ROWS_AT_A_TIME = 2**20


@dataclass(frozen=True)
class Totals:
    """One period. `known` rows have a final label, and the `tested` among them were not contacted.

    `observed` and `predicted` are the rates of the tested rows, and `rate` is the predicted one of all rows. The
    savings are per 1,000 customers, over the best rule without a model. The real one is None if the outcomes cannot
    show it.
    """

    rows: int
    known: int
    tested: int
    events: int
    contacted: int
    control: int
    observed: float
    predicted: float
    rate: float
    real_saving: float | None
    expected_saving: float | None


@dataclass(frozen=True)
class _Rows:
    """Consecutive rows. Each one's `period` is a number below `periods`."""

    periods: int
    period: Index
    y: Labels
    known: Mask
    contacted: Mask
    control: Mask
    weight: Floats
    raw: Floats
    probability: Floats
    prices: Prices | None

    @property
    def tested(self) -> Mask:
        return self.known & ~self.contacted

    def sums(self, *figures: Floats | Mask) -> Floats:
        """A row for each figure, with its sum in each period."""
        return np.array([np.bincount(self.period, each, self.periods) for each in figures])

    def order(self, rule: Rule) -> tuple[Mask, Floats, Floats]:
        """Whom the rule would contact with no capacity, their priority, and what decides between equal ones."""
        wanted, priority = uncapped_contacts(rule, self.probability, self.prices)
        return wanted > 0, priority, np.zeros(len(wanted)) if rule.name in WITHOUT_MODEL else self.raw


def totals_by_period(
    table: SplitTable, history: History, policy: Policy, plan: Plan, scores: Iterable[Floats]
) -> list[Totals]:
    """`table` has all the rows after the audit, and `scores` those of each part. `history` may be of a sample."""
    parts = table.workspace.shelf(_rows_of(table, history, policy, plan, scores))
    counts = np.sum([_counts(part) for part in parts], axis=0).astype(np.int64)
    weight, risk, tested, tested_events, tested_risk, controls = np.sum(
        [_weights(part) for part in parts], axis=0
    )
    savings: list[tuple[float | None, float | None]] = [(None, None)] * len(weight)
    if plan.rule is not None:
        # The control group stands for the contacted customers too.
        contacted, control = counts[-2:]
        for_contacted = contacted / np.maximum(control, 1)
        stood_for = np.where((contacted > 0) & (controls == 0), 0, tested + for_contacted * controls)
        expected, real = _savings(parts, table.workspace, plan, policy, weight, for_contacted)
        savings = [
            (
                float(1000 * real[at] / stood_for[at]) if stood_for[at] else None,
                float(1000 * expected[at] / weight[at]),
            )
            for at in range(len(weight))
        ]
    tested = np.where(tested > 0, tested, np.nan)
    figures = zip(
        *counts.tolist(),
        *np.array([tested_events / tested, tested_risk / tested, risk / weight]).tolist(),
        *zip(*savings, strict=True),
        strict=True,
    )
    return [Totals(*own) for own in figures]


def _rows_of(
    table: SplitTable, history: History, policy: Policy, plan: Plan, scores: Iterable[Floats]
) -> Iterator[_Rows]:
    y, labelled = labels_of(table, policy)
    for (rows, part), raw in zip(table.placed(), scores, strict=True):
        yield _Rows(
            len(history.rows),
            history.period_of(part),
            y[rows],
            labelled[rows] & history.is_final(part),
            *arms_of(part, history.treated),
            weights_of(raw, weights_in(part, policy)),
            raw,
            calibrate(policy.calibrator, raw),
            None if plan.costs is None else prices_of(plan.costs, part)[0],
        )


def _counts(part: _Rows) -> Floats:
    events = part.tested & (part.y == 1)
    return part.sums(np.ones(len(part.y)), part.known, part.tested, events, part.contacted, part.control)


def _weights(part: _Rows) -> Floats:
    weight, risk, tested = part.weight, part.probability, part.weight * part.tested
    return part.sums(weight, weight * risk, tested, tested * part.y, tested * risk, tested * part.control)


def _savings(
    parts: Shelf[_Rows],
    workspace: Workspace,
    plan: Plan,
    policy: Policy,
    weight: Floats,
    for_contacted: Floats,
) -> Floats:
    """The expected and the real gain of each period's list, less those of its best list without a model."""
    assert plan.rule is not None
    capacity = plan.capacity or np.inf
    room = capacity * weight if capacity < 1 else np.where(capacity < weight, capacity, np.inf)

    def gains(rule: Rule, room: Floats) -> Floats:
        last = _last_places(parts, workspace, rule, room)
        ahead, tied = np.sum([_gains(part, rule, last, for_contacted) for part in parts], axis=0)
        # Rows that tie for the last places share them, as in `fill_capacity`.
        share = np.clip((room - ahead[0]) / np.where(tied[0] > 0, tied[0], 1), 0, 1)
        return np.asarray((ahead + share * tied)[1:])

    best, no_limit = np.zeros((2, len(room))), np.full(len(room), np.inf)
    everyone = gains(Rule("everyone", policy.audited.base_rate), no_limit) * np.isinf(room)
    for own in (everyone, gains(Rule("value-only", policy.audited.base_rate), room)):
        best = np.where(own[0].round(6) > best[0].round(6), own, best)
    return gains(plan.rule, room) - best


def _last_places(parts: Shelf[_Rows], workspace: Workspace, rule: Rule, room: Floats) -> Floats:
    """The priority and the tiebreak of the last row that gets a place in each period, or -inf if all get one."""
    last = np.full((2, len(room)), -np.inf)
    if np.isinf(room).all():
        return last
    is_full = np.sum([part.sums(part.weight * part.order(rule)[0])[0] for part in parts], axis=0) > room
    if not is_full.any():
        return last

    def wanted() -> Iterator[pl.DataFrame]:
        for part in parts:
            own, priority, tiebreak = part.order(rule)
            columns = {"priority": priority, "tiebreak": tiebreak, "weight": part.weight}
            yield pl.DataFrame({**columns, "period": part.period.astype(np.int64)}).filter(
                own & is_full[part.period]
            )

    ranked, taken, start = workspace.sorted(wanted(), ["priority", "tiebreak"]), np.zeros(len(room)), 0
    while (taken < room)[is_full].any() and len(rows := ranked.slice(start, _ROWS_AT_A_TIME).collect()):
        period, ahead = (
            rows["period"].to_numpy(),
            pl.col("weight").cum_sum().over("period") - pl.col("weight"),
        )
        placed = rows.filter(ahead < pl.Series((room - taken)[period])).unique("period", keep="last")
        last[:, placed["period"].to_numpy()] = placed["priority", "tiebreak"].to_numpy().T
        taken += np.bincount(period, rows["weight"].to_numpy(), len(room))
        start += len(rows)
    return last


def _gains(part: _Rows, rule: Rule, last: Floats, for_contacted: Floats) -> Floats:
    """The weight, the expected gain and the real gain of the rows ahead of the `last` place, and of those in it."""
    assert part.prices is not None
    wanted, priority, tiebreak = part.order(rule)
    last_priority, last_tiebreak = last[:, part.period]
    ahead = (priority > last_priority) | ((priority == last_priority) & (tiebreak > last_tiebreak))
    tied = (priority == last_priority) & (tiebreak == last_tiebreak)
    stands_for = part.tested * (1 + part.control * for_contacted[part.period])
    figures = (1.0, part.prices.gain(part.probability), stands_for * part.prices.gain(part.y))
    return np.array(
        [part.sums(*(part.weight * (wanted & own) * each for each in figures)) for own in (ahead, tied)]
    )
