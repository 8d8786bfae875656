"""The stored sums behind the comparison of judges with people's marks, for each attempt."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from django.db.models import BigIntegerField, Expression
from django.db.models.functions import Cast

from benchmarks.exam import Exam
from benchmarks.metrics.aggregation import Tally, sum_mean_scores, to_units
from benchmarks.metrics.medals import get_settled_medal
from benchmarks.metrics.raters import RatedSolution, RaterSummary
from benchmarks.metrics.results import filter_by_measure, format_bounds
from grading.models import Grade
from grading.queries.judges import (
    IS_VALID,
    RULES_JUDGE,
    find_panel_names,
    find_panel_with_judge,
    list_attempt_suggestions,
    load_example_digests,
)
from grading.queries.summaries import AttemptSelection, CampaignLayout, Section

SCORE_UNITS = Cast("score", BigIntegerField())
UNAIDED_KINDS = frozenset(kind.value for kind in (Grade.Kind.BLIND, Grade.Kind.UNAIDED, Grade.Kind.OFFLINE))


class Reference(StrEnum):
    """The marks that judges are compared with."""

    UNAIDED = "unaided"
    """First grades that were made with no suggestion in sight, including imported ones."""
    AIDED = "aided"
    """First grades that were made with a suggestion in sight."""
    FINAL = "final"


REFERENCE_LABELS = {
    Reference.UNAIDED: "grades made without a suggestion",
    Reference.AIDED: "grades made with a suggestion",
    Reference.FINAL: "final marks",
}


class SolutionRow(NamedTuple):
    id: int
    problem_id: int
    model: str
    digest: str
    text_id: int | None
    suggestion_id: int | None
    final_score: int | None
    grader_count: int


def load_solution_rows(selection: AttemptSelection) -> list[SolutionRow]:
    columns = "id", "problem_id", "model", "digest", "text_id", "suggestion_id", SCORE_UNITS, "graders"
    return sorted(map(SolutionRow._make, selection.solutions.values_list(*columns)))


class GradeValues[T](NamedTuple):
    """One column of the grades of some solutions, by solution id."""

    unaided: dict[int, list[T]]
    aided: dict[int, list[T]]
    current: dict[int, dict[int, T]]
    """Each grader's latest grade, by grader id."""


def load_grade_values(selection: AttemptSelection, column: Expression) -> GradeValues[Any]:
    """Return `column` of the grades that are not set aside.

    A revision may follow the sight of a dispute, so only first grades are `unaided` or `aided`. The exception is a
    corrected file, whose grade replaces the imported one.
    """
    grades = selection.grades.filter(set_aside=False)
    rows = grades.values_list("id", "solution_id", "grader_id", "kind", "first", column)
    values = GradeValues[Any](defaultdict(list), defaultdict(list), defaultdict(dict))
    first_grades: dict[tuple[int, int], tuple[str, Any]] = {}
    offline = Grade.Kind.OFFLINE.value
    for _, solution_id, grader_id, kind, is_first, value in sorted(rows):
        values.current[solution_id][grader_id] = value
        if is_first or kind == offline == first_grades.get((solution_id, grader_id), ("",))[0]:
            first_grades[solution_id, grader_id] = kind, value
    for (solution_id, _), (kind, value) in first_grades.items():
        (values.unaided if kind in UNAIDED_KINDS else values.aided)[solution_id].append(value)
    return values


def load_judge_values(
    selection: AttemptSelection, solutions: list[SolutionRow], column: Expression
) -> dict[int, dict[str, Any]]:
    """Return `column` of the current scored suggestions of each judge, by solution id and name.

    A panel's suggestion counts only while it is the pre-fill, and none counts on a precedent of any of its judges.
    """
    suggestions = list_attempt_suggestions(selection).filter(IS_VALID)
    rows = sorted(suggestions.values_list("id", "solution_id", "judge", SCORE_UNITS, column))
    panel_names = find_panel_names({row[2]: row[0] for row in rows}.values())
    prefill_ids = {solution.suggestion_id for solution in solutions} if panel_names else set()
    values: dict[int, dict[str, Any]] = defaultdict(dict)
    for pk, solution_id, name, score, value in rows:
        if score is None:
            values[solution_id].pop(name, None)
        elif name not in panel_names or pk in prefill_ids:
            values[solution_id][name] = value
    # No trigger watches the runs, but a judge's precedents are stored before its suggestions and never change.
    for name, examples in load_example_digests(selection.layout.campaign).items():
        for solution in solutions:
            if (selection.layout.problems[solution.problem_id].id, solution.digest) in examples:
                values[solution.id].pop(name, None)
                if panel_names and (panel_name := find_panel_with_judge(solution.suggestion_id, name)):
                    values[solution.id].pop(panel_name, None)
    return values


