"""Compares grades that were made from excerpts with blind grades. Only first grades count, as in `quality`."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Count

from benchmarks.metrics.aggregation import to_units
from benchmarks.metrics.agreement import AgreementStats
from grading.models import Campaign, Grade
from grading.queries.quality import sum_gaps
from grading.queries.summaries import AttemptSelection, CountEntry, define_count_section, load_totals

AIDED_KINDS = (Grade.Kind.CONFIRMED, Grade.Kind.CHANGED)


class ReadingQuality(NamedTuple):
    """The grades whose authors saw a suggestion, and either excerpts or the whole solution."""

    from_excerpts: bool
    grade_count: int
    changed_share: float | None
    """The fraction of them that changed a suggested mark."""
    against_blind: AgreementStats
    """Their scores against another grader's blind score of the same solution."""


def _iter_excerpt_counts(selection: AttemptSelection) -> Iterator[CountEntry]:
    grades, attempt = selection.grades.filter(first=True, set_aside=False), ("solution__model", "solution__problem")
    aided = grades.filter(kind__in=AIDED_KINDS).values_list(*attempt, "from_excerpts", "kind")
    for model, problem_id, from_excerpts, kind, count in aided.annotate(Count("id")):
        yield model, problem_id, ("kind", from_excerpts, kind), count
    pairs = grades.filter(
        kind=Grade.Kind.BLIND,
        solution__grades__kind__in=AIDED_KINDS,
        solution__grades__first=True,
        solution__grades__set_aside=False,
    )
    rows = pairs.values_list(*attempt, "solution__grades__from_excerpts", "solution__grades__score", "score")
    for model, problem_id, from_excerpts, score, blind_score in rows:
        full = to_units(selection.layout.problems[problem_id].full_mark)
        yield model, problem_id, ("gap", from_excerpts, full, to_units(score - blind_score)), 1


EXCERPT_COUNTS = define_count_section("excerpt counts", _iter_excerpt_counts)


def compare_excerpt_grades(campaign: Campaign) -> list[ReadingQuality]:
    """Return the quality of the grades made from excerpts, and then of the aided grades made from whole solutions."""
    counts = load_totals(campaign, EXCERPT_COUNTS)
    stats = sum_gaps((*key, count) for (name, *key), count in sorted(counts.items()) if name == "gap")

    def build_row(from_excerpts: bool) -> ReadingQuality:
        grade_count = sum(counts["kind", from_excerpts, kind] for kind in AIDED_KINDS)
        changed_share = counts["kind", from_excerpts, Grade.Kind.CHANGED] / grade_count if grade_count else None
        return ReadingQuality(from_excerpts, grade_count, changed_share, stats[from_excerpts])

    return [build_row(True), build_row(False)]
