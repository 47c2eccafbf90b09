"""Reads a campaign's table: the outcome, the arms, the costs and the customers. Refuses what cannot be analysed."""

from collections.abc import Mapping, Sequence

import numpy as np

from trueup.checks.uplift.facts import UpliftInput
from trueup.data.arms import matching_arm, read_arms
from trueup.data.dataset import FEWEST_OF_A_CLASS, Dataset, find_roles, open_dataset
from trueup.data.expression import parse_expression
from trueup.data.features import Features, feature_of
from trueup.data.names import name_words, named_as_customer, named_as_id, named_as_key, named_as_personal
from trueup.data.reading import read_table
from trueup.data.roles import left_out_columns
from trueup.data.table import Table
from trueup.decision.prices import learn_amount
from trueup.errors import InputError
from trueup.options.uplift import ARM_PROBABILITY, UpliftOptions
from trueup.results.audit import Role
from trueup.results.uplift_policy import Offer
from trueup.stats.arrays import Floats, Index
from trueup.stats.uplift import Trial
from trueup.text import count, flag, named, suggestion


def open_input(source: object, options: UpliftOptions) -> UpliftInput:
    """Open a file, a database query or a frame for `uplift` with these options."""
    table = read_table(source, options, wanted=[options.target, options.arm])
    roles = find_roles(table, [(options.target, "target"), *((name, "dropped") for name in options.drop)])
    arm, probability = _design_columns(table, roles, options)
    arms = read_arms(table, arm, options.control)
    costs = _cost_texts(options.offer_cost, arms.names)
    amounts = [("--value", options.value), *(("--offer-cost", text) for text in costs.values())]
    priced = {
        name: by
        for by, text in amounts
        if text is not None
        for name in parse_expression(text, table, by).columns
    }

    read = table.position
    design: dict[str, Role] = {name: "treated" for name in (arm, probability) if name is not None}
    dataset = open_dataset(
        table.keep(arms.codes >= 0, f"blank `{arm}`"), roles | design, options.positive, amounts=priced
    )
    for name in sorted(priced.keys() & {dataset.target, arm}):
        raise InputError(
            f"{priced[name]}: an amount cannot depend on `{name}`, which is not known before the contact."
        )
    table, codes = dataset.table, arms.codes[np.searchsorted(read, dataset.table.position)]
    _check_sizes(dataset, codes, arms.names)
    kept = frozenset(table.find(name, "--keep") for name in options.keep)
    if clash := sorted(kept & dataset.roles.keys()):
        raise InputError(f"--keep: `{clash[0]}` cannot be a feature, because another option names it.")
    identifiers = _identifiers(dataset)
    customer = _customer(table, identifiers, dataset.roles)
    units = None if customer is None else _customer_numbers(table, customer, codes, arms.names)
    rows = np.arange(len(table))
    return UpliftInput(
        **vars(dataset),
        options=options,
        trial=Trial.of(
            dataset.y, codes, None if probability is None else _probabilities(table, probability), units
        ),
        arm=arm,
        arm_probability=probability,
        arms=arms.names,
        no_outcome=tuple((np.bincount(arms.codes[arms.codes >= 0]) - np.bincount(codes)).tolist()),
        value=None if options.value is None else learn_amount(options.value, table, rows, "--value"),
        offers=tuple(
            Offer(name, learn_amount(costs[name], table, rows, "--offer-cost") if costs else None)
            for name in arms.names[1:]
        ),
        priced=tuple(priced),
        kept=kept,
        identifiers=identifiers,
        customer=customer,
    )


def _design_columns(
    table: Table, roles: Mapping[str, Role], options: UpliftOptions
) -> tuple[str, str | None]:
    """The column of the arm, and that of its probability if there is one. Dropping the default one turns it off."""
    arm = table.find(options.arm, "--arm")
    if options.arm_probability is not None:
        probability: str | None = table.find(options.arm_probability, "--arm-probability")
    elif (probability := table.find_optional(ARM_PROBABILITY)) in roles:
        probability = None
    for name, own_flag in ((arm, "--arm"), (probability, "--arm-probability")):
        if name is not None and roles.get(name) == "target":
            raise InputError(f"`{name}` is given to both --target and {own_flag}.")
    if probability == arm:
        raise InputError(f"`{arm}` is given to both --arm and --arm-probability.")
    return arm, probability


def _cost_texts(given: Sequence[str], arms: Sequence[str]) -> dict[str, str]:
    """Each offer's cost as it was typed, or nothing if no cost was given."""
    texts: dict[str | None, str] = {}
    for each in given:
        arm, text = _split_cost(each, arms)
        if texts.setdefault(arm, text) != text:
            raise InputError(
                f"--offer-cost gives {f'the arm `{arm}`' if arm else 'every arm'} two different costs."
            )
    if texts.pop(arms[0], "0").strip() not in ("0", "0.0"):
        raise InputError(
            f"--offer-cost: `{arms[0]}` is the control, which is not contacted and costs nothing."
        )
    if given and None not in texts and (unpriced := [arm for arm in arms[1:] if arm not in texts]):
        raise InputError(
            f"--offer-cost: {named(unpriced)} {'has' if len(unpriced) == 1 else 'have'} no cost. Add "
            f"{flag('offer-cost', f'{unpriced[0]}=AMOUNT')}, or one cost without an arm for all the others."
        )
    return {arm: texts[arm if arm in texts else None] for arm in arms[1:]} if given else {}


