"""Options that settle how a table is read."""

from typing import Literal

from trueup.results.common import Record

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal["point", "comma"]


class ReadOptions(Record, frozen=True, kw_only=True):
    """Each is needed only where the input cannot settle it."""

    sheet: str | None = None
    separator: str | None = None
    header: bool | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    query: str | None = None
