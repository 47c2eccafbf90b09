"""Encoding the target column as 1 for the event and 0 for everything else."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.data.encoding import fewest_rows
from trueup.data.names import named_as_staying
from trueup.data.table import Table
from trueup.errors import InputError
from trueup.text import count, flag, listed, named, percent, suggestion

# When neither of two labels is a known word, the rarer is the event, unless it has this share or more.
NEAR_HALF = 0.4
# A target with more values than this is a quantity, and not a list of outcomes.
_MOST_LABELS = 20


def _words(text: str) -> frozenset[str]:
    return frozenset(word.strip() for word in text.split(","))


_YES = _words("1, true, t, yes, y, ja, oui, si, sí, sim, wahr, vrai, verdadero")
_NO = _words("0, false, f, no, n, nein, nee, non, não, nao, falsch, faux, falso")
_EVENTS = _YES | _words(
    "positive, pos, churn, churned, churner, attrited, attrited customer, attrition, exited, left, leaver, "
    "lost, lapsed, cancelled, canceled, terminated, default, defaulted, fraud, fraudulent, spam"
)
_NON_EVENTS = _NO | _words(
    "stay, stayed, stayer, retained, renewed, active, negative, neg, current, existing customer"
)
_PLACEHOLDERS = _words("n/a, #n/a, <na>, nan, null, ?, -, \\n")
# These count as blanks if the target has two other labels, or only yes-or-no words. Otherwise they are labels, as in
# a target with `Fraud` and `None`.
_LABELS_OR_PLACEHOLDERS = _words("na, none")


@dataclass(frozen=True)
class Label:
    """An encoded target. `y` is 1 for the event. Where `known` is false the label is blank, and `y` means nothing.

    `guessed` is true if the event was chosen only because it is the rarer class. `note` is for the report.
    """

    y: NDArray[np.int8]
    known: NDArray[np.bool_]
    positive: str
    negative: str
    guessed: bool
    note: str | None


@dataclass(frozen=True)
class _Class:
    """One class of the target.

    `cells` are its spellings, `name` is the most common, and `key` their shared form.
    """

    key: str
    name: str
    cells: list[object]
    rows: int


def encode_label(table: Table, column: str, positive: str | None) -> Label:
    """Encode a target that has both classes. `positive` names the event; if it is None, the event is inferred."""
    column = table.find(column, "--target")
    classes = _classes(table, column, positive)
    if table.types[column] == "date" and (len(classes) != 2 or table.frame[column].has_nulls()):
        raise InputError(
            f"The target `{column}` holds dates, and a label with two values is needed. Choose a day on which to "
            "predict, and keep the customers who were active on it, with their columns as they were on that day. Add "
            f"a label that is 1 if `{column}` falls within a fixed time after it, such as 90 days, and otherwise 0. "
            f"Audit that label, with {flag('drop', column)}."
        )
    if len(classes) == 1:
        blanks = len(table) - classes[0].rows
        others = f", and is blank in {count(blanks, 'row')}. A blank is an unknown outcome" if blanks else ""
        raise InputError(
            f"The target `{column}` has one value, `{classes[0].name}`{others}. "
            "Rows with the event and rows without it are both needed."
        )
    if positive is None:
        event, guessed = _choose_event(column, classes)
    else:
        event, guessed = _named_class(positive, classes) or _refuse_positive(column, positive, classes), False
    return _encode(table.frame[column], classes, event, guessed)


def apply_label(table: Table, column: str, positive: str) -> Label:
    """Encode new data with an event that was chosen earlier. The data may hold a single class."""
    column = table.find(column, "--target")
    classes = _classes(table, column, positive)
    event = _named_class(positive, classes)
    if event is None and len(classes) > 1:
        _refuse_positive(column, positive, classes)
    return _encode(table.frame[column], classes, event or _Class(_key(positive), positive, [], 0), False)


def match_label(table: Table, column: str, first: Label) -> Label:
    """Encode the target of a second table as `first` was encoded. It may hold a single class.

    A label must be one of the first table's, in any spelling, or the same answer in other words: 1, true and yes.
    """
    classes = _classes(table, column, first.positive)
    event = _matching(first.positive, classes)
    rest = [each for each in classes if each is not event]
    # Where the event was set against several labels together, any other label is one of those.
    if first.negative != f"not {first.positive}" or (event is None and len(rest) > 1):
        other = _matching(first.negative, classes)
        if unknown := [each.name for each in rest if each is not other]:
            raise InputError(
                f"In {table.origin.name}, the target `{column}` has {named(unknown)}, where the training table has "
                f"`{first.positive}` and `{first.negative}`. Write the labels in the same way in both."
            )
    return _encode(table.frame[column], classes, event or _Class("", first.positive, [], 0), False)


def _matching(name: str, classes: list[_Class]) -> _Class | None:
    key = _key(name)
    synonyms = (each for each in classes if any({key, each.key} <= words for words in (_YES, _NO)))
    return next((each for each in classes if each.key == key), None) or next(synonyms, None)


def means_staying(column: str, event: str) -> bool:
    """Whether the event means that the customer stayed: it is a yes, in a column named like `is_active`."""
    return _key(event) in _YES and named_as_staying(column)


def _spell(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return str(cell)


def _as_written(table: Table, column: str, cell: object) -> str:
    """Return a label as the file spells it. Typing has turned `True` and `TRUE` into `true`."""
    if cell not in ("true", "false") or table.original[column].dtype not in (pl.String, pl.Enum):
        return _spell(cell)
    return str(table.original[column].filter(table.frame[column] == cell)[0]).strip()


def _key(name: str) -> str:
    """Normalise a label, ignoring letter case, spacing, a closing full stop and decimals that are all zero."""
    folded = " ".join(name.casefold().split())
    whole, point, decimals = folded.rpartition(".")
    if point and whole and (not decimals or (whole.lstrip("-").isdigit() and not decimals.strip("0"))):
        return whole
    return folded


def _classes(table: Table, column: str, positive: str | None) -> list[_Class]:
    """Return the target's classes, the most common first."""
    cells = table.frame[column]
    counts = cells.drop_nulls().rename("cell").value_counts().sort("count", "cell", descending=[True, False])
    spellings: dict[str, list[tuple[object, int]]] = {}
    for cell, rows in counts.iter_rows():
        spellings.setdefault(_key(_spell(cell)), []).append((cell, rows))
    classes = [
        _Class(
            key,
            _as_written(table, column, found[0][0]),
            [cell for cell, _ in found],
            sum(rows for _, rows in found),
        )
        for key, found in spellings.items()
    ]
    labels = set(spellings) - _PLACEHOLDERS - _LABELS_OR_PLACEHOLDERS
    if len(labels) != 2 and not labels <= _YES | _NON_EVENTS:
        labels |= _LABELS_OR_PLACEHOLDERS
    classes = [each for each in classes if each.key in labels or (positive and each.key == _key(positive))]
    if not classes:
        raise InputError(f"The target `{cells.name}` is blank in every row.")
    return sorted(_join_synonyms(classes), key=lambda each: -each.rows)


