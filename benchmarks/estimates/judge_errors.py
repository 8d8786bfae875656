"""The judge's error in each stratum of solutions, estimated from the draws that have final marks.

A new plan takes its inclusion probabilities and bias corrections from this model. The plan's estimate is unbiased
even if the model is wrong.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import chain

from benchmarks.estimates.attempts import DEFAULT_PREDICTION, Attempt, SolutionOutcome
from benchmarks.estimates.plans import ERROR_SCALE, SampleKey

UNJUDGED = 0
UNSURE_OFFSET = 100
"""Added to the stratum of a suggestion that has an unsure item."""
DEVIATION_THRESHOLDS = (1, 4, 7)
"""Stratum boundaries, in tenths of the full mark, for a score's distance from the mean of the other samples."""
# Prior mean squared errors, with errors as fractions of the full mark.
# Unsure suggestions have no higher prior: it would take draws from the others before any error justifies that.
PRIOR_JUDGED_MSE, PRIOR_UNJUDGED_MSE = Fraction(4, 100), Fraction(20, 100)
PRIOR_DRAWS, POOLED_DRAWS = 10, 20
"""The prior's weight in draws against all models' data, and that data's weight against one model's."""
MIN_STDDEV = 50
"""A floor that keeps the inclusion probability positive in a stratum with no observed error."""

Moments = tuple[Fraction, Fraction]
"""The mean error and the mean squared error."""


def assign_strata(
    suggested: Mapping[SampleKey, SolutionOutcome], full_marks: Mapping[str, int]
) -> dict[SampleKey, int]:
    """Return the stratum of each solution in `suggested`.

    The tens digit is 1, 2 or 3 for a suggested score of zero, partial or full marks. The units digit classifies the
    score's distance from the problem's other samples. The hundreds digit is 1 if the suggestion is unsure.
    """
    scores: dict[str, dict[SampleKey, int]] = defaultdict(dict)
    for key, outcome in suggested.items():
        if outcome.score is not None:
            scores[key[0]][key] = outcome.score
    strata = dict.fromkeys(suggested, UNJUDGED)
    for problem, samples in scores.items():
        full_mark, total, other_count = full_marks[problem], sum(samples.values()), len(samples) - 1
        for key, score in samples.items():
            deviation = 10 * abs(score * other_count - (total - score))
            band = (
                sum(deviation >= threshold * full_mark * other_count for threshold in DEVIATION_THRESHOLDS)
                if other_count
                else len(DEVIATION_THRESHOLDS) + 1
            )
            strata[key] = (
                UNSURE_OFFSET * suggested[key].is_unsure + 10 * (1 + (score > 0) + (score >= full_mark)) + band
            )
    return strata


@dataclass
class ErrorSums:
    """Running sums of final minus predicted score, in thousandths of the full mark."""

    count: int = 0
    total: int = 0
    squares: int = 0

    def add(self, error: int) -> None:
        self.count += 1
        self.total += error
        self.squares += error * error

    def merge(self, other: ErrorSums) -> None:
        self.count += other.count
        self.total += other.total
        self.squares += other.squares

    def compute_moments(self, prior: Moments, draws: int) -> Moments:
        """Return the moments, counting `prior` as `draws` additional observations."""
        count = self.count + draws
        return (self.total + draws * prior[0]) / count, (self.squares + draws * prior[1]) / count


def sum_errors(attempt: Attempt) -> dict[int, ErrorSums]:
    """Return the judge's errors on the final draws of `attempt`, by stratum."""
    errors: dict[int, ErrorSums] = defaultdict(ErrorSums)
    for entry, score in attempt.final_draws:
        full_mark = attempt.full_marks[entry.problem] or 1
        prediction = (
            round(DEFAULT_PREDICTION * full_mark) if entry.prediction is None else min(entry.prediction, full_mark)
        )
        errors[entry.stratum].add(round(ERROR_SCALE * (score - prediction) / full_mark))
    return dict(errors)


@dataclass(frozen=True)
class JudgeErrorModel:
    """The judge's bias and standard deviation by model and stratum."""

    attempts: Iterable[Attempt] = ()
    """Iterated once, and only if a plan is made. Their marks may omit the solutions that are not final."""
    sums: Mapping[str, Mapping[int, ErrorSums]] = field(default_factory=dict)
    """The errors of further attempts, by model and stratum."""

    @cached_property
    def errors(self) -> dict[tuple[str | None, int], ErrorSums]:
        """The sums by model and stratum. The model None pools all models."""
        errors: dict[tuple[str | None, int], ErrorSums] = defaultdict(ErrorSums)
        attempt_sums = ((attempt.model, sum_errors(attempt)) for attempt in self.attempts)
        for model, sums_by_stratum in chain(self.sums.items(), attempt_sums):
            for stratum, sums in sums_by_stratum.items():
                errors[None, stratum].merge(sums)
                errors[model, stratum].merge(sums)
        return errors

    def estimate_error(self, model: str, stratum: int) -> tuple[int, int]:
        """Return the `bias` and `stddev` for a plan entry of `model` in `stratum`."""
        prior_mse = PRIOR_UNJUDGED_MSE if stratum == UNJUDGED else PRIOR_JUDGED_MSE
        prior = Fraction(0), ERROR_SCALE * ERROR_SCALE * prior_mse
        pooled = self.errors[None, stratum].compute_moments(prior, PRIOR_DRAWS)
        mean, square = self.errors[model, stratum].compute_moments(pooled, POOLED_DRAWS)
        return round(mean), max(MIN_STDDEV, math.isqrt(round(square - mean * mean)))


PRIOR_ERROR_MODEL = JudgeErrorModel()
