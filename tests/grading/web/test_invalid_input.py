"""Oversized, malformed and missing values in every field, query parameter and path id of every page."""

import re
from collections import defaultdict

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.urls import get_resolver

from benchmarks import sample
from grading.actions.import_benchmark import import_benchmark
from grading.actions.import_solutions import import_solutions
from grading.actions.problems import flag_problem
from grading.models import Campaign, Job
from grading.models.grading_state import load_grading_state
from grading.tasks.job_runner import run_jobs
from tests.grading.web.test_access import iter_routes
from tests.support.scenario import CIRCUIT, MODEL, PARTLY

OMITTED = None
INVALID_VALUES = [OMITTED, "", str(2**63), "9" * 5000, "-1", "1.5", "1e999", "NaN", "²", "a\x00b", "1:a\x00b"]
EXAM = "Sample_2027"
UPLOAD = object()  # Replaced by a new file in each request.
IMPORT_SETTINGS = {
    "model": "m",
    "options": "shown",
    "first_sample": "1",
    "skip_unknown": "on",
    "encoding": "utf-8",
    "similar_models": "merge",
}
MARKS = {f"mark:{item}": mark for item, mark in PARTLY.items()}
SCRIPT_FIELDS = {"person": "{person}", "version": "{version}", "ready": "x"}

# Each path with valid input. A path without a leading slash is relative to the campaign.
QUERIES = {
    "audit/": {"kind": "grade.made", "person": "{person}", "before": "9", "after": "1"},
    "audit/#solution": {"problem": CIRCUIT, "model": MODEL, "sample": "1"},
    "audit/export/": {"model": MODEL, "exam": EXAM},
    "disputes/": {"page": "1"},
    "estimates/": {"page": "1", "wait": "yes"},
    "estimates/attempt/": {"model": MODEL, "exam": EXAM, "page": "1"},
    "my-grades/": {"page": "1"},
    "problems/": {"id": "Sample", "page": "1"},
    "solutions/": {"status": "final", "model": MODEL, "exam": EXAM, "problem": CIRCUIT, "grader": "Ann", "search": "x"},
    "results/": {"basis": "final"},
    "results/charts/": {"basis": "final", "exam": EXAM},
    "results/compare/": {"basis": "final", "a": MODEL, "b": "other"},
    "results/cutoffs/": {"exam": EXAM},
    "results/download/": {"file": "leaderboard.csv", "basis": "final", "a": "", "b": ""},
    "results/exam/": {"model": MODEL, "exam": EXAM, "basis": "final", "page": "1"},
    "results/distractor/": {"problem": "combi_1", "option": "1", "shown": "1", "basis": "final", "page": "1"},
}
POSTS = {
    "/sign-in/": {"username": "Nobody", "password": "", "next": "/"},
    "/account/tokens/": {"label": "script"},
    "/benchmarks/import/": {"benchmark": "hipho", "file": UPLOAD},
    "/campaigns/new/": {"name": "new"},
    "policy/": {"double": "1", "blind": "0", "whole_solutions": "all"},
    "grade/review/preference/": {"by_item": "no"},
    "close/": {"closed": "yes"},
    "rename/": {"name": "new", "reason": "x"},
    "archive/": {"archived": "yes", "reason": "x"},
    "sampling/": {"settles_medals": "yes"},
    "prefill/": {"rules_only": "", "again": "", "budget": "10", "from": "judge"},
    "prefill/stop/": {"from": "judge"},
    "judge/guidance/": {"guidance": "Be strict."},
    "team/add/": {"name": "Ann", "role": "adjudicator"},
    "team/{member}/exams/": {"exam": EXAM},
    "import/solutions/": {"files": UPLOAD, **IMPORT_SETTINGS},
    "import/marks/": {"file": UPLOAD, "source": "judge", "name": "j", "regraded": "on", "encoding": "utf-8"},
    "import/{job}/continue/": {"step": "import", **IMPORT_SETTINGS},
    "grade/{claimed}/ahead/": SCRIPT_FIELDS,
    "grade/{claimed}/skip/": SCRIPT_FIELDS,
    "grade/{claimed}/confirm/": {**SCRIPT_FIELDS, **MARKS, "comment": "x", "revises": "0", "unaided": ""},
    "grade/{claimed}/flag/": {"person": "{person}", "text": "Wrong key."},
    "disputes/{disputed}/rule/": {"person": "{person}", **MARKS, "reason": "x", "stamp": "{version_token}"},
    "solutions/{disputed}/reopen/": {"reason": "x"},
    "problems/{problem}/note/": {"note": "x"},
    "problems/{problem}/resolve/": {"flag": "1"},
    "problems/{choice_problem}/correct/": {
        "version": "{choice_version}",
        "key": "1",
        "answer:reference": "7",
        "answer:unit": "",
        "answer:points": "1",
        "scheme": "1",
        "1:text": "",
        "1:points": "1",
        "reason": "x",
        "stamp": "x",
    },
    "results/no-answer/": {"model": MODEL, "exam": EXAM, "missing": "1:Sample_2027_1"},
    "results/cutoffs/save/": {"exam": EXAM, "gold": "9", "silver": "6", "bronze": "3", "source": "x"},
    "audit/export/new/": {"format": "pdf", "model": MODEL, "exam": EXAM, "pseudonyms": "on"},
    "audit/verify/": {"file": UPLOAD, "fingerprint": "0", "signer": "0"},
}


