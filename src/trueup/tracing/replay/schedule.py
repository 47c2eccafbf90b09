"""Spending replay's time: every plan once, the gravest first, and then further splits while time is left."""

from __future__ import annotations

import pickle
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from trueup.tracing import log, measures
from trueup.tracing.replay.code import corrected_code
from trueup.tracing.replay.execute import Replay, StepError
from trueup.tracing.replay.plan import Job, Measured, Rescored, Stopped, Verified

SPLITS = 5
_FEWEST_SPLITS = 3
# Minor plans, and splits beyond the fewest, are not begun once this share of the time is gone.
_SHARE_FOR_MORE = 0.25
_WORTH_REPEATING = 0.004


def serve(job: Job, result: Path) -> None:
    """Write each answer as it comes, so that those so far survive if the process is ended."""
    if job.path is not None:
        sys.path.insert(0, job.path)
    with result.open("wb") as file:
        for answer in answers(job):
            log.append(file, answer)


def answers(job: Job) -> Iterator[Verified | Measured | Stopped | Rescored]:
    start = time.monotonic()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield from _rescore(job)
        going: list[tuple[Replay, list[bool]]] = []
        for plan in job.plans:
            limit = job.seconds * (_SHARE_FOR_MORE if plan.minor and plan is not job.plans[0] else 1)
            if time.monotonic() - start + plan.seconds * (3 - plan.one_cause + bool(plan.strict)) > limit:
                yield Stopped(plan.id, plan.model.step.place, out_of_time(limit))
                continue
            try:
                replay = Replay(plan, job.seed)
                verified = replay.verify()
                yield verified
                if any(verified.agrees):
                    reuse = plan.one_cause and not (plan.search or plan.candidates)
                    measured = replay.measure(0, [not reuse] * len(plan.variants))
                    measured = replace(measured, variants=[verified.scores]) if reuse else measured
                    yield replace(measured, code=corrected_code(plan, job.seed))
                    going += [(replay, _moved(measured))] if replay.repeatable else []
            except StepError as error:
                yield Stopped(plan.id, error.place, str(error))
            except Exception as error:
                yield Stopped(
                    plan.id, plan.model.step.place, f"replay failed ({type(error).__name__}: {error})"
                )
        for round_ in range(1, SPLITS):
            for replay, variants in going:
                needed = round_ < _FEWEST_SPLITS and not replay.plan.minor
                limit = job.seconds * (1 if needed else _SHARE_FOR_MORE)
                fits = 1 + sum(variants) + bool(replay.plan.strict)
                if time.monotonic() - start + replay.plan.seconds * fits < limit:
                    with suppress(Exception):  # A split too small for a step adds nothing to the spread.
                        yield replay.measure(round_, variants)


def out_of_time(seconds: float) -> str:
    return f"refitting it does not fit into the {seconds:g} seconds allowed, which `--replay-seconds` raises"


def _rescore(job: Job) -> Iterator[Rescored]:
    for each in job.rescores:
        with suppress(ValueError, TypeError):
            options = pickle.loads(each.measure.options or b"")
            yield Rescored(
                each.id, measures.measure(each.measure.function or "", options, each.first, each.second)
            )


def _moved(measured: Measured) -> list[bool]:
    """The variants that moved a score enough on the first split to be worth measuring on more."""
    return [
        any(
            abs(fmean(values) - fmean(plain[name])) > _WORTH_REPEATING
            for early, plain in zip(variant or [], measured.plain)
            for name, values in early.items()
            if name in plain
        )
        for variant in measured.variants
    ]
