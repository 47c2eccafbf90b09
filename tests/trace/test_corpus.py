"""Each program of the corpus is held to one expectation, in this process and, for some, in a child.

The honest score of a leaky program equals its twin's score, because both use the same rows, steps and seeds.
Where the split is redrawn, that holds for the first of the splits that the honest score is the mean of.
The exceptions are the programs marked `declined` and those listed in `REDRAWN`.
"""

import re
from pathlib import Path
from statistics import fmean, stdev

import pytest

import trueup
from tests.support import FULL_RUN
from tests.trace.programs import corpus
from trueup.checks.catalogue import checks_of

PROGRAMS = {program.name: program for program in corpus()}
LEAKY = [program for program in PROGRAMS.values() if program.leaky]
SOUND = [program for program in PROGRAMS.values() if not program.leaky]

# Replay cannot make the twin's random draws for these programs. Their honest score is one more draw, so it must
# lie within `SPREAD` standard deviations of the mean that the untraced twin prints over `SEEDS`.
REDRAWN = {
    "smote-enn-unseeded-with-score": "The split has no seed of its own, so replay averages fresh splits.",
    "pandas-upsampling-and-a-split-by-sample": "The split is made by `sample`, so replay draws its own.",
    "shuffled-arrays-split-by-slicing": "The split is a slice of resampled rows, so replay draws its own.",
    "sklearn-resample-then-dummies": "Replay draws the repeated rows afresh.",
    "rows-repeated-by-index": "Replay draws the repeated rows afresh.",
    "records-and-an-accuracy-by-hand": "Replay draws the repeated rows afresh.",
    "undersampling-by-a-slice": "Replay draws the rows that are kept afresh.",
    "each-class-drawn-inside-apply": "Replay draws the rows that are kept afresh.",
    "a-name-that-says-test": "No row was held out from the scored ones, so replay draws five folds.",
}
SEEDS = range(12)
SPREAD = 2.5

# The verdict on each score of each sound program, in order. A score on the rows that the model was fitted on is
# a training score, and any other must be followed back to the table.
SEEN, TRAINING, UNCHECKED = "no-leak-seen", "training", "unchecked"
VERDICTS = {
    "sampler-whose-output-no-model-uses": [SEEN],
    "row-wise-work-before-the-split": [SEEN],
    "looks-at-all-rows-that-feed-nothing": [TRAINING, SEEN],
    "steps-fitted-on-the-training-part": [TRAINING, TRAINING, SEEN],
    "pipeline-in-a-search-on-the-training-part": [SEEN, TRAINING, SEEN],
    # Many rows of this bare array are equal, so those picked by a mask cannot be found again by their content.
    "twins-by-chance": [UNCHECKED, SEEN],
    # Six models give two curves and two F1 scores each.
    "several-models-and-a-fixed-threshold": [SEEN] * 24,
    "stratified-split-by-hand": [SEEN],
    "bootstraps": [SEEN] * 6,
    "out-of-fold-predictions-by-hand": [SEEN],
    "a-model-that-is-simply-right": [SEEN, SEEN],
    "helpers-that-are-described-by-their-own-rows": [*[TRAINING] * 5, SEEN, TRAINING],
    "two-months-of-the-same-customers": [SEEN, SEEN],
    "a-join-that-gives-several-rows-a-customer": [SEEN],
    "group-sizes-and-other-columns-means": [SEEN],
    "an-amount-read-as-text-and-dropped": [SEEN],
}
BLIND_LINES = {"twins-by-chance": ["print(forest.fit(X[rows], y[rows]).score(X[~rows], y[~rows]))"]}

# Each of these takes seconds to import its libraries, so most are left to the full run.
IN_A_CHILD = ["group-means-mapped-back", "pipeline-in-a-search-on-the-training-part"]
if FULL_RUN:
    IN_A_CHILD += [
        "smote-then-split",
        "selector-on-noise",
        "copies-in-the-file",
        "thresholds-swept-on-the-test-rows",
    ]


