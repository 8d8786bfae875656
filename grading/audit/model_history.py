"""Follows solutions through the renames and withdrawals in a log. An event uses the model name of its own time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson
from django.db.models import QuerySet

from benchmarks.exam import SolutionKey
from grading.audit.events import EventKind
from grading.models import Campaign, Event
from grading.models.events import format_solution_tag


class Rename(NamedTuple):
    event_number: int
    old: str
    new: str


def iter_payloads(campaign: Campaign, kind: EventKind) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the number and data of each event of `kind`, oldest first."""
    events = campaign.events.filter(kind=kind).order_by("number").values_list("number", "line")
    return ((number, orjson.loads(line)["data"]) for number, line in events.iterator(200))


def list_event_kinds(campaign: Campaign) -> list[str]:
    """Return the sorted kinds in the campaign's log, with one index seek for each. DISTINCT would scan the index."""
    kinds = [""]
    while kind := campaign.events.filter(kind__gt=kinds[-1]).order_by("kind").values_list("kind", flat=True).first():
        kinds.append(kind)
    return kinds[1:]


def load_renames(campaign: Campaign) -> list[Rename]:
    return [
        Rename(number, data["old"], data["new"]) for number, data in iter_payloads(campaign, EventKind.MODEL_RENAMED)
    ]


def resolve_solution(renames: Sequence[Rename], event_number: int, solution: Sequence[Any]) -> SolutionKey | None:
    """Return the current key of the `solution` that an event names, or None if another model has taken its name."""
    problem, model, sample = solution
    for rename in renames:
        if rename.event_number > event_number:
            if model == rename.new:
                return None
            if model == rename.old:
                model = rename.new
    return SolutionKey(problem, model, sample)


def select_solution_events(
    events: QuerySet[Event], renames: Sequence[Rename], key: SolutionKey
) -> Iterator[QuerySet[Event]]:
    """Yield the `events` of the solution `key` under each name that its model has had, latest name first."""
    model = key.model
    for rename in reversed(renames):
        if model in (rename.old, rename.new):
            tag = format_solution_tag(key.problem, model, key.sample)
            yield events.filter(solution=tag, number__gt=rename.event_number)
            if model == rename.old:  # Earlier events with this name concern the model that gave it up.
                return
            events, model = events.filter(number__lt=rename.event_number), rename.old
    yield events.filter(solution=format_solution_tag(key.problem, model, key.sample))


class WithdrawalIndex:
    """Tells which events of `campaign` no longer have a row, because it was withdrawn."""

    def __init__(self, campaign: Campaign) -> None:
        self.renames = renames = load_renames(campaign)
        self._solutions = {
            resolve_solution(renames, number, solution): number
            for number, data in iter_payloads(campaign, EventKind.SOLUTIONS_WITHDRAWN)
            for solution in data["solutions"]
        }
        self._grades = {
            (resolve_solution(renames, number, row[:3]), data["grader"], row[3]): number
            for number, data in iter_payloads(campaign, EventKind.GRADES_WITHDRAWN)
            for row in data["solutions"]
        }
        self._suggestions = {
            row[3]: number
            for number, data in iter_payloads(campaign, EventKind.SUGGESTIONS_WITHDRAWN)
            for row in data["solutions"]
        }
        self.is_empty = not (self._solutions or self._grades or self._suggestions)

    def is_suggestion_withdrawn(self, suggestion_id: int | None, event_number: int) -> bool:
        """Return whether an event after `event_number` withdraws `suggestion_id`. A restore can free the id again."""
        return self._suggestions.get(suggestion_id, 0) > event_number

    def is_withdrawn(self, kind: EventKind, event_number: int, data: dict[str, Any]) -> bool:
        """Return whether a later event withdraws this event's solution, grade or suggestion."""
        if self.is_empty or "solution" not in data:
            return False
        key = resolve_solution(self.renames, event_number, data["solution"])
        return (
            key is None
            or self._solutions.get(key, 0) > event_number
            or self._grades.get((key, data.get("grader"), data.get("revision")), 0) > event_number
            or (kind is EventKind.SUGGESTION_MADE and self.is_suggestion_withdrawn(data["id"], event_number))
        )
