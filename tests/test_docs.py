"""The manual's commands and code run, and its links and generated pages are current."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import trueup
from tests.support import full_run_only
from trueup.api.reference import entries, public_objects, reference, sections
from trueup.checks.manual import manual
from trueup.demo import tables
from trueup.demo.warehouse import simulate_business

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = public_objects()
FUNCTIONS = [name for name in trueup.__all__ if inspect.isfunction(getattr(trueup, name))]


def run_page(name, run_cli, replacing=()):
    """Run a page's blocks in order, and give the commands' exit statuses. A TOML block names its file."""
    statuses, variables = [], {}
    for language, block in re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs" / name).read_text(encoding="utf-8"), re.DOTALL
    ):
        for old, new in replacing:
            block = block.replace(old, new)
        if language == "toml":
            Path(block.split()[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(block, variables)
        else:
            statuses += [run_cli(*shlex.split(line)[2:])[0] for line in block.splitlines()]
    return statuses, variables


def test_the_walkthrough_runs_as_it_says(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables.faulty_table(1200).write_csv("synthetic_customers.csv")
    tables.next_month().write_csv("synthetic_next_month.csv")
    statuses, variables = run_page("walkthrough.md", run_cli)
    assert statuses == [1, 0, 1, 0, 0, 0]
    assert trueup.Report.load("audit").conclusion == "passed"
    assert variables["contacts"]["contact"].sum() == 200
    assert len(variables["compared"].models.candidates) == 2


@full_run_only
def test_the_programme_runs_as_it_says(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    business = simulate_business(1500, np.random.default_rng(0))
    business.save(Path())
    business.outcomes().write_csv("synthetic_outcomes.csv")
    smaller = [
        ("synthetic_sample.csv", "synthetic_snapshots.csv"),
        ("--control 7000 --explore 1000", "--control 500 --explore 200"),
    ]
    assert run_page("programme.md", run_cli, smaller)[0] == [0] * 6


def test_the_checks_page_is_current():
    assert (ROOT / "docs" / "checks.md").read_text(encoding="utf-8") == manual(), "run `make docs`"


def test_the_python_reference_is_current():
    assert (ROOT / "docs" / "python.md").read_text(encoding="utf-8") == reference(), "run `make docs`"


def test_the_python_reference_has_every_public_name():
    assert set(trueup.__all__) - PUBLIC.keys() == {"__version__"}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_and_each_of_its_parameters_is_documented(name):
    documented = sections(PUBLIC[name])
    assert documented[""]
    if inspect.isroutine(PUBLIC[name]):
        parameters = [each for each in inspect.signature(PUBLIC[name]).parameters if each != "self"]
        assert list(entries(documented.get("Args", ""))) == parameters


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_its_result_its_errors_and_an_example(name):
    documented = sections(PUBLIC[name])
    assert documented["Returns"]
    assert "InputError" in entries(documented["Raises"])
    assert f"trueup.{name}(" in documented["Example"]


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in (inspect.getdoc(PUBLIC[name]) or "")])
def test_a_docstrings_example_runs_as_it_says(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, None)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    targets = [(page.parent / path if path else page, anchor) for path, anchor in links]
    assert [path for path, _ in targets if not path.exists()] == []
    assert [(path.name, anchor) for path, anchor in targets if anchor and anchor not in anchors(path)] == []


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
