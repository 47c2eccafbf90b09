"""`trueup trace`: run a program, follow its rows, judge each score, and replay the ones that leaked."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import msgspec

from trueup.checks.base import run_checks
from trueup.checks.trace import TRACE_CHECKS, fed_table
from trueup.checks.trace.facts import TraceFacts, where_of
from trueup.errors import InputError
from trueup.progress import Progress
from trueup.results.common import Run
from trueup.results.trace import Redirect, TraceOptions, TraceReport
from trueup.tracing import log, runner
from trueup.tracing.events import Place, Unseen
from trueup.tracing.judge.cases import judge
from trueup.tracing.lineage.history import History
from trueup.tracing.record.program import STOPPED_HERE
from trueup.tracing.replay.outcomes import replay
from trueup.tracing.replay.plan import Job
from trueup.workflows import trace_scores, trace_summary
from trueup.workflows.provenance import run_record
from trueup.workflows.trace_leaks import leaking_columns

Status = Literal["finished", "failed", "stopped"]
_MOST_LOG_BYTES = 20 << 20
# Replay keeps to its time between fits. A single fit that runs on is ended this much later.
_OVERTIME_SECONDS = 20


@dataclass(frozen=True)
class Traced:
    report: TraceReport
    output: str


def trace_program(
    path: Path, options: TraceOptions, progress: Progress, jobs: int | None = None, show_output: bool = False
) -> Traced:
    check_options(options)
    program = runner.load_program(path, options.args, [Path(each) for each in options.data])
    python = runner.find_python(options.python)
    folder = None if program.cells is None else Path(program.path).parent  # As Jupyter has it.
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    with tempfile.TemporaryDirectory(prefix="trueup-", ignore_cleanup_errors=True) as scratch:
        events, answers, printed = (Path(scratch) / name for name in ("events", "answers", "output"))

        def run_replay(job: Job) -> Iterable[Any]:
            progress("Replaying with the split first")
            job = replace(job, path=str(Path(program.path).parent))
            limit = job.seconds + _OVERTIME_SECONDS
            child = runner.Child(python, "replay", Path(scratch), subprocess.DEVNULL, limit, threads=jobs)
            child.run(job, answers)
            return log.records(answers)

        progress(f"Running {path.name}")
        with printed.open("wb") as file:
            output = sys.__stderr__ if show_output and sys.__stderr__ else file
            ending = runner.Child(python, "record", folder, output, options.timeout).run(program, events)
        progress("Following the rows")
        history = History.of(log.records(events))
        status = _status(history, ending, Place(program.name), options.timeout)
        run = run_record(str(path), digest, options.seed, msgspec.to_builtins(options))
        return Traced(report_on(history, status, run, options, run_replay, progress), _tail(printed))


def report_on(
    history: History,
    status: Status,
    run: Run,
    options: TraceOptions,
    run_replay: Callable[[Job], Iterable[Any]],
    progress: Progress,
) -> TraceReport:
    """Everything that follows the run itself."""
    cases = judge(history, finished=status == "finished", seed=options.seed)
    outcomes = replay(cases, history.tables.book, run_replay, options.replay_seconds, options.seed)
    progress("Looking for columns that give the outcome away")
    leaks = leaking_columns(cases, history.tables.book, options.seed)
    facts = TraceFacts(outcomes, None if leaks is None else [leak.finding for leak in leaks])
    checks, findings = run_checks((*TRACE_CHECKS, fed_table.CHECK), facts)
    scores, paths = trace_scores.scores_and_paths(outcomes, findings, leaks or [])
    blind_spots = trace_summary.blind_spots(history)
    return TraceReport(
        run=msgspec.structs.replace(run, libraries=history.libraries or run.libraries),
        verdict=trace_summary.verdict(status, scores, findings, blind_spots),
        checks=checks,
        findings=findings,
        checklist=trace_summary.checklist(status, scores, paths, findings, blind_spots),
        status=status,
        scores=scores,
        blind_spots=blind_spots,
        paths=paths,
        quotes=trace_summary.quotes(history, cases, findings, paths),
        redirects=tuple(
            dict.fromkeys(Redirect(where_of(e.place), e.asked, e.given) for e in history.redirected)
        ),
    )


def check_options(options: TraceOptions) -> None:
    if options.timeout is not None and not 0 < options.timeout < float("inf"):
        raise InputError(f"--timeout must be a number of seconds above 0, not {options.timeout:g}.")
    if not 0 <= options.replay_seconds < float("inf"):
        raise InputError(f"--replay-seconds must be 0 or more, not {options.replay_seconds:g}.")
    if not 0 <= options.seed < 2**31:
        raise InputError(f"--seed must be from 0 to {2**31 - 1}, not {options.seed}.")


def _status(history: History, ending: runner.Ending, start: Place, timeout: float | None) -> Status:
    """How the program ended. Where it could not say so itself, a blind spot says it."""
    failed = any(each.failure for each in history.unseen)
    if ending.how != "exited":
        by = "Ctrl-C" if ending.how == "interrupted" else f"`--timeout {timeout:g}`"
        told = [each for each in history.unseen if each.reason == STOPPED_HERE]
        history.unseen = [each for each in history.unseen if each not in told]
        place, when = (told[0].place, "here") if told else (history.last or start, "after this")
        history.unseen.append(Unseen(place, f"The program was stopped {when} by {by}.", failure=True))
        return "stopped"
    if ending.status and not failed:
        reason = f"The program's process ended with status {ending.status} after this."
        history.unseen.append(Unseen(history.last or start, reason, failure=True))
    return "failed" if failed or ending.status else "finished"


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _MOST_LOG_BYTES, 0))
        return file.read().decode(errors="replace")
