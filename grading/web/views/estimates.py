"""The estimates page, and the sampling policy that settles medals."""

from operator import attrgetter
from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path, reverse

from benchmarks.errors import InputError
from benchmarks.estimates.results import BASIS
from benchmarks.estimates.tables import build_estimate_tables, format_exam_estimate
from benchmarks.metrics.avg_at_k import Distractor
from benchmarks.reports.formatting import MetricSource, format_range, get_exam_decimal_places
from grading.actions.bulk_actions import find_action_job, start_action
from grading.models import Member, Role
from grading.queries.attempt_draws import load_attempt_draws
from grading.queries.estimate_summaries import load_model_summaries
from grading.queries.estimates import compute_sampling_forecast, load_estimates
from grading.queries.progress import compute_progress
from grading.queries.sampling import count_unsampled_queued
from grading.queries.summaries import count_stale_attempts
from grading.web.decorators import require_role_get, require_role_post
from grading.web.forms.campaigns import SamplingForm
from grading.web.forms.estimates import AttemptEstimateForm, EstimatesForm
from grading.web.shortcuts import (
    flash_input_errors,
    flash_success,
    paginate,
    redirect_to_campaign,
    render_campaign_page,
)
from grading.web.table_renderer import TableRenderer

MODELS_PER_PAGE = 50
MAX_STALE_ATTEMPTS = 200
"""With more stale summaries than this, a progress bar is shown while the page recomputes them."""


class EstimateRenderer(TableRenderer):
    """Links each exam's estimate to its draws."""

    def __init__(self, member: Member) -> None:
        super().__init__(member, BASIS)
        self._attempt_url = reverse("attempt_estimate", args=[member.campaign_id])

    def build_source_url(self, source: MetricSource | Distractor) -> str:
        assert isinstance(source, MetricSource), "estimate tables have no distractors"
        return f"{self._attempt_url}?{urlencode({'model': source.model, 'exam': source.scope.category})}"


@require_role_get(Role.LEAD)
def render_estimates(request: HttpRequest, member: Member) -> HttpResponse:
    campaign = member.campaign
    if (job := find_action_job(campaign, "sampling", "draw")) and not job.is_finished:
        return render_campaign_page(request, member, "campaign/estimates_pending.html", job=job)
    if not EstimatesForm.parse(request)["wait"] and count_stale_attempts(campaign) > MAX_STALE_ATTEMPTS:
        return render_campaign_page(request, member, "campaign/estimates_pending.html")
    summaries = load_model_summaries(campaign)
    forecast = compute_sampling_forecast(campaign, summaries)
    page = paginate(request, sorted(summaries, key=attrgetter("rank_key")), MODELS_PER_PAGE)
    estimates = load_estimates(campaign, page)
    return render_campaign_page(
        request,
        member,
        "campaign/estimates.html",
        job=job,
        forecast=forecast,
        page=page,
        progress=compute_progress(campaign) if campaign.settles_medals and forecast.unfinished else None,
        tables=list(map(EstimateRenderer(member).render_table, build_estimate_tables(estimates))),
        unsampled_count=count_unsampled_queued(campaign, forecast.open_draws) if campaign.settles_medals else 0,
        is_wide=len(estimates.exams) > 8,
    )


@require_role_get(Role.LEAD)
def render_attempt_estimate(request: HttpRequest, member: Member) -> HttpResponse:
    query = AttemptEstimateForm.parse(request)
    try:
        result = load_attempt_draws(member.campaign, query["model"], query["exam"])
    except InputError as error:
        raise Http404(str(error)) from None
    attempt, exam = result.attempt, result.attempt.exam
    value, interval = format_exam_estimate(attempt.reported_round.score, exam)
    scope = "exam" if any(problem.measure == "points" for problem in exam.problems) else "split"
    return render_campaign_page(
        request,
        member,
        "campaign/attempt_estimate.html",
        attempt=attempt,
        value=value,
        interval=interval,
        possible_range=format_range(attempt.bounds, get_exam_decimal_places(exam), exam),
        rounds=[(sample_round, *format_exam_estimate(sample_round.score, exam)) for sample_round in result.rounds],
        page=paginate(request, result.draws),
        breakdown_url=reverse("breakdown", args=[member.campaign_id], query={"model": attempt.model, scope: exam.id}),
    )


@require_role_post(Role.LEAD)
def save_sampling_policy(request: HttpRequest, member: Member) -> HttpResponse:
    with flash_input_errors(request):
        is_enabled = SamplingForm.parse(request)["settles_medals"]
        if message := start_action(member.campaign, "sampling", actor=member.person, enabled=is_enabled):
            flash_success(request, message)
    return redirect_to_campaign("estimates", member)


@require_role_post(Role.LEAD)
def submit_draw(request: HttpRequest, member: Member) -> HttpResponse:
    with flash_input_errors(request):
        if message := start_action(member.campaign, "draw", actor=member.person):
            flash_success(request, message)
    return redirect_to_campaign("estimates", member)


urlpatterns = [
    path("estimates/", render_estimates, name="estimates"),
    path("estimates/attempt/", render_attempt_estimate, name="attempt_estimate"),
    path("sampling/", save_sampling_policy, name="sampling"),
    path("sampling/draw/", submit_draw, name="draw"),
]
