"""Reads what a site shows of an archive beyond its replayed state: texts, suggestions and leads' interventions."""

import sqlite3
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from benchmarks.exam import SolutionKey
from grading.audit.events import EventKind, GradeMade, SuggestionMade
from grading.audit.solution_state import ReplayedSolution
from grading.exports import contents
from grading.exports.site.addresses import ModelIds
from grading.exports.verify import VerifiedExport
from grading.providers.redaction import remove_server_message

SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; PRAGMA cache_size = -8000;
CREATE TABLE events (problem TEXT, model_id TEXT, sample INT, line TEXT);
CREATE TABLE texts (problem TEXT, model TEXT, sample INT, response TEXT, reasoning TEXT);
"""
INDEXES = """
CREATE INDEX events_by_solution ON events (problem, model_id, sample);
CREATE INDEX texts_by_solution ON texts (problem, model, sample);
"""
WITHDRAWN_NOUNS = {
    EventKind.SOLUTIONS_WITHDRAWN: "solution",
    EventKind.GRADES_WITHDRAWN: "grade",
    EventKind.SUGGESTIONS_WITHDRAWN: "suggestion",
}


class Correction(NamedTuple):
    at: str
    problem: str
    reason: str
    is_revert: bool


@dataclass
class Withdrawal:
    at: str
    noun: str
    reason: str
    counts_by_model_id: Counter[str] = field(default_factory=Counter)


class SolutionEvents(NamedTuple):
    grades: dict[int, GradeMade]
    """Every grade of a solution, by event number."""
    suggestions: dict[str, SuggestionMade]
    """By judge, the latest suggestion that was not withdrawn, trials included."""
    prefill: list[SuggestionMade]
    """The suggestion that pre-fills, if any. A panel's follows those of its judges."""
    precedent_judges: set[str]
    """The judges that had the solution's text as a precedent, and the panels whose median rests on one of them."""


