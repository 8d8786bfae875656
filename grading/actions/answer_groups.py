"""Confirms an answer group: the API's batch of solutions whose equal answers settle the score."""

from collections.abc import Collection

from grading.actions.queue import remove_from_batch
from grading.actions.review import BatchGrade, record_batch_grades
from grading.actions.transaction import campaign_transaction
from grading.exceptions import Reassigned, Stale
from grading.models import Claim, Grade, Person, Role, Solution
from grading.queries.answer_groups import get_group_marks
from grading.queries.solutions import find_solution_ids

GROUP_CHANGED_MESSAGE = "The group changed while you worked, so nothing was recorded."


def confirm_group(solution: Solution, handles: Collection[str], *, actor: Person) -> list[Grade]:
    """Grade the solutions in `handles`, which belong to the group that `solution` was assigned in. Idempotent.

    The group's other solutions are removed from it, and are assigned next, individually. A solution that another
    annotator claimed after the lease expired gets no grade.
    """
    requested_handles = set(handles)
    with campaign_transaction(solution.campaign_id, actor=actor, role=Role.ANNOTATOR) as change:
        member_claims = Claim.objects.filter(member=change.member, ahead=False).select_related(
            "solution__problem", "suggestion"
        )
        batch = member_claims.filter(solution=solution).values_list("batch", flat=True).first()
        claims = list(member_claims.filter(batch=batch).order_by("pk")) if batch else []
        confirmed_claims = [claim for claim in claims if claim.solution.handle in requested_handles]
        if requested_handles and not confirmed_claims:
            if existing_grades := _list_existing_grades(solution, requested_handles, actor):
                return existing_grades
            raise Reassigned("You have no claim on this group, or its problem was corrected, so nothing was recorded.")
        if len(confirmed_claims) < len(requested_handles):
            raise Stale(GROUP_CHANGED_MESSAGE)
        remove_from_batch([claim for claim in claims if claim not in confirmed_claims])
        return record_batch_grades(change, list(map(_build_group_grade, confirmed_claims))) if confirmed_claims else []


def _build_group_grade(claim: Claim) -> BatchGrade:
    if (marks := get_group_marks(claim.solution, claim.suggestion)) is None:
        raise Stale(GROUP_CHANGED_MESSAGE)
    return BatchGrade(claim, marks, Grade.Kind.GROUP)


def _list_existing_grades(solution: Solution, handles: Collection[str], actor: Person) -> list[Grade]:
    """Return the group grades that an earlier request recorded for `handles`."""
    solutions = find_solution_ids(solution.campaign_id, handles)
    grades = Grade.objects.filter(solution__in=solutions, grader=actor, kind=Grade.Kind.GROUP, set_aside=False)
    return list(grades.select_related("solution__problem").order_by("pk"))
