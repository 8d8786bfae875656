"""Starting, monitoring and stopping pre-fill runs, and editing the judge's guidance."""

from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path

from benchmarks.errors import InputError
from grading.actions import prefill
from grading.actions.bulk_actions import find_action_job, start_action
from grading.llm.token_estimate import estimate_run_tokens
from grading.models import Campaign, Member, Role
from grading.providers.config import ModelConfig, load_judge_config, load_server_judges
from grading.queries.prefill import (
    compute_prefill_coverage,
    get_current_run,
    has_scores_to_confirm,
    list_latest_failures,
    list_prefill_runs,
)
from grading.queries.prefill_plan import PrefillPlan, UnchosenJudge, plan_prefill
from grading.web.decorators import require_role_get, require_role_post
from grading.web.forms.campaigns import GuidanceForm, PrefillForm, ReturnPageForm, ServerJudgeForm
from grading.web.shortcuts import flash_input_errors, flash_success, redirect_to_campaign, render_campaign_page

MAX_ROWS_DISPLAYED = 10


def _describe_judge(config: ModelConfig) -> dict[str, Any]:
    """Return the settings of `config` that a page may use."""
    return {"name": config.name, "model": config.model, "endpoint": config.endpoint, "budget": config.budget}


def _select_judge(campaign: Campaign, name: str) -> tuple[ModelConfig, PrefillPlan]:
    """Return the server's judge `name` and its plan. With no name, it is the first that may pre-fill `campaign`."""
    for config in load_server_judges().configs if campaign.judges and not name else ():
        with suppress(UnchosenJudge):
            return config, plan_prefill(campaign, config)
    config = load_judge_config(name=name)
    return config, plan_prefill(campaign, config)


def build_prefill_context(member: Member, judge_name: str | None = None) -> dict[str, Any]:
    """Return the context of campaign/prefill.html, which the overview and the judge page include.

    The judge page passes `judge_name`. Only there are pre-filled solutions searched for a chosen judge's gaps.
    """
    campaign, judge, plan, judge_error, estimate = member.campaign, None, None, "", None
    try:
        judge, plan = _select_judge(campaign, judge_name or "")
    except UnchosenJudge as error:
        judge_error = str(error)
    except InputError as error:
        judge_error = f"{error} Set them where the server starts. The rules and grading work without a judge."
    run, coverage = get_current_run(campaign), compute_prefill_coverage(campaign)
    pending_count = coverage.lacking
    job = find_action_job(campaign, "prefill")
    is_starting = bool(job and not job.is_finished)
    is_idle = not (is_starting or (run and run.remaining))
    may_have_gaps = campaign.judges and judge_name is not None
    if plan and is_idle and (pending_count or may_have_gaps or has_scores_to_confirm(campaign)):
        estimate = estimate_run_tokens(plan)
        pending_count = estimate.solutions or coverage.lacking
    server_judges = list(map(_describe_judge, load_server_judges().configs))
    return {
        "run": run,
        "is_idle": is_idle,
        "start_job": job,
        "is_starting": is_starting,
        "is_run_configured": run and run.endpoint in ("", *(other["endpoint"] for other in server_judges)),
        "pending_count": pending_count,
        "coverage": coverage,
        "judge": judge and plan and _describe_judge(judge) | {"label": plan.name},
        "server_judges": server_judges,
        "judge_error": judge_error,
        "estimate": estimate,
    }


@require_role_get(Role.LEAD)
def render_judge_page(request: HttpRequest, member: Member) -> HttpResponse:
    campaign, judge_name = member.campaign, ServerJudgeForm.parse(request)["judge"]
    context = build_prefill_context(member, judge_name)
    context["selected_judge"] = context["judge"]["name"] if context["judge"] else judge_name
    if context["judge"] and context["coverage"].prefilled and context["is_idle"]:
        plan = plan_prefill(campaign, load_judge_config(name=context["judge"]["name"]), again=True)
        context |= {"rejudge_estimate": estimate_run_tokens(plan), "can_resume": plan.is_resumed}
    return render_campaign_page(
        request,
        member,
        "campaign/judge.html",
        runs=list_prefill_runs(campaign)[:MAX_ROWS_DISPLAYED],
        failures=list_latest_failures(campaign, min(MAX_ROWS_DISPLAYED, context["coverage"].failed)),
        max_guidance=prefill.MAX_GUIDANCE_LENGTH,
        **context,
    )


def _redirect_back(request: HttpRequest, member: Member) -> HttpResponse:
    return redirect_to_campaign("judge" if ReturnPageForm.parse(request)["from"] == "judge" else "campaign", member)


@require_role_post(Role.LEAD)
def start_prefill(request: HttpRequest, member: Member) -> HttpResponse:
    with flash_input_errors(request):
        data = PrefillForm.parse(request)
        options = {name: data[name] for name in ("judge", "rules_only", "again", "budget")}
        if message := start_action(member.campaign, "prefill", actor=member.person, **options):
            flash_success(request, message)
    return _redirect_back(request, member)


@require_role_post(Role.LEAD)
def stop_prefill(request: HttpRequest, member: Member) -> HttpResponse:
    prefill.stop_prefill_runs(member.campaign, actor=member.person)
    return _redirect_back(request, member)


@require_role_post(Role.LEAD)
def set_guidance(request: HttpRequest, member: Member) -> HttpResponse:
    with flash_input_errors(request):
        prefill.set_guidance(member.campaign, GuidanceForm.parse(request)["guidance"], actor=member.person)
        flash_success(
            request, "The guidance is saved. It applies from the next run; judge again to renew the suggestions."
        )
    return redirect_to_campaign("judge", member)


urlpatterns = [
    path("judge/", render_judge_page, name="judge"),
    path("judge/guidance/", set_guidance, name="set_guidance"),
    path("prefill/", start_prefill, name="start_prefill"),
    path("prefill/stop/", stop_prefill, name="stop_prefill"),
]
