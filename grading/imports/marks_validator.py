"""Validation of a marks file against a campaign. It stores nothing in the campaign."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

import orjson

from benchmarks.errors import ErrorCollector, InputError, WarningCollector, format_list, quote_value
from benchmarks.exam import Options, Problem, SolutionKey
from benchmarks.marks import Marks, dump_marks, format_mark, load_marks
from benchmarks.progress import ProgressCallback
from benchmarks.scoring import check_mark, reconcile_marks, require_score
from benchmarks.solutions.records import MARK_COLUMNS, is_blank, parse_mark_row, parse_option
from benchmarks.solutions.source import Source
from benchmarks.solutions.staging import Spool, open_spool, open_staging_database
from benchmarks.solutions.tables import TrackedColumns, read_rows
from benchmarks.text import SCALAR_TYPES, sanitize_text
from grading.models import Campaign, Solution
from grading.models.exams import load_problems
from grading.models.marks import MAX_NOTE_LENGTH
from grading.queries.solutions import KEY_BATCH_SIZE, load_stored_solutions
lazy from benchmarks.answers import check_solution

SCHEMA = "CREATE TABLE staged (problem, model, sample, location, marks, comments, UNIQUE (problem, model, sample))"
CACHE_SIZE = 20_000


class ImportedMarks(NamedTuple):
    """The validated marks and comments that a file gives one solution."""

    solution_id: int
    key: SolutionKey
    version: str
    """The version of the problem that the marks were validated against."""
    marks: Marks
    has_stated_option: bool
    """Whether the file states the option, or implies it with a correct answer."""
    comments: dict[str, str]
    """By item id. A blank cell is an empty string, and a row without the column has no entry."""

    def merge_comments(self, stored: dict[str, str]) -> dict[str, str]:
        """Return `stored` updated with the file's comments. A blank cell removes its item's comment."""
        return {item: comment for item, comment in (stored | self.comments).items() if comment}

    def has_same_marks(self, stored_marks: dict[str, str] | None) -> bool:
        """Return whether the marks equal `stored_marks`. The option is compared only if the file states it."""
        if stored_marks is None:
            return False
        ignored = {} if self.has_stated_option else {Options.id: ""}
        return dump_marks(self.marks) | ignored == stored_marks | ignored


@contextmanager
def validate_marks_file(
    campaign: Campaign, path: Path, progress: ProgressCallback, *, complete: bool, encoding: str | None = None
) -> Iterator[MarksValidator]:
    """Validate the marks file at `path`, and yield its validator. `complete` rejects incomplete grades."""
    with open_staging_database(SCHEMA) as database, open_spool() as spool:
        validator = MarksValidator(campaign, database, spool)
        validator.read(Source(path, encoding), lambda fraction: progress(fraction * 0.8))
        validator.check(complete)
        if not validator.solution_count:
            raise InputError(f"{path.name}: every mark is blank")
        yield validator


class MarksValidator:
    """Groups the rows of a marks file by solution, validates them, and spools the result to `batches`."""

    def __init__(self, campaign: Campaign, database: Connection, spool: Spool[ImportedMarks]) -> None:
        rows = list(campaign.problems.values_list("key", "id", "version_id"))
        self._ids = {key: pk for key, pk, _ in rows}
        self._versions = {key: version for key, _, version in rows}
        self._problems = dict(zip(self._versions, load_problems(self._versions.values()), strict=True))
        self._database, self._errors = database, ErrorCollector()
        self.batches = spool
        self.solution_count = 0
        self._columns = TrackedColumns(MARK_COLUMNS.required, MARK_COLUMNS.optional)
        self._warnings = WarningCollector()

    def get_warnings(self) -> list[str]:
        """Return a warning for each kind of content in the file that is not imported."""
        warnings = self._warnings.format_messages()
        if ignored := [quote_value(name) for name in sorted(self._columns.ignored)]:
            known_columns = ", ".join(MARK_COLUMNS.required + MARK_COLUMNS.optional)
            warnings.append(
                f"Ignored columns: {format_list(ignored, 20)}. The columns that are read are {known_columns}."
            )
        return warnings

    def read(self, source: Source, progress: ProgressCallback) -> None:
        """Stage each solution's marks and comments from `source`. A blank mark leaves its item unmarked."""
        current_key, first_location = None, ""
        marks: dict[str, str] = {}
        comments: dict[str, str] = {}
        parse_cached = lru_cache(CACHE_SIZE)(self._parse_mark)  # The same few marks recur throughout a file.
        for row_index, (location, values) in enumerate(read_rows(source, self._columns)):
            try:  # `capture` would take a tenth of this loop's time.
                key, item = parse_mark_row(values)
                if key != current_key:  # A solution's rows are nearly always consecutive.
                    if key.problem not in self._problems:
                        raise InputError(f"the campaign has no solution {key}")
                    self._store_staged(current_key, first_location, marks, comments)
                    current_key, (first_location, marks, comments) = key, self._load_staged(key) or (location, {}, {})
                item = self._problems[key.problem].item_ids_by_lowercase.get(item, item)
                if values["mark"] is not None and (mark := parse_cached(key.problem, item, str(values["mark"]))):
                    _set_mark(marks, key, item, mark)
                if "option" in values and not is_blank(values["option"]):
                    _set_mark(marks, key, Options.id, str(parse_option(self._problems[key.problem], values["option"])))
                if "comment" in values:
                    comment = _parse_comment(values["comment"])
                    if item in self._problems[key.problem].markable_items:
                        _add_comment(comments, item, comment)
                    elif comment:
                        self._warnings.add("Comments not imported, because the problem has no such item", location)
            except InputError as error:
                self._errors.add(location, error)
            if row_index % KEY_BATCH_SIZE == 0:
                progress(source.fraction_read)
        self._store_staged(current_key, first_location, marks, comments)

    def _parse_mark(self, problem: str, item: str, text: str) -> str:
        return "" if is_blank(text) else format_mark(check_mark(self._problems[problem], item, text))

    def _load_staged(self, key: SolutionKey) -> tuple[str, dict[str, str], dict[str, str]] | None:
        query = "SELECT location, marks, comments FROM staged WHERE (problem, model, sample) = (?, ?, ?)"
        row = self._database.execute(query, key).fetchone()
        return (row[0], orjson.loads(row[1]), orjson.loads(row[2])) if row else None

    def _store_staged(
        self, key: SolutionKey | None, first_location: str, marks: dict[str, str], comments: dict[str, str]
    ) -> None:
        if key:
            row = (*key, first_location, orjson.dumps(marks), orjson.dumps(comments))
            self._database.execute("REPLACE INTO staged VALUES (?, ?, ?, ?, ?, ?)", row)

    def check(self, complete: bool) -> None:
        """Validate each solution's staged marks together, and spool them. `complete` rejects incomplete grades."""
        complete = complete and not self._errors.messages  # A rejected mark would also count as missing.
        load_cached = lru_cache(CACHE_SIZE)(self._load_marks)
        cursor = self._database.execute("SELECT * FROM staged")
        while rows := cursor.fetchmany(KEY_BATCH_SIZE):
            staged_rows = {SolutionKey(*row[:3]): row[3:] for row in rows}
            stored, validated = load_stored_solutions(self._ids, staged_rows), []
            for key, (location, marks_json, comments_json) in staged_rows.items():
                with self._errors.capture(f"{location} ({key})"):
                    if key not in stored or not stored[key].digest:
                        raise InputError("the campaign has no such solution")
                    comments = orjson.loads(comments_json)
                    if marks := load_cached(key.problem, marks_json, complete):
                        solution_marks = ImportedMarks(
                            stored[key].id, key, self._versions[key.problem], marks, True, comments
                        )
                        validated.append((self._problems[key.problem], solution_marks))
                    elif any(comments.values()):
                        self._warnings.add(
                            "Comments not imported, because the solution has no mark", f"{location} ({key})"
                        )
            self.batches.add(sorted(_infer_options(validated), key=attrgetter("solution_id")))
            self.solution_count += len(validated)
        self._errors.raise_any()

    def _load_marks(self, problem: str, marks_json: bytes, complete: bool) -> Marks:
        marks = reconcile_marks(self._problems[problem], load_marks(orjson.loads(marks_json)))
        if marks and complete:
            require_score(self._problems[problem], marks)
        return marks


