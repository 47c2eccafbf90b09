"""From bytes to text: the encoding is settled, and checked on the whole file, before anything is parsed."""

import codecs
import io
import re
from dataclasses import dataclass, field

from trueup.data.reading.content import FORMATS_READ, Content
from trueup.errors import InputError

_BLOCK = 2**20
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WINDOWS_BYTES = "trueup-windows-1252"
_NAME_IT = "Name its encoding, as in `--encoding cp1251` or `--encoding shift_jis`, or save it as UTF-8."


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error(_WINDOWS_BYTES, _as_windows)


@dataclass(frozen=True)
class Text:
    """A file that is known to decode."""

    content: Content
    encoding: str
    errors: str = "strict"
    notes: list[str] = field(default_factory=list)

    def open(self) -> io.TextIOWrapper:
        """The text, past any byte-order mark, with every kind of line end turned into a line feed."""
        stream = io.TextIOWrapper(self.content.open(), self.encoding, self.errors)
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream

    def fault(self) -> tuple[int, bytes] | None:
        """The first line that does not decode, and the bytes around it."""
        decoder = codecs.getincrementaldecoder(self.encoding)(self.errors)
        with self.content.open() as stream:
            while True:
                offset, block = stream.tell(), stream.read(_BLOCK)
                try:
                    decoder.decode(block, final=not block)
                except UnicodeError as error:
                    before = self.content.start(offset + getattr(error, "start", 0))
                    return (before.count(b"\n") or before.count(b"\r")) + 1, block
                if not block:
                    return None


def decode(content: Content, encoding: str | None) -> Text:
    """The file as text, in the encoding given or in the one that its bytes show."""
    start = content.start(4096)
    declared = _known(encoding) if encoding else _shown_by(start)
    text = Text(content, declared or "utf-8")
    if not declared and len(re.findall(rb"[\x01-\x08\x0e-\x19]", start)) > len(start) / 50 + 2:
        raise InputError(f"{content.name} is not text, nor a kind of table that is known. {FORMATS_READ}")
    fault = text.fault()
    if fault is None:
        return text
    line, block = fault
    guess = None if declared else _western(content, block)
    if guess is None or guess.fault():
        raise InputError(f"{content.name} is not {text.encoding.upper()} text at line {line:,}. {_NAME_IT}")
    return guess


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding: `{encoding}` is not an encoding. Usual ones are utf-8, utf-16, cp1252 and latin-1."
        ) from None
    return encoding


def _shown_by(start: bytes) -> str | None:
    """The encoding shown by a byte-order mark, or by the zero that UTF-16 puts beside each plain letter."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 6 and min(even, odd) < max(even, odd) / 10:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _western(content: Content, block: bytes) -> Text | None:
    """Windows-1252, if the bytes that are not UTF-8 stand among plain letters as Western accents do."""
    runs = re.findall(rb"[\x80-\xff]+", block)
    foreign = [run for run in runs if "\ufffd" in run.decode(errors="replace")]
    if 2 * sum(len(run) for run in foreign if len(run) > 3) > sum(map(len, foreign)):
        return None
    if 20 * len(foreign) < 19 * len(runs):
        note = "The file mixes UTF-8 with another encoding, which was read as Windows-1252."
        return Text(content, "utf-8", _WINDOWS_BYTES, [note])
    note = "The file is not UTF-8, and was read as Windows-1252. If letters look wrong, pass `--encoding`."
    return Text(content, "cp1252", notes=[note])
