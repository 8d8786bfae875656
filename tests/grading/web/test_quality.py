import krippendorff
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from grading.actions.grades import submit_grade
from grading.actions.problems import reopen_solution
from tests.support.scenario import PARTLY, RIGHT, SAME_TOTAL

ZERO_MARKS = dict.fromkeys(PARTLY, "0")


def get_quality(scenario):
    return scenario.create_api_client(scenario.lead).get(f"/api{scenario.url}/quality/").json()


def add_graded_solution(scenario, model, suggestion, by_ann, by_ben):
    """Ann sees the suggestion, and Ben grades blind."""
    solution = scenario.add_solutions(model=model)
    scenario.import_marks(solution, suggestion, judge="j")
    for person, marks, blind in ((scenario.ann, by_ann, 0), (scenario.ben, by_ben, 1)):
        scenario.set_policy(blind=blind)
        scenario.grade(person, marks)
    return solution


def test_every_metric_matches_independently_computed_values(scenario):
    add_graded_solution(scenario, "a", RIGHT, RIGHT, RIGHT)
    add_graded_solution(scenario, "b", ZERO_MARKS, ZERO_MARKS, ZERO_MARKS)
    scenario.submit_ruling(add_graded_solution(scenario, "c", RIGHT, RIGHT, PARTLY), PARTLY)  # 1.75 of 3
    add_graded_solution(scenario, "d", PARTLY, PARTLY, SAME_TOTAL)
    report = get_quality(scenario)

    ann, ben = [1, 0, 1, 1.75 / 3], [1, 0, 1.75 / 3, 1.75 / 3]
    gap = 1.25 / 3
    assert report["alpha"] == pytest.approx(krippendorff.alpha([ann, ben], level_of_measurement="interval"))
    assert report["between_annotators"] == pytest.approx({"count": 4, "too_few": True, "exact": 0.75, "error": gap / 4})
    assert {rater["name"]: rater["comparison"] for rater in report["annotators"]} == {
        "Ann": pytest.approx({"count": 3, "too_few": True, "exact": 2 / 3, "error": gap / 3, "bias": gap / 3}),
        "Ben": {"count": 3, "too_few": True, "exact": 1, "error": 0, "bias": 0},
    }
    (judge,) = report["judges"]
    assert (judge["name"], judge["comparison"]["bias"]) == ("j", pytest.approx(gap / 4))
    assert (report["seen"]["exact"], report["blind"]["exact"], report["anchoring"]["difference"]) == (1, 0.75, 0.25)
    assert [(row["item"], row["differing"], row["pairs"]) for row in report["disputed_items"]] == [
        ("a2", 1, 4),
        ("s1.3", 1, 4),
        ("s1.4", 1, 4),
    ]
    page = scenario.create_page_client(scenario.lead).get(f"{scenario.url}/quality/").text
    assert "too few" in page
    assert "+25.0%" in page


def test_a_revision_does_not_hide_a_disagreement_and_a_reopening_drops_it(scenario):
    solution = add_graded_solution(scenario, "a", RIGHT, RIGHT, PARTLY)
    submit_grade(solution, RIGHT, actor=scenario.ben, revises=1)
    assert get_quality(scenario)["between_annotators"]["exact"] == 0
    reopen_solution(solution, "Wrong sheet.", actor=scenario.lead)
    assert get_quality(scenario)["between_annotators"]["count"] == 0
    assert (
        "No solution has two grades yet"
        in scenario.create_page_client(scenario.lead).get(f"{scenario.url}/quality/").text
    )


def test_the_page_makes_as_many_queries_for_many_grades_as_for_few(scenario):
    def count_queries():
        with CaptureQueriesContext(connection) as captured:
            client.get(f"{scenario.url}/quality/")
        return len(captured)

    client = scenario.create_page_client(scenario.lead)
    add_graded_solution(scenario, "a", RIGHT, RIGHT, RIGHT)
    baseline_count = count_queries()
    for model in "bcd":
        add_graded_solution(scenario, model, RIGHT, PARTLY, SAME_TOTAL)
    assert count_queries() == baseline_count


def test_a_later_judge_does_not_change_anchoring(scenario):
    solution = add_graded_solution(scenario, "a", RIGHT, RIGHT, RIGHT)
    before = get_quality(scenario)
    scenario.import_marks(solution, ZERO_MARKS, judge="second")
    after = get_quality(scenario)
    assert after["anchoring"]["difference"] == 0
    for metric in ("seen", "blind", "anchoring"):
        assert after[metric] == before[metric]


def test_each_judge_is_rated_on_its_own_latest_suggestion(scenario):
    solution = add_graded_solution(scenario, "a", RIGHT, RIGHT, RIGHT)
    scenario.import_marks(solution, PARTLY, judge="second")
    scenario.import_marks(solution, ZERO_MARKS, judge="second")
    assert {judge["name"]: judge["comparison"]["bias"] for judge in get_quality(scenario)["judges"]} == {
        "j": 0,
        "second": -1,
    }


def test_an_annotators_row_counts_open_disputes(scenario):
    def list_rows():
        return [
            (row["name"], row["comparison"]["count"], row["open_disputes"])
            for row in get_quality(scenario)["annotators"]
        ]

    solution = scenario.create_dispute()
    assert list_rows() == [("Ann", 0, 1), ("Ben", 0, 1)]
    assert "Open disputes" in scenario.create_page_client(scenario.lead).get(f"{scenario.url}/quality/").text
    scenario.submit_ruling(solution, PARTLY)
    assert list_rows() == [("Ann", 1, 0), ("Ben", 1, 0)]
