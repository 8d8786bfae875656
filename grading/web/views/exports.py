"""Preparing and downloading score sheets and the public site, and verifying an export."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path, reverse

from grading.actions.exports import MAX_EXPORTS_RETAINED, start_export
from grading.actions.jobs import JOB_RETENTION, start_job
from grading.exports.signing import find_signing_key
from grading.exports.verify import format_verification
from grading.http import build_export_response, save_uploads
from grading.models import Job, Member, Role
from grading.queries.exports import FORMATS, ExportOptions
from grading.queries.solution_counts import list_model_names
from grading.web.decorators import require_role_get, require_role_post
from grading.web.forms.audit import ExportForm, SiteForm, VerifyForm
from grading.web.shortcuts import flash_input_errors, redirect_to_campaign, render_campaign_page


def _has_unknown_signer(verify_job: Job) -> bool:
    """Return whether the verified archive's signer is neither this installation nor one that the lead expected."""
    if not verify_job.result or verify_job.arguments["signer"]:
        return False
    return not find_signing_key(settings.HOME, verify_job.result["signer"])


@require_role_get(Role.LEAD)
def render_exports(request: HttpRequest, member: Member) -> HttpResponse:
    campaign = member.campaign
    jobs = list(campaign.jobs.filter(kind="export").select_related("person").order_by("-id"))
    verify_job = campaign.jobs.filter(kind="verify", person=member.person).last()
    return render_campaign_page(
        request,
        member,
        "campaign/export.html",
        exports=[(job, FORMATS[job.arguments.get("format", "zip")]) for job in jobs],
        choices=ExportForm.parse(request),
        site_choices=SiteForm.parse(request),
        has_active_jobs=not all(job.is_finished for job in jobs),
        max_exports=MAX_EXPORTS_RETAINED,
        retention_days=JOB_RETENTION.days,
        models=list_model_names(campaign),
        exams=campaign.exams.order_by("key").values_list("key", flat=True),
        verify_job=verify_job,
        has_unknown_signer=bool(verify_job and _has_unknown_signer(verify_job)),
        verdict=format_verification(verify_job.result) if verify_job and verify_job.result else "",
    )


@require_role_post(Role.LEAD)
def prepare_export(request: HttpRequest, member: Member) -> HttpResponse:
    choices, fragment = {}, None
    with flash_input_errors(request):
        data = ExportForm.parse(request)
        choices = {name: value for name, value in data.items() if value}  # The next page's form starts with these.
        is_data_only = data["format"] == "data"
        filters = (data["model"], data["exam"]) if data["format"] == "pdf" else ("", "")
        pseudonyms = data["pseudonyms"] or data["format"] == "site"  # Only SiteForm puts names on a site.
        options = ExportOptions("zip" if is_data_only else data["format"], pseudonyms, not is_data_only, *filters)
        start_export(member.campaign, options, actor=member.person)
        fragment = "prepared"
    return redirect(reverse("export", args=[member.campaign_id], query=choices, fragment=fragment))


@require_role_post(Role.LEAD)
def prepare_site(request: HttpRequest, member: Member) -> HttpResponse:
    data = SiteForm.parse(request)
    options = ExportOptions(
        "site",
        pseudonyms=not data["names"],
        problem_texts=not data["no_problem_texts"],
        solution_texts=not data["no_solution_texts"],
        full_history=data["full_history"],
    )
    start_export(member.campaign, options, actor=member.person)
    choices = {name: "on" for name, is_chosen in data.items() if is_chosen}
    return redirect(reverse("export", args=[member.campaign_id], query=choices, fragment="prepared"))


@require_role_get(Role.LEAD)
def download_export(request: HttpRequest, member: Member, job_id: int) -> HttpResponseBase:
    return build_export_response(member.campaign, job_id)


@require_role_post(Role.LEAD)
def start_verification(request: HttpRequest, member: Member) -> HttpResponse:
    data = VerifyForm.parse(request)
    expected = {name: data[name] for name in ("fingerprint", "signer")}
    with flash_input_errors(request), save_uploads(data["file"][:1]) as paths:
        start_job(member.campaign, "verify", actor=member.person, files=paths, **expected)
    return redirect_to_campaign("export", member)


urlpatterns = [
    path("audit/export/", render_exports, name="export"),
    path("audit/export/new/", prepare_export, name="prepare_export"),
    path("audit/export/site/", prepare_site, name="prepare_site"),
    path("audit/export/<int:job_id>/", download_export, name="download_export"),
    path("audit/verify/", start_verification, name="verify"),
]
