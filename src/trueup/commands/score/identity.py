"""Who the rows are: the columns that name a customer, and each customer's one row."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.checks.scoring.facts import Repeats
from trueup.data.names import named_as_customer, named_as_id
from trueup.data.periods import times_of
from trueup.data.split_table import SplitTable
from trueup.data.table import Table
from trueup.errors import InputError
from trueup.results.policy import Policy
from trueup.stats.arrays import Index, Mask
from trueup.text import count


def identifiers_in(table: Table, policy: Policy) -> tuple[str, ...]:
    """The table's columns that name a customer. If it lacks the audited key, one with a name of that kind is used."""
    found = tuple(dict.fromkeys(own for name in policy.identifiers if (own := table.find_optional(name))))
    if not policy.identifiers or (
        found and (policy.customer is None or table.find_optional(policy.customer))
    ):
        return found
    known = {*found, *(table.find_optional(column.name) for column in policy.columns)}
    return (*(name for name in table.types if named_as_customer(name) and name not in known), *found)


def customer_keys_in(table: Table, policy: Policy) -> tuple[str, ...]:
    """The columns that may tell the customers apart: the identifiers, or else those named like a customer's key."""
    used = {table.find_optional(column.name) for column in policy.columns}
    return identifiers_in(table, policy) or tuple(
        name for name in table.types if named_as_customer(name) and name not in used
    )


def _keys(table: Table, column: str) -> pl.Series:
    """The cells as they were written, so that `ab` and `AB`, or `1.5` and `1.50`, are two customers."""
    cells = table.original[column]
    return cells.str.strip_chars().replace("", None) if cells.dtype == pl.String else cells


def latest_rows(table: SplitTable, policy: Policy) -> SplitTable:
    """Keep the latest row of each of the policy's customers. Raises InputError if one has no single latest row."""
    head = table.head
    customer, time = head.find_optional(policy.customer), head.find_optional(policy.time)
    renamed = customer is None and policy.customer is not None and time is not None
    if renamed:
        # The key has another name here. Without it, a customer would be judged by their riskiest old period.
        customer = _customer_column(
            table, policy, tuple(filter(named_as_customer, identifiers_in(head, policy)))
        )
    if customer is None or (numbers := _numbers_if_repeated(table, customer)) is None:
        return table
    if time is not None:
        latest = _is_latest(table, numbers, time)
        table, numbers = table.keep(latest, f"not the customer's latest `{time}`"), numbers[latest]
    repeated = _rows_of_each(numbers) > 1
    # Under another name the key may be a wider one, such as an account's. `find_repeats` then reports what is left.
    if repeated.any() and not renamed:
        when, advice = f" at their latest `{time}`", ""
        if time is None:
            remedy = f"add the column `{policy.time}`" if policy.time else "audit with `--time COL`"
            when, advice = "", f", or {remedy} so that the latest is kept"
        examples = (_keys(part, customer).filter(repeated[numbers[rows]]) for rows, part in table.placed())
        raise InputError(
            f"{count(int(repeated.sum()), 'customer is', 'customers are')} repeated in `{customer}`{when}, such as "
            f"`{next(filter(len, examples))[0]}`, and would be contacted twice. Keep one row for each{advice}."
        )
    return table


def may_have_older_rows(head: Table, policy: Policy) -> bool:
    """Whether `latest_rows` could leave out a row of a table with these columns."""
    return policy.customer is not None and head.find_optional(policy.time) is not None


def _is_latest(table: SplitTable, numbers: Index, time: str) -> Mask:
    latest, is_latest = np.full(int(numbers.max()) + 1, -np.inf), numbers == 0
    for rows, part in table.placed():
        np.fmax.at(latest, numbers[rows], times_of(part, time))
    for rows, part in table.placed():
        own = times_of(part, time)
        is_latest[rows] |= np.where(np.isnan(own), -np.inf, own) == latest[numbers[rows]]
    return np.asarray(is_latest)


def _numbers_if_repeated(table: SplitTable, column: str) -> Index | None:
    """Each row's customer as a number from 1, or 0 for a blank. None if no customer has two rows."""

    def hashes(part: Table) -> NDArray[np.uint64]:
        keys = _keys(part, column)
        own = keys.hash().to_numpy()
        return (
            np.where(keys.is_null().to_numpy(), part.position.astype(np.uint64), own)
            if keys.has_nulls()
            else own
        )

    if column in table.distinct:
        return None
    # Most tables have no repeats, and distinct hashes prove that much faster than a comparison of the keys.
    hashed = table.column(hashes)
    hashed.sort()
    if (hashed[1:] != hashed[:-1]).all():
        table.distinct.add(column)
        return None
    del hashed
    numbers = table.workspace.numbered(_keys(part, column) for part in table.parts)
    return numbers if np.count_nonzero(numbers) > numbers.max() else None


def _rows_of_each(numbers: Index) -> Index:
    """The rows of each customer, by their number. Blanks are not counted."""
    rows = np.zeros(int(numbers.max()) + 1, np.min_scalar_type(len(numbers)))
    np.add.at(rows, numbers, rows.dtype.type(1))
    rows[0] = 0
    return rows


def unnamed_rows(part: Table, identifiers: tuple[str, ...]) -> Mask:
    """The rows that are blank in every identifier. There are none if the list has row numbers instead."""
    blank = [_keys(part, name).is_null().to_numpy() for name in identifiers]
    return np.asarray(np.all(blank, axis=0)) if blank else np.zeros(len(part), dtype=bool)


def find_repeats(table: SplitTable, policy: Policy) -> tuple[Repeats | None, Index | None]:
    """Count the customers who still have several rows. If there are any, also give a number for each row's customer."""
    column = _customer_column(table, policy, customer_keys_in(table.head, policy))
    if column is None:
        return None, None
    if (numbers := _numbers_if_repeated(table, column)) is None:
        return Repeats(column, 0, 0), None
    customers, named = int(numbers.max()), int(np.count_nonzero(numbers))
    repeats = Repeats(column, int(np.count_nonzero(_rows_of_each(numbers) > 1)), named - customers)
    numbers = np.require(numbers, requirements="W")
    numbers[numbers == 0] = np.arange(
        customers + 1, customers + 1 + len(numbers) - named, dtype=numbers.dtype
    )
    return repeats, numbers


def _customer_column(table: SplitTable, policy: Policy, identifiers: tuple[str, ...]) -> str | None:
    """The identifier that is named like a customer's key, or else the audited key, or else a mostly distinct one."""
    audited = table.head.find_optional(policy.customer)
    candidates = [name for name in identifiers if named_as_customer(name)]
    if audited is not None and candidates in ([], [audited]):
        return audited
    if len(candidates) == 1:
        return candidates[0]
    distinct = {name: _distinct(table, name) for name in candidates or identifiers}
    candidates = candidates or [name for name in identifiers if 2 * distinct[name] > len(table)]
    return max(candidates, key=lambda name: (named_as_id(name), distinct[name]), default=None)


def _distinct(table: SplitTable, column: str) -> int:
    """The number of different keys, of which a blank is one."""
    blanks = sum(_keys(part, column).null_count() for part in table.parts)
    numbers = _numbers_if_repeated(table, column)
    return (len(table) - blanks if numbers is None else int(numbers.max())) + (blanks > 0)
