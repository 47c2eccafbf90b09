"""The page that a second process draws."""

import subprocess
import sys

import psutil
import pytest

import trueup
from tests.tables import COSTS, audit, customers
from trueup.render.page_process import page_process

# The command line, which ends by saying whether it had to draw the page itself.
COMMAND = """
import atexit, runpy, sys
atexit.register(lambda: print("matplotlib" in sys.modules))
runpy.run_module("trueup", run_name="__main__")
"""


def test_the_command_gets_the_same_page_without_loading_matplotlib(tmp_path):
    table = customers(300).rename({"plan": "Größe <b>"})
    table.with_columns(twice=2 * table["fee"]).write_csv(tmp_path / "t.csv")
    (tmp_path / "sitecustomize.py").write_text("open('ran', 'w')")
    flags = ["--target", "churn", "--data-only", "--out", "out"]
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, "audit", "t.csv", *flags],
        cwd=tmp_path,
        capture_output=True,
        check=True,
    )
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert done.stdout.split()[-1] == b"False"
    assert not (tmp_path / "ran").exists()
    assert "<svg viewBox" in page
    assert page == trueup.Report.load(tmp_path / "out").to_html()


def test_a_page_of_many_charts_is_the_one_that_this_process_draws(monkeypatch):
    report = audit(customers(400), model="logistic", **COSTS)
    expected = report.to_html()
    monkeypatch.delattr("trueup.render.audit.page.audit_page")
    with page_process() as draw:
        assert draw(report._shown) == expected
    assert expected.count("<svg viewBox") > 8


@pytest.mark.parametrize("fault", ["cannot start", "ends early", "prints"])
def test_the_page_is_drawn_here_if_the_process_fails(fault, monkeypatch, tmp_path):
    report, before = audit(customers(200), data_only=True), set(psutil.Process().children())
    if fault == "cannot start":
        monkeypatch.setattr(sys, "executable", "no such program")
    if fault == "prints":
        (tmp_path / "sitecustomize.py").write_text("print('Welcome', flush=True)")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with page_process() as draw:
        for child in set(psutil.Process().children()) - before if fault == "ends early" else ():
            child.kill()
        assert draw(report._shown) == report.to_html()


def test_the_process_ends_with_an_audit_that_fails():
    before = set(psutil.Process().children())
    with pytest.raises(trueup.InputError), page_process():
        (child,) = set(psutil.Process().children()) - before
        audit(customers(200), target="absent")
    assert not child.is_running()
