import re
from statistics import fmean, stdev

import pytest

from tests.trace.programs import corpus
from trueup.checks.trace import TRACE_CHECKS

PROGRAMS = corpus()
LEAKY = [program for program in PROGRAMS if program.leaky]
SOUND = [program for program in PROGRAMS if not program.leaky]


def reseeded(text, seed):
    return re.sub(r"(random_state=|random\.seed\()\d+", rf"\g<1>{seed}", text)


def test_the_corpus_covers_every_check():
    assert len(LEAKY) >= 25
    assert {leak[0] for each in LEAKY for leak in each.leaks} >= {check.name for check in TRACE_CHECKS}


@pytest.mark.parametrize("program", LEAKY, ids=lambda program: program.name)
def test_a_leak_is_named_at_its_line_and_its_honest_score_is_the_twins(run, program):
    run.alone(program.leaky)
    untraced = run.printed
    report = run.traced(program.leaky)
    assert run.printed == untraced
    assert {(each.check, each.severity, each.where.line) for each in report.findings} == program.leaks

    twin = run.traced(program.sound)
    assert twin.findings == ()
    score, truth = report.scores[-1], twin.scores[-1]
    assert truth.verdict == "no-leak-seen"
    if program.declined:
        assert score.honest is None
        assert score.verdict in ("suspect", "leaked")
        return
    assert score.method == "replay"
    assert score.honest_sd is not None
    if score.honest != pytest.approx(truth.reported, abs=0.005):
        others = [run.traced(reseeded(program.sound, seed)).scores[-1].reported for seed in range(2, 7)]
        truths = [truth.reported, *others]
        assert abs(score.honest - fmean(truths)) <= 2.5 * stdev(truths)


@pytest.mark.parametrize("program", SOUND, ids=lambda program: program.name)
def test_a_sound_program_raises_no_alarm(run, program):
    run.alone(program.sound)
    untraced = run.printed
    report = run.traced(program.sound)
    assert run.printed == untraced
    assert report.findings == ()
    lost = {"unchecked"} if report.blind_spots else set()
    assert {score.verdict for score in report.scores} - {"training"} == {"no-leak-seen"} | lost
    assert report.verdict.startswith("No leak seen in")
