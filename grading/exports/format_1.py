"""The serializers of export format 1. Their output is frozen: `verify` compares it with released exports by line.

They name every key, column and category, and use no `dump` method or report table, so those are free to change.
A later format reuses or wraps them; see `formats`.
"""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from benchmarks.estimates.attempts import AttemptEstimate
from benchmarks.estimates.intervals import IntervalEstimate
from benchmarks.estimates.results import Estimates, ModelEstimates
from benchmarks.exam import Cutoffs, Options, SolutionKey
from benchmarks.metrics.aggregation import Bounds
from benchmarks.metrics.avg_at_k import AvgAtK, Distractor, find_top_distractors, is_standalone
from benchmarks.metrics.medals import format_score
from benchmarks.metrics.results import ExamResult, ModelResult, Results
from benchmarks.scoring import get_option_number
from benchmarks.text import to_canonical_json
from grading.audit.replay import ReplayedCampaign
from grading.audit.solution_state import ReplayedSolution

People = Mapping[int, str]
Cells = tuple[str | int | Decimal | None, ...]
JsonObject = dict[str, Any]

BASIS = "final marks"
DECIMAL_PLACES = 6
MEDALS = ("gold", "silver", "bronze")
CUTOFF_KEYS = (*MEDALS, "full_mark_human", "best_human")
MNS_GROUPS = ("modality", "field")
OPTION_METRICS = ("standalone", "among_choices", "distractor_rate")
METRICS = ("all", "text", "image", *OPTION_METRICS)
BREAKDOWNS = ("split", "kind", "technique")
COUNT_COLUMNS = ("problems", "problems_unsolved", "solutions", "solutions_scored", "samples_min", "samples_max")
BOUNDS_COLUMNS = ("score", "low", "high", "sd", *COUNT_COLUMNS)
SCORE_COLUMNS = ("id", "model", "sample", "score", "full_mark", "state", "settled_by", "graders", "adjudicator")


def _select[T](values: Mapping[str, T], keys: tuple[str, ...]) -> dict[str, T]:
    return {key: values[key] for key in keys if key in values}


def _get_counts(bounds: Bounds) -> tuple[int, ...]:
    """Return the values of COUNT_COLUMNS."""
    return bounds.problems, bounds.unsolved, bounds.solutions, bounds.scored, *bounds.sample_counts


def serialize_solution(key: SolutionKey, response: str, reasoning: str) -> str:
    """Return one line of solutions.jsonl."""
    row = {"id": key.problem, "model": key.model, "sample": key.sample, "response": response}
    return to_canonical_json(row | {"reasoning": reasoning} if reasoning else row) + "\n"


def serialize_results(results: Results, is_final: bool) -> JsonObject:
    return {
        "basis": "final",
        "final": is_final,
        "models": [_serialize_model(model) for model in results.models],
        "distractors": [_serialize_distractor(distractor) for distractor in results.distractors],
    }


def _serialize_model(model: ModelResult) -> JsonObject:
    return {
        "model": model.model,
        "exams": [_serialize_exam(result) for result in model.exams.values()],
        "medals": _select(model.medal_counts, MEDALS),
        "mns": {by: {name: bounds.value for name, bounds in model.mns[by].items()} for by in MNS_GROUPS},
        "mns_detail": {by: _serialize_group(model.mns[by]) for by in MNS_GROUPS},
        "avg_at_k": _serialize_avg_at_k(model.avg_at_k) if model.avg_at_k else None,
    }


def _serialize_bounds(bounds: Bounds) -> JsonObject:
    values = bounds.value, float(bounds.low), float(bounds.high), bounds.sd, *_get_counts(bounds)
    return dict(zip(BOUNDS_COLUMNS, values, strict=True))


def _serialize_group(group: Mapping[str, Bounds]) -> JsonObject:
    return {name: _serialize_bounds(bounds) for name, bounds in group.items()}


