import contextlib
import io
import runpy
import warnings
from importlib import import_module
from pathlib import Path
from typing import ClassVar

import pytest
from threadpoolctl import ThreadpoolController

import trueup
from tests.trace.programs import PRELUDE, write_customers
from trueup.commands.leak_probe import probe_table


@pytest.fixture(scope="session")
def customers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("customers")
    write_customers(folder)
    return folder


class Runner:
    """Runs programs in this process, since a child would spend most of its time importing."""

    _twins: ClassVar[dict] = {}

    def __init__(self):
        self.printed = ""

    def alone(self, text):
        """The program's variables. What it printed is kept in `printed`."""
        Path("program.py").write_text(text, encoding="utf-8")
        with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            variables = runpy.run_path("program.py")
        self.printed = printed.getvalue()
        return variables

    def traced(self, text, **options):
        with trueup.trace(**options) as trace:
            self.alone(text)
        return trace.report

    def twin(self, text):
        """The report on a sound program of the corpus. Many leaky programs and several tests share one twin."""
        if text not in self._twins:
            self._twins[text] = self.traced(text)
        return self._twins[text]

    def body(self, text, **options):
        """Trace some lines that follow the corpus's prelude."""
        return self.traced(PRELUDE + text, **options)


_probed = {}


def _probe_once(frame, y, seed):
    """The search for leaking columns depends on its arguments alone, and most programs feed it the same table."""
    key = tuple(frame.schema.items()), frame.hash_rows().to_numpy().tobytes(), y.tobytes(), seed
    if key not in _probed:
        _probed[key] = probe_table(frame, y, seed)
    return _probed[key]


@pytest.fixture(scope="session")
def thread_pools():
    """The thread pools of the numeric libraries. Only those that are loaded by now can be found."""
    import_module("sklearn.linear_model")
    return ThreadpoolController()


@pytest.fixture
def run(customers, thread_pools, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr("trueup.commands.trace.leaks.probe_table", _probe_once)
    for table in customers.iterdir():
        (tmp_path / table.name).write_bytes(table.read_bytes())
    monkeypatch.chdir(tmp_path)
    # On tables this small, threads only wait for each other, and for long if other tests have the cores.
    with thread_pools.limit(limits=1):
        yield Runner()


@pytest.fixture
def no_corrected_code(monkeypatch):
    """For a test that does not read the report's corrected code. Running that code takes a third of replay's time."""
    monkeypatch.setattr("trueup.tracing.replay.schedule.verified_code", lambda *_: None)
