"""Which character separates the fields of a text file."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from trueup.data.reading.fields import records
from trueup.data.reading.header import HEAD_ROWS, Head
from trueup.errors import InputError

# In order of preference: a comma is the likeliest to be inside a field of another file.
_USUAL = "\t;|,"
_NAMES = {"tab": "\t", "\\t": "\t", "semicolon": ";", "bar": "|", "pipe": "|", "comma": ",", "space": " "}


def named_separator(given: str) -> str:
    """The character that `--separator` means."""
    separator = _NAMES.get(given.lower(), given)
    if len(separator) != 1 or separator in '"\r\n' or separator.isalnum():
        raise InputError(
            f"--separator: `{given}` cannot separate fields. Give one sign, or one of comma, semicolon, tab, "
            "bar and space."
        )
    return separator


def find_separator(lines: list[str], wanted: Sequence[str]) -> str:
    """The separator that cuts the first lines into a header and even rows."""
    splits = {separator: _split(lines, separator) for separator in _USUAL}
    widths = {separator: _usual_width(rows) for separator, rows in splits.items()}
    candidates = [separator for separator in _USUAL if widths[separator][0] > 1]
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        width, share = _usual_width(_split(lines, " "))
        partly = max(_USUAL[::-1], key=lambda separator: sum(len(row) > 1 for row in splits[separator]))
        return " " if width > 2 and share > 0.9 else partly
    widest = max(width for width, _ in widths.values())

    def merit(separator: str) -> tuple[bool, bool, float]:
        head = Head(splits[separator], wanted)
        width, share = widths[separator]
        return bool(head.width) and not head.is_data(head.likeliest()), 2 * width >= widest, share

    return max(candidates, key=merit)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """The rows up to the first fault, which is reported once the separator is chosen."""
    rows = []
    with suppress(InputError):
        for record in islice(records(lines, separator, ""), HEAD_ROWS):
            if record.fields:
                rows.append(record.fields)
    return rows


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of fields, and the share of rows that have it."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(len(rows), 1)
