"""Reading a file, a folder, a database query or a frame into a typed Table.

`source` chooses the reader, and every reader returns `Raw` cells. `layout` removes the rows and columns that are
not data, and `columns` types the rest. So one table gives the same result in every format.
"""

from collections.abc import Mapping, Sequence

from trueup.data.reading.batches import read_whole
from trueup.data.table import Table
from trueup.options.shared import ReadOptions
from trueup.results.common import ColumnType

__all__ = ["read_table"]

_DEFAULTS = ReadOptions()


def read_table(
    source: object,
    options: ReadOptions = _DEFAULTS,
    *,
    types: Mapping[str, ColumnType] | None = None,
    wanted: Sequence[str] = (),
) -> Table:
    """Read and type a path, a glob pattern, a database URL, or a polars or pandas frame.

    `types` forces the type of the columns that it names, where the table has them. `wanted` are names that
    the caller will ask for, which help to find the sheet and the header.
    A Table is returned as it is.
    """
    if isinstance(source, Table):
        return source
    return read_whole(source, options, types or {}, wanted)
