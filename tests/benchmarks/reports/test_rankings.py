from dataclasses import replace
from decimal import Decimal

import pytest

from benchmarks.exam import Exam
from benchmarks.metrics.comparison import compare_models
from benchmarks.metrics.results import compute_results_from_rows
from benchmarks.reports.rankings import build_rankings


@pytest.fixture
def rank(sample_exam):
    def rank(scores_by_exam):
        """Rank the models in `scores_by_exam`, which has each model's scores out of 10 by exam id."""
        exams, rows = [], []
        for exam_id, scores_by_model in scores_by_exam.items():
            ids = [f"{exam_id}{index}" for index in range(len(next(iter(scores_by_model.values()))))]
            problems = tuple(replace(sample_exam.problems[0], id=name, full_mark=Decimal(10)) for name in ids)
            exams.append(Exam(exam_id, problems, None))
            for model, scores in scores_by_model.items():
                pairs = zip(ids, scores, strict=True)
                rows += [(name, model, 1, None if s is None else Decimal(s), None, None) for name, s in pairs]
        results = compute_results_from_rows("final", exams, rows)
        return results, next(build_rankings(results))

    return rank


def test_neighbours_are_separated_only_when_their_interval_excludes_zero(rank):
    scores = {"a": [10, 9, 10, 8, 10, 9], "b": [9, 10, 8, 9, 10, 9], "c": [2, 3, 1, 2, 4, 2], "d": [3, 2, 1, 2, 4, 2]}
    results, ranking = rank({"E": scores})
    assert [(row.model, row.text) for row in ranking.rows] == [
        ("a", "56.0"),
        ("b", "55.0"),
        ("c", "14.0"),
        ("d", "14.0"),
    ]
    assert [row.gap and row.gap.verdict for row in ranking.rows] == [
        "not separated",
        "separated",
        "not separated",
        None,
    ]
    assert (ranking.ranks, ranking.unseparated_from_first, ranking.separated_pair_count) == ([1, 2, 3, 3], ["b"], 1)
    # The differences have a standard deviation of 1.169, and t is 2.571.
    assert ranking.rows[0].gap.detail == "+1.0 (-6.4 to +8.4)"
    difference = next(d for d in compare_models("final", *results.ranked[:2]).differences if d.scope.by == "exam")
    assert difference.interval == pytest.approx((-6.36, 8.36), abs=0.01)


def test_several_exams_weigh_the_same_and_only_shared_ones_are_compared(rank):
    _, ranking = rank({"E": {"a": [10] * 8, "b": [5] * 8, "c": [1] * 8}, "F": {"a": [6, 6], "b": [5, 5]}})
    assert [row.text for row in ranking.rows] == ["80.0%", "50.0%", "10.0% (1 of 2 exams)"]
    assert ranking.rows[0].gap.detail.startswith("+30.0 (")
    assert ranking.rows[1].gap.detail.startswith("+40.0 (") and ranking.rows[1].gap.detail.endswith(
        "on 8 of 10 problems"
    )


def test_unfinished_and_small_exams_say_so(rank):
    _, ranking = rank({"E": {"a": [10, 10, 10], "b": [5, 5, 5], "c": [1, 1, None], "d": [None] * 3}})
    assert [row.gap for row in ranking.rows[:3]] == [
        ("not separated", "+15.0, on only 3 problems"),
        ("not separated", "+8.0, provisional: 2 of 3 problems"),
        ("not compared", "no problem is final for both"),
    ]
    assert ranking.rows[2].text == "2.0–12.0" and "may still change" in ranking.notes[0]
