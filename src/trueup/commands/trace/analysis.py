"""From a run's events to its report: follow the rows, judge each score, and replay those with a leak."""

from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Event
from typing import Any

import msgspec

from trueup.checks.base import run_checks
from trueup.checks.catalogue import checks_of
from trueup.checks.trace.facts import TraceFacts, where_of
from trueup.checks.verdict import doubts
from trueup.commands.trace import summary
from trueup.commands.trace.accepted import with_accepted
from trueup.commands.trace.leaks import LeakSearch, findings_of
from trueup.commands.trace.privacy import cleared
from trueup.commands.trace.scores import scores_and_paths
from trueup.options.trace import TraceOptions
from trueup.progress import Progress
from trueup.results.common import Run
from trueup.results.trace import InstalledEnvironment, Redirect, Reduction, RestoredName, Status, TraceReport
from trueup.tracing import log
from trueup.tracing.events import Place
from trueup.tracing.judge.cases import judge
from trueup.tracing.judge.causes import JudgedEvaluation
from trueup.tracing.lineage.history import History
from trueup.tracing.replay.outcomes import replay
from trueup.tracing.replay.plan import Job

_PAUSE_SECONDS = 0.02


class Analysis:
    """Collects the events of one run, and then builds its report."""

    def __init__(self, options: TraceOptions) -> None:
        self._options = options
        self.history = History()
        self._leaks = LeakSearch(self.history.tables.registry, options.seed)
        self.cases: list[JudgedEvaluation] | None = None

    def follow(self, events: Path, ended: Event) -> None:
        """Read events until `ended` is set. While waiting for more, search the models' tables for leaking columns."""
        drained = False

        def wait() -> bool:
            nonlocal drained
            more, drained = not drained, ended.is_set()
            if not drained and not self._leaks.look_ahead(self.history.fed):
                ended.wait(_PAUSE_SECONDS)
            return more

        self.history.extend(log.records(events, wait))

    def report(
        self,
        status: Status,
        run: Run,
        run_replay: Callable[[Job], Iterable[Any]] | None,
        progress: Progress,
        *,
        quick: bool = False,
        installed: InstalledEnvironment | None = None,
    ) -> TraceReport:
        """Judge, replay and report. `run_replay` does a replay job in the program's environment, if there is one.

        `quick` says that the program ran with `--quick`, and `installed` is the environment that `--install` built.
        """
        history, options = self.history, self._options if run_replay else self._options.without_replay()
        if self.cases is None:
            self.cases = judge(history, finished=status == "finished", options=options)
        cases = self.cases
        outcomes = replay(cases, history.tables.registry, run_replay or (lambda job: ()), options)
        history.unseen += [each for outcome in outcomes for each in outcome.unseen]
        progress("Looking for columns that leak the label")
        leaks = self._leaks.leaks_for(cases)
        facts = TraceFacts(outcomes, None if leaks is None else findings_of(leaks), options.time)
        catalogue = checks_of("trace")
        checks, findings = run_checks(catalogue, facts)
        doubted = doubts(findings, catalogue)
        scores, paths = scores_and_paths(outcomes, findings, leaks or [], options.base_rate)
        redirects = dict.fromkeys((each.place, each.asked, each.given) for each in history.redirected)
        restored = dict.fromkeys((each.place, each.name, each.replacement) for each in history.restored)
        shrunk: dict[tuple[Place, str], Reduction] = {}
        for each in history.shrunk:
            first = Reduction(where_of(each.place), each.what, each.before, each.after)
            shrunk.setdefault((each.place, each.what), first)
        scores = tuple(msgspec.structs.replace(score, quick=quick) for score in scores)
        blind_spots = summary.blind_spots(history)
        dominant = [leak.finding.columns[0] for leak in leaks or () if leak.dominates]
        words = summary.Summary(status, scores, findings, doubted, blind_spots, dominant)
        report = TraceReport(
            run=msgspec.structs.replace(run, libraries=history.libraries or run.libraries),
            verdict=words.verdict(options.base_rate),
            conclusion=words.conclusion,
            doubts=doubted,
            checks=checks,
            findings=findings,
            checklist=words.checklist(paths),
            status=status,
            scores=scores,
            blind_spots=blind_spots,
            paths=paths,
            quotes=summary.quotes(history, cases, findings, paths),
            redirects=tuple(Redirect(where_of(place), asked, given) for place, asked, given in redirects),
            restored=tuple(RestoredName(where_of(place), old, new) for place, old, new in restored),
            quick=quick,
            reductions=tuple(shrunk.values()),
            installed=installed,
        )
        return _without_cells(with_accepted(report, history.sources), history)


def _without_cells(report: TraceReport, history: History) -> TraceReport:
    """The report without quoted cells. Code in which a cell had to be hidden would no longer run, and is left out."""
    hidden = cleared(report, history.tables.columns)
    paths = (
        after if after.code == before.code else msgspec.structs.replace(after, code=None)
        for before, after in zip(report.paths, hidden.paths, strict=True)
    )
    return msgspec.structs.replace(hidden, paths=tuple(paths))
