"""The plug-in for a user's own exam."""

from pathlib import Path

from benchmarks.exam import Dataset, Problem
from benchmarks.exam_files.prompt import build_prompt
from benchmarks.exam_files.reader import ExamReader, is_json, is_json_exam, is_table
from benchmarks.files import dataset_files

TITLE = "Your own exam"
FILES = "a spreadsheet (XLSX or CSV) with a row for each step, a JSON file, or a zip of either with its figures"
FILE_DESCRIPTION = 'exam: a spreadsheet, or a JSON list of problems, each with "question" and "points"'


def read(path: Path, encoding: str | None = None) -> Dataset:
    """Read the file at `path`, or the JSON exams in a directory or archive, or else its spreadsheets."""
    with dataset_files(path, lambda file: is_json_exam(file) or is_table(file), FILE_DESCRIPTION) as (directory, files):
        if files != [path]:
            files = list(filter(is_json if any(map(is_json_exam, files)) else is_table, files))
        return ExamReader(directory, encoding).read(files)


def solver_prompt(problem: Problem) -> str:
    return build_prompt(problem, problem.subject)
