"""The serializers of export format 2 that differ from format 1.

They add each metric's count of recorded zeros, and each solution's count of grades that were made from excerpts.
The table of the judges behind the pre-fill is new.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from benchmarks.metrics.aggregation import Bounds
from benchmarks.metrics.results import ModelResult, Results
from grading.audit.replay import ReplayedCampaign
from grading.exports import format_1
from grading.exports.format_1 import Cells, JsonObject, People

type RowBuilder = Callable[[Results], Iterator[Cells]]


def _group_bounds(model: ModelResult) -> dict[str, Mapping[str, Bounds]]:
    """Return the metrics of `model` by the tables' `by` column, or "exam", and then by category."""
    groups: dict[str, Mapping[str, Bounds]] = {"exam": {exam: result.bounds for exam, result in model.exams.items()}}
    averages = model.avg_at_k
    return {**groups, **model.mns, **({"figure": averages.metrics, **averages.by} if averages else {})}


def serialize_results(results: Results, is_final: bool) -> JsonObject:
    document = format_1.serialize_results(results, is_final)
    for model, entry in zip(results.models, document["models"], strict=True):
        details = {"exam": {exam["exam"]: exam for exam in entry["exams"]}, **entry["mns_detail"]}
        if averages := entry["avg_at_k"]:
            details |= {"figure": averages["detail"]} | {by: averages[f"by_{by}"] for by in format_1.BREAKDOWNS}
        groups = _group_bounds(model)
        for by, categories in details.items():
            for category, values in categories.items():
                values["no_answers"] = groups[by][category].no_answers
    return document


def build_score_rows(ledger: ReplayedCampaign, people: People) -> Iterator[Cells]:
    yield *format_1.SCORE_COLUMNS, "grades_from_excerpts"
    for key, entry in ledger.solutions.items():
        yield *format_1.build_score_row(ledger, people, key, entry), sum(grade.from_excerpts for grade in entry.grades)


def build_judge_rows(ledger: ReplayedCampaign, _: People) -> Iterator[Cells]:
    yield "judge", "prefilled_solutions"
    yield from sorted(ledger.prefill_counts.items())


def add_no_answers_column(build_rows: RowBuilder) -> RowBuilder:
    """Return `build_rows`, which builds a table with one metric per row, with a last column `no_answers`."""

    def build_extended_rows(results: Results) -> Iterator[Cells]:
        groups_by_model = {model.model: _group_bounds(model) for model in results.models}
        header = next(rows := build_rows(results))
        yield *header, "no_answers"
        for row in rows:
            cells: dict[Any, Any] = dict(zip(header, row, strict=True))
            by, category = ("exam", cells["exam"]) if "exam" in cells else (cells["by"], cells["category"])
            bounds = groups_by_model[cells["model"]][by].get(category)  # The gap has no counts.
            yield *row, bounds.no_answers if bounds else None

    return build_extended_rows
