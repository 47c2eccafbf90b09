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
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trueup.results.audit import AuditReport


@contextmanager
def page_process() -> Iterator[Callable[["AuditReport"], str]]:
    """Yield a function that gives one audit's page. If the process fails, the page is drawn here instead."""
    # It must find the same packages as this process, and no file that merely lies in the working folder.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    try:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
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
    return _drawn_here(report) if process.returncode else page.decode()


def _drawn_here(report: "AuditReport") -> str:
    from trueup.render.audit.page import audit_page

    return audit_page(report)


def _serve() -> None:
    from trueup.render.audit.page import audit_page
    from trueup.render.page import load_templates
    from trueup.render.plots import Chart

    output, sys.stdout = sys.stdout.buffer, sys.stderr
    load_templates("audit")
    # The first figure loads most of matplotlib, and its fonts.
    Chart("first", "", lambda _: None, x="x", y="y").svg()
    output.write(audit_page(pickle.load(sys.stdin.buffer)).encode())
    output.flush()
    # The audit waits for the exit, and unloading the libraries is slow.
    os._exit(0)


if __name__ == "__main__":
    gc.disable()
    _serve()
