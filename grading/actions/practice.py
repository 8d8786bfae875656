"""Records practice grades. They affect no score, and so log no event."""

from collections.abc import Mapping

from benchmarks.marks import dump_marks
from benchmarks.scoring import check_marks, require_score
from grading.actions.grades import reload_solution
from grading.actions.transaction import campaign_transaction
from grading.exceptions import Stale
from grading.models import Person, PracticeGrade, Role, Solution
from grading.queries.practice import can_practise
from grading.queries.problems import load_solution_problem


def submit_practice_grade(
    solution: Solution, values: Mapping[str, object], *, actor: Person, version: str = ""
) -> PracticeGrade:
    """Record the marks in `values` as the practice grade of `solution` by `actor`. Idempotent.

    It cannot be revised, because `actor` then sees the final marks. `version` is the problem version that they saw.
    """
    # The lock keeps `actor` from claiming the solution, or a lead from importing their grade of it, at the same time.
    with campaign_transaction(solution.campaign_id, actor=actor, role=Role.ANNOTATOR) as change:
        solution = reload_solution(solution, version or solution.problem.version_id)
        problem = load_solution_problem(solution)
        marks = check_marks(problem, values)
        if grade := solution.practice_grades.filter(person=actor).first():
            if grade.exact_marks != marks:
                raise Stale("You have already practised on this solution, and those marks stand.")
            return grade
        if not can_practise(change.member, solution):
            raise Stale("This solution is not open to you for practice, so nothing was recorded.")
        return solution.practice_grades.create(
            campaign=change.campaign,
            person=actor,
            version_id=problem.version,
            marks=dump_marks(marks),
            score=require_score(problem, marks),
            created=change.now,
        )