def reseeded(text, seed):
    return re.sub(r"(random_state=|random\.seed\(|default_rng\()\d+", rf"\g<1>{seed}", text)


def printed_score(run, text):
    run.alone(text)
    return float(run.printed.split()[-1])


def assert_leak_is_named_and_corrected(run, program, report, printed):
    run.alone(program.leaky)
    assert printed == run.printed
    assert {(each.check, each.severity, each.where.line) for each in report.findings} == program.leaks

    twin = run.twin(program.sound)
    assert twin.findings == ()
    score, truth = report.scores[-1], twin.scores[-1]
    assert truth.verdict == SEEN
    if program.declined:
        assert score.honest is None
        assert score.verdict in ("suspect", "leaked")
        return
    if score.method == "rescored":
        assert score.honest == pytest.approx(truth.reported)
        return
    if score.method != "replay":
        # The twin chooses on other rows, so its score is not the one that is estimated.
        assert score.method in ("bootstrap", "mean-of-splits")
        assert score.honest < score.reported
        return
    assert score.honest_sd is not None
    if program.name in REDRAWN:
        draws = [printed_score(run, reseeded(program.sound, seed)) for seed in SEEDS]
        expected = pytest.approx(fmean(draws), abs=SPREAD * stdev(draws))
        assert score.reported != expected, "The tolerance is so wide that the leaked score would pass."
        assert score.honest == expected, REDRAWN[program.name]
    elif score.honest_first_split is not None:
        assert score.honest_first_split == pytest.approx(truth.reported)
    else:
        assert score.honest == pytest.approx(truth.reported)


def assert_no_alarm(run, program, report, printed):
    run.alone(program.sound)
    assert printed == run.printed
    assert report.findings == ()
    assert [score.verdict for score in report.scores] == VERDICTS[program.name]
    lines = program.sound.splitlines()
    assert [lines[spot.where.line - 1] for spot in report.blind_spots] == BLIND_LINES.get(program.name, [])
    complete = program.name not in BLIND_LINES
    assert report.verdict.startswith("No leak was found in" if complete else "1 of 2 scores could not")
    assert report.conclusion == ("passed" if complete else "incomplete")


def test_the_corpus_covers_every_check():
    assert len(LEAKY) >= 25
    assert {leak[0] for each in LEAKY for leak in each.leaks} >= {
        check.name for check in checks_of("trace")
    } - {check.name for check in checks_of("table")}


def test_every_stated_expectation_belongs_to_a_program():
    assert set(REDRAWN) <= {program.name for program in LEAKY if not program.declined}
    assert set(BLIND_LINES) <= set(VERDICTS) == {program.name for program in SOUND}


@pytest.mark.parametrize("program", LEAKY, ids=lambda program: program.name)
@pytest.mark.usefixtures("no_corrected_code")
def test_a_leak_is_named_at_its_line_and_its_honest_score_is_the_twins(run, program):
    report = run.traced(program.leaky)
    assert_leak_is_named_and_corrected(run, program, report, run.printed)


@pytest.mark.parametrize("program", SOUND, ids=lambda program: program.name)
def test_a_sound_program_raises_no_alarm(run, program):
    report = run.traced(program.sound)
    assert_no_alarm(run, program, report, run.printed)


@pytest.mark.parametrize("name", IN_A_CHILD)
def test_the_command_lines_child_process_meets_the_same_expectations(run, run_cli, name):
    program = PROGRAMS[name]
    Path("program.py").write_text(program.leaky or program.sound, encoding="utf-8")
    status, _, error = run_cli("trace", "program.py", "--out", "out", "--fail-on", "warning")
    assert status == (1 if program.leaky else 0), error
    report, printed = trueup.Report.load("out"), Path("out/program.log").read_text(encoding="utf-8")
    assert report.status == "finished"
    expect = assert_leak_is_named_and_corrected if program.leaky else assert_no_alarm
    expect(run, program, report, printed)
