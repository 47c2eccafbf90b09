"""A file of records that outlives a crash, and that other versions of Python and NumPy can read."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import IO, Any

PROTOCOL = 4


def append(file: IO[bytes], record: object) -> int:
    """Write one record whole, and return its size."""
    buffer = BytesIO()
    _Portable(buffer, PROTOCOL).dump(record)
    size = file.write(buffer.getbuffer())
    file.flush()
    return size


def records(path: Path) -> Iterator[Any]:
    """The records of a file, up to the one that a killed writer left unfinished."""
    if not path.exists():
        return
    with path.open("rb") as file:
        while True:
            try:
                yield pickle.load(file)
            except (EOFError, pickle.UnpicklingError):
                return


class _Portable(pickle.Pickler):
    """NumPy's own pickles name private modules, which moved in version 2."""

    def reducer_override(self, value: Any) -> Any:
        numpy = sys.modules.get("numpy")
        if numpy is not None and isinstance(value, numpy.ndarray):
            content = value.ravel().tolist() if value.dtype == object else value.tobytes()
            return _array, (value.dtype.str, value.shape, content)
        if numpy is not None and isinstance(value, numpy.generic):
            return type(value.item()), (value.item(),)
        return NotImplemented


def _array(dtype: str, shape: tuple[int, ...], content: bytes | list[Any]) -> Any:
    import numpy as np

    if isinstance(content, list):
        return np.array(content, dtype=object).reshape(shape)
    return np.frombuffer(content, dtype=dtype).reshape(shape)
