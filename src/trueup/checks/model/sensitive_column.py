"""The check `sensitive-column`."""

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import ModelFacts
from trueup.checks.model.base import needs_scores
from trueup.data.features import Category, Feature
from trueup.data.names import named_as_personal_trait
from trueup.text import flag, named

_SEXES = (
    {"male", "female"}, {"m", "f"}, {"man", "woman"}, {"men", "women"}, {"männlich", "weiblich"}, {"homme", "femme"},
    {"masculino", "femenino"}, {"masculino", "feminino"}, {"hombre", "mujer"}, {"man", "vrouw"},
)  # fmt: skip
# Beside the two sexes, such a column may have levels for others and for unknown. A grade from A to M has more.
_MOST_LEVELS = 5


class SensitiveColumns(Evidence, frozen=True):
    """What each column seems to hold."""

    traits: dict[str, str]


@needs_scores
def _test(facts: ModelFacts) -> Outcome:
    if facts.models is None:
        return NotApplicable("The scores were made elsewhere, so the columns of their model are not known.")
    features = facts.table.features.only(facts.table.columns)
    traits = {each.name: trait for each in features if (trait := _trait(each))}
    if not traits:
        return Passed("No feature's name or values suggest age, sex or a similar trait.")
    looks, it = ("looks like", "it") if len(traits) == 1 else ("look like", "them")
    kinds = " or ".join(dict.fromkeys(traits.values()))
    return [
        CHECK.finding(
            "note",
            columns=traits,
            message=f"The model uses {named(traits)}, which {looks} {kinds}.",
            fix=f"If offers must not depend on {it}, pass {flag('protected', next(iter(traits)))}"
            f"{' and so on' * (len(traits) > 1)}. That keeps a column out of the model, and compares its groups.",
            evidence=SensitiveColumns(traits),
        )
    ]


def _trait(column: Feature) -> str | None:
    if isinstance(column, Category) and len(column.levels) <= _MOST_LEVELS:
        levels = {level.casefold() for level in column.levels}
        if any(pair <= levels for pair in _SEXES):
            return "sex"
    return named_as_personal_trait(column.name)


CHECK = Check(
    name="sensitive-column",
    casts_doubt_on="neither",
    evidence=(SensitiveColumns,),
    rank=90,
    summary="A feature that looks like age, sex or another trait that laws against discrimination often protect.",
    why="A list that relies on such a column gives offers to some groups more than to others, which a business should "
    "decide knowingly.",
    how="A column's name, or its levels such as `female` and `male`, must suggest the trait. The age of an account or "
    "a device does not count. It is always a note, and no legal judgement.",
    fix="Pass the column to `--protected`, if the model must not use it.",
    test=_test,
)
