"""A lead's problem pages: flags, marking notes, corrections, reverts and missing figures."""

from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path, reverse

from benchmarks.corrections import build_corrected_problem
from benchmarks.errors import InputError
from benchmarks.exam import Options, Problem
from benchmarks.items import Cap, Step
from benchmarks.marks import format_mark
from benchmarks.rubric_parser import AMOUNT_KEYS, build_item_ids
from grading.actions import problems
from grading.exceptions import Stale
from grading.markup.items import format_tolerance
from grading.models import CampaignProblem, Member, Role
from grading.models.exams import load_problem
from grading.queries.corrections import compute_correction_effect, compute_figure_attachment, compute_revert_effect
from grading.queries.lead_actions import find_revertible_correction, list_problem_actions
from grading.queries.problems import list_problems
from grading.queries.score_impact import compute_score_impact
from grading.web.context.mark_rows import MarkRow, build_mark_groups
from grading.web.context.problem import render_problem
from grading.web.decorators import require_role_form, require_role_get, require_role_post
from grading.web.forms.problems import (
    CorrectionForm,
    MarkingNoteForm,
    ProblemFilterForm,
    ReasonForm,
    ResolveFlagsForm,
    parse_correction,
)
from grading.web.previews import flash_refusals
from grading.web.shortcuts import flash_input_errors, flash_success, paginate, render_campaign_page

NEW_SCHEME_STEP_COUNT = 8


@require_role_get(Role.LEAD)
def render_problem_list(request: HttpRequest, member: Member) -> HttpResponse:
    filters = ProblemFilterForm.parse(request)
    rows = list_problems(member.campaign).filter(key__icontains=filters["id"])
    return render_campaign_page(
        request,
        member,
        "campaign/problems.html",
        page=paginate(request, rows),
        filters=filters,
        attachment=compute_figure_attachment(member.campaign),
    )


def _build_item_inputs(item: Step) -> dict[str, str]:
    return {
        "text": item.text,
        "kind": item.kind,
        "points": format_mark(item.limit if isinstance(item, Cap) else item.points),
        "allowed_marks": "" if isinstance(item, Cap) else ", ".join(map(format_mark, item.allowed_marks)),
        "best_of": item.best_of,
    }


def _build_initial_correction(problem: Problem) -> dict[str, Any]:
    """Return the correction that leaves `problem` unchanged, as the form's initial values."""
    return {
        "answers": [
            {
                "reference": part.reference,
                "unit": part.unit,
                "points": format_mark(part.points),
                "tolerance": format_tolerance(part),
            }
            for part in problem.answers
        ],
        "schemes": [list(map(_build_item_inputs, scheme)) for scheme in problem.schemes],
        "holistic": problem.holistic and _build_item_inputs(problem.holistic),
        "scoring": problem.scoring,
        "key": problem.options and problem.options.key,
    }


def _build_item_rows(problem: Problem) -> dict[str, MarkRow]:
    """Return the items of `problem` by id, typeset as on the grading page."""
    return {row.id: row for group in build_mark_groups(problem, {}, None) for row in group["rows"]}


def _build_changes_context(old: Problem, new: Problem, items: list[str]) -> dict[str, Any]:
    before, after = _build_item_rows(old), _build_item_rows(replace(new, options=None))
    return {
        "changes": [(item, (before.get(item), after.get(item))) for item in items if item != Options.id],
        "rules": [old.scoring, new.scoring] if old.scoring is not new.scoring else [],
        "keys": [
            options.label(options.key) for options in (old.options, new.options) if options and Options.id in items
        ],
    }


def _label_item_inputs(scheme_number: int, rows: list[dict[str, str]]) -> list[dict[str, str]]:
    item_ids = build_item_ids(scheme_number, (row["kind"] or Step.kind for row in rows))
    return [row | {"id": item_id} for row, item_id in zip(rows, item_ids, strict=True)]


def _render_problem(request: HttpRequest, member: Member, row: CampaignProblem, **context: Any) -> HttpResponse:
    problem = load_problem(row.version_id)
    correction = context.pop("correction", None) or _build_initial_correction(problem)
    schemes: list[list[dict[str, str]]] = [*correction["schemes"], []] if problem.measure == "points" else []
    return render_campaign_page(
        request,
        member,
        "campaign/problem.html",
        campaign_problem=row,
        problem=problem,
        problem_html=render_problem(row.version_id),
        option=_build_item_rows(problem).get(Options.id),
        flags=row.flags.select_related("person").order_by("resolved", "-id"),
        lead_actions=list_problem_actions(row),
        revertible=find_revertible_correction(row),
        correction=correction,
        # A blank step ends each scheme, and a blank scheme follows them.
        schemes=[
            [*_label_item_inputs(number, rows), {}] if rows else [{}] * NEW_SCHEME_STEP_COUNT
            for number, rows in enumerate(schemes, 1)
        ],
        item_kinds=AMOUNT_KEYS,
        **context,
    )


@require_role_get(Role.LEAD)
def render_problem_page(request: HttpRequest, member: Member, problem_id: int) -> HttpResponse:
    return _render_problem(request, member, get_object_or_404(member.campaign.problems, pk=problem_id))


