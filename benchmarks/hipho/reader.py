"""Finds and reads HiPhO exam files in a directory, a checkout, a zip archive or one JSON file."""

from pathlib import Path
from typing import override

from benchmarks.errors import InputError
from benchmarks.exam import Cutoffs, Dataset, Exam
from benchmarks.exam_files.reader import ExamReader, is_json, is_json_exam
from benchmarks.files import dataset_files
from benchmarks.hipho.cutoffs import CUTOFFS, FULL_MARKS
from benchmarks.marks import format_mark
from benchmarks.rubric import ScoringRule

FILE_DESCRIPTION = 'HiPhO exam: a JSON list of problems, each with "question" and "points"'


def read_hipho(path: Path) -> Dataset:
    """Read every exam at `path`, or raise one InputError that lists the errors."""
    with dataset_files(path, is_json_exam, FILE_DESCRIPTION) as (directory, files):
        return _HiphoReader(directory).read([file for file in files if file == path or is_json(file)])


class _HiphoReader(ExamReader):
    @override
    def select_rule(self, stated_rule: ScoringRule | None) -> ScoringRule:
        if stated_rule is ScoringRule.STEPS:
            raise InputError('the benchmark hipho has its own rule; import a file with "scoring": "steps" as exam')
        return ScoringRule.BEST_OF_ANSWERS_AND_STEPS

    @override
    def get_default_cutoffs(self, exam: Exam) -> Cutoffs | None:
        if exam.id in CUTOFFS and exam.full_mark != FULL_MARKS[exam.id]:
            self.warnings.append(
                f"{exam.id} adds up to {format_mark(exam.full_mark)}, not the paper's {FULL_MARKS[exam.id]}, "
                "so the paper's cutoffs do not apply and it gives no medals."
            )
            return None
        return CUTOFFS.get(exam.id)
