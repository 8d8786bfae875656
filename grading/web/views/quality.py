"""The quality page."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from benchmarks.metrics.agreement import MIN_SAMPLE_SIZE
from grading.models import Member, Role
from grading.queries.excerpt_quality import compare_excerpt_grades
from grading.queries.practice import list_team_practice_scores
from grading.queries.quality import compute_quality
from grading.web.decorators import require_role_get
from grading.web.shortcuts import render_campaign_page


@require_role_get(Role.LEAD)
def render_quality(request: HttpRequest, member: Member) -> HttpResponse:
    return render_campaign_page(
        request,
        member,
        "campaign/quality.html",
        quality=compute_quality(member.campaign),
        practice_scores=list_team_practice_scores(member),
        reading=compare_excerpt_grades(member.campaign),
        min_sample_size=MIN_SAMPLE_SIZE,
    )


urlpatterns = [path("quality/", render_quality, name="quality")]