@require_role_post(Role.LEAD)
def save_marking_note(request: HttpRequest, member: Member, problem_id: int) -> HttpResponse:
    row = get_object_or_404(member.campaign.problems, pk=problem_id)
    with flash_input_errors(request):
        problems.set_note(row, MarkingNoteForm.parse(request)["note"], actor=member.person)
        flash_success(
            request, "Everyone who grades this problem now sees the note." if row.note else "There is now no note."
        )
    return redirect("problem", member.campaign_id, row.pk)


@require_role_post(Role.LEAD)
def resolve_flags(request: HttpRequest, member: Member, problem_id: int) -> HttpResponse:
    row = get_object_or_404(member.campaign.problems, pk=problem_id)
    with flash_input_errors(request):
        problems.resolve_flags(row, ResolveFlagsForm.parse(request)["flag"], actor=member.person)
    return redirect("problem", member.campaign_id, row.pk)


@require_role_post(Role.LEAD)
def submit_correction(request: HttpRequest, member: Member, problem_id: int) -> HttpResponse:
    """Preview the impact of a correction, or apply it if the request has that preview's version token."""
    row = get_object_or_404(member.campaign.problems, pk=problem_id)
    correction, reason = None, ReasonForm.parse(request)["reason"]
    preview: dict[str, Any] = {}
    with flash_input_errors(request):
        data = CorrectionForm.parse(request)
        if data["version"] != row.version_id:
            raise InputError("This problem has been corrected since you opened it. Here is the present version.")
        correction = {name: data[name] for name in ("answers", "schemes", "key", "scoring", "holistic")}
        new = build_corrected_problem(old := load_problem(row.version_id), **parse_correction(correction))
        impact = compute_correction_effect(row, new)
        preview = {"impact": impact} | _build_changes_context(old, new, impact.items)
        preview["score_changes"] = compute_score_impact(member.campaign, scores=impact.scores)
        if version_token := data["stamp"]:
            try:
                problems.correct_problem(row, new, reason, actor=member.person, version_token=version_token)
            except Stale as error:
                messages.warning(request, f"Not applied yet. {error}")
            else:
                flash_success(
                    request, f"Corrected. Grades sent back to the queue: {len(impact.grades):,}. Pre-fill it again."
                )
                return redirect("problem", member.campaign_id, row.pk)
    return _render_problem(request, member, row, correction=correction, reason=reason, is_editing=True, **preview)


@require_role_form(Role.LEAD)
def handle_revert(request: HttpRequest, member: Member, problem_id: int) -> HttpResponse:
    """Preview the revert of a problem's latest correction, or apply it."""
    row, data = get_object_or_404(member.campaign.problems, pk=problem_id), ReasonForm.parse(request)
    problem_url = reverse("problem", args=[member.campaign_id, row.pk])
    with flash_input_errors(request):
        effect = compute_revert_effect(row)
        if request.method == "POST":
            with flash_refusals(request):
                problems.revert_correction(row, data["reason"], actor=member.person, version_token=data["stamp"])
                restored_count = len(effect.restored_grades)
                flash_success(request, f"Reverted. Grades that count again: {restored_count:,}. Pre-fill it again.")
                return redirect(problem_url)
        return render_campaign_page(
            request,
            member,
            "previews/revert.html",
            **_build_changes_context(load_problem(row.version_id), effect.new_version, effect.items),
            preview=effect,
            score_changes=compute_score_impact(member.campaign, scores=effect.scores),
            reason=data["reason"],
            cancel_url=problem_url,
        )
    return redirect(problem_url)


@require_role_form(Role.LEAD)
def handle_figure_attachment(request: HttpRequest, member: Member) -> HttpResponse:
    """Preview attaching the campaign's missing figures, or attach them."""
    data, list_url = ReasonForm.parse(request), reverse("problems", args=[member.campaign_id])
    attachment = compute_figure_attachment(member.campaign)
    if not attachment.figure_count:
        messages.warning(request, "The imported benchmark has no figure that this campaign lacks.")
        return redirect(list_url)
    if request.method == "POST":
        with flash_refusals(request):
            problems.attach_missing_figures(
                member.campaign, data["reason"], actor=member.person, version_token=data["stamp"]
            )
            flash_success(request, f"Figures attached: {attachment.figure_count:,}.")
            return redirect(list_url)
    context = {"preview": attachment, "reason": data["reason"], "cancel_url": list_url}
    return render_campaign_page(request, member, "previews/figures.html", **context)


urlpatterns = [
    path("problems/", render_problem_list, name="problems"),
    path("problems/<int:problem_id>/", render_problem_page, name="problem"),
    path("problems/<int:problem_id>/note/", save_marking_note, name="problem_note"),
    path("problems/<int:problem_id>/resolve/", resolve_flags, name="resolve_flags"),
    path("problems/<int:problem_id>/correct/", submit_correction, name="correct_problem"),
    path("problems/<int:problem_id>/revert/", handle_revert, name="revert_correction"),
    path("problems/figures/", handle_figure_attachment, name="attach_figures"),
]
