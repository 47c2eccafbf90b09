"""Each leaky program of the tracer's corpus is repaired, and its corrected twin gives the expected score.

The whole corpus runs with TRUEUP_FULL_TESTS=1, as in CI. Otherwise one program stands for each kind of leak.
"""

import re
from statistics import fmean, stdev

import pytest

from tests.repair.repairing import Repairs, repair_here
from tests.support import FULL_RUN
from tests.trace.programs import corpus
from tests.trace.test_corpus import printed_score, reseeded

LEAKY = [program for program in corpus() if program.leaky]
DECLINED = {
    "smoothed-group-means-through-a-list": "not split by `train_test_split`",
    "ensemble-weights-chosen-on-the-test-rows": "no later score uses the choice",
    "the-luckiest-split-of-many": "only you can say which one to report",
}
# The holdout's score is repaired. That of the search, from two folds of other rows, is 0.07 below the honest one.
PARTIAL = {"best-estimator-of-a-search": "its honest score is"}
LEAKING_COLUMNS = ("refund", "segment")


def one_of_each_kind(programs):
    """The first program with each set of checks, and those that are not repaired in full."""
    kinds = {frozenset(leak[0] for leak in each.leaks): each for each in programs[::-1]}
    return [each for each in programs if each in kinds.values() or each.name in {*DECLINED, *PARTIAL}]


def last_score(run, text):
    return run.traced(text, replay_seconds=0).scores[-1].reported


def scores_over_seeds(run, text):
    """A twin's last score with six other seeds. It needs no tracer if that score is the last thing that it prints."""
    run.alone(text)
    prints_it = run.printed.split()[-1:] == [repr(run.twin(text).scores[-1].reported)]
    return [(printed_score if prints_it else last_score)(run, reseeded(text, seed)) for seed in range(6)]


def test_nine_in_ten_are_expected_to_be_repaired():
    assert {*DECLINED, *PARTIAL} <= {program.name for program in LEAKY}
    assert len(DECLINED) + len(PARTIAL) <= len(LEAKY) / 10


@pytest.mark.parametrize(
    "program", LEAKY if FULL_RUN else one_of_each_kind(LEAKY), ids=lambda program: program.name
)
def test_the_repaired_program_gives_its_twins_score_and_needs_no_further_repair(run, program):
    drop = [name for name in LEAKING_COLUMNS if f"{name}=" in program.leaky]
    repairs = Repairs(drop)
    repair, text = repairs.of(re.sub(r" *# leak: .*", "", program.leaky))
    if program.name in DECLINED:
        assert (repair.status, text) == ("declined", None)
        assert DECLINED[program.name] in repair.reason
        return
    if program.name in PARTIAL:
        assert (repair.status, PARTIAL[program.name] in repair.reason) == ("partial", True)
        return
    assert (repair.status, repair.left) == ("verified", ())
    assert "trueup" not in text
    run.alone(text)
    traced = repairs.runs[text]
    report = traced.report()
    assert (traced.printed, report.findings, report.conclusion) == (run.printed, (), "passed")
    assert repairs.of(text)[0].status == "not-needed"
    score = report.scores[-1].reported
    if score != pytest.approx(run.twin(program.sound).scores[-1].reported):
        draws = scores_over_seeds(run, program.sound)
        assert score == pytest.approx(fmean(draws), abs=3 * stdev(draws))


@pytest.mark.parametrize("program", corpus()[:: 1 if FULL_RUN else 10], ids=lambda program: program.name)
def test_a_sound_program_is_left_as_it_is(run, program):
    repair, text = repair_here(program.sound)
    assert (text, repair.edits, repair.runs) == (None, (), 0)
