"""The comparison of judges with people's marks, and the naming of judges in results."""

import json
import random
from collections import defaultdict
from dataclasses import astuple

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmarks.metrics.aggregation import to_units
from benchmarks.metrics.agreement import AgreementStats
from benchmarks.metrics.raters import compare_score
from grading.actions.import_benchmark import import_benchmark
from grading.actions.import_marks import import_marks
from grading.actions.import_solutions import import_solutions
from grading.actions.judges import choose_judges
from grading.actions.summaries import refresh_summaries
from grading.exports.verify import format_verification
from grading.queries.judge_comparison import JudgeComparison
from grading.queries.judge_items import compare_items
from grading.queries.problems import load_solution_problem
from grading.queries.summary_sections import check_summaries
from grading.tasks.job_runner import run_jobs
from tests.support.exports import export, parse_csv, verify
from tests.support.judging import get_suggestion
from tests.support.scenario import CIRCUIT, PARTLY, RIGHT, SAME_TOTAL

JSON = "application/json"


def run_command(capsys, name, *flags):
    call_command(name, "--campaign", "study", *flags)
    return capsys.readouterr().out


def test_real_judges_have_their_published_figures(scenario, real_data, capsys):
    directory = real_data / "judge-calibration"
    import_benchmark("hipho", directory / "IPhO25_parts.json", actor=None)
    import_solutions(scenario.campaign, [directory / "solutions.jsonl"], actor=None)
    import_marks(scenario.campaign, directory / "expert.csv", actor=None, grader="Expert")
    import_marks(scenario.campaign, directory / "gemini_3_1_pro_preview.csv", actor=None, judge="pro")
    results = run_command(capsys, "results", "--basis", "suggested", "--json")
    import_marks(scenario.campaign, directory / "gemini_3_5_flash.csv", actor=None, judge="flash", trial=True)
    assert run_command(capsys, "results", "--basis", "suggested", "--json") == results

    report = json.loads(run_command(capsys, "judges", "--json"))
    figures = {
        judge["name"]: (judge["count"], judge["exact_share"], round(judge["mean_absolute_error"], 4))
        for judge in report["judges"]
    }
    assert figures == {"pro": (200, 0.695, 0.0915), "flash": (200, 0.665, 0.0972)}
    assert [len(report["judges"][0][key]) for key in ("by_exam", "by_model", "by_item")] == [1, 5, 40]
    assert report["judges"][0]["medals_compared"] == 5
    (pair,) = report["pairs"]
    equal, apart = pair["where_equal"], pair["where_different"]["b"]
    assert (pair["b"], pair["closer"], equal["count"], apart["count"]) == ("pro", None, 157, 43)
    assert (round(1 - equal["exact_share"], 2), round(1 - apart["exact_share"], 2)) == (0.21, 0.65)

    assert run_command(capsys, "judges", "--use", "pro", "flash").count("panel of pro + flash") == 1
    assert sum(bool(solution.suggestion.unsure) for solution in scenario.campaign.solutions.all()) == 43


def test_marks_made_with_a_suggestion_are_kept_apart(scenario):
    solution = scenario.add_solutions()
    scenario.import_marks(solution, RIGHT, judge="j")
    scenario.grade(scenario.ann, RIGHT)
    scenario.import_marks(solution, RIGHT, grader="Ben")
    scenario.import_marks(solution, PARTLY, grader="Ben")
    scenario.submit_ruling(solution, PARTLY | {"s1.1": "0"})
    refresh_summaries()
    check_summaries(scenario.campaign)
    (judge,) = JudgeComparison(scenario.campaign).dump()["judges"]
    biases = {entry["marks"]: entry["bias"] for entry in judge["by_marks"]}
    assert biases == pytest.approx({"unaided": 1.25 / 3, "aided": 0, "final": 1.5 / 3})
    assert judge["bias"] == biases["unaided"]
    for reference, expected in ("aided", [("a1", 1), ("a2", 1)]), ("final", [("a2", 0), ("a1", 1)]):
        rows = compare_items(scenario.campaign, "j", "Sample_2027", reference)
        assert [(row.item, row.stats.exact) for row in rows] == expected


def test_total_is_compared_on_the_score_and_people_with_each_other(scenario):
    solution = scenario.add_solutions()
    scenario.import_marks(solution, {"total": "1.75"}, judge="j", trial=True)
    scenario.import_marks(solution, PARTLY, grader="Ann")
    scenario.import_marks(solution, SAME_TOTAL, grader="Ben")
    report = JudgeComparison(scenario.campaign).dump()
    assert (report["judges"][0]["count"], report["judges"][0]["exact_share"]) == (1, 1)
    assert report["people"] == {"count": 1, "exact_share": 1, "mean_absolute_error": 0}
    assert compare_items(scenario.campaign, "j", "Sample_2027", "unaided") == []


