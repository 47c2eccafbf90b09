"""Draw whole customers from a table's keys, with known chances, so that each row can be weighted back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from trueup.checks.whole_table import Draw, Key
from trueup.commands.audit.large.counting import count_values
from trueup.commands.audit.large.keys import customer_key
from trueup.warehouse.engine import Engine


@dataclass(frozen=True)
class SamplingThresholds:
    """What decides which rows are drawn together, and how much more often the rarer class is drawn."""

    # A customer with more than this share of the sample's rows is drawn row by row, or a few would fill the sample.
    largest_customer: float = 0.005
    # An identifier names customers with several rows if at least this share of its rows repeat a value.
    repeated: float = 0.02
    # Customers with a row of the rarer class are drawn more often until that class has this share of the sample,
    rare_rows: float = 0.1
    # or until their rows have this share of it.
    rare_customers: float = 0.5
    # With fewer rows of the rarer class than this, keeping that class matters more than keeping customers whole.
    fewest_rare_rows: int = 2_000


THRESHOLDS = SamplingThresholds()


def repeating(database: Engine, candidates: Sequence[Key], size: int) -> list[int]:
    """The places of the candidates whose values repeat, and are many enough for a sample of `size` rows."""
    counts = (count_values(database, customer_key(place)) for place in range(len(candidates)))
    return [
        place
        for place, (values, rows) in enumerate(counts)
        if values < (1 - THRESHOLDS.repeated) * rows and rows <= values * THRESHOLDS.largest_customer * size
    ]


def chances(size: int, rows: int, rare_rows: int, their_rows: int) -> tuple[float, float]:
    """The chances of a customer with a row of the rarer class, and of any other, for a sample of `size` rows.

    Of the table's `rows`, `rare_rows` are of that class, and `their_rows` belong to customers who have one.
    """
    even = min(size / rows, 1.0)
    wanted = min(
        THRESHOLDS.rare_rows * size / max(rare_rows, 1),
        THRESHOLDS.rare_customers * size / max(their_rows, 1),
        1.0,
    )
    return (even, even) if wanted <= even else (wanted, (size - wanted * their_rows) / (rows - their_rows))


def draw_sample(
    database: Engine,
    candidates: Sequence[Key],
    places: Sequence[int],
    groups: Collection[Key],
    class_sizes: tuple[int, int],
    certain: Sequence[int],
    size: int,
    seed: int,
    *,
    split_by_customer: bool,
) -> Draw:
    """Draw about `size` rows. Those of a customer come together, as do equal rows that have no customer.

    The customer's column is the candidate at the first of the `places`. The `groups` are the candidates that behave
    like a group's key. The rows at the positions `certain` are always drawn, each by itself. For the rest a hash
    decides.

    Unless the table is `split_by_customer`, a row's chance must not depend on the label of another row. The weight of
    a customer's training rows would then tell the model whether that customer leaves in a test row. So either all
    customers have one chance, or rows are drawn by their own label, and only with their exact copies.
    """
    rare, rows = int(class_sizes[1] <= class_sizes[0]), sum(class_sizes)
    even, key = min(size / rows, 1.0), customer_key(places[0]) if places else "NULL::UBIGINT"
    is_scarce = chances(size, rows, class_sizes[rare], class_sizes[rare])[0] > even
    by_label = (
        is_scarce
        and not split_by_customer
        and (not places or even * class_sizes[rare] < THRESHOLDS.fewest_rare_rows)
    )
    unit = "hash(xor(features, hash(y)))" if by_label else f"coalesce({key}, features)"
    # Equal rows that are so many that some are drawn in any case are drawn row by row. Otherwise the sample of a table
    # with few different rows would lack most of them.
    most = THRESHOLDS.largest_customer * size
    is_split = f"n > CASE WHEN is_customer THEN {most} ELSE {min(most, max(1 / even, 2))} END"
    favours_rare = is_scarce and (by_label or split_by_customer)
    database.run(
        f"""CREATE TABLE units AS SELECT *, {is_split} AS is_split FROM (
            SELECT {unit} AS unit, count(*) AS n, count(nullif(y, {1 - rare})) AS rare,
                bool_or({key} NOTNULL AND NOT {by_label}) AS is_customer
            FROM keys GROUP BY ALL)
        WHERE is_split OR unit / pow(2, 64) <= {even!r} OR (rare > 0 AND {favours_rare})"""
    )
    their_rows, split_rows = database.row(
        """SELECT coalesce(sum(CASE WHEN is_split THEN rare WHEN rare > 0 THEN n END), 0),
        coalesce(sum(n) FILTER (is_split AND is_customer), 0) FROM units"""
    )
    rare_chance, other_chance = (
        chances(size, rows, class_sizes[rare], their_rows) if favours_rare else (even, even)
    )

    def chance(is_rare: str) -> str:
        return f"(CASE WHEN {is_rare} THEN {rare_chance!r} ELSE {other_chance!r} END)::DOUBLE"

    columns = f"position, features, {key} AS customer"
    is_certain = f"position IN ({', '.join(map(str, [-1, *certain]))})"
    keys = database.frame(
        f"""SELECT {columns}, CASE WHEN is_split THEN {chance(f"y = {rare}")} ELSE unit_chance END AS chance
        FROM keys JOIN (
            SELECT unit, is_split, {chance("rare > 0")} AS unit_chance FROM units
            WHERE is_split OR unit / pow(2, 64) <= unit_chance) ON {unit} = unit
        WHERE NOT is_split OR hash(xor(hash(position), hash({seed}))) / pow(2, 64) <= chance"""
    )
    if certain:
        always = database.frame(f"SELECT {columns}, 1::DOUBLE AS chance FROM keys WHERE {is_certain}")
        keys = pl.concat([keys.filter(~pl.col("position").is_in(list(certain))), always])
    others = [candidates[place] for place in places]
    customer = None if by_label or not others else others.pop(0)
    scattered = tuple(dict.fromkeys(each.column for each in others if each.pattern is None))
    scattered_groups = tuple(each for each in others if each in groups)
    return Draw(
        keys.sort("position"), customer, scattered, scattered_groups, split_rows, rare_chance, other_chance
    )
