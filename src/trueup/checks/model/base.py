"""What the checks of a model share."""

from collections.abc import Callable
from functools import wraps

from trueup.checks.base import NotApplicable, Outcome
from trueup.checks.facts import NO_CLASSIFIER, ModelFacts


def needs_scores(test: Callable[[ModelFacts], Outcome]) -> Callable[[ModelFacts | None], Outcome]:
    """Make a test not applicable to an audit that has no scores."""

    @wraps(test)
    def guarded(facts: ModelFacts | None) -> Outcome:
        return NotApplicable(NO_CLASSIFIER) if facts is None else test(facts)

    return guarded
