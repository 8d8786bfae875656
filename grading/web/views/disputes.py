"""The list of disputes, the adjudication page, and submitting a ruling."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import path, reverse

from benchmarks.marks import dump_marks, format_mark
from benchmarks.scoring import State
from grading.actions import grades
from grading.actions.dispute_leases import claim_dispute, lease_dispute
from grading.exceptions import Conflict, Forbidden, NotFound
from grading.models import Member, Role
from grading.queries.dispute_leases import list_disputes_with_holders
from grading.queries.disputes import count_disputes, list_adjudicated_exams, list_latest_rulings, load_dispute
from grading.queries.solutions import get_campaign_solution
from grading.web.context.mark_rows import LabelledMarks, build_mark_groups
from grading.web.context.solution import build_panes_context
from grading.web.decorators import require_role_get, require_role_json
from grading.web.forms.grading import PageStateForm, RulingForm
from grading.web.shortcuts import paginate, render_campaign_page

MAX_RECENT_RULINGS = 20


@require_role_get(Role.ADJUDICATOR)
def render_dispute_list(request: HttpRequest, member: Member) -> HttpResponse:
    rulings = list_latest_rulings(member)[:MAX_RECENT_RULINGS]
    disputes = count_disputes(member, list_disputes_with_holders(member))
    dispute_page = paginate(request, disputes.rows)
    return render_campaign_page(
        request,
        member,
        "grading/disputes.html",
        page=dispute_page,
        first_free=next((solution for solution in dispute_page if not solution.holder_name), None),
        reserved_count=disputes.reserved_count,
        other_exam_count=disputes.other_exam_count,
        exams=member.campaign.exams.filter(pk__in=list_adjudicated_exams(member)).order_by("key"),
        rulings=rulings,
    )


def _claim_dispute_url(member: Member, preferred_handle: str = "") -> str:
    """Lease a free dispute and return its URL, or return the URL of the list if none is free."""
    if solution := claim_dispute(member.campaign, preferred_handle, actor=member.person):
        return reverse("dispute", args=[member.campaign_id, solution.handle])
    return reverse("disputes", args=[member.campaign_id])


@require_role_get(Role.ADJUDICATOR)
def redirect_to_free_dispute(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    """Redirect to dispute `handle`, or to another if it was leased or settled after the list was rendered."""
    return redirect(_claim_dispute_url(member, get_campaign_solution(member.campaign, handle).handle))


@require_role_get(Role.ADJUDICATOR)
def render_dispute(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    try:
        dispute = load_dispute(member, handle)
    except NotFound as error:
        response = render_campaign_page(request, member, "grading/no_dispute.html", message=str(error))
        response.status_code = 404
        return response
    grading_state, ruling = dispute.grading_state, dispute.grading_state.ruling
    is_settled = dispute.solution.state == State.FINAL
    opinions = [LabelledMarks(grade.grader.name, grade.marks) for grade in grading_state.grades]
    values, unfolded = dump_marks(dispute.agreed), set(dispute.differing)
    if ruling:
        opinions.append(LabelledMarks("Ruling" if is_settled else "Earlier ruling", ruling.marks))
        unfolded |= {item for item, mark in ruling.marks.items() if values.get(item) != mark}
        values = ruling.marks if is_settled else values
    return render_campaign_page(
        request,
        member,
        "grading/dispute.html",
        **build_panes_context(dispute.solution, dispute.solution.suggestion),
        groups=build_mark_groups(
            dispute.problem, values, dispute.solution.suggestion, opinions, unfolded or None, grading_state.grades
        ),
        conflicting_ids=dispute.conflicting,
        folded_count=len(dispute.problem.items.keys() - unfolded) if unfolded else 0,
        grading_state=grading_state,
        is_settled=is_settled,
        holder=None if is_settled else lease_dispute(dispute.solution, actor=member.person),
        suggestion=dispute.solution.suggestion,
        has_own_grade=member.person_id in grading_state.grades_by_grader,
    )


@require_role_json(Role.ADJUDICATOR)
def save_ruling(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    solution = get_campaign_solution(member.campaign, handle)
    data = RulingForm.parse(request)
    ruling = grades.submit_ruling(
        solution, data["mark"], actor=member.person, reason=data["reason"], version_token=data["stamp"]
    )
    status = f"Ruled {solution.problem.key}: {format_mark(ruling.score)}"
    return JsonResponse({"status": status, "location": _claim_dispute_url(member)})


@require_role_json(Role.ADJUDICATOR)
def renew_dispute_lease(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    if holder := lease_dispute(load_dispute(member, handle).solution, actor=member.person):
        raise Conflict(f"{holder.person.name} took this dispute while you were away. You can still rule on it.")
    return JsonResponse({})


@require_role_get(Role.ADJUDICATOR)
def get_dispute_status(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    """Return as `detail` why a ruling on `handle` at problem `version` cannot be submitted, or null if it can."""
    solution = get_campaign_solution(member.campaign, handle)
    try:
        load_dispute(member, handle)
    except Forbidden as error:
        return JsonResponse({"detail": str(error)})
    except NotFound:
        return JsonResponse({"detail": "This is no longer in dispute, so your ruling was not recorded."})
    is_corrected = PageStateForm.parse(request)["version"] != solution.problem.version_id
    return JsonResponse({"detail": grades.PROBLEM_CORRECTED_MESSAGE if is_corrected else None})


urlpatterns = [
    path("disputes/", render_dispute_list, name="disputes"),
    path("disputes/<slug:handle>/", render_dispute, name="dispute"),
    path("disputes/<slug:handle>/claim/", redirect_to_free_dispute, name="claim_dispute"),
    path("disputes/<slug:handle>/renew/", renew_dispute_lease, name="renew_dispute"),
    path("disputes/<slug:handle>/status/", get_dispute_status, name="dispute_status"),
    path("disputes/<slug:handle>/rule/", save_ruling, name="rule"),
]
