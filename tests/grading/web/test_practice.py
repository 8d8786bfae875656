"""Practice: which solutions it offers, what it reveals, and that it counts for nothing."""

import pytest

from grading.actions.campaigns import set_policy
from grading.actions.practice import submit_practice_grade
from grading.actions.problems import reopen_solution
from grading.actions.withdrawals import withdraw
from grading.models import Campaign, PracticeGrade, Solution
from grading.queries import practice
from grading.queries.answer_groups import has_seen_group
from grading.queries.withdrawals import WithdrawalTarget
from tests.support.scenario import MODEL, PARTLY, RIGHT, SAME_TOTAL

JSON = "application/json"


@pytest.fixture
def solution(scenario):
    """A solution that Ann and Ben disputed, with a ruling for Ann's marks."""
    solution = scenario.add_solutions()
    scenario.grade(scenario.ann, PARTLY, comment="The sign in s1.3 is wrong.")
    scenario.grade(scenario.ben, SAME_TOTAL, comment="An overruled remark.")
    scenario.submit_ruling(solution, PARTLY, reason=f"ANN is right, and Ben missed what {MODEL} wrote in the annex.")
    solution.refresh_from_db()
    return solution


class PracticeClient:
    def __init__(self, scenario, person):
        self.client, self.url = scenario.create_api_client(person), f"/api{scenario.url}/practice/"

    def get_status(self, **query):
        return self.client.get(self.url, query).json()

    def get_next_handle(self, **query):
        return (self.get_status(**query)["next"] or {}).get("handle")

    def get_feedback(self, solution):
        return self.client.get(f"{self.url}grades/{solution.handle}/")

    def submit(self, solution, marks, **fields):
        return self.client.post(f"{self.url}grades/{solution.handle}/", {"marks": marks, **fields}, JSON)


@pytest.fixture
def trainee(scenario):
    return PracticeClient(scenario, scenario.cat)


def test_final_marks_and_unsigned_reasons_follow_the_trainees_marks(scenario, solution, trainee):
    pages, page_url = scenario.create_page_client(scenario.cat), f"{scenario.url}/practice/{solution.handle}/"
    assert (trainee.get_next_handle(), trainee.get_feedback(solution).status_code) == (solution.handle, 404)
    assert not any(text in pages.get(page_url).text for text in ("is right", "The sign", 'value="0.25"'))
    feedback = trainee.submit(solution, SAME_TOTAL).json()
    assert (feedback["final_marks"], feedback["differing"]) == (PARTLY, ["s1.3", "s1.4"])
    assert [(reason["source"], reason["text"]) for reason in feedback["reasons"]] == [
        ("ruling", "[grader] is right, and [grader] missed what [model] wrote in the annex."),
        ("grader", "The sign in s1.3 is wrong."),
    ]
    page = pages.get(page_url).text
    assert "The marks differ on s1.3, s1.4." in page
    for text in (page, pages.get(f"{scenario.url}/practice/").text, trainee.get_feedback(solution).text):
        assert not any(name in text for name in ("Ann", "Ben", "Ref:", ">Ref", MODEL, "overruled"))


def test_only_the_judges_reasons_for_final_marks_are_shown(scenario, solution, trainee):
    scenario.import_marks(solution, SAME_TOTAL, judge="j")
    solution.suggestions.update(reasons={"s1.1": "Ohm's law is stated.", "s1.3": "Overruled."})
    reasons = trainee.submit(solution, RIGHT).json()["reasons"]
    assert [(r["item"], r["text"]) for r in reasons if r["source"] == "judge"] == [("s1.1", "Ohm's law is stated.")]


def test_practice_changes_no_figure_and_the_lead_sees_its_score(scenario, solution, trainee):
    lead = scenario.create_api_client(scenario.lead)

    def load_figures():
        responses = [lead.get(f"/api{scenario.url}/{path}") for path in ("", "results/", "quality/", "estimates/")]
        return (
            [response.json() for response in responses],
            list(Solution.objects.values()),
            list(Campaign.objects.values()),
        )

    before = load_figures()
    assert trainee.submit(solution, RIGHT).status_code == 200
    assert load_figures() == before
    gap = pytest.approx(1.25 / 3)
    comparison = {"count": 1, "too_few": True, "exact": 0, "error": gap, "bias": gap}
    (row,) = lead.get(f"/api{scenario.url}/quality/practice/").json()
    assert (row["name"], row["comparison"], trainee.get_status()["comparison"]) == ("Cat", comparison, comparison)
    pages, record_url = scenario.create_page_client(scenario.lead), f"{scenario.url}/team/{row['member']}/practice/"
    assert record_url in pages.get(f"{scenario.url}/quality/").text
    assert "Cat gave 3, and the final score is 1.75." in pages.get(f"{record_url}{solution.handle}/").text


def test_marks_are_validated_and_cannot_be_revised(solution, trainee):
    assert trainee.submit(solution, {"a1": "9"}).status_code == 400
    assert trainee.submit(solution, RIGHT, version="outdated").status_code == 409
    assert [trainee.submit(solution, marks).status_code for marks in (RIGHT, RIGHT, PARTLY)] == [200, 200, 409]
    assert [row["final_score"] for row in trainee.client.get(f"{trainee.url}grades/").json()["results"]] == ["1.75"]


