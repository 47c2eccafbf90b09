"""`trace --fix`: edit the program, run it again, and keep only the edits that the new run proves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trueup.checks.trace.facts import where_of
from trueup.options.trace import RUNS_AGAIN
from trueup.progress import Progress
from trueup.repair import label_statistics, proof
from trueup.repair.plan import DROPPED, Task, tasks
from trueup.repair.proof import Trial
from trueup.repair.source import Source
from trueup.repair.syntax import CannotRepair, DoesNotApply, NeedsTheAuthor, saves
from trueup.results.common import Finding, Where
from trueup.results.trace import Edit, Repair, RepairedScore, Unrepaired, line_of, spot
from trueup.text import count, flag
from trueup.tracing.events import Place
from trueup.tracing.judge.kinds import ENCODED, FROM_LABEL, KINDS

# At most this many sets of edits are tried. Most repairs need one run.
MOST_RUNS = 8
_RECHOSEN = "The repaired search chose other settings, so the chosen model's scores have changed too."

# A fault's check and its line in the user's own text, which is None for a line that an edit added.
_Spot = tuple[str, Place | None]


@dataclass(frozen=True)
class _Attempt:
    """One repair of one task. `spots` are the findings that it is meant to remove."""

    task: Task
    name: str
    spots: tuple[_Spot, ...]


class Repairer:
    """Searches for the edits that remove a program's findings.

    `run` runs the program with another text, without replay. `replayed` gives a trial with its effects measured.
    """

    def __init__(
        self,
        original: Trial,
        run: Callable[[Source], Trial],
        replayed: Callable[[Trial], Trial],
        progress: Progress,
    ) -> None:
        self._original = self._current = original
        self._run, self._replayed, self._progress = run, replayed, progress
        self._done: list[_Spot] = []
        self._rejected: set[tuple[str, tuple[_Spot, ...]]] = set()
        self._reasons: dict[_Spot, str] = {}
        self._runs, self._last_run = 0, original.source

    def repair(self) -> tuple[Repair, Source | None]:
        """The result, and the edited text if it may be handed over."""
        report = self._original.report
        if report.scores and report.status != "stopped":
            self._search()
        if self._current is self._original:
            self._restore_saved_files(self._original.source)
            return self._unedited(), None
        last = self._replayed(self._current)
        if missed := proof.disagreement(self._original, last):
            self._restore_saved_files(self._original.source)
            reason = f"No repair was kept, because {missed}."
            return Repair(status="declined", reason=reason, runs=self._runs), None
        self._restore_saved_files(last.source)
        return self._edited(last), last.source

    def _restore_saved_files(self, kept: Source) -> None:
        """Run the text that was kept once more, if the program's saved files are those of a rejected edit."""
        if self._last_run is not kept and any(saves(each.node) for each in kept.statements):
            self._runs += 1
            self._progress("Running the program without the rejected edit, to write its files again")
            self._run(kept)

    def _search(self) -> None:
        """Try all repairs in one run. If that run is rejected, try the first half of them, and so on."""
        most = None
        while self._runs < MOST_RUNS:
            source, attempts = self._edit(most)
            if not attempts:
                return
            if not self._runs:
                self._progress(RUNS_AGAIN)
            self._runs += 1
            self._progress(f"Running the repaired program (run {self._runs})")
            trial, self._last_run = self._run(source), source
            objection = proof.objection(self._original, self._current, trial)
            if objection is None:
                self._current, most = trial, None
                self._done += [each for attempt in attempts for each in attempt.spots]
            elif len(attempts) > 1:
                most = len(attempts) // 2
            else:
                most = None
                self._rejected.add((attempts[0].name, attempts[0].spots))
                self._reasons |= dict.fromkeys(attempts[0].spots, objection)

    def _edit(self, most: int | None) -> tuple[Source, list[_Attempt]]:
        """The current text with the first repair that fits each fault, for at most this many faults."""
        current = self._current
        source, attempts = current.source.as_run(), list[_Attempt]()
        for task in tasks(current.cases, current.history, current.drop):
            spots = tuple(
                dict.fromkeys(
                    (cause.check, self._in_original(cause.place)) for _, cause in task.fault.touched
                )
            )
            if len(attempts) == most or (task.waits and attempts) or set(spots) <= self._accepted():
                continue
            reasons = []
            for repair in task.repairs:
                if (repair.__name__, spots) in self._rejected:
                    continue
                try:
                    edited = repair(source, task.fault)
                except NeedsTheAuthor as error:
                    self._reasons |= dict.fromkeys(spots, str(error))
                    break
                except CannotRepair as error:
                    reasons += [] if isinstance(error, DoesNotApply) else [str(error)]
                    continue
                except Exception as error:  # A fault in one repair must not cost the user the whole trace.
                    reasons.append(f"trueup met an unexpected `{type(error).__name__}` in its own repair")
                    continue
                if edited.texts != source.texts:
                    source = edited
                    attempts.append(_Attempt(task, repair.__name__, spots))
                    break
            else:
                self._reasons = (
                    dict.fromkeys(spots if reasons else (), _why_none_fits(reasons)) | self._reasons
                )
        return source, attempts

    def _accepted(self) -> set[_Spot]:
        return {(each.finding.check, _place(each.finding.where)) for each in self._original.report.accepted}

    def _in_original(self, place: Place | None, source: Source | None = None) -> Place | None:
        now = ((place.file, place.cell), place.line) if place else None
        moves = (source or self._current.source).since_start
        return next((Place(*unit, line) for (unit, line), new in moves.items() if new == now), None)

    def _left(self, findings: Sequence[Finding]) -> tuple[Unrepaired, ...]:
        """The findings that a repair could remove and did not. A question about a strong column is not one."""
        left = []
        encoded = any(check == ENCODED for check, _ in self._done)
        asked = {name for each in self._original.report.findings for name in each.columns}
        for each in findings:
            place = self._in_original(_place(each.where))
            if each.check in (DROPPED, FROM_LABEL):
                column = each.columns[0] if each.columns else each.evidence.get("step", "")
                reason = f"only you can confirm that the column is a leak, with {flag('drop', column)}"
                if each.check == DROPPED and encoded and column not in asked:
                    reason = (
                        "it appeared only after the encoding was repaired. If the column holds the label's means, "
                        "each training row still sees its own label, which scikit-learn's `TargetEncoder` avoids"
                    )
                if column in self._original.drop:
                    reason = next(
                        (why for (check, _), why in self._reasons.items() if check == DROPPED), reason
                    )
            elif self._runs >= MOST_RUNS and (each.check, place) not in self._reasons:
                reason = f"the program had already run {MOST_RUNS} more times, which is the limit"
            else:
                reason = self._reasons.get((each.check, place), "there is no repair for this kind of finding")
            if each.check in KINDS or each.severity != "note":
                # A step that an edit has moved is named by the line that it came from.
                moved = {old for check, old in self._done if check == each.check}
                place = place or (moved.pop() if len(moved) == 1 else None)
                left.append(Unrepaired(where_of(place) if place else None, each.check, each.severity, reason))
        return tuple(left)

    def _unedited(self) -> Repair:
        report = self._original.report
        if not report.scores or report.status == "stopped":
            why = "was stopped" if report.scores else "gave no score that trueup could see"
            return Repair(status="declined", reason=f"The program {why}, so no repair could be proved.")
        left = self._left(report.findings)
        unknown = [why for (check, _), why in self._reasons.items() if check == DROPPED]
        if left or unknown:
            reason = f"Nothing was repaired. {_sentences(left) or f'A column was not dropped, because {unknown[0]}.'}"
            return Repair(status="declined", reason=reason, left=left, runs=self._runs)
        if report.conclusion == "incomplete":
            reason = "Nothing was found to repair, but the program could not be checked in full."
            return Repair(status="declined", reason=reason)
        reason = (
            "The program's comments accept every leak." if report.accepted else "There is no leak to repair."
        )
        return Repair(status="not-needed", reason=reason)

    def _edited(self, last: Trial) -> Repair:
        original = self._original.report
        left, scores = self._left(last.report.findings), proof.repaired_scores(self._original, last)
        known = {(each.check, line_of(each.where)): each.where for each in original.findings}
        edits = tuple(
            Edit(known.get((check, where_of(place))) or where_of(place), check)
            for check, place in dict.fromkeys(self._done)
            if place is not None
        )
        checks = {each.check for each in original.findings}
        undropped = any(DROPPED in each.checks for each in last.scores)
        doubted = [self._in_original(each) or each for each in label_statistics.unrecognised(last)]
        whole = not (undropped or doubted) and all(
            each.severity == "note" and each.check in checks for each in left
        )
        sentences = [
            "The repaired program was run. It still gives every score, from the same models and features"
            + (", and no error or warning is left." if whole else ", but it is not repaired in full."),
            _compared(scores),
            _RECHOSEN if proof.rechosen(self._original, last) else "",
            "Some of its code fails, as it did before." if original.status == "failed" else "",
            "The findings that its comments accept are still there." if last.report.accepted else "",
            "Both runs used `--quick`." if original.quick else "",
            _sentences(left),
            *(
                f"The statistic at {spot(where_of(each))} still uses the labels of the test rows, and later code "
                "passes it on to a model. trueup could not tell how, so check that line yourself."
                for each in doubted
            ),
        ]
        return Repair(
            status="verified" if whole else "partial",
            reason=" ".join(filter(None, sentences)),
            edits=tuple(
                sorted(edits, key=lambda each: (each.where.file, each.where.cell or 0, each.where.line or 0))
            ),
            scores=scores,
            left=left,
            runs=self._runs,
        )


def _why_none_fits(reasons: Sequence[str]) -> str:
    """A clause from the reasons of the last two repairs, which suit the most kinds of code."""
    last = list(dict.fromkeys(reasons[-2:]))
    return f"no edit fits this code ({'; '.join(last)})" if len(last) > 1 else "".join(last)


def _place(where: Where | None) -> Place | None:
    return None if where is None else Place(where.file, where.cell, where.line)


def _compared(scores: Sequence[RepairedScore]) -> str:
    """A sentence on how many of the changed scores were compared with an honest value, with which they all agree."""
    compared = sum(each.honest is not None for each in scores)
    if not compared:
        return "No changed score could be compared with an honest one."
    if compared == len(scores):
        return "Each changed score is within split noise of the honest one."
    return (
        f"Of {count(len(scores), 'changed score')}, {compared:,} could be compared with an honest one, "
        "and each of those is within split noise of it."
    )


def _sentences(left: Sequence[Unrepaired]) -> str:
    places = (f" at {spot(each.where)}" if each.where else "" for each in left)
    return " ".join(
        f"The {each.severity} `{each.check}`{at} is left, because {each.reason}."
        for each, at in zip(left, places, strict=True)
    )
