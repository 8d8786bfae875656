"""The exams' cutoffs, and a form to set or correct them."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path

from benchmarks.errors import InputError
from benchmarks.registry import get_exam_position, get_imported_cutoffs_source
from benchmarks.reports.tables import HUMAN_ROWS
from benchmarks.text import format_exam_name
from grading.actions.cutoffs import restore_cutoffs, set_cutoffs
from grading.models import Member, Role
from grading.queries.cutoffs import load_imported_cutoffs
from grading.queries.results import load_scored_exams
from grading.web.decorators import require_role_get, require_role_post
from grading.web.forms.results import CutoffsForm
from grading.web.shortcuts import flash_success, redirect_to_campaign, render_campaign_page


def _render_cutoffs(
    request: HttpRequest, member: Member, data: dict[str, Any], error: InputError | None = None
) -> HttpResponse:
    """Render the page. After an `error`, the form keeps the submitted `data` instead of the stored cutoffs."""
    exams = sorted(load_scored_exams(member.campaign), key=lambda pair: get_exam_position(pair[0].id))
    imported = load_imported_cutoffs(member.campaign)
    selected_exam = next((row for _, row in exams if row.key == data["exam"]), None)
    values = data["cutoffs"] if error else (selected_exam and selected_exam.cutoffs) or {}
    return render_campaign_page(
        request,
        member,
        "results/cutoffs.html",
        labels=HUMAN_ROWS,
        rows=[
            {
                "exam": exam,
                "values": [(row.cutoffs or {}).get(name) for name in HUMAN_ROWS.values()],
                "source": row.cutoffs_source or (exam.cutoffs and get_imported_cutoffs_source(exam)),
                "can_restore": imported[exam.id] not in (None, exam.cutoffs),
            }
            for exam, row in exams
        ],
        selected_exam=selected_exam,
        fields=[(label, name, values.get(name) or "") for label, name in HUMAN_ROWS.items()],
        source=data["source"] if error else "",
        error=error,
    )


@require_role_get(Role.LEAD)
def render_cutoffs(request: HttpRequest, member: Member) -> HttpResponse:
    return _render_cutoffs(request, member, CutoffsForm.parse(request))


@require_role_post(Role.LEAD)
def save_cutoffs(request: HttpRequest, member: Member) -> HttpResponse:
    data = CutoffsForm.parse(request)
    values = None if data["remove"] else data["cutoffs"]
    try:
        if data["restore"]:
            row = restore_cutoffs(member.campaign, data["exam"], actor=member.person)
        else:
            row = set_cutoffs(member.campaign, data["exam"], values, source=data["source"], actor=member.person)
    except InputError as error:
        return _render_cutoffs(request, member, data, error)
    verb = "Restored" if data["restore"] else "Saved" if row.cutoffs else "Removed"
    flash_success(request, f"{verb} the cutoffs of {format_exam_name(row.key)}.")
    return redirect_to_campaign("cutoffs", member)


urlpatterns = [
    path("results/cutoffs/", render_cutoffs, name="cutoffs"),
    path("results/cutoffs/save/", save_cutoffs, name="save_cutoffs"),
]