def build_upload():
    return SimpleUploadedFile("a.jsonl", b'{"id": "Sample_2027_1", "model": "m", "response": "a"}\n')


def send_and_roll_back(client, method, url, data):
    """Return the response to one request, and undo its writes. The client raises any unhandled exception."""
    data = {name: build_upload() if value is UPLOAD else value for name, value in data.items() if value is not OMITTED}
    with transaction.atomic():
        response = getattr(client, method)(url, data)
        transaction.set_rollback(True)
    client.cookies.pop("messages", None)
    return response


@pytest.fixture
def lead_client(scenario):
    return scenario.create_page_client(scenario.lead)


@pytest.fixture
def placeholders(scenario, lead_client, settings, tmp_path):
    """Populate the campaign, and return the values of the placeholders in `QUERIES` and `POSTS`."""
    settings.HOME = tmp_path
    disputed = scenario.create_dispute()
    scenario.add_solutions(model="other")
    claimed = scenario.claim(scenario.lead).solution
    import_benchmark("combigraph", sample.COMBINATORICS, actor=None)
    choice_file = scenario.write_solutions_file({"id": "combi_1", "model": MODEL, "response": "7"})
    import_solutions(scenario.campaign, [choice_file], actor=None, options="shown")
    choice_problem = scenario.campaign.problems.get(key="combi_1")
    lead_client.post(f"{scenario.url}/import/solutions/", {"files": build_upload()})
    run_jobs()
    return {
        "person": scenario.lead.pk,
        "member": scenario.campaign.members.get(person=scenario.ann).pk,
        "job": Job.objects.get().pk,
        "claimed": claimed.handle,
        "disputed": disputed.handle,
        "version_token": load_grading_state(disputed).version_token,
        "problem": disputed.problem_id,
        "version": disputed.problem.version_id,
        "choice_problem": choice_problem.pk,
        "choice_version": choice_problem.version_id,
    }


@pytest.mark.parametrize(
    ("method", "path", "fields"),
    [pytest.param("get", path, fields, id=f"GET {path}") for path, fields in QUERIES.items()]
    + [pytest.param("post", path, fields, id=f"POST {path}") for path, fields in POSTS.items()],
)
def test_no_field_value_causes_a_server_error(scenario, lead_client, placeholders, method, path, fields):
    url = (path if path.startswith("/") else f"{scenario.url}/{path}").format(**placeholders).partition("#")[0]
    valid = {name: value if value is UPLOAD else value.format(**placeholders) for name, value in fields.items()}
    assert send_and_roll_back(lead_client, method, url, valid).status_code in (200, 302)
    for name in valid:
        for value in INVALID_VALUES:
            response = send_and_roll_back(lead_client, method, url, valid | {name: value})
            assert response.status_code < 500, (name, value)


