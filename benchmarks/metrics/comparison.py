"""Paired comparisons: two models on the same problems, and final medals against the judge's."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

lazy import mpmath

from benchmarks.exam import Exam, Problem
from benchmarks.metrics.aggregation import ProblemTally
from benchmarks.metrics.results import ExamResult, ModelResult, Results, Scope

CONFIDENCE_LEVEL = 0.95
MIN_PAIRED_PROBLEMS = 5
MAX_LARGEST_DIFFERENCES = 20


class PairedMeans(NamedTuple):
    """Two models' mean scores on one problem."""

    problem: Problem
    a: Fraction
    b: Fraction
    no_answers: tuple[int, int]
    """Each model's number of samples that are recorded as "no answer"."""

    @property
    def normalized_difference(self) -> Fraction:
        return (self.a - self.b) / Fraction(self.problem.full_mark)


@dataclass(frozen=True)
class MetricDifference:
    """One metric for two models, over the problems in its scope that are final for both."""

    scope: Scope
    a: Fraction
    b: Fraction
    interval: tuple[float, float] | None
    paired: int
    shared: int
    """The number of problems in the scope of both models."""
    problems: int
    """The number of problems in the scope of either model."""
    no_answers: tuple[int, int]

    @property
    def higher(self) -> str | None:
        """The higher model, "a" or "b", or None unless the interval excludes zero."""
        if self.interval is None or self.interval[0] <= 0 <= self.interval[1]:
            return None
        return "a" if self.a > self.b else "b"

    def dump(self) -> dict[str, Any]:
        return {
            "by": self.scope.by,
            "category": self.scope.category,
            "a": float(self.a),
            "b": float(self.b),
            "difference": float(self.a - self.b),
            "interval": self.interval and list(self.interval),
            "higher": self.higher,
            "problems": self.shared,
            "problems_either": self.problems,
            "problems_paired": self.paired,
            "no_answers": list(self.no_answers),
        }


@dataclass(frozen=True)
class ModelComparison:
    basis: str
    a: str
    b: str
    exams: dict[str, Exam]
    differences: list[MetricDifference]
    largest_differences: list[PairedMeans]
    """The problems with the largest difference as a fraction of the full mark."""

    def dump(self) -> dict[str, Any]:
        return {
            "basis": self.basis,
            "a": self.a,
            "b": self.b,
            "level": CONFIDENCE_LEVEL,
            "differences": [difference.dump() for difference in self.differences],
            "widest": [
                {"problem": problem.id, "full_mark": float(problem.full_mark), "a": float(a), "b": float(b)}
                for problem, a, b, _ in self.largest_differences
            ],
        }


@cache
def _compute_t_quantile(degrees_of_freedom: int) -> float:
    def compute_residual(t: float) -> Any:
        return mpmath.betainc(
            degrees_of_freedom / 2, 0.5, 0, degrees_of_freedom / (degrees_of_freedom + t * t), regularized=True
        ) - (1 - CONFIDENCE_LEVEL)

    return float(mpmath.findroot(compute_residual, 2))


def compute_paired_interval(differences: Sequence[float], limit: float | None = None) -> tuple[float, float] | None:
    """Return Student's t interval for the mean of `differences`, or None if they are too few.

    Equal differences have no variance. Their interval needs `limit`, the largest possible absolute difference: it
    gives that value to the largest fraction of unseen cases that the sample allows (the Clopper-Pearson bound).
    """
    if len(differences) < MIN_PAIRED_PROBLEMS:
        return None
    if len(set(differences)) == 1:
        value, unseen = differences[0], 1 - ((1 - CONFIDENCE_LEVEL) / 2) ** (1 / len(differences))
        return None if limit is None else (value - unseen * (limit + value), value + unseen * (limit - value))
    return compute_mean_interval(len(differences), statistics.fmean(differences), statistics.stdev(differences))


def compute_mean_interval(count: int, mean: float, stddev: float) -> tuple[float, float]:
    """Return Student's t interval for the `mean` of `count` values whose sample standard deviation is `stddev`."""
    margin = _compute_t_quantile(count - 1) * (stddev / math.sqrt(count))
    return mean - margin, mean + margin


def pair_means(a: Sequence[ProblemTally], b: Sequence[ProblemTally]) -> list[PairedMeans]:
    b_tallies = {problem.id: tally for problem, tally in b}
    return [
        PairedMeans(problem, a_mean, b_mean, (a_tally.no_answers, b_tally.no_answers))
        for problem, a_tally in a
        if (b_tally := b_tallies.get(problem.id))
        and (a_mean := a_tally.mean) is not None
        and (b_mean := b_tally.mean) is not None
    ]


def compute_difference(scope: Scope, pairs: list[PairedMeans], shared: int, problems: int) -> MetricDifference:
    # Weighted so that the mean over the problems equals the metric.
    weights = [scope.out_of / Fraction(pair.problem.full_mark) if scope.out_of else len(pairs) for pair in pairs]
    a = [weight * pair.a for weight, pair in zip(weights, pairs, strict=True)]
    b = [weight * pair.b for weight, pair in zip(weights, pairs, strict=True)]
    limit = scope.out_of or len(pairs) * float(max(pair.problem.full_mark for pair in pairs))
    interval = compute_paired_interval([float(x - y) for x, y in zip(a, b, strict=True)], limit)
    no_answers = sum(pair.no_answers[0] for pair in pairs), sum(pair.no_answers[1] for pair in pairs)
    means = statistics.mean(a), statistics.mean(b)
    return MetricDifference(scope, *means, interval, len(pairs), shared, problems, no_answers)


def compare_models(basis: str, a: ModelResult, b: ModelResult) -> ModelComparison:
    differences = []
    pairs_by_problem: dict[str, PairedMeans] = {}
    for scope, cells in a.scopes.items():
        b_cells = b.scopes.get(scope, [])
        if pairs := pair_means(cells, b_cells):
            a_ids, b_ids = ({problem.id for problem, _ in side} for side in (cells, b_cells))
            differences.append(compute_difference(scope, pairs, len(a_ids & b_ids), len(a_ids | b_ids)))
            if scope.by in ("exam", "split"):
                pairs_by_problem.update((pair.problem.id, pair) for pair in pairs)
    unequal = (pair for pair in pairs_by_problem.values() if pair.a != pair.b)
    largest = sorted(unequal, key=lambda pair: (-abs(pair.normalized_difference), -pair.problem.full_mark))[
        :MAX_LARGEST_DIFFERENCES
    ]
    exams = {key: result.exam for key, result in a.exams.items()}
    return ModelComparison(basis, a.model, b.model, exams, differences, largest)


class MedalPair(NamedTuple):
    model: str
    suggested: ExamResult
    final: ExamResult

    @property
    def changed(self) -> bool:
        return self.suggested.medal != self.final.medal

    def dump(self) -> dict[str, Any]:
        return {"model": self.model, "suggested": self.suggested.dump(), "final": self.final.dump()}


def iter_medal_pairs(final: Results, suggested: Results) -> Iterator[MedalPair]:
    """Yield each medal that is settled in both `final` and `suggested`."""
    suggested_exams = {model.model: model.exams for model in suggested.models}
    for model in final.ranked:
        for exam, final_result in model.exams.items():
            suggested_result = suggested_exams.get(model.model, {}).get(exam)
            if suggested_result and suggested_result.medal and final_result.medal:
                yield MedalPair(model.model, suggested_result, final_result)
