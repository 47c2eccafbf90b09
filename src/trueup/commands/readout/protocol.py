"""`trueup readout`: join a contact list to the outcomes, and compare the contacted customers with the control group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trueup.checks.base import run_checks
from trueup.checks.catalogue import checks_of
from trueup.checks.readout.facts import ReadoutFacts
from trueup.checks.verdict import doubts
from trueup.commands.readout.arms import Arms, assigned_rows, read_arms
from trueup.commands.readout.groups import groups_of
from trueup.commands.readout.joining import Joined, find_key, join_customers, join_outcomes, read_list
from trueup.commands.readout.list_columns import as_written_by_score
from trueup.commands.readout.search import harmed_groups, usable_columns
from trueup.commands.readout.uplift_table import uplift_table
from trueup.commands.readout.verdict import verdict
from trueup.data.customers import customer_keys
from trueup.data.label import Label, apply_label, encode_label
from trueup.data.privacy import Gate
from trueup.data.reading import read_table
from trueup.data.table import Table, fold_name
from trueup.decision.campaign import measure_campaign
from trueup.decision.prices import Prices, amounts_of, learn_amount, learn_costs, prices_of
from trueup.errors import InputError
from trueup.options.score import ReadoutOptions, parse_offers
from trueup.options.shared import CostOptions, ReadOptions
from trueup.provenance import run_record
from trueup.results.common import Business
from trueup.results.readout import Campaign, GroupResult, HarmedGroup, OfferResult, ReadoutReport
from trueup.search.subgroups import Subgroups
from trueup.stats.arrays import Floats, Labels, Mask
from trueup.text import count, named, suggestion

_COST_COLUMNS = ("value", "offer_cost", "incentive")
# A group with fewer outcomes in an arm shows nothing, and its rates could reveal one customer's outcome.
_FEWEST_IN_GROUP = 10


@dataclass(frozen=True)
class ReadoutResult:
    """The report and, if it was asked for, the table for `uplift`."""

    report: ReadoutReport
    table: pl.DataFrame | None


@dataclass(frozen=True)
class _Trial:
    """The assigned customers, with their outcomes where these are `known`."""

    arms: Arms
    y: Labels
    known: Mask
    probability: Floats | None
    prices: Prices | None

    def fewest(self, rows: Mask) -> int:
        """The number of outcomes among these rows in the arm that has fewer."""
        return min(
            int((rows & self.known & arm).sum()) for arm in (self.arms.contacted, ~self.arms.contacted)
        )

    def measure(self, rows: Mask, comparisons: int = 1) -> Campaign:
        """Compare the contacted customers among these rows with the others."""
        own = np.flatnonzero(rows)
        probability = None if self.probability is None else self.probability[own]
        prices = None if self.prices is None else self.prices[own]
        return measure_campaign(
            self.arms.contacted[own], self.y[own], self.known[own], probability, prices, comparisons
        )


def readout(contacts: object, outcomes: object, customers: object, options: ReadoutOptions) -> ReadoutResult:
    """Read the contact list, the outcomes and any table of the `customers`, and measure the campaign's effect."""
    whole = as_written_by_score(read_list(contacts))
    assigned = assigned_rows(whole)
    listed = whole.keep(assigned, "in no arm")
    arms = read_arms(listed)
    happened = read_table(outcomes, options, wanted=[options.target])
    label = _label(happened, options)
    key = find_key(whole, assigned, happened, options.key)
    after, before = join_outcomes(whole, assigned, happened, key, label), None
    notes = [*happened.origin.notes, *([label.note] if label.note else [])]
    if customers is not None:
        table = read_table(customers, ReadOptions(date_order=options.date_order, decimal=options.decimal))
        before = join_customers(whole, assigned, table, options.key)
        _require_everyone(before)
    known = (after.rows >= 0) & label.known[after.rows]
    _require_outcomes(arms, known)
    probability = (
        listed.frame["probability"].fill_null(strategy="mean").to_numpy()
        if listed.types.get("probability") == "number"
        else None
    )
    y = np.where(known, label.y[after.rows], 0).astype(np.int8)
    trial = _Trial(arms, y, known, probability, _prices(listed, arms, after, before, options))

    sources = [*([before] if before else []), Joined(listed, tuple(key), np.arange(len(listed))), after]
    by, groups, harmed_rows = _groups(trial, sources, options, notes)
    target = happened.find(options.target, "--target")
    columns, search = usable_columns(sources[-2], after, before, target, arms.contacted, arms.main)
    explored = arms.explored & ~arms.main
    facts = ReadoutFacts(
        campaign=trial.measure(arms.main),
        offers=_offers(trial, notes),
        by=by,
        groups=groups,
        explore=trial.measure(explored) if trial.fewest(explored) >= 2 else None,
        search=search,
        harmed=tuple(_harmed(trial, columns, harmed_rows)),
    )
    catalogue = checks_of("readout")
    checks, findings = run_checks(catalogue, facts)
    learnable = None
    if before is not None or options.out is not None:
        learnable = uplift_table(arms, after, before, target)
    inputs = {"outcomes": happened.origin.name} | ({"customers": before.table.origin.name} if before else {})
    report = ReadoutReport(
        run=run_record(listed.origin.name, listed.origin.sha256, 0, options.given() | inputs),
        verdict=verdict(facts, doubts(findings, catalogue), Business(options.currency)),
        checks=checks,
        findings=findings,
        campaign=facts.campaign,
        key=tuple(key),
        positive=label.positive,
        notes=tuple(notes),
        offers=facts.offers,
        by=by,
        groups=groups,
        explore=facts.explore,
        uplift_table=None if learnable is None else learnable.record,
        currency=options.currency,
        searched=search.columns,
        harmed=facts.harmed,
    )
    allowed = (label.positive, label.negative, *arms.names, *(each.group for each in groups))
    report = Gate(happened, customer_keys(happened)).cleared(report, allowed)
    return ReadoutResult(report, None if learnable is None else learnable.frame)


