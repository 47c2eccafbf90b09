"""The contract that every check keeps, and what adding one takes."""

import json
import re
import sys
from pathlib import Path

import msgspec
import pytest

import trueup.checks.table
from tests.tables import audit, customers
from trueup.checks.base import Evidence
from trueup.checks.catalogue import TITLES, checks_of
from trueup.checks.verdict import doubts
from trueup.results.common import Finding

STAGES_OF = {
    "audit": ("table", "model"),
    "score": ("scoring",),
    "snapshots": ("warehouse",),
    "readout": ("readout",),
    "monitor": ("monitoring",),
    "uplift": ("uplift",),
    "trace": ("trace",),
    "study": ("study",),
}
TESTS = Path(__file__).parent
every_check = pytest.mark.parametrize(
    "check", [pytest.param(each, id=f"{stage}:{each.name}") for stage in TITLES for each in checks_of(stage)]
)


@every_check
def test_a_check_explains_itself_in_whole_sentences(run_cli, check):
    status, out, _ = run_cli("explain", check.name)
    printed = re.sub(r"[\W_]", "", out)
    assert status == 0
    assert re.fullmatch("[a-z]+(-[a-z]+)*", check.name)
    for part in (check.summary, check.why, check.how, check.fix):
        assert len(part.split()) >= 4
        assert part.endswith(".")
        assert re.sub(r"[\W_]", "", part) in printed


@every_check
def test_a_check_declares_evidence_that_json_can_hold(check):
    assert check.evidence
    for kind in check.evidence:
        assert issubclass(kind, Evidence)
        assert msgspec.json.schema(kind)["$defs"][kind.__name__]["properties"]


@every_check
def test_a_check_is_named_by_a_test_of_its_own(check):
    others = [
        path for path in TESTS.rglob("*") if path.suffix in (".py", ".diff") and "released" not in path.parts
    ]
    assert any(check.name in path.read_text(encoding="utf-8") for path in others if path != Path(__file__))


@pytest.mark.parametrize("stage", TITLES)
def test_no_two_checks_of_a_stage_share_a_name(stage):
    names = [check.name for check in checks_of(stage)]
    assert len(set(names)) == len(names) > 0


def stored_reports(part):
    if isinstance(part, dict) and "command" in part and "findings" in part:
        yield part
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from stored_reports(each)


def stored_findings():
    """Every finding in the saved results and in the reports of the first release, with its check."""
    for path in sorted(
        [*TESTS.glob("released/saved/*.json"), *TESTS.glob("fixtures/format_1/report_*.json")]
    ):
        for report in stored_reports(json.loads(path.read_text(encoding="utf-8"))):
            checks = {each.name: each for stage in STAGES_OF[report["command"]] for each in checks_of(stage)}
            for each in report["findings"]:
                # The saved results leave out the names of files, without which a position cannot be read.
                yield checks[each["check"]], msgspec.convert(each | {"where": None}, Finding)


def fits(evidence, kind):
    try:
        return evidence.keys() <= msgspec.to_builtins(msgspec.convert(evidence, kind)).keys()
    except msgspec.ValidationError:
        return False


def test_stored_findings_have_the_declared_evidence_and_the_declared_doubt():
    stored = list(stored_findings())
    assert len({check.name for check, _ in stored}) >= 12
    for check, finding in stored:
        assert any(fits(finding.evidence, kind) for kind in check.evidence), finding
        note, warning = (msgspec.structs.replace(finding, severity=each) for each in ("note", "warning"))
        assert doubts([note], [check]) == ()
        if check.casts_doubt_on == "neither":
            assert doubts([warning], [check]) == ()
        elif check.doubts is None:
            assert [each.about for each in doubts([warning], [check])] == [check.casts_doubt_on]


THROWAWAY = """
from trueup.checks.base import Check, Evidence

class Rows(Evidence, frozen=True):
    rows: int

def test(facts):
    message = "The moon was full. It shone on every row."
    return [CHECK.finding({severity!r}, message=message, fix="Wait.", evidence=Rows(len(facts.y)))]

CHECK = Check(
    name="full-moon", summary="", why="", how="", fix="", test=test, casts_doubt_on={about!r}, evidence=(Rows,)
)
"""


@pytest.fixture
def audit_with_new_check(tmp_path, monkeypatch):
    """Audit a sound table after putting one more file among the checks."""
    monkeypatch.setattr(trueup.checks.table, "__path__", [*trueup.checks.table.__path__, str(tmp_path)])

    def run(severity, about):
        (tmp_path / "full_moon.py").write_text(THROWAWAY.format(severity=severity, about=about))
        return audit(customers(400), value="24 * fee", offer_cost=50)

    yield run
    sys.modules.pop("trueup.checks.table.full_moon", None)


@pytest.mark.parametrize("about", ["score", "neither"])
def test_the_error_of_a_new_check_changes_the_verdict_the_page_and_the_checklist(audit_with_new_check, about):
    before = audit(customers(400), value="24 * fee", offer_cost=50)
    report = audit_with_new_check("error", about)
    assert "the moon was full" in report.verdict
    assert report.headline != before.headline
    assert f"<h1>{report.headline}</h1>" in report.to_html()
    assert (before.checklist[0].status, report.checklist[0].status) == ("met", "failed")
    assert "the moon was full" in report.to_markdown()
    assert report.findings[0].evidence == {"rows": 400}


@pytest.mark.parametrize(("about", "expected"), [("score", ["score"]), ("money", ["money"]), ("neither", [])])
def test_the_warning_of_a_new_check_casts_the_doubt_that_it_declares(audit_with_new_check, about, expected):
    report = audit_with_new_check("warning", about)
    assert [each.about for each in report.doubts] == expected
    assert ("the moon was full" in report.verdict) == bool(expected)
