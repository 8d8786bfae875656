"""A lead's solution pages: the filtered list, each solution's history, reopening and appeals."""

from typing import Any

from django.db.models import Exists, OuterRef, prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse

from grading.actions import problems
from grading.actions.appeals import appeal_solution, preview_appeal
from grading.models import Member, Person, Role
from grading.models.exams import load_problems
from grading.queries.lead_actions import list_solution_actions
from grading.queries.solution_counts import list_model_names
from grading.queries.solutions import SolutionFilter, get_campaign_solution, load_solution_record, search_solutions
from grading.web.context.mark_rows import LabelledMarks, build_mark_groups
from grading.web.context.solution import build_panes_context
from grading.web.decorators import require_role_form, require_role_get, require_role_post
from grading.web.forms.problems import ReasonForm, SolutionFilterForm
from grading.web.forms.search import SearchStateForm
from grading.web.previews import flash_refusals
from grading.web.shortcuts import PAGE_SIZE, flash_input_errors, flash_success, paginate, render_campaign_page

STATUS_LABELS = {
    "ungraded": "Not graded",
    "waiting": "Waiting for a second grade",
    "disputed": "Disputed",
    "final": "Final",
    "judge_failed": "Judge failed",
}


def _build_search_context(request: HttpRequest, selection: SolutionFilter, query: str) -> dict[str, Any]:
    """Run one step of a search. The links hold its state, so that it needs no stored row and can be shared."""
    state = SearchStateForm.parse(request)
    omits_earlier = state.pop("later")
    matches, scan = search_solutions(selection, query, **state)
    page_query, next_query = request.GET.copy(), request.GET.copy()
    page_query["until"] = str(scan.last_id)
    has_full_page = len(scan.match_ids) >= PAGE_SIZE
    next_query["after"] = str(scan.last_id)
    next_query.setlist("matches", [] if has_full_page else list(map(str, scan.match_ids)))
    if has_full_page:
        next_query["later"] = "1"
    for name in ("page", "until"):
        next_query.pop(name, None)
    return {
        "page": paginate(request, matches),
        "page_query": page_query,
        "scan": scan,
        "next_query": next_query,
        "has_full_page": has_full_page,
        "omits_earlier": omits_earlier,
    }


@require_role_get(Role.LEAD)
def render_solution_list(request: HttpRequest, member: Member) -> HttpResponse:
    campaign = member.campaign
    filters = SolutionFilterForm.parse(request)
    selection = SolutionFilter(campaign, **{name: value for name, value in filters.items() if name != "search"})
    if query := filters["search"]:
        context = _build_search_context(request, selection, query)
    else:
        context = {"page": paginate(request, selection.list_rows())}
    page = context["page"]
    prefetch_related_objects(list(page), "suggestion")
    versions = load_problems(solution.problem.version_id for solution in page)
    return render_campaign_page(
        request,
        member,
        "campaign/solutions.html",
        **context,
        rows=[(solution, problem.full_mark) for solution, problem in zip(page, versions, strict=True)],
        filters=filters,
        statuses=STATUS_LABELS,
        models=list_model_names(campaign),
        exams=campaign.exams.order_by("key").values_list("key", flat=True),
        graders=Person.objects.filter(Exists(campaign.grades.filter(grader=OuterRef("pk")))).order_by("name"),
    )


@require_role_get(Role.LEAD)
def render_solution_record(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    solution = get_campaign_solution(member.campaign, handle)
    solution_record = load_solution_record(solution)
    grades = solution_record["standing"].grades
    opinions = [LabelledMarks(grade.grader.name, grade.marks) for grade in grades]
    groups = build_mark_groups(
        solution_record["problem"], solution_record["final_marks"] or {}, solution.suggestion, opinions, grades=grades
    )
    return render_campaign_page(
        request,
        member,
        "grading/record.html",
        **solution_record | build_panes_context(solution, solution.suggestion),
        groups=groups,
        lead_actions=list_solution_actions(solution),
    )


@require_role_post(Role.LEAD)
def submit_reopening(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    solution = get_campaign_solution(member.campaign, handle)
    with flash_input_errors(request):
        problems.reopen_solution(solution, ReasonForm.parse(request)["reason"], actor=member.person)
        flash_success(request, f"{solution.key} is back in the queue. Its earlier marks stay in its record.")
    return redirect(reverse("solutions", args=[member.campaign_id], query={"problem": solution.problem.key}))


@require_role_form(Role.LEAD)
def handle_appeal(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    """Preview an appeal, or submit it."""
    solution, data = get_campaign_solution(member.campaign, handle), ReasonForm.parse(request)
    record_url = reverse("solution", args=[member.campaign_id, handle])
    if request.method == "POST":
        with flash_refusals(request):
            appeal_solution(solution, data["reason"], actor=member.person, version_token=data["stamp"])
            flash_success(request, "It is now waiting for an adjudicator.")
            return redirect(record_url)
    with flash_refusals(request):
        preview = preview_appeal(solution)
        context = {"solution": solution, "preview": preview, "score_changes": preview.score_changes, **data}
        return render_campaign_page(request, member, "previews/appeal.html", cancel_url=record_url, **context)
    return redirect(record_url)


urlpatterns = [
    path("solutions/", render_solution_list, name="solutions"),
    path("solutions/<slug:handle>/", render_solution_record, name="solution"),
    path("solutions/<slug:handle>/reopen/", submit_reopening, name="reopen"),
    path("solutions/<slug:handle>/appeal/", handle_appeal, name="appeal"),
]
