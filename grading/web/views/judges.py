"""Trying judges, comparing them with people's marks, and choosing those that pre-fill."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from benchmarks.errors import InputError
from grading.actions import prefill
from grading.actions.judges import start_selection
from grading.llm.token_estimate import estimate_run_tokens
from grading.models import Member, Role
from grading.providers.config import load_judge_config, load_server_judges
from grading.queries.judge_comparison import JudgeComparison
from grading.queries.judge_items import compare_items
from grading.queries.judge_summaries import REFERENCE_LABELS, Reference
from grading.queries.judges import RULES_JUDGE
from grading.queries.prefill import filter_unfinished_runs, list_prefill_runs
from grading.queries.prefill_plan import plan_prefill
from grading.web.decorators import require_role_get, require_role_post
from grading.web.forms.judges import JudgeChoiceForm, JudgesQueryForm, TrialForm
from grading.web.shortcuts import (
    flash_input_errors,
    flash_success,
    paginate,
    redirect_to_campaign,
    render_campaign_page,
)

MAX_TRIALS_DISPLAYED = 5
MAX_PAIRS_DISPLAYED = 45
ITEMS_PER_PAGE = 25
REFERENCE_TABS = {
    Reference.UNAIDED: "Without a suggestion",
    Reference.AIDED: "With one",
    Reference.FINAL: "Final marks",
}


def _build_reference_context(comparison: JudgeComparison) -> dict[str, object]:
    counts = comparison.solution_counts
    return {
        "comparison": comparison,
        "reference_tabs": [(reference.value, label, counts[reference]) for reference, label in REFERENCE_TABS.items()],
        "reference_label": REFERENCE_LABELS[comparison.reference],
        "reference_count": counts[comparison.reference],
    }


def _get_first_judge(comparison: JudgeComparison) -> str:
    """Return the default judge for ties: the first chosen one, or else the one that pre-fills the most solutions."""
    counts = {report.name: report.coverage.prefilled for report in comparison.reports if not report.coverage.is_panel}
    counts.pop(RULES_JUDGE, None)
    return str(next(iter(comparison.campaign.judges), None) or max(counts, key=counts.__getitem__, default=""))


def _preview_trial(request: HttpRequest, member: Member) -> dict[str, object]:
    """Return the estimate for the trial in the query string, or the reason why it cannot run."""
    try:
        data = TrialForm.parse(request)
        plan = plan_prefill(member.campaign, load_judge_config(name=data["judge"]), **data["options"])
    except InputError as error:
        return {"trial_error": str(error)}
    fields = [(name, request.GET[name]) for name in TrialForm.base_fields if name in request.GET and name != "budget"]
    return {"trial_fields": fields, "trial_plan": plan, "trial_estimate": estimate_run_tokens(plan)}


@require_role_get(Role.LEAD)
def render_judges_page(request: HttpRequest, member: Member) -> HttpResponse:
    campaign, server_judges = member.campaign, load_server_judges()
    # The runs are read before the figures, so that the page's last refresh has every suggestion.
    trials = list_prefill_runs(campaign).filter(trial=True)
    active_trials = list(filter_unfinished_runs(trials.filter(stopped="")))
    job = campaign.jobs.filter(kind="judges").last() if campaign.selection_cursor is not None else None
    finished_trials = [run for run in trials[:MAX_TRIALS_DISPLAYED] if run not in active_trials]
    comparison = JudgeComparison(campaign, JudgesQueryForm.parse(request)["marks"])
    return render_campaign_page(
        request,
        member,
        "judges/list.html",
        pairs=sorted(comparison.pairs, key=lambda pair: -pair.solution_count)[:MAX_PAIRS_DISPLAYED],
        first_judge=_get_first_judge(comparison),
        active_trials=active_trials,
        finished_trials=finished_trials,
        selection_job=job if job and not job.is_finished else None,
        server_judges=[{"name": config.name, "model": config.model} for config in server_judges.configs],
        server_errors=server_judges.errors,
        exams=campaign.exams.order_by("key").values_list("key", flat=True),
        **_build_reference_context(comparison),
        **(_preview_trial(request, member) if "estimate" in request.GET else {}),
    )


@require_role_get(Role.LEAD)
def render_judge_report(request: HttpRequest, member: Member) -> HttpResponse:
    query = JudgesQueryForm.parse(request)
    comparison = JudgeComparison(member.campaign, query["marks"])
    report = comparison.get_report(query["judge"])
    error_by_exam = {exam: stats.distance for exam, stats in report.by_exam}
    exam = (
        query["exam"]
        if query["exam"] in error_by_exam
        else max(error_by_exam, key=error_by_exam.__getitem__, default="")
    )
    items = compare_items(member.campaign, report.name, exam, comparison.reference) if exam else []
    return render_campaign_page(
        request,
        member,
        "judges/report.html",
        report=report,
        selected_exam=exam,
        page=paginate(request, items, ITEMS_PER_PAGE),
        **_build_reference_context(comparison),
    )


@require_role_post(Role.LEAD)
def choose_judges(request: HttpRequest, member: Member) -> HttpResponse:
    with flash_input_errors(request):
        start_selection(member.campaign, JudgeChoiceForm.parse(request)["judge"], actor=member.person)
    return redirect_to_campaign("judges", member)


@require_role_post(Role.LEAD)
def clear_chosen_judges(request: HttpRequest, member: Member) -> HttpResponse:
    start_selection(member.campaign, [], actor=member.person)
    flash_success(request, "The pre-fill stays as it is, until a run or an import replaces it.")
    return redirect_to_campaign("judges", member)


@require_role_post(Role.LEAD)
def start_trial(request: HttpRequest, member: Member) -> HttpResponse:
    with flash_input_errors(request):
        data = TrialForm.parse(request)
        if not prefill.start_background_prefill(
            member.campaign, actor=member.person, judge=data["judge"], budget=data["budget"], **data["options"]
        ):
            flash_success(request, "That judge has a score for every selected solution already.")
    return redirect_to_campaign("judges", member)


@require_role_post(Role.LEAD)
def stop_trials(request: HttpRequest, member: Member) -> HttpResponse:
    prefill.stop_prefill_runs(member.campaign, actor=member.person, trial=True)
    return redirect_to_campaign("judges", member)


urlpatterns = [
    path("judges/", render_judges_page, name="judges"),
    path("judges/report/", render_judge_report, name="judge_report"),
    path("judges/choose/", choose_judges, name="choose_judges"),
    path("judges/clear/", clear_chosen_judges, name="clear_chosen_judges"),
    path("judges/trial/", start_trial, name="start_trial"),
    path("judges/trial/stop/", stop_trials, name="stop_trials"),
]