def test_report_lists_wrong_medals_and_links_disagreements(scenario, sample_exam):
    for problem in sample_exam.problems:
        scenario.add_solutions(2, problem.id)
        for solution in scenario.campaign.solutions.filter(problem__key=problem.id):
            scenario.import_marks(solution, {"total": str(problem.full_mark)}, judge="<generous>&", trial=True)
            scenario.import_marks(solution, {"total": "0"}, grader="Ann")
    (judge,) = scenario.create_api_client(scenario.lead).get(f"/api{scenario.url}/judges/").json()["judges"]
    assert [(row["medal"], row["people_medal"]) for row in judge["wrong_medals"]] == [("gold", "none")]
    lead = scenario.create_page_client(scenario.lead)
    assert "judge=%3Cgenerous%3E%26" in lead.get(f"{scenario.url}/judges/").text
    page = lead.get(f"{scenario.url}/judges/report/", {"judge": "<generous>&"}).text
    assert (f"/solutions/{solution.handle}/" in page, "<generous>" in page, "1 of 1 wrong" in page) == (
        True,
        False,
        True,
    )


def test_api_chooses_a_panel_that_results_and_exports_name(scenario, capsys):
    solution, other = scenario.add_solutions(), scenario.add_solutions(model="other")
    for target, judge in (solution, "a"), (solution, "b"), (other, "a"), (other, "unused"):
        scenario.import_marks(target, PARTLY, judge=judge, trial=True)
    scenario.import_marks(solution, RIGHT, grader="Ann")
    lead, url = scenario.create_api_client(scenario.lead), f"/api{scenario.url}/judges/"
    assert lead.patch(url, {"chosen": ["a", "c"]}, JSON).status_code == 400
    assert lead.patch(url, {"chosen": ["b", "a"]}, JSON).json() == {"chosen": ["b", "a"], "applied": False}
    run_jobs()
    report = lead.get(url).json()
    assert (report["applied"], report["panels"][0]["count"]) == (True, 1)
    assert lead.get(f"{url}items/?judge=a&exam=Sample_2027").json()[0]["problem"] == CIRCUIT
    assert get_suggestion(solution).judge == "panel of b + a"

    sentence = "Suggestions by a (1 solution), panel of b + a (1 solution)."
    assert sentence in " ".join(run_command(capsys, "results", "--basis", "suggested").split())
    assert sentence in scenario.create_page_client(scenario.lead).get(f"{scenario.url}/results/?basis=suggested").text
    files = export(scenario)
    assert [list(row.values()) for row in parse_csv(files["judges.csv"])] == [["a", "1"], ["panel of b + a", "1"]]
    assert sentence in format_verification(verify(scenario, files))

    choose_judges(scenario.campaign, ["a"], actor=None)
    assert lead.get(url).json()["panels"] == []


def test_ties_default_to_the_judge_that_prefills(scenario):
    solution, lead = scenario.add_solutions(), scenario.create_page_client(scenario.lead)
    for name in ("alpha", "omega"):
        scenario.import_marks(solution, PARTLY, judge=name)
    assert 'selected value="omega"' in lead.get(f"{scenario.url}/judges/").text
    choose_judges(scenario.campaign, ["alpha", "omega"], actor=None)
    assert 'selected value="alpha"' in lead.get(f"{scenario.url}/judges/").text


def test_stored_item_sums_equal_the_comparison_of_each_solution(scenario):
    rng, expected = random.Random(0), defaultdict(AgreementStats)
    for model in ("heron", "ibis", "stork"):
        problem = load_solution_problem(scenario.add_solutions(3, model=model))
    solutions = list(scenario.campaign.solutions.order_by("pk"))
    marks_by_rater = {
        rater: [{key: item.points * rng.randrange(2) for key, item in problem.items.items()} for _ in solutions[:count]]
        for rater, count in {"j": 8, "other": 9, "Ann": 9, "Ben": 5, "Cat": 2}.items()
    }
    for rater, marks in marks_by_rater.items():
        source = {"judge": rater, "trial": True} if rater.islower() else {"grader": rater}
        path = scenario.write_marks_file(*zip(solutions, marks, strict=False))
        import_marks(scenario.campaign, path, actor=None, **source)
    for index, judge_marks in enumerate(marks_by_rater["j"]):
        grades = [marks[index] for rater, marks in marks_by_rater.items() if rater.istitle() and marks[index:]]
        for key, item in problem.items.items():
            references = tuple(to_units(grade[key]) for grade in grades)
            expected[key] += compare_score(to_units(judge_marks[key]), references, to_units(item.points))
    for _ in ("stale", "stored"):
        rows = compare_items(scenario.campaign, "j", "Sample_2027", "unaided")
        assert {row.item: astuple(row.stats) for row in rows} == {
            key: pytest.approx(astuple(stats)) for key, stats in expected.items()
        }
        refresh_summaries()
    check_summaries(scenario.campaign)
    with CaptureQueriesContext(connection) as captured:
        compare_items(scenario.campaign, "j", "Sample_2027", "final")
    assert not [query for query in captured if "grading_solution" in query["sql"]]
