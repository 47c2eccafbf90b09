"""Repairing a script with every run in this process, since a child would spend most of its time importing."""

import contextlib
import io
import runpy
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

from trueup.commands.trace.analysis import Analysis
from trueup.commands.trace.block import _replay_here
from trueup.commands.trace.repair import Repairer
from trueup.options.trace import TraceOptions
from trueup.progress import silent
from trueup.provenance import run_record
from trueup.repair.proof import Trial
from trueup.repair.source import Source
from trueup.tracing import log
from trueup.tracing.events import Place
from trueup.tracing.record.program import record_failure
from trueup.tracing.record.watch import recording

NAME = "program.py"


@dataclass
class Run:
    analysis: Analysis
    status: str
    printed: str

    def report(self, replay=None):
        # A repair does not use the report's corrected code, which takes a third of replay's time.
        with patch("trueup.tracing.replay.schedule.verified_code", return_value=None):
            return self.analysis.report(self.status, run_record(NAME, None, 0, {}), replay, silent)


class Repairs:
    """Repairs scripts in the current folder. `runs` has the latest traced run of each text."""

    def __init__(self, drop=()):
        self.runs, self._drop = {}, drop

    def of(self, text):
        """The result of repairing a script, and its repaired text or None. A text that has run is not run again."""
        if text not in self.runs:
            self._record(text)
        original = self._trial(Source.of({(NAME, None): text}), _replay_here)
        repair, edited = Repairer(original, self._run, self._replayed, silent).repair()
        return repair, edited and edited.texts[NAME, None]

    def _run(self, source):
        self._record(source.texts[NAME, None])
        return self._trial(source)

    def _replayed(self, trial):
        return replace(trial, report=self.runs[trial.source.texts[NAME, None]].report(_replay_here))

    def _trial(self, source, replay=None):
        run = self.runs[source.texts[NAME, None]]
        report = run.report(replay)
        return Trial(source, run.analysis.history, run.analysis.cases, report, self._drop)

    def _record(self, text):
        Path(NAME).write_text(text, encoding="utf-8")
        status = "finished"
        with (
            Path("events").open("wb") as events,
            recording(events) as recorder,
            contextlib.redirect_stdout(io.StringIO()) as printed,
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            try:
                runpy.run_path(NAME)
            except Exception as error:
                record_failure(recorder, error, Place(NAME), "The program")
                status = "failed"
        analysis = Analysis(TraceOptions(diff=True, drop=tuple(self._drop)))
        analysis.history.extend(log.records(Path("events")))
        self.runs[text] = Run(analysis, status, printed.getvalue())


def repair_here(text, drop=()):
    return Repairs(drop).of(text)
