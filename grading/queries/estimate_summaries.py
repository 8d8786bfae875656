"""Each model's stored estimates, with what the forecast and the sampler need to know about its attempts."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import astuple
from typing import Any, NamedTuple

import orjson

from benchmarks.estimates import serialization
from benchmarks.estimates.judge_errors import ErrorSums, JudgeErrorModel, sum_errors
from benchmarks.estimates.results import ModelEstimates, combine_summaries, summarize_attempt
from benchmarks.estimates.sampler import forecast_draw_count, needs_draw
from grading.models import Campaign
from grading.queries.sampling import StoredAttempt, list_exam_readers
from grading.queries.summaries import (
    AttemptSelection,
    CampaignLayout,
    Section,
    StaleFilter,
    load_merged_values,
    select_all,
    select_summaries,
)


class ModelSummary(NamedTuple):
    """One model's stored value. The large fields stay JSON text, so that a page decodes only the models it shows."""

    model: str
    rank_key: list[float]
    counts: dict[str, int]
    """The sum of `_count_work` over its attempts."""
    errors: list[list[int]]
    """For each stratum, its number followed by the fields of its `ErrorSums`."""
    due_attempts: list[tuple[int, int, bool]]
    """The exam's id and the solution count of each attempt that needs a draw, and whether blocked draws delay it."""
    estimates_json: str
    api_json: str
    """`ModelEstimates.dump` without the model's name."""

    def load_estimates(self) -> ModelEstimates:
        return serialization.load_model_estimates(self.model, json.loads(self.estimates_json))

    def serialize_for_api(self) -> bytes:
        return b'{"model":' + orjson.dumps(self.model) + b"," + self.api_json.removeprefix("{").encode()


def _count_work(stored: StoredAttempt) -> dict[str, int]:
    """Return what the attempt `stored` adds to each total of the campaign's forecast."""
    attempt = stored.attempt
    is_unfinished = int(not attempt.is_sufficient)
    open_draws = [stored.open_solutions[key] for key in attempt.waiting if key in stored.open_solutions]
    pending_grades = sum(solution.needed - solution.graders for solution in open_draws)
    return {
        attempt.firmness or "no_cutoffs": 1,
        "unfinished": is_unfinished,
        "solutions": len(attempt.marks),
        "final": len(attempt.marks) - len(attempt.unknown),
        "unjudged": sum(outcome.score is None for outcome in stored.suggested.values()),
        "future_draws": round(forecast_draw_count(attempt, stored.suggested)),
        "open_draws": len(open_draws),
        "graded_once": sum(solution.graders > 0 for solution in open_draws),
        "pending_grades": pending_grades,
        "unfinished_pending_grades": pending_grades * is_unfinished,
    }


def _build_part(exam_id: int, stored: StoredAttempt) -> dict[str, Any]:
    attempt = stored.attempt
    is_due = needs_draw(attempt, stored.suggested, wait_for_blocked=False)
    is_blocked = is_due and not needs_draw(attempt, stored.suggested, wait_for_blocked=True)
    return {
        "summary": serialization.dump_attempt_summary(summarize_attempt(attempt)),
        "counts": _count_work(stored),
        "errors": sorted([stratum, *astuple(sums)] for stratum, sums in sum_errors(attempt).items()),
        "due": [exam_id, len(attempt.marks), is_blocked] if is_due else None,
    }


def _load_parts(selection: AttemptSelection) -> dict[tuple[str, int], Any]:
    exam_ids = {selection.layout.exam_ids[problem_id] for problem_id in selection.problem_ids}
    return {
        (stored.attempt.model, reader.row_id): _build_part(reader.row_id, stored)
        for reader in list_exam_readers(selection.layout)
        if reader.row_id in exam_ids
        for stored in reader.load_attempts(selection.models)
    }


def _merge_parts(layout: CampaignLayout, parts: Iterable[Any]) -> list[Any]:
    """Return the fields of a ModelSummary after the model's name."""
    parts = list(parts)
    summaries = [serialization.load_attempt_summary(part["summary"]) for part in parts]
    estimates = combine_summaries("", layout.exams, summaries)
    counts, errors = Counter[str](), defaultdict[int, ErrorSums](ErrorSums)
    for part in parts:
        counts.update(part["counts"])
        for stratum, *sums in part["errors"]:
            errors[stratum].merge(ErrorSums(*sums))
    return [
        estimates.rank_key,
        counts,
        sorted([stratum, *astuple(sums)] for stratum, sums in errors.items()),
        sorted(part["due"] for part in parts if part["due"]),
        json.dumps(serialization.dump_model_estimates(estimates), separators=(",", ":")),
        orjson.dumps({key: value for key, value in estimates.dump().items() if key != "model"}).decode(),
    ]


ESTIMATES = Section("estimates", _load_parts, _merge_parts)


def load_model_summaries(campaign: Campaign, is_selected: StaleFilter = select_all) -> list[ModelSummary]:
    """Return the summary of each model, in order of name. It is current unless `is_selected` rejects the model."""
    return _parse_model_summaries(load_merged_values(campaign, ESTIMATES, is_selected).items())


def load_stored_model_summaries(campaign: Campaign) -> list[ModelSummary]:
    """Return the stored summary of each model that has one, in order of name, even if it is stale."""
    return _parse_model_summaries(select_summaries(campaign, ESTIMATES).values_list("model", "merged"))


def _parse_model_summaries(values: Iterable[tuple[str, str]]) -> list[ModelSummary]:
    return [ModelSummary(model, *orjson.loads(value)) for model, value in sorted(values)]


def build_error_model(summaries: Iterable[ModelSummary]) -> JudgeErrorModel:
    return JudgeErrorModel(
        sums={summary.model: {stratum: ErrorSums(*sums) for stratum, *sums in summary.errors} for summary in summaries}
    )
