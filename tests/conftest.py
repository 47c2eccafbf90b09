import gc
import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.support import FULL_RUN, unavailable

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# As in the command line. Python's usual rate of searching for cycles costs much once many libraries are loaded.
gc.set_threshold(50_000)
if not FULL_RUN:
    # The tests already use every core, so a library's own threads would only wait for each other.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell's background job ignores Ctrl-C, and so would every process that the tests start in order to interrupt it.
signal.signal(signal.SIGINT, signal.default_int_handler)
# The same holds for a hang-up under `nohup`. A handler that does nothing protects this process and is not inherited.
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(scope="session")
def shared():
    """The folder of public benchmark tables, which is not part of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public benchmark tables are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def run_cli(capsys, monkeypatch):
    """Run the command line in this process, at 80 columns. Gives the exit status, standard output and error."""
    from trueup.cli.app import main

    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return (stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def distributed():
    try:
        import distributed
    except ImportError:
        unavailable("Dask is not installed")
    return distributed


@pytest.fixture(scope="session")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        unavailable("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if the page logs anything, throws, opens a dialog or asks for anything."""
    contexts, trouble = [], []

    def open_page(path, **options):
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []
