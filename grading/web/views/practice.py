"""The practice pages: a member's record, the marking page, and the feedback that follows it."""

from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path, reverse
from django.views.decorators.gzip import gzip_page

from benchmarks.marks import dump_marks
from grading.actions.practice import submit_practice_grade
from grading.exceptions import NotFound
from grading.markup.render import render
from grading.models import Member, Role
from grading.queries import practice
from grading.queries.practice import PracticeFeedback
from grading.queries.problems import load_solution_problem
from grading.queries.solutions import get_campaign_solution
from grading.web.context.mark_rows import ItemComment, LabelledMarks, build_mark_groups
from grading.web.context.solution import build_panes_context
from grading.web.decorators import require_role_get, require_role_json
from grading.web.forms.practice import PracticeGradeForm
from grading.web.shortcuts import paginate, render_campaign_page

REASON_LABELS = {"ruling": "Ruling", "grader": "A grader", "judge": "Suggestion"}


def _render_record(request: HttpRequest, member: Member, trainee: Member) -> HttpResponse:
    page = paginate(request, practice.list_practice_grades(trainee))
    return render_campaign_page(
        request,
        member,
        "practice/record.html",
        trainee=trainee,
        page=page,
        rows=[(grade, practice.get_final_score(grade)) for grade in page],
        comparison=practice.compute_practice_scores([trainee])[0].comparison,
        has_next=trainee == member and practice.find_next_practice(member) is not None,
    )


def _get_trainee(lead: Member, member_id: int) -> Member:
    return get_object_or_404(lead.campaign.members.select_related("person"), pk=member_id)


@require_role_get(Role.ANNOTATOR)
def render_own_record(request: HttpRequest, member: Member) -> HttpResponse:
    return _render_record(request, member, member)


@require_role_get(Role.LEAD)
def render_member_record(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    return _render_record(request, member, _get_trainee(member, member_id))


def _get_next_url(member: Member, after: str = "") -> str:
    if solution := practice.find_next_practice(member, after):
        return reverse("practice_solution", args=[member.campaign_id, solution.handle])
    return reverse("practice", args=[member.campaign_id])


@require_role_get(Role.ANNOTATOR)
def redirect_to_next(request: HttpRequest, member: Member) -> HttpResponse:
    return redirect(_get_next_url(member))


def _build_feedback_context(feedback: PracticeFeedback, author: str) -> dict[str, Any]:
    """Return the context of practice/feedback.html. `author` labels the practice marks."""
    comments: dict[str | None, list[ItemComment]] = {}
    for source, item, text in feedback.reasons:
        comments.setdefault(item, []).append(ItemComment(REASON_LABELS[source], render(text), None))
    opinions = [LabelledMarks(author, feedback.grade.marks)]
    groups = build_mark_groups(feedback.problem, dump_marks(feedback.final_marks or {}), None, opinions)
    for group in groups:
        group["rows"] = [replace(row, comments=comments.get(row.id, [])) for row in group["rows"]]
    return build_panes_context(feedback.solution, feedback.evidence) | {
        "feedback": feedback,
        "author": author,
        "groups": groups,
        "conflicting_ids": feedback.differing,
        "general_reasons": comments.get(None, []),
    }


@gzip_page
@require_role_get(Role.ANNOTATOR)
def render_solution(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    loaded = practice.load_practice(member, handle)
    if isinstance(loaded, PracticeFeedback):
        context = _build_feedback_context(loaded, "You")
        return render_campaign_page(request, member, "practice/feedback.html", trainee=member, **context)
    groups = build_mark_groups(load_solution_problem(loaded), {}, None)
    return render_campaign_page(request, member, "practice/mark.html", groups=groups, **build_panes_context(loaded))


@gzip_page
@require_role_get(Role.LEAD)
def render_member_feedback(request: HttpRequest, member: Member, member_id: int, handle: str) -> HttpResponse:
    trainee = _get_trainee(member, member_id)
    if not (grade := practice.list_practice_grades(trainee).filter(solution__handle=handle).first()):
        raise NotFound(f"{trainee.person.name} has not practised on this solution.")
    context = _build_feedback_context(practice.build_practice_feedback(grade), trainee.person.name)
    return render_campaign_page(request, member, "practice/feedback.html", trainee=trainee, **context)


@require_role_json(Role.ANNOTATOR)
def confirm_marks(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    solution, data = get_campaign_solution(member.campaign, handle), PracticeGradeForm.parse(request)
    submit_practice_grade(solution, data["mark"], actor=member.person, version=data["version"])
    return JsonResponse({"status": "", "location": reverse("practice_solution", args=[member.campaign_id, handle])})


@require_role_json(Role.ANNOTATOR)
def skip_solution(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    return JsonResponse({"status": "Skipped", "location": _get_next_url(member, after=handle)})


urlpatterns = [
    path("practice/", render_own_record, name="practice"),
    path("practice/next/", redirect_to_next, name="next_practice"),
    path("practice/<slug:handle>/", render_solution, name="practice_solution"),
    path("practice/<slug:handle>/confirm/", confirm_marks, name="confirm_practice"),
    path("practice/<slug:handle>/skip/", skip_solution, name="skip_practice"),
    path("team/<int:member_id>/practice/", render_member_record, name="member_practice"),
    path("team/<int:member_id>/practice/<slug:handle>/", render_member_feedback),
]
