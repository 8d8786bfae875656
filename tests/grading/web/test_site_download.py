"""The public site as a job, on the Audit page and in the API."""

import pytest

from grading.actions.rename_model import rename_model
from grading.models import Job
from grading.tasks.job_runner import run_jobs
from tests.support.exports import unpack_zip, verify
from tests.support.scenario import MODEL, PARTLY


def test_a_lead_downloads_the_site_from_the_audit_page(scenario):
    scenario.submit_ruling(scenario.create_dispute(), PARTLY, "Ann is right.")
    client = scenario.create_page_client(scenario.lead)
    for choices, name, has_archive in [
        ({}, "study_site_pseudonyms.zip", False),
        ({"names": "on"}, "study_site.zip", True),
        ({"names": "on", "no_solution_texts": "on"}, "study_site_no-solution-texts.zip", False),
    ]:
        assert "data-live" in client.post(f"{scenario.url}/audit/export/site/", choices, follow=True).text
        run_jobs()
        response = client.get(f"{scenario.url}/audit/export/{Job.objects.last().pk}/")
        files = unpack_zip(response.getvalue())
        assert (response.filename, "archive/export.zip" in files) == (name, has_archive)
        assert (b">Ann<" in files["methods.html"]) == ("names" in choices)
    assert "The archive is not beside the site" in client.get(f"{scenario.url}/audit/export/").text


@pytest.mark.parametrize(("options", "has_pseudonyms"), [({}, True), ({"pseudonyms": False}, False)])
def test_the_api_makes_a_site_with_pseudonyms_by_default(scenario, options, has_pseudonyms):
    scenario.create_dispute()
    api, url = scenario.create_api_client(scenario.lead), f"/api{scenario.url}/exports/"
    job = api.post(url, {"format": "site"} | options, content_type="application/json").json()
    run_jobs()
    result = api.get(f"{url}{job['id']}/").json()["result"]
    assert (result["pseudonyms"], result["has_archive"], result["warnings"]) == (has_pseudonyms, True, [])
    files = unpack_zip(api.get(f"{url}{job['id']}/file/").getvalue())
    summary = verify(scenario, unpack_zip(files["archive/export.zip"]), fingerprint=result["fingerprint"])
    assert summary["pseudonyms"] == has_pseudonyms


def test_the_page_and_the_api_publish_a_former_name_only_with_the_full_history(scenario):
    scenario.add_solutions()
    rename_model(scenario.campaign, MODEL, "public", actor=None)
    page, api = scenario.create_page_client(scenario.lead), scenario.create_api_client(scenario.lead)
    for choices in ({}, {"full_history": "on"}):
        page.post(f"{scenario.url}/audit/export/site/", choices)
        run_jobs()
        api.post(f"/api{scenario.url}/exports/", {"format": "site"} | choices)
        run_jobs()
    assert [job.result["has_archive"] for job in Job.objects.order_by("id")] == [False, False, True, True]


def test_a_form_encoded_request_also_has_the_safe_defaults(scenario):
    scenario.create_api_client(scenario.lead).post(f"/api{scenario.url}/exports/", {"format": "site"})
    arguments = Job.objects.get().arguments
    assert [arguments[name] for name in ("pseudonyms", "problem_texts", "solution_texts")] == [True] * 3


def test_only_a_site_can_leave_out_texts(scenario):
    api = scenario.create_api_client(scenario.lead)
    response = api.post(f"/api{scenario.url}/exports/", {"solution_texts": False}, content_type="application/json")
    assert (response.status_code, Job.objects.count()) == (400, 0) and "Only a site" in response.json()["detail"]
