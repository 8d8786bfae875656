import json

import pytest

from benchmarks.metrics.comparison import compute_paired_interval
from benchmarks.metrics.raters import RatedSolution, RaterSummary, dump_stats

SOLUTIONS = [
    RatedSolution(1, 10, (10,), {"a": 10, "b": 10}),
    RatedSolution(2, 10, (4,), {"a": 6, "b": 6}),
    RatedSolution(3, 20, (10, 20), {"a": 10, "b": 0}),
    RatedSolution(4, 10, (5, 5), {"a": 5, "b": 9}),
    RatedSolution(5, 10, (0,), {"a": 1, "b": 0}),
    RatedSolution(6, 10, (0,), {"b": 10}),
]


def test_each_solution_has_the_same_weight():
    summary = RaterSummary.compute(SOLUTIONS)
    expected = {"count": 5, "exact_share": 0.5, "mean_absolute_error": 0.11, "bias": 0.01}
    assert dump_stats(summary.get_stats("a")) == pytest.approx(expected)
    between = summary.between_references
    assert (between.count, between.exact, between.error) == (2, 0.5, 0.25)
    assert [entry.solution_id for entry in summary.list_disagreements("b")] == [6, 3, 4, 2]
    assert summary.get_stats("absent").exact is None


def test_pair_covers_only_shared_solutions():
    (pair,) = RaterSummary.compute(SOLUTIONS).pairs
    assert (pair.solution_count, pair.same.count, pair.same.exact) == (5, 2, 0.5)
    assert pair.difference == pytest.approx(-0.16)
    assert pair.interval == pytest.approx(compute_paired_interval([0, 0, -0.5, -0.4, 0.1]))
    assert pair.closer is None


@pytest.mark.parametrize("solutions", [SOLUTIONS[2:4], [SOLUTIONS[3]] * 9], ids=["too few", "no variance"])
def test_pair_has_no_interval_without_a_variance_estimate(solutions):
    assert RaterSummary.compute(solutions).pairs[0].interval is None


def test_merging_stored_summaries_equals_one_summary():
    stored = [json.dumps(vars(RaterSummary.compute(part))) for part in (SOLUTIONS[:2], SOLUTIONS[2:], [])]
    merged, whole = (
        RaterSummary.merge([RaterSummary(**json.loads(text)) for text in stored]),
        RaterSummary.compute(SOLUTIONS),
    )
    assert dump_stats(merged.get_stats("b")) == pytest.approx(dump_stats(whole.get_stats("b")))
    assert merged.pairs[0].interval == pytest.approx(whole.pairs[0].interval)
    assert merged.between_references == whole.between_references
    assert [entry.solution_id for entry in merged.list_disagreements("b")] == [6, 3, 4, 2]
