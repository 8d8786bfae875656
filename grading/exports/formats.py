"""The export formats, by the manifest's `format`. A released format never changes.

To change an export's files, add `replace(PREVIOUS, number=..., ...)` with the serializers that differ.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from benchmarks.errors import InputError
from benchmarks.estimates.results import Estimates
from benchmarks.exam import SolutionKey
from benchmarks.metrics.avg_at_k import AvgAtK
from benchmarks.metrics.results import Results
from grading.audit.replay import ReplayedCampaign
from grading.exports import format_1, format_2
from grading.exports.format_1 import Cells, JsonObject, People


@dataclass(frozen=True)
class ExportFormat:
    number: int
    required_metrics: tuple[str, ...]
    """The avg@k metrics that must be final, along with every exam score, for an export to be marked final."""
    solution_tables: Mapping[str, Callable[[ReplayedCampaign, People], Iterator[Cells]]]
    result_tables: Mapping[str, Callable[[Results], Iterator[Cells]]]
    """Both are keyed by the CSV file's stem. The workbook also holds `result_tables`."""
    serialize_results: Callable[[Results, bool], JsonObject]
    serialize_estimates: Callable[[Estimates], JsonObject]
    serialize_solution: Callable[[SolutionKey, str, str], str]
    lists_texts_with_names: bool = False
    """Whether a pseudonymous manifest has the key `texts_with_names`, which only the signature covers."""

    def list_partial_metrics(self, averages: AvgAtK) -> list[str]:
        """Return the names in `required_metrics` whose values are still ranges."""
        metrics = averages.metrics
        return [name for name in self.required_metrics if name in metrics and not metrics[name].final]

    def is_final(self, results: Results) -> bool:
        return bool(results.models) and all(
            all(result.bounds.final for result in model.exams.values())
            and not (model.avg_at_k and self.list_partial_metrics(model.avg_at_k))
            for model in results.models
        )


FORMAT_1 = ExportFormat(
    number=1,
    required_metrics=("all",),
    solution_tables={"marks": format_1.build_mark_rows, "scores": format_1.build_score_rows},
    result_tables={
        "exams": format_1.build_exam_rows,
        "mns": format_1.build_mns_rows,
        "avg_at_k": format_1.build_avg_at_k_rows,
        "distractors": format_1.build_distractor_rows,
    },
    serialize_results=format_1.serialize_results,
    serialize_estimates=format_1.serialize_estimates,
    serialize_solution=format_1.serialize_solution,
)
FORMAT_2 = replace(
    FORMAT_1,
    number=2,
    required_metrics=format_1.METRICS,
    solution_tables={
        **FORMAT_1.solution_tables,
        "scores": format_2.build_score_rows,
        "judges": format_2.build_judge_rows,
    },
    result_tables={
        name: build_rows if name == "distractors" else format_2.add_no_answers_column(build_rows)
        for name, build_rows in FORMAT_1.result_tables.items()
    },
    serialize_results=format_2.serialize_results,
    lists_texts_with_names=True,
)

EXPORT_FORMATS = {export_format.number: export_format for export_format in (FORMAT_1, FORMAT_2)}
CURRENT_FORMAT = EXPORT_FORMATS[max(EXPORT_FORMATS)]


def get_export_format(number: int) -> ExportFormat:
    if number not in EXPORT_FORMATS:
        raise InputError(
            f"its format is {number}; this Olygrade reads formats 1 to {CURRENT_FORMAT.number}. "
            "If a later release wrote it, upgrade Olygrade."
        )
    return EXPORT_FORMATS[number]
