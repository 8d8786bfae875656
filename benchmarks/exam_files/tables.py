"""Converts a spreadsheet with one row for each step to the entries of an exam file."""

import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.entries import text_in
from benchmarks.errors import ErrorCollector, InputError, quote_value
from benchmarks.exam_files.converted_cells import reject_converted_cells
from benchmarks.marks import ZERO, format_mark, parse_mark, split_marks
from benchmarks.rubric_parser import AMOUNT_KEYS, parse_scheme_item
from benchmarks.solutions.source import Source
from benchmarks.solutions.tables import PLAIN_FORMATS, TrackedColumns, read_rows
from benchmarks.text import clean_name

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
REQUIRED_COLUMNS = ("id", "question")
EXAM_COLUMNS = ("source", "information")
"""The columns that have one value in the whole table."""
PROBLEM_COLUMNS = ("question", "full_mark", "context", "scoring", "subject", "field", "modality", "marking")
"""The columns that have one value for each problem, in any or all of its rows."""
LIST_COLUMNS = ("solution", "figure")
"""The columns of which each row can give its problem another value."""
ANSWER_COLUMNS = ("answer", "answer_points", "answer_type", "unit")
STEP_COLUMNS = ("scheme", "step", *AMOUNT_KEYS.values(), "allowed_marks", "best_of")
TABLE_COLUMNS = ("id", *PROBLEM_COLUMNS, *STEP_COLUMNS, *ANSWER_COLUMNS, *LIST_COLUMNS, *EXAM_COLUMNS)

type Row = dict[str, str]
type LocatedEntry = tuple[str, dict[str, Any]]


def _merge_values(values: Row, row: Row, columns: tuple[str, ...]) -> None:
    """Copy the non-blank `columns` of `row` to `values`. Raise InputError if one has another value already."""
    for column in columns:
        if row[column] and values.setdefault(column, row[column]) != row[column]:
            raise InputError(
                f'"{column}" is {quote_value(row[column])}, but an earlier row has {quote_value(values[column])}'
            )


@dataclass
class _ProblemRows:
    """The accumulated rows of one problem."""

    location: str
    values: Row = field(default_factory=dict)
    lists: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    answers: list[Row] = field(default_factory=list)
    schemes: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    current_scheme: str = "1"

    def add_row(self, row: Row) -> None:
        _merge_values(self.values, row, PROBLEM_COLUMNS)
        for column in LIST_COLUMNS:
            if row[column] and row[column] not in self.lists[column]:
                self.lists[column].append(row[column])
        if row["answer"]:
            self.answers.append({column: row[column] for column in ANSWER_COLUMNS})
        elif any(row[column] for column in ANSWER_COLUMNS):
            raise InputError('the row describes an answer, but "answer" is empty')
        self.current_scheme = row["scheme"] or self.current_scheme
        terms = {column: row[column] for column in STEP_COLUMNS[2:] if row[column]}
        if row["step"]:
            self._add_step(row["step"], terms)
        elif terms.keys() - {"allowed_marks"}:
            raise InputError(f'the row has "{next(iter(terms))}", but "step" is empty')
        else:
            _merge_values(self.values, row, ("allowed_marks",))

    def _add_step(self, text: str, terms: Row) -> None:
        item = {"text": text, **terms, "allowed_marks": split_marks(terms.get("allowed_marks", ""))} if terms else text
        parse_scheme_item(quote_value(text), item)  # Reports an error under this row's number.
        self.schemes[self.current_scheme].append(item)

    def _list_answers(self, full_mark: str) -> list[Row]:
        """Return the answer parts. A single answer may be repeated on every row, and may omit its points."""
        first, *others = self.answers
        if all(answer == first for answer in others) and (
            not first["answer_points"] or parse_mark(first["answer_points"]) == parse_mark(full_mark)
        ):
            return [first | {"answer_points": full_mark}]
        if not all(answer["answer_points"] for answer in self.answers):
            raise InputError('the problem has several answers, so each needs "answer_points"')
        total = sum((parse_mark(answer["answer_points"]) for answer in self.answers), ZERO)
        if total != parse_mark(full_mark):
            raise InputError(f'"answer_points" adds up to {format_mark(total)}, but "full_mark" is {full_mark}')
        return self.answers

    def build_entry(self) -> dict[str, Any]:
        values = dict(self.values)
        if not (full_mark := values.pop("full_mark", "")):
            raise InputError('"full_mark" is missing')
        holistic = {"text": values.pop("marking", ""), "allowed_marks": split_marks(values.pop("allowed_marks", ""))}
        is_holistic = any(holistic.values())
        if is_holistic and self.schemes:
            raise InputError(
                'the problem has steps, but "marking", or "allowed_marks" in a row with no step, marks it as a whole'
            )
        answers = self._list_answers(full_mark) if self.answers else []
        return values | {
            "points": [answer["answer_points"] for answer in answers] or [full_mark],
            **{column: [answer[column] for answer in answers] for column in ("answer", "answer_type", "unit")},
            "marking": holistic if is_holistic else list(self.schemes.values()),
            "solution": self.lists["solution"],
            "image_question": self.lists["figure"],
        }


def read_table_entries(file_name: str, content: bytes, encoding: str | None) -> tuple[list[LocatedEntry], set[str]]:
    """Return the entries of the table `content`, starting with a header, and the names of its ignored columns."""
    columns = TrackedColumns(REQUIRED_COLUMNS, tuple(name for name in TABLE_COLUMNS if name not in REQUIRED_COLUMNS))
    errors, problem_id = ErrorCollector(), ""
    header: Row = {}
    problems: dict[str, _ProblemRows] = {}
    with tempfile.TemporaryDirectory() as directory:  # The table may come from an archive, and Source needs a path.
        (path := Path(directory, file_name)).write_bytes(content)
        for location, values in read_rows(source := Source(path, encoding), columns):
            with errors.capture(location):
                row = {column: text_in(values, column) for column in TABLE_COLUMNS}
                reject_converted_cells(row, is_csv=source.format == PLAIN_FORMATS["csv"])
                problem_id = clean_name(row["id"] or problem_id, "id")
                _merge_values(header, row, EXAM_COLUMNS)
                problems.setdefault(problem_id, _ProblemRows(location)).add_row(row)
    errors.raise_any()
    first_values = next(iter(problems.values())).values
    entries: list[LocatedEntry] = [(file_name, header | {key: first_values.get(key) for key in ("scoring", "subject")})]
    for problem_id, rows in problems.items():
        with errors.capture(f"{rows.location} ({problem_id})"):
            entries.append((rows.location, {"id": problem_id} | rows.build_entry()))
    errors.raise_any()
    return entries, columns.ignored
