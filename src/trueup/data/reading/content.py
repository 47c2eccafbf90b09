"""Finding a file, unpacking it, and recognising its format from its bytes."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

from trueup.data import limits
from trueup.data.digest import file_sha256
from trueup.data.reading.folders import expanded
from trueup.errors import InputError
from trueup.text import count, named, suggestion

Format = Literal["text", "parquet", "arrow", "arrow stream", "workbook", "sqlite"]

_FORMATS: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow stream",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"SQLite format 3\x00": "sqlite",
}
_PACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](?:1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_OTHER_KINDS = {
    rb"%PDF": "a PDF document",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\x00 ]": "an archive that must be unpacked first",
    rb"\x80[\x02-\x05]": "a Python pickle, which is never loaded because it can run code",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table)": "a web page or an XML document",
    rb"version https://git-lfs": "a Git LFS pointer, which `git lfs pull` replaces with the data",
}
_OTHER_TABLES = {
    rb"PARE": "an encrypted Parquet file",
    rb"FEA1": "a Feather file of version 1",
    rb"ORC": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"(?s:.{8})DUCK": "a DuckDB database",
    rb"<stata_dta>": "a Stata file",
    rb"\$FL[23]": "an SPSS file",
    rb"\x00{12}\xc2\xea\x81\x60": "a SAS file",
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DAMAGE = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_FORMATS_READ = "trueup reads CSV, Parquet, Arrow, JSON Lines and workbooks."


@dataclass(frozen=True)
class Content:
    """A file's bytes, which can be read many times.

    A plain file stays on disk; piped or unpacked bytes are in memory.
    """

    name: str
    source: Path | bytes

    def open(self) -> io.BufferedReader | io.BytesIO:
        return self.source.open("rb") if isinstance(self.source, Path) else io.BytesIO(self.source)

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def sha256(self) -> str:
        return (
            file_sha256(self.source)
            if isinstance(self.source, Path)
            else hashlib.sha256(self.source).hexdigest()
        )

    def format(self) -> Format:
        """Return the format that the first bytes show. Raise InputError for a known format that is not a table."""
        start = self.start(512)
        for pattern, kind in _OTHER_KINDS.items():
            if re.match(pattern, start):
                raise InputError(f"{self.name} is not a table: it is {kind}. {_FORMATS_READ}")
        # A header may well begin with the letters of a signature, but text has no zero byte.
        if b"\x00" not in start:
            return "text"
        for pattern, kind in _OTHER_TABLES.items():
            if re.match(pattern, start):
                raise InputError(f"{self.name} is {kind}, which cannot be read. {_FORMATS_READ}")
        return next((known for signature, known in _FORMATS.items() if start.startswith(signature)), "text")


def find_file(address: str) -> Content:
    """Return the content at a path. A pipe is read into memory, because it can be read only once."""
    path = expanded(address)
    if not path.exists():
        nearby = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"There is no file {path}.{suggestion(path.name, nearby)}")
    # A name in another encoding than the system's could not be written to a report.
    name = path.name.encode(errors="replace").decode()
    return Content(name, path.absolute() if path.is_file() else path.read_bytes())


def unpack(content: Content) -> Content:
    """Return the content inside a gzip, bzip2, xz or zip file. Any other content is returned unchanged."""
    start = content.start(16)
    packer = next((opener for magic, opener in _PACKERS.items() if re.match(magic, start)), None)
    if packer is None and not start.startswith(b"PK\x03\x04"):
        return content
    try:
        with content.open() as packed:
            limit = max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * packed.seek(0, io.SEEK_END))
            packed.seek(0)
            if packer is None:
                return _unzip(content, zipfile.ZipFile(packed), limit)
            return Content(content.name, _read_at_most(packer(packed), limit, content.name))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"Cannot unpack {content.name}, which may be damaged or cut short: {error}."
        ) from None


def _unzip(content: Content, archive: zipfile.ZipFile, limit: int) -> Content:
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise _too_large(content.name, limit)
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        return content
    files = [name for name in archive.namelist() if name[-1:] != "/" and PurePosixPath(name).name[:1] != "."]
    if len(files) != 1:
        raise InputError(
            f"{content.name} holds {count(len(files), 'file')} ({named(files)}). Unpack it and name the table."
        )
    return Content(content.name, archive.read(files[0]))


def _read_at_most(stream: IO[bytes], limit: int, name: str) -> bytes:
    unpacked = io.BytesIO()
    while block := stream.read(2**22):
        if unpacked.tell() + len(block) > limit:
            raise _too_large(name, limit)
        unpacked.write(block)
    return unpacked.getvalue()


def _too_large(name: str, limit: int) -> InputError:
    return InputError(
        f"{name} unpacks to more than {limit / 2**20:,.0f} MB, the limit for a file of its size. "
        "If the table is really that large, save it as plain CSV or Parquet."
    )
