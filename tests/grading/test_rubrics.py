"""Rubrics and totals, from the pre-fill to a verified export."""

import io
import json
import re
from decimal import Decimal

import openpyxl
import pytest
from django.core.management import call_command
from pypdf import PdfReader

from benchmarks.corrections import build_corrected_problem
from benchmarks.errors import InputError
from grading.actions.appeals import appeal_solution
from grading.actions.import_benchmark import import_benchmark
from grading.actions.import_marks import import_marks
from grading.actions.import_solutions import import_solutions
from grading.actions.problems import correct_problem
from grading.models.grading_state import load_grading_state
from grading.providers.config import ModelConfig
from grading.queries.problems import load_solution_problem
from grading.queries.quality import compute_quality
from tests.support.exports import export, parse_csv, verify
from tests.support.judge_server import build_completion, get_prompt
from tests.support.judging import get_suggestion, import_puzzles, prefill
from tests.support.rubrics import HOLISTIC_ENTRY, PROOF_ENTRY, write_exam_file
from tests.support.scenario import PARTLY, RIGHT, get_outcome

BARE_ANSWER = r"No proof. \boxed{4}"
ANSWER_ONLY = {"s1.1": 1, "s1.2": 0, "s1.3": 0, "s1.4": 0, "d1.1": 0, "c1.1": 0}
CAPPED = {"s1.1": 1, "s1.2": 2, "s1.3": 1, "s1.4": 4, "d1.1": 1, "c1.1": 1}


@pytest.fixture
def proof(scenario):
    entry = PROOF_ENTRY | {"solution": ["Tile the board.", "Use induction."]}
    import_benchmark("exam", write_exam_file(scenario.directory, entry, HOLISTIC_ENTRY), actor=None)
    return scenario.add_solutions(problem="proof_1", text=BARE_ANSWER)


@pytest.fixture
def judge(judge_server):
    return ModelConfig(judge_server.url, "judge-1", "", concurrency=1)


def build_responder(marks):
    verdict = {"reason": "Because.", "quotes": [], "answer": "4", "key_error": "", "sure": True}
    return lambda request: build_completion(json.dumps({item: verdict | {"mark": m} for item, m in marks.items()}))


def test_the_rules_do_not_settle_a_bare_right_answer(scenario, proof):
    prefill(scenario, None)
    suggestion = get_suggestion(proof)
    assert (suggestion.marks, suggestion.score, suggestion.group) == ({"a1": "7"}, None, "")
    with pytest.raises(InputError, match="incomplete"):
        scenario.grade(scenario.ann, {"a1": 7})
    scenario.grade(scenario.ann, {"a1": 7} | ANSWER_ONLY)
    scenario.grade(scenario.ben, ANSWER_ONLY)
    assert get_outcome(proof) == ("final", "1", "agreement")


