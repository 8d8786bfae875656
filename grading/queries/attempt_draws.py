"""One attempt's estimate, with the rounds and draws behind it. Only that attempt is read."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from benchmarks.errors import InputError, quote_value
from benchmarks.estimates.attempts import Attempt
from benchmarks.estimates.intervals import IntervalEstimate
from benchmarks.metrics.aggregation import UNIT
from grading.models import Campaign, Solution
from grading.queries.sampling import get_attempt_solutions, load_exam_reader


class SampleRound(NamedTuple):
    number: int
    drawn_count: int
    """The number of solutions that it and the earlier rounds drew."""
    score: IntervalEstimate


class Draw(NamedTuple):
    solution: Solution
    round: int | None
    """None for a solution that was added after the plan, and queued without sampling."""
    probability: float
    """Its inclusion probability in the plan's latest round."""
    prediction: Decimal | None
    """The judge's score when the plan was made."""

    def dump(self) -> dict[str, Any]:
        solution = self.solution
        return {
            "problem": solution.problem.key,
            "sample": solution.sample,
            "round": self.round,
            "probability": self.probability,
            "prediction": self.prediction,
            "state": solution.state,
            "score": solution.score,
        }


@dataclass(frozen=True)
class AttemptDraws:
    attempt: Attempt
    rounds: list[SampleRound]
    draws: list[Draw]
    """In the exam's order."""


def load_attempt_draws(campaign: Campaign, model: str, exam: str) -> AttemptDraws:
    """Return the draws of `model` on `exam`. Raise InputError unless it has a solution to that exam."""
    row = campaign.exams.filter(key=exam).first()
    if not (row and (attempts := load_exam_reader(row.pk).load_attempts([model]))):
        raise InputError(f"The model {quote_value(model)} has no solution to the exam {quote_value(exam)}.")
    attempt = attempts[0].attempt
    if (plan := attempt.plan) is None:
        return AttemptDraws(attempt, [], [])
    draw_rounds = [draw_round for _, draw_round in plan.pins.values()]
    rounds = [
        SampleRound(number, sum(other <= number for other in draw_rounds), attempt.estimate_round(number).score)
        for number in range(1, plan.round + 1)
    ]
    draws = []
    for solution in get_attempt_solutions(row.pk, model).select_related("problem").order_by("problem_id", "sample"):
        key = solution.problem.key, solution.sample
        if key in plan.extras:
            draws.append(Draw(solution, None, 1, None))
        elif key in plan.drawn:
            entry, draw_round = plan.pins[key]
            prediction = None if entry.prediction is None else Decimal(entry.prediction) / UNIT
            draws.append(Draw(solution, draw_round, plan.probabilities[plan.round][entry.weight], prediction))
    return AttemptDraws(attempt, rounds, draws)
