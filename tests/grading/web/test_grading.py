"""Responses to the grading page's script: prefetched solutions, and no suggestion data in a blind grade."""

from dataclasses import replace

import pytest

from grading.actions import queue
from grading.actions.problems import correct_problem, set_note
from grading.models import Campaign, Claim, Flag
from grading.queries.problems import load_solution_problem
from tests.support.scenario import PARTLY, RIGHT
from tests.support.suggestions import store_suggestions

SUGGESTION_DETAILS = {
    "reasons": {"a1": "secret reason"},
    "evidence": {"a1": [3, 10]},
    "checks": {"a1": {"verdict": "correct", "answer": "secret answer", "reason": "secret rule"}},
}


class GradingClient:
    def __init__(self, scenario, person):
        self.scenario, self.person, self.pages = scenario, person, scenario.create_page_client(person)
        self.html = self.pages.get(f"{scenario.url}/grade/").text

    def post(self, action, handle=None, **fields):
        handle = handle or Claim.objects.get(member__person=self.person, ahead=False, skipped=False).solution.handle
        return self.pages.post(f"{self.scenario.url}/grade/{handle}/{action}/", fields | {"person": self.person.pk})

    def confirm(self, ready):
        return self.post("confirm", ready=ready, **{f"mark:{item}": mark for item, mark in RIGHT.items()}).json()


def test_a_prefetched_solution_is_not_sent_again(scenario):
    scenario.add_solutions(3)
    grading_client = GradingClient(scenario, scenario.ann)
    prefetched = grading_client.post("ahead").json()
    assert grading_client.post("ahead").json() == prefetched
    assert set(grading_client.confirm(prefetched["stamp"])) == {"status", "location", "ready"}
    assert scenario.claim(scenario.ann).solution.handle in prefetched["html"]


@pytest.mark.parametrize("change", ["suggestion", "note", "policy", "correction"])
def test_a_prefetched_solution_is_sent_again_after_a_change(scenario, change):
    scenario.add_solutions(1, "Sample_2027_2")
    next_solution = scenario.add_solutions(1, "Sample_2027_4")
    store_suggestions([next_solution], {"a1": 0}, reasons={"a1": "old words"})
    grading_client = GradingClient(scenario, scenario.ann)
    prefetched = grading_client.post("ahead").json()
    assert "old words" in prefetched["html"]
    if change == "suggestion":
        store_suggestions([next_solution], {"a1": 1}, reasons={"a1": "new words"})
    elif change == "note":
        set_note(next_solution.problem, "new words", actor=scenario.lead)
    elif change == "correction":
        correct_problem(
            next_solution.problem,
            replace(load_solution_problem(next_solution), question="new words"),
            "Typo.",
            actor=None,
        )
    else:
        scenario.set_policy(blind=1)
    html = grading_client.confirm(prefetched["stamp"])["html"]
    assert ("new words" in html, "old words" in html) == (change != "policy", change == "note")


def test_a_prefetched_solution_is_reassigned_to_an_idle_grader(scenario):
    scenario.set_policy(double=0)
    scenario.add_solutions(3)
    grading_client = GradingClient(scenario, scenario.ann)
    prefetched = grading_client.post("ahead").json()
    ben_solution = scenario.claim(scenario.ben).solution
    assert ben_solution.handle not in prefetched["html"]
    assert queue.prefetch_assignment(ben_solution, actor=scenario.ben) is None
    assert scenario.claim(scenario.cat).solution.handle in prefetched["html"]
    assert set(grading_client.confirm(prefetched["stamp"])) == {"status", "location"}


def test_a_reload_shows_the_current_solution_and_not_the_prefetched_one(scenario):
    scenario.add_solutions(3)
    first = scenario.claim(scenario.ann).solution
    prefetched = queue.prefetch_assignment(first, actor=scenario.ann).solution
    assert scenario.claim(scenario.ann).solution == first
    assert (
        scenario.create_page_client(scenario.ann).get(f"{scenario.url}/grade/{prefetched.handle}/").status_code == 404
    )


def test_a_blind_grade_is_sent_exactly_what_it_would_be_without_any_suggestion(scenario):
    scenario.set_policy(blind=1)
    scenario.add_solutions(3)
    api, url = scenario.create_api_client(scenario.ann), f"/api{scenario.url}"

    def collect_responses():
        Claim.objects.all().delete()
        scenario.campaign.members.update(bookmark=0)
        grading_client = GradingClient(scenario, scenario.ann)
        handle = scenario.claim(scenario.ann).solution.handle
        responses = [api.post(f"{url}/claim/"), api.post(f"{url}/claim/batch/")]
        assignments = [response.json()["assignment"] for response in responses] + [
            api.get(f"{url}/grades/{handle}/").json()
        ]
        pages = [
            grading_client.html,
            *(grading_client.pages.get(f"{scenario.url}/grade/{handle}/{suffix}").text for suffix in ("", "text/")),
        ]
        return (
            [page.rpartition("</form>\n  </div>\n</header>")[2] for page in pages],  # After the sign-out form's token.
            [assignment | {"expires": None} for assignment in assignments],
            responses[1].json()["others"],
            grading_client.post("ahead").json(),
        )

    baseline = collect_responses()
    for fields in ({"group": "same"}, {"unsure": ["a1"]}, {"error": "secret failure"}):
        store_suggestions(scenario.campaign.solutions.all(), RIGHT, **SUGGESTION_DETAILS, **fields)
        assert collect_responses() == baseline
    assert "Blind grade" in baseline[0][0]


def test_no_suggestion_is_sent_ahead_during_a_blind_grade(scenario):
    scenario.add_solutions(2)
    store_suggestions(scenario.campaign.solutions.all(), PARTLY, **SUGGESTION_DETAILS)
    scenario.set_policy(blind=1)
    grading_client = GradingClient(scenario, scenario.ann)
    scenario.set_policy(blind=0)
    assert grading_client.post("ahead").json() == {}
    assert "secret answer" in grading_client.confirm("")["html"]


def test_marks_made_for_a_problem_that_has_been_corrected_are_refused(scenario):
    solution = scenario.add_solutions()
    grading_client, displayed_version = GradingClient(scenario, scenario.ann), solution.problem.version_id
    correct_problem(
        solution.problem, replace(load_solution_problem(solution), question="Another?"), "Typo.", actor=None
    )
    response = grading_client.post(
        "confirm", solution.handle, version=displayed_version, **{"mark:a1": "1.5", "mark:a2": "1.5"}
    )
    assert (response.status_code, response.json()["code"]) == (409, "stale")


def test_a_flag_comes_from_the_page_or_the_api(scenario):
    solution = scenario.add_solutions()
    GradingClient(scenario, scenario.ann).post("flag", text="The key is wrong.")
    address = f"/api{scenario.url}/grades/{solution.handle}/flag/"
    assert scenario.create_api_client(scenario.ben).post(address, {"text": "So it is."}).status_code == 204
    assert [(flag.person, flag.text) for flag in Flag.objects.order_by("pk")] == [
        (scenario.ann, "The key is wrong."),
        (scenario.ben, "So it is."),
    ]


def test_a_closed_campaign_shows_a_notice(scenario):
    scenario.add_solutions()
    Campaign.objects.update(closed=True)
    assert "This campaign is closed" in GradingClient(scenario, scenario.ann).html
