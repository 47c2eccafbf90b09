"""The one rule for whether a measured effect is real."""

from collections.abc import Iterable
from dataclasses import dataclass

from scipy.special import stdtrit

from trueup.stats.intervals import fold_mean

# An effect from a single split has no standard error. Split noise seldom moves a score by this much.
LARGE_WITHOUT_ERROR = 0.05
# The smallest difference in AUC that is worth reporting.
PRACTICAL_AUC = 0.005


@dataclass(frozen=True)
class Effect:
    """By how much something raises a score: the mean of paired differences over `splits` splits.

    `error` is the mean's standard error, and None where there was one split. `consistent` says that every split
    shows the effect.
    """

    size: float
    error: float | None
    splits: int
    consistent: bool = False

    @classmethod
    def of(cls, differences: Iterable[float | None], overlap: float, paired: bool = True) -> "Effect | None":
        """The effect from one difference for each split, or None if none is defined.

        `overlap` is test rows over training rows. It widens the error, because splits share rows (see `fold_mean`).
        A `paired` difference is between two scores on the same test rows, so any positive one shows the effect. Any
        other must be larger than split noise.
        """
        known = [each for each in differences if each is not None]
        mean = fold_mean(known, overlap)
        if mean is None:
            return cls(known[0], None, 1) if known else None
        return cls(mean.value, mean.error, mean.folds, min(known) > (0 if paired else LARGE_WITHOUT_ERROR))

    def margin(self, level: float) -> float:
        """The size that noise alone stays below with probability `level`, by Student's t."""
        if self.error is None:
            return LARGE_WITHOUT_ERROR
        return float(stdtrit(self.splits - 1, level)) * self.error

    @property
    def interval(self) -> tuple[float, float]:
        """The two-sided 95% interval."""
        return self.size - self.margin(0.975), self.size + self.margin(0.975)

    def is_real(self, least: float) -> bool:
        """Whether the effect reaches `least`, the smallest size that matters, and is not chance.

        It must be above 0 in a one-sided 5% test. On a few splits that test misses a large effect whose size varies,
        such as 0.2 and 0.3 on two splits. So an effect that would be real from one split also counts if it is
        consistent.
        """
        large = self.consistent and self.size > LARGE_WITHOUT_ERROR
        return self.size >= least and (large or self.size > self.margin(0.95))
