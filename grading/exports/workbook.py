"""A campaign's results and marks as an XLSX workbook, written a row at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import count, islice, zip_longest
from typing import IO, Any

import xlsxwriter

from benchmarks.errors import InputError
from benchmarks.exam import Problem, SolutionKey
from benchmarks.items import Cap, Deduction
from benchmarks.marks import format_mark
from benchmarks.progress import ProgressTracker
from benchmarks.rubric import ScoringRule
from benchmarks.solutions.records import MAX_CELL_LENGTH
from grading.audit.replay import ReplayedCampaign
from grading.audit.solution_state import ReplayedSolution
from grading.exports import contents
from grading.exports.contents import Cells, People
from grading.exports.format_1 import SCORE_COLUMNS, build_score_row
from grading.exports.formats import ExportFormat

MAX_ROWS = 2**20
MAX_COLUMNS = 2**14
MAX_CHUNK_LENGTH = MAX_CELL_LENGTH // 2  # A spreadsheet counts a character such as an emoji as two.
TITLES = {"exams": "Exams", "mns": "MNS", "avg_at_k": "avg@k", "distractors": "Distractors"}
COLUMN_WIDTHS = {
    "id": 24,
    "problem": 24,
    "model": 28,
    "exam": 20,
    "category": 26,
    "graders": 24,
    "person": 20,
    "text": 80,
}


def write_workbook(
    ledger: ReplayedCampaign,
    people: People,
    export_format: ExportFormat,
    output: IO[bytes],
    progress: ProgressTracker,
    progress_end: float,
) -> None:
    """Write the workbook to `output`, advancing `progress` to the fraction `progress_end`."""
    entries = progress.track_stage(ledger.solutions.items(), len(ledger.solutions), progress_end)
    result_tables = contents.build_result_tables(ledger, export_format)
    tables = {
        "About": _build_about_rows(ledger, export_format.is_final(ledger.results)),
        **{TITLES.get(name, name.capitalize()): rows for name, rows in result_tables.items()},
        "Marks": _build_mark_rows(ledger, people, entries),
        "Remarks": _build_remark_rows(ledger, people),
    }
    with tempfile.TemporaryDirectory() as temporary_directory:
        workbook = xlsxwriter.Workbook(
            output, {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True}
        )
        # Dated by the log, so that the same log always gives the same workbook.
        workbook.set_properties({"title": ledger.name, "created": datetime.fromisoformat(ledger.last_event_at)})
        for title, rows in tables.items():
            _write_table(workbook, title, rows)
        workbook.close()


def _write_table(workbook: Any, title: str, table: Iterator[Cells]) -> None:
    """Write `table`, whose first row is the header, to as many sheets as it needs: none if it has no data rows."""
    header, rows = next(table), _split_long_cells(table)
    if len(header) > MAX_COLUMNS:
        raise InputError(f"The problems have more items than a workbook has columns ({MAX_COLUMNS:,}).")
    header_format = workbook.add_format({"bold": True, "bottom": 1, "bg_color": "#F0EEE8"})
    for sheet_number in count(1):
        sheet, row_index = None, 0
        for row_index, row in enumerate(islice(rows, MAX_ROWS - 1), 1):
            if sheet is None:
                sheet = workbook.add_worksheet(title if sheet_number == 1 else f"{title} {sheet_number}")
                sheet.freeze_panes(1, 0)
                for column, name in enumerate(map(str, header)):
                    sheet.set_column(column, column, COLUMN_WIDTHS.get(name, max(len(name) + 4, 11)))
                    sheet.write_string(0, column, name, header_format)
            _write_row(sheet, row_index, row)
        if sheet is None:
            return
        sheet.autofilter(0, 0, row_index, len(header) - 1)


def _write_row(sheet: Any, row_index: int, row: Cells) -> None:
    for column, cell in enumerate(row):
        if cell is None:
            continue
        if not isinstance(cell, str):
            sheet.write_number(row_index, column, cell)
        elif cell.startswith("<r>"):  # XlsxWriter would treat it as rich-text XML, and not escape it.
            sheet.write_rich_string(row_index, column, cell[0], cell[1], cell[2:])
        elif cell:
            sheet.write_string(row_index, column, cell)


def _split_long_cells(rows: Iterable[Cells]) -> Iterator[Cells]:
    """Yield `rows`, continuing any text longer than MAX_CHUNK_LENGTH in additional rows."""
    for row in rows:
        if any(type(cell) is str and len(cell) > MAX_CHUNK_LENGTH for cell in row):
            chunks = (
                [c[offset : offset + MAX_CHUNK_LENGTH] for offset in range(0, len(c), MAX_CHUNK_LENGTH)]
                if type(c) is str
                else [c]
                for c in row
            )
            yield from zip_longest(*chunks)
        else:
            yield row


def _build_about_rows(ledger: ReplayedCampaign, is_final: bool) -> Iterator[Cells]:
    yield "category", "text"
    yield "Campaign", ledger.name
    if ledger.notice:
        yield "Notice", ledger.notice
    yield "State", "Final" if is_final else "Partial: an empty score is unknown, never zero"
    yield "As of", ledger.last_event_at
    yield "Solutions", f"{len(ledger.solutions):,}"
    yield "Events in the audit log", f"{ledger.chain.length:,}"
    yield "Audit fingerprint", ledger.chain.head
    for exam, source in ledger.cutoffs_sources.items():
        yield f"Cutoffs of {exam}", source
    for problem in ledger.problems.values():
        if notes := list(_iter_rubric_notes(problem)):
            yield f"Scoring of {problem.id}", " ".join(notes)


def _iter_rubric_notes(problem: Problem) -> Iterator[str]:
    """Yield a sentence for each way in which the marks of `problem` differ from plain points under HiPhO's rule."""
    if problem.scoring is ScoringRule.STEPS:
        yield "It is marked as a whole." if problem.holistic else "It is scored by steps."
        yield from (f"{part.id} earns nothing." for part in problem.answers)
    for scheme in problem.schemes:
        for item in scheme:
            if isinstance(item, Deduction):
                yield f"{item.id} is subtracted."
            elif isinstance(item, Cap):
                yield f"If {item.id} is 1, its scheme gives at most {format_mark(item.limit)}."
        for group in dict.fromkeys(step.best_of for step in scheme if step.best_of):
            yield f"Only the highest of {', '.join(step.id for step in scheme if step.best_of == group)} counts."


