"""A page for each model: its metrics, and the problems and samples behind each of them.

The page lists each sample once. An element with `data-scopes` belongs only to the metrics with those indexes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from benchmarks.exam import Problem
from benchmarks.marks import format_mark
from benchmarks.metrics.aggregation import Bounds, ProblemTally, compute_normalized_mean, sum_mean_scores
from benchmarks.metrics.avg_at_k import HIT_PREDICATES
from benchmarks.metrics.results import ExamResult, ModelResult, Scope, format_bounds
from benchmarks.reports import formatting
from benchmarks.reports.types import TableCell
from grading.audit.solution_state import ReplayedSolution
from grading.exports.site.addresses import build_problem_path, build_scope_fragment
from grading.exports.site.site import Site, join_html, render_sample_link

type SamplesByProblem = dict[str, list[tuple[int, ReplayedSolution]]]


class Metric(NamedTuple):
    scope: Scope
    fragment: str
    text: str
    bounds: Bounds
    coverage: tuple[str, ...]
    stddev: str
    exam_result: ExamResult | None
    estimate: TableCell | None


def _build_metric(
    result: ModelResult, scope: Scope, cells: Sequence[ProblemTally], estimate: TableCell | None
) -> Metric:
    exam_result = result.exams[scope.category] if scope.by == "exam" else None
    exam = exam_result.exam if exam_result else None
    bounds = exam_result.bounds if exam_result else compute_normalized_mean(cells, scope.out_of or 1)
    decimal_places = formatting.get_exam_decimal_places(exam) if exam else formatting.get_decimal_places(scope)
    return Metric(
        scope,
        build_scope_fragment(scope),
        formatting.format_range(bounds, decimal_places, exam),
        bounds,
        formatting.describe_coverage(bounds),
        "" if bounds.sd is None else f"{bounds.sd:.{decimal_places}f}",
        exam_result,
        None if bounds.final else estimate,
    )


def _join_indexes(indexes: list[int]) -> str:
    return " ".join(map(str, indexes))


def _iter_rows(
    site: Site, model: str, scopes: dict[Scope, Sequence[ProblemTally]], samples: SamplesByProblem
) -> Iterator[dict[str, Any]]:
    """Yield a row for each problem in `scopes`. Among-Choices and the like give a problem a mean of their own."""
    indexes_by_mean: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    means_by_tally_id: dict[int, str] = {}
    for index, cells in enumerate(scopes.values()):
        for problem, tally in cells:
            if id(tally) not in means_by_tally_id:
                means_by_tally_id[id(tally)] = format_bounds(sum_mean_scores([(problem, tally)]))
            indexes_by_mean[problem.id][means_by_tally_id[id(tally)]].append(index)
    any_sample_indexes = [
        index for index, scope in enumerate(scopes) if scope.by != "figure" or scope.category not in HIT_PREDICATES
    ]

    def render_link(problem: Problem, sample: int, solution: ReplayedSolution) -> str:
        url = f"../{build_problem_path(problem.id)}#{site.history.model_ids.build_solution_fragment(model, sample)}"
        attributes = {"scopes": _join_indexes(any_sample_indexes)} if solution.options_shown else {}
        return render_sample_link(problem, sample, solution, url, **attributes)

    for problem in (problem for exam in site.exams for problem in exam.problems if problem.id in indexes_by_mean):
        means = indexes_by_mean[problem.id]
        yield {
            "problem": problem,
            "path": build_problem_path(problem.id),
            "scopes": _join_indexes([index for indexes in means.values() for index in indexes]),
            "topic": ", ".join(filter(None, (problem.field, problem.modality, problem.kind, problem.technique))),
            "full_mark": format_mark(problem.full_mark),
            "means": join_html(
                f'<span data-scopes="{_join_indexes(indexes)}">{mean}</span>' for mean, indexes in means.items()
            ),
            "links": join_html(render_link(problem, *sample) for sample in samples[problem.id]),
        }


def write_model_pages(site: Site) -> None:
    ledger = site.export.ledger
    results = {result.model: result for result in ledger.results.models}
    exam_positions = {exam.id: position for position, exam in enumerate(site.exams)}
    estimates = {
        (cell.source.model, cell.source.scope): cell
        for table in site.estimate_tables
        for row in table.rows
        for cell in row
        if isinstance(cell.source, formatting.MetricSource)
    }

    def get_scope_position(entry: tuple[Scope, object]) -> int:
        return exam_positions[entry[0].category] if entry[0].by == "exam" else len(exam_positions)

    for model, entries in groupby(ledger.solutions.items(), lambda entry: entry[0].model):
        samples: SamplesByProblem = defaultdict(list)
        for key, solution in entries:
            samples[key.problem].append((key.sample, solution))
        result = results[model]
        scopes = dict(sorted(result.scopes.items(), key=get_scope_position))
        scopes.pop(Scope("mns", "all"), None)  # No table shows it.
        site.write_page(
            site.history.model_ids.build_model_path(model),
            "model.html",
            model=model,
            metrics=[
                _build_metric(result, scope, cells, estimates.get((model, scope))) for scope, cells in scopes.items()
            ],
            rows=list(_iter_rows(site, model, scopes, samples)),
        )
