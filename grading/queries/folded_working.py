"""Stored solutions whose working is in the collapsed reasoning, so that their steps were marked without it."""

from collections.abc import Iterator
from itertools import batched

from benchmarks.errors import InputError
from benchmarks.exam import SolutionKey
from benchmarks.marks import Marks
from benchmarks.solutions.reasoning import has_folded_working, remove_markup, select_graded_text
from benchmarks.solutions.records import NewSolution
from grading.models import Campaign, Solution
from grading.models.grading_state import load_grading_states
from grading.queries.problems import load_solution_problem
from grading.queries.solutions import get_solution_text

BATCH_SIZE = 500


def is_affected(solution: Solution) -> bool:
    """Return whether `solution` has steps to mark and its working is in the collapsed reasoning."""
    text = solution.text
    return (
        text is not None
        and has_folded_working(text.body, text.reasoning)
        and bool(load_solution_problem(solution).schemes)
    )


def find_affected_ids(campaign: Campaign) -> set[int]:
    solutions = campaign.solutions.filter(text__reasoning__gt="").select_related("problem", "text")
    return {solution.pk for solution in solutions.iterator(BATCH_SIZE) if is_affected(solution)}


def is_same_reply(solution_id: int, imported: NewSolution) -> bool:
    """Return whether solution `solution_id` is `imported`, split differently into reasoning and response.

    Raise InputError if the stored split hides working that its step marks depend on.
    """
    solution = Solution.objects.select_related("problem", "text").get(pk=solution_id)
    reasoning = solution.text.reasoning if solution.text else ""
    graded_text, folded = select_graded_text(get_solution_text(solution), reasoning)
    if remove_markup(folded + graded_text) != remove_markup(imported.reasoning + imported.response):
        return False
    if is_affected(solution):
        raise InputError(
            f"the campaign has {imported.key} with its working folded away, and a stored solution cannot change; "
            "run check_working on the campaign for the repair"
        )
    return True


def find_valid_grades(campaign: Campaign, affected_ids: set[int]) -> Iterator[tuple[int, SolutionKey, Marks]]:
    """Yield the grader id, solution and marks of each current grade that the working cannot change."""
    graded = campaign.solutions.filter(graders__gt=0).select_related("problem").order_by("id")
    for batch in batched(graded.iterator(BATCH_SIZE), BATCH_SIZE, strict=False):
        grading_states = load_grading_states(batch)
        for solution in batch:
            problem = load_solution_problem(solution)
            for grade in grading_states[solution.pk].grades:
                marks = grade.exact_marks
                if solution.pk in affected_ids:
                    marks = {part.id: marks[part.id] for part in problem.answers if part.id in marks}
                    if not problem.rubric.is_settled_by_answers(marks):
                        continue
                yield grade.grader_id, solution.key, marks
