"""Flags, marking notes, corrections, reopening and closing."""

import re
from datetime import timedelta

import pytest

from benchmarks.corrections import build_corrected_problem
from benchmarks.errors import InputError
from grading.actions import members, problems
from grading.actions.campaigns import set_closed
from grading.actions.grades import submit_grade
from grading.exceptions import Closed, Stale
from grading.models import Grade
from grading.queries.problems import load_solution_problem
from grading.queries.progress import compute_progress
from tests.support.scenario import CHOICE, PARTLY, RIGHT, get_outcome


def build_schemes(solution, *points):
    (scheme,) = load_solution_problem(solution).schemes
    return [[{"text": step.text, "points": mark} for step, mark in zip(scheme, points, strict=True)]]


def apply_correction(scenario, solution, **changes):
    new = build_corrected_problem(load_solution_problem(solution), **changes)
    return problems.correct_problem(solution.problem, new, "A misprint.", actor=scenario.lead)


def add_graded_solution(scenario, model, *marks):
    solution = scenario.add_solutions(model=model)
    for person, grade_marks in zip((scenario.ann, scenario.ben), marks, strict=False):
        scenario.grade(person, grade_marks)
    return solution


def test_corrected_scheme_sets_aside_only_dependent_grades(scenario):
    right, partly = add_graded_solution(scenario, "a", RIGHT, RIGHT), add_graded_solution(scenario, "b", PARTLY, PARTLY)
    mixed = add_graded_solution(scenario, "c", RIGHT, PARTLY)
    scenario.submit_ruling(mixed, RIGHT)
    impact = apply_correction(scenario, right, schemes=build_schemes(right, "0.5", 1, "0.75", "0.75"))
    assert (impact.items, len(impact.grades), len(impact.rulings), impact.kept) == (["s1.1", "s1.2"], 3, 1, 3)
    assert [get_outcome(solution)[0] for solution in (right, partly, mixed)] == ["final", "open", "open"]
    assert (Grade.objects.count(), mixed.rulings.count()) == (6, 1)

    assert scenario.claim(scenario.ann).solution == partly
    new_marks = PARTLY | {"s1.1": "0.5", "s1.2": "1"}
    assert scenario.grade(scenario.ann, new_marks).revision == 2
    assert scenario.claim(scenario.ann) is None
    while assignment := scenario.claim(scenario.ben):
        scenario.grade(scenario.ben, new_marks if assignment.solution == partly else RIGHT)
    assert [get_outcome(solution) for solution in (partly, mixed)] == [
        ("final", "1.75", "agreement"),
        ("final", "3", "agreement"),
    ]


def test_corrected_key_requeues_correct_answers_and_clears_suggestions(scenario):
    solution = add_graded_solution(scenario, "a", RIGHT, RIGHT)
    scenario.import_marks(solution, RIGHT, judge="j")
    apply_correction(scenario, solution, answers=[{"reference": "7"}, {}])
    assert get_outcome(solution) == ("open", None, "")
    assert (solution.suggestion, solution.suggested_score, solution.suggestions.count()) == (None, None, 1)


def test_marks_for_an_outdated_version_are_rejected(scenario):
    solution = scenario.add_solutions()
    version = scenario.claim(scenario.ann).problem.version
    apply_correction(scenario, solution, answers=[{"reference": "7"}, {}])
    with pytest.raises(Stale, match="corrected this problem"):
        submit_grade(solution, RIGHT, actor=scenario.ann, version=version)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"answers": [{"points": 1}, {}]}, "add up to 2.5, not 3"),
        ({"answers": [{}]}, "has 2 answer parts"),
        ({"answers": [{"reference": " "}, {}]}, "a1: the reference answer is empty"),
        ({"schemes": [[{"text": "All of it.", "points": "lots"}]]}, "s1.1.*not a number"),
        ({"schemes": [[{"text": "All of it.", "points": 2}]]}, "scheme 1 adds up to 2"),
        ({"key": 2}, "no option 2"),
        ({"answers": [{}, {}]}, "same as the present"),
    ],
)
def test_invalid_correction_is_rejected(scenario, changes, cause):
    with pytest.raises(InputError, match=cause):
        build_corrected_problem(load_solution_problem(scenario.add_solutions()), **changes)


def test_the_page_applies_a_correction_only_once_the_lead_has_seen_what_it_affects(scenario):
    solution = add_graded_solution(scenario, "a", RIGHT)
    lead, url = scenario.create_page_client(scenario.lead), f"{scenario.url}/problems/{solution.problem_id}/correct/"
    form = {
        "version": solution.problem.version_id,
        "answer:reference": ["7", "8"],
        "answer:unit": ["A", "W"],
        "answer:points": ["1", "2"],
        "scheme": "1",
        "1:text": ["All of it.", ""],
        "1:points": ["3", ""],
        "reason": "A misprint.",
    }

    def extract_version_token(page):
        return re.search(r'name="stamp" value="(\w+)"', page)[1]

    preview = lead.post(url, form).text
    assert "1 grade goes back to the queue" in preview
    scenario.grade(scenario.ben, RIGHT)
    outdated = lead.post(url, form | {"stamp": extract_version_token(preview)}).text
    assert ("Not applied yet" in outdated, "2 grades go back" in outdated, get_outcome(solution)[0]) == (
        True,
        True,
        "final",
    )
    assert "Corrected." in lead.post(url, form | {"stamp": extract_version_token(outdated)}, follow=True).text
    assert [item.points for item in scenario.claim(scenario.ann).problem.items.values()] == [1, 2, 3]
    assert "corrected since you opened it" in lead.post(url, form).text


