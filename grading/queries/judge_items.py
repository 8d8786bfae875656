"""Compares one judge's marks with people's on one exam, item by item, from sums that are stored for each attempt."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import batched, chain
from typing import Any, NamedTuple

import orjson
from django.db.models import TextField
from django.db.models.functions import Cast

from benchmarks.items import TOTAL_ID
from benchmarks.marks import load_marks
from benchmarks.metrics.aggregation import to_units
from benchmarks.metrics.agreement import AgreementStats
from benchmarks.metrics.raters import compare_score, dump_stats
from grading.models import Campaign, Ruling
from grading.queries.judge_summaries import (
    Reference,
    SolutionRow,
    load_grade_values,
    load_judge_values,
    load_solution_rows,
)
from grading.queries.problems import get_campaign_exam
from grading.queries.summaries import AttemptSelection, CampaignLayout, Section, load_exam_parts

type Sums = Sequence[float]
"""The fields of an AgreementStats for each item of a problem in turn."""
SUMS_PER_ITEM = 4
MARKS_JSON = Cast("marks", TextField())
"""Most sets of marks recur, so each distinct text is parsed once."""


class ItemRow(NamedTuple):
    problem_pk: int
    problem: str
    item: str
    stats: AgreementStats
    """As fractions of the item's points."""

    def dump(self) -> dict[str, Any]:
        return {"problem": self.problem, "item": self.item, **dump_stats(self.stats)}


def _load_reference_marks(
    selection: AttemptSelection, solutions: list[SolutionRow]
) -> dict[Reference, Mapping[int, list[str]]]:
    """Return the JSON of the marks that each Reference selects, by solution id."""
    grades = load_grade_values(selection, MARKS_JSON)
    rulings = Ruling.objects.filter(solution__in=selection.solutions.filter(settled_by="ruling"), set_aside=False)
    ruled = dict(rulings.order_by("id").values_list("solution", MARKS_JSON))
    # Grades that agree have no conflicting mark, so each item has one value among them.
    final = {
        row.id: [ruled[row.id]] if row.id in ruled else list(grades.current[row.id].values())
        for row in solutions
        if row.final_score is not None
    }
    return {Reference.UNAIDED: grades.unaided, Reference.AIDED: grades.aided, Reference.FINAL: final}


def _list_item_points(layout: CampaignLayout, problem_id: int) -> dict[str, int]:
    """Return the points in units, by item id, of each item of the problem that has any, and of its total."""
    problem = layout.problems[problem_id]
    points = {key: item.points for key, item in problem.items.items()} | {TOTAL_ID: problem.full_mark}
    return {key: to_units(value) for key, value in points.items() if value}


@lru_cache(2**14)
def _compare_mark(mark: int | None, people_marks: tuple[int | None, ...], points: int) -> Sums:
    """Return the sums for one solution's item. None stands for no mark."""
    expected = tuple(other for other in people_marks if other is not None)
    stats = compare_score(mark, expected, points) if mark is not None and expected else AgreementStats()
    return stats.count, stats.equal, stats.difference, stats.distance


def _add_sums(rows: Sequence[Sums]) -> Iterator[float]:
    return map(math.fsum, zip(*rows, strict=True))


def _load_parts(selection: AttemptSelection) -> dict[tuple[str, int], Any]:
    """Return the part of each attempt of `selection`, which has one exam.

    `items` has the problem id and item id of each of the exam's items, and each Reference has each judge's sums in
    that order. These are JSON texts, so that a reader decodes only those that it needs.
    """
    if not selection.solutions.filter(graders__gt=0).exists():
        return {}
    layout, solutions = selection.layout, load_solution_rows(selection)
    points = {pk: _list_item_points(layout, pk) for pk in sorted(selection.problem_ids)}
    references = _load_reference_marks(selection, solutions)
    suggestions = load_judge_values(selection, solutions, MARKS_JSON)

    @cache
    def parse_marks(problem_id: int, text: str) -> list[int | None]:
        marks = load_marks(orjson.loads(text))
        return [to_units(marks[item]) if item in marks else None for item in points[problem_id]]

    @cache
    def compare_marks(problem_id: int, judge_json: str, *people_json: str) -> Sums:
        people_marks = zip(*[parse_marks(problem_id, text) for text in people_json], strict=True)
        columns = parse_marks(problem_id, judge_json), people_marks, points[problem_id].values()
        return list(chain.from_iterable(map(_compare_mark, *columns, strict=True)))

    sums: dict[tuple[str, str, str], dict[int, list[Sums]]] = defaultdict(lambda: defaultdict(list))
    for reference, marks_by_solution in references.items():
        for row in solutions:
            for judge, text in suggestions[row.id].items() if marks_by_solution.get(row.id) else ():
                row_sums = compare_marks(row.problem_id, text, *marks_by_solution[row.id])
                sums[row.model, reference.value, judge][row.problem_id].append(row_sums)
    items_json = orjson.dumps([(pk, item) for pk, items in points.items() for item in items]).decode()
    exam_id, parts = layout.exam_ids[selection.problem_ids[0]], dict[tuple[str, int], Any]()
    for (model, key, judge), rows in sums.items():
        by_problem = (_add_sums(rows[pk]) if pk in rows else [0] * SUMS_PER_ITEM * len(points[pk]) for pk in points)
        values = [int(value) if value.is_integer() else value for value in chain.from_iterable(by_problem)]
        part = parts.setdefault((model, exam_id), {"items": items_json})
        part.setdefault(key, {})[judge] = orjson.dumps(values).decode()
    return parts


def define_item_section(exam_id: int) -> Section:
    """Return the section of the item sums for one exam. A model has no merged value."""
    return Section(f"judge items {exam_id}", _load_parts, lambda *_: None, exam_id=exam_id)


def compare_items(campaign: Campaign, judge: str, exam: str, reference: str) -> list[ItemRow]:
    """Return a row for each item of `exam` that `judge` and a person both marked, most disagreements first."""
    exam_id = get_campaign_exam(campaign, exam).pk
    sums_by_items = defaultdict(list)  # The attempts' items differ only if a problem is corrected meanwhile.
    for part in load_exam_parts(campaign, define_item_section(exam_id), {exam_id}).values():
        if text := part.get(reference, {}).get(judge):
            sums_by_items[part["items"]].append(orjson.loads(text))
    stats: dict[tuple[int, str], AgreementStats] = defaultdict(AgreementStats)
    for items_json, sums in sums_by_items.items():
        item_sums = batched(_add_sums(sums), SUMS_PER_ITEM, strict=True)
        for (pk, item), (count, *fields) in zip(orjson.loads(items_json), item_sums, strict=True):
            if count:
                stats[pk, item] += AgreementStats(round(count), *fields)
    keys = dict(campaign.problems.filter(exam=exam_id).values_list("id", "key"))
    rows = [ItemRow(pk, keys[pk], item, item_stats) for (pk, item), item_stats in stats.items()]
    return sorted(rows, key=lambda row: (row.stats.equal - row.stats.count, row.problem_pk, row.item))
