import io
import re

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from pypdf import PdfReader

from grading.actions.campaigns import create_campaign
from grading.actions.members import remove_member
from grading.actions.transaction import campaign_transaction
from grading.exports.signing import get_signer_fingerprint
from grading.models import Job, Role, Solution
from grading.tasks.job_runner import run_jobs
from tests.support.exports import export, export_bytes, unpack_zip, verify
from tests.support.scenario import CHOICE, CIRCUIT, MODEL, PARTLY, RIGHT


def get_event_numbers(response):
    return [event["number"] for event in response.context["events"]]


def test_page_and_api_filter_the_log_by_kind_person_and_solution(scenario):
    scenario.submit_ruling(scenario.create_dispute(), PARTLY)
    scenario.import_marks(scenario.add_solutions(model="other"), RIGHT, grader="Ann")
    client, api = scenario.create_page_client(scenario.lead), scenario.create_api_client(scenario.lead)
    solution = {"problem": CIRCUIT, "model": MODEL, "sample": 1}
    for query, kinds in [
        ({"kind": "grade.made"}, ["grade.made"] * 3),
        ({"person": scenario.ann.pk}, ["member.set", "link.issued", "grade.made", "grade.made"]),
        ({"person": scenario.adjudicator.pk, "kind": "ruling.made"}, ["ruling.made"]),
        (solution, ["grade.made", "grade.made", "ruling.made"]),
        (solution | {"person": scenario.ben.pk, "kind": "grade.made"}, ["grade.made"]),
        (solution | {"sample": 2}, []),
    ]:
        events = api.get(f"/api{scenario.url}/events/", query).json()["results"]
        assert [event["kind"] for event in events] == kinds
        assert (
            get_event_numbers(client.get(f"{scenario.url}/audit/", query))
            == [event["number"] for event in events][::-1]
        )
    assert "give its problem, its model and its sample" in client.get(f"{scenario.url}/audit/", {"model": MODEL}).text
    assert api.get(f"/api{scenario.url}/events/", {"model": MODEL}).status_code == 400
    for invalid_value in ("9" * 30, "²", "-1"):
        query = dict.fromkeys(["kind", "person", "before", "after"], invalid_value)
        assert client.get(f"{scenario.url}/audit/", query).status_code == 200
        assert api.get(f"/api{scenario.url}/events/", query).status_code == 400


def test_pages_cover_the_whole_log_and_show_any_kind_of_event(scenario):
    with campaign_transaction(scenario.campaign.pk, actor=scenario.lead, role=Role.LEAD) as change:
        for _ in range(240):
            change.log({"kind": "new.kind", "nested": {"a": [1, 2]}, "text": "<b>", "on": False, "person": 999})
    client, api, event_numbers, query = (
        scenario.create_page_client(scenario.lead),
        scenario.create_api_client(scenario.lead),
        [],
        "?",
    )
    while query:
        response = client.get(f"{scenario.url}/audit/{query}")
        event_numbers += get_event_numbers(response)
        query = (older := re.search(r'href="(\?[^"#]*)#log">Older', response.text)) and older[1]
    assert event_numbers == list(range(change.campaign.log_length, 0, -1))
    newer = client.get(f"{scenario.url}/audit/" + re.search(r'href="(\?[^"#]*)#log">Newer', response.text)[1])
    assert get_event_numbers(newer) == event_numbers[100:200]
    assert all(text in newer.text for text in ("a=1, 2", "&lt;b&gt;", "false", "<option>new.kind"))
    first = api.get(f"/api{scenario.url}/events/").json()
    last = api.get(first["next"]).json()
    assert ([event["number"] for event in first["results"] + last["results"]], last["next"]) == (
        event_numbers[::-1],
        None,
    )


def test_a_removed_person_keeps_their_history(scenario):
    scenario.create_dispute()
    remove_member(scenario.campaign.members.get(person=scenario.ann), actor=scenario.lead)
    response = scenario.create_page_client(scenario.lead).get(
        f"{scenario.url}/audit/", {"person": scenario.ann.pk, "kind": "grade.made"}
    )
    assert [event["actor_name"] for event in response.context["events"]] == ["Ann"]
    assert '"Ann, Ben"' in export(scenario, documents=False)["scores.csv"].decode()


def test_an_archive_is_prepared_downloaded_and_verified_on_the_page(scenario):
    scenario.create_dispute()
    client, signer = scenario.create_page_client(scenario.lead), get_signer_fingerprint(settings.HOME)
    assert signer in client.get(f"{scenario.url}/audit/").text
    assert "data-live" in client.post(f"{scenario.url}/audit/export/new/", {"format": "data"}, follow=True).text
    url = f"{scenario.url}/audit/export/{Job.objects.get().pk}/"
    assert client.get(url).status_code == 404
    run_jobs()
    assert f'href="{url}"' in client.get(f"{scenario.url}/audit/export/").text
    archive = client.get(url).getvalue()
    assert "workbook.xlsx" not in unpack_zip(archive)
    for expected, verdict in [(signer, "Verified: study (partial)"), ("0" * 64, "Not verified. e.zip: its signer")]:
        client.post(f"{scenario.url}/audit/verify/", {"file": SimpleUploadedFile("e.zip", archive), "signer": expected})
        run_jobs()
        assert verdict in client.get(f"{scenario.url}/audit/export/").text
    other = create_campaign("other", actor=scenario.lead)
    assert client.get(url.replace(scenario.url, f"/campaigns/{other.pk}")).status_code == 404


