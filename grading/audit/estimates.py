"""Computes estimates from a log. Each draw is repeated from the seed, and must equal the logged draw."""

from dataclasses import replace
from typing import assert_never

from benchmarks.errors import ErrorContext, InputError
from benchmarks.estimates.plans import ERROR_SCALE, Plan, PlanEntry, make_plan
from benchmarks.estimates.results import AttemptKey, Estimates, compute_estimates
from benchmarks.exam import SolutionKey
from benchmarks.metrics.aggregation import to_units
from benchmarks.scoring import rename_draw_name
from grading.audit.events import EventKind, SampleDrawn, SamplePlanned
from grading.audit.replay import ReplayedCampaign
from grading.audit.solution_state import ReplayedSolution


def compute_logged_estimates(replay: ReplayedCampaign) -> Estimates | None:
    """Return the estimates that the log gives, or None if it has no sample plan."""
    plans = replay_plans(replay)
    return compute_estimates(replay.exams, replay.iter_score_rows(), plans) if plans else None


def replay_plans(replay: ReplayedCampaign) -> dict[AttemptKey, Plan]:
    """Return the current sample plan of each attempt that has one. Raise InputError for an invalid plan or draw."""
    plans: dict[AttemptKey, Plan] = {}
    plan_event_numbers: dict[AttemptKey, int] = {}
    draw_names: dict[str, str] = {}
    discarded_number = 0
    for number, payload in replay.sample_events:
        if payload["kind"] == EventKind.MODEL_RENAMED:
            rename_draw_name(draw_names, payload["old"], payload["new"])
            for old_key in [key for key in plans if key[0] == payload["old"]]:
                new_key = payload["new"], old_key[1]
                plans[new_key], plan_event_numbers[new_key] = plans.pop(old_key), plan_event_numbers.pop(old_key)
            continue
        key = payload["model"], payload["exam"]
        with ErrorContext(f"event {number}"):
            match payload["kind"]:
                case EventKind.SAMPLE_PLANNED:
                    previous_number = plans[key].number if key in plans else discarded_number
                    plans[key] = _replay_plan(replay.seed, draw_names.get(key[0], key[0]), previous_number, payload)
                    plan_event_numbers[key] = number
                case EventKind.PLAN_DISCARDED:
                    if key not in plans or plans.pop(key).number != payload["plan"]:
                        raise InputError("it discards a plan that is not current")
                    discarded_number = max(discarded_number, payload["plan"])
                case EventKind.SAMPLE_DRAWN:
                    plans[key] = _replay_draw(plans.get(key), payload)
                case _:
                    assert_never(payload)
    if plans:
        _validate_plan_entries(replay, plans, plan_event_numbers)
    return plans


def _replay_plan(seed: str, draw_name: str, previous_number: int, payload: SamplePlanned) -> Plan:
    """Return the plan that `payload` declares, before its first round."""
    if payload["plan"] != previous_number + 1:
        raise InputError(f"plan number {payload['plan']} is out of sequence")
    entries = [PlanEntry.load(row) for row in payload["solutions"]]
    if (
        len({(entry.problem, entry.sample) for entry in entries if entry.score_weight > 0}) != len(entries)
        or not entries
    ):
        raise InputError("the plan must name each of its solutions once, with a positive weight")
    if not all(abs(entry.bias) <= ERROR_SCALE and 0 < entry.stddev <= ERROR_SCALE for entry in entries):
        raise InputError("an entry's bias or stddev exceeds the full mark, or its stddev is not positive")
    if len({entry.method for entry in entries}) > 1:
        raise InputError("the plan's entries have different interval methods")
    return replace(make_plan(seed, draw_name, payload["plan"], entries), round=0)


def _replay_draw(plan: Plan | None, payload: SampleDrawn) -> Plan:
    """Return `plan` after the draw in `payload`: its next round, or extra solutions outside its entries."""
    if plan is None or plan.number != payload["plan"]:
        raise InputError("it draws from a plan that is not current")
    slots = {(problem, sample) for problem, sample in payload["solutions"]}
    if payload["round"] == plan.round > 0 and slots.isdisjoint(plan.pins):
        return replace(plan, extras=plan.extras | slots)
    next_plan = replace(plan, round=plan.round + 1)
    if payload["round"] != next_plan.round or next_plan.round not in plan.probabilities:
        raise InputError(f"round {payload['round']} is out of sequence")
    if slots != next_plan.drawn - plan.drawn:
        raise InputError("these are not the solutions that the seed draws")
    return next_plan


def _validate_plan_entries(
    replay: ReplayedCampaign, plans: dict[AttemptKey, Plan], plan_event_numbers: dict[AttemptKey, int]
) -> None:
    """Check that each plan entry names a logged solution, and has the score that was suggested when it was planned."""
    exam_ids_by_problem = {problem.id: exam.id for exam in replay.exams for problem in exam.problems}
    missing_counts = {attempt: len(plan.pins) for attempt, plan in plans.items()}
    for key, solution in replay.solutions.items():
        attempt = key.model, exam_ids_by_problem[key.problem]
        if attempt in plans and (entry_and_round := plans[attempt].pins.get((key.problem, key.sample))):
            _validate_plan_entry(key, solution, entry_and_round[0], plan_event_numbers[attempt])
            missing_counts[attempt] -= 1
    for attempt, count in missing_counts.items():
        if count or not plans[attempt].round:
            number = plan_event_numbers[attempt]
            raise InputError(f"event {number}: the plan names a solution that was never added, or draws none")


def _validate_plan_entry(
    key: SolutionKey, solution: ReplayedSolution, entry: PlanEntry, plan_event_number: int
) -> None:
    previous_scores = [
        suggestion.score for suggestion in solution.suggestions if suggestion.event_number < plan_event_number
    ]
    prediction = to_units(previous_scores[-1]) if previous_scores and previous_scores[-1] is not None else None
    if solution.added_event_number > plan_event_number or entry.prediction != prediction:
        raise InputError(f"event {plan_event_number}: the entry of {key} differs from its state at the time")
