"""Sampling plans: which of an attempt's solutions each round draws, and with what inclusion probability."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

from benchmarks.errors import InputError
from benchmarks.scoring import DRAW_RANGE, draw_number

ROUND_PERCENTAGES = (8, 14, 22, 32, 45, 60, 78, 100)
"""The expected cumulative percentage drawn by each round. `intervals.Z` is calibrated for these rounds."""
MIN_FIRST_ROUND_SIZE = 12
"""The minimum expected number of solutions drawn in the first round."""
ERROR_SCALE = 1000
"""The full mark in the units of `PlanEntry.bias` and `PlanEntry.stddev`."""

SampleKey = tuple[str, int]
"""A problem's id and a sample's number."""


class IntervalMethod(IntEnum):
    """How a plan's intervals are computed. It is logged, so that a plan's estimates stay the same in every release."""

    SYMMETRIC = 1
    SKEWED = 2


CURRENT_METHOD = IntervalMethod.SKEWED
INTERVAL_METHODS = {method.value: method for method in IntervalMethod}  # Faster than calling the enum.


class PlanEntry(NamedTuple):
    """The data on a solution that is fixed before any draw. Marks are in `aggregation.UNIT` units."""

    problem: str
    sample: int
    score_weight: int
    """The solution's maximum contribution to the exam score."""
    prediction: int | None
    """The judge's score."""
    option: int | None
    """The option that the judge says it chose."""
    stratum: int
    """See `judge_errors.assign_strata`."""
    bias: int
    stddev: int
    """`bias` and `stddev` are those of the final minus the judge's score, according to `JudgeErrorModel`."""
    method: IntervalMethod = IntervalMethod.SYMMETRIC
    """The same for all entries of a plan. A stored row that lacks it is symmetric."""

    @property
    def weight(self) -> int:
        """The sampling weight. Inclusion probabilities proportional to it minimize variance (Neyman allocation)."""
        return self.score_weight * self.stddev

    @property
    def risk(self) -> float:
        """The expected variance of the prediction error, as a fraction of the full mark."""
        return self.stddev * self.stddev / (ERROR_SCALE * ERROR_SCALE)

    def dump(self) -> list[Any]:
        """The row stored in `sample.planned` events and `SamplePlan.pins`. Its order is frozen."""
        return [
            self.problem,
            self.sample,
            self.score_weight,
            self.prediction,
            self.option,
            self.stratum,
            self.bias,
            self.stddev,
            *(() if self.method is IntervalMethod.SYMMETRIC else (self.method.value,)),
        ]

    @classmethod
    def load(cls, row: Sequence[Any]) -> Self:
        problem, sample, score_weight, prediction, option, stratum, bias, stddev, *rest = row
        (method,) = rest or [IntervalMethod.SYMMETRIC]
        if method not in INTERVAL_METHODS:
            raise InputError(f"the interval method {method!r:.20} is unknown; a later release may have written it")
        return cls(
            problem=problem,
            sample=sample,
            score_weight=score_weight,
            prediction=prediction,
            option=option,
            stratum=stratum,
            bias=bias,
            stddev=stddev,
            method=INTERVAL_METHODS[method],
        )


def compute_thresholds(weights: Mapping[int, int]) -> list[dict[int, int]]:
    """Return, by round and weight, the threshold below which a solution's random number draws it.

    `weights` maps each sampling weight to the number of solutions that have it.
    """
    total = sum(weights.values())
    sizes = {min(total, max(MIN_FIRST_ROUND_SIZE, total * percent // 100)) for percent in ROUND_PERCENTAGES}
    return [_allocate_proportionally(weights, size) for size in sorted(sizes)]


def _allocate_proportionally(weights: Mapping[int, int], size: int) -> dict[int, int]:
    """Return thresholds whose probabilities are proportional to the weights, capped at 1, and sum to `size`."""
    limits, remaining_weight = {}, sum(weight * count for weight, count in weights.items())
    for weight in sorted(weights, reverse=True):
        limits[weight] = max(1, min(DRAW_RANGE, size * weight * DRAW_RANGE // remaining_weight))
        if limits[weight] == DRAW_RANGE:
            size, remaining_weight = size - weights[weight], remaining_weight - weight * weights[weight]
    return limits


@dataclass(frozen=True)
class Plan:
    """Every draw of an attempt, fixed in advance. Each round's sample contains the previous round's."""

    number: int
    """A plan with a higher number replaces the attempt's previous plan."""
    pins: dict[SampleKey, tuple[PlanEntry, int]]
    """Each solution that had no final marks, and the round that draws it."""
    round: int = 1
    """The last round that has been drawn."""
    extras: frozenset[SampleKey] = frozenset()
    """Solutions added after the plan was made, which are queued for grading without sampling."""

    @property
    def method(self) -> IntervalMethod:
        return next(iter(self.pins.values()))[0].method

    @cached_property
    def weights(self) -> Counter[int]:
        return Counter(entry.weight for entry, _ in self.pins.values())

    @cached_property
    def probabilities(self) -> dict[int, dict[int, float]]:
        """The cumulative inclusion probabilities by round and weight."""
        return compute_probabilities(self.weights)

    @cached_property
    def drawn(self) -> frozenset[SampleKey]:
        return self.extras | {key for key, (_, draw_round) in self.pins.items() if draw_round <= self.round}

    def find_new_draws(self, previous: Plan | None) -> frozenset[SampleKey]:
        """Return the solutions that this plan draws and `previous`, if it is an earlier state of it, does not."""
        return self.drawn - previous.drawn if previous and previous.number == self.number else self.drawn


def compute_probabilities(weights: Mapping[int, int]) -> dict[int, dict[int, float]]:
    rounds = enumerate(compute_thresholds(weights), 1)
    return {number: {weight: limit / DRAW_RANGE for weight, limit in limits.items()} for number, limits in rounds}


def make_plan(seed: str, model: str, number: int, plan_entries: Iterable[PlanEntry]) -> Plan:
    """Give each entry one random number, and assign it to the first round whose threshold exceeds that number."""
    plan_entries = list(plan_entries)
    rounds = compute_thresholds(Counter(entry.weight for entry in plan_entries))
    draw_rounds = {}
    for entry in plan_entries:
        random_number = draw_number(seed, "sample", number, entry.problem, model, entry.sample)
        draw_rounds[entry.problem, entry.sample] = (
            entry,
            1 + sum(random_number >= limits[entry.weight] for limits in rounds),
        )
    return Plan(number, draw_rounds)