def _join_synonyms(classes: list[_Class]) -> list[_Class]:
    """Merge the words for yes into one class and the words for no into another, if the target has only such words."""
    sides = [[each for each in classes if each.key in words] for words in (_YES, _NO)]
    letters_only = all(each.key.isalpha() and len(each.key) == 1 for each in classes)
    if letters_only or sum(map(len, sides)) < len(classes):
        return classes
    return [
        _Class(side[0].key, side[0].name, [c for each in side for c in each.cells], sum(e.rows for e in side))
        for side in sides
        if side
    ]


def _named_class(positive: str, classes: list[_Class]) -> _Class | None:
    """Return the class that `positive` names, or None. 1, true and yes are synonyms, as are 0, false and no."""
    key = _key(positive)
    for each in classes:
        if each.key == key:
            return each
    if all(each.key in _YES | _NO for each in classes):
        return next((c for c in classes for words in (_YES, _NO) if {key, c.key} <= words), None)
    return None


def _refuse_positive(column: str, positive: str, classes: list[_Class]) -> NoReturn:
    names = [each.name for each in classes]
    raise InputError(
        f"--positive: the target `{column}` has no value `{positive}`. It has {named(names)}."
        + suggestion(positive, names[:1000])
    )


def _choose_event(column: str, classes: list[_Class]) -> tuple[_Class, bool]:
    """Return the event class, and whether it was guessed from its rarity. Raise InputError if it cannot be told."""
    if len(classes) > 2:
        raise InputError(
            f"The target `{column}` has {count(len(classes), 'value')} "
            f"({named(each.name for each in classes)}), and two are needed. {_advice_on_many(classes)}"
        )
    common, rare = classes
    for event, other in ((rare, common), (common, rare)):
        if _is_known_event(event.key, other.key):
            return event, False
    if rare.rows / (rare.rows + common.rows) >= NEAR_HALF:
        raise InputError(
            f"The target `{column}` has `{common.name}` in {count(common.rows, 'row')} and `{rare.name}` in "
            f"{rare.rows:,}, so the event cannot be told from its name or its rarity. "
            f"Pass {flag('positive', common.name)} or {flag('positive', rare.name)}."
        )
    return rare, True