def test_trainee_cannot_grade_a_practised_solution_after_it_is_reopened(scenario, solution, trainee):
    trainee.submit(solution, RIGHT)
    reopen_solution(solution, "Wrong sheet.", actor=scenario.lead)
    assert trainee.client.post(f"/api{scenario.url}/claim/").json()["empty"]["practised"] == 1
    assert (
        trainee.client.post(f"/api{scenario.url}/grades/{solution.handle}/", {"marks": PARTLY}, JSON).status_code == 409
    )
    assert "the grader practised on them" in scenario.import_marks(solution, PARTLY, grader="Cat").warnings[-1]
    assert not solution.grades.filter(grader=scenario.cat).exists()
    scenario.grade(scenario.ann, RIGHT, comment="Still open.")
    feedback = trainee.get_feedback(solution).json()
    assert (feedback["final_marks"], feedback["reasons"], trainee.get_status()["comparison"]["count"]) == (None, [], 0)
    assert (
        "no final marks"
        in scenario.create_page_client(scenario.cat).get(f"{scenario.url}/practice/{solution.handle}/").text
    )


def test_only_final_solutions_that_the_member_has_not_met_are_offered(scenario, solution, trainee):
    for person in (scenario.ann, scenario.adjudicator):
        client = PracticeClient(scenario, person)
        assert (client.get_next_handle(), client.submit(solution, RIGHT).status_code) == (None, 409)
    claimed = scenario.add_solutions(model="claimed")
    scenario.claim(scenario.cat)
    assert trainee.submit(claimed, RIGHT).status_code == 409
    for name in ("Ann", "Ben"):
        scenario.import_marks(claimed, RIGHT, grader=name)
    assert trainee.submit(claimed, RIGHT).status_code == 409
    assert (
        scenario.create_page_client(scenario.cat).get(f"{scenario.url}/practice/{claimed.handle}/").status_code == 404
    )
    assert not PracticeGrade.objects.exists()


def test_skipping_visits_every_solution_with_confirmed_marks_first(scenario, solution, trainee):
    set_policy(scenario.campaign, actor=None, double=0)
    scenario.add_solutions(2, model="graded-once")
    single_handles = sorted(scenario.grade(scenario.ann, RIGHT).solution.handle for _ in range(2))
    handles = [trainee.get_next_handle()]
    for _ in range(3):
        handles.append(trainee.get_next_handle(after=handles[-1]))
    assert handles == [solution.handle, *single_handles, solution.handle]


def test_practice_ends_blind_grading_of_the_same_answers(scenario, solution, trainee):
    other = scenario.add_solutions(model="other", text="Hence $I = 3$ A.")
    Solution.objects.update(group="same")
    other.refresh_from_db()
    member = scenario.campaign.members.get(person=scenario.cat)
    assert not has_seen_group(member, other)
    trainee.submit(solution, RIGHT)
    assert has_seen_group(member, other)


def test_withdrawing_a_model_deletes_the_practice_on_it(scenario, solution):
    submit_practice_grade(solution, RIGHT, actor=scenario.cat)
    withdraw(WithdrawalTarget(scenario.campaign, model=MODEL), "Wrong run.", actor=scenario.lead)
    assert not PracticeGrade.objects.exists()


def test_practice_is_refused_while_a_blind_claim_has_the_same_answers(scenario, solution, trainee):
    set_policy(scenario.campaign, actor=None, blind=1)
    scenario.add_solutions(model="other", text="Hence $I = 3$ A.")
    Solution.objects.update(group="same")
    assert scenario.claim(scenario.cat).blind
    assert (trainee.get_next_handle(), trainee.submit(solution, RIGHT).status_code) == (None, 409)
    scenario.grade(scenario.cat, RIGHT)
    assert trainee.get_next_handle() == solution.handle


def test_practice_is_refused_while_the_same_text_needs_a_grade(scenario, solution, trainee):
    duplicate = scenario.add_solutions(model="copy")
    scenario.import_marks(duplicate, PARTLY, grader="Ann")
    assert (trainee.get_next_handle(), trainee.submit(solution, RIGHT).status_code) == (None, 409)
    scenario.import_marks(duplicate, PARTLY, grader="Ben")
    assert trainee.submit(solution, RIGHT).status_code == 200


def test_text_imported_after_practice_on_it_is_not_graded_blind(scenario, solution, trainee):
    set_policy(scenario.campaign, actor=None, blind=1)
    trainee.submit(solution, RIGHT)
    scenario.add_solutions(model="copy")
    assert (scenario.claim(scenario.cat).blind, scenario.claim(scenario.ann).blind) == (False, True)


@pytest.mark.parametrize("nearby_count", [0, 1, 500])
def test_the_order_is_the_same_whether_or_not_the_next_solution_is_nearby(scenario, monkeypatch, nearby_count):
    monkeypatch.setattr(practice, "NEARBY_COUNT", nearby_count)
    scenario.set_policy(double=0)
    scenario.add_solutions(4)
    solutions = list(Solution.objects.order_by("handle"))
    member = scenario.campaign.members.get(person=scenario.cat)

    def list_offered():
        offered = [practice.find_next_practice(member)]
        while offered[-1] and len(offered) < 3:
            offered.append(practice.find_next_practice(member, offered[-1].handle))
        return offered

    assert list_offered() == [None]
    for solution in solutions:
        scenario.import_marks(solution, RIGHT, grader="Ann")
    assert list_offered() == solutions[:3]
    for solution in solutions[1:]:
        scenario.import_marks(solution, RIGHT, grader="Ben")
    assert list_offered() == solutions[1:]
    assert practice.find_next_practice(member, solutions[-1].handle) == solutions[0]
