"""Searches solutions in id order, a window at a time, so that a request can stop and a later one can resume.

A full-text index would not give the same matches, since a query is a substring that may span markup.
"""

import math
import re
import time
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import Func, Q, QuerySet, TextField

from grading.models import Campaign, Grade, Solution, SolutionText
from grading.models.marks import HAS_COMMENT
from grading.models.users import fold_name
from grading.queries.text_search import build_search_condition

HANDLE_PREFIX_PATTERN = re.compile("[0-9a-fA-F]{8,}")
"""Handles are hexadecimal. A shorter query would match random handles by chance."""
MIN_WINDOW_SIZE, MAX_WINDOW_SIZE = 1000, 256_000
MAX_LISTED_WINDOW_SIZE = 30_000
"""Listed ids are query parameters, whose number is limited."""
MAX_LISTED_TEXTS = 100
"""After this many matching texts, the rest of a window is searched with a join."""
WINDOW_SECONDS = 0.1
"""Each window is sized to take this long, at the speed of the previous one."""
MAX_WINDOW_GROWTH = 8


class JoinedJsonValues(Func):
    """The string values of a JSON object as one text, without the keys or JSON's escapes."""

    template = "(SELECT group_concat(value, char(10)) FROM json_each(%(expressions)s))"
    output_field = TextField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        template = "(SELECT string_agg(value, chr(10)) FROM jsonb_each_text(%(expressions)s))"
        return self.as_sql(compiler, connection, template=template)


def find_problem_ids(campaign: Campaign, query: str) -> list[int]:
    """Return the id of the problem whose key is `query`, or else of each problem whose key contains it in any case."""
    ids_by_key = dict(campaign.problems.values_list("key", "id"))
    if query in ids_by_key:
        return [ids_by_key[query]]
    return [pk for key, pk in ids_by_key.items() if fold_name(query) in fold_name(key)]


class SolutionMatcher:
    """Finds `query` in a solution's problem id, handle or text, or in a grade's comments."""

    def __init__(self, campaign: Campaign, query: str) -> None:
        self._id_condition = Q(problem__in=find_problem_ids(campaign, query))
        if HANDLE_PREFIX_PATTERN.fullmatch(query):
            self._id_condition |= Q(handle__istartswith=query)
        self._text_condition = build_search_condition("text__body", query)
        self._texts = SolutionText.objects.filter(build_search_condition("body", query))
        commented = Grade.objects.filter(HAS_COMMENT).alias(item_text=JoinedJsonValues("item_comments"))
        self._comments = commented.filter(
            build_search_condition("comment", query) | build_search_condition("item_text", query)
        )

    def _scan_texts(self, solutions: QuerySet[Solution]) -> Q:
        """Return the text condition for one campaign's `solutions`, as the ids of the texts that match.

        Within a campaign, text ids ascend with solution ids, so the first and last solution bound the scan. Where no
        text matches, the condition is empty and the database need not read the solutions.
        """
        text_ids = solutions.exclude(text=None).order_by("id").values_list("text", flat=True)
        texts = self._texts.filter(pk__range=(text_ids[:1], text_ids.reverse()[:1]))
        match_ids = list(texts.order_by("id").values_list("id", flat=True)[:MAX_LISTED_TEXTS])
        if len(match_ids) < MAX_LISTED_TEXTS:
            return Q(text__in=match_ids)
        return Q(text__in=match_ids) | Q(text__gt=match_ids[-1]) & self._text_condition

    def filter_matches(
        self, solutions: QuerySet[Solution], ids: Sequence[int] | None = None, *, is_dense: bool = False
    ) -> QuerySet[Solution]:
        """Return the matching `solutions`, among those that have one of the ascending `ids` if they are given.

        `is_dense` means that `solutions` are most of the table, so that reading every text is faster than a join.
        """
        comments = self._comments
        if ids is not None:
            id_range = ids[0], ids[-1]
            solutions = solutions.filter(pk__range=id_range) if isinstance(ids, range) else solutions.filter(pk__in=ids)
            comments = comments.filter(solution__gte=ids[0], solution__lte=ids[-1])
        text_condition = self._scan_texts(solutions) if is_dense else self._text_condition
        return solutions.filter(self._id_condition | text_condition | Q(pk__in=comments.values("solution")))


class ScanResult(NamedTuple):
    match_ids: list[int]
    last_id: int
    """The id after which a later scan resumes."""
    share_done: float
    """The share of the candidates that precede that point."""

    @property
    def is_complete(self) -> bool:
        return self.share_done == 1


def scan_solutions(
    matcher: SolutionMatcher,
    solutions: QuerySet[Solution],
    candidate_ids: Sequence[int],
    *,
    max_matches: int,
    after: int = 0,
    until: int | None = None,
    timeout: float = math.inf,
    is_dense: bool = False,
) -> ScanResult:
    """Search the `solutions` whose ids are among the ascending `candidate_ids`, above `after` and at most `until`.

    Stop at `max_matches` matches, or after the window in which `timeout` seconds have passed. `is_dense` is passed
    to `filter_matches`.
    """
    index = bisect_right(candidate_ids, after)
    end_index = len(candidate_ids) if until is None else bisect_right(candidate_ids, until)
    match_ids: list[int] = []
    window_size, deadline = MIN_WINDOW_SIZE, time.monotonic() + timeout
    while index < end_index and len(match_ids) < max_matches:
        start_time, window = time.monotonic(), candidate_ids[index : min(index + window_size, end_index)]
        matches = matcher.filter_matches(solutions, window, is_dense=is_dense)
        match_ids += matches.order_by("id").values_list("id", flat=True)[: max_matches - len(match_ids)]
        after = window[-1] if len(match_ids) < max_matches else match_ids[-1]
        index = bisect_right(candidate_ids, after)
        if (now := time.monotonic()) >= deadline:
            break
        growth = WINDOW_SECONDS / max(now - start_time, WINDOW_SECONDS / MAX_WINDOW_GROWTH)
        max_size = MAX_WINDOW_SIZE if isinstance(window, range) else MAX_LISTED_WINDOW_SIZE
        window_size = min(max(int(growth * window_size), MIN_WINDOW_SIZE), max_size)
    return ScanResult(match_ids, after, index / len(candidate_ids) if candidate_ids else 1)