def test_invalid_item_id_in_a_field_name_is_rejected(scenario, lead_client, placeholders):
    url = f"{scenario.url}/grade/{placeholders['claimed']}/confirm/"
    for key in INVALID_VALUES[1:]:
        response = send_and_roll_back(lead_client, "post", url, {"person": scenario.lead.pk, f"mark:{key}": "1"})
        assert response.status_code in (400, 409), key


@pytest.mark.parametrize("invalid_id", [str(2**63), "9" * 5000, "-1", "%00"], ids=["2**63", "long", "negative", "NUL"])
def test_no_path_id_causes_a_server_error(scenario, lead_client, invalid_id):
    values = {"campaign_id": scenario.campaign.pk, "version": scenario.add_solutions().problem.version_id}
    routes = [route for route in iter_routes(get_resolver()) if not route.startswith("/api/")]
    for route in routes:
        for name in re.findall(r"<\w+:(\w+)>", route):
            arguments = defaultdict(lambda: 1, values | {name: invalid_id})
            url = re.sub(r"<\w+:(\w+)>", r"{\1}", route).format_map(arguments)
            statuses = {send_and_roll_back(lead_client, method, url, {}).status_code for method in ("get", "post")}
            # Revoking an unknown token redirects, an unknown link is gone, and the script's requests lack `person`.
            assert statuses <= {302, 400, 404, 405, 410}, route


def test_oversized_flag_id_is_reported_and_resolves_no_flag(scenario, lead_client):
    problem = scenario.add_solutions().problem
    flag = flag_problem(problem, "Wrong key.", actor=scenario.ann)
    url = f"{scenario.url}/problems/{problem.pk}/resolve/"
    assert "The field flag is invalid." in lead_client.post(url, {"flag": [flag.pk, 2**63]}, follow=True).text
    assert not problem.flags.get().resolved
    lead_client.post(url, {"flag": flag.pk})
    assert problem.flags.get().resolved


@pytest.mark.parametrize("data", [{}, {"closed": "true"}])
def test_invalid_close_request_does_not_reopen_the_campaign(scenario, lead_client, data):
    lead_client.post(f"{scenario.url}/close/", {"closed": "yes"})
    response = lead_client.post(f"{scenario.url}/close/", data)
    assert (response.status_code, Campaign.objects.get().closed) == (400, True)
    assert "The field closed is invalid." in response.text


def test_fractional_revision_is_rejected(scenario, lead_client, placeholders):
    data = {"person": scenario.lead.pk, "revises": "0.5", **MARKS}
    response = lead_client.post(f"{scenario.url}/grade/{placeholders['claimed']}/confirm/", data)
    assert (response.status_code, response.json()["detail"]) == (400, "0.5 is not an integer")


def test_nul_in_a_comment_is_replaced_and_the_grade_is_saved(scenario, lead_client, placeholders):
    data = {"person": scenario.lead.pk, "comment": "a\x00b", **MARKS}
    lead_client.post(f"{scenario.url}/grade/{placeholders['claimed']}/confirm/", data)
    assert scenario.campaign.grades.get(grader=scenario.lead).comment == "a\ufffdb"


def test_unknown_marks_encoding_is_rejected_before_a_job_starts(scenario, lead_client):
    data = {"file": build_upload(), "name": "Ann", "encoding": "a\x00b"}
    response = lead_client.post(f"{scenario.url}/import/marks/", data, follow=True)
    assert "is unknown; use a name such as cp1252" in response.text
    assert not Job.objects.exists()
