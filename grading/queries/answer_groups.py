"""The API's answer groups: solutions to one problem whose equal final answers determine the score."""

from django.db.models import Q, QuerySet

from benchmarks.exam import SolutionKey, Step
from benchmarks.marks import Marks
from benchmarks.scoring import compute_score
from grading.audit.events import EventKind
from grading.audit.model_history import iter_payloads, load_renames, resolve_solution
from grading.models import Grade, Member, PracticeGrade, Solution, Suggestion
from grading.queries.assignments import get_position_range, is_drawn_blind, list_claimable_solutions
from grading.queries.problems import load_solution_problem

# Small enough that an annotator still reads every answer before confirming.
MAX_BATCH_SIZE = 32


def get_group_marks(solution: Solution, suggestion: Suggestion | None) -> Marks | None:
    """Return the marks that a group confirmation gives `solution`, or None if it must be graded individually.

    The step marks in `suggestion` are omitted, because the answers settle the score.
    """
    problem, version = load_solution_problem(solution), solution.problem.version_id
    if not suggestion or not suggestion.group or suggestion.unsure or suggestion.version_id != version:
        return None
    items = problem.markable_items
    marks = {item: mark for item, mark in suggestion.exact_marks.items() if not isinstance(items[item], Step)}
    return None if compute_score(problem, marks) is None else marks


def _list_group_candidates(member: Member, solution: Solution) -> QuerySet[Solution]:
    """Return the other solutions that `member` can claim and that have the same answers as `solution`."""
    candidates = list_claimable_solutions(member).filter(
        place__range=get_position_range(solution), group=solution.group
    )
    return candidates.filter(options_shown=solution.options_shown).exclude(pk=solution.pk)


def load_reopened_keys(member: Member) -> set[SolutionKey | None]:
    """Return the keys of reopened solutions. A lead asked for these to be regraded, so they join no batch."""
    reopenings = list(iter_payloads(member.campaign, EventKind.SOLUTION_REOPENED))
    renames = load_renames(member.campaign) if reopenings else []
    return {resolve_solution(renames, number, data["solution"]) for number, data in reopenings}


def has_seen_group(member: Member, solution: Solution) -> bool:
    """Return whether `member` has seen the suggestion for the answers of `solution` in a batch or in practice."""
    same_answers = Q(digest=solution.digest) | Q(group=solution.group) if solution.group else Q(digest=solution.digest)
    equivalents = Solution.objects.filter(same_answers, problem=solution.problem_id)
    if PracticeGrade.objects.filter(solution__in=equivalents, person=member.person_id).exists():
        return True
    if not solution.group:
        return False
    group_solutions = Solution.objects.filter(problem=solution.problem_id, group=solution.group)
    grades = Grade.objects.filter(solution__in=group_solutions, grader=member.person_id, kind=Grade.Kind.GROUP)
    return grades.exists() or member.claims.filter(solution__in=group_solutions, ahead=False).exclude(batch="").exists()


def has_skipped_blind(member: Member, solution: Solution) -> bool:
    """Return whether `member` skipped a blind draw of the problem of `solution`, which they may still take back."""
    return member.claims.filter(blind=True, skipped=True, solution__problem=solution.problem_id).exists()


def select_group_solutions(member: Member, solution: Solution) -> list[Solution]:
    """Return the solutions to assign when the queue reaches `solution`, which is not a blind draw of `member`.

    A group would reveal the suggestion for any blind draw with the same answers, so such draws are assigned first,
    one at a time.
    """
    marks = get_group_marks(solution, solution.suggestion) if solution.group else None
    if marks is None or has_skipped_blind(member, solution):
        return [solution]
    if solution.key in (reopened_keys := load_reopened_keys(member)):
        return [solution]
    selected_ids: list[int] = []
    has_seen = None
    for pk, model, sample in _list_group_candidates(member, solution).values_list("pk", "model", "sample"):
        if not is_drawn_blind(member, solution.problem.key, model, sample):
            selected_ids.append(pk)
        elif not (has_seen := has_seen or has_seen_group(member, solution)):
            return [Solution.objects.select_related("problem").get(pk=pk)]
    others = Solution.objects.filter(pk__in=selected_ids[: MAX_BATCH_SIZE - 1]).select_related("problem", "suggestion")
    matching = (other for other in others.order_by("place") if get_group_marks(other, other.suggestion) == marks)
    return [solution, *(other for other in matching if other.key not in reopened_keys)]
