"""Pairs each event with the rows that copy it, including superseded grades, rulings and suggestions."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any, assert_never

import orjson
from django.db.models import QuerySet

from benchmarks.errors import ErrorContext
from benchmarks.marks import format_mark
from grading.audit.events import EventKind, parse_payload
from grading.audit.model_history import WithdrawalIndex, iter_payloads, resolve_solution
from grading.models import Campaign, Flag, Grade, Ruling, Suggestion
from grading.models.events import FILTER_COLUMNS, SUGGESTION_COLUMNS, build_filter_values
from grading.providers.redaction import remove_server_message

type NamedValues = dict[str, object]
CHUNK_SIZE = 200
MARKING_COLUMNS = {
    "problem": "solution__problem__key",
    "model": "solution__model",
    "sample": "solution__sample",
    "at": "created",
    "version": "version",
    "marks": "marks",
    "score": "score",
}
GRADE_COLUMNS = MARKING_COLUMNS | {
    "grader": "grader",
    "revision": "revision",
    "how": "kind",
    "suggestion": "suggestion",
    "comment": "comment",
    "item_comments": "item_comments",
    "from_excerpts": "from_excerpts",
}
RULING_COLUMNS = MARKING_COLUMNS | {
    "actor": "adjudicator",
    "grades": "grades",
    "own_grade": "own_grade",
    "reason": "reason",
}
FLAG_COLUMNS = {"problem": "problem__key", "actor": "person", "text": "text"}


def _select_rows(campaign: Campaign, kind: EventKind) -> tuple[QuerySet[Any], dict[str, str]] | None:
    """Return the rows that copy the events of `kind` one to one, and the column lookup for each logged key."""
    match kind:
        case EventKind.GRADE_MADE:
            return Grade.objects.filter(campaign=campaign), GRADE_COLUMNS
        case EventKind.RULING_MADE:
            return Ruling.objects.filter(solution__campaign=campaign), RULING_COLUMNS
        case EventKind.SUGGESTION_MADE:
            columns = MARKING_COLUMNS | {"id": "id"} | SUGGESTION_COLUMNS
            return Suggestion.objects.filter(solution__campaign=campaign), columns
        case EventKind.PROBLEM_FLAGGED:
            return Flag.objects.filter(problem__campaign=campaign), FLAG_COLUMNS
        case (
            EventKind.CAMPAIGN_CREATED
            | EventKind.CAMPAIGN_CLOSED
            | EventKind.CAMPAIGN_OPENED
            | EventKind.CAMPAIGN_RENAMED
            | EventKind.CAMPAIGN_ARCHIVED
            | EventKind.CAMPAIGN_UNARCHIVED
            | EventKind.POLICY_SET
            | EventKind.POLICY_APPLIED
            | EventKind.GUIDANCE_SET
            | EventKind.JUDGES_CHOSEN
            | EventKind.SUGGESTION_SELECTED
            | EventKind.MEMBER_SET
            | EventKind.MEMBER_ASSIGNED
            | EventKind.MEMBER_REMOVED
            | EventKind.EXAM_ADDED
            | EventKind.CUTOFFS_SET
            | EventKind.NOTE_SET
            | EventKind.FLAGS_RESOLVED
            | EventKind.PROBLEM_CORRECTED
            | EventKind.CORRECTION_REVERTED
            | EventKind.FIGURES_ATTACHED
            | EventKind.SOLUTIONS_ADDED
            | EventKind.SOLUTIONS_WITHDRAWN
            | EventKind.GRADES_WITHDRAWN
            | EventKind.SUGGESTIONS_WITHDRAWN
            | EventKind.MODEL_RENAMED
            | EventKind.PLAN_DISCARDED
            | EventKind.NO_ANSWER_RECORDED
            | EventKind.NO_ANSWER_REMOVED
            | EventKind.SOLUTION_APPEALED
            | EventKind.GRADE_COMMENTED
            | EventKind.SOLUTION_REOPENED
            | EventKind.SAMPLING_SET
            | EventKind.SAMPLE_PLANNED
            | EventKind.SAMPLE_DRAWN
        ):
            return None  # Only the state that results from these is compared.
        case (
            EventKind.LINK_ISSUED
            | EventKind.SOLUTION_SKIPPED
            | EventKind.SKIPS_CLEARED
            | EventKind.PREFILL_STARTED
            | EventKind.PREFILL_STOPPED
            | EventKind.SOLVE_STARTED
            | EventKind.SOLVE_STOPPED
            | EventKind.SOLVE_REPLIED
        ):
            return None  # Links, claims and runs decide no result, and are not compared.
        case _:
            assert_never(kind)


def _read_rows(rows: QuerySet[Any], columns: dict[str, str]) -> Iterator[NamedValues]:
    """Yield the rows in the order of their events, with their values in the log's JSON types."""
    for row in rows.order_by("id").values_list(*columns.values()).iterator(CHUNK_SIZE):
        values = dict(zip(columns, row, strict=True))
        if isinstance(created := values.get("at"), datetime):
            values["at"] = created.isoformat(timespec="milliseconds")
        if isinstance(score := values.get("score"), Decimal):
            values["score"] = format_mark(score)
        yield values


