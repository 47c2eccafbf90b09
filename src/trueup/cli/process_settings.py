"""Settings of the whole process that make a command faster and change no result. The Python functions set none."""

import atexit
import ctypes
import gc
import os
import sys
from contextlib import suppress

# This many new modules between two searches for cycles show that a library is being loaded.
_MANY_MODULES = 20
# The numbers of these parameters in glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MEGABYTE = 2**20


def set_for_speed() -> None:
    _leave_libraries_out_of_collection()
    _reuse_freed_memory()
    # A small fit leaves and takes the interpreter lock at every tree, and must not wait 5 ms for it each time.
    sys.setswitchinterval(0.0005)


def _leave_libraries_out_of_collection() -> None:
    """Imports make about a million objects that live to the end, so Python need not search them for cycles."""
    loaded = len(sys.modules)

    def freeze_after_imports(*_: object) -> None:
        nonlocal loaded
        if len(sys.modules) >= loaded + _MANY_MODULES:
            gc.freeze()
        loaded = len(sys.modules)

    gc.set_threshold(50_000)
    gc.callbacks.append(freeze_after_imports)
    atexit.register(gc.freeze)


def _reuse_freed_memory() -> None:
    """Let a new array take the memory of a freed one, also from another thread, because new pages are slow to get.

    By default glibc gives each thread a heap of its own, and returns most freed arrays to the system.
    """
    if sys.platform == "linux":
        with suppress(AttributeError):  # Another C library has no such function.
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_ARENA_MAX, max((os.cpu_count() or 1) // 2, 1))
            mallopt(_M_MMAP_THRESHOLD, 32 * _MEGABYTE)
            mallopt(_M_TRIM_THRESHOLD, 64 * _MEGABYTE)
