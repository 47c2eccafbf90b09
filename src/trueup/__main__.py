"""The start of `trueup` and `python -m trueup`. Signals are handled before the command line is imported."""

from trueup.cli.signals import run_stoppably


def main() -> None:
    run_stoppably(_command_line)


def _command_line() -> None:
    from trueup.cli.process_settings import set_for_speed

    set_for_speed()

    from trueup.cli import app

    app.run()


if __name__ == "__main__":
    main()
