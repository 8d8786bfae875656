"""Review batches: solutions to one problem that an annotator marks together, one item at a time."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Exists, OuterRef
from django.utils import timezone

from benchmarks.scoring import State
from grading.models import Claim, Grade, Member, PracticeGrade, Solution, Suggestion
from grading.models.campaigns import WholeSolutions
from grading.queries.answer_groups import MAX_BATCH_SIZE, load_reopened_keys
from grading.queries.assignments import (
    get_position_range,
    list_claimable_solutions,
    list_member_problem_ids,
    list_position_ranges,
)
from grading.queries.problems import load_solution_problem


def is_reviewable(solution: Solution, suggestion: Suggestion | None) -> bool:
    """Return whether `suggestion` gives a score for the current problem version, by item and with evidence."""
    return bool(
        suggestion
        and suggestion.score is not None
        and suggestion.evidence
        and suggestion.version_id == solution.problem.version_id
        and not load_solution_problem(solution).rubric.has_total(suggestion.exact_marks)
    )


def select_review_solutions(member: Member, solution: Solution) -> list[Solution]:
    """Return `solution` and the next ones of its problem that `member` may review with it, including blind draws."""
    policy = member.campaign.whole_solutions
    if policy == WholeSolutions.ALL or not member.reviews_by_item or not is_reviewable(solution, solution.suggestion):
        return [solution]
    candidates = list_claimable_solutions(member).filter(
        place__range=(solution.place, get_position_range(solution)[1]), suggested_score__isnull=False
    )
    if policy == WholeSolutions.SECOND:
        is_leased = Exists(Claim.objects.filter(solution=OuterRef("pk"), expires__gt=timezone.now()))
        candidates = candidates.filter(~is_leased, graders=0)
    reopened_keys = load_reopened_keys(member)
    selected = [
        candidate
        for candidate in candidates.select_related("problem", "suggestion")[:MAX_BATCH_SIZE]
        if is_reviewable(candidate, candidate.suggestion) and candidate.key not in reopened_keys
    ]
    return selected if solution in selected else [solution]


def find_whole_solution_ids(member: Member, solutions: Collection[Solution]) -> set[int]:
    """Return the ids of the `solutions` that the campaign's policy does not let `member` grade from excerpts."""
    policy = member.campaign.whole_solutions
    if policy == WholeSolutions.SECOND:
        grades = Grade.objects.filter(solution__in=solutions, from_excerpts=True, set_aside=False)
        return set(grades.values_list("solution", flat=True))
    return {solution.pk for solution in solutions if policy == WholeSolutions.ALL}


@dataclass(frozen=True)
class MemberProgress:
    graded: int
    """The number of solutions that the member has graded."""
    total: int
    """`graded`, and the solutions that the member has claimed or could still grade."""


def count_member_progress(member: Member, problem_ids: Collection[int]) -> MemberProgress:
    """Return how far `member` is through the solutions to the problems with `problem_ids`."""
    # Only the queue's index and the member's own rows are read, since an exam can have 100,000 solutions.
    own = {"campaign": member.campaign_id, "solution__problem__in": problem_ids}
    grades = Grade.objects.filter(grader=member.person_id, set_aside=False, **own)
    practice_grades = PracticeGrade.objects.filter(person=member.person_id, **own)
    claims = member.claims.filter(solution__problem__in=problem_ids)
    queued_ids = set(list_member_problem_ids(member)).intersection(problem_ids)
    queue = member.campaign.solutions.filter(state=State.OPEN, resting__in=[False])
    queued_count = sum(queue.filter(place__range=bounds).count() for bounds in list_position_ranges(queued_ids))
    columns = "solution", "solution__problem", "solution__state", "solution__resting"
    graded = set(grades.values_list(*columns))
    taken = graded.union(practice_grades.values_list(*columns), claims.values_list(*columns))
    taken_count = sum(
        pk in queued_ids and state == State.OPEN and not is_deferred for _, pk, state, is_deferred in taken
    )
    claimed_count = claims.filter(skipped=False).count()
    return MemberProgress(len(graded), len(graded) + claimed_count + queued_count - taken_count)
