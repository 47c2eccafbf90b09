"""How long work tells its caller where it is."""

from typing import Protocol


class Progress(Protocol):
    """Receives the name of the stage that is running and, where it is known, how far along it is."""

    def __call__(self, stage: str, done: int = 0, total: int | None = None) -> None: ...


def silent(stage: str, done: int = 0, total: int | None = None) -> None:
    """A Progress that shows nothing."""
