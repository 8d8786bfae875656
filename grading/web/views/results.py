"""The results pages: tables, charts, the comparison of two models, and downloads."""

from dataclasses import replace
from typing import Any

from django.core.paginator import Page
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path

from benchmarks.errors import InputError
from benchmarks.estimates.results import BASIS as ESTIMATED
from benchmarks.metrics.results import Results
from benchmarks.reports.charts import iter_charts, list_attempted_exams
from benchmarks.reports.comparisons import build_comparison_tables
from grading.http import build_report_response
from grading.models import Member, Role
from grading.queries.progress import compute_progress
from grading.queries.reports import build_campaign_tables
from grading.queries.results import get_results, list_model_names, load_model_comparison
from grading.queries.solution_counts import count_solutions
from grading.web.decorators import require_role_get
from grading.web.forms.results import ChartsForm, ComparisonForm, ReportFileForm, ResultsForm
from grading.web.shortcuts import paginate, redirect_to_campaign, render_campaign_page
from grading.web.table_renderer import TableRenderer
from grading.web.views import breakdown, cutoffs

MODELS_PER_PAGE = 50


def _paginate_results(request: HttpRequest, results: Results) -> tuple[Results, Page[Any]]:
    """Return `results` limited to the ranks on the requested page, and that page."""
    model_count = max(len(results.ranked), len(results.ranked_avg_at_k))
    page = paginate(request, range(model_count), MODELS_PER_PAGE)
    if page.has_other_pages():
        results = replace(results, ranks=slice(page.start_index() - 1, page.end_index()))
    return results, page


@require_role_get(Role.LEAD)
def render_results(request: HttpRequest, member: Member) -> HttpResponse:
    basis = ResultsForm.parse(request)["basis"]
    if basis == ESTIMATED:
        return redirect_to_campaign("estimates", member)
    campaign = member.campaign
    results, page = _paginate_results(request, get_results(campaign, basis))
    # Progress is needed only to explain to a single grader why no mark becomes final.
    needs_second_grader = basis == "final" and not results.final and campaign.double_share
    needs_second_grader = needs_second_grader and all(key.grader_count != 2 for key in count_solutions(campaign))
    return render_campaign_page(
        request,
        member,
        "campaign/results.html",
        basis=basis,
        ranks=page,
        is_wide=len(results.exams) > 8 or bool(results.ranked_avg_at_k),
        tables=list(map(TableRenderer(member, basis).render_table, build_campaign_tables(campaign, results))),
        progress=compute_progress(campaign) if needs_second_grader else None,
    )


@require_role_get(Role.LEAD)
def render_charts(request: HttpRequest, member: Member) -> HttpResponse:
    query = ChartsForm.parse(request)
    basis = query["basis"]
    results, page = _paginate_results(request, get_results(member.campaign, basis))
    exams = list_attempted_exams(results)
    selected_exams = [exam for exam in exams if exam.id == query["exam"]] or exams[:1]
    rendered_charts = list(map(TableRenderer(member, basis).render_chart, iter_charts(results, selected_exams)))
    return render_campaign_page(
        request,
        member,
        "results/charts.html",
        basis=basis,
        exams=exams,
        selected_exams=selected_exams,
        charts=rendered_charts,
        ranks=page,
    )


@require_role_get(Role.LEAD)
def render_comparison(request: HttpRequest, member: Member) -> HttpResponse:
    query = ComparisonForm.parse(request)
    basis, models = query["basis"], list_model_names(member.campaign)
    a, b = (query[name] or "".join(models[index : index + 1]) for index, name in enumerate("ab"))
    tables, input_error = [], None
    if len(models) > 1:
        try:
            report_tables = build_comparison_tables(load_model_comparison(member.campaign, basis, a, b))
            tables = list(map(TableRenderer(member, basis, a=a, b=b).render_table, report_tables))
        except InputError as error:
            input_error = error
    selectors = [("a", "Model", a), ("b", "Against", b)]
    return render_campaign_page(
        request,
        member,
        "results/compare.html",
        basis=basis,
        models=models,
        selectors=selectors,
        tables=tables,
        error=input_error,
    )


@require_role_get(Role.LEAD)
def download_report(request: HttpRequest, member: Member) -> HttpResponse:
    query = ReportFileForm.parse(request)
    try:
        return build_report_response(member.campaign, query["file"], query["basis"], query["a"], query["b"])
    except InputError as error:
        raise Http404(str(error)) from None


urlpatterns = [
    path("results/", render_results, name="results"),
    path("results/charts/", render_charts, name="charts"),
    path("results/compare/", render_comparison, name="compare"),
    path("results/download/", download_report, name="results_file"),
    *breakdown.urlpatterns,
    *cutoffs.urlpatterns,
]
