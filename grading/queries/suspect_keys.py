"""The problems of a campaign whose key or scheme may be wrong, from their current suggestions."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from django.db.models import Count, F, QuerySet, Sum, Window
from django.db.models.functions import RowNumber

from benchmarks.exam import Problem
from benchmarks.marks import load_marks
from grading.models import Campaign, CampaignProblem, Solution
from grading.models.exams import load_problems
from grading.queries.judges import RULES_JUDGE
from grading.queries.key_signals import SuggestedSolution, SuspectItem, find_suspect_items
from grading.queries.solution_counts import count_solutions_by_model
from grading.queries.summaries import AttemptSelection, CountEntry, define_count_section, load_totals

MAX_EXAMINED_SOLUTIONS = 32
"""For each problem. Lower sample numbers come first, so that as many models as possible are included."""


class SuspectProblem(NamedTuple):
    campaign_problem: CampaignProblem
    problem: Problem
    items: list[SuspectItem]
    solution_count: int
    """The number of the problem's solutions that have a suggestion."""

    @property
    def examined_count(self) -> int:
        return min(self.solution_count, MAX_EXAMINED_SOLUTIONS)

    @property
    def affected_points(self) -> Decimal:
        """The most that the suspect items can add to one solution's score."""
        return self.problem.rubric.compute_points_at_stake({suspect.item.id for suspect in self.items})


class _Fingerprint(NamedTuple):
    """It changes whenever a problem's version, any of its current suggestions, or the name of their model does."""

    version: str
    suggestion_count: int
    checksum: int


def _iter_suggestion_totals(selection: AttemptSelection) -> Iterator[CountEntry]:
    groups = selection.solutions.values_list("model", "problem_id").annotate(Count("suggestion"), Sum("suggestion_id"))
    for model, problem_id, count, id_sum in groups:
        if count:
            yield model, problem_id, (problem_id, "count"), count
            yield model, problem_id, (problem_id, "checksum"), int(id_sum) * (1 + zlib.crc32(model.encode()))


SUGGESTION_TOTALS = define_count_section("suggestion totals", _iter_suggestion_totals)


@lru_cache(4)
def _get_cache(campaign_seed: str) -> dict[int, tuple[_Fingerprint, list[SuspectItem]]]:
    """Return the mutable cache, by problem id, of the campaign with the unique `campaign_seed`."""
    return {}


def _load_examined_solutions(solutions: QuerySet[Solution]) -> dict[int, list[SuggestedSolution]]:
    """Return the first MAX_EXAMINED_SOLUTIONS of `solutions` for each problem, by problem id."""
    ranked = solutions.annotate(rank=Window(RowNumber(), partition_by=F("problem_id"), order_by=("sample", "place")))
    examined = Solution.objects.filter(pk__in=ranked.filter(rank__lte=MAX_EXAMINED_SOLUTIONS).values("pk"))
    columns = (f"suggestion__{name}" for name in ("judge", "error", "marks", "unsure", "checks", "key_errors"))
    by_problem = defaultdict(list)
    for problem_id, handle, model, judge, error, marks, *fields in examined.order_by("pk").values_list(
        "problem_id", "handle", "model", *columns
    ):
        is_judged = judge != RULES_JUDGE and not error
        by_problem[problem_id].append(SuggestedSolution(handle, model, is_judged, load_marks(marks), *fields))
    return by_problem


def _sample_solutions(
    campaign: Campaign, rows: list[CampaignProblem], fingerprints: Mapping[int, _Fingerprint]
) -> dict[int, list[SuggestedSolution]]:
    """Return the solutions to examine for each of `rows`, by problem id.

    They come from the MAX_EXAMINED_SOLUTIONS models that have the most suggestions on the exam, unless those have
    too few for the problem.
    """
    if not rows:
        return {}
    counts_by_exam: dict[int, Counter[str]] = defaultdict(Counter)
    for model, counts in count_solutions_by_model(campaign).items():
        for group, count in counts.items():
            counts_by_exam[group.exam_id][model] += count * (group.suggestion_status not in ("unseen", "no_answer"))
    solutions = Solution.objects.exclude(suggestion=None)
    examined: dict[int, list[SuggestedSolution]] = {}
    for exam_id in {row.exam_id for row in rows}:
        # Ties are broken by a hash, since models with similar names tend to make the same mistakes.
        ranked = sorted(counts_by_exam[exam_id].items(), key=lambda entry: (-entry[1], zlib.crc32(entry[0].encode())))
        models = [model for model, _ in ranked[:MAX_EXAMINED_SOLUTIONS]]
        problem_ids = [row.pk for row in rows if row.exam_id == exam_id]
        examined |= _load_examined_solutions(solutions.filter(problem__in=problem_ids, model__in=models))
    incomplete_ids = [
        row.pk
        for row in rows
        if len(examined.get(row.pk, ())) < min(fingerprints[row.pk].suggestion_count, MAX_EXAMINED_SOLUTIONS)
    ]
    return examined | _load_examined_solutions(solutions.filter(problem__in=incomplete_ids))


def list_suspect_problems(campaign: Campaign) -> list[SuspectProblem]:
    """Return the problems of `campaign` that have a suspect item.

    Those with a reported key error come first, and then those with the most points at stake.
    """
    totals = load_totals(campaign, SUGGESTION_TOTALS)
    rows = [row for row in campaign.problems.select_related("exam").order_by("id") if totals[row.pk, "count"]]
    fingerprints = {
        row.pk: _Fingerprint(row.version_id, totals[row.pk, "count"], totals[row.pk, "checksum"]) for row in rows
    }
    cache = _get_cache(campaign.seed)
    stale_ids = {pk for pk, fingerprint in fingerprints.items() if pk not in cache or cache[pk][0] != fingerprint}
    examined = _sample_solutions(campaign, [row for row in rows if row.pk in stale_ids], fingerprints)
    suspects = []
    for row, problem in zip(rows, load_problems(row.version_id for row in rows), strict=True):
        if row.pk in stale_ids:
            cache[row.pk] = fingerprints[row.pk], find_suspect_items(problem, examined.get(row.pk, []))
        if items := cache[row.pk][1]:
            suspects.append(SuspectProblem(row, problem, items, fingerprints[row.pk].suggestion_count))
    return sorted(
        suspects, key=lambda suspect: (not any(item.key_errors for item in suspect.items), -suspect.affected_points)
    )
