"""`trueup trace`: run a program in a child process, and analyse its events as they come.

Nothing here loads a numeric library, so the program starts at once and they load while it runs.
"""

import hashlib
import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

import msgspec

from trueup.commands.trace.advice import advice
from trueup.errors import InputError
from trueup.files import prepare_folder, private_folder, write_files
from trueup.options.trace import TraceOptions
from trueup.progress import Progress
from trueup.provenance import run_record
from trueup.results.trace import InstalledEnvironment, Repair, Status, TraceReport
from trueup.tracing import log, project, runner
from trueup.tracing.events import Place, Unseen
from trueup.tracing.processes import Ending, wait_until
from trueup.tracing.record.program import Program

if TYPE_CHECKING:
    from trueup.commands.trace.analysis import Analysis
    from trueup.tracing.lineage.history import History
    from trueup.tracing.replay.plan import Job

_MOST_LOG_BYTES = 20 << 20
# Replay checks its time only between fits. A fit that is still running this much later is killed.
_OVERTIME_SECONDS = 20
# With `--install`, a failure that points to older libraries starts the program again, at most this often.
_MOST_RESTARTS = 2
_RAN_AGAIN = "The program failed with later packages, and was run again from its start."


@dataclass(frozen=True)
class Traced:
    """The report of a trace, what the program printed, and whether Ctrl-C stopped it."""

    report: TraceReport
    output: str
    interrupted: bool = False


@dataclass(frozen=True)
class _Run:
    """One run of the program: its interpreter, the file of its output, and what was recorded."""

    python: str
    printed: Path
    ending: Ending
    status: Status
    analysis: "Analysis"
    installed: InstalledEnvironment | None = None


def trace_program(
    path: Path | None, options: TraceOptions, progress: Progress, preload: Iterable[str] = ()
) -> Traced:
    """Run a script or notebook, or else `options.module`, in a child process, and return its report and output.

    `preload` names modules that the caller will need afterwards. They are imported while the program runs.
    """
    data = [Path(each) for each in options.data]
    if path is None:
        program = project.load_module(options.module or "", options.args, data)
    else:
        program = project.load_program(path, options.args, data)
    # A repair compares runs. With one seed for all of them, an unseeded split above the edits gives the same rows.
    stream_seed = secrets.randbits(32) if options.repairs else None
    program = replace(program, quick=options.quick, stream_seed=stream_seed)
    python = runner.find_python(options.python)
    digest = program.path and hashlib.sha256(Path(program.path).read_bytes()).hexdigest()
    _check_destination(program, options)
    provenance = run_record(program.name, digest, options.seed, options.given())
    with private_folder() as scratch:

        def record(python: str, text: Program = program) -> _Run:
            return _record(text, python, scratch, options, progress, preload)

        def report_of(run: _Run, with_replay: bool = True) -> TraceReport:
            replay = (
                partial(_replay, program, run.python, scratch, options, progress) if with_replay else None
            )
            return run.analysis.report(
                run.status, provenance, replay, progress, quick=options.quick, installed=run.installed
            )

        if options.installs:
            run = _record_installed(program, python if options.python else None, record, options, progress)
        else:
            run = record(python)
        _add_advice(run.analysis.history, program, options)
        report, output = report_of(run), _tail(run.printed)
        if options.repairs:
            repair = _repair(program, run, report, partial(record, run.python), report_of, options, progress)
            report = msgspec.structs.replace(report, repair=repair)
        return Traced(report, output, run.ending.how == "interrupted")


def _replay(
    program: Program, python: str, scratch: Path, options: TraceOptions, progress: Progress, job: "Job"
) -> Iterable[Any]:
    progress("Replaying with the split first")
    job, answers = replace(job, path=program.folder), scratch / "answers"
    answers.write_bytes(b"")
    limit, folders = job.seconds + _OVERTIME_SECONDS, project.import_folders(program)
    child = runner.Child(python, "replay", scratch, subprocess.DEVNULL, limit, folders, options.workers)
    ending = child.run(job, answers)
    # Any answer that did come takes the place of these.
    if ending.how == "interrupted" or ending.status:
        how = f"ended with status {ending.status}" if ending.status else "was interrupted"
        yield from job.stopped(f"the replaying process {how}")
    yield from log.records(answers)