def _require_outcomes(arms: Arms, known: Mask) -> None:
    for name, arm in (("contact", arms.contacted), ("control", ~arms.contacted)):
        if (seen := int((arms.main & arm & known).sum())) < 2:
            raise InputError(
                f"The {name} arm has {count(seen, 'customer')} with an outcome, so the arms cannot be compared."
            )


def _require_everyone(customers: Joined) -> None:
    if absent := int((customers.rows < 0).sum()):
        raise InputError(
            f"--customers: the table lacks {count(absent, 'customer')} of the campaign. Give the table that was "
            "scored: a later one may lack exactly those who left."
        )


def _offers(trial: _Trial, notes: list[str]) -> tuple[OfferResult, ...]:
    """Each offer against the control group, if there are several. One that cannot be compared gets a note."""
    arms = trial.arms
    if len(arms.names) < 2:
        return ()
    rows = {name: own for name, own in arms.comparisons().items() if name and (own & arms.contacted).any()}
    if few := [name for name, own in rows.items() if trial.fewest(own) < 2]:
        notes.append(f"Too few outcomes are known to measure {named(few)} alone.")
    return tuple(
        OfferResult(name, trial.measure(own, len(rows) - len(few)))
        for name, own in rows.items()
        if name not in few
    )


def _groups(
    trial: _Trial, sources: Sequence[Joined], options: ReadoutOptions, notes: list[str]
) -> tuple[str | None, tuple[GroupResult, ...], Mask]:
    """The column of `--by` in the first of the `sources` that has it, the effect in each of its groups, and the rows
    of the groups that were harmed.
    """
    arms, after, harmed = trial.arms, sources[-1], np.zeros(len(trial.y), bool)
    if options.by is None:
        return None, (), harmed
    source = next((each for each in sources if each.table.find_optional(options.by)), sources[0])
    if (column := source.table.find_optional(options.by)) is None:
        if len(sources) == 2:
            raise InputError(
                f"--by: neither the list nor the outcomes have a column `{options.by}`."
                f"{suggestion(options.by, after.table.types)} Pass `--customers TABLE`, the table that was scored."
            )
        column = source.table.find(options.by, "--by")
    if source is after:
        if column == after.table.find(options.target, "--target"):
            raise InputError(
                "--by: the outcome cannot define the groups. Choose a column that was known before."
            )
        notes.append(
            f"`{column}` comes from the outcomes, so its groups can be compared only if the campaign did not change it."
        )
    offers = arms.comparisons()
    compared = [
        (group, offer, group.rows & rows)
        for group in groups_of(source, column, arms.main & trial.known, _FEWEST_IN_GROUP, arms.contacted)
        for offer, rows in offers.items()
        if trial.fewest(group.rows & rows) >= _FEWEST_IN_GROUP
    ]
    covered = sum(int((rows & trial.known).sum()) for _, offer, rows in compared if offer is None)
    if left := int((arms.main & trial.known).sum()) - covered:
        notes.append(f"The groups leave out {count(left, 'customer')} with rare values of `{column}`.")
    results = tuple(
        GroupResult(
            group.label,
            offer,
            group.condition + ("" if offer is None else f" and the offer is `{offer}`"),
            trial.measure(rows, len(compared)),
        )
        for group, offer, rows in compared
    )
    for result, (group, _, _) in zip(results, compared, strict=True):
        harmed |= group.rows & (result.campaign.result == "harmed")
    return column, results, harmed


