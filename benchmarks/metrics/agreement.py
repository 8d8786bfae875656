"""Agreement between two sets of scores. Scores are fractions of the full mark, so problems have equal weight."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

MIN_SAMPLE_SIZE = 30
"""A metric based on fewer cases is labelled as unreliable."""
Z_95 = 1.96


class GraderPair(NamedTuple):
    """Two graders' scores of one solution."""

    left: float
    right: float
    graders: int
    """The solution's grader count. Every two of its graders give one pair."""
    frequency: int = 1


@dataclass(frozen=True)
class AgreementStats:
    """Sums of the differences between scores and their reference scores."""

    count: int = 0
    equal: float = 0
    difference: float = 0
    distance: float = 0

    def __add__(self, other: AgreementStats) -> AgreementStats:
        return AgreementStats(
            self.count + other.count,
            self.equal + other.equal,
            self.difference + other.difference,
            self.distance + other.distance,
        )

    def _compute_mean(self, total: float) -> float | None:
        return total / self.count if self.count else None

    @property
    def exact(self) -> float | None:
        return self._compute_mean(self.equal)

    @property
    def error(self) -> float | None:
        return self._compute_mean(self.distance)

    @property
    def bias(self) -> float | None:
        """Positive where the scores are above the reference."""
        return self._compute_mean(self.difference)

    @property
    def too_few(self) -> bool:
        return self.count < MIN_SAMPLE_SIZE


def compute_agreement(pairs: Iterable[GraderPair]) -> AgreementStats:
    pair_stats = (AgreementStats(n, n * (a == b), n * (a - b), n * abs(a - b)) for a, b, _, n in pairs)
    return sum(pair_stats, AgreementStats())


def compute_krippendorff_alpha(pairs: Sequence[GraderPair]) -> float | None:
    """Return Krippendorff's alpha for interval data, or None if all scores are equal, where it is undefined."""
    if len({score for pair in pairs for score in pair[:2]}) < 2:
        return None
    # A score is in one pair for each other grader of its solution, and should count once in all.
    weighted = [(left, right, frequency / (graders - 1)) for left, right, graders, frequency in pairs]
    scores = sum(2 * weight for _, _, weight in weighted)
    mean = sum(weight * (left + right) for left, right, weight in weighted) / scores
    observed = sum(2 * weight * (left - right) ** 2 for left, right, weight in weighted) / scores
    squares = sum(weight * ((left - mean) ** 2 + (right - mean) ** 2) for left, right, weight in weighted)
    return 1 - observed / (2 * squares / (scores - 1))


class Anchoring(NamedTuple):
    difference: float
    low: float
    high: float


def estimate_anchoring(aided: AgreementStats, blind: AgreementStats) -> Anchoring | None:
    """Return how much more often `aided` than `blind` grades equal the judge's, with the Agresti-Caffo 95% interval."""
    if aided.exact is None or blind.exact is None:
        return None
    (a, m), (b, n) = (((side.equal + 1) / (side.count + 2), side.count + 2) for side in (aided, blind))
    margin = Z_95 * sqrt(a * (1 - a) / m + b * (1 - b) / n)
    return Anchoring(aided.exact - blind.exact, max(a - b - margin, -1), min(a - b + margin, 1))
