"""How the lists of one run are made: the policy, of an audit or of `uplift`, with the flags applied to it."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from trueup.data.expression import parse_expression
from trueup.data.features import Features
from trueup.data.split_table import SplitTable
from trueup.data.table import fold_name
from trueup.decision.prices import amount_from, costs_from
from trueup.decision.uplift_policy import predict_effects
from trueup.errors import InputError
from trueup.options.score import ScoreOptions, parse_offers
from trueup.results.policy import Amount, Costs, Encoding, Identity, LinearModel, Policy, Rule
from trueup.results.uplift_policy import Offer, UpliftPolicy
from trueup.stats.arrays import Floats
from trueup.text import named


@dataclass(frozen=True)
class UpliftModel:
    """A policy of `uplift`, ready to score."""

    policy: UpliftPolicy

    @property
    def encoding(self) -> Encoding:
        return self.policy.encoding

    def raw(self, features: Features) -> Floats:
        """A row for each customer: the risk without a contact, the effect of each of the policy's offers under its
        rule, and the same under the rule `uplift`.
        """
        effects = modelled = predict_effects(self.policy, features)
        if self.policy.rule != "uplift":
            modelled = predict_effects(msgspec.structs.replace(self.policy, rule="uplift"), features)
        return np.column_stack([effects.risk, effects.effect, modelled.effect])


@dataclass(frozen=True)
class Plan:
    """The costs and limits after the flags.

    An audit's policy gives `costs` and `rule`. A policy of `uplift` gives `uplift`, whose value and offers
    are in `value` and `offers`.
    """

    options: ScoreOptions
    capacity: float | None
    budget: float | None
    offers: tuple[Offer, ...]
    value: Amount | None
    costs: Costs | None = None
    rule: Rule | None = None
    uplift: UpliftPolicy | None = None

    @property
    def notes(self) -> list[str]:
        """What the report must say if the flags changed the terms on which `uplift` compared its rules."""
        saved, own = self.uplift, (self.capacity, self.budget, self.value, self.offers)
        if saved is None or own == (saved.capacity, saved.budget, saved.value, saved.offers):
            return []
        return [
            "`uplift` chose this rule for other costs or limits. Run it with these: another rule may be better."
        ]

    @property
    def amounts(self) -> list[tuple[str, str]]:
        """The expression of each amount of money, with its flag."""
        costs = (None, None) if self.costs is None else (self.costs.offer, self.costs.incentive)
        amounts = [
            *zip((self.value, *costs), ("--value", "--offer-cost", "--incentive"), strict=True),
            *((each.cost, "--offer") for each in self.offers),
        ]
        return [(amount.expression, flag) for amount, flag in amounts if amount is not None]


def reading_policy(policy: Policy | UpliftPolicy) -> Policy:
    """What reading the customers and the scoring checks need. For a policy of `uplift`, its model is an empty one."""
    if isinstance(policy, Policy):
        return policy
    shared = ("format", "version", "target", "positive", "identifiers", "customer", "time", "capacity")
    return Policy(
        **{name: getattr(policy, name) for name in (*shared, "audited", "columns", "encoding", "ranges")},
        costs=None,
        rule=None,
        model_name="uplift",
        model=LinearModel((), 0.0, ()),
        calibrator=Identity(),
    )


def require_fitting_flags(policy: Policy | UpliftPolicy, options: ScoreOptions) -> None:
    """Raise InputError if a flag does not suit this policy, or lacks another flag that it needs."""
    offers = parse_offers(options.offer)
    has_value = (policy.costs if isinstance(policy, Policy) else policy.value) or options.value
    if "=" in (options.offer_cost or ""):
        raise InputError(
            "--offer-cost is one cost for every offer. Give the cost of each with `--offer NAME=EXPR`."
        )
    if not has_value and any(offers.values()):
        raise InputError("--offer: a cost needs `--value` too: what losing one customer costs.")
    if not has_value and options.budget is not None:
        raise InputError("--budget needs `--value` and `--offer-cost`, to know what each contact costs.")
    if isinstance(policy, Policy):
        _with_default_cost(options).require_complete_costs(policy.costs)
        if len(offers) > 1 and options.control is None:
            raise InputError("--offer: several offers are given out at random, which needs `--control N`.")
        return
    assumed = {"--save-rate": options.save_rate, "--incentive": options.incentive, "--uptake": options.uptake}
    for flag, given in assumed.items():
        if given is not None:
            raise InputError(
                f"{flag} does not apply to a policy of `uplift`, which has measured the effect of each offer. To "
                "change its costs, pass `--value` or `--offer NAME=EXPR`."
            )
    if unknown := [name for name in offers if fold_name(name) not in map(fold_name, policy.arms)]:
        raise InputError(f"--offer: the policy has no offer `{unknown[0]}`. It has {named(policy.arms)}.")
    if policy.value is None:
        _with_default_cost(options).require_complete_costs()


def _with_default_cost(options: ScoreOptions) -> ScoreOptions:
    """If every offer has a cost of its own, none needs `--offer-cost`."""
    costs = parse_offers(options.offer).values()
    return replace(options, offer_cost="0") if costs and all(costs) else options


def further_amounts(policy: Policy | UpliftPolicy, options: ScoreOptions) -> list[tuple[str, str]]:
    """The expressions, with their flags, that are in neither the cost flags nor an audit's costs."""
    amounts = [(cost, "--offer") for cost in parse_offers(options.offer).values() if cost]
    if isinstance(policy, UpliftPolicy):
        if policy.value is not None and options.value is None:
            amounts.append((policy.value.expression, "--value"))
        for offer, cost in _chosen_offers(policy, options):
            if offer.cost is not None and not cost:
                amounts.append((offer.cost.expression, "--offer"))
    return amounts


