"""Source ranges, and the codes of blind spots."""

import ast
import json
import re
from pathlib import Path
from typing import get_args

import trueup
from tests.trace.programs import PRELUDE
from trueup.tracing.events import BlindSpotCode
from trueup.tracing.replay import schedule

SCORED = """\
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
print(forest.fit(X_train, y_train).score(X_test, y_test))
"""


def marked(text, where):
    """The text of a range, cut out by Python's own `ast`."""
    node = ast.Pass(
        lineno=where.start_line,
        col_offset=where.start_column,
        end_lineno=where.end_line,
        end_col_offset=where.end_column,
    )
    return ast.get_source_segment(text, node)


def test_a_range_holds_the_whole_call_and_nothing_else(run):
    call = "SMOTE(random_state=0).fit_resample(\n    X, y\n)"
    text = f"{PRELUDE}größe = 1; X, y = {call}\n{SCORED}"
    report = run.traced(text)
    assert marked(text, report.findings[0].where) == call
    assert marked(text, report.scores[0].where) == "forest.fit(X_train, y_train).score(X_test, y_test)"


def test_two_calls_on_one_line_are_still_one_finding_and_one_step(run):
    scaled = 'StandardScaler().fit_transform(df[["{}"]])'.format
    scale = f"X = np.hstack([{scaled('fee')}, {scaled('usage')}])\n"
    report = run.body(scale + SCORED)
    assert [finding.check for finding in report.findings] == ["preprocess-before-split"]
    assert [step.name for step in report.paths[0].recorded].count("StandardScaler") == 1
    assert [quote.text for quote in report.quotes].count(scale.strip()) == 1


def test_in_a_notebook_a_range_counts_within_its_cell_and_a_rewritten_line_has_none(run):
    cells = [PRELUDE, "%%time\n\nX, y = SMOTE().fit_resample(X, y)\n", SCORED.replace("print", "%time print")]
    notebook = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
    Path("n.ipynb").write_text(json.dumps(notebook), encoding="utf-8")
    report = trueup.trace("n.ipynb", replay_seconds=0)
    assert marked(cells[1], report.findings[0].where) == "SMOTE().fit_resample(X, y)"
    assert (report.scores[0].where.line, report.scores[0].where.start_column) == (2, None)


def test_a_blind_spot_has_a_code(run):
    report = run.body('print(accuracy_score(y, (df["fee"] > 60).astype(int)))\n')
    assert [spot.code for spot in report.blind_spots] == ["unknown-predictions"]


def test_an_error_of_replays_own_is_a_blind_spot_and_the_honest_score_stays(run, monkeypatch):
    monkeypatch.setattr(schedule, "verified_code", lambda replay, rounds, seed: replay.missing)
    report = run.body("X, y = SMOTE(random_state=0).fit_resample(X, y)\n" + SCORED)
    (spot,) = report.blind_spots
    assert (spot.code, "AttributeError" in spot.reason) == ("replay-error", True)
    assert report.scores[0].method == "replay"


def test_the_manual_lists_just_the_codes_that_exist():
    manual = (Path(__file__).parents[2] / "docs" / "trace-coverage.md").read_text(encoding="utf-8")
    section = manual.partition("## Blind spots")[2].partition("\n## ")[0]
    assert re.findall(r"(?m)^\| `([a-z-]+)` \|", section) == list(get_args(BlindSpotCode))