def _check_destination(program: Program, options: TraceOptions) -> None:
    """Raise InputError if the repaired program could not be written to `--fix`, or would replace an input."""
    if options.repairs and program.path is None:
        raise InputError(f"`{program.name}` is not a file of this project, so it cannot be repaired.")
    if options.fix is None or program.path is None:
        return
    fix, is_notebook = options.fix, program.cells is not None
    if fix.is_dir():
        raise InputError(f"Cannot write {fix}: it is a folder.")
    if fix.resolve().exists() and any(fix.resolve().samefile(each) for each in (program.path, *program.data)):
        raise InputError(
            f"`--fix {fix}` would replace the program or its data. Name a new file for the repaired copy."
        )
    kind, ending = ("notebook", ".ipynb") if is_notebook else ("script", ".py")
    if fix.suffix.lower() not in (ending, Path(program.path).suffix.lower()):
        raise InputError(
            f"The repaired copy of a {kind} is a {kind}, so `--fix` needs a name that ends in {ending}."
        )
    prepare_folder(fix.parent)


def _repair(
    program: Program,
    run: _Run,
    report: TraceReport,
    record: Callable[[Program], _Run],
    report_of: Callable[[_Run, bool], TraceReport],
    options: TraceOptions,
    progress: Progress,
) -> Repair:
    """Repair a program that has been traced, and write the files that `--fix` asks for."""
    from trueup.commands.trace.repair import Repairer
    from trueup.repair.proof import Trial
    from trueup.repair.source import Source
    from trueup.repair.writing import ProgramFiles
    from trueup.tracing.judge.source_columns import SourceColumns

    history = run.analysis.history
    for name in options.drop if report.scores else ():
        SourceColumns(history).require(name, "--drop")
    files = ProgramFiles(program, history.sources.texts())
    if options.fix is not None and options.fix.resolve() in files.paths.values():
        raise InputError(
            f"`--fix {options.fix}` would replace a file that the program imports. Name a new file."
        )
    runs: dict[int, _Run] = {}

    def trial_of(source: Source, run: _Run, report: TraceReport) -> Trial:
        return Trial(source, run.analysis.history, run.analysis.cases or [], report, options.drop)

    def run_again(source: Source) -> Trial:
        again = record(replace(program, cells=files.cells(source), edited=files.modules(source)))
        if again.ending.how == "interrupted":
            raise KeyboardInterrupt
        runs[id(source)] = again
        return trial_of(source, again, report_of(again, False))

    def replayed(trial: Trial) -> Trial:
        return replace(trial, report=report_of(runs[id(trial.source)], True))

    repair, edited = Repairer(trial_of(files.source, run, report), run_again, replayed, progress).repair()
    if edited is None:
        return repair
    written: list[Path] = []
    if options.fix is not None:
        contents, patch = {options.fix.name: files.repaired_copy(edited)}, Path(f"{options.fix}.patch")
        if changes := files.patch(edited):
            contents[patch.name] = changes
        # A patch from an earlier repair would not fit the new copy.
        outdated = [patch.name] if not changes and patch.is_file() else []
        written = write_files(options.fix.parent, contents, outdated)
    return msgspec.structs.replace(repair, diff=files.diff(edited), files=tuple(map(str, written)))


