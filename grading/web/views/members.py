"""A campaign's members."""

from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path

from benchmarks.text import format_exam_name
from grading.actions import members
from grading.actions.credentials import build_link_path
from grading.models import Member, Role
from grading.queries.progress import count_first_grades
from grading.web.decorators import require_role_get, require_role_post
from grading.web.forms.campaigns import ExamAssignmentForm, LinkRenewalForm, MemberForm
from grading.web.shortcuts import flash_input_errors, flash_success, redirect_to_campaign, render_campaign_page


def _render_team(request: HttpRequest, member: Member, **context: object) -> HttpResponse:
    grade_counts = count_first_grades(member.campaign)
    team = (
        member.campaign.members.select_related("person").annotate(latest_link=Max("person__signinlink")).order_by("id")
    )
    return render_campaign_page(
        request,
        member,
        "campaign/team.html",
        rows=[(teammate, grade_counts.get(teammate.person_id, 0)) for teammate in team],
        exams=member.campaign.exams.order_by("key"),
        roles=Role.values,
        **context,
    )


def _render_link(request: HttpRequest, member: Member, invited: Member, secret: str) -> HttpResponse:
    """Render the team page with the sign-in link for `secret`, which is in this response only, never in the session."""
    return _render_team(request, member, invited=invited, link=request.build_absolute_uri(build_link_path(secret)))


@require_role_get(Role.LEAD)
def render_team(request: HttpRequest, member: Member) -> HttpResponse:
    return _render_team(request, member)


def _change_role(request: HttpRequest, member: Member, teammate: Member, role: Role) -> HttpResponse:
    if teammate.role == role:
        summary = f"{teammate.person.name} is already {role} in this campaign."
    else:
        members.set_role(teammate, role, actor=member.person)
        summary = f"{teammate.person.name} is now {role}."
    if not teammate.person.has_usable_password():
        summary += " A sign-in link that you sent still works. If they have none, choose New sign-in link."
    flash_success(request, summary)
    return redirect_to_campaign("team", member)


@require_role_post(Role.LEAD)
def add_member(request: HttpRequest, member: Member) -> HttpResponse:
    """Add a person. If the name has an account, ask for confirmation before that account gets the role."""
    with flash_input_errors(request):
        data = MemberForm.parse(request)
        if person := members.find_person(data["name"]):
            teammate = member.campaign.members.filter(person=person).first()
            is_unchanged = teammate is not None and teammate.role == data["role"]
            if not is_unchanged and data["confirmed_person"] != person.pk:
                return _render_team(request, member, existing_person=person, existing_member=teammate, submitted=data)
            if teammate:
                return _change_role(request, member, teammate, data["role"])
        new_member, secret = members.add_member(member.campaign, data["name"], data["role"], actor=member.person)
        if secret:
            return _render_link(request, member, new_member, secret)
        if new_member.person.has_usable_password():
            flash_success(
                request,
                f"{new_member.person.name} is now {new_member.role}, and signs in with the account that they have.",
            )
        else:
            warning = "They were invited to another campaign: that link works here too, or the owner can make one."
            flash_success(request, f"{new_member.person.name} is now {new_member.role}.", [warning])
    return redirect_to_campaign("team", member)


@require_role_post(Role.LEAD)
def renew_sign_in_link(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    teammate = get_object_or_404(member.campaign.members, pk=member_id)
    secret = members.renew_link(
        teammate, actor=member.person, revoke_through=LinkRenewalForm.parse(request)["latest_link"]
    )
    return _render_link(request, member, teammate, secret)


@require_role_post(Role.LEAD)
def assign_exams(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    teammate = get_object_or_404(member.campaign.members, pk=member_id)
    with flash_input_errors(request):
        exams = ExamAssignmentForm.parse(request)["exam"]
        members.assign_exams(teammate, exams, actor=member.person)
        flash_success(
            request, f"{teammate.person.name} now grades {', '.join(map(format_exam_name, exams)) or 'every exam'}."
        )
    return redirect_to_campaign("team", member)


@require_role_post(Role.LEAD)
def remove_member(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    teammate = get_object_or_404(member.campaign.members, pk=member_id)
    with flash_input_errors(request):
        members.remove_member(teammate, actor=member.person)
        flash_success(request, f"{teammate.person.name} has left the campaign. Their grades stay.")
    return redirect_to_campaign("team", member)


urlpatterns = [
    path("team/", render_team, name="team"),
    path("team/add/", add_member, name="add_member"),
    path("team/<int:member_id>/link/", renew_sign_in_link, name="member_link"),
    path("team/<int:member_id>/exams/", assign_exams, name="assign_exams"),
    path("team/<int:member_id>/remove/", remove_member, name="remove_member"),
]
