"""The start of `trueup` and `python -m trueup`. Signals are handled before the command line is imported."""

import atexit
import gc
import sys

from trueup.cli.signals import run_stoppably


def main() -> None:
    # Imports make about a million objects that live to the end. Searching those for cycles, at Python's usual rate
    # and again at exit, takes a tenth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A small fit leaves and takes the interpreter lock at every tree, and must not wait 5 ms for it each time.
    sys.setswitchinterval(0.0005)
    # glibc gives a freed block back to the system unless it has seen a larger one freed, and each new array must then
    # fault its pages in again. This block is never written to, so it costs nothing.
    bytes(30_000_000)
    run_stoppably(_command_line)


def _command_line() -> None:
    from trueup.cli import app

    app.run()


if __name__ == "__main__":
    main()
