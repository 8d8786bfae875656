"""Retries after a lost response, the status of an open form, and the leases that keep adjudicators apart."""

from dataclasses import replace

from django.utils import timezone

from grading.actions.problems import correct_problem
from grading.models import DisputeLease
from grading.models.grading_state import load_grading_state
from tests.support.scenario import PARTLY, RIGHT, SAME_TOTAL


def test_the_status_and_a_skip_report_a_saved_grade_and_a_correction(scenario):
    solution = scenario.add_solutions()
    problem = scenario.claim(scenario.ann).problem
    client, url = scenario.create_page_client(scenario.ann), f"{scenario.url}/grade/{solution.handle}/"
    status_url = f"{url}status/?version={problem.version}"
    assert client.get(status_url).json() == {"detail": None}
    scenario.grade(scenario.ann, RIGHT)
    assert "Your grade of 3 was already saved" in client.get(status_url).json()["detail"]
    assert "already saved" in client.post(f"{url}skip/", {"person": scenario.ann.pk}).json()["status"]
    scenario.claim(scenario.ben)
    correct_problem(solution.problem, replace(problem, question="Another?"), "A typo.", actor=scenario.lead)
    assert "corrected" in scenario.create_page_client(scenario.ben).get(status_url).json()["detail"]


def test_two_adjudicators_are_sent_to_different_disputes_until_a_lease_expires(scenario):
    scenario.add_solutions(3)
    for person, marks in [(scenario.ann, PARTLY)] * 3 + [(scenario.ben, SAME_TOTAL)] * 3:
        scenario.grade(person, marks)
    solutions = list(scenario.campaign.solutions.order_by("place"))
    first, second, third = (f"{scenario.url}/disputes/{solution.handle}/" for solution in solutions)
    referee, lead = map(scenario.create_page_client, (scenario.adjudicator, scenario.lead))
    assert [client.get(f"{first}claim/").url for client in (referee, lead, referee)] == [first, second, first]
    assert "Ref is working on it" in lead.get(f"{scenario.url}/disputes/").text
    assert "Ref is working on this dispute" in lead.get(first).text

    form = {f"mark:{item}": mark for item, mark in PARTLY.items()} | {"person": scenario.adjudicator.pk, "reason": "x"}
    form["stamp"] = load_grading_state(solutions[0]).version_token
    assert referee.post(f"{first}rule/", form).json()["location"] == third

    DisputeLease.objects.update(expires=timezone.now())
    assert referee.post(f"{third}renew/", form).status_code == 200
    assert lead.get(f"{third}claim/").url == second
    DisputeLease.objects.update(expires=timezone.now())
    assert lead.get(f"{third}claim/").url == third
    assert "Lea took this dispute" in referee.post(f"{third}renew/", form).json()["detail"]
