"""Observers of the few pandas calls that read, draw, stack or summarise rows. None changes a result."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from trueup.tracing.events import Drawn, Grouped, Ranked, Read, Stacked, Summarised

if TYPE_CHECKING:
    from trueup.tracing.record.recorder import Call, Recorder, Steps

STATISTICS = ("mean", "median", "std", "min", "max", "quantile", "mode")
SCALINGS = {"scale": "mean", "minmax_scale": "min", "robust_scale": "median", "maxabs_scale": "max"}
_FEWEST_ROWS = 20


def read(recorder: Recorder, call: Call) -> Steps:
    yield
    if _is_table(call.result) or hasattr(call.result, "get_columns"):
        named = _is_table(call.result) and any(name is not None for name in call.result.index.names)
        labels = recorder.table(call.result.index.to_frame(index=False)) if named else None
        recorder.write(Read(call.place, recorder.table(call.result), labels))


def sample(recorder: Recorder, call: Call) -> Steps:
    """`sample` on a frame, a series or their groups."""
    source = call.args[0] if hasattr(type(call.args[0]), "iloc") else call.args[0].obj
    yield
    if call.kwargs.get("axis") in (1, "columns") or len(call.result) < _FEWEST_ROWS:
        return
    by_label = source.index.is_unique
    positions = source.index.get_indexer(call.result.index) if by_label else call.inner.get("taken")
    if positions is not None and len(positions) == len(call.result):
        recorder.write(Drawn(call.place, "sample", [recorder.table(source)], np.asarray(positions)))


def note_taken(outer: Call, args: tuple[Any, ...], result: Any) -> Any:
    """Keep the positions that `sample` takes, since row labels can repeat."""
    if outer.name == "sample" and len(args) > 1:
        outer.inner["taken"] = args[1]
    return result


def concat(recorder: Recorder, call: Call) -> Steps:
    yield
    parts = call.argument(0, "objs")
    if call.argument(1, "axis") in (1, "columns") or not isinstance(parts, (list, tuple)):
        return
    parts = [part for part in parts if part is not None and len(part)]
    if _is_table(call.result) and 1 < len(parts) <= 50 and max(map(len, parts)) >= _FEWEST_ROWS:
        tables = [recorder.table(part) for part in parts]
        recorder.write(Stacked(call.place, tables, recorder.table(call.result)))


def statistic(recorder: Recorder, call: Call) -> Steps:
    source = call.args[0]
    yield
    if not _is_table(source) or call.kwargs.get("axis") in (1, "columns"):
        return
    quantiles = call.argument(1, "q") if call.name == "quantile" else ()
    shares = tuple(np.atleast_1d(0.5 if quantiles is None else quantiles).tolist())
    recorder.write(Summarised(call.place, call.name, recorder.table(source), shares))


def scaling(recorder: Recorder, call: Call) -> Steps:
    """`sklearn.preprocessing.scale` and its like, which take a statistic and apply it in one call."""
    if call.kwargs.get("axis", 0) == 0:
        recorder.write(Summarised(call.place, SCALINGS[call.name], recorder.table(call.argument(0, "X"))))
    yield


def groupby(recorder: Recorder, call: Call) -> Steps:
    """`groupby` and `pivot_table`."""
    source = call.args[0]
    by = call.argument(1, "by") if call.name == "groupby" else call.argument(2, "index")
    yield
    if _is_table(source) and by is not None:
        _grouped(recorder, call, source, by if isinstance(by, list) else [by])


def crosstab(recorder: Recorder, call: Call) -> Steps:
    keys, values = call.argument(0, "index"), call.argument(1, "columns")
    yield
    if _is_table(keys) and _is_table(values) and keys.index.equals(values.index):
        _grouped(recorder, call, values, [keys])


def correlation(recorder: Recorder, call: Call) -> Steps:
    """`corr` and `corrwith`. Which column is the label shows only once a model is fitted."""
    source, other = call.args[0], call.argument(1, "other")
    yield
    if not _is_table(source) or source.ndim != 2 or not source.columns.is_unique:
        return
    x = recorder.table(source[list(call.result.index)])
    if call.name == "corr":
        recorder.write(Ranked(call.place, "corr", x, None, None))
    elif getattr(other, "ndim", 0) == 1 and len(other) == len(source):
        recorder.write(Ranked(call.place, "corrwith", x, recorder.table(other), None))


def _grouped(recorder: Recorder, call: Call, source: Any, by: list[Any]) -> None:
    frame = source.to_frame() if source.ndim == 1 else source
    keys = [frame[key] if np.isscalar(key) and key in frame.columns else key for key in by]
    if keys and all(hasattr(key, "iloc") and key.ndim == 1 for key in keys):
        keys = [key if key.index.equals(frame.index) else key.reindex(frame.index) for key in keys]
        table = sys.modules["pandas"].concat([*keys, frame], axis=1)
        recorder.write(Grouped(call.place, recorder.table(table), len(keys)))


def _is_table(value: Any) -> bool:
    return hasattr(type(value), "iloc") and len(value) >= _FEWEST_ROWS and value.size > 0