def _harmed(trial: _Trial, columns: list[Subgroups], named: Mask) -> Iterator[HarmedGroup]:
    """The groups that the search finds outside the rows already `named`, where the exact test agrees."""
    offers = {name: rows & trial.known for name, rows in trial.arms.comparisons().items()}
    for offer, group in harmed_groups(columns, trial.y, trial.arms.contacted, offers, named):
        campaign = trial.measure(group.members & trial.arms.comparisons()[offer], group.comparisons)
        if campaign.result == "harmed":
            yield HarmedGroup(group.description, group.columns, offer, campaign)


def _label(happened: Table, options: ReadoutOptions) -> Label:
    """Encode the outcome column as 0 and 1. Raises InputError if the positive class would have to be guessed."""
    if options.positive is not None:
        label = apply_label(happened, options.target, options.positive)
        if label.y[label.known].all():
            raise InputError(
                f"Every outcome in `{options.target}` is `{label.positive}`. A customer who is missing or blank is "
                "not taken to have stayed, so list those who stayed too."
            )
        return label
    label = encode_label(happened, options.target, None)
    if label.guessed:
        # In a high-risk list churn need not be the rarer class, and a wrong guess would reverse the verdict.
        raise InputError(
            f"Say which of `{label.positive}` and `{label.negative}` is churn, with `--positive`."
        )
    return label


def _prices(
    listed: Table, arms: Arms, outcomes: Joined, customers: Joined | None, options: ReadoutOptions
) -> Prices | None:
    """Each listed customer's costs, or None if there are none.

    A flag overrides the cost that `score` wrote into the list, and may use number columns of the other tables.
    """
    own_costs = {fold_name(name): cost for name, cost in parse_offers(options.offer).items()}
    if unknown := own_costs.keys() - map(fold_name, arms.names):
        raise InputError(f"--offer: the list has no offer `{min(unknown)}`. It has {named(arms.names)}.")
    by_offer = [own_costs.get(fold_name(name)) for name in arms.names]
    written = {name: name for name in _COST_COLUMNS if name in listed.types}
    uptake = (
        listed.frame["uptake"][0] if "uptake" in listed.types and options.uptake is None else options.uptake
    )
    asked = CostOptions(
        value=options.value or written.get("value"),
        offer_cost=options.offer_cost or written.get("offer_cost") or ("0" if all(by_offer) else None),
        incentive=options.incentive or written.get("incentive"),
        uptake=uptake,
    )
    if asked.value is None and any(by_offer):
        raise InputError("--offer: a cost needs `--value` too: what losing one customer costs.")
    asked.require_complete_costs()
    extra = {
        name: source.cells(name)
        for source in (outcomes, customers or outcomes)
        for name, kind in source.table.types.items()
        if kind == "number" and name not in listed.types
    }
    frame = listed.frame.hstack(list(extra.values()))
    both = replace(listed, frame=frame, types={**listed.types, **dict.fromkeys(extra, "number")})
    everyone = np.arange(len(both))
    if (costs := learn_costs(asked, both, everyone)) is None:
        return None
    prices = prices_of(costs, both)[0]
    for number, text in enumerate(by_offer):
        if text is not None:
            cost = amounts_of(learn_amount(text, both, everyone, "--offer"), both, "--offer")[0]
            prices = replace(prices, offer=np.where(arms.offer == number, cost, prices.offer))
    return prices