def _split_cost(given: str, arms: Sequence[str]) -> tuple[str | None, str]:
    """The arm and the expression in `[ARM=]EXPR`. An arm's name, or a quoted column's, may itself hold `=`."""
    signs = [place for place, letter in enumerate(given) if letter == "="]
    for place in reversed(signs):
        if (arm := matching_arm(given[:place], arms)) is not None:
            return arm, given[place + 1 :]
    label = given[: signs[0]] if signs else ""
    if not signs or any(label.count(quote) % 2 for quote in '`"') or label.lstrip().startswith("'"):
        return None, given
    raise InputError(
        f"--offer-cost: there is no arm `{label.strip()}`.{suggestion(label, arms[1:])} The table's offers are "
        f"{named(arms[1:], len(arms))}."
    )


def _check_sizes(dataset: Dataset, codes: Index, arms: Sequence[str]) -> None:
    counts = np.bincount(2 * codes + dataset.y, minlength=2 * len(arms)).reshape(-1, 2)
    arm, outcome = divmod(int(counts.argmin()), 2)
    if counts.min() < FEWEST_OF_A_CLASS:
        kind, label = (
            ("events", dataset.label.positive) if outcome else ("non-events", dataset.label.negative)
        )
        raise InputError(
            f"Too few {kind} in the arm `{arms[arm]}`: `{dataset.target}` is `{label}` in {int(counts.min())} of its "
            f"{count(int(counts[arm].sum()), 'row')}, and each arm needs at least {FEWEST_OF_A_CLASS} of either "
            "outcome. Use a larger campaign"
            + (", or remove that arm's rows." if arm and len(arms) > 2 else ".")
        )


def _probabilities(table: Table, column: str) -> Floats:
    if table.types[column] != "number":
        raise InputError(f"--arm-probability: `{column}` must hold numbers between 0 and 1.")
    probability = table.frame[column].to_numpy()
    if wrong := int(np.count_nonzero(~((probability >= 1e-6) & (probability < 1)))):
        raise InputError(
            f"--arm-probability: `{column}` is blank or not between 0 and 1 in {count(wrong, 'row')}. It is each "
            "customer's chance of the arm that they got. Remove the customers who were not randomised."
        )
    return probability


def _identifiers(dataset: Dataset) -> tuple[str, ...]:
    """The columns that name a row, also where the user dropped them by hand."""
    dropped = Features.of(dataset.table, (name for name, role in dataset.roles.items() if role == "dropped"))
    judged = left_out_columns(dataset.features) | left_out_columns(dropped)
    return tuple(name for name in dataset.table.types if name in judged and judged[name].role == "identifier")


def _customer(table: Table, identifiers: Sequence[str], roles: Mapping[str, Role]) -> str | None:
    """The identifier that most likely names the customer.

    One that is not named as a customer's key may be a store's or a name. It counts only if most of its values differ
    and it is not dropped, or if all do.
    """

    def is_certain(name: str) -> bool:
        return named_as_customer(name) and name_words(name) != ["id"]

    def is_likely(name: str) -> bool:
        cells = table.frame[name].drop_nulls()
        share = cells.n_unique() / len(table)
        keyed = named_as_key(name) or (named_as_personal(name) and "name" not in name_words(name)[-1].lower())
        return share == 1 or (keyed and share >= 0.5 and (name not in roles or named_as_customer(name)))

    keys = [name for name in identifiers if is_certain(name) or is_likely(name)]
    return max(
        keys,
        key=lambda name: (
            is_certain(name),
            named_as_personal(name),
            named_as_id(name),
            table.frame[name].n_unique(),
        ),
        default=None,
    )


def _customer_numbers(table: Table, customer: str, arm: Index, arms: Sequence[str]) -> Index | None:
    """A number for each row's customer, or None if none repeats. Raises InputError if one is in two arms."""
    cells = table.frame[customer]
    if cells.drop_nulls().n_unique() == cells.count():
        return None
    column = feature_of(cells, table.types[customer])
    codes, size = column.distinct()
    units = np.where(column.blank, size + np.arange(len(codes)), codes)
    _, first, units = np.unique(units, return_index=True, return_inverse=True)
    if len(clashes := np.flatnonzero(arm != arm[first][units])):
        earlier, later = first[units[clashes[0]]], clashes[0]
        raise InputError(
            f"{count(len(np.unique(units[clashes])), 'customer is', 'customers are')} in two arms. For example, rows "
            f"{table.position[earlier] + 1:,} and {table.position[later] + 1:,} have the same `{customer}`, in "
            f"`{arms[arm[earlier]]}` and in `{arms[arm[later]]}`. Keep one campaign, with one row for each customer."
        )
    return units
