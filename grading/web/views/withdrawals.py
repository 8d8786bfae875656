"""The list of imports and models, with the pages that withdraw one or rename a model."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path

from benchmarks.errors import InputError
from grading.actions.grades import clean_note
from grading.actions.rename_model import rename_model
from grading.actions.withdrawals import list_withdrawal_jobs, start_withdrawal
from grading.models import Job, Member, Role
from grading.queries.solution_counts import count_solutions_by_model
from grading.queries.withdrawals import (
    WithdrawalTarget,
    count_model_rows,
    find_target,
    list_imports,
    preview_withdrawal,
    require_model,
)
from grading.web.decorators import require_role_get, require_role_post
from grading.web.forms.withdrawals import ModelRenameForm, WithdrawalForm
from grading.web.shortcuts import (
    flash_input_errors,
    flash_success,
    paginate,
    redirect_to_campaign,
    render_campaign_page,
)

MAX_JOBS_DISPLAYED = 3


@require_role_get(Role.LEAD)
def render_import_history(request: HttpRequest, member: Member) -> HttpResponse:
    campaign = member.campaign
    models = [
        {
            "model": model,
            "count": sum(counts.values()),
            "grade_count": sum(k.grader_count * n for k, n in counts.items()),
        }
        for model, counts in count_solutions_by_model(campaign).items()
    ]
    page = paginate(request, list_imports(campaign).reverse())
    jobs = list(list_withdrawal_jobs(campaign)[:MAX_JOBS_DISPLAYED])
    context = {"jobs": jobs, "has_active_jobs": not all(job.is_finished for job in jobs)}
    return render_campaign_page(request, member, "campaign/import_history.html", page=page, models=models, **context)


def _render_withdrawal(
    request: HttpRequest, member: Member, target: WithdrawalTarget, reason: str = "", error: InputError | None = None
) -> HttpResponse:
    context = {"target": target, "effect": preview_withdrawal(target), "reason": reason, "error": error}
    return render_campaign_page(request, member, "campaign/withdraw.html", **context)


@require_role_get(Role.LEAD)
def render_withdrawal(request: HttpRequest, member: Member) -> HttpResponse:
    data = WithdrawalForm.parse(request)
    return _render_withdrawal(request, member, find_target(member.campaign, data["import_id"], data["model"]))


@require_role_post(Role.LEAD)
def submit_withdrawal(request: HttpRequest, member: Member) -> HttpResponse:
    data = WithdrawalForm.parse(request)
    with flash_input_errors(request):  # The target may be gone, as after a double click.
        target = find_target(member.campaign, data["import_id"], data["model"])
        try:
            effect = start_withdrawal(target, data["reason"], actor=member.person, version_token=data["version_token"])
        except InputError as error:
            return _render_withdrawal(request, member, target, data["reason"], error)
        if not isinstance(effect, Job):
            flash_success(request, f"Withdrew {target}: {effect.summary}.")
    return redirect_to_campaign("import_history", member)


def _render_rename(
    request: HttpRequest, member: Member, data: dict[str, Any], error: InputError | None = None
) -> HttpResponse:
    old = require_model(member.campaign, data["old"])
    solution_count, grade_count = count_model_rows(member.campaign, old)
    context = {"old": old, "solution_count": solution_count, "grade_count": grade_count, "error": error}
    return render_campaign_page(
        request, member, "campaign/rename_model.html", new=data["new"] or old, reason=data["reason"], **context
    )


@require_role_get(Role.LEAD)
def render_rename(request: HttpRequest, member: Member) -> HttpResponse:
    return _render_rename(request, member, ModelRenameForm.parse(request))


@require_role_post(Role.LEAD)
def submit_rename(request: HttpRequest, member: Member) -> HttpResponse:
    data = ModelRenameForm.parse(request)
    try:
        reason = clean_note(data["reason"], "reason", required_message="A rename needs a reason.")
        rename = rename_model(member.campaign, data["old"], data["new"], reason, actor=member.person)
    except InputError as error:
        return _render_rename(request, member, data, error)
    flash_success(request, f"Renamed {rename.old} to {rename.new}.")
    return redirect_to_campaign("import_history", member)


urlpatterns = [
    path("import/history/", render_import_history, name="import_history"),
    path("import/withdraw/", render_withdrawal, name="withdrawal"),
    path("import/withdraw/confirm/", submit_withdrawal, name="withdraw"),
    path("import/rename-model/", render_rename, name="model_rename"),
    path("import/rename-model/confirm/", submit_rename, name="rename_model"),
]
