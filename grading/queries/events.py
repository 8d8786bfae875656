"""Queries for browsing the audit log. Pagination is by event number, so every page has the same cost."""

from dataclasses import dataclass

from django.db.models import QuerySet

from benchmarks.errors import InputError
from benchmarks.exam import SolutionKey
from benchmarks.solutions.records import parse_sample
from benchmarks.text import clean_name
from grading.audit.events import EventKind
from grading.audit.model_history import load_renames, select_solution_events
from grading.models import Campaign, Event, Person

MAX_BIGINT = 2**63 - 1


@dataclass(frozen=True)
class EventFilter:
    kind: str = ""
    person: int | None = None
    """Selects the events whose actor or subject has this person id."""
    solution: SolutionKey | None = None


def parse_solution_filter(problem: str, model: str, sample: object) -> SolutionKey | None:
    """Return the solution key that the filter fields give, or None if all are empty."""
    if not (problem or model or sample):
        return None
    if not (problem and model and sample):
        raise InputError("To filter by a solution, give its problem, its model and its sample.")
    return SolutionKey(clean_name(problem, "problem"), clean_name(model, "model"), parse_sample(sample))


def _find_event_numbers(
    campaign: Campaign, events: QuerySet[Event], filters: EventFilter, order: str, limit: int
) -> set[int]:
    """Return the numbers of matching events, including the first `limit` in `order`. Each filter uses its own index."""
    if filters.solution:  # A solution has few events. Filtering them in Python prevents a wrong choice of index.
        selections = select_solution_events(events, load_renames(campaign), filters.solution)
        rows = (row for selection in selections for row in selection.values_list("number", "kind", "actor", "person"))
        return {
            number
            for number, kind, *person_ids in rows
            if filters.kind in ("", kind) and filters.person in (None, *person_ids)
        }
    if filters.kind:
        events = events.filter(kind=filters.kind)
    querysets = (
        [events]
        if filters.person is None
        else [events.filter(actor=filters.person), events.filter(person=filters.person)]
    )
    return {
        number for queryset in querysets for number in queryset.order_by(order).values_list("number", flat=True)[:limit]
    }


def find_events(
    campaign: Campaign, filters: EventFilter, limit: int, *, before: int | None = None, after: int | None = None
) -> list[str]:
    """Return up to `limit` log lines that match `filters`.

    With `after`, they follow that event number, oldest first. Otherwise they precede `before`, newest first.
    """
    events = campaign.events.filter(number__gt=after or 0, number__lt=before or MAX_BIGINT)
    order = "-number" if after is None else "number"
    numbers = sorted(_find_event_numbers(campaign, events, filters, order, limit), reverse=after is None)[:limit]
    return list(campaign.events.filter(number__in=numbers).order_by(order).values_list("line", flat=True))


def load_person_names(campaign: Campaign) -> dict[int, str]:
    """Return the names of everyone in the log by id, including former members, sorted by name."""
    id_pairs = {*campaign.events.filter(kind=EventKind.MEMBER_SET).values_list("person", "actor")}
    people = Person.objects.filter(pk__in={person for pair in id_pairs for person in pair if person})
    return dict(people.order_by("folded_name").values_list("id", "name"))
