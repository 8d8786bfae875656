"""An attempt (one model's solutions to one exam) and the score estimated from its random sample."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from benchmarks.estimates.intervals import (
    EstimateComponent,
    EstimatorTerm,
    IntervalEstimate,
    compute_interval,
    compute_weighted_sum,
    estimate_mean,
)
from benchmarks.estimates.plans import CURRENT_METHOD, ERROR_SCALE, Plan, PlanEntry, SampleKey
from benchmarks.exam import Exam
from benchmarks.metrics.aggregation import UNIT, Bounds, ChoiceOutcome, Tally, aggregate_rows, sum_mean_scores, to_units
from benchmarks.metrics.medals import get_settled_medal

MAX_INTERVAL_WIDTH = Fraction(5, 100)
"""Sampling stops at this interval width, as a fraction of the full mark, when there is no medal to settle."""
DEFAULT_PREDICTION = 0.5
"""The predicted fraction of the full mark for a solution that the judge has not scored."""

HitPredicate = Callable[[ChoiceOutcome], bool | None]


class SolutionOutcome(NamedTuple):
    """A solution's score in units of `aggregation.UNIT` and its chosen option. None means unknown."""

    score: int | None
    option: int | None = None
    options_shown: bool | None = None
    is_unsure: bool = False
    """For a suggestion: whether it has an unsure item, such as one on which a panel's judges differ."""


class AttemptEstimate(NamedTuple):
    """What is reported about an attempt."""

    exam: str
    full_mark: Decimal
    score: IntervalEstimate
    medal: str | None
    firmness: str | None
    round: int
    drawn: int
    drawn_waiting: int

    def dump(self) -> dict[str, Any]:
        return {
            "exam": self.exam,
            **self.score.dump(),
            "full_mark": float(self.full_mark),
            "medal": self.medal,
            "firmness": self.firmness,
            "round": self.round,
            "drawn": self.drawn,
            "drawn_waiting": self.drawn_waiting,
        }


