"""Reading the result of a query through SQLAlchemy. Nothing is written, and no password is shown."""

from __future__ import annotations

import os
import re
import sqlite3
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, quote_plus

from trueup.data.reading.cells import tidy_name
from trueup.data.reading.raw import column_of
from trueup.data.reading.spool import Spool
from trueup.errors import InputError, missing_extra
from trueup.text import named

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

_ADDRESS = re.compile(r"\s*[A-Za-z][\w+.:-]+:(?://|[/\\].*@)|(?i:.*\b(?:password|pwd)\s*=)")
_REMOTE_FILE = re.compile(r"\s*(?:https?|ftps?|s3a?|gs|abfss?|hf|file):", re.IGNORECASE)
_READS = re.compile(r"(?:\s|\(|--[^\n]*\n|/\*(?:(?!\*/).)*\*/)*(?:select|with|values|table)\b", re.I | re.S)
_SECRET_KEY = re.compile(r"pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)
_FORM = "A URL's form is postgresql://user:password@host:5432/database, or sqlite:///file.db"
_BATCH = 20_000
_CONNECT_SECONDS = 15


class _OutOfRange:
    """Stands for a date or a duration that Python cannot hold. It is spelt out only inside an array or a range."""

    def __repr__(self) -> str:
        return "infinity"


def is_url(source: str) -> bool:
    """Whether a source is a URL or a connection string.

    Malformed ones count, so that no error shows their password.
    """
    return _ADDRESS.match(source) is not None


def read_query(source: str, query: str | None) -> tuple[str, Spool]:
    """Run a query on a URL or an SQLite file. Return the database's name without credentials, and the rows."""
    if _REMOTE_FILE.match(source):
        raise InputError("trueup fetches no files. Download the table, and give its path.")
    if not is_url(source) and not os.path.isfile(source):  # noqa: PTH113 (Path.is_file raises on a long name)
        # The source is not repeated: it may be a connection string with a password in it.
        raise InputError(f"--query needs an SQLite file that exists, or a database URL. {_FORM}.")
    if not query or not _READS.match(query):
        raise InputError(
            'A database needs a query that reads rows, as in `--query "SELECT * FROM customers"`.'
        )
    try:
        from sqlalchemy import URL
        from sqlalchemy.exc import SQLAlchemyError
    except ImportError:
        raise missing_extra("Reading from a database", "db") from None
    url = _parse(source) if is_url(source) else URL.create("sqlite", database=source)
    name = _public_name(url) if is_url(source) else Path(source).name
    try:
        return name, _fetch(_engine(url), query)
    except InputError:
        raise
    except ImportError as error:
        if url.get_backend_name() == "postgresql" and "+" not in url.drivername:
            raise missing_extra("Reading from PostgreSQL", "db") from None
        raise InputError(f"Reading from {name} needs a driver that is not installed: {error.name}.") from None
    except (SQLAlchemyError, ValueError, TypeError) as error:
        cause = _without_secrets(str(getattr(error, "orig", None) or error), url).strip().partition("\n")[0]
        raise InputError(f"Cannot read from {name}: {cause.rstrip('.')}.") from None


def _parse(address: str) -> URL:
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(address.strip())
    except (ArgumentError, ValueError):
        raise InputError(f"The database URL cannot be read. {_FORM}.") from None
    # With a bare @ in a password, the rest of it would be taken for the host, and shown.
    past_password = address.partition("://")[2].partition(":")[2]
    if url.get_backend_name() != "sqlite" and (
        "@" in f"{url.host}{url.database}" or (url.password and past_password.count("@") > 1)
    ):
        raise InputError(f"The database URL cannot be read. {_FORM}. In a password, write @ as %40.")
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


def _public_name(url: URL) -> str:
    if url.get_backend_name() == "sqlite":
        return f"sqlite:///{_sqlite_path(url).name}"
    port = f":{url.port}" if url.port else ""
    return f"{url.get_backend_name()}://{url.host or ''}{port}/{url.database or ''}"


def _without_secrets(message: str, url: URL) -> str:
    given = [
        value for key, values in url.normalized_query.items() if _SECRET_KEY.search(key) for value in values
    ]
    for secret in filter(None, [url.password, *given]):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            message = message.replace(spelling, "***")
    return message


def _sqlite_path(url: URL) -> Path:
    return Path((url.database or "").removeprefix("file:")).expanduser()


def _read_only_uri(path: PurePath) -> str:
    """Return SQLite's URI for an absolute path.

    `Path.as_uri` makes the server of a Windows share the URI's host, which SQLite refuses. It belongs in the path.
    """
    text = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{'' if text.startswith('/') else '/'}{text}?mode=ro"


def _engine(url: URL) -> Engine:
    from sqlalchemy import NullPool, create_engine, event

    if url.get_backend_name() == "sqlite":
        path = _sqlite_path(url)
        if not path.is_file():
            raise InputError(
                f"There is no SQLite file {path}. A URL has four slashes before an absolute path."
            )
        with suppress(OSError), path.open("rb") as file:
            if file.read(12)[8:] == b"DUCK":
                raise InputError(
                    f"{path.name} is a DuckDB file, and `--query` reads only SQLite files and database URLs. Export "
                    "the rows in DuckDB with `COPY (SELECT ...) TO 'table.parquet'`, and give that file."
                )
        address = _read_only_uri(path.resolve())
        return create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(address, uri=True), poolclass=NullPool
        )
    if url.get_backend_name() != "postgresql":
        return create_engine(url, poolclass=NullPool)
    if url.drivername == "postgresql":
        url = url.set(drivername="postgresql+psycopg")
    if "psycopg" in url.drivername and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(_CONNECT_SECONDS)})
    engine = create_engine(url, poolclass=NullPool, execution_options={"postgresql_readonly": True})
    if url.get_driver_name() == "psycopg":
        event.listen(engine, "connect", _allow_any_date)
    return engine


def _allow_any_date(connection: Any, _: object) -> None:
    """Make psycopg give `_OutOfRange` for `infinity` and for years outside 1 to 9999, where it would fail."""
    from psycopg import DataError, adapters
    from psycopg.adapt import Loader

    class AnyDate(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            usual: Any = adapters.get_loader(oid, self.format)
            self._usual = usual(oid, context)

        def load(self, data: Any) -> object:
            try:
                return _OutOfRange() if data[-8:] == b"infinity" else self._usual.load(data)
            except DataError:
                return _OutOfRange()

    for name in ("date", "timestamp", "timestamptz", "interval"):
        connection.adapters.register_loader(name, AnyDate)


def _fetch(engine: Engine, query: str) -> Spool:
    """Run the query as it was typed, in a transaction that is never committed. Rows are fetched in batches."""
    infinite = set()
    with engine.connect() as connection:
        result = connection.execution_options(no_parameters=True, stream_results=True).exec_driver_sql(query)
        spool = Spool([tidy_name(name) for name in result.keys()])  # noqa: SIM118 (a result is not a dict)
        for rows in result.partitions(_BATCH):
            columns = []
            for name, cells in zip(spool.names, zip(*rows, strict=True), strict=True):
                if _OutOfRange in map(type, cells):
                    cells = tuple(None if isinstance(cell, _OutOfRange) else cell for cell in cells)
                    infinite.add(name)
                columns.append(column_of(cells))
            spool.add(columns)
    if infinite:
        names = named(name for name in spool.names if name in infinite)
        spool.notes.append(f"In {names}, `infinity` and dates outside the years 1 to 9999 became blank.")
    return spool
