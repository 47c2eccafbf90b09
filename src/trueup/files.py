"""Files that are written whole or not at all, and private temporary folders that do not outlive their run."""

import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trueup.errors import InputError

_LOCK, _LOCKED = "lock", "locked"
_FOLDERS = ".trueup-" + "[0-9a-f]" * 16
# On Windows a file keeps its folder's access list when it is moved, so the folder must inherit that of its parent.
_PRIVATE = 0o700 if os.name == "posix" else 0o777
# On a network drive, a lock does not exclude the other threads of the process that holds it.
_own_folders: dict[str, Path] = {}


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """During the block, SIGTERM and SIGHUP raise SystemExit(128 + signal), so that every `finally` runs.

    Only the first signal raises, so a second cannot interrupt the cleaning up. A signal that is ignored (as under
    `nohup`) or that already has a handler is left alone. Outside the main thread the block changes nothing.
    """
    arrived: list[int] = []

    def stop(number: int, frame: object) -> None:
        arrived.append(number)
        if len(arrived) == 1:
            raise SystemExit(128 + number)

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for each in signal.Signals:
                if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) == signal.SIG_DFL:
                    restore.callback(signal.signal, each, signal.SIG_DFL)
                    signal.signal(each, stop)
        yield


@contextmanager
def private_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty folder that only this user can open, in `parent` or else in the system's temporary folder.

    It is removed when the block ends, also after Ctrl-C, SIGTERM or SIGHUP. If the process is killed outright, the
    next call with the same `parent` removes it.
    """
    from filelock import FileLock

    parent = Path(tempfile.gettempdir()) if parent is None else parent
    remove_abandoned_folders(parent)
    folder = parent / f".trueup-{secrets.token_hex(8)}"
    with exiting_on_signals(), ExitStack() as cleanup:
        _own_folders[folder.name] = folder.absolute()
        cleanup.callback(_own_folders.pop, folder.name)
        cleanup.callback(_remove, folder)
        folder.mkdir(_PRIVATE)
        # The system releases the lock when the process dies. On a drive without locks the folder gets no mark, and
        # so no other run removes it.
        with suppress(NotImplementedError, OSError):
            cleanup.enter_context(FileLock(folder / _LOCK, timeout=0))
            (folder / _LOCKED).touch()
        (folder / "files").mkdir()
        cleanup.callback(_remove, folder / "files")
        yield folder / "files"


def remove_abandoned_folders(parent: Path) -> None:
    """Remove the private folders in `parent` whose process has died. Those of running processes stay."""
    from filelock import FileLock

    for folder in parent.glob(_FOLDERS):
        with suppress(NotImplementedError, OSError):
            if folder.name not in _own_folders and not folder.is_symlink() and (folder / _LOCKED).exists():
                with FileLock(folder / _LOCK, timeout=0):
                    pass
                _remove(folder)


def remove_own_folders() -> None:
    """Remove this process's private folders, when it must end without leaving their blocks. Any thread may call it."""
    for folder in list(_own_folders.values()):
        _remove(folder)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def prepare_folder(folder: Path, create: bool = True) -> None:
    """Check that a folder can be written, so that an error is raised before any long work starts.

    Unless asked to `create` it, the nearest folder that exists is checked, and a run that fails leaves no empty one.
    """
    # A report that is saved to such a name is one file, unless the folder exists.
    create |= folder.suffix.lower() == ".json"
    nearest = folder if create else next(filter(os.path.lexists, (folder, *folder.parents)), folder)
    try:
        if create or nearest == folder:
            folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=nearest):
            pass
    except FileExistsError:
        raise InputError(f"Cannot write to {folder}: it is a file, and a folder is needed.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path in a private folder beside `path`. If the block succeeds, the file written there replaces `path`.

    The new file keeps the permissions of the one that it replaces. Other temporary files may go in the same folder.
    """
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    try:
        with private_folder(path.parent) as folder:
            scratch = folder / path.name
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            with suppress(OSError):
                shutil.copymode(path, scratch)
            scratch.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def write_files(
    folder: Path, contents: Mapping[str, str | bytes], set_aside: Iterable[str] = ()
) -> list[Path]:
    """Write each text or bytes to its file name in `folder`, and return the paths.

    No existing file is replaced until all the new ones have been written. The files named in `set_aside` then get
    `.old` added to their names.
    """
    prepare_folder(folder)
    with ExitStack() as pending:
        for name, content in contents.items():
            scratch = pending.enter_context(replacing(folder / name))
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)
        for name in set_aside:
            (folder / name).replace(folder / f"{name}.old")
    return [folder / name for name in contents]
