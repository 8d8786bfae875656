"""The difference estimator, its variance and its confidence interval."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from benchmarks.estimates.plans import CURRENT_METHOD, IntervalMethod
from benchmarks.metrics.aggregation import UNIT, Bounds

Z = 2.59
"""The critical value that gives simultaneous 95% coverage over a plan's seven rounds before the census."""
MIN_MARGIN_ERRORS = 3.3
"""The least margin, in errors of a full mark. A sample that should hold this many holds none 3.7% of the time."""

EstimatorTerm = tuple[float, float, bool, float | None, float]
"""One solution: its prediction, inclusion probability, whether it was drawn, final mark if any, and risk.

Marks are fractions of the problem's full mark. A solution outside the plan has an inclusion probability of 1.
"""


class EstimateComponent(NamedTuple):
    """The estimate and variance of a mean or a sum. Solutions are drawn independently, so components are additive."""

    low: float
    high: float
    """`low` and `high` are the estimate if every pending draw gets zero, and if every one gets full marks."""
    variance: float = 0
    model_variance: float = 0
    """The variance if each solution's squared error were its risk."""
    risk: float = 0
    """The expected sum of the risks of the draws, excluding those with an inclusion probability of 1."""
    floor_variance: float = 0
    """The part of `model_variance` that MIN_MARGIN_ERRORS applies to. From here on, all are 0 for a symmetric plan."""
    variance_low: float = 0
    variance_high: float = 0
    """The variance with the pending draws as in `low` and in `high`. `variance` takes the worse for each draw."""
    skew_low: float = 0
    skew_high: float = 0
    """The covariance of the estimate and its variance, with the pending draws as in `low` and in `high`."""

    @property
    def margins(self) -> tuple[float, float]:
        """The margins of error below and above. They allow for unobserved errors, so they are zero only in a census.

        If the judge errs one way, a sample with too few errors also understates the variance. So each margin uses the
        variance that is expected at its own end of the interval, as Wilson's score interval does, if that is larger.
        """
        if not self.risk:
            return 0, 0
        unobserved_variance = self.model_variance / self.risk
        floor = MIN_MARGIN_ERRORS * math.sqrt(self.floor_variance / self.risk)

        def compute_margin(skew: float, variance: float) -> float:
            shift = Z * skew / (2 * (variance + unobserved_variance)) if skew > 0 else 0
            return max(floor, Z * (shift + math.sqrt(shift * shift + self.variance + unobserved_variance)))

        return compute_margin(-self.skew_low, self.variance_low), compute_margin(self.skew_high, self.variance_high)


UNSOLVED = EstimateComponent(0, 1)


def estimate_mean(terms: Sequence[EstimatorTerm], method: IntervalMethod = CURRENT_METHOD) -> EstimateComponent:
    """Estimate one problem's mean: the predictions, plus each draw's error divided by its inclusion probability."""
    if not terms:
        return UNSOLVED
    estimate_low = estimate_high = variance = model_variance = total_risk = 0.0
    variance_low = variance_high = skew_low = skew_high = 0.0
    for prediction, probability, drawn, mark, risk in terms:
        estimate_low += prediction
        estimate_high += prediction
        if probability < 1:
            model_variance += risk * (1 - probability) / probability
            total_risk += risk * probability
        if drawn:
            low, high = (-prediction, 1 - prediction) if mark is None else (mark - prediction, mark - prediction)
            estimate_low += low / probability
            estimate_high += high / probability
            variance_factor = (1 - probability) / (probability * probability)
            variance += variance_factor * max(low * low, high * high)
            variance_low += variance_factor * low * low
            variance_high += variance_factor * high * high
            skew_factor = variance_factor * (1 - probability) / probability
            skew_low += skew_factor * low * low * low
            skew_high += skew_factor * high * high * high
    n = len(terms)
    symmetric = estimate_low / n, estimate_high / n, variance / (n * n), model_variance / (n * n), total_risk
    if method is IntervalMethod.SYMMETRIC:
        return EstimateComponent(*symmetric)
    variances = model_variance / (n * n), variance_low / (n * n), variance_high / (n * n)
    return EstimateComponent(*symmetric, *variances, skew_low / n**3, skew_high / n**3)


def compute_weighted_sum(components: Iterable[tuple[float, EstimateComponent]]) -> EstimateComponent:
    scaled = (
        (
            weight * component.low,
            weight * component.high,
            weight * weight * component.variance,
            weight * weight * component.model_variance,
            component.risk,
            weight * weight * component.floor_variance,
            weight * weight * component.variance_low,
            weight * weight * component.variance_high,
            weight * weight * weight * component.skew_low,
            weight * weight * weight * component.skew_high,
        )
        for weight, component in components
    )
    return EstimateComponent(*map(math.fsum, zip(*scaled, strict=True)))


@dataclass(frozen=True)
class IntervalEstimate:
    value: Fraction | None
    """None while a solution in its scope is neither final nor covered by a finished round."""
    low: Fraction
    high: Fraction
    bounds: Bounds
    """The hard bounds from the final marks alone."""

    def dump(self) -> dict[str, Any]:
        return {
            "score": None if self.value is None else float(self.value),
            "low": float(self.low),
            "high": float(self.high),
            "lowest_possible": float(self.bounds.low),
            "highest_possible": float(self.bounds.high),
            "problems": self.bounds.problems,
            "problems_unsolved": self.bounds.unsolved,
            "solutions": self.bounds.solutions,
            "solutions_scored": self.bounds.scored,
        }


def compute_interval(component: EstimateComponent, bounds: Bounds, margin_factor: float = 1) -> IntervalEstimate:
    """Return the confidence interval for `component`, with its margins multiplied by `margin_factor`.

    The estimate is clamped to `bounds` before the margin is added, so that they cannot collapse it to a point.
    """
    if bounds.final or not component.risk:
        return IntervalEstimate(bounds.low if bounds.final else None, bounds.low, bounds.high, bounds)

    def clamp(value: Fraction) -> Fraction:
        return min(max(value, bounds.low), bounds.high)

    estimate_low, estimate_high = (clamp(Fraction(round(end * UNIT), UNIT)) for end in (component.low, component.high))
    below, above = (Fraction(math.ceil(margin_factor * margin * UNIT), UNIT) for margin in component.margins)
    return IntervalEstimate(
        estimate_low if component.low == component.high else None,
        clamp(estimate_low - below),
        clamp(estimate_high + above),
        bounds,
    )