def _set_mark(marks: dict[str, str], key: SolutionKey, item: str, mark: str) -> None:
    if marks.setdefault(item, mark) != mark:
        raise InputError(f"an earlier row gives {item} of {key} another mark")


def _parse_comment(value: object) -> str:
    if value is None or value != value:  # A data frame writes an empty cell as NaN.
        return ""
    if type(value) not in SCALAR_TYPES:
        raise InputError(f"the comment must be text, not {quote_value(value)}")
    return sanitize_text(str(value)).strip()


def _add_comment(comments: dict[str, str], item: str, comment: str) -> None:
    """Set the comment of `item`. Different comments from repeated rows are joined as paragraphs."""
    previous = comments.get(item, "")
    if previous and f"\n\n{comment}\n\n" in f"\n\n{previous}\n\n":
        return
    comments[item] = f"{previous}\n\n{comment}".strip()
    if len(comments[item]) > MAX_NOTE_LENGTH:
        raise InputError(f"the comment on {item} has more than {MAX_NOTE_LENGTH:,} characters")


def _infer_options(validated: list[tuple[Problem, ImportedMarks]]) -> Iterator[ImportedMarks]:
    """Yield the marks in `validated`. A wrong answer with no option gets the checker's, if that is certain."""
    solution_ids = [
        solution_marks.solution_id
        for problem, solution_marks in validated
        if problem.options and Options.id not in solution_marks.marks
    ]
    rows = Solution.objects.filter(pk__in=solution_ids).values_list("id", "text__body", "options_shown")
    texts = {pk: (text, options_shown) for pk, text, options_shown in rows}
    for problem, solution_marks in validated:
        if problem.options and solution_marks.solution_id in texts:
            check_result = check_solution(problem, *texts[solution_marks.solution_id])
            option = check_result.marks.get(Options.id)
            is_certain = not any(
                check.ambiguous or check.verdict == "uncertain" for check in check_result.parts.values()
            )
            inferred = (
                {Options.id: option} if is_certain and option is not None and option != problem.options.key else {}
            )
            solution_marks = solution_marks._replace(marks=solution_marks.marks | inferred, has_stated_option=False)
        yield solution_marks
