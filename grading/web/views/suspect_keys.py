"""A lead's page of the keys and steps that may be wrong."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path

from grading.markup.render import add_maths_delimiters, render
from grading.models import Member, Role
from grading.queries.key_signals import AnswerGroup, SuspectItem
from grading.queries.summaries import load_totals
from grading.queries.suspect_keys import SUGGESTION_TOTALS, SuspectProblem, list_suspect_problems
from grading.web.context.mark_rows import build_mark_groups
from grading.web.decorators import require_role_get
from grading.web.shortcuts import paginate, render_campaign_page

PAGE_SIZE = 10
MAX_GROUPS_DISPLAYED = 3
MAX_KEY_ERRORS_DISPLAYED = 2
SIGNAL_LABELS = {
    "key_error": "The judge says that it is wrong",
    "consensus": "Models agree on another answer",
    "rules_differ": "The judge and the rules differ",
    "nobody_scores": "Nobody scores",
    "unsure": "The judge is unsure",
}


def _build_group_context(group: AnswerGroup) -> dict[str, Any]:
    first_by_model = {solution.model: solution for solution in reversed(group.solutions)}
    return {
        "html": render(add_maths_delimiters(group.answer)),
        "matches_key": group.matches_key,
        "solution_count": len(group.solutions),
        "solutions": [first_by_model[model] for model in group.models],
    }


def _build_item_context(suspect: SuspectItem) -> dict[str, Any]:
    return {
        "lost_count": suspect.lost_count,
        "signals": [(SIGNAL_LABELS[signal.kind], signal.solution_count) for signal in suspect.signals],
        "key_errors": [render(text) for text in suspect.key_errors[:MAX_KEY_ERRORS_DISPLAYED]],
        "groups": [_build_group_context(group) for group in suspect.answer_groups[:MAX_GROUPS_DISPLAYED]],
        "other_count": sum(len(group.solutions) for group in suspect.answer_groups[MAX_GROUPS_DISPLAYED:]),
    }


def _build_problem_context(suspect: SuspectProblem) -> dict[str, Any]:
    rows = {row.id: row for group in build_mark_groups(suspect.problem, {}, None) for row in group["rows"]}
    return {
        "suspect": suspect,
        "items": [_build_item_context(item) | {"row": rows[item.item.id]} for item in suspect.items],
    }


@require_role_get(Role.LEAD)
def render_suspect_keys(request: HttpRequest, member: Member) -> HttpResponse:
    page = paginate(request, list_suspect_problems(member.campaign), PAGE_SIZE)
    return render_campaign_page(
        request,
        member,
        "campaign/suspect_keys.html",
        page=page,
        entries=[_build_problem_context(suspect) for suspect in page],
        has_suggestions=bool(load_totals(member.campaign, SUGGESTION_TOTALS)),
    )


urlpatterns = [path("suspect-keys/", render_suspect_keys, name="suspect_keys")]
