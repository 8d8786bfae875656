"""The grading page, and the endpoints that its script calls."""

from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.gzip import gzip_page

from benchmarks.marks import format_mark
from grading.actions import queue
from grading.actions.grades import PROBLEM_CORRECTED_MESSAGE, submit_grade
from grading.actions.problems import flag_problem
from grading.exceptions import Closed
from grading.models import Member, Role
from grading.queries.assignments import Assignment, explain_empty_queue, get_assignment, list_member_grades
from grading.queries.progress import compute_member_progress
from grading.queries.solutions import get_campaign_solution
from grading.web.context.assignment import build_assignment_context, render_assignment
from grading.web.context.review import build_review_context
from grading.web.decorators import require_role_get, require_role_json, require_role_post
from grading.web.forms.grading import FlagForm, GradeForm, PageStateForm
from grading.web.shortcuts import flash_input_errors, paginate, redirect_to_campaign, render_campaign_page


def _claim_next(member: Member) -> Assignment | None:
    return queue.claim_next(member.campaign, actor=member.person, batching=queue.Batching.REVIEW)


def _claim_waiting(member: Member) -> Assignment | None:
    return queue.claim_nearby(member.campaign, actor=member.person, batching=queue.Batching.REVIEW)


def _build_json_response(**payload: object) -> JsonResponse:
    return JsonResponse(payload, json_dumps_params={"ensure_ascii": False})


@gzip_page
@require_role_get(Role.ANNOTATOR)
def render_next_assignment(request: HttpRequest, member: Member) -> HttpResponse:
    try:
        assignment = _claim_next(member)
    except Closed:
        return render_campaign_page(request, member, "grading/closed.html")
    if assignment and assignment.others:
        return render_campaign_page(request, member, "grading/review.html", **build_review_context(member, assignment))
    if assignment:
        return render_campaign_page(request, member, "grading/grade.html", **build_assignment_context(assignment))
    empty_queue, progress = explain_empty_queue(member), compute_member_progress(member)
    return render_campaign_page(request, member, "grading/empty.html", empty_queue=empty_queue, progress=progress)


@gzip_page
@require_role_get(Role.ANNOTATOR)
def render_revision(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    return render_campaign_page(
        request, member, "grading/grade.html", **build_assignment_context(get_assignment(member, handle))
    )


@require_role_get(Role.ANNOTATOR)
def redirect_to_last_grade(request: HttpRequest, member: Member) -> HttpResponse:
    if grade := list_member_grades(member).first():
        return redirect("revise", member.campaign_id, grade.solution.handle)
    return redirect_to_campaign("my_grades", member)


@require_role_get(Role.ANNOTATOR)
def render_grade_history(request: HttpRequest, member: Member) -> HttpResponse:
    return render_campaign_page(
        request, member, "grading/history.html", page=paginate(request, list_member_grades(member))
    )


def _respond_with_next(
    member: Member, page_state: dict[str, Any], assignment: Assignment | None, status: str
) -> JsonResponse:
    """Return `status` and the panes of `assignment`, claiming the next one if it is None.

    The panes are omitted if `page_state` shows that the page has prefetched exactly those, and for a batch, which
    has a page of its own.
    """
    location = reverse("grade", args=[member.campaign_id])
    if (assignment := assignment or _claim_next(member)) is None or assignment.others:
        return _build_json_response(status=status, location=location)
    if assignment.stamp == page_state["ready"]:
        return _build_json_response(status=status, location=location, ready=True)
    return _build_json_response(
        status=status, location=location, html=render_assignment(member, assignment, page_state["version"])
    )


@gzip_page
@require_role_json(Role.ANNOTATOR)
def prefetch_next_assignment(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    """Claim the solution that follows `handle` and return its panes, so that the page can prefetch them."""
    if assignment := queue.prefetch_assignment(get_campaign_solution(member.campaign, handle), actor=member.person):
        html = render_assignment(member, assignment, PageStateForm.parse(request)["version"])
        return _build_json_response(stamp=assignment.stamp, html=html)
    return _build_json_response()


@require_role_json(Role.ANNOTATOR)
def confirm_grade(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    solution = get_campaign_solution(member.campaign, handle)
    data = GradeForm.parse(request)
    with transaction.atomic():  # One commit, and so one disk sync, for the grade and the next claim.
        grade = submit_grade(
            solution,
            data["mark"],
            actor=member.person,
            comment=data["comment"],
            item_comments=data["item_comment"] or None,
            revises=data["revises"],
            unaided=data["unaided"],
            version=data["version"],
        )
        assignment = _claim_waiting(member)
    return _respond_with_next(member, data, assignment, f"Saved {format_mark(grade.score)} for {solution.problem.key}")


@require_role_json(Role.ANNOTATOR)
def skip_solution(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    solution = get_campaign_solution(member.campaign, handle)
    queue.skip_solution(solution, actor=member.person)
    is_graded = list_member_grades(member).filter(solution=solution).exists()  # After a lost response.
    status = "Not skipped: your grade was already saved" if is_graded else "Skipped"
    return _respond_with_next(member, PageStateForm.parse(request), None, status)


@require_role_get(Role.ANNOTATOR)
def get_assignment_status(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    """Return as `detail` why a first grade of `handle` at problem `version` cannot be submitted, or null if it can."""
    solution = get_campaign_solution(member.campaign, handle)
    if grade := list_member_grades(member).filter(solution=solution).first():
        detail = f"Your grade of {format_mark(grade.score)} was already saved. You can revise it under My grades."
    elif member.campaign.closed:
        detail = "The campaign was closed before you confirmed, so nothing was recorded."
    elif PageStateForm.parse(request)["version"] != solution.problem.version_id:
        detail = PROBLEM_CORRECTED_MESSAGE
    elif not solution.claims.filter(member=member).exists():
        detail = "The solution that you had open was reassigned or no longer needs your grade, so nothing was recorded."
    else:
        detail = None
    return _build_json_response(detail=detail)


@require_role_json(Role.ANNOTATOR)
def renew_lease(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    queue.renew_claim(get_campaign_solution(member.campaign, handle), actor=member.person)
    return _build_json_response()


@require_role_json(Role.ANNOTATOR)
def submit_flag(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    problem = get_campaign_solution(member.campaign, handle).problem
    flag_problem(problem, FlagForm.parse(request)["text"], actor=member.person)
    return _build_json_response(status="Flagged for the lead")


@require_role_post(Role.ANNOTATOR)
def restore_skipped(request: HttpRequest, member: Member) -> HttpResponse:
    with flash_input_errors(request):
        queue.clear_skips(member.campaign, actor=member.person)
    return redirect_to_campaign("grade", member)


urlpatterns = [
    path("grade/", render_next_assignment, name="grade"),
    path("grade/last/", redirect_to_last_grade, name="last_grade"),
    path("grade/skipped/", restore_skipped, name="take_back"),
    path("grade/<slug:handle>/", render_revision, name="revise"),
    path("grade/<slug:handle>/ahead/", prefetch_next_assignment, name="ahead"),
    path("grade/<slug:handle>/confirm/", confirm_grade, name="confirm"),
    path("grade/<slug:handle>/skip/", skip_solution, name="skip"),
    path("grade/<slug:handle>/renew/", renew_lease, name="renew"),
    path("grade/<slug:handle>/status/", get_assignment_status, name="assignment_status"),
    path("grade/<slug:handle>/flag/", submit_flag, name="flag"),
    path("my-grades/", render_grade_history, name="my_grades"),
]