def test_the_api_previews_and_applies_a_correction(scenario):
    solution = add_graded_solution(scenario, "a", RIGHT)
    lead, url = (
        scenario.create_api_client(scenario.lead),
        f"/api{scenario.url}/problems/{solution.problem_id}/corrections/",
    )
    body = {"answers": [{"reference": "7"}, {}], "reason": "A misprint."}
    preview = lead.post(url, body, "application/json").json()
    assert (preview["items"], preview["grades"][0]["grader"], solution.grades.get().set_aside) == (["a1"], "Ann", False)
    assert lead.post(url, body | {"stamp": preview["stamp"]}, "application/json").status_code == 201
    assert solution.grades.get().set_aside


def test_flags_and_notes_reach_the_lead_and_the_graders(scenario):
    problem = scenario.add_solutions().problem
    for _ in range(2):
        flag = problems.flag_problem(problem, "<b>The key is off.</b>", actor=scenario.ann)
    lead, url = scenario.create_page_client(scenario.lead), f"{scenario.url}/problems/{problem.pk}/"
    assert "See 1 open flag" in lead.get(f"{scenario.url}/").text
    assert "&lt;b&gt;The key is off." in lead.get(url).text
    lead.post(url + "note/", {"note": "Accept either sign."})
    lead.post(url + "resolve/", {"flag": flag.pk})
    assert "open flag" not in lead.get(f"{scenario.url}/").text
    assert "Accept either sign." in scenario.create_page_client(scenario.ben).get(f"{scenario.url}/grade/").text


def test_reopened_solution_is_regraded_and_keeps_its_history(scenario):
    solution = scenario.create_dispute()
    scenario.submit_ruling(solution, PARTLY)
    scenario.create_page_client(scenario.lead).post(
        f"{scenario.url}/solutions/{solution.handle}/reopen/", {"reason": "Look again."}
    )
    assert get_outcome(solution) == ("open", None, "")
    for person in (scenario.ann, scenario.cat):
        scenario.grade(person, RIGHT)
    assert (get_outcome(solution), solution.grades.count(), solution.rulings.count()) == (
        ("final", "3", "agreement"),
        4,
        1,
    )


def test_nothing_changes_in_a_closed_campaign_until_it_is_opened(scenario):
    solution = scenario.add_solutions()
    scenario.claim(scenario.ann)
    set_closed(scenario.campaign, True, actor=scenario.lead)
    for change in (
        lambda: submit_grade(solution, RIGHT, actor=scenario.ann),
        lambda: scenario.add_solutions(model="late"),
        lambda: scenario.import_marks(solution, RIGHT, grader="Ben"),
        lambda: scenario.set_policy(double=0),
    ):
        with pytest.raises(Closed):
            change()
    assert "is closed" in scenario.create_page_client(scenario.ann).get(f"{scenario.url}/grade/").text
    assert scenario.create_page_client(scenario.lead).get(f"{scenario.url}/results/").status_code == 200
    scenario.create_api_client(scenario.lead).patch(
        f"/api{scenario.url}/", {"closed": False, "double": 0}, "application/json"
    )
    submit_grade(solution, RIGHT, actor=scenario.ann)
    assert get_outcome(solution)[0] == "final"


def test_queue_is_limited_to_assigned_exams(scenario):
    scenario.add_solutions()
    scenario.campaign.exams.create(key="Other")
    member = scenario.campaign.members.get(person=scenario.ann)
    members.assign_exams(member, ["Other"], actor=scenario.lead)
    assert scenario.claim(scenario.ann) is None
    scenario.create_page_client(scenario.lead).post(
        f"{scenario.url}/team/{member.pk}/exams/", {"exam": ["Other", "Sample_2027"]}
    )
    assert scenario.claim(scenario.ann)
    with pytest.raises(InputError, match="no exam 'Third'"):
        members.assign_exams(member, ["Third"], actor=scenario.lead)


def test_a_lead_finds_a_solution_by_its_text_a_comment_or_a_grader(scenario):
    scenario.add_solutions(model="first", text="100% by Kirchhoff")
    scenario.grade(scenario.ann, RIGHT, comment="Neat trick.")
    scenario.add_solutions(model="second", problem=CHOICE, text="100 apples")

    def search_models(**query):
        page = scenario.create_page_client(scenario.lead).get(f"{scenario.url}/solutions/", query)
        return [solution.model for solution in page.context["page"]]

    assert (
        search_models(search="kirchhoff")
        == search_models(search="0%")
        == search_models(search="neat")
        == search_models(grader="ann")
        == ["first"]
    )
    assert search_models(search="100") == ["first", "second"]


def test_time_remaining_uses_the_recent_grading_rate_without_breaks(scenario):
    scenario.add_solutions(10)
    start = scenario.campaign.created
    for seconds in (0, 30, 60, 90, 4000, 4030, 4060):
        assert compute_progress(scenario.campaign).seconds_left is None
        grade = scenario.grade(scenario.ann, RIGHT)
        grade.solution.grades.update(created=start + timedelta(seconds=seconds))
    progress = compute_progress(scenario.campaign)
    assert (progress.grades_left, progress.seconds_left) == (13, 390)
