"""Access to every URL for each role, a non-member and an anonymous user."""

import re

import pytest
from django.db import transaction
from django.test import Client
from django.urls import get_resolver

from grading.actions.campaigns import create_campaign
from grading.models import Role
from tests.support.scenario import MODEL, PARTLY, RIGHT, SAME_TOTAL

PUBLIC = re.compile(r"/(health|sign-in|welcome)/")
# Anything else in a campaign is for leads, so a new URL is restricted until it is listed here.
FOR_ANNOTATORS = re.compile(r"(/api)?/campaigns/\d+/($|grades?/|my-grades/|practice/|claim/|skipped/)")
FOR_ADJUDICATORS = re.compile(r"(/api)?/campaigns/\d+/disputes/")
FOR_ORGANISERS = re.compile(r"/(benchmarks/import|exam-drafts|campaigns/new|api/exams|api/verify)/")


def iter_routes(resolver, prefix="/"):
    for entry in resolver.url_patterns:
        route = prefix + str(entry.pattern)
        yield from iter_routes(entry, route) if hasattr(entry, "url_patterns") else [route]


@pytest.fixture
def urls(scenario):
    solution = scenario.create_dispute()
    scenario.add_solutions(model=MODEL + "-2")
    values = {
        "campaign_id": scenario.campaign.pk,
        "handle": solution.handle,
        "version": solution.problem.version_id,
        "number": 1,
        "member_id": scenario.campaign.members.get(person=scenario.cat).pk,
        "problem_id": solution.problem_id,
        "job_id": 0,
        "token_id": 0,
        "secret": "x",
        "token": "x",
        "digest": "x",
    }
    return [re.sub(r"<\w+:(\w+)>", lambda match: str(values[match[1]]), route) for route in iter_routes(get_resolver())]


def iter_responses(client, urls):
    for url in urls:
        for method in ("get", "post", "patch", "delete"):
            if url != "/sign-out/" and not PUBLIC.match(url):
                with transaction.atomic():
                    response = getattr(client, method)(url)
                    transaction.set_rollback(True)
                if response.status_code != 405:
                    yield url, method, response


def test_nothing_is_served_without_a_sign_in(urls):
    assert len(urls) > 60
    for url, method, response in iter_responses(Client(), urls):
        redirects_to_sign_in = response.status_code == 302 and response.url.startswith("/sign-in/")
        assert response.status_code == 401 or redirects_to_sign_in, (method, url)


def test_a_lead_of_another_campaign_sees_nothing_of_this_one(scenario, urls):
    outsider = scenario.add_member("Out", Role.LEAD, create_campaign("other", actor=None))
    private = [url for url in urls if re.search(r"/campaigns/\d|/figures/", url)]
    assert {
        response.status_code for _, _, response in iter_responses(scenario.create_page_client(outsider), private)
    } == {404}


@pytest.mark.parametrize("actor_name", ["ann", "adjudicator", "lead"])
def test_each_role_can_access_only_its_permitted_urls(scenario, urls, actor_name):
    for url, method, response in iter_responses(scenario.create_page_client(getattr(scenario, actor_name)), urls):
        if FOR_ANNOTATORS.match(url):
            allowed = method != "patch"
        elif re.search(r"/campaigns/\d", url):
            allowed = actor_name == "adjudicator" and bool(FOR_ADJUDICATORS.match(url))
        else:
            allowed = not FOR_ORGANISERS.match(url)
        if (url, method) != ("/api/campaigns/", "post"):  # An empty request fails before the role is checked.
            assert (response.status_code != 403) == (allowed or actor_name == "lead"), (method, url)
        assert "script-src 'self'" in response["Content-Security-Policy"]
        if actor_name != "lead":
            assert MODEL.encode() not in response.content, url


def test_a_solution_is_reached_only_through_its_own_campaign(scenario):
    handle = scenario.add_solutions().handle
    other = create_campaign("other", actor=scenario.lead)
    assert (
        scenario.create_page_client(scenario.lead).get(f"/campaigns/{other.pk}/solutions/{handle}/").status_code == 404
    )


def test_an_annotator_never_sees_anothers_marks(scenario):
    solution = scenario.add_solutions()
    scenario.grade(scenario.ann, PARTLY, comment="private remark")
    scenario.grade(scenario.ben, SAME_TOTAL)
    for url in (f"{scenario.url}/grade/{solution.handle}/", f"/api{scenario.url}/grades/{solution.handle}/"):
        assert "private remark" in scenario.create_page_client(scenario.ann).get(url).text
        assert "private remark" not in scenario.create_page_client(scenario.ben).get(url).text
        assert scenario.create_page_client(scenario.cat).get(url).status_code == 404


def test_an_adjudicator_cannot_view_an_undisputed_grade(scenario):
    solution = scenario.add_solutions()
    scenario.grade(scenario.ann, PARTLY)
    assert (
        scenario.create_page_client(scenario.adjudicator).get(f"{scenario.url}/disputes/{solution.handle}/").status_code
        == 404
    )


def test_a_blind_grade_does_not_leak_the_suggestion(scenario):
    scenario.set_policy(blind=1)
    solution = scenario.add_solutions()
    pages, api = scenario.create_page_client(scenario.ann), scenario.create_api_client(scenario.ann)

    def get_marks_html():
        return re.search(r'<div class="items">.*<footer>', pages.get(f"{scenario.url}/grade/").text, re.S)[0]

    baseline_html = get_marks_html()
    scenario.import_marks(solution, RIGHT, judge="j")
    assert get_marks_html() == baseline_html
    assert api.post(f"/api{scenario.url}/claim/").json()["assignment"]["suggestion"] is None
    scenario.grade(scenario.ann, PARTLY)
    assert api.get(f"/api{scenario.url}/grades/{solution.handle}/").json()["suggestion"] is None


def test_a_post_without_a_csrf_token_is_rejected(scenario):
    client = Client(enforce_csrf_checks=True)
    client.force_login(scenario.lead)
    assert client.post(f"{scenario.url}/policy/", {"double": "0"}).status_code == 403
    assert client.post(f"/api{scenario.url}/claim/").status_code == 403
