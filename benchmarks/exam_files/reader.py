"""Reads exam files, with their figures, from a directory or a zip archive."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks import figures
from benchmarks.entries import text_in
from benchmarks.errors import ErrorCollector, ErrorContext, InputError, format_list, quote_value
from benchmarks.exam import Cutoffs, Dataset, Exam, Problem
from benchmarks.exam_files.problems import PROBLEM_KEYS, read_problem
from benchmarks.exam_files.tables import TABLE_COLUMNS, TABLE_SUFFIXES, LocatedEntry, read_table_entries
from benchmarks.files import FileEntry, convert_read_errors, has_json_keys, read_bytes, resolve_entry
from benchmarks.metrics.medals import parse_cutoffs
from benchmarks.rubric import ScoringRule
from benchmarks.rubric_parser import list_ignored_marking_keys, parse_scoring_rule
from benchmarks.text import clean_name, digest, parse_json, select_encoding

MAX_EXAM_BYTES = 50 * 2**20
INHERITED_KEYS = ("scoring", "subject")
"""The keys of the first entry that apply to each problem without its own."""
HEADER_KEYS = ("information", "cutoffs", *INHERITED_KEYS)


def is_json(file: FileEntry) -> bool:
    return file.name.lower().endswith(".json")


def is_json_exam(file: FileEntry) -> bool:
    return is_json(file) and has_json_keys(file, "question", "points")


def is_table(file: FileEntry) -> bool:
    """Return whether `file` is named as a spreadsheet, and not as the lock file that Excel keeps beside one."""
    return file.name.lower().endswith(TABLE_SUFFIXES) and not file.name.startswith("~$")


class ExamReader:
    """Reads the exam files of one `directory`. A subclass can fix the scoring rule, and supply cutoffs."""

    def __init__(self, directory: FileEntry, encoding: str | None = None) -> None:
        self.directory = directory
        self.encoding = encoding
        """The encoding of a text file that has no BOM. The default is UTF-8."""
        self.errors = ErrorCollector()
        self.warnings: list[str] = []
        self.digests: dict[str, str | None] = {}
        self.images: dict[str, bytes] = {}

    def select_rule(self, stated_rule: ScoringRule | None) -> ScoringRule | None:
        """Return the rule of a problem for which its file gives `stated_rule`."""
        return stated_rule

    def get_default_cutoffs(self, exam: Exam) -> Cutoffs | None:
        """Return the cutoffs of an `exam` whose file has none."""
        return None

    def read(self, files: list[FileEntry]) -> Dataset:
        """Read one exam from each of `files`, or raise one InputError that lists the errors."""
        exams = []
        for file in files:
            entries = self.read_table(file) if is_table(file) else self.read_json(file)
            if entries and (exam := self.parse_exam(file.name, entries)):
                exams.append(exam)
        self.errors.raise_any()
        if missing := [name for name, image_digest in self.digests.items() if image_digest is None]:
            self.warnings.append(
                f"{len(missing)} figure files are not beside the exam, and will show as missing: "
                f"{format_list(missing)}. Import the exam again with its figures before you add solutions."
            )
        return Dataset(exams, self.images, self.warnings)

    def read_json(self, file: FileEntry) -> list[LocatedEntry]:
        with self.errors.capture(file.name), convert_read_errors():
            content = read_bytes(file, MAX_EXAM_BYTES)
            entries = parse_json(content.decode(select_encoding(content, self.encoding)))
            if not isinstance(entries, list) or not entries or not all(isinstance(entry, dict) for entry in entries):
                raise InputError("not an exam in HiPhO's shape, which is a JSON list of problems")
            return [(f"{file.name}, entry {number}", entry) for number, entry in enumerate(entries, 1)]
        return []

    def read_table(self, file: FileEntry) -> list[LocatedEntry]:
        with ErrorContext(file.name):
            content = read_bytes(file, MAX_EXAM_BYTES)
        entries, ignored_columns = read_table_entries(Path(file.name).name, content, self.encoding)
        self.warn_of_ignored(file.name, "columns", ignored_columns, TABLE_COLUMNS)
        return entries

    def warn_of_ignored(self, file_name: str, noun: str, names: set[str], known_names: tuple[str, ...] = ()) -> None:
        if names:
            known = f" The {noun} that are read are {', '.join(known_names)}." if known_names else ""
            self.warnings.append(
                f"{file_name}: ignored {noun}: {format_list([*map(quote_value, sorted(names))], 50)}.{known}"
            )

    def parse_exam(self, file_name: str, located_entries: list[LocatedEntry]) -> Exam | None:
        first_location, first_entry = located_entries[0]
        has_header = "question" not in first_entry and "id" not in first_entry
        header = first_entry if has_header else {}
        inherited = {key: header[key] for key in INHERITED_KEYS if key in header}
        ignored_keys = header.keys() - {*HEADER_KEYS, "source"}
        data_sheet = ""
        with self.errors.capture(first_location):
            data_sheet = text_in(header, "information")
        entries = [entry for _, entry in located_entries]
        self.load_images(entries)
        problems: list[Problem] = []
        for location, own_entry in located_entries[has_header:]:
            with self.errors.capture(f"{location} ({own_entry.get('id', 'no id')})"):
                entry = own_entry | {key: value for key, value in inherited.items() if not text_in(own_entry, key)}
                rule = self.select_rule(parse_scoring_rule(entry.get("scoring")))
                problems.append(
                    read_problem(entry, "" if data_sheet == "None." else data_sheet, self.digests.get, rule)
                )
                ignored_keys.update(entry.keys() - PROBLEM_KEYS, list_ignored_marking_keys(entry))
        self.warn_of_ignored(file_name, "keys", ignored_keys)
        with self.errors.capture(file_name):
            if len(entries) == has_header:
                raise InputError("the exam has no problems")
            sources = sorted({clean_name(entry["source"], "source") for entry in entries if entry.get("source")})
            if len(sources) > 1:
                raise InputError(f'a file holds one exam, but "source" names {format_list(sources)}')
            exam_id = sources[0] if sources else clean_name(Path(file_name).stem, "file's name")
            exam = Exam(exam_id, tuple(problems), None)
            if header.get("cutoffs") is None:
                return replace(exam, cutoffs=self.get_default_cutoffs(exam))
            with ErrorContext('"cutoffs"'):
                return replace(exam, cutoffs=parse_cutoffs(header["cutoffs"]))
        return None

    def load_images(self, entries: list[dict[str, Any]]) -> None:
        name_lists = [entry["image_question"] for entry in entries if isinstance(entry.get("image_question"), list)]
        names = {name.strip() for names in name_lists for name in names if isinstance(name, str)}
        with ThreadPoolExecutor(4) as pool:
            futures = {name: pool.submit(self.load_image, name) for name in sorted(names - self.digests.keys())}
        for name, future in futures.items():
            with self.errors.capture(name):
                self.digests[name] = None
                if image := future.result():
                    self.digests[name] = key = digest(image)
                    self.images[key] = image

    def load_image(self, name: str) -> bytes | None:
        with convert_read_errors():
            file = resolve_entry(self.directory, clean_name(name, "figure's path"))
            return figures.prepare_image(read_bytes(file, figures.MAX_BYTES)) if file.is_file() else None
