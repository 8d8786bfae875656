"""Sequential sampling: an attempt's next draw, and a forecast of its remaining draws."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from benchmarks.estimates.attempts import DEFAULT_PREDICTION, Attempt, SolutionOutcome, predict_fraction
from benchmarks.estimates.intervals import EstimateComponent
from benchmarks.estimates.judge_errors import PRIOR_ERROR_MODEL, JudgeErrorModel, assign_strata
from benchmarks.estimates.plans import (
    CURRENT_METHOD,
    IntervalMethod,
    Plan,
    PlanEntry,
    SampleKey,
    compute_probabilities,
    make_plan,
)
from benchmarks.metrics.aggregation import UNIT

SuggestedOutcomes = Mapping[SampleKey, SolutionOutcome]
MAX_BLOCKED_FRACTION = Fraction(1, 4)
"""An attempt waits for its blocked draws when they exceed this fraction of all its draws."""
FORECAST_PRIOR_DRAWS = 10
"""The weight, in draws, of the planned risks against the attempt's observed errors in a forecast."""


def advance_plan(
    attempt: Attempt,
    suggested: SuggestedOutcomes,
    seed: str,
    error_model: JudgeErrorModel = PRIOR_ERROR_MODEL,
    *,
    wait_for_blocked: bool = True,
    draw_name: str | None = None,
    first_plan_number: int = 1,
) -> Plan | None:
    """Return the plan with more solutions drawn, or None if nothing is to be drawn now.

    Every draw of `attempt` must be final or blocked (disputed or skipped). With `wait_for_blocked`, sampling
    continues past blocked draws only if the judge's marks for them would not meet the stopping rule either.
    `draw_name` replaces the model's name in the draws. `first_plan_number` is used if `attempt` has no plan.
    """
    if not needs_draw(attempt, suggested, wait_for_blocked=wait_for_blocked):
        return None
    plan = attempt.plan
    if plan is None or _is_outdated(attempt, plan, suggested):
        number = plan.number + 1 if plan else first_plan_number
        return make_plan(seed, draw_name or attempt.model, number, _build_entries(attempt, suggested, error_model))
    if late := _find_late_solutions(attempt, plan):
        return replace(plan, extras=plan.extras | late)
    return replace(plan, round=plan.round + 1)


def needs_draw(attempt: Attempt, suggested: SuggestedOutcomes, *, wait_for_blocked: bool) -> bool:
    """Return whether `advance_plan` would return a plan."""
    plan = attempt.plan
    if attempt.is_sufficient or not attempt.unknown:
        return False
    if plan is None:
        return True
    if attempt.waiting and wait_for_blocked:
        if len(attempt.waiting) > MAX_BLOCKED_FRACTION * len(plan.drawn):
            return False
        if _assume_suggestions(attempt, suggested, attempt.waiting).is_sufficient:
            return False
    # A plan in its last round has drawn all its entries, so only late solutions can outdate it.
    return plan.round < len(plan.probabilities) or bool(_find_late_solutions(attempt, plan))


