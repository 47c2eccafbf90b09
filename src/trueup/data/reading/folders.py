"""Finding the files of a table that is named by a folder or a glob pattern."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from trueup.errors import InputError
from trueup.text import count, listed

_PATTERN = re.compile(r"[*?]|\[.+\]")
_PARTITION = re.compile(r"([^=]+)=(.*)", re.DOTALL)
_BLANK_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_MARKER = re.compile(r"[._].*|~\$.*|.*(?:\.crc|_\$folder\$)|thumbs\.db|desktop\.ini", re.I | re.S)
_PACKED = r"(?:\.(?:gz|bz2|xz|zip|zst))?"
# A folder's table is its files of the first of these kinds that it has. Those of the second kind are often a
# description or a manifest beside the table.
_KINDS = (
    re.compile(rf"(?is).*\.(?:csv|tsv|tab|psv|parquet|parq|pq|arrows?|feather|ipc|jsonl|ndjson){_PACKED}"),
    re.compile(rf"(?is)(?!readme|licen[cs]e|manifest)(?:[^.]*|.*\.(?:txt|dat|json|xls[xmb]?|ods)){_PACKED}"),
)
# These formats keep the files of deleted and replaced rows beside the current ones.
_LOGS = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


@dataclass(frozen=True)
class File:
    """One file of a table. `name` is its path below the folder, and `partition` has its folders' `key=value` pairs."""

    path: Path
    name: str
    partition: dict[str, str | None]


@dataclass(frozen=True)
class Folder:
    """The files of a table, in the order in which they are read. `notes` are sentences for the report."""

    name: str
    files: list[File]
    notes: list[str]


def find_folder(address: str) -> Folder | None:
    """Return the files of a folder or a pattern, or None if `address` is neither.

    A path that exists is never a pattern, whatever signs its name holds.
    """
    path = expanded(address)
    if path.is_dir():
        root, name, matches = path, path.resolve().name, [path]
    elif os.path.lexists(path) or not _PATTERN.search(str(path)):
        return None
    else:
        root, pattern = _fixed_start(path)
        name = f"{root.resolve().name}/{pattern}"
        found = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 (Path.glob finds hidden files)
        matches = [root / each for each in found if not _is_marked(Path(each), Path(pattern))]
    # As in `data/**`, a folder may match together with its files. They then count as files of the folder.
    folders = {each for each in matches if each.is_dir()}
    outermost = [each for each in matches if folders.isdisjoint(each.parents)]
    inside = [file for each in outermost if each in folders for file in _walk(each)]
    tables = _tables_among(inside)
    paths = sorted([*tables, *(each for each in outermost if each not in folders)], key=_natural_order)
    others = sorted({_printable(each.name) for each in set(inside) - set(tables)})
    if not paths and not path.is_dir():
        raise InputError(f"No file matches {path}.")
    if not paths:
        has = f"only {listed(others)}" if others else "no files"
        raise InputError(f"{path} is a folder with no table in it: it has {has}.")
    note = (
        f"Left out, as no part of the table: {count(len(inside) - len(tables), 'file')} ({listed(others)})."
    )
    outer = list(takewhile(_PARTITION.fullmatch, reversed(root.resolve().parts)))[::-1]
    return Folder(_printable(name), [_file(each, root, outer) for each in paths], [note] if others else [])


def is_part_of(path: Path, address: str) -> bool:
    """Whether a file at `path` is, or once written would be, read as a part of the folder or pattern `address`."""
    table, path = expanded(address), path.resolve()
    if table.is_dir():
        root, pattern = table.resolve(), "**"
    elif os.path.lexists(table) or not _PATTERN.search(str(table)):
        return False
    else:
        root, pattern = _fixed_start(table)
        root = root.resolve()
    if not path.is_relative_to(root) or _is_marked(below := path.relative_to(root), Path(pattern)):
        return False
    return _starts_with(below.parts, Path(pattern).parts)


def _starts_with(parts: tuple[str, ...], patterns: tuple[str, ...]) -> bool:
    """Whether a path, or a folder above it, matches a pattern."""
    if not patterns or not parts:
        return set(patterns) <= {"**"}
    if patterns[0] == "**":
        return _starts_with(parts, patterns[1:]) or _starts_with(parts[1:], patterns)
    return fnmatch(parts[0], patterns[0]) and _starts_with(parts[1:], patterns[1:])


def expanded(address: str) -> Path:
    """The path, with a first part of `~` as the home folder."""
    path = Path(address)
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _fixed_start(path: Path) -> tuple[Path, str]:
    """Split a pattern into the folder in which it starts and the rest. A folder that exists is taken as written."""
    fixed = 0
    for part in path.parts[:-1]:
        if _PATTERN.search(part) and not Path(*path.parts[: fixed + 1]).is_dir():
            break
        fixed += 1
    return Path(*path.parts[:fixed]), Path(*path.parts[fixed:]).as_posix()


def _is_marker(name: str) -> bool:
    """Whether a file or a folder is one that writers and systems leave beside data, such as `_SUCCESS`."""
    return _MARKER.fullmatch(name) is not None and not (name[0] == "_" and _PARTITION.fullmatch(name))


def _is_marked(match: Path, pattern: Path) -> bool:
    """Whether a match is, or lies in, a marker that the pattern does not ask for by its first sign."""
    asked = {part[0] for part in pattern.parts}
    return any(_is_marker(part) and part[0] not in asked & {"_", "."} for part in match.parts)


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files in a folder and below it. Links are followed, except those that lead back up."""
    if (real := folder.resolve()) in above:
        return
    for log, kind in _LOGS.items():
        if any(folder.glob(log)):
            raise InputError(
                f"{folder} is {kind} table, whose files can hold rows that were deleted or replaced. "
                "Export its current rows as Parquet, and name that folder."
            )
    for path in folder.iterdir():
        if not _is_marker(path.name):
            yield from _walk(path, (*above, real)) if path.is_dir() else [path]


def _tables_among(paths: list[Path]) -> list[Path]:
    """The files of a folder that make its table. A Parquet file counts whatever its name, as Hive gives it none."""
    usual = [each for each in paths if _KINDS[0].fullmatch(each.name) or is_parquet(each)]
    return usual or [each for each in paths if _KINDS[1].fullmatch(each.name)]


def is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _natural_order(path: Path) -> tuple[list[list[str | int]], str]:
    """A key that sorts `part-2` before `part-10`, in the same way on every system."""
    pieces = (re.split(r"([0-9]+)", part) for part in path.parts)
    return [[int(each) if at % 2 else each for at, each in enumerate(part)] for part in pieces], str(path)


def _file(path: Path, root: Path, outer: list[str]) -> File:
    below = path.relative_to(root)
    pairs = filter(None, (_PARTITION.fullmatch(_printable(part)) for part in [*outer, *below.parts[:-1]]))
    partition = {
        unquote(pair[1]): None if pair[2] in ("", _BLANK_PARTITION) else unquote(pair[2]) for pair in pairs
    }
    return File(path.absolute(), _printable(below.as_posix()), partition)


def _printable(name: str) -> str:
    """A name in another encoding than the system's could not be written to a report."""
    return name.encode(errors="replace").decode()
