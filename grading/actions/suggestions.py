"""Records suggestions, and selects the one that pre-fills each solution. Neither changes a grade or a ruling."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import batched
from typing import Any, NamedTuple, cast

from django.db import connection
from django.db.models import QuerySet

from benchmarks.exam import Problem, SolutionKey
from benchmarks.marks import Marks, dump_marks
from benchmarks.scoring import compute_score, get_option_number
from grading.actions.panel import SOURCE_COLUMNS, compute_median, format_panel_name
from grading.actions.transaction import CampaignTransaction
from grading.audit.events import EventKind, SuggestionValues
from grading.db.bulk import BATCH_SIZE, insert_values
from grading.models import Solution, Suggestion
from grading.models.events import SUGGESTION_COLUMNS
from grading.models.exams import load_problem
from grading.providers.redaction import remove_server_message
from grading.queries.judges import RULES_JUDGE, list_valid_suggestions
from grading.queries.problems import load_solution_problem

REQUIRED_KEYS = ("judge", "marks", "score", "option")
"""The other keys of SUGGESTION_COLUMNS are omitted from an event when their values are empty."""
# The ORM cannot update from a join, and a subquery for each column takes twice as long.
COPY_TO_SOLUTIONS_SQL = f"""
    UPDATE {Solution._meta.db_table} AS solution
    SET suggestion_id = new.id, suggested_score = new.score, suggested_option = new.option, "group" = new."group"
    FROM {Suggestion._meta.db_table} AS new WHERE new.id IN ({{}}) AND solution.id = new.solution_id
"""


class SuggestionRecord(NamedTuple):
    """A suggestion as plain values, since constructing model instances would dominate an import's time."""

    solution_id: int
    key: SolutionKey
    version: str
    event_data: dict[str, Any]
    """The values for the row and the audit log, under the keys of the `suggestion.made` event."""
    reply: str = ""


def build_suggestion_data(judge: str, problem: Problem, marks: Marks) -> dict[str, Any]:
    """Return the REQUIRED_KEYS of a `suggestion.made` event for the `marks` that `judge` gave."""
    return {
        "judge": judge,
        "marks": dump_marks(marks),
        "score": compute_score(problem, marks),
        "option": get_option_number(marks),
    }


def build_suggestion(solution: Solution, judge: str, marks: Marks) -> Suggestion:
    """Return an unsaved suggestion of `marks` by `judge`, for the current version of the problem."""
    event_data = build_suggestion_data(judge, load_solution_problem(solution), marks)
    return Suggestion(solution=solution, version_id=solution.problem.version_id, **_map_to_columns(event_data))


def _map_to_columns(event_data: dict[str, Any]) -> dict[str, Any]:
    return {SUGGESTION_COLUMNS[key]: value for key, value in event_data.items()}


def record_suggestions(change: CampaignTransaction, suggestions: Sequence[Suggestion], *, trial: bool = False) -> None:
    """Store and log unsaved Suggestion instances, through `insert_suggestion_records`."""

    def build_event_data(suggestion: Suggestion) -> dict[str, Any]:
        values = ((key, getattr(suggestion, column)) for key, column in SUGGESTION_COLUMNS.items())
        return {key: value for key, value in values if value or key in REQUIRED_KEYS}

    # A model may have been renamed since a worker loaded its solution.
    keys = _load_keys([suggestion.solution_id for suggestion in suggestions])
    insert_suggestion_records(
        change,
        [
            SuggestionRecord(s.solution_id, keys[s.solution_id], s.version_id, build_event_data(s), s.reply)
            for s in suggestions
        ],
        trial=trial,
    )


def set_current_suggestions(ids: Iterable[int]) -> None:
    """Make each suggestion in `ids` the current one of its solution."""
    for batch in batched(ids, BATCH_SIZE):
        with connection.cursor() as cursor:
            cursor.execute(COPY_TO_SOLUTIONS_SQL.format(", ".join(["%s"] * len(batch))), batch)


def clear_current_suggestions(solutions: QuerySet[Solution]) -> None:
    solutions.update(suggestion=None, suggested_score=None, suggested_option=None, group="")


def insert_suggestion_records(
    change: CampaignTransaction,
    suggestions: Sequence[SuggestionRecord],
    import_number: int | None = None,
    *,
    trial: bool = False,
) -> None:
    """Store and log `suggestions`. Unless they are a `trial`, update the pre-fill of their solutions.

    Each becomes the pre-fill, unless the campaign has chosen judges, whose suggestions then determine it.
    """
    if not (trial or change.campaign.judges):
        set_current_suggestions(_insert_records(change, suggestions, import_number))
        return
    trials = [record._replace(event_data=record.event_data | {"trial": True}) for record in suggestions]
    _insert_records(change, trials, import_number)
    if not trial:
        apply_chosen_judges(change, [record.solution_id for record in suggestions])


