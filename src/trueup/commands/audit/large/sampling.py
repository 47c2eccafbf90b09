"""Draw whole customers from a table's keys, with known chances, so that each row can be weighted back."""

from collections.abc import Sequence
from dataclasses import dataclass

from trueup.checks.whole_table import Draw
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


def find_customer(database: Engine, candidates: Sequence[str], size: int) -> int | None:
    """The place of the first candidate whose values repeat, and are many enough for a sample of `size` rows."""
    for place in range(len(candidates)):
        values, rows = count_values(database, customer_key(place))
        if values < (1 - THRESHOLDS.repeated) * rows and rows <= values * THRESHOLDS.largest_customer * size:
            return place
    return None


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
    candidates: Sequence[str],
    place: int | None,
    class_sizes: tuple[int, int],
    certain: Sequence[int],
    size: int,
    seed: int,
    *,
    split_by_customer: bool,
) -> Draw:
    """Draw about `size` rows. Those of a customer come together, as do equal rows that have no customer.

    The customer's column is the candidate at `place`. The rows at the positions `certain` are always drawn. For the
    rest a hash decides.

    Unless the table is `split_by_customer`, a row's chance must not depend on the label of another row. The weight of
    a customer's training rows would then tell the model whether that customer leaves in a test row. So either all
    customers have one chance, or rows are drawn one by one, each by its own label.
    """
    unit = "features" if place is None else f"coalesce({customer_key(place)}, features)"
    rare, rows = int(class_sizes[1] <= class_sizes[0]), sum(class_sizes)
    even, of_row = min(size / rows, 1.0), f"hash(xor(hash(position), hash({seed})))"
    by_row = (
        not split_by_customer
        and chances(size, rows, class_sizes[rare], class_sizes[rare])[0] > even
        and (place is None or even * class_sizes[rare] < THRESHOLDS.fewest_rare_rows)
    )
    unit = of_row if by_row else unit
    is_certain = f"position IN ({', '.join(map(str, [-1, *certain]))})"
    units = f"""(SELECT {unit} AS unit, count(*) AS n, count(*) FILTER (y = {rare}) AS rare,
        bool_or({is_certain}) AS has_certain, count(*) > {THRESHOLDS.largest_customer * size} AS is_split
        FROM keys GROUP BY ALL)"""
    their_rows, split_rows = database.row(
        f"""SELECT sum(CASE WHEN is_split THEN rare WHEN rare > 0 THEN n ELSE 0 END), sum(n * is_split::INT)
        FROM {units}"""
    )
    rare_chance = other_chance = even
    if by_row or split_by_customer:
        rare_chance, other_chance = chances(size, rows, class_sizes[rare], their_rows)

    def chance(is_sure: str, is_rare: str) -> str:
        return f"(CASE WHEN {is_sure} THEN 1 WHEN {is_rare} THEN {rare_chance!r} ELSE {other_chance!r} END)::DOUBLE"

    database.run(
        f"""CREATE TABLE drawn AS SELECT unit, is_split, {chance("has_certain", "rare > 0")} AS unit_chance
        FROM {units} WHERE is_split OR unit / pow(2, 64) <= unit_chance"""
    )
    keys = database.frame(
        f"""SELECT position, features, {"NULL::UBIGINT" if place is None else customer_key(place)} AS customer,
            CASE WHEN is_split THEN {chance(is_certain, f"y = {rare}")} ELSE unit_chance END AS chance
        FROM keys JOIN drawn ON {unit} = unit
        WHERE NOT is_split OR {of_row} / pow(2, 64) <= chance"""
    )
    customer = None if place is None or by_row else candidates[place]
    return Draw(
        keys.sort("position"), customer, 0 if customer is None else split_rows, rare_chance, other_chance
    )