def _record(
    program: Program,
    python: str,
    scratch: Path,
    options: TraceOptions,
    progress: Progress,
    preload: Iterable[str],
) -> _Run:
    events, printed = scratch / "events", scratch / "output"
    events.write_bytes(b"")
    ended, following = Event(), Future["Analysis"]()

    def follow() -> None:
        try:
            from trueup.commands.trace.analysis import Analysis

            for module in preload:
                import_module(module)
            analysis = Analysis(options)
            analysis.follow(events, ended)
            following.set_result(analysis)
        except BaseException as error:
            following.set_exception(error)

    progress(f"Running {Path(program.name).name}")
    folder = None if program.cells is None else Path(program.folder)  # As Jupyter has it.
    with printed.open("wb") as file:
        output = sys.__stderr__ if options.show_output and sys.__stderr__ else file
        child = runner.Child(
            python, "record", folder, output, options.timeout, project.import_folders(program)
        )
        try:
            # A daemon, so that an exit need not wait for an analysis that nobody will read.
            Thread(target=follow, daemon=True).start()
            ending = child.run(program, events)
        finally:
            ended.set()
    progress("Following the rows")
    wait_until(following.done)
    analysis = following.result()
    status = _status(analysis.history, ending, Place(program.name), options.timeout)
    return _Run(python, printed, ending, status, analysis)


def _record_installed(
    program: Program,
    base: str | None,
    record: Callable[[str], _Run],
    options: TraceOptions,
    progress: Progress,
) -> _Run:
    """Run the program in an environment of its own, and again in an older one if its failure points to that."""
    from trueup.tracing.install.dating import Dated, date_after_failures
    from trueup.tracing.install.environment import environment_for

    given = Dated(options.install_day) if options.install_day else None
    environment = environment_for(program, given, base, progress)
    run = replace(record(environment.python), installed=environment.record)
    for _ in range(0 if given else _MOST_RESTARTS):
        history = run.analysis.history
        failures = [each.reason for each in history.unseen if each.code == "program-failed"]
        day = date.fromisoformat(environment.record.date) if environment.record.date else None
        earlier = date_after_failures(failures, _text(history), history.libraries, day)
        if earlier is None or run.ending.how != "exited":
            break
        try:
            older = environment_for(program, earlier, base, progress)
        except InputError:
            break
        if older.record.packages == environment.record.packages:
            break
        environment = older
        record_of_run = msgspec.structs.replace(older.record, notes=(*older.record.notes, _RAN_AGAIN))
        run = replace(record(older.python), installed=record_of_run)
    return run


def _add_advice(history: "History", program: Program, options: TraceOptions) -> None:
    for each in history.unseen:
        if each.code == "program-failed":
            each.advice = advice(each.reason, program, _text(history), history.libraries, options)


def _text(history: "History") -> str:
    return "\n".join(each.text for each in history.sources.texts())


def _status(history: "History", ending: Ending, start: Place, timeout: float | None) -> Status:
    """The report's status. If the program was stopped or crashed, this also adds the blind spot that says so."""
    failed = any(each.failure for each in history.unseen)
    if ending.how != "exited":
        by = "Ctrl-C" if ending.how == "interrupted" else f"`--timeout {timeout:g}`"
        told = [each for each in history.unseen if each.code == "program-stopped"]
        history.unseen = [each for each in history.unseen if each not in told]
        place, when = (told[0].place, "here") if told else _last_seen(history, start)
        history.unseen.append(Unseen(place, "program-stopped", f"The program was stopped {when} by {by}."))
        return "stopped"
    if ending.status and not failed:
        place, when = _last_seen(history, start)
        reason = f"The program's process ended with status {ending.status} {when}."
        history.unseen.append(Unseen(place, "process-ended", reason))
    return "failed" if failed or ending.status else "finished"


def _last_seen(history: "History", start: Place) -> tuple[Place, str]:
    """Where a program was that could not say so itself, and the words that relate its end to that place."""
    cell, last = history.sources.last_cell, history.last
    if cell is not None and (last is None or last.cell != cell.cell):
        return cell, "in this cell"
    return last or start, "after this"


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _MOST_LOG_BYTES, 0))
        return file.read().decode(errors="replace")