def _insert_records(
    change: CampaignTransaction, suggestions: Sequence[SuggestionRecord], import_number: int | None
) -> Collection[int]:
    """Store and log `suggestions`, and return the id of each solution's last one."""
    rows = [
        {
            "solution": record.solution_id,
            "version": record.version,
            "reply": record.reply,
            "created": change.now,
            "import_number": import_number,
        }
        | _map_to_columns(record.event_data)
        for record in suggestions
    ]
    ids = insert_values(Suggestion, rows)
    for pk, (_, key, version, event_data, _) in zip(ids, suggestions, strict=True):
        if "error" in event_data:
            event_data = event_data | {"error": remove_server_message(event_data["error"])}
        change.log(
            {
                "kind": EventKind.SUGGESTION_MADE,
                "id": pk,
                "solution": key,
                "version": version,
                **cast(SuggestionValues, event_data),
            }
        )
    return {suggestion.solution_id: pk for suggestion, pk in zip(suggestions, ids, strict=True)}.values()


def _load_keys(solution_ids: Collection[int]) -> dict[int, SolutionKey]:
    rows = Solution.objects.filter(pk__in=solution_ids).values_list("id", "problem__key", "model", "sample")
    return {row[0]: SolutionKey(*row[1:]) for row in rows}


def select_suggestions(change: CampaignTransaction, selection: Mapping[int, int | None]) -> None:
    """Pre-fill each solution id in `selection` with the stored suggestion that it maps to, or with none for None."""
    keys, ids = _load_keys(selection.keys()), [pk for pk in selection.values() if pk]
    for solution_id, pk in selection.items():
        change.log({"kind": EventKind.SUGGESTION_SELECTED, "solution": keys[solution_id], "suggestion": pk})
    clear_current_suggestions(Solution.objects.filter(pk__in=[key for key, pk in selection.items() if not pk]))
    set_current_suggestions(ids)
    Suggestion.objects.filter(pk__in=ids).update(selected=change.now)


def apply_chosen_judges(change: CampaignTransaction, solution_ids: Collection[int]) -> None:
    """Pre-fill `solution_ids` from the campaign's chosen judges. A solution that is up to date is not written.

    The pre-fill is the median of the judges that gave a score. If none did, it is the rules' suggestion if that has
    a score, and otherwise the latest suggestion by the rules or a chosen judge, if there is one.
    """
    judges = change.campaign.judges
    current: dict[int, dict[str, tuple[int, bool]]] = defaultdict(dict)
    suggestions = list_valid_suggestions(solution_ids)
    for solution_id, judge, pk, score in suggestions.values_list("solution", "judge", "id", "score"):
        current[solution_id][judge] = pk, score is not None
    selection: dict[int, int | None] = {}
    panels: dict[int, list[int]] = {}
    prefill_ids = dict(Solution.objects.filter(pk__in=solution_ids).order_by("id").values_list("id", "suggestion"))
    for solution_id in prefill_ids:
        candidates = [current[solution_id][name] for name in judges if name in current[solution_id]]
        if len(scored_ids := [pk for pk, is_scored in candidates if is_scored]) > 1:
            panels[solution_id] = scored_ids
        elif scored_ids:
            selection[solution_id] = scored_ids[0]
        else:
            rules_id, is_scored = current[solution_id].get(RULES_JUDGE, (0, False))
            selection[solution_id] = rules_id if is_scored else max([rules_id, *(pk for pk, _ in candidates)]) or None
    if panels:
        stored = suggestions.exclude(judge__in=[*judges, RULES_JUDGE]).values_list("solution", "id", "panel")
        for solution_id, pk, panel in stored:
            if panel and panel["sources"] == panels.get(solution_id):
                selection[solution_id] = pk
                del panels[solution_id]
        _insert_panel_medians(change, panels)
    select_suggestions(change, {key: pk for key, pk in selection.items() if pk != prefill_ids[key]})


def _insert_panel_medians(change: CampaignTransaction, panels: Mapping[int, Sequence[int]]) -> None:
    """Pre-fill each solution id in `panels` with a new suggestion: the median of the suggestion ids it maps to."""
    sources = Suggestion.objects.filter(pk__in=[pk for ids in panels.values() for pk in ids])
    rows, keys = {row["id"]: row for row in sources.values("version", *SOURCE_COLUMNS)}, _load_keys(panels.keys())
    records = []
    for solution_id, ids in panels.items():
        version = rows[ids[0]]["version"]
        problem, members = load_problem(version), [rows[pk] for pk in ids]
        marks, details = compute_median(problem, members)
        event_data = (
            build_suggestion_data(format_panel_name([row["judge"] for row in members]), problem, marks) | details
        )
        records.append(SuggestionRecord(solution_id, keys[solution_id], version, event_data))
    set_current_suggestions(_insert_records(change, records, None))
