"""The `trueup` command. Nothing here loads a numeric library, so that `--help` is quick."""

import errno
import io
import os
import sys
from typing import Annotated, NoReturn

import typer

from trueup.cli.audit import audit
from trueup.cli.demo import demo
from trueup.cli.explain import explain
from trueup.cli.monitor import monitor
from trueup.cli.readout import readout
from trueup.cli.score import score
from trueup.cli.signals import run_stoppably
from trueup.cli.snapshots import snapshots
from trueup.cli.study import study
from trueup.cli.trace import TraceCommand, trace
from trueup.cli.uplift import uplift
from trueup.errors import InputError
from trueup.version import __version__

# A shell gives this status to a program that wrote to a closed pipe: 128 plus the number of SIGPIPE.
_CLOSED_PIPE = 141

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo)
app.command()(snapshots)
app.command()(audit)
app.command()(score)
app.command()(readout)
app.command()(uplift)
app.command()(monitor)
app.command(cls=TraceCommand)(trace)
app.command()(study)
app.command()(explain)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"trueup {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Is a classifier's score real, and what is acting on it worth? Start with: trueup demo"""


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, with its handling of signals."""
    run_stoppably(lambda: run(arguments))


def run(arguments: list[str] | None = None) -> None:
    """Run the command line, and turn each expected failure into one message and an exit status."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            # The stream was closed before the start, as by `>&-`.
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8", "backslashreplace"))
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            app(arguments, prog_name="trueup")
        finally:
            sys.stdout.flush()
    except InputError as error:
        _stop(str(error), 2)
    except OSError as error:
        _exit_if_closed_pipe(error)
        if error.errno != errno.ENOSPC:
            raise
        # Python flushes once more at exit, and would print the same failure.
        sys.stdout = io.StringIO()
        _stop(f"Cannot write {error.filename or 'the output'}: {error.strerror}.", 2)
    except MemoryError:
        _stop(
            "There is not enough memory for this table. Try `--jobs 1`, fewer columns or a sample of the rows.",
            2,
        )
    except SystemExit as stop:
        # Typer and rich answer a closed pipe with exit status 1, which here would mean a finding.
        _exit_if_closed_pipe(stop.__context__)
        # Typer gives that status for an EOFError too, which it takes for the end of a prompt.
        if isinstance(stop.__context__, typer.Abort) and isinstance(stop.__context__.__context__, EOFError):
            raise stop.__context__.__context__ from None
        raise


def _exit_if_closed_pipe(error: BaseException | None) -> None:
    """Exit without a message if the reader of the output has gone, as `head` does once it has its lines."""
    # Windows reports a write to a closed pipe as an invalid argument.
    on_windows = os.name == "nt" and isinstance(error, OSError) and error.errno == errno.EINVAL
    if isinstance(error, BrokenPipeError) or (on_windows and getattr(error, "filename", None) is None):
        sys.stdout = sys.stderr = io.StringIO()
        sys.exit(_CLOSED_PIPE)


def _stop(message: str, status: int) -> NoReturn:
    from trueup.text import printable

    try:
        print(f"trueup: {printable(message)}", file=sys.stderr, flush=True)
    except OSError:
        sys.stderr = io.StringIO()
    sys.exit(status)
