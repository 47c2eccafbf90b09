import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from contextlib import closing
from datetime import datetime
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

import duckdb
import pytest

from tests.data.reading_support import HEADER, VALUES, assert_is_the_sample, values
from tests.support import unavailable
from trueup.data.reading import database, read_table
from trueup.errors import InputError
from trueup.options.shared import ReadOptions

PASSWORD = "s3cret/w@rd"
CREATE = """CREATE TABLE customers (id integer, name text, plan text, joined date, fee double precision,
    total numeric(12, 2), zip text, active boolean, churn text)"""
ROWS = [(*row[:3], row[3].date().isoformat(), *row[4:]) for row in zip(*VALUES.values(), strict=True)]


def query(source, text="SELECT * FROM customers ORDER BY id"):
    return read_table(source, ReadOptions(query=text))


def refusal(source, text="SELECT 1"):
    """The message, with every exception that a traceback would show behind it."""
    with pytest.raises(InputError) as caught:
        query(source, text)
    return "".join(traceback.format_exception(caught.type, caught.value, None))


@pytest.fixture
def sqlite(tmp_path):
    path = tmp_path / "crm #1.db"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(CREATE)
        connection.executemany(f"INSERT INTO customers VALUES ({','.join('?' * len(HEADER))})", ROWS)
    return path


def server_programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        unavailable("PostgreSQL is not installed")
    return found[-1].resolve().parent


@pytest.fixture(scope="module")
def postgres():
    """The host and port of a throwaway server on loopback, with the sample in it."""
    programs = server_programs()
    import psycopg

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # PostgreSQL refuses to run as root.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL, timeout=120)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, user)
        run(
            "initdb",
            "-U",
            "ann",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        with Path(folder, "data", "postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses='127.0.0.1'\nport={port}\nunix_socket_directories=''\nfsync=off\n"
            )
        run("pg_ctl", "-l", "log", "-w", "start")
        try:
            login = {"host": "127.0.0.1", "port": port, "user": "ann", "password": PASSWORD}
            with psycopg.connect(dbname="postgres", **login) as connection:
                connection.execute(CREATE + "; CREATE SEQUENCE tickets")
                marks = ",".join(["%s"] * len(HEADER))
                connection.cursor().executemany(f"INSERT INTO customers VALUES ({marks})", ROWS)
            yield f"127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")


def url(server, password=PASSWORD):
    return f"postgresql://ann:{quote(password, safe='')}@{server}/postgres"


def test_sqlite_by_url_or_by_path(sqlite):
    by_url, by_path = query(f"sqlite:///{sqlite}"), query(sqlite)
    assert_is_the_sample(by_url)
    assert (by_url.origin.name, by_path.origin.name) == ("sqlite:///crm #1.db", "crm #1.db")
    assert by_url.origin.sha256 == by_path.origin.sha256 != query(sqlite, "SELECT 1 AS a").origin.sha256
    assert len(query(sqlite, "-- a remark\nSELECT id, ':x' AS b FROM customers WHERE plan LIKE 'B%';")) == 3


def test_sqlite_is_never_written_or_created(sqlite):
    before = sqlite.read_bytes()
    assert "reads rows" in refusal(sqlite, "DELETE FROM customers")
    assert "readonly" in refusal(sqlite, "WITH t AS (SELECT 1) DELETE FROM customers")
    assert "no SQLite file" in refusal(f"sqlite:///{sqlite.parent / 'absent.db'}")
    assert list(sqlite.parent.iterdir()) == [sqlite]
    assert sqlite.read_bytes() == before


def test_an_sqlite_file_on_a_windows_share_gets_an_address_that_sqlite_takes(sqlite):
    uri = database._read_only_uri
    assert uri(PureWindowsPath(r"\\server\share\crm #1.db")) == "file:////server/share/crm%20%231.db?mode=ro"
    assert uri(PureWindowsPath(r"C:\data\crm.db")) == "file:///C:/data/crm.db?mode=ro"
    if os.name == "posix":
        # Here `//tmp/x` is `/tmp/x`, so a path in the form of a share's can really be opened.
        with closing(sqlite3.connect(uri(PureWindowsPath(f"/{sqlite}")), uri=True)) as connection:
            assert connection.execute("SELECT count(*) FROM customers").fetchone() == (6,)


def test_a_duckdb_file_is_named_as_one(tmp_path):
    duckdb.connect(path := tmp_path / "crm.db").close()
    with pytest.raises(InputError, match=r"crm\.db is a DuckDB file"):
        query(str(path), "SELECT 1")


def test_faults_of_a_query_are_named(sqlite, monkeypatch):
    assert "--query" in refusal(sqlite, None)
    assert "--query" in refusal(f"sqlite:///{sqlite}", None)
    assert "no such table: clients" in refusal(sqlite, "SELECT * FROM clients")
    assert "no rows" in refusal(sqlite, "SELECT * FROM customers WHERE 0")
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    assert "`db` extra" in refusal(sqlite)


def test_postgresql_gives_the_same_table(postgres):
    by_parameter = f"postgres://ann@{postgres}/postgres?password={quote(PASSWORD, safe='')}"
    for address in (url(postgres), by_parameter):
        table = query(address)
        assert_is_the_sample(table)
        assert table.origin.name == f"postgresql://{postgres}/postgres"
    text = """SELECT 9007199254740993::numeric AS n, '2024-01-01 02:00+02'::timestamptz AS t, '5%s :x' AS p,
        '{"a": 1}'::jsonb AS j, 'NaN'::numeric AS b;"""
    expected = {"n": ["9007199254740993"], "t": [datetime(2024, 1, 1)], "p": ["5%s :x"], "j": ['{"a": 1}']}
    assert values(query(url(postgres), text)) == {**expected, "b": [None]}


def test_a_postgresql_date_that_python_cannot_hold_is_a_blank(postgres):
    text = """SELECT day::date AS d, day::timestamp AS t, (day::timestamp AT TIME ZONE 'UTC') AS z,
        repeat('9', 5000)::numeric AS n, ARRAY[day::date] AS a
        FROM unnest(ARRAY['2024-01-31', 'infinity', '-infinity', '10000-01-01', '0044-03-15 BC']) AS day"""
    table = query(url(postgres), text)
    assert [values(table)[name] for name in "dtz"] == [[datetime(2024, 1, 31), *[None] * 4]] * 3
    assert values(table)["a"][:2] == ['["2024-01-31"]', '["infinity"]']
    assert table.origin.notes[0].startswith("In `d`, `t` and `z`, `infinity` and dates outside")


def test_postgresql_is_never_written(postgres):
    assert "read-only" in refusal(url(postgres), "SELECT nextval('tickets')")
    refusal(url(postgres), "WITH gone AS (DELETE FROM customers RETURNING id) SELECT * FROM gone")
    refusal(url(postgres), "SELECT 1; COMMIT; DELETE FROM customers; COMMIT")
    assert len(query(url(postgres))) == 6


def test_no_message_has_the_password(postgres):
    assert "authentication failed" in refusal(url(postgres, "s3cret-wrong"))
    for address in (
        url(postgres, "s3cret-wrong"),
        f"postgresql://ann:x@s3cret@{postgres}/postgres",
        "postgresql://ann:s3cret/postgres",
        f"postgresql+absent://ann:s3cret@{postgres}/postgres",
        f"jdbc:postgresql://{postgres}/postgres?password=s3cret",
        "host=127.0.0.1 password=s3cret",
        Path(url(postgres)),
        f"https://ann:s3cret@{postgres}/table.csv",
    ):
        assert "s3cret" not in refusal(address) + refusal(address, None)
