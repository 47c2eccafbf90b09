"""A report as one HTML file that makes no request.

A command's page is a template in templates/ that extends base.html (its opening comment lists the blocks) and is
built from the macros in parts.html. Give `Views.page` a function that calls

    render_page("trace.html", report, charts=..., anything_else=...)

Importing this module is cheap: Jinja is loaded by the first page, and matplotlib by the first figure.

Whatever a template prints is escaped, with control characters spelt out (so print source code a line at a time).
The filters are `prose`, which sets what stands in backticks as code, and the functions of results/phrases.py and
text.py in `_FILTERS`. The page's policy lets no script run but page.js and those named in `scripts`.
"""

import base64
import hashlib
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from trueup.render.checklist import CREDIT, TITLES
from trueup.results import phrases
from trueup.results.common import BaseReport
from trueup.text import capitalised, count, figure, listed, named, percent, printable

if TYPE_CHECKING:
    from jinja2 import Environment
    from markupsafe import Markup

_MOST_EVIDENCE = 24
# A released key whose name would mislead a reader.
_EVIDENCE_NAMES = {"upper_bound": "every contacted churner stays"}
# A phone's screen holds about this many letters of a table, of which the padding of each column takes 1.5.
_PHONE_LETTERS, _PADDING_LETTERS = 44, 1.5
# page.css gives a column of long text or of names at least this width.
_LONG_CELL_LETTERS = 18


def render_page(template: str, report: BaseReport, *, scripts: Sequence[str] = (), **context: Any) -> str:
    """Fill a template. `scripts` are files in templates/, which are set into the page."""
    script = "\n".join(map(_asset, ("page.js", *scripts)))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _environment().get_template(template)
    return page.render(report=report, style=_asset("page.css"), script=script, script_hash=digest, **context)


def load_templates(command: str) -> None:
    """Compile the templates of a command's page before they are needed."""
    for name in _environment().list_templates(["html"]):
        if name.startswith((command, "base", "parts")):
            _environment().get_template(name)


def command_line(
    command: str, subject: str, options: Mapping[str, Any], *, with_commas: Collection[str] = ()
) -> str:
    """A run's command, quoted for a POSIX shell. A list repeats its flag, unless it is one `with_commas`."""
    words = ["trueup", command, f"./{subject}" if subject.startswith("-") else subject]
    for name, value in options.items():
        words += _flag(name, ",".join(value) if name in with_commas and value else value)
    return " ".join(map(_quoted, words))


def _flag(name: str, value: Any) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if isinstance(value, list | tuple):
        return [word for each in value for word in _flag(name, each)]
    if value is None or isinstance(value, bool):
        return [flag] if value else ["--no-header"] if (name, value) == ("header", False) else []
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return [f"{flag}={text}"] if text.startswith("-") else [flag, text]


def _quoted(word: str) -> str:
    """A page cannot show a tab or a line break, so a word that holds one is written as `$'a\\tb'`."""
    if printable(word) == word:
        return shlex.quote(word)
    return "$'" + printable(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"


def _prose(text: str) -> "Markup":
    from markupsafe import Markup

    pieces = re.split("`([^`]+)`", printable(text))
    code, flag = Markup("<code>{}</code>"), Markup('<code class="short">{}</code>')
    return Markup().join(
        # A browser would break a line after a flag's dashes.
        (flag if re.fullmatch("--[ -~]{1,26}", piece) else code).format(piece) if place % 2 else piece
        for place, piece in enumerate(pieces)
    )


def _longest_word(text: str) -> int:
    return max(map(len, text.split()), default=0)


def _fits_a_phone(header: Sequence[str], rows: Sequence[Sequence[object]], words: int) -> bool:
    """Whether a table is narrow enough for a phone. Its header and its first `words` columns can wrap."""

    def width(cell: str, place: int) -> int:
        if place >= words:
            return len(cell)
        return max(_longest_word(cell), _LONG_CELL_LETTERS if len(cell) > 20 or "`" in cell else 0)

    widths = [
        max([_longest_word(name), *(width(str(row[place]), place) for row in rows)])
        for place, name in enumerate(header)
    ]
    return sum(widths) + _PADDING_LETTERS * len(widths) <= _PHONE_LETTERS


def _evidence(evidence: Mapping[str, Any]) -> list[tuple[str, str]]:
    """A finding's evidence as names and values. Lists of records are left to the figures."""
    facts = list(_facts(evidence, ""))
    if len(facts) > _MOST_EVIDENCE:
        return [*facts[:_MOST_EVIDENCE], ("…", f"{len(facts) - _MOST_EVIDENCE:,} more in report.json")]
    return facts


def _facts(evidence: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in evidence.items():
        if isinstance(value, Mapping):
            yield from _facts(value, f"{prefix}{name}: ")
        elif isinstance(value, list | tuple):
            if value and not isinstance(value[0], Mapping):
                yield prefix + name, listed(map(_fact, value), 12)
        elif value is not None:
            yield prefix + _EVIDENCE_NAMES.get(name, name), _fact(value)


def _fact(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)


_FILTERS: dict[str, Callable[..., object]] = {
    "prose": _prose,
    "evidence": _evidence,
    "figure": figure,
    "share": percent,
    "span": phrases.span,
    "counted": count,
    "listed": listed,
    "named": named,
    "thousands": "{:,}".format,
    "longest_word": _longest_word,
    "sentence": capitalised,
}


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("trueup.render"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(_FILTERS)
    environment.globals.update(
        command_line=command_line,
        fits_a_phone=_fits_a_phone,
        CONCLUSIONS=phrases.CONCLUSIONS,
        CHECKLIST_TITLES=TITLES,
        CHECKLIST_CREDIT=CREDIT,
    )
    return environment


def _asset(name: str) -> str:
    return (files("trueup.render") / "templates" / name).read_text(encoding="utf-8")