class CampaignHistory:
    """An index of the log and the texts of `export`, in a temporary SQLite file."""

    def __init__(self, export: VerifiedExport) -> None:
        self.model_ids = ModelIds(orjson.loads(next(export.archive.iter_lines(contents.LOG)))["data"]["seed"])
        self.event_counts: Counter[str] = Counter()
        self.corrections: list[Correction] = []
        self.withdrawals: dict[tuple[str, str, int | None], Withdrawal] = {}
        """By kind, reason and import number, which all the batches of one withdrawal share."""
        self.first_event_at = ""
        self.has_server_messages = False
        """Whether an error in the log quotes a model's server, as those that the first release logged do."""
        self._replaced_model_names: set[str] = set()
        self._precedent_judges: dict[tuple[str, str], set[str]] = defaultdict(set)
        """By problem id and text digest."""
        self._withdrawn_solutions: list[tuple[str, str, int, int]] = []
        """The key of each in the table `events`, and that table's row count when it was withdrawn."""
        self._withdrawn_suggestion_ids: dict[tuple[str, str, int], set[int]] = defaultdict(set)
        self._connection = sqlite3.connect("", check_same_thread=False)  # An empty path is a temporary file.
        weakref.finalize(self, self._connection.close)
        self._connection.executescript(SCHEMA)
        event_rows = self._read_log(export.archive.iter_lines(contents.LOG))
        self._connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", event_rows)
        text_rows = (
            (str(row["id"]), str(row["model"]), int(row["sample"]), row["response"], row.get("reasoning", ""))
            for row in map(orjson.loads, export.archive.iter_lines(contents.SOLUTIONS))
        )
        self._connection.executemany("INSERT INTO texts VALUES (?, ?, ?, ?, ?)", text_rows)
        self._connection.executescript(INDEXES)

    def _read_log(self, lines: Iterator[str]) -> Iterator[tuple[str, str, int, str]]:
        """Record the campaign's events, and yield a row of the table `events` for each grade and suggestion."""
        for line in lines:
            event = orjson.loads(line)
            kind, data = event["kind"], event["data"]
            self.event_counts[kind] += 1
            self.first_event_at = self.first_event_at or event["at"]
            if (error := data.get("error") or data.get("why")) and remove_server_message(error) != error:
                self.has_server_messages = True
            if kind in (EventKind.GRADE_MADE, EventKind.SUGGESTION_MADE):
                problem, model, sample = data["solution"]
                yield problem, self.model_ids.get_id(model), sample, line
            elif kind == EventKind.MODEL_RENAMED:
                self.model_ids.rename(data["old"], data["new"])
                self._replaced_model_names.add(data["old"])
            elif kind in (EventKind.PREFILL_STARTED, EventKind.SOLVE_STARTED):
                self._add_run(data)
            elif kind in (EventKind.PROBLEM_CORRECTED, EventKind.CORRECTION_REVERTED):
                is_revert = kind == EventKind.CORRECTION_REVERTED
                self.corrections.append(Correction(event["at"], data["problem"], data["reason"], is_revert))
            elif kind in WITHDRAWN_NOUNS:
                self._add_withdrawal(event["at"], kind, data)

    def _add_run(self, data: dict[str, Any]) -> None:
        name = data.get("name") or data["judge"]
        if data.get("model", "").casefold() not in name.casefold():
            self._replaced_model_names.add(data["model"])
        for precedent in data.get("precedents", ()):
            self._precedent_judges[precedent["problem"], precedent["digest"]].add(name)

    def _add_withdrawal(self, at: str, kind: EventKind, data: dict[str, Any]) -> None:
        new_withdrawal = Withdrawal(at, WITHDRAWN_NOUNS[kind], data["reason"])
        withdrawal = self.withdrawals.setdefault((kind, data["reason"], data["import_number"]), new_withdrawal)
        for problem, model, sample, *rest in data["solutions"]:
            model_id = self.model_ids.get_id(model)
            withdrawal.counts_by_model_id[model_id] += 1
            if kind == EventKind.SUGGESTIONS_WITHDRAWN:
                self._withdrawn_suggestion_ids[problem, model_id, sample].add(rest[0])
            elif kind == EventKind.SOLUTIONS_WITHDRAWN:
                row_count = self.event_counts[EventKind.GRADE_MADE] + self.event_counts[EventKind.SUGGESTION_MADE]
                self._withdrawn_solutions.append((problem, model_id, sample, row_count))

    def list_hidden_model_names(self) -> list[str]:
        """Return the model names in the log that a rename or a run's `--name` replaced, and that no model now has."""
        return sorted(self._replaced_model_names - set(self.model_ids.names_by_id.values()))

    def has_withdrawn_marks(self) -> bool:
        """Return whether the log has a grade or a suggestion that was withdrawn, alone or with its solution."""
        if self.event_counts[EventKind.GRADES_WITHDRAWN] or self.event_counts[EventKind.SUGGESTIONS_WITHDRAWN]:
            return True
        query = "SELECT 1 FROM events WHERE problem = ? AND model_id = ? AND sample = ? AND rowid <= ?"
        return any(self._connection.execute(query, row).fetchone() for row in self._withdrawn_solutions)

    def load_events(self, key: SolutionKey, solution: ReplayedSolution, version: str) -> SolutionEvents:
        """Return the grades of `solution`, and the suggestions for `version` of its problem."""
        row_key = key.problem, self.model_ids.get_id(key.model), key.sample
        query = "SELECT line FROM events WHERE problem = ? AND model_id = ? AND sample = ? ORDER BY rowid"
        events = SolutionEvents({}, {}, [], set(self._precedent_judges.get((key.problem, solution.digest), ())))
        withdrawn_ids = self._withdrawn_suggestion_ids.get(row_key, ())
        suggestions_by_id: dict[int | None, SuggestionMade] = {}
        for (line,) in self._connection.execute(query, row_key):
            event = orjson.loads(line)
            data = event["data"]
            if event["number"] < solution.added_event_number:  # It concerns a withdrawn solution with the same key.
                continue
            if event["kind"] == EventKind.GRADE_MADE:
                events.grades[event["number"]] = data
            elif data["version"] == version and data["id"] not in withdrawn_ids:
                events.suggestions[data["judge"]] = suggestions_by_id[data["id"]] = data
        if events.precedent_judges:
            ids = {pk for pk, data in suggestions_by_id.items() if data["judge"] in events.precedent_judges}
            panels = (data for data in events.suggestions.values() if "panel" in data)
            events.precedent_judges.update(data["judge"] for data in panels if ids & {*data["panel"]["sources"]})
        if prefill := solution.suggestions and suggestions_by_id.get(solution.suggestions[-1].id):
            source_ids = prefill["panel"]["sources"] if "panel" in prefill else []
            events.prefill.extend([*filter(None, map(suggestions_by_id.get, source_ids)), prefill])
        return events

    def load_texts(self, key: SolutionKey) -> tuple[str, str]:
        """Return the response and the reasoning of a solution. Both are empty for a recorded "no answer"."""
        query = "SELECT response, reasoning FROM texts WHERE problem = ? AND model = ? AND sample = ?"
        return self._connection.execute(query, key).fetchone() or ("", "")
