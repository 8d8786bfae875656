"""Replays the part of a log that some solutions depend on, for score sheets of one model or exam.

The replay rules are those of the whole log. Only the hash chain's check is weaker: each line that is read must have
the digest that the next line names, but the lines in between are not read.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import batched
from typing import Any

import orjson
from django.db.models import Q, QuerySet

from benchmarks.errors import ErrorContext, InputError
from benchmarks.progress import ProgressTracker
from benchmarks.text import digest, to_canonical_json
from grading.audit.events import EventKind
from grading.audit.hash_chain import HashChain
from grading.audit.model_history import Rename, list_event_kinds, load_renames
from grading.audit.replay import ReplayedCampaign
from grading.audit.solution_records import StoredRecord
from grading.audit.solution_store import SolutionStore
from grading.db.bulk import BATCH_SIZE
from grading.models import Campaign, Solution
from grading.models.events import format_solution_tag
from grading.models.exams import load_problem, load_problems

MAX_SEARCHED_NAMES = 5
"""With more model names, parsing every list of added solutions is faster than searching the lists."""


class _PartialStore(SolutionStore):
    """A store that ignores the records of every solution but `keys`."""

    def __init__(self, keys: Collection[tuple[str, str, int]]) -> None:
        super().__init__()
        self._keys = keys

    def add_record(self, solution: Sequence[Any], record: StoredRecord) -> None:
        if tuple(solution) in self._keys:
            super().add_record(solution, record)

    def rename_model(self, old: str, new: str, event_number: int) -> None:
        with suppress(InputError):  # The model may have none of these solutions.
            super().rename_model(old, new, event_number)


class _PartialChain(HashChain):
    """A chain whose lines were checked by `_read_checked_lines`."""

    def read_events(self, lines: Iterable[str]) -> Iterator[dict[str, Any]]:
        return map(orjson.loads, lines)


def _find_related_names(renames: Sequence[Rename], model: str) -> set[str]:
    """Return `model` and every name that a sequence of `renames` connects to it."""
    names = {model}
    while linked := {name for _, *pair in renames if names.intersection(pair) for name in pair} - names:
        names |= linked
    return names


def _find_event_numbers(campaign: Campaign, keys: Collection[tuple[str, str, int]]) -> list[int]:
    """Return the numbers of the events of the solutions `keys`, of those about no one solution, and of the last."""
    events, numbers = campaign.events.all(), {campaign.log_length}
    names = {model for _, model, _ in keys}
    for tags in batched((format_solution_tag(*key) for key in keys), BATCH_SIZE):
        numbers.update(events.filter(solution__in=tags).values_list("number", flat=True))
    for kind in list_event_kinds(campaign):
        of_kind = events.filter(kind=kind)
        if kind == EventKind.SOLUTIONS_ADDED and len(names) <= MAX_SEARCHED_NAMES:
            of_kind = of_kind.filter(Q(*[Q(line__contains=to_canonical_json(name)) for name in names], _connector=Q.OR))
        elif of_kind.order_by("number").values_list("solution", flat=True).first() is not None:
            continue  # Every event of this kind names one solution.
        numbers.update(of_kind.values_list("number", flat=True))
    return sorted(numbers)


def _read_checked_lines(campaign: Campaign, numbers: Iterable[int]) -> Iterator[str]:
    """Yield the lines of the events `numbers`. Raise InputError for one whose digest is not what the log records."""
    for batch in batched(numbers, BATCH_SIZE // 5):
        rows = campaign.events.filter(number__in={*batch, *(number + 1 for number in batch)})
        lines = dict(rows.values_list("number", "line"))
        for number in batch:
            is_last = number == campaign.log_length
            expected = campaign.log_head if is_last else orjson.loads(lines.get(number + 1, "{}")).get("previous")
            if number not in lines or digest(lines[number]) != expected:
                raise InputError(f"event {number}: the chain is broken; this event or the next one was changed")
            yield lines[number]


def replay_solutions(
    campaign: Campaign, solutions: QuerySet[Solution], progress: ProgressTracker, until: float
) -> ReplayedCampaign:
    """Replay `solutions` and the campaign's settings, advancing `progress` to `until`. Call it in a snapshot.

    The result may also hold some solutions of models that once had one of their names.
    """
    rows, renames = list(solutions.values_list("problem__key", "model", "sample")), load_renames(campaign)
    names = {model: _find_related_names(renames, model) for model in {model for _, model, _ in rows}}
    keys = {(problem, name, sample) for problem, model, sample in rows for name in names[model]}
    numbers = _find_event_numbers(campaign, keys)
    load_problems(campaign.problems.values_list("version", flat=True))  # Fills the cache in one query.
    lines = progress.track_stage(_read_checked_lines(campaign, numbers), len(numbers), until)
    with ErrorContext("The audit log is damaged"):
        return ReplayedCampaign(
            lines, load_problem, _PartialChain(campaign.log_length, campaign.log_head), _PartialStore(keys)
        )
