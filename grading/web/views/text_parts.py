"""The parts of a very long solution, which a page loads on request."""

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.gzip import gzip_page

from grading.models import Member, Role
from grading.queries.solutions import get_campaign_solution
from grading.web.context.solution import render_next_part
from grading.web.decorators import require_role_get
from grading.web.forms.text_parts import TextPartForm


@gzip_page
@require_role_get(Role.ANNOTATOR)
def render_text_part(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    solution = get_campaign_solution(member.campaign, handle)
    return HttpResponse(render_next_part(solution, TextPartForm.parse(request)["gap"]))


urlpatterns = [path("grade/<slug:handle>/part/", render_text_part, name="text_part")]