def _advice_on_many(classes: list[_Class]) -> str:
    """What to do with a target that has more than two labels. A label is suggested only if its words name an event."""
    if len(classes) > _MOST_LABELS:
        return "If it is an amount or a duration, add a column that says whether the event happened, and audit that."
    events = [each.name for each in classes if _names_an_event(each.key)]
    if len(events) == 1:
        return f"To set `{events[0]}` against the rest, pass {flag('positive', events[0])}."
    several = f" To count {named(events)} together, give them one label in the table." if events else ""
    return f"To set one against the rest, name it with `--positive`.{several}"


def _names_an_event(key: str) -> bool:
    """Whether a label is a word for an event, or holds one without denying it, as `voluntary churn` does."""
    words = set(re.findall(r"[^\W\d_]{2,}", key))
    return bool(words & _EVENTS) and not words & (_NON_EVENTS | {"not", "never"})


def _is_known_event(key: str, other: str) -> bool:
    """Whether the words alone show that `key` is the event and `other` is not."""
    if other in {f"{denial}{gap}{key}" for denial in ("no", "not", "non") for gap in (" ", "-", "_", "")}:
        return True
    # A digit or a letter means little alone: 1 of 1 and 2, or F of F and M.
    if key.lstrip("-").isdigit() or len(key) == 1:
        return key in _YES and (other in _NO or (key, other) == ("1", "-1"))
    if key in _EVENTS:
        return other not in _EVENTS
    return len(other) > 1 and other in _NON_EVENTS and key not in _NON_EVENTS


def _encode(cells: pl.Series, classes: list[_Class], event: _Class, guessed: bool) -> Label:
    rest = [each for each in classes if each is not event]

    def among(values: list[object]) -> NDArray[np.bool_]:
        return cells.is_in(pl.Series(values, dtype=cells.dtype).implode()).fill_null(False).to_numpy()

    is_event = among(event.cells)
    known = is_event | among([cell for each in rest for cell in each.cells])
    negative = rest[0].name if len(rest) == 1 else f"not {event.name}"
    remarks = _remarks(cells.name, event, rest, guessed)
    if placeholders := cells.filter(~known).drop_nulls().unique().sort().to_list():
        remarks.append(f"In `{cells.name}`, {named(placeholders)} is taken as a blank.")
    note = " ".join(remarks) or None
    return Label(is_event.astype(np.int8), known, event.name, negative, guessed, note)


def _remarks(column: str, event: _Class, rest: list[_Class], guessed: bool) -> list[str]:
    remarks = []
    if guessed:
        share = percent(event.rows / (event.rows + rest[0].rows))
        remarks.append(
            f"The event is taken to be `{event.name}`, the rarer value of `{column}` ({share}). "
            f"If it is the other, pass {flag('positive', rest[0].name)}."
        )
    if not event.rows:
        remarks.append(f"No row has the event `{event.name}`: every label in `{column}` is `{rest[0].name}`.")
    shown = rest
    if len(rest) > 1:
        # The privacy gate sees only the rows that are used, and a stray cell may be in one that is left out.
        fewest = fewest_rows(event.rows + sum(each.rows for each in rest))
        shown = [each for each in rest if each.rows >= fewest]
        rare = [count(len(rest) - len(shown), "rare label")] * (len(shown) < len(rest))
        others = listed([*(f"`{each.name}`" for each in shown), *rare])
        remarks.append(f"`{event.name}` is set against {others} together.")
    merged = [named(map(_spell, each.cells)) for each in (event, *shown) if len(each.cells) > 1]
    if merged:
        remarks.append(
            f"In `{column}`, spellings of one label count as one: {listed(merged, last='and also')}."
        )
    return remarks
