"""A policy's scikit-learn estimator in memory, whether it comes from an audit or from a model file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from trueup.models.custom import FittedUserModel
from trueup.models.handover import Handover
from trueup.models.scorers import FittedEstimator
from trueup.results.policy import EstimatorModel
from trueup.stats.arrays import Floats


@dataclass(frozen=True, eq=False)
class LoadedEstimator:
    """A fitted estimator, with all that it needs to score.

    Attributes:
        name: The model's name, for messages.
        handover: The frame that it takes, or None if it takes the policy's encoding.
        transform_output: scikit-learn's setting of this name when it was fitted.
        content: The bytes of its model file, or None if it has none.
    """

    estimator: Any
    name: str
    handover: Handover | None
    transform_output: str
    content: bytes | None = None

    @classmethod
    def of(cls, record: EstimatorModel) -> "LoadedEstimator":
        """The estimator that was attached to a policy's record."""
        loaded: LoadedEstimator = vars(record)["loaded"]
        return loaded

    def attach_to(self, record: EstimatorModel) -> EstimatorModel:
        """Keep this estimator with the record, outside its fields, so that it never reaches the JSON."""
        vars(record)["loaded"] = self
        return record

    def plain(self) -> dict[str, Any]:
        """The estimator and plain data, with no class of trueup's. It is what a model file holds."""
        handover = None if self.handover is None else asdict(self.handover)
        return {
            "estimator": self.estimator,
            "name": self.name,
            "handover": handover,
            "transform_output": self.transform_output,
        }

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any], content: bytes | None = None) -> "LoadedEstimator":
        handover = None if plain["handover"] is None else Handover.of(plain["handover"])
        return cls(plain["estimator"], plain["name"], handover, plain["transform_output"], content)

    def probability(self, x: Any) -> Floats:
        """The probability of the event. Any failure of the estimator is raised as InputError."""
        from sklearn import config_context

        with config_context(transform_output=self.transform_output):
            return FittedUserModel(FittedEstimator(self.estimator), self.name).probability(x)