@dataclass(frozen=True)
class Attempt:
    """One model's solutions to one exam, with their sampling plan."""

    model: str
    exam: Exam
    marks: Mapping[SampleKey, SolutionOutcome]
    """The final outcome of every solution."""
    plan: Plan | None = None

    @cached_property
    def full_marks(self) -> dict[str, int]:
        return {problem.id: to_units(problem.full_mark) for problem in self.exam.problems}

    @cached_property
    def unknown(self) -> frozenset[SampleKey]:
        """The solutions that have no final score."""
        return frozenset(key for key, outcome in self.marks.items() if outcome.score is None)

    @cached_property
    def waiting(self) -> frozenset[SampleKey]:
        """The solutions that were drawn and have no final score yet."""
        return self.unknown & self.plan.drawn if self.plan else frozenset()

    @property
    def final_draws(self) -> Iterator[tuple[PlanEntry, int]]:
        """The plan entry and final score of each drawn solution that is final."""
        if self.plan is None:
            return
        for key, (entry, draw_round) in self.plan.pins.items():
            if draw_round <= self.plan.round and (outcome := self.marks.get(key)) and outcome.score is not None:
                yield entry, outcome.score

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        """By the id of each problem that has a solution."""
        rows = (
            (problem, self.model, sample, _to_mark(score), option, options_shown)
            for (problem, sample), (score, option, options_shown, _) in self.marks.items()
        )
        return dict(aggregate_rows(rows)[self.model])

    @cached_property
    def bounds(self) -> Bounds:
        return sum_mean_scores([(problem, self.tallies.get(problem.id) or Tally()) for problem in self.exam.problems])

    def compute_components(self, round_number: int, hit: HitPredicate | None = None) -> dict[str, EstimateComponent]:
        """Estimate each problem's mean fraction of its full mark from the draws up to `round_number`.

        With `hit`, estimate instead the fraction of hits among the samples asked with their options hidden.
        """
        pins, probabilities = (self.plan.pins, self.plan.probabilities[round_number]) if self.plan else ({}, {})
        terms: dict[str, list[EstimatorTerm]] = {problem: [] for problem in self.full_marks}
        for key in sorted(self.marks):  # Float sums depend on their order.
            score, option, options_shown, _ = self.marks[key]
            if hit and options_shown:
                continue
            full_mark, planned = self.full_marks[key[0]], pins.get(key)
            fraction = None if score is None else _to_fraction(score, option, full_mark, hit)
            if planned:
                entry, draw_round = planned
                prediction, risk = _predict_hit(entry, hit) if hit else (predict_fraction(entry, full_mark), entry.risk)
                terms[key[0]].append(
                    (prediction, probabilities[entry.weight], draw_round <= round_number, fraction, risk)
                )
            else:
                terms[key[0]].append((0, 1, True, fraction, 0))
        method = self.plan.method if self.plan else CURRENT_METHOD
        return {problem: estimate_mean(problem_terms, method) for problem, problem_terms in terms.items()}

    def estimate_round(self, round_number: int) -> RoundEstimate:
        components = self.compute_components(round_number)
        total = compute_weighted_sum(
            (self.full_marks[problem] / UNIT, component) for problem, component in components.items()
        )
        return RoundEstimate(round_number, components, total, compute_interval(total, self.bounds))

    @cached_property
    def reported_round(self) -> RoundEstimate:
        """The last finished round, or a later one that meets the stopping rule for any marks of its pending draws."""
        if self.plan is None:
            return self.estimate_round(0)
        unfinished_rounds = [self.plan.pins[key][1] for key in self.waiting - self.plan.extras]
        last_finished = min(unfinished_rounds, default=self.plan.round + 1) - 1
        candidates = [self.estimate_round(number) for number in range(self.plan.round, max(last_finished, 1) - 1, -1)]
        fallback = (
            candidates[-1]
            if last_finished
            else min(candidates, key=lambda candidate: candidate.score.high - candidate.score.low)
        )
        return next(
            (
                candidate
                for candidate in candidates
                if self.meets_stopping_rule(candidate.score.low, candidate.score.high)
            ),
            fallback,
        )

    def meets_stopping_rule(self, low: Fraction, high: Fraction) -> bool:
        """Return whether the interval from `low` to `high` is sufficient to stop sampling."""
        if get_settled_medal(low, high, self.exam.cutoffs):
            return True
        if self.exam.cutoffs and not self.bounds.unsolved:
            return False
        return high - low - self.unsolved_marks <= MAX_INTERVAL_WIDTH * Fraction(self.exam.full_mark)

    @cached_property
    def unsolved_marks(self) -> Fraction:
        """The total full mark of the problems with no solution, which is interval width that grading cannot remove."""
        solved = {problem for problem, _ in self.marks}
        return Fraction(sum(full_mark for problem, full_mark in self.full_marks.items() if problem not in solved), UNIT)

    @cached_property
    def is_sufficient(self) -> bool:
        return self.meets_stopping_rule(self.reported_round.score.low, self.reported_round.score.high)

    @cached_property
    def medal(self) -> str | None:
        return get_settled_medal(self.reported_round.score.low, self.reported_round.score.high, self.exam.cutoffs)

    @property
    def firmness(self) -> str | None:
        """A medal is certain by the final marks alone, firm with twice the margin, settled with it, or else open."""
        cutoffs = self.exam.cutoffs
        if not self.medal:
            return "open" if cutoffs else None
        if get_settled_medal(self.bounds.low, self.bounds.high, cutoffs):
            return "certain"
        wider = compute_interval(self.reported_round.total, self.bounds, margin_factor=2)
        return "firm" if get_settled_medal(wider.low, wider.high, cutoffs) else "settled"

    @property
    def estimate(self) -> AttemptEstimate:
        return AttemptEstimate(
            self.exam.id,
            self.exam.full_mark,
            self.reported_round.score,
            self.medal,
            self.firmness,
            self.reported_round.round,
            len(self.plan.drawn) if self.plan else 0,
            len(self.waiting),
        )


class RoundEstimate(NamedTuple):
    """The estimate from the draws up to one round."""

    round: int
    components: dict[str, EstimateComponent]
    total: EstimateComponent
    score: IntervalEstimate


@lru_cache(4096)
def _to_mark(units: int | None) -> Decimal | None:
    return None if units is None else Decimal(units) / UNIT


def predict_fraction(entry: PlanEntry, full_mark: int) -> float:
    """Return the judge's score as a fraction of `full_mark`, corrected for its bias in the entry's stratum."""
    prediction = DEFAULT_PREDICTION if entry.prediction is None else entry.prediction / (full_mark or 1)
    return min(max(prediction + entry.bias / ERROR_SCALE, 0), 1)


def _predict_hit(entry: PlanEntry, hit: HitPredicate) -> tuple[float, float]:
    """Return the predicted hit and its risk.

    The error model covers scores and not options, so there is no bias correction and every risk is 1.
    """
    prediction = None if entry.prediction is None else _to_fraction(entry.prediction, entry.option, 0, hit)
    return DEFAULT_PREDICTION if prediction is None else prediction, 1


def _to_fraction(score: int, option: int | None, full_mark: int, hit: HitPredicate | None) -> float | None:
    return hit(ChoiceOutcome(score > 0, option, False)) if hit else score / (full_mark or 1)
