"""Lossless JSON forms of estimates, for storing them between requests."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from benchmarks.estimates.attempts import AttemptEstimate
from benchmarks.estimates.intervals import EstimateComponent, IntervalEstimate
from benchmarks.estimates.results import AttemptSummary, ModelEstimates
from benchmarks.metrics.serialization import dump_bounds, dump_tally, load_bounds, load_tallies


def _dump_interval(estimate: IntervalEstimate) -> list[Any]:
    values = estimate.value, estimate.low, estimate.high
    return [*(None if value is None else value.as_integer_ratio() for value in values), dump_bounds(estimate.bounds)]


def _load_interval(data: list[Any]) -> IntervalEstimate:
    value, low, high, bounds = data
    return IntervalEstimate(value and Fraction(*value), Fraction(*low), Fraction(*high), load_bounds(bounds))


def _dump_attempt(estimate: AttemptEstimate) -> list[Any]:
    exam, full_mark, score, *others = estimate
    return [exam, str(full_mark), _dump_interval(score), *others]


def _load_attempt(data: list[Any]) -> AttemptEstimate:
    exam, full_mark, score, *others = data
    return AttemptEstimate(exam, Decimal(full_mark), _load_interval(score), *others)


def _load_components(data: Mapping[str, list[float]]) -> dict[str, EstimateComponent]:
    return {problem: EstimateComponent(*values) for problem, values in data.items()}


def dump_attempt_summary(summary: AttemptSummary) -> list[Any]:
    tallies = {problem: dump_tally(tally) for problem, tally in summary.tallies.items()}
    return [_dump_attempt(summary.estimate), tallies, summary.components, summary.hit_components]


def load_attempt_summary(data: list[Any]) -> AttemptSummary:
    estimate, tallies, components, hit_components = data
    return AttemptSummary(
        _load_attempt(estimate),
        load_tallies([tallies]),
        _load_components(components),
        {name: _load_components(values) for name, values in hit_components.items()},
    )


def _dump_intervals(estimates: Mapping[str, IntervalEstimate]) -> dict[str, Any]:
    return {name: _dump_interval(estimate) for name, estimate in estimates.items()}


def _load_intervals(data: Mapping[str, Any]) -> dict[str, IntervalEstimate]:
    return {name: _load_interval(values) for name, values in data.items()}


def dump_model_estimates(estimates: ModelEstimates) -> dict[str, Any]:
    """Return everything in `estimates` except the model's name. The order of the keys is significant."""
    return {
        "attempts": [_dump_attempt(attempt) for attempt in estimates.attempts.values()],
        "exams": list(estimates.exams),
        "mns": {by: _dump_intervals(group) for by, group in estimates.mns.items()},
        "avg_at_k": _dump_intervals(estimates.avg_at_k),
        "k": estimates.k,
    }


def load_model_estimates(model: str, data: Mapping[str, Any]) -> ModelEstimates:
    attempts = {attempt.exam: attempt for attempt in map(_load_attempt, data["attempts"])}
    return ModelEstimates(
        model,
        attempts,
        {exam: attempts[exam] for exam in data["exams"]},
        {by: _load_intervals(group) for by, group in data["mns"].items()},
        _load_intervals(data["avg_at_k"]),
        data["k"],
    )
