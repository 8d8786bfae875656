"""Agreement of graders with each other, with the final marks and with the judge, from stored counts.

Only first grades count, because a revision may be influenced by another person's grade.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import (
    BigIntegerField,
    Case,
    Count,
    F,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)
from django.db.models.functions import Cast

from benchmarks.metrics import agreement
from benchmarks.metrics.aggregation import to_units
from benchmarks.metrics.agreement import AgreementStats, Anchoring, GraderPair
from benchmarks.scoring import State, find_conflicts
from grading.models import Campaign, Grade, Person, Suggestion
from grading.queries.summaries import (
    AttemptSelection,
    CampaignLayout,
    CountEntry,
    CountKey,
    define_count_section,
    load_totals,
)

MAX_DISPUTED_ITEMS = 15
AIDED_GRADE_KINDS = (Grade.Kind.CONFIRMED, Grade.Kind.CHANGED, Grade.Kind.GROUP)


class NamedAgreement(NamedTuple):
    name: str
    comparison: AgreementStats


class AnnotatorAgreement(NamedTuple):
    name: str
    comparison: AgreementStats
    open_disputes: int
    """The number of their grades in a dispute. `comparison` leaves those out until a ruling."""


class DisputedItem(NamedTuple):
    problem_pk: int
    problem: str
    item: str
    differing: int
    pairs: int
    """The number of pairs of grades of this problem."""


@dataclass(frozen=True)
class Quality:
    alpha: float | None
    between_annotators: AgreementStats
    annotators: list[AnnotatorAgreement]
    """Each annotator against the final marks of solutions that have more than one grader."""
    seen: AgreementStats
    blind: AgreementStats
    """Blind grades against the suggestion that was hidden when each was submitted."""
    disputed_items: list[DisputedItem]

    @property
    def anchoring(self) -> Anchoring | None:
        return agreement.estimate_anchoring(self.seen, self.blind)


def _read_units(column: str) -> Cast:
    """Return the exact decimal `column` as integer millionths."""
    return Cast(column, BigIntegerField())


def _count_gaps(
    layout: CampaignLayout, comparison: str, grades: QuerySet[Grade], score: str, reference: str, name: F | Value
) -> Iterator[CountEntry]:
    """Count `grades` by the gap between their `score` and `reference` columns, under (`comparison`, `name`)."""
    gaps = grades.annotate(name=name, gap=_read_units(score) - _read_units(reference)).filter(gap__isnull=False)
    rows = gaps.values_list("solution__model", "solution__problem", "name", "gap").annotate(Count("id"))
    for model, problem, group, gap, count in rows:
        yield model, problem, (comparison, group, to_units(layout.problems[problem].full_mark), gap), count


def _annotate_hidden_score(grades: QuerySet[Grade]) -> QuerySet[Grade]:
    """Adds `hidden_score`: the score of the suggestion that was current when the grade was submitted, or null."""
    since = Case(
        When(selected__lte=OuterRef("created"), then="selected"),
        When(trial=False, created__lte=OuterRef("created"), then="created"),
    )
    suggestions = Suggestion.objects.filter(solution=OuterRef("solution"), version=OuterRef("version"))
    previous = suggestions.alias(since=since).filter(since__isnull=False).order_by("-since", "-id")
    return grades.annotate(hidden_score=Subquery(previous.values("score")[:1]))


def _join_grade_pairs(grades: QuerySet[Grade], *conditions: Q) -> QuerySet[Grade]:
    """Return a row for each pair of grades of one solution. The second grade is at `solution__grades`."""
    return grades.filter(
        *conditions, solution__grades__id__gt=F("id"), solution__grades__first=True, solution__grades__set_aside=False
    )


def _count_pairs(layout: CampaignLayout, grades: QuerySet[Grade]) -> Iterator[CountEntry]:
    """Count the pairs of `grades` by their scores, by their problem, and by each item whose marks differ."""
    scores = _read_units("score"), _read_units("solution__grades__score")
    pairs = _join_grade_pairs(grades).values_list("solution__model", "solution__problem", "solution__graders", *scores)
    for model, problem, graders, left, right, count in pairs.annotate(Count("id")):
        yield model, problem, ("scores", graders, to_units(layout.problems[problem].full_mark), left, right), count
        yield model, problem, ("pairs", problem), count
    unequal = _join_grade_pairs(
        grades, Q(solution__grades__marks__gt=F("marks")) | Q(solution__grades__marks__lt=F("marks"))
    )
    for model, problem, *marks in unequal.values_list(
        "solution__model", "solution__problem", "marks", "solution__grades__marks"
    ):
        yield from ((model, problem, ("item", problem, item), 1) for item in find_conflicts(marks))


def _iter_quality_counts(selection: AttemptSelection) -> Iterator[CountEntry]:
    layout, grades = selection.layout, selection.grades.filter(first=True, set_aside=False)
    shared = grades.filter(solution__graders__gt=1)
    blind, aided = grades.filter(kind=Grade.Kind.BLIND), grades.filter(kind__in=AIDED_GRADE_KINDS)
    yield from _count_pairs(layout, shared)
    yield from _count_gaps(layout, "annotator", shared, "score", "solution__score", F("grader"))
    disputed = grades.filter(solution__state=State.DISPUTED).values_list(
        "solution__model", "solution__problem", "grader"
    )
    for model, problem, grader, count in disputed.annotate(Count("id")):
        yield model, problem, ("disputes", grader), count
    yield from _count_gaps(layout, "seen", aided, "suggestion__score", "score", Value(""))
    if blind.exists():
        yield from _count_gaps(layout, "blind", _annotate_hidden_score(blind), "hidden_score", "score", Value(""))


QUALITY_COUNTS = define_count_section("quality counts", _iter_quality_counts)


def sum_gaps(entries: Iterable[CountKey]) -> dict[Any, AgreementStats]:
    """Return the agreement for each name in `entries`, which are (name, full mark, gap, count)."""
    stats_by_name: dict[Any, AgreementStats] = defaultdict(AgreementStats)
    for name, full, gap, count in entries:
        stats_by_name[name] += AgreementStats(count, count * (not gap), count * gap / full, count * abs(gap) / full)
    return stats_by_name


def _rank_disputed_items(campaign: Campaign, entries: Mapping[str, list[CountKey]]) -> list[DisputedItem]:
    ranked = heapq.nsmallest(MAX_DISPUTED_ITEMS, ((-count, pk, item) for pk, item, count in entries["item"]))
    keys = dict(campaign.problems.values_list("id", "key"))
    pair_counts = dict[int, int](entries["pairs"])
    return [DisputedItem(pk, keys[pk], item, -count, pair_counts[pk]) for count, pk, item in ranked]


def compute_quality(campaign: Campaign) -> Quality:
    entries: dict[str, list[CountKey]] = defaultdict(list)
    for (kind, *key), count in sorted(load_totals(campaign, QUALITY_COUNTS).items()):
        entries[kind].append((*key, count))
    pairs = [
        GraderPair(left / full, right / full, graders, count) for graders, full, left, right, count in entries["scores"]
    ]
    annotators = sum_gaps(entries["annotator"])
    dispute_counts = dict[int, int](entries["disputes"])
    names = dict(Person.objects.filter(pk__in=[*annotators, *dispute_counts]).values_list("id", "name"))
    return Quality(
        alpha=agreement.compute_krippendorff_alpha(pairs),
        between_annotators=agreement.compute_agreement(pairs),
        annotators=sorted(
            AnnotatorAgreement(name, annotators[pk], dispute_counts.get(pk, 0)) for pk, name in names.items()
        ),
        seen=sum_gaps(entries["seen"])[""],
        blind=sum_gaps(entries["blind"])[""],
        disputed_items=_rank_disputed_items(campaign, entries),
    )
