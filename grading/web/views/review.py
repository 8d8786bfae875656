"""The endpoints that the review page's script calls. `grading.render_next_assignment` serves the page."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.defaultfilters import pluralize
from django.template.loader import render_to_string
from django.urls import path, reverse
from django.views.decorators.gzip import gzip_page

from grading.actions.review import ReviewResult, confirm_review, require_reviews, set_review_preference
from grading.models import Member, Role
from grading.queries.assignments import get_assignment
from grading.queries.review_state import WHOLE_SOLUTION, list_review_items, sign_receipt
from grading.web.context.review import render_review_item
from grading.web.context.solution import build_solution_text_context
from grading.web.decorators import require_role_get, require_role_json, require_role_post
from grading.web.forms.review import ReviewForm, ReviewPreferenceForm
from grading.web.shortcuts import redirect_to_campaign


@gzip_page
@require_role_json(Role.ANNOTATOR)
def render_item(request: HttpRequest, member: Member) -> HttpResponse:
    """Return the `html` of the requested item, or else of the first pending one. It is null if none is pending."""
    data = ReviewForm.parse(request)
    items = list_review_items(require_reviews(member, data["entries"], data["version"]))
    requested = next((item for item in items if item.id == data["item"]), None)
    current = requested or next((item for item in items if item.is_pending), None)
    return JsonResponse(
        {"html": current and render_review_item(items, current)}, json_dumps_params={"ensure_ascii": False}
    )


@gzip_page
@require_role_get(Role.ANNOTATOR)
def render_whole_solution(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    """Return the `html` of a solution that is assigned to `member`, and its `receipt`."""
    assignment = get_assignment(member, handle)
    solution, suggestion = assignment.solution, assignment.suggestion
    html = render_to_string("grading/text.html", build_solution_text_context(solution, suggestion))
    receipt = sign_receipt(member.pk, solution, suggestion, WHOLE_SOLUTION)
    return JsonResponse({"html": html, "receipt": receipt}, json_dumps_params={"ensure_ascii": False})


def _format_status(result: ReviewResult, entry_count: int) -> str:
    grade_count, outdated_count = len(result.grades), len(result.outdated_grades)
    if outdated_count:
        return f"All {grade_count} were already saved, including the {outdated_count} that you then changed. " + (
            "Revise the first here, and the rest under My grades." if outdated_count > 1 else "Revise it here."
        )
    saved = f"Saved {grade_count} grade{pluralize(grade_count)}"
    parts = [f"{saved} for {result.grades[0].solution.problem.key}" if grade_count else "None saved"]
    if result.separate_count:
        parts.append(f"{result.separate_count} to grade whole")
    if lost_count := entry_count - grade_count - result.separate_count:
        parts.append(f"{lost_count} no longer assigned to you")
    return "; ".join(parts)


@require_role_json(Role.ANNOTATOR)
def save_review(request: HttpRequest, member: Member) -> HttpResponse:
    """Record the batch's grades. Return a `status`, the `location` to go to, and the handles that are `saved`."""
    data = ReviewForm.parse(request)
    result = confirm_review(member.campaign, data["entries"], data["version"], actor=member.person)
    location = reverse("grade", args=[member.campaign_id])
    if result.outdated_grades:
        location = reverse("revise", args=[member.campaign_id, result.outdated_grades[0].solution.handle])
    saved = [grade.solution.handle for grade in result.grades]
    return JsonResponse({"status": _format_status(result, len(data["entries"])), "location": location, "saved": saved})


@require_role_post(Role.ANNOTATOR)
def save_preference(request: HttpRequest, member: Member) -> HttpResponse:
    set_review_preference(member.campaign, ReviewPreferenceForm.parse(request)["by_item"], actor=member.person)
    return redirect_to_campaign("grade", member)


urlpatterns = [
    path("grade/review/item/", render_item, name="review_item"),
    path("grade/review/save/", save_review, name="save_review"),
    path("grade/review/preference/", save_preference, name="review_preference"),
    path("grade/<slug:handle>/text/", render_whole_solution, name="whole_text"),
]
