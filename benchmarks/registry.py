"""The benchmarks, by the name that commands, pages and the API use. Each is a `NAME/benchmark.py` in this package."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from benchmarks.errors import ErrorContext, InputError, format_list, quote_value
from benchmarks.exam import Dataset, Exam, Options, Problem
from benchmarks.text import check_encoding

OWN_EXAM = "exam"
# The modules are not imported here, so only a command that uses a benchmark loads its libraries.
_PACKAGES_BY_NAME = {
    OWN_EXAM if module.parent.name == "exam_files" else module.parent.name: module.parent.name  # exam.py has its name.
    for module in Path(__file__).parent.glob("*/benchmark.py")
}
BENCHMARK_NAMES = sorted(_PACKAGES_BY_NAME)
ITEM_ID = re.compile(r"\w[\w.()-]{0,63}")
"""Needs no escaping in a CSV cell, a form field's name or a CSS attribute selector."""


class Benchmark(Protocol):
    """The interface of a `NAME/benchmark.py` module."""

    TITLE: str
    FILES: str
    """A short description of the files that a lead uploads."""

    def read(self, path: Path) -> Dataset: ...

    def solver_prompt(self, problem: Problem) -> str: ...


def load_benchmark(name: str) -> Benchmark:
    """Import and return the module of the benchmark `name`."""
    if name not in BENCHMARK_NAMES:
        raise InputError(
            f"There is no benchmark named {quote_value(name)}. The benchmarks are: {', '.join(BENCHMARK_NAMES)}."
        )
    return cast(Benchmark, import_module(f"benchmarks.{_PACKAGES_BY_NAME[name]}.benchmark"))


@cache
def _load_exam_positions() -> dict[str, int]:
    exam_ids = (exam_id for name in BENCHMARK_NAMES for exam_id in getattr(load_benchmark(name), "EXAM_ORDER", ()))
    return {exam_id: index for index, exam_id in enumerate(exam_ids)}


def get_exam_position(exam_id: str) -> tuple[int, str]:
    """Return the key that sorts exams for display: by each benchmark's optional `EXAM_ORDER`, then the rest by id."""
    positions = _load_exam_positions()
    return positions.get(exam_id, len(positions)), exam_id


def get_imported_cutoffs_source(exam: Exam) -> str:
    """Return the source of the imported cutoffs of `exam`: a benchmark's optional `CUTOFFS`, or else its file."""
    for benchmark in map(load_benchmark, BENCHMARK_NAMES):
        if exam.cutoffs and getattr(benchmark, "CUTOFFS", {}).get(exam.id) == exam.cutoffs:
            return str(getattr(benchmark, "CUTOFFS_SOURCE", benchmark.TITLE))
    return "The imported exam file"


def _check_unique_ids(id_type: str, ids: list[str], path: Path) -> None:
    if duplicates := [name for name, count in Counter(ids).items() if count > 1]:
        raise InputError(f"{path.name}: the {id_type} id {format_list(duplicates)} appears more than once")


def check_item_ids(problem: Problem) -> None:
    """Raise InputError unless each item id of `problem` is valid, and unique when case is ignored."""
    if problem.options and not problem.answers:
        raise InputError("a problem with options needs an answer part")
    seen_ids = set()
    for item_id in [
        *(part.id for part in problem.answers),
        *(step.id for scheme in problem.schemes for step in scheme),
    ]:
        if not isinstance(item_id, str) or not ITEM_ID.fullmatch(item_id):
            raise InputError(
                f"the item id {quote_value(item_id)} must be 1 to 64 letters, digits or characters of _.()-, "
                "and start with a letter or a digit"
            )
        if item_id.lower() == Options.id:
            raise InputError(f"the item id {quote_value(item_id)} is reserved for the option that a solution chose")
        if item_id.lower() in seen_ids:
            raise InputError(f"the item id {quote_value(item_id)} appears more than once, ignoring case")
        seen_ids.add(item_id.lower())


def read_dataset(name: str, path: Path, encoding: str | None = None) -> Dataset:
    """Read the dataset at `path` with the benchmark `name`, and validate its exam, problem and item ids.

    Only OWN_EXAM accepts `encoding`, which applies to its text files without a BOM.
    """
    check_encoding(encoding)
    if encoding and name != OWN_EXAM:
        raise InputError(f"An encoding applies only to the benchmark {OWN_EXAM}, not to {name}.")
    read: Callable[..., Dataset] = load_benchmark(name).read
    dataset = read(path, encoding) if encoding else read(path)
    _check_unique_ids("exam", [exam.id for exam in dataset.exams], path)
    _check_unique_ids("problem", [problem.id for exam in dataset.exams for problem in exam.problems], path)
    for problem in (problem for exam in dataset.exams for problem in exam.problems):
        with ErrorContext(f"{path.name}: {problem.id}"):
            check_item_ids(problem)
    exams = [replace(e, problems=tuple(replace(p, benchmark=name) for p in e.problems)) for e in dataset.exams]
    return replace(dataset, exams=exams)


def get_prompt_version(name: str) -> int:
    """Return the benchmark's optional `PROMPT_VERSION`, which rises when its `solver_prompt` changes."""
    return int(getattr(load_benchmark(name), "PROMPT_VERSION", 1))


def build_solver_prompt(problem: Problem) -> str:
    """Return the benchmark's prompt for `problem`, with a `[figureN]` marker for each figure that the model sees."""
    return append_figure_markers(load_benchmark(problem.benchmark).solver_prompt(problem), problem)


def append_figure_markers(prompt: str, problem: Problem) -> str:
    """Return `prompt` followed by the markers that it lacks for the figures in the statement of `problem`."""
    markers = [f"[figure{figure.number}]" for figure in problem.figures if not figure.in_solution]
    return "\n\n".join([prompt, *(marker for marker in markers if marker not in prompt)])
