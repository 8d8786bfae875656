from dataclasses import replace

import pytest

from benchmarks.metrics.comparison import compare_models
from benchmarks.metrics.results import compute_results_from_rows
from benchmarks.reports.comparisons import build_comparison_tables
from benchmarks.reports.formats import format_text_rows
from benchmarks.reports.formatting import NO_ANSWER_NOTE
from tests.support.scores import SPLIT, make_answer_rows, make_score_rows


def compare_rows(exams, rows):
    return compare_models("final", *compute_results_from_rows("final", exams, rows).models)


def index_rows(table):
    return {row[0]: row[1:] for row in format_text_rows(table)}


def test_models_that_sat_different_exams_show_how_many_problems_are_compared(sample_exam):
    other = replace(sample_exam, id="Other", problems=(replace(sample_exam.problems[3], id="x"),))
    rows = make_score_rows(sample_exam, "a", *[[1]] * 5) + make_score_rows(sample_exam, "b", *[[0]] * 5)
    table = build_comparison_tables(compare_rows([sample_exam, other], rows + make_score_rows(other, "a", [1])))[0]
    assert (index_rows(table)["MNS, all"][0], index_rows(table)["Sample 2027"][0]) == ("5 of 6", "5")
    assert "did not sit all the same problems" in " ".join(table.notes)
    assert "Provisional" not in " ".join(table.notes)


@pytest.mark.parametrize(
    ("count", "b_score", "expected"),
    [
        (25, 0, ["+25.00", "+18.14 to +25.00", "a"]),
        (25, 1, ["0.00", "-3.43 to +3.43", "not clear"]),
        (5, 0, ["+5.00", "-0.22 to +5.00", "not clear"]),  # The sign test gives p = 0.0625.
    ],
)
def test_equal_differences_get_an_exact_interval(sample_exam, count, b_score, expected):
    exam = replace(sample_exam, problems=tuple(replace(sample_exam.problems[3], id=f"p{n}") for n in range(count)))
    rows = make_score_rows(exam, "a", *[[1]] * count) + make_score_rows(exam, "b", *[[b_score]] * count)
    assert index_rows(build_comparison_tables(compare_rows([exam], rows))[0])["Sample 2027"][3:] == expected


def test_recorded_zeros_are_labelled():
    rows = make_answer_rows("a", "2-", "--", "22", "22", "22") + make_answer_rows("b", *["22"] * 5)
    comparison = compare_rows([SPLIT], rows)
    differences, problems = build_comparison_tables(comparison)
    assert index_rows(differences)["avg@k"][1:3] == ["0.700 (3 recorded zeros)", "1.000"]
    assert index_rows(problems)["p1"][2] == "0.50 (1 recorded zero)"
    assert NO_ANSWER_NOTE in set(differences.notes) & set(problems.notes)
    assert comparison.dump()["differences"][0]["no_answers"] == [3, 0]
