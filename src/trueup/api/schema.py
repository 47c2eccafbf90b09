"""The JSON Schemas of reports and policies, generated from their records.

`python -m trueup.api.schema docs/schema` writes the published files.
"""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from trueup.api.report import AnyReport
from trueup.files import write_files
from trueup.results.policy import Policy
from trueup.results.uplift_policy import UpliftPolicy

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_UNORDERED = ("anyOf", "enum", "required")


def schema_files() -> dict[str, str]:
    """The text of each published schema, by file name."""
    return {
        "report.schema.json": _text(AnyReport, "A trueup report"),
        "policy.schema.json": _text(Policy, "A trueup policy"),
        "uplift-policy.schema.json": _text(UpliftPolicy, "A policy of trueup uplift"),
    }


def _text(kind: Any, title: str) -> str:
    schema = {"$schema": _DIALECT, "title": title, **msgspec.json.schema(kind)}
    return json.dumps(_normalised(schema), indent=2, sort_keys=True) + "\n"


def _normalised(part: Any, key: str = "") -> Any:
    """Make a schema the same under every version of Python and msgspec.

    Versions indent docstrings and order choices differently, and only newer msgspec writes `propertyNames`.
    """
    if isinstance(part, dict):
        return {name: _normalised(each, name) for name, each in part.items() if name != "propertyNames"}
    if isinstance(part, list):
        items = [_normalised(each) for each in part]
        return (
            sorted(items, key=lambda each: json.dumps(each, sort_keys=True)) if key in _UNORDERED else items
        )
    return " ".join(part.split()) if key == "description" and isinstance(part, str) else part


if __name__ == "__main__":
    for path in write_files(Path(sys.argv[1] if len(sys.argv) > 1 else "docs/schema"), schema_files()):
        print(path)