def _build_entries(attempt: Attempt, suggested: SuggestedOutcomes, error_model: JudgeErrorModel) -> list[PlanEntry]:
    samples = Counter(problem for problem, _ in attempt.marks)
    score_weights = {problem: max(1, attempt.full_marks[problem] // count) for problem, count in samples.items()}
    strata = assign_strata(suggested, attempt.full_marks)
    expected = {
        stratum: (stratum, *error_model.estimate_error(attempt.model, stratum)) for stratum in set(strata.values())
    }
    return [
        PlanEntry(*key, score_weights[key[0]], *suggested[key][:2], *expected[strata[key]], CURRENT_METHOD)
        for key in sorted(attempt.unknown)
    ]


def _find_late_solutions(attempt: Attempt, plan: Plan) -> frozenset[SampleKey]:
    """Return the solutions added or reopened since `plan` was made."""
    return attempt.unknown.difference(plan.pins, plan.extras)


def _is_outdated(attempt: Attempt, plan: Plan, suggested: SuggestedOutcomes) -> bool:
    """Return whether the changes that `plan` cannot use outnumber its draws, so that a new plan costs less."""
    changed_count = sum(
        key not in attempt.unknown or (entry.prediction is None and suggested[key].score is not None)
        for key, (entry, _) in plan.pins.items()
        if key not in plan.drawn
    )
    return changed_count + len(_find_late_solutions(attempt, plan)) > len(plan.drawn)


def _assume_suggestions(attempt: Attempt, suggested: SuggestedOutcomes, keys: frozenset[SampleKey]) -> Attempt:
    """Return `attempt` with the suggestions for `keys` taken as final. It guides the sampler and is never reported."""
    assumed = {key: suggested[key] for key in keys}
    for key, outcome in assumed.items():
        if outcome.score is None:
            assumed[key] = SolutionOutcome(round(DEFAULT_PREDICTION * attempt.full_marks[key[0]]))
    return replace(attempt, marks={**attempt.marks, **assumed})


def forecast_draw_count(
    attempt: Attempt, suggested: SuggestedOutcomes, error_model: JudgeErrorModel = PRIOR_ERROR_MODEL
) -> float:
    """Forecast the number of further draws, assuming that the estimate and the judge's errors do not change."""
    if attempt.is_sufficient:
        return 0
    plan = attempt.plan
    if plan and _is_outdated(attempt, plan, suggested):
        return forecast_draw_count(replace(attempt, plan=None), suggested, error_model)
    plan_entries = (
        [entry for entry, _ in plan.pins.values()] if plan else _build_entries(attempt, suggested, error_model)
    )
    late = _find_late_solutions(attempt, plan) if plan else frozenset()
    assumed_attempt = _assume_suggestions(attempt, suggested, attempt.waiting | late if plan else attempt.unknown)
    if plan and assumed_attempt.is_sufficient:
        return len(late)
    error_ratio, weights = _compute_error_ratio(attempt, plan_entries), Counter(entry.weight for entry in plan_entries)
    entry_counts = Counter((entry.weight, entry.score_weight / UNIT, entry.risk) for entry in plan_entries)
    drawn = len(plan.drawn - plan.extras) if plan else 0
    centre, size = Fraction(assumed_attempt.reported_round.total.low), 0.0
    for number, by_weight in compute_probabilities(weights).items():
        if plan and number <= plan.round:
            continue
        groups = [(points, count * risk, by_weight[weight]) for (weight, points, risk), count in entry_counts.items()]
        model_variance = math.fsum(
            risk * points * points * (1 - probability) / probability for points, risk, probability in groups
        )
        risks = math.fsum(risk * probability for _, risk, probability in groups if probability < 1)
        floor_variance = 0 if plan_entries[0].method is IntervalMethod.SYMMETRIC else model_variance
        component = EstimateComponent(0, 0, error_ratio * model_variance, model_variance, risks, floor_variance)
        margin = Fraction(max(component.margins))
        size = math.fsum(weights[weight] * probability for weight, probability in by_weight.items())
        if attempt.meets_stopping_rule(centre - margin, centre + margin + attempt.unsolved_marks):
            break
    return min(max(size - drawn, 0) + len(late), len(attempt.unknown - attempt.waiting))


def _compute_error_ratio(attempt: Attempt, plan_entries: list[PlanEntry]) -> float:
    """Return the ratio of observed to expected squared error over the final draws of `attempt`."""
    observed = expected = FORECAST_PRIOR_DRAWS * math.fsum(entry.risk for entry in plan_entries) / len(plan_entries)
    for entry, score in attempt.final_draws:
        full_mark = attempt.full_marks[entry.problem] or 1
        error = score / full_mark - predict_fraction(entry, full_mark)
        observed, expected = observed + error * error, expected + entry.risk
    return observed / expected