def test_the_judge_gets_the_rubric_and_its_marks_are_scored_by_it(scenario, proof, judge_server, judge):
    judge_server.respond = build_responder({"a1": 7, "s2.1": 0, "s2.2": 0} | CAPPED)
    prefill(scenario, judge)
    (request,) = judge_server.requests
    for text in (
        "# Subject\nmathematics",
        "s1.4 (0 or 1 or 4): ",
        "d1.1 (0 to 2): Deduction.",
        "c1.1 (0 or 1): Cap at 3.",
        "In the group 'construction'",
        "Only the reasoning is scored",
        "# Reference solution\nTile the board.\n\n# Reference solution 2\nUse induction.",
    ):
        assert text in get_prompt(request)
    schema = request["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["s1.4"]["properties"]["mark"]["enum"] == [0, 1, 4]
    suggestion = get_suggestion(proof)
    assert suggestion.score == 3
    assert {"a1", "d1.1", "c1.1"}.isdisjoint(suggestion.unsure)


@pytest.mark.parametrize(("change", "message"), [({"s1.4": 2}, "allowed marks"), ({"total": 7}, "is computed")])
def test_a_judge_reply_outside_the_rubric_is_invalid(scenario, proof, judge_server, judge, change, message):
    judge_server.respond = build_responder({"a1": 7, "s2.1": 0, "s2.2": 0} | CAPPED | change)
    prefill(scenario, judge)
    assert message in get_suggestion(proof).error
    assert get_suggestion(proof).score is None


def test_the_documents_explain_deductions_caps_and_totals(scenario, proof):
    scenario.set_policy(double=0)
    scenario.import_marks(proof, {"a1": 7} | CAPPED, grader="Ann")
    scenario.import_marks(scenario.add_solutions(problem="proof_2"), {"total": 6}, grader="Ann")
    files = export(scenario, documents=True)
    assert verify(scenario, files)["final"]
    (sheet,) = (content for name, content in files.items() if name.endswith(".pdf"))
    text = " ".join(PdfReader(io.BytesIO(sheet)).pages[0].extract_text().split())
    for expected in (
        "9 of 14",
        "earn nothing",
        "(at most 3)",
        "applies",
        "\N{MINUS SIGN}1",
        "Total, with no breakdown",
    ):
        assert expected in text
    about = dict(openpyxl.load_workbook(io.BytesIO(files["workbook.xlsx"])).worksheets[0].values)
    assert "If c1.1 is 1, its scheme gives at most 3. Only the highest of s1.2, s1.3" in about["Scoring of proof_1"]


def test_a_total_counts_for_agreement_and_judges_and_round_trips(scenario):
    solution = scenario.add_solutions()
    scenario.import_marks(solution, {"total": "1.5"}, judge="published")
    assert get_suggestion(solution).score == Decimal("1.5")
    for grader in ("Ann", "Ben"):
        scenario.import_marks(solution, {"Total": "2.25"}, grader=grader)
    assert get_outcome(solution) == ("final", "2.25", "agreement")
    assert compute_quality(scenario.campaign).between_annotators.exact == 1
    call_command("judges", "--campaign", "study", "--json", stdout=(stdout := io.StringIO()))
    (comparison,) = json.loads(stdout.getvalue())["judges"]
    assert (comparison["name"], comparison["bias"]) == ("published", -0.25)
    files = export(scenario)
    verify(scenario, files)
    assert [(row["item"], row["mark"]) for row in parse_csv(files["marks.csv"])] == [("total", "2.25")]
    (path := scenario.directory / "exported.csv").write_bytes(files["marks.csv"])
    import_marks(scenario.campaign, path, actor=None, grader="Cat")
    assert [grade.marks for grade in load_grading_state(solution).grades] == [{"total": "2.25"}] * 3


@pytest.mark.parametrize("source", [{"grader": "Ann"}, {"judge": "heron"}])
def test_a_deduction_with_the_sign_of_a_score_sheet_is_rejected(scenario, proof, source):
    for mark in ("-1", "\N{MINUS SIGN}1", "\N{EN DASH}1", "'-1", "(1)", "1-"):
        message = "a positive number" if mark[0] not in "'(1" else "not a number"
        with pytest.raises(InputError, match=rf"marks.csv, row 6.*d1.1: .*{message}"):
            scenario.import_marks(proof, CAPPED | {"d1.1": mark}, **source)
    assert not (proof.grades.exists() or proof.suggestions.exists())


def test_a_total_that_contradicts_its_breakdown_is_rejected(scenario):
    solution = scenario.add_solutions()
    with pytest.raises(InputError, match=r"marks.csv, row 2.*the total is 2, but the marks of the other items give 3"):
        scenario.import_marks(solution, RIGHT | {"total": 2}, grader="Ann")


def test_a_total_of_a_right_or_wrong_problem_marks_its_answer(scenario):
    import_puzzles(scenario.directory)
    path = scenario.write_solutions_file({"id": "listed", "model": "m", "response": "It is 3."})
    import_solutions(scenario.campaign, [path], actor=None, options="shown")
    solution = scenario.campaign.solutions.get()
    with pytest.raises(InputError, match="right or wrong"):
        scenario.import_marks(solution, {"total": "0.5"}, grader="Ann")
    scenario.import_marks(solution, {"total": 1}, grader="Ann")
    assert load_grading_state(solution).grades[0].marks == {"a1": "1", "option": "2"}


def test_a_dispute_between_a_total_and_a_breakdown_shows_both_scores(scenario):
    solution = scenario.add_solutions()
    scenario.import_marks(solution, {"total": 2}, grader="Ann")
    scenario.import_marks(solution, PARTLY, grader="Ben")
    page = scenario.create_page_client(scenario.adjudicator).get(f"{scenario.url}/disputes/{solution.handle}/").text
    total_section = re.search(r'<section class="level" data-kind="total".*?</section>', page, re.S)[0]
    assert re.findall(r'data-mark="([\d.]+)">(\w+)', total_section) == [("2", "Ann"), ("1.75", "Ben")]
    scenario.submit_ruling(solution, {"total": 2})
    assert get_outcome(solution) == ("final", "2", "ruling")


def test_a_breakdown_in_a_ruling_replaces_an_agreed_total(scenario):
    solution = scenario.add_solutions()
    for grader in ("Ann", "Ben"):
        scenario.import_marks(solution, {"total": 2}, grader=grader)
    solution.refresh_from_db()
    appeal_solution(solution, "Low.", actor=scenario.lead, version_token=load_grading_state(solution).version_token)
    assert scenario.submit_ruling(solution, RIGHT).marks == RIGHT


def test_correcting_the_rule_sets_aside_only_the_grades_whose_score_changes(scenario):
    solution = scenario.add_solutions()
    scenario.import_marks(solution, RIGHT, grader="Ann")
    scenario.import_marks(solution, PARTLY, grader="Ben")
    new = build_corrected_problem(load_solution_problem(solution), scoring="steps")
    effect = correct_problem(solution.problem, new, "It is a proof.", actor=scenario.lead)
    assert [grade.grader for grade in effect.grades] == [scenario.ann]
    verify(scenario, export(scenario))


def test_the_api_corrects_a_cap_and_a_holistic_problem(scenario, proof):
    client = scenario.create_api_client(scenario.lead)
    scheme = [{"text": "All.", "allowed_marks": [1, 7]}, {"text": "No bound.", "cap": 2}]
    for problem_id, change, items in [
        ("proof_1", {"schemes": [scheme]}, "c1.1"),
        ("proof_2", {"holistic": {"allowed_marks": [0, 7]}}, "total"),
    ]:
        url = f"/api{scenario.url}/problems/{scenario.campaign.problems.get(key=problem_id).pk}/"
        data = change | {"reason": "A slip."}
        preview = client.post(f"{url}corrections/", data, "application/json").json()
        assert items in preview["items"]
        client.post(f"{url}corrections/", data | {"stamp": preview["stamp"]}, "application/json")
        problem = client.get(url).json()["problem"]
        if problem_id == "proof_1":
            assert [(item["id"], item["kind"], item["limit"]) for item in problem["schemes"][0]] == [
                ("s1.1", "step", None),
                ("c1.1", "cap", "2"),
            ]
    assert (problem["scoring"], problem["holistic"]["allowed_marks"]) == ("steps", ["0", "7"])


def test_the_real_proof_exam_gives_the_published_agreement(scenario, real_data):
    if not (directory := real_data / "proofs").is_dir():
        pytest.skip("the proof exam is absent")
    assert import_benchmark("exam", directory, actor=None).warnings == []
    import_solutions(scenario.campaign, [directory / "solutions.jsonl"], actor=None)
    scenario.set_policy(double=0)
    for grader, name in (("Ann", "grader1.csv"), ("Ben", "grader2.csv")):
        import_marks(scenario.campaign, directory / name, actor=None, grader=grader)
    quality = compute_quality(scenario.campaign)
    assert (round(quality.alpha, 3), round(quality.between_annotators.exact, 3)) == (0.971, 0.924)
    for solution in scenario.campaign.solutions.filter(state="disputed"):
        grade = load_grading_state(solution).grades[0]
        assert grade.item_comments
        scenario.submit_ruling(solution, grade.marks)
    assert verify(scenario, export(scenario, documents=True))["final"]
