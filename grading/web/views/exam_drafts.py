"""Uploading a user's own exam, and previewing it as graders will see it before it is stored."""

from functools import partial

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import path, reverse
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST, require_safe

from benchmarks.exam import Figure, Problem
from benchmarks.figures import get_media_type
from grading.actions import exam_drafts
from grading.http import save_uploads
from grading.markup.problems import build_statement_context
from grading.models import Person
from grading.permissions import require_organiser
from grading.web.context.mark_rows import build_mark_groups
from grading.web.context.problem import render_image_button
from grading.web.forms.imports import ExamDraftForm
from grading.web.shortcuts import flash_input_errors, flash_success, get_request_person, paginate


def _get_organiser(request: HttpRequest) -> Person:
    require_organiser(person := get_request_person(request))
    return person


@require_POST
def upload_draft(request: HttpRequest) -> HttpResponse:
    person = _get_organiser(request)
    data = ExamDraftForm.parse(request)
    with flash_input_errors(request), save_uploads(data["file"]) as paths:
        return redirect("exam_draft", exam_drafts.create_draft(paths[0], data["encoding"], actor=person))
    return redirect("home")


def _render_draft_image(token: str, problem: Problem, figure: Figure) -> SafeString:
    return render_image_button(reverse("exam_draft_image", args=[token, figure.digest]), figure)


@require_safe
def render_draft(request: HttpRequest, token: str) -> HttpResponse:
    """Render one problem of the draft `token`, which the query parameter `page` selects."""
    with flash_input_errors(request):
        preview = exam_drafts.preview_draft(token, actor=_get_organiser(request))
        problems = [problem for exam in preview.exams for problem in exam.problems]
        (problem,) = paginate(request, problems, 1)
        statement = build_statement_context(problem, partial(_render_draft_image, token))
        context = {
            "token": token,
            "preview": preview,
            "problems": problems,
            "problem": problem,
            "problem_html": render_to_string("grading/problem.html", statement),
            "groups": build_mark_groups(problem, {}, None),
        }
        return render(request, "exam_draft.html", context)
    return redirect("home")


@require_safe
def serve_draft_image(request: HttpRequest, token: str, digest: str) -> HttpResponse:
    image = exam_drafts.load_draft_image(token, digest, actor=_get_organiser(request))
    return HttpResponse(image, content_type=get_media_type(image))


@require_POST
def import_draft(request: HttpRequest, token: str) -> HttpResponse:
    with flash_input_errors(request):
        result = exam_drafts.import_draft(token, actor=_get_organiser(request))
        flash_success(request, result.summary, result.warnings)
    return redirect("home")


@require_POST
def discard_draft(request: HttpRequest, token: str) -> HttpResponse:
    exam_drafts.discard_draft(token, actor=_get_organiser(request))
    return redirect("home")


urlpatterns = [
    path("", upload_draft, name="upload_exam_draft"),
    path("<slug:token>/", render_draft, name="exam_draft"),
    path("<slug:token>/images/<slug:digest>/", serve_draft_image, name="exam_draft_image"),
    path("<slug:token>/import/", import_draft, name="import_exam_draft"),
    path("<slug:token>/discard/", discard_draft, name="discard_exam_draft"),
]