def _describe_medal(exam: Exam, problem_ids: list[str], scores: list[int | None]) -> list[str] | None:
    """Return the medal that `scores` settle and their formatted total, or None. Each has a problem in `problem_ids`."""
    tallies = {problem.id: Tally() for problem in exam.problems}
    for problem_id, score in zip(problem_ids, scores, strict=True):
        if tally := tallies.get(problem_id):
            tally.samples += 1
            if score is not None:
                tally.scored += 1
                tally.total += score
                tally.squares += score * score
    bounds = sum_mean_scores([(problem, tallies[problem.id]) for problem in exam.problems])
    medal = get_settled_medal(bounds.low, bounds.high, exam.cutoffs)
    return [medal, format_bounds(bounds, exam)] if medal else None


def _get_people_score(solution: SolutionRow, grades: GradeValues[int]) -> int | None:
    """Return the final score, or else that of the grades so far if it is the same in all."""
    if solution.final_score is not None:
        return solution.final_score
    scores = set(grades.current.get(solution.id, {}).values())
    return scores.pop() if len(scores) == 1 else None


def _iter_medals(
    exam: Exam,
    problem_ids: list[str],
    solutions: list[SolutionRow],
    grades: GradeValues[int],
    judge_scores: Mapping[int, Mapping[str, int]],
) -> Iterator[list[str]]:
    """Yield a judge's name, its medal and total, and the people's, for each judge whose medal both settle."""
    if not (expected := _describe_medal(exam, problem_ids, [_get_people_score(row, grades) for row in solutions])):
        return
    for name in sorted({name for row in solutions for name in judge_scores[row.id]}):
        # A judge is not asked about a solution that the rules settle.
        scores = [
            judge_scores[row.id].get(name, judge_scores[row.id].get(RULES_JUDGE)) if row.text_id else 0
            for row in solutions
        ]
        if actual := _describe_medal(exam, problem_ids, scores):
            yield [name, *actual, *expected]


def _load_parts(selection: AttemptSelection) -> dict[tuple[str, int], Any]:
    if not selection.solutions.filter(graders__gt=0).exists():
        return {}
    layout, solutions = selection.layout, load_solution_rows(selection)
    grades, judge_scores = (
        load_grade_values(selection, SCORE_UNITS),
        load_judge_values(selection, solutions, SCORE_UNITS),
    )
    final_scores = {row.id: [row.final_score] for row in solutions if row.text_id and row.final_score is not None}
    references = {Reference.UNAIDED: grades.unaided, Reference.AIDED: grades.aided, Reference.FINAL: final_scores}
    full_marks = {pk: to_units(layout.problems[pk].full_mark) for pk in selection.problem_ids}
    exams = {problem.id: exam for exam in filter_by_measure(layout.exams, "points") for problem in exam.problems}
    attempts: dict[tuple[str, int], list[SolutionRow]] = defaultdict(list)
    for row in solutions:
        attempts[row.model, layout.exam_ids[row.problem_id]].append(row)
    parts: dict[tuple[str, int], Any] = {}
    for attempt, rows in attempts.items():
        if not any(row.grader_count for row in rows):
            continue
        part: dict[str, Any] = {"exam_id": attempt[1], "medals": []}
        for reference, scores in references.items():
            rated = (
                RatedSolution(row.id, full_marks[row.problem_id], tuple(scores[row.id]), judge_scores[row.id])
                for row in rows
                if row.id in scores
            )
            part[reference] = vars(RaterSummary.compute(rated))
        problem_ids = [layout.problems[row.problem_id].id for row in rows]
        if (exam := next((exams[key] for key in problem_ids if key in exams), None)) and exam.cutoffs:
            part["medals"] = list(_iter_medals(exam, problem_ids, rows, grades, judge_scores))
        parts[attempt] = part
    return parts


def _merge_parts(_: CampaignLayout, parts: Iterable[Any]) -> dict[str, Any]:
    parts = sorted(parts, key=lambda part: part["exam_id"])
    merged: dict[str, Any] = {"medals": [[part["exam_id"], *row] for part in parts for row in part["medals"]]}
    for reference in Reference:
        merged[reference] = vars(RaterSummary.merge([RaterSummary(**part[reference]) for part in parts]))
    merged["by_exam"] = {key: [[part["exam_id"], part[key]["rater_sums"]] for part in parts] for key in Reference}
    return merged


JUDGE_COMPARISON = Section("judge comparison", _load_parts, _merge_parts)
"""A model's value has a RaterSummary under each Reference, `medals`, and in `by_exam` each attempt's `rater_sums`."""
