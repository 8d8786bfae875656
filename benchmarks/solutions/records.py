"""Parsing of single rows of solutions files and marks files, and allocation of sample numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from benchmarks.errors import InputError, quote_value
from benchmarks.exam import Options, Problem, SolutionKey
from benchmarks.marks import ZERO, parse_mark
from benchmarks.scoring import check_mark
from benchmarks.solutions.reasoning import select_graded_text
from benchmarks.solutions.tables import Columns
from benchmarks.text import SCALAR_TYPES, clean_name, digest, sanitize_text

SOLUTION_COLUMNS = Columns(("id", "response"), ("model", "sample", "reasoning", "error"))
MARK_COLUMNS = Columns(("id", "model", "sample", "item", "mark"), ("option", "comment"))
MAX_SOLUTION_LENGTH = 2_000_000
MAX_CELL_LENGTH = 32_767
"""The maximum number of characters in an Excel cell."""


class NewSolution(NamedTuple):
    """A validated solution that is not stored yet."""

    key: SolutionKey
    response: str
    reasoning: str
    options_shown: bool | None
    digest: str
    """The digest of `response`, without the reasoning."""


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def parse_sample(value: object) -> int:
    return _parse_sample_cached(value) if type(value) in (str, int) else _parse_sample(value)


def _parse_sample(value: object) -> int:
    try:
        number = parse_mark(value)
    except InputError:
        number = Decimal(0)
    if number < 1 or number % 1:
        raise InputError(f"the sample must be a whole number from 1, not {quote_value(value)}")
    return int(number)


def _clean_text(value: object, field_name: str) -> str:
    if value is None or type(value) not in SCALAR_TYPES:
        raise InputError(f"the {field_name} must be text, not {'null' if value is None else quote_value(value)}")
    text = str(value)
    if len(text) > MAX_SOLUTION_LENGTH:
        raise InputError(f"the {field_name} has more than {MAX_SOLUTION_LENGTH:,} characters")
    return sanitize_text(text)


def build_solution(
    key: SolutionKey, response: object, reasoning: object = "", options_shown: bool | None = None
) -> NewSolution:
    """Validate the texts, and separate the graded text from the reasoning that is folded away."""
    text = _clean_text(response, "response")
    # An empty cell of a data frame is NaN.
    reasoning_text = _clean_text(reasoning, "reasoning") if reasoning and reasoning == reasoning else ""
    text, folded = select_graded_text(text, reasoning_text)
    return NewSolution(key, text, folded, options_shown, digest(text))


def parse_mark_row(values: dict[str, Any]) -> tuple[SolutionKey, str]:
    """Return the solution key and the lowercase item id in `values`, a row of a marks file."""
    problem, model, sample = values["id"], values["model"], values["sample"]
    item = values["item"]
    if type(problem) is type(model) is type(item) is str and type(sample) in (str, int):
        return _parse_key_cached(problem, model, sample), _parse_item_cached(item)
    return _parse_key(problem, model, sample), _parse_item(item)


def parse_option(problem: Problem, value: object) -> Decimal:
    """Parse `value`, an option's number or letter. 0 or "none" means that the answer equals no option."""
    if not problem.options:
        raise InputError(f"{problem.id} has no options, but the row gives the option {quote_value(value)}")
    text = str(value).strip().upper()
    if text == "NONE":
        return ZERO
    return check_mark(problem, Options.id, ord(text) - ord("A") + 1 if len(text) == 1 and "A" <= text <= "Z" else value)


def _parse_key(problem: object, model: object, sample: object) -> SolutionKey:
    return SolutionKey(clean_name(problem, "id"), clean_name(model, "model"), parse_sample(sample))


def _parse_item(item: object) -> str:
    return clean_name(item, "item").lower()


_parse_sample_cached = lru_cache(256)(_parse_sample)
_parse_item_cached = lru_cache(256)(_parse_item)
_parse_key_cached = lru_cache(64)(_parse_key)  # A table repeats the key on each of a solution's rows.


class SampleNumberAllocator:
    """Allocates consecutive sample numbers for each model and problem, to rows that have none.

    A failed row reserves its number, which its retry then receives.
    """

    def __init__(self) -> None:
        self._row_counts: Counter[tuple[str, str]] = Counter()
        self._gaps: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._failures_without_model: Counter[str] = Counter()
        self._file_models: set[str] = set()
        self._retry_numbers: dict[tuple[str, str], list[int]] = {}

    def start_file(self, problems: Iterable[str | None]) -> None:
        """Treat the file as a retry if each of its rows, given as `problems`, matches an earlier file's failure."""
        self._retry_numbers = {}
        gap_counts: Counter[str | None] = Counter(problem for (_, problem), gaps in self._gaps.items() for _ in gaps)
        if not gap_counts:
            return
        for problem in problems:
            if not gap_counts[problem]:
                return
            gap_counts[problem] -= 1
        self._retry_numbers = {key: sorted(gaps) for key, gaps in self._gaps.items()}

    def allocate_number(self, model: str, problem: str) -> int:
        self._file_models.add(model)
        for _ in range(self._failures_without_model.pop(problem, 0)):
            self.reserve_number(model, problem)
        if retry_numbers := self._retry_numbers.get((model, problem)):
            self._gaps[model, problem].remove(retry_numbers[0])
            return retry_numbers.pop(0)
        self._row_counts[model, problem] += 1
        return self._row_counts[model, problem]

    def reserve_number(self, model: str | None, problem: str) -> None:
        """Count a failed row. Error rows often record no `model`, and then belong to the model of their file."""
        if model is None:
            self._failures_without_model[problem] += 1
        else:
            self._gaps[model, problem].append(self.allocate_number(model, problem))

    def finish_file(self) -> None:
        problems = list(self._failures_without_model.elements())
        self._failures_without_model.clear()
        if len(self._file_models) == 1:
            for problem in problems:
                self.reserve_number(next(iter(self._file_models)), problem)
        self._file_models.clear()
