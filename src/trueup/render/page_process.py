"""Drawing an audit's page in a second process, which loads its libraries while the audit is still loading its own.

The loading takes twice as long as the drawing. A thread could not do it at the same time, because an import holds the
interpreter lock. The process reads one pickled report from its input, and writes the page to its output.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trueup.render.plots import Chart
    from trueup.results.audit import AuditReport

# Its arguments are the folders in which this process finds its packages.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as module; module.serve()"


@contextmanager
def page_process() -> Iterator[Callable[["AuditReport"], str]]:
    """Yield a function that gives one audit's page. If the process fails, the page is drawn here instead."""
    try:
        process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
    except OSError:
        yield _drawn_here
        return
    with process:
        try:
            yield partial(_drawn_by, process)
        finally:
            process.kill()


def _drawn_by(process: "subprocess.Popen[bytes]", report: "AuditReport") -> str:
    page, _ = process.communicate(pickle.dumps(report))
    # Something that Python runs at its start may have printed too.
    is_page = not process.returncode and page.startswith(b"<!doctype")
    return page.decode() if is_page else _drawn_here(report)


def _drawn_here(report: "AuditReport") -> str:
    from trueup.render.audit.page import audit_page

    return audit_page(report)


def serve() -> None:
    """The work of the second process."""
    gc.disable()
    from trueup.render.audit.charts import audit_charts
    from trueup.render.audit.page import audit_page
    from trueup.render.page import load_templates
    from trueup.render.plots import Chart

    output, sys.stdout = sys.stdout.buffer, sys.stderr
    load_templates("audit")
    # The first figure loads most of matplotlib, and its fonts.
    Chart("first", "", lambda _: None, x="x", y="y").svg()
    report = pickle.load(sys.stdin.buffer)
    charts = audit_charts(report)
    # This process has one thread, so on Linux it is safe to fork.
    output.write(
        audit_page(report, _drawn_on_two_cores(charts) if sys.platform == "linux" else charts).encode()
    )
    output.flush()
    # The audit waits for the exit, and unloading the libraries is slow.
    os._exit(0)


def _drawn_on_two_cores(sections: "dict[str, list[Chart]]") -> "dict[str, list[Chart]]":
    """The same charts with their markup. A fork of this process draws every second one."""
    charts = [chart for section in sections.values() for chart in section]
    reading, writing = os.pipe()
    if not os.fork():
        try:
            os.close(reading)
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump({chart.name: chart.svg() for chart in charts[1::2]}, pipe)
        finally:
            os._exit(0)
    os.close(writing)
    markup = {chart.name: chart.svg() for chart in charts[::2]}
    with os.fdopen(reading, "rb") as pipe:
        markup |= pickle.load(pipe)
    os.wait()
    return {name: [replace(each, markup=markup[each.name]) for each in own] for name, own in sections.items()}