def _chosen_offers(policy: UpliftPolicy, options: ScoreOptions) -> list[tuple[Offer, str | None]]:
    """The policy's offers that `--offer` names, or else all, each with any cost that a flag gives it."""
    asked = {fold_name(name): cost for name, cost in parse_offers(options.offer).items()}
    return [
        (offer, asked.get(fold_name(offer.arm)) or options.offer_cost)
        for offer in policy.offers
        if not asked or fold_name(offer.arm) in asked
    ]


def make_plan(policy: Policy | UpliftPolicy, options: ScoreOptions, table: SplitTable) -> Plan:
    """Apply the flags to the policy. The values for blanks in a new cost are learnt from `table`."""

    def learn(text: str, flag: str) -> Amount:
        expression = parse_expression(text, table.head, flag)
        amounts = table.column(expression.evaluate) if expression.columns else expression.evaluate(table.head)
        return amount_from(text, amounts, flag)

    def amount(text: str | None, flag: str, otherwise: Amount | None) -> Amount | None:
        return otherwise if text is None else learn(text, flag)

    capacity = policy.capacity if options.capacity is None else options.capacity
    if isinstance(policy, UpliftPolicy):
        offers = tuple(
            msgspec.structs.replace(offer, cost=amount(cost, "--offer", offer.cost))
            for offer, cost in _chosen_offers(policy, options)
        )
        value = amount(options.value, "--value", policy.value)
        return Plan(options, capacity, options.budget or policy.budget, offers, value, uplift=policy)
    costs = costs_from(options, learn, policy.costs)
    offers = tuple(
        Offer(name, amount(cost, "--offer", None if costs is None else costs.offer))
        for name, cost in parse_offers(options.offer).items()
    )
    rule = None
    if costs is not None:
        # The audit chose its rule for its own costs and limits. With any others, the expected-value rule is used, or
        # the value-only rule if the model was no better than chance.
        rule = Rule("expected-value" if policy.audited.has_lift else "value-only", policy.audited.base_rate)
        same_costs = costs == policy.costs and all(each.cost == costs.offer for each in offers)
        if policy.rule is not None and same_costs and capacity == policy.capacity and options.budget is None:
            rule = policy.rule
    value = None if costs is None else costs.value
    return Plan(options, capacity, options.budget, offers, value, costs, rule)
