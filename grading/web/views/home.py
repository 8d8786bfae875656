"""Views outside any campaign: the campaign list, the exam library and problem figures."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from benchmarks import registry
from grading.actions.campaigns import create_campaign
from grading.actions.import_benchmark import import_benchmark
from grading.http import build_figure_response, save_uploads
from grading.models import LibraryExam
from grading.permissions import is_organiser, require_organiser
from grading.web.forms.campaigns import CampaignForm
from grading.web.forms.imports import BenchmarkUploadForm
from grading.web.shortcuts import flash_input_errors, flash_success, get_request_person


@require_safe
def render_home(request: HttpRequest) -> HttpResponse:
    person = get_request_person(request)
    memberships = person.memberships.select_related("campaign").order_by("-campaign_id")
    context = {
        "memberships": memberships.filter(campaign__archived=False),
        "archived_memberships": memberships.filter(campaign__archived=True),
        "is_organiser": is_organiser(person),
        "benchmarks": {
            name: registry.load_benchmark(name) for name in registry.BENCHMARK_NAMES if name != registry.OWN_EXAM
        },
        "own_exam": registry.load_benchmark(registry.OWN_EXAM),
        "exams": LibraryExam.objects.order_by("key"),
    }
    return render(request, "home.html", context)


@require_POST
def submit_campaign(request: HttpRequest) -> HttpResponse:
    with flash_input_errors(request):
        campaign = create_campaign(CampaignForm.parse(request)["name"], actor=get_request_person(request))
        return redirect("campaign", campaign.pk)
    return redirect("home")


@require_POST
def upload_benchmark(request: HttpRequest) -> HttpResponse:
    require_organiser(get_request_person(request))
    data = BenchmarkUploadForm.parse(request)
    with flash_input_errors(request), save_uploads(data["file"]) as paths:
        result = import_benchmark(data["benchmark"], paths[0], actor=get_request_person(request))
        flash_success(request, result.summary, result.warnings)
    return redirect("home")


@require_safe
def serve_figure(request: HttpRequest, version: str, number: int) -> HttpResponse:
    return build_figure_response(get_request_person(request), version, number)
