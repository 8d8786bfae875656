"""A campaign's overview page, its grading policy, and closing, renaming and archiving it."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from grading.actions.campaigns import rename_campaign, set_archived, set_closed, start_policy_change
from grading.models import Member, Role
from grading.queries.progress import compute_member_progress, count_open_flags
from grading.web.decorators import require_role_get, require_role_post
from grading.web.forms.campaigns import ArchiveCampaignForm, CloseCampaignForm, PolicyForm, RenameCampaignForm
from grading.web.shortcuts import flash_input_errors, flash_success, redirect_to_campaign, render_campaign_page
from grading.web.views.prefill import build_prefill_context


@require_role_get(Role.ANNOTATOR)
def render_overview(request: HttpRequest, member: Member) -> HttpResponse:
    campaign = member.campaign
    lead_context = build_prefill_context(member) | {"open_flags": count_open_flags(campaign)} if member.is_lead else {}
    return render_campaign_page(
        request, member, "campaign/overview.html", progress=compute_member_progress(member), **lead_context
    )


@require_role_post(Role.LEAD)
def save_policy(request: HttpRequest, member: Member) -> HttpResponse:
    with flash_input_errors(request):
        start_policy_change(member.campaign, actor=member.person, **PolicyForm.parse(request))
        flash_success(request, "The policy is saved, and applies to every solution.")
    return redirect_to_campaign("campaign", member)


@require_role_post(Role.LEAD)
def save_closed_state(request: HttpRequest, member: Member) -> HttpResponse:
    set_closed(member.campaign, CloseCampaignForm.parse(request)["closed"], actor=member.person)
    return redirect_to_campaign("campaign", member)


@require_role_post(Role.LEAD)
def save_name(request: HttpRequest, member: Member) -> HttpResponse:
    with flash_input_errors(request):
        campaign = rename_campaign(member.campaign, actor=member.person, **RenameCampaignForm.parse(request))
        flash_success(request, f"The campaign is named {campaign.name}.")
    return redirect_to_campaign("campaign", member)


@require_role_post(Role.LEAD)
def save_archived_state(request: HttpRequest, member: Member) -> HttpResponse:
    with flash_input_errors(request):
        campaign = set_archived(member.campaign, actor=member.person, **ArchiveCampaignForm.parse(request))
        flash_success(
            request, f"The campaign is {'archived' if campaign.archived else 'unarchived, and still closed'}."
        )
    return redirect_to_campaign("campaign", member)


urlpatterns = [
    path("", render_overview, name="campaign"),
    path("policy/", save_policy, name="policy"),
    path("close/", save_closed_state, name="close"),
    path("rename/", save_name, name="rename_campaign"),
    path("archive/", save_archived_state, name="archive_campaign"),
]
