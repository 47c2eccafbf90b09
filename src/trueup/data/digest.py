"""A file's SHA-256, which the command line can start to compute while it is still loading its libraries."""

import hashlib
from contextlib import suppress
from pathlib import Path
from threading import Thread

# A thread waits for the interpreter lock twice for each block, so the blocks are large.
_BLOCK = 2**22
_State = tuple[int, int, int, int]
_started: dict[_State, tuple[Thread, list[str]]] = {}


def hash_ahead(address: str) -> None:
    """Start to hash the file at this address, if it is an ordinary file. Its reader reports any fault."""
    path, result = Path(address), list[str]()

    def run() -> None:
        with suppress(OSError):
            result.append(_hashed(path))

    with suppress(OSError, ValueError):
        if path.is_file():
            thread = Thread(target=run, daemon=True)
            _started[_state(path)] = thread, result
            thread.start()


def file_sha256(path: Path) -> str:
    """The hash from `hash_ahead` if the file has not changed since, and otherwise a new one."""
    if started := _started.pop(_state(path), None):
        thread, result = started
        thread.join()
        if result:
            return result[0]
    return _hashed(path)


def _state(path: Path) -> _State:
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _hashed(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BLOCK):
            digest.update(block)
    return digest.hexdigest()