def _build_item_sort_key(item: str) -> tuple[str, list[int], str]:
    """Return a key that sorts ids such as "s1.10" numerically, and any other id alphabetically."""
    try:
        numbers = [int(number) for number in item[1:].split(".")]
    except ValueError:
        numbers = []
    return item[:1], numbers, item


def _build_mark_rows(
    ledger: ReplayedCampaign, people: People, entries: Iterable[tuple[SolutionKey, ReplayedSolution]]
) -> Iterator[Cells]:
    """Yield a header with a column for each item, and then a row for each solution."""
    items = sorted({item for problem in ledger.problems.values() for item in problem.items}, key=_build_item_sort_key)
    yield *SCORE_COLUMNS, *items
    for key, entry in entries:
        marks = entry.outcome.marks
        yield *build_score_row(ledger, people, key, entry), *(map(marks.get, items) if marks else ())


def _build_remark_rows(ledger: ReplayedCampaign, people: People) -> Iterator[Cells]:
    yield "id", "model", "sample", "on", "person", "date", "text"
    for key, entry in ledger.solutions.items():
        for marking in [*entry.grades, entry.ruling] if entry.adjudicator else entry.grades:
            if marking:
                kind = "ruling" if marking is entry.ruling else "grade"
                remarks = [(kind, marking.remark), *((f"{kind}, {item}", text) for item, text in marking.item_comments)]
                yield from (
                    (*key, subject, people[marking.person], marking.at[:10], text) for subject, text in remarks if text
                )
