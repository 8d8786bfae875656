"""The audit log, and checking the live data against it."""

from datetime import datetime
from typing import Any

import orjson
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import path

from benchmarks.errors import InputError
from benchmarks.exam import SolutionKey
from benchmarks.text import to_canonical_json
from grading.actions.jobs import start_job
from grading.audit.model_history import list_event_kinds
from grading.exports.signing import get_signer_fingerprint
from grading.models import Member, Role
from grading.queries.events import EventFilter, find_events, load_person_names, parse_solution_filter
from grading.web.decorators import require_role_get, require_role_post
from grading.web.forms.audit import EventFilterForm
from grading.web.shortcuts import PAGE_SIZE, redirect_to_campaign, render_campaign_page
from grading.web.views import exports

# Payload keys that are too long or not useful on the page. The API and exports include them.
HIDDEN_PAYLOAD_KEYS = {
    "solution",
    "version",
    "id",
    "suggestion",
    "seed",
    "grades",
    "reasons",
    "evidence",
    "checks",
    "key_errors",
    "request",
}


def _format_detail(name: str, value: Any, user_names: dict[int, str]) -> str:
    """Format the payload field `name` of an event of any kind for display."""
    if name in ("person", "grader"):
        return user_names.get(value, str(value))
    if isinstance(value, dict):
        return " ".join(f"{item}={_format_detail('', mark, user_names)}" for item, mark in value.items())
    if isinstance(value, list):
        return f"{len(value):,}" if name in ("solutions", "problems", "precedents") else ", ".join(map(str, value))
    return value if isinstance(value, str) else to_canonical_json(value)


def _parse_event(line: str, user_names: dict[int, str]) -> dict[str, Any]:
    event: dict[str, Any] = orjson.loads(line)
    data = event["data"]
    details = (
        (name, value)
        for name, value in data.items()
        if name not in HIDDEN_PAYLOAD_KEYS and value not in (None, "", {}, [])
    )
    return event | {
        "at": datetime.fromisoformat(event["at"]),
        "actor_name": user_names.get(event["actor"]),
        "solution": SolutionKey(*data["solution"]) if "solution" in data else None,
        "details": [(name.replace("_", " "), _format_detail(name, value, user_names)) for name, value in details],
    }


def _build_log_context(member: Member, filters: dict[str, Any], user_names: dict[int, str]) -> dict[str, Any]:
    """Return the page of events that `filters` selects, newest first, with its pagination flags."""
    solution = parse_solution_filter(filters["problem"], filters["model"], filters["sample"])
    event_filter = EventFilter(filters["kind"], filters["person"], solution)
    before, after = filters["before"], filters["after"]
    lines = find_events(member.campaign, event_filter, PAGE_SIZE + 1, before=before, after=after)
    has_more, is_descending = len(lines) > PAGE_SIZE, after is None
    events = [_parse_event(line, user_names) for line in lines[:PAGE_SIZE]]
    return {
        "is_filtered": event_filter != EventFilter(),
        "events": events if is_descending else events[::-1],
        "has_older": has_more if is_descending else True,
        "has_newer": before is not None if is_descending else has_more,
    }


@require_role_get(Role.LEAD)
def render_audit_log(request: HttpRequest, member: Member) -> HttpResponse:
    campaign, filters = member.campaign, EventFilterForm.parse(request)
    user_names = load_person_names(campaign)
    context: dict[str, Any] = {"user_names": user_names, "kinds": list_event_kinds(campaign), "is_filtered": True}
    try:
        context |= _build_log_context(member, filters, user_names)
    except InputError as error:
        context["filter_error"] = error
    try:
        context["signer"] = get_signer_fingerprint(settings.HOME)
    except InputError as error:
        messages.error(request, str(error))
    check_job = campaign.jobs.filter(kind="check").last()
    return render_campaign_page(request, member, "campaign/audit.html", filters=filters, check_job=check_job, **context)


@require_role_post(Role.LEAD)
def start_consistency_check(request: HttpRequest, member: Member) -> HttpResponse:
    start_job(member.campaign, "check", actor=member.person)
    return redirect_to_campaign("audit", member)


urlpatterns = [
    path("audit/", render_audit_log, name="audit"),
    path("audit/check/", start_consistency_check, name="check_log"),
    *exports.urlpatterns,
]
