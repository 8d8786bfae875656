"""The breakdown of one metric into its problems and their samples."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from benchmarks.errors import InputError, quote_value
from benchmarks.exam import SolutionKey
from benchmarks.metrics.aggregation import Bounds, ProblemTally, compute_normalized_mean, sum_mean_scores
from benchmarks.metrics.avg_at_k import HIT_PREDICATES
from benchmarks.metrics.results import ExamResult, Scope
from grading.models import Campaign, Solution
from grading.queries.results import OPTION_COLUMNS, load_model_result


@dataclass(frozen=True)
class Breakdown:
    basis: str
    model: str
    scope: Scope
    bounds: Bounds
    cells: Sequence[ProblemTally]
    result: ExamResult | None
    """Set only for an exam score."""


def load_breakdown(campaign: Campaign, basis: str, model: str, scope: Scope) -> Breakdown:
    result = load_model_result(campaign, basis, model)
    cells = result.scopes.get(scope)
    if scope.by == "problem":
        all_cells = (
            cell
            for parent_scope, parent_cells in result.scopes.items()
            if parent_scope.by in ("exam", "split")
            for cell in parent_cells
        )
        cells = [cell for cell in all_cells if cell[0].id == scope.category]
    if not cells:
        raise InputError(f"{model} has no figure for the {quote_value(scope.by)} {quote_value(scope.category)}.")
    bounds = compute_normalized_mean(cells, scope.out_of) if scope.out_of else sum_mean_scores(cells)
    return Breakdown(basis, model, scope, bounds, cells, result.exams[scope.category] if scope.by == "exam" else None)


def load_breakdown_samples(
    campaign: Campaign, breakdown: Breakdown, cells: Sequence[ProblemTally]
) -> dict[str, list[Solution]]:
    """Return the solutions behind `cells`, a subset of the cells of `breakdown`, by problem id."""
    problems = campaign.problems.filter(key__in=[problem.id for problem, _ in cells])
    keys = dict(problems.values_list("id", "key"))
    solutions = Solution.objects.filter(problem__in=list(keys), model=breakdown.model).order_by("problem_id", "sample")
    if breakdown.scope.by == "figure" and breakdown.scope.category in HIT_PREDICATES:
        solutions = solutions.exclude(options_shown=True)
    samples = defaultdict(list)
    for solution in solutions:
        samples[keys[solution.problem_id]].append(solution)
    return samples


def list_no_answers(campaign: Campaign, breakdown: Breakdown) -> list[SolutionKey]:
    """Return the solutions behind `breakdown` that are recorded as "no answer"."""
    keys = [problem.id for problem, tally in breakdown.cells if tally.no_answers]
    rows = Solution.objects.filter(problem__in=campaign.problems.filter(key__in=keys), model=breakdown.model, text=None)
    ordered = rows.order_by("problem_id", "sample").values_list("problem__key", "model", "sample")
    return [SolutionKey(*row) for row in ordered]


def filter_solutions_by_option(
    campaign: Campaign, basis: str, problem: str, option: int, options_shown: bool
) -> QuerySet[Solution]:
    """Return the solutions to `problem` whose answer equals `option`."""
    solutions = Solution.objects.filter(problem__in=campaign.problems.filter(key=problem), options_shown=options_shown)
    return solutions.filter(**{OPTION_COLUMNS[basis]: option}).order_by("model", "sample")
