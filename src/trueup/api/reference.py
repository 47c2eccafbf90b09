"""The Python reference, generated from the signatures and docstrings of the public names.

`python -m trueup.api.reference docs/python.md` writes the page. A docstring has prose, and then any of the
sections `Args:`, `Attributes:`, `Returns:`, `Raises:` and `Example:`, each with an indented body.
"""

import inspect
import re
import sys
import textwrap
from pathlib import Path
from typing import Any

from trueup.api.audit import audit
from trueup.api.monitor import monitor
from trueup.api.readout import readout
from trueup.api.report import Report
from trueup.api.score import score
from trueup.api.snapshots import snapshots
from trueup.api.study import study
from trueup.api.trace import trace
from trueup.api.uplift import uplift
from trueup.errors import InputError
from trueup.files import write_files

_INTRODUCTION = """# Python reference

These names are the whole public interface of `import trueup`. Anything else may change. A function's keyword
arguments are the flags of the command with the same name. `make docs` generates this page from the docstrings."""
_SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Examples?):\n", re.MULTILINE)


def public_objects() -> dict[str, Any]:
    """Every public function, class, method and property, by its name in the reference."""
    members = {f"Report.{name}": getattr(Report, name) for name in vars(Report) if not name.startswith("_")}
    named = {
        each.__name__: each
        for each in (audit, score, readout, uplift, monitor, trace, snapshots, study, Report)
    }
    return named | members | {"InputError": InputError}


def sections(public: object) -> dict[str, str]:
    """The sections of an object's docstring by heading, without their indent. The opening prose has the key ""."""
    prose, *rest = _SECTION.split(inspect.getdoc(public) or "")
    bodies = (textwrap.dedent(body).strip() for body in rest[1::2])
    return {"": prose.strip(), **dict(zip(rest[::2], bodies, strict=True))}


def entries(body: str) -> dict[str, str]:
    """Parse lines of the form `name: description`. A description goes on in the indented lines below it."""
    found = re.findall(r"^(\S[^:\n]*): (.*(?:\n +.*)*)", body, re.MULTILINE)
    return {name: " ".join(description.split()) for name, description in found}


def reference() -> str:
    """The whole page, as Markdown."""
    return "\n\n".join([_INTRODUCTION, *(_entry(*each) for each in public_objects().items())]) + "\n"


def _entry(name: str, public: object) -> str:
    blocks = [f"{'###' if '.' in name else '##'} `{name}`"]
    if inspect.isroutine(public):
        blocks.append(f"```python\n{_call(name, public)}\n```")
    for heading, body in sections(public).items():
        if heading in ("Args", "Attributes"):
            rows = [f"| `{key}` | " + text.replace("|", r"\|") + " |" for key, text in entries(body).items()]
            title = "Parameter" if heading == "Args" else "Attribute"
            blocks.append("\n".join([f"| {title} | Meaning |", "|---|---|", *rows]))
        elif heading == "Raises":
            blocks += [f"**Raises** `{error}`: {text}" for error, text in entries(body).items()]
        elif heading == "Returns":
            blocks.append(f"**Returns:** {body}")
        else:
            blocks.append(f"```pycon\n{body}\n```" if heading else body)
    return "\n\n".join(filter(None, blocks))


def _call(name: str, function: Any) -> str:
    """The signature with its defaults and without its types. A default that is a function is shown by name."""
    words: list[str] = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if each.default is not each.empty:
            default = getattr(each.default, "__name__", repr(each.default).replace("'", '"'))
            words.append(f"{each.name}={default}")
        elif each.name != "self":
            words.append(each.name)
    return textwrap.fill(f"{name}({', '.join(words)})", 110, subsequent_indent="    ")


if __name__ == "__main__":
    page = Path(sys.argv[1])
    print(*write_files(page.parent, {page.name: reference()}))