def download_export(scenario, **options):
    api = scenario.create_api_client(scenario.lead)
    job = api.post(f"/api{scenario.url}/exports/", options, content_type="application/json").json()
    run_jobs()
    assert api.get(f"/api{scenario.url}/exports/{job['id']}/").json()["state"] == "done"
    return api.get(f"/api{scenario.url}/exports/{job['id']}/file/")


def test_the_api_exports_each_format(scenario):
    scenario.add_solutions()
    scenario.add_solutions(problem=CHOICE, model="other")
    assert verify(scenario, unpack_zip(download_export(scenario).getvalue()))["solutions"] == 2
    assert "xl/workbook.xml" in unpack_zip(download_export(scenario, format="xlsx").getvalue())
    assert len(PdfReader(io.BytesIO(download_export(scenario, format="pdf").getvalue())).outline) == 2
    filtered = download_export(scenario, format="pdf", model="other", exam="Sample_2027")
    assert 'filename="study_other_Sample_2027.pdf"' in filtered["Content-Disposition"]
    assert [entry.title for entry in PdfReader(io.BytesIO(filtered.getvalue())).outline] == ["other · Sample 2027"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"format": "pdf", "model": "absent"}, "no solution by 'absent'"), ({"model": MODEL}, "Only a PDF")],
)
def test_invalid_export_options_are_rejected_before_a_job_starts(scenario, options, message):
    scenario.add_solutions()
    response = scenario.create_api_client(scenario.lead).post(
        f"/api{scenario.url}/exports/", options, content_type="application/json"
    )
    assert (response.status_code, Job.objects.count()) == (400, 0)
    assert message in response.json()["detail"]


def test_only_the_newest_exports_are_kept(scenario):
    for _ in range(11):
        download_export(scenario, documents=False).getvalue()
    assert Job.objects.count() == 10


def test_the_live_data_is_checked_on_the_page_and_in_the_api(scenario):
    scenario.submit_ruling(scenario.create_dispute(), PARTLY)
    client, api = scenario.create_page_client(scenario.lead), scenario.create_api_client(scenario.lead)
    client.post(f"{scenario.url}/audit/check/")
    run_jobs()
    assert "The live data matched the log" in client.get(f"{scenario.url}/audit/").text
    Solution.objects.update(score=3)
    job = api.post(f"/api{scenario.url}/checks/").json()
    run_jobs()
    assert (
        'score: "3" in the database, but "1.75"' in api.get(f"/api{scenario.url}/checks/{job['id']}/").json()["error"]
    )
    assert "The live data differs from the log" in client.get(f"{scenario.url}/audit/").text


def test_downloads_with_and_without_pseudonyms_have_different_names(scenario):
    scenario.add_solutions()
    choices = [{}, {"pseudonyms": True}, {"pseudonyms": True, "documents": False}]
    assert [download_export(scenario, **options).filename for options in choices] == [
        "study.zip",
        "study_pseudonyms.zip",
        "study_data_pseudonyms.zip",
    ]


def test_a_refused_export_keeps_the_choices(scenario):
    scenario.add_solutions()
    choices = {"format": "pdf", "model": MODEL, "exam": "absent", "pseudonyms": "on"}
    client = scenario.create_page_client(scenario.lead)
    page = client.post(f"{scenario.url}/audit/export/new/", choices, follow=True).text
    assert "there is no score sheet to print" in page
    for pattern in (r'name="pseudonyms"\s+checked', r'value="pdf"\s+checked', f'value="{MODEL}" selected'):
        assert re.search(pattern, page)


def test_an_archive_of_another_installation_is_marked_as_signed_by_another_key(scenario, settings, tmp_path):
    scenario.add_solutions()
    own_archive, own_home = export_bytes(scenario, documents=False), settings.HOME
    settings.HOME = tmp_path / "other"
    other_archive, other_signer = export_bytes(scenario, documents=False), get_signer_fingerprint(settings.HOME)
    settings.HOME = own_home
    client = scenario.create_page_client(scenario.lead)
    for archive, signer, is_unknown in [
        (own_archive, "", False),
        (other_archive, "", True),
        (other_archive, other_signer, False),
    ]:
        client.post(f"{scenario.url}/audit/verify/", {"file": SimpleUploadedFile("e.zip", archive), "signer": signer})
        run_jobs()
        page = client.get(f"{scenario.url}/audit/export/").text
        assert "Verified: study" in page
        assert ("Signed by another key" in page, "note success" not in page) == (is_unknown, is_unknown)