def _serialize_exam(result: ExamResult) -> JsonObject:
    cutoffs = _select(result.exam.cutoffs.by_key, CUTOFF_KEYS) if result.exam.cutoffs else {}
    return _serialize_bounds(result.bounds) | {
        "exam": result.exam.id,
        "full_mark": float(result.exam.full_mark),
        "medal": result.medal,
        "cutoffs": {key: float(value) for key, value in cutoffs.items()} or None,
    }


def _serialize_avg_at_k(averages: AvgAtK) -> JsonObject:
    metrics, gap = _select(averages.metrics, METRICS), averages.gap
    option_reason = "no problem is a standalone multiple-choice one"
    if any(is_standalone(problem) for problem, _ in averages.cells["all"]):
        option_reason = "no standalone problem was asked with its options hidden"
    reasons = {"text": "every problem has a figure", "image": "no problem has a figure"}
    reasons |= dict.fromkeys(OPTION_METRICS, option_reason)
    return {
        "k": averages.k,
        "uneven": metrics["all"].uneven,
        **{name: metrics[name].value if name in metrics else None for name in METRICS},
        "gap": float(gap[0]) if gap and gap[0] == gap[1] else None,
        "gap_bounds": gap and [float(end) for end in gap],
        "absent": {name: reason for name, reason in reasons.items() if name not in metrics},
        "detail": _serialize_group(metrics),
        **{f"by_{by}": _serialize_group(averages.by[by]) for by in BREAKDOWNS},
        "distractors": [
            _serialize_distractor(distractor) for distractor in find_top_distractors(averages.cells["all"])
        ],
    }


def _serialize_distractor(distractor: Distractor) -> JsonObject:
    return {
        "problem": distractor.problem,
        "option": distractor.option,
        "label": distractor.label,
        "value": distractor.value,
        "options_shown": distractor.options_shown,
        "chosen": distractor.chosen,
        "samples": distractor.samples,
    }


def serialize_estimates(estimates: Estimates) -> JsonObject:
    models = [_serialize_model_estimates(model) for model in estimates.models]
    return {"basis": "estimated", "final": False, "confidence": 0.95, "models": models}


def _serialize_model_estimates(model: ModelEstimates) -> JsonObject:
    mns = {by: {name: _serialize_estimate(value) for name, value in model.mns[by].items()} for by in MNS_GROUPS}
    averages = {name: _serialize_estimate(value) for name, value in _select(model.avg_at_k, METRICS).items()}
    scores = {name: averages[name]["score"] if name in averages else None for name in METRICS}
    return {
        "model": model.model,
        "exams": [_serialize_attempt(attempt) for attempt in model.exams.values()],
        "medals": {name: sum(attempt.medal == name for attempt in model.exams.values()) for name in MEDALS},
        "mns": {by: {name: value["score"] for name, value in group.items()} for by, group in mns.items()},
        "mns_detail": mns,
        "avg_at_k": {"k": model.k, **scores, "detail": averages} if averages else None,
    }


def _serialize_attempt(attempt: AttemptEstimate) -> JsonObject:
    return {
        "exam": attempt.exam,
        **_serialize_estimate(attempt.score),
        "full_mark": float(attempt.full_mark),
        "medal": attempt.medal,
        "firmness": attempt.firmness,
        "round": attempt.round,
        "drawn": attempt.drawn,
        "drawn_waiting": attempt.drawn_waiting,
    }


def _serialize_estimate(estimate: IntervalEstimate) -> JsonObject:
    return {
        "score": None if estimate.value is None else float(estimate.value),
        "low": float(estimate.low),
        "high": float(estimate.high),
        "lowest_possible": float(estimate.bounds.low),
        "highest_possible": float(estimate.bounds.high),
        "problems": estimate.bounds.problems,
        "problems_unsolved": estimate.bounds.unsolved,
        "solutions": estimate.bounds.solutions,
        "solutions_scored": estimate.bounds.scored,
    }


def _round_value(value: Fraction | float, cutoffs: Cutoffs | None = None) -> Decimal:
    return Decimal(format_score(Fraction(value), cutoffs, DECIMAL_PLACES))


