"""The queries that read the queue by ranges of positions, against the queries that test each solution."""

import pytest

from benchmarks.scoring import DRAW_RANGE
from grading.actions.problems import reopen_solution
from grading.models import Claim, PracticeGrade, Solution
from grading.queries import assignments
from grading.queries.review_batches import MemberProgress, count_member_progress
from tests.support.scenario import CHOICE, RIGHT


def test_adjacent_problems_share_a_range():
    expected = [(DRAW_RANGE, 3 * DRAW_RANGE - 1), (5 * DRAW_RANGE, 6 * DRAW_RANGE - 1)]
    assert assignments.list_position_ranges([5, 2, 1]) == expected


@pytest.mark.parametrize("has_other_exam", [False, True])
def test_progress_and_next_position_equal_the_direct_queries(scenario, has_other_exam):
    scenario.add_solutions(9)
    scenario.add_solutions(2, problem=CHOICE)
    rows = list(Solution.objects.exclude(problem__key=CHOICE).order_by("place"))
    scenario.claim(scenario.ann)
    Claim.objects.update(skipped=True)
    scenario.claim(scenario.ann)
    for solution, grader in (rows[2], "Ann"), (rows[3], "Ann"), (rows[3], "Ben"), (rows[4], "Ann"), (rows[5], "Ben"):
        scenario.import_marks(solution, RIGHT, grader=grader)
    reopen_solution(rows[4], "Again.", actor=scenario.lead)
    Solution.objects.filter(pk=rows[6].pk).update(resting=True)
    PracticeGrade.objects.create(
        campaign=scenario.campaign,
        solution=rows[7],
        person=scenario.ann,
        version=rows[7].problem.version,
        marks={},
        score=0,
    )
    member = scenario.campaign.members.get(person=scenario.ann)
    member.exams = [rows[0].problem.exam_id + 1] if has_other_exam else []
    for problem_ids in [rows[0].problem_id], list(scenario.campaign.problems.values_list("id", flat=True)):
        graded = Solution.objects.filter(assignments.build_graded_filter(member), problem__in=problem_ids).count()
        claimed = member.claims.filter(skipped=False, solution__problem__in=problem_ids).count()
        eligible = assignments.list_eligible_solutions(member).filter(problem__in=problem_ids).count()
        assert count_member_progress(member, problem_ids) == MemberProgress(graded, graded + claimed + eligible)
    positions = [solution.place for solution in assignments.list_claimable_solutions(member)]
    assert bool(positions) != has_other_exam
    for member.bookmark in (0, *positions, *(position + 1 for position in positions)):
        expected = min(positions, key=lambda position: (position < member.bookmark, position), default=None)
        assert assignments.find_next_position(member) == expected
