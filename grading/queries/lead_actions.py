"""What leads did to a problem or a solution, and their reasons, read from the audit log."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import orjson
from django.db.models import QuerySet

from grading.audit.events import EventKind
from grading.audit.model_history import load_renames, select_solution_events
from grading.models import CampaignProblem, Event, Person, Solution

LOG_TIME_RESOLUTION = timedelta(milliseconds=1)
PROBLEM_LABELS = {
    EventKind.PROBLEM_CORRECTED: "Corrected",
    EventKind.CORRECTION_REVERTED: "Correction reverted",
    EventKind.FIGURES_ATTACHED: "Figures attached",
}
SOLUTION_LABELS = {EventKind.SOLUTION_REOPENED: "Reopened", EventKind.SOLUTION_APPEALED: "Appealed"}


@dataclass(frozen=True)
class LeadAction:
    number: int
    """The number of its event."""
    kind: EventKind
    person: str
    """The lead's name, or empty for a command."""
    created: datetime
    reason: str
    previous_version: str
    """The problem version that a correction replaced. Empty if its event predates reverts."""
    is_reverted: bool = False

    @property
    def label(self) -> str:
        return (PROBLEM_LABELS | SOLUTION_LABELS)[self.kind]


def _read_actions(events: QuerySet[Event], problem_key: str | None = None) -> list[LeadAction]:
    """Return `events` as actions, oldest first. If `problem_key` is set, omit those of other problems."""
    # Sorted here, since ORDER BY makes SQLite read the whole log in order instead of using the index of kinds.
    parsed = (orjson.loads(line) for _, line in sorted(events.values_list("number", "line")))
    selected = [event for event in parsed if problem_key in (None, event["data"].get("problem"))]
    names = dict(Person.objects.filter(pk__in={event["actor"] for event in selected}).values_list("id", "name"))
    reverted_numbers = {event["data"].get("correction") for event in selected}
    return [
        LeadAction(
            event["number"],
            EventKind(event["kind"]),
            names.get(event["actor"], ""),
            datetime.fromisoformat(event["at"]),
            event["data"]["reason"],
            event["data"].get("previous_version", ""),
            event["number"] in reverted_numbers,
        )
        for event in selected
    ]


def list_problem_actions(problem: CampaignProblem) -> list[LeadAction]:
    """Return the corrections, reverts and figure attachments of `problem`, oldest first."""
    return _read_actions(Event.objects.filter(campaign=problem.campaign_id, kind__in=PROBLEM_LABELS), problem.key)


def find_revertible_correction(problem: CampaignProblem) -> LeadAction | None:
    """Return the latest correction of `problem` that is in force, unless its event predates reverts."""
    for action in reversed(list_problem_actions(problem)):
        if action.kind is EventKind.PROBLEM_CORRECTED and not action.is_reverted:
            return action if action.previous_version else None
    return None


def list_solution_actions(solution: Solution) -> list[LeadAction]:
    """Return the reopenings and appeals of `solution`, oldest first, under any name that its model has had."""
    # Each follows a grade. Any before the first grade concern a withdrawn solution that had the same key.
    first_graded = solution.grades.order_by("id").values_list("created", flat=True).first()
    if first_graded is None:
        return []
    events = solution.campaign.events.all()
    selections = select_solution_events(events, load_renames(solution.campaign), solution.key)
    # A solution has few events. Filtering them in Python prevents a wrong choice of index.
    rows = (row for selection in selections for row in selection.values_list("number", "kind"))
    actions = _read_actions(events.filter(number__in=[number for number, kind in rows if kind in SOLUTION_LABELS]))
    return [action for action in actions if action.created >= first_graded - LOG_TIME_RESOLUTION]
