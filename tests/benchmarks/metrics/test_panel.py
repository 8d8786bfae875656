import pytest

from benchmarks.marks import dump_marks, load_marks
from benchmarks.metrics.panel import compute_panel_marks
from tests.support.rubrics import PROOF_ENTRY, build_problem

STEPS = {"s1.1": "1", "s1.2": "0.5", "s1.3": "0", "s1.4": "0"}
RIGHT = {"a1": "1.5", "a2": "1.5"}
WRONG = {"a1": "1.5", "a2": "0"} | STEPS


@pytest.mark.parametrize(
    ("judge_marks", "expected", "conflicts"),
    [
        ([WRONG, WRONG], WRONG, []),
        ([RIGHT | STEPS, WRONG], RIGHT | STEPS, ["a2"]),
        ([WRONG, RIGHT | STEPS], WRONG, ["a2"]),
        ([WRONG | {"s1.1": "0"}, WRONG | {"s1.2": "0"}, WRONG | {"s1.3": "0.5"}], WRONG, ["s1.1", "s1.2", "s1.3"]),
        ([WRONG, RIGHT, RIGHT], RIGHT, ["a2"]),
        ([RIGHT, RIGHT | STEPS], RIGHT, []),
        ([{"total": "3"}, RIGHT], {"total": "3"}, []),
        ([{"total": "1"}, RIGHT, {"total": "2"}], {"total": "2"}, ["total"]),
        ([RIGHT, {"total": "2"}], RIGHT, ["a1", "a2"]),
    ],
)
def test_median_and_conflicts(sample_exam, judge_marks, expected, conflicts):
    median = compute_panel_marks(sample_exam.problems[1], [load_marks(marks) for marks in judge_marks])
    assert (dump_marks(median.marks), median.conflicts) == (expected, conflicts)


@pytest.mark.parametrize(
    ("other_marks", "conflicts"),
    [
        ({"a1": "0", "s2.1": "5", "s2.2": "0"}, []),
        ({"a1": "0", "s2.1": "5", "s2.2": "1"}, ["s2.2"]),
        ({"total": "1"}, ["s2.1", "s2.2"]),
        ({"a1": "0", "s2.1": "5", "s2.2": "0", "s1.2": "2", "s1.4": "4", "d1.1": "0", "c1.1": "0"}, ["s2.1", "s2.2"]),
    ],
)
def test_an_unscored_answer_is_never_a_conflict(other_marks, conflicts):
    marks = load_marks({"a1": "7", "s2.1": "5", "s2.2": "0"})
    median = compute_panel_marks(build_problem(PROOF_ENTRY), [marks, load_marks(other_marks)])
    assert (median.marks, median.conflicts) == (marks, conflicts)
