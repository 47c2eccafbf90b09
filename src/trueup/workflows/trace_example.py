"""The leaky program that the demo traces."""

from importlib.resources import files
from pathlib import Path

from trueup.files import write_files

_NAME = "leaky_churn.py"


def write_example(folder: Path) -> Path:
    (path,) = write_files(folder, {_NAME: (files("trueup.examples") / _NAME).read_bytes()})
    return path