def _build_grade_key(data: dict[str, Any]) -> tuple[object, ...]:
    return *data["solution"], data["grader"], data["revision"]


def _read_replaced_comments(campaign: Campaign, withdrawals: WithdrawalIndex) -> dict[tuple[object, ...], NamedValues]:
    """Return the latest `comment` and `item_comments` that `grade.commented` events give each grade."""
    comments: dict[tuple[object, ...], NamedValues] = {}
    for number, data in iter_payloads(campaign, EventKind.GRADE_COMMENTED):
        if withdrawals.is_withdrawn(EventKind.GRADE_COMMENTED, number, data):
            continue
        data["solution"] = resolve_solution(withdrawals.renames, number, data["solution"])
        replaced: NamedValues = {name: data[name] for name in ("comment", "item_comments") if name in data}
        comments.setdefault(_build_grade_key(data), {}).update(replaced)
    return comments


def _count_remaining_events(campaign: Campaign, kind: EventKind, withdrawals: WithdrawalIndex) -> int:
    if withdrawals.is_empty:
        return campaign.events.filter(kind=kind).count()
    return sum(not withdrawals.is_withdrawn(kind, number, data) for number, data in iter_payloads(campaign, kind))


def find_record_mismatches(campaign: Campaign) -> Iterator[tuple[str, NamedValues, NamedValues]]:
    """Yield a label, the values in the database and the values in the log, for each record that differs."""
    rows: dict[EventKind, Iterator[NamedValues]] = {}
    withdrawals = WithdrawalIndex(campaign)
    for kind in EventKind:
        if selection := _select_rows(campaign, kind):
            queryset, columns = selection
            row_count, event_count = queryset.count(), _count_remaining_events(campaign, kind, withdrawals)
            if row_count == event_count:
                rows[kind] = _read_rows(queryset, columns)
            else:  # Pairing by position would report every row after the missing or extra one.
                yield f"Records of {kind}", {"count": row_count}, {"count": event_count}
    replaced_comments = _read_replaced_comments(campaign, withdrawals)
    events = campaign.events.order_by("number").values_list("number", "line", *FILTER_COLUMNS)
    for number, line, *stored_tags in events.iterator(CHUNK_SIZE):
        event = orjson.loads(line)
        with ErrorContext(f"event {number}"):
            kind, data = parse_payload(event)["kind"], event["data"]
        live: NamedValues = {"filter columns": tuple(stored_tags)}
        logged: NamedValues = {"filter columns": build_filter_values(kind, event["actor"], data)}
        if kind in rows and not withdrawals.is_withdrawn(kind, number, data):
            if withdrawals.renames and "solution" in data:
                data["solution"] = resolve_solution(withdrawals.renames, number, data["solution"])
            if kind is EventKind.GRADE_MADE:
                data |= replaced_comments.get(_build_grade_key(data), {})
                if withdrawals.is_suggestion_withdrawn(data["suggestion"], number):
                    data["suggestion"] = None
            values = event | data | dict(zip(("problem", "model", "sample"), data.get("solution", ()), strict=False))
            for key, value in next(rows[kind], {}).items():
                if value or key in values:  # An event omits its empty optional values.
                    live[key], logged[key] = value, values.get(key)
            if "error" in live and logged["error"] == remove_server_message(str(live["error"])):
                live["error"] = logged["error"]
        if live != logged:
            yield f"Event {number} ({kind})", live, logged