def _build_bounds_cells(bounds: Bounds, cutoffs: Cutoffs | None = None) -> Cells:
    """Return the values of BOUNDS_COLUMNS."""
    low, high = _round_value(bounds.low, cutoffs), _round_value(bounds.high, cutoffs)
    deviation = None if bounds.sd is None else _round_value(bounds.sd)
    return low if bounds.final else None, low, high, deviation, *_get_counts(bounds)


def build_exam_rows(results: Results) -> Iterator[Cells]:
    yield "basis", "model", "exam", "medal", *BOUNDS_COLUMNS, "full_mark", *CUTOFF_KEYS
    for model in results.models:
        for result in model.exams.values():
            exam, cells = result.exam, _build_bounds_cells(result.bounds, result.exam.cutoffs)
            cutoffs = exam.cutoffs.by_key if exam.cutoffs else {}
            yield BASIS, model.model, exam.id, result.medal, *cells, exam.full_mark, *map(cutoffs.get, CUTOFF_KEYS)


def _build_group_rows(model: str, by: str, group: Mapping[str, Bounds]) -> Iterator[Cells]:
    return ((BASIS, model, by, name, *_build_bounds_cells(bounds)) for name, bounds in group.items())


def build_mns_rows(results: Results) -> Iterator[Cells]:
    yield "basis", "model", "by", "category", *BOUNDS_COLUMNS
    for model in results.models:
        for by in MNS_GROUPS:
            yield from _build_group_rows(model.model, by, model.mns[by])


def build_avg_at_k_rows(results: Results) -> Iterator[Cells]:
    yield "basis", "model", "by", "category", *BOUNDS_COLUMNS
    for model in results.models:
        if averages := model.avg_at_k:
            yield from _build_group_rows(model.model, "figure", _select(averages.metrics, METRICS))
            if averages.gap:
                low, high = map(_round_value, averages.gap)
                score = low if averages.metrics["all"].final else None
                yield BASIS, model.model, "figure", "gap", score, low, high, None, *[None] * len(COUNT_COLUMNS)
            for by in BREAKDOWNS:
                yield from _build_group_rows(model.model, by, averages.by[by])


def build_distractor_rows(results: Results) -> Iterator[Cells]:
    """Yield the rows for all models, with an empty `model`, and then each model's."""
    yield "basis", "model", "problem", "option", "label", "value", "options_shown", "chosen", "samples"
    by_model = [(m.model, find_top_distractors(m.avg_at_k.cells["all"])) for m in results.models if m.avg_at_k]
    for model, distractors in [("", results.distractors), *by_model]:
        for distractor in distractors:
            row = _serialize_distractor(distractor) | {"options_shown": "yes" if distractor.options_shown else "no"}
            yield BASIS, model, *row.values()


def build_mark_rows(ledger: ReplayedCampaign, people: People) -> Iterator[Cells]:
    has_options = any(problem.options for problem in ledger.problems.values())
    yield "id", "model", "sample", "item", "mark", *["option"] * has_options
    for key, entry in ledger.solutions.items():
        if marks := entry.outcome.marks:
            option: Cells = (get_option_number(marks),) if has_options else ()
            for item in ledger.problems[key.problem].markable_items:
                if item in marks and item != Options.id:
                    yield key.problem, key.model, key.sample, item, marks[item], *option
                    option = (None,) * len(option)  # Only a solution's first row has the option.


def build_score_row(ledger: ReplayedCampaign, people: People, key: SolutionKey, entry: ReplayedSolution) -> Cells:
    """Return the values of SCORE_COLUMNS."""
    outcome, adjudicator = entry.outcome, entry.adjudicator
    return (
        key.problem,
        key.model,
        key.sample,
        outcome.score,
        ledger.problems[key.problem].full_mark,
        outcome.state.value,
        outcome.settled_by,
        ", ".join([people[grade.person] for grade in entry.grades]),
        people[adjudicator] if adjudicator else "",
    )


def build_score_rows(ledger: ReplayedCampaign, people: People) -> Iterator[Cells]:
    yield SCORE_COLUMNS
    yield from (build_score_row(ledger, people, key, entry) for key, entry in ledger.solutions.items())
