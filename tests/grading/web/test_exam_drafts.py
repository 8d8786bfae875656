import io
import json
import os
import re
import shutil

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from benchmarks import sample
from grading.models import LibraryExam, Role
from tests.support.rubrics import PROOF_ENTRY, write_exam_file


@pytest.fixture
def client(scenario, settings, tmp_path):
    settings.HOME = tmp_path / "home"
    return scenario.create_page_client(scenario.lead)


def upload_exam(client, path):
    return client.post("/exam-drafts/", {"file": SimpleUploadedFile(path.name, path.read_bytes())})


def is_stored():
    return LibraryExam.objects.filter(key="Proofs").exists()


def test_a_draft_shows_its_figures_to_its_uploader_only_and_is_stored_on_confirmation(scenario, client, tmp_path):
    (directory := tmp_path / "exam").mkdir()
    write_exam_file(directory, PROOF_ENTRY | {"image_question": ["ramp.png"], "solution": ["<script>A</script>", "B"]})
    shutil.copy(sample.EXAM.parent / "figures/ramp.png", directory)
    shutil.make_archive(tmp_path / "exam", "zip", directory)
    url = upload_exam(client, tmp_path / "exam.zip").url
    page = client.get(url).text
    assert all(text in page for text in ("Reference solution 2", "&lt;script&gt;A", "at most 3"))
    image_url = re.search(r'<img src="([^"]+)" alt="Figure 1"', page)[1]
    assert client.get(image_url)["Content-Type"] == "image/png"
    other_client = scenario.create_page_client(scenario.add_member("Other", Role.LEAD))
    assert [other_client.get(address).status_code for address in (url, image_url)] == [404, 404]
    assert not is_stored()
    assert "Exams: 1 (1 new or changed)" in client.post(f"{url}import/", follow=True).text
    assert is_stored()
    assert client.get(url).status_code == 404


def test_an_invalid_discarded_or_expired_draft_leaves_no_file(client, settings, tmp_path):
    upload_exam(client, write_exam_file(tmp_path, scoring=None))
    assert "both answers and a marking scheme" in client.get("/").text
    upload_exam(client, write_exam_file(tmp_path))
    (directory,) = (settings.HOME / "exam-drafts").iterdir()
    os.utime(directory, (0, 0))
    client.post(f"{upload_exam(client, write_exam_file(tmp_path)).url}discard/")
    assert list((settings.HOME / "exam-drafts").iterdir()) == []
    assert not is_stored()


def test_a_dry_run_stores_nothing(scenario, tmp_path):
    path = write_exam_file(tmp_path)
    call_command("import_benchmark", "exam", path, "--dry-run", stdout=(stdout := io.StringIO()))
    assert "Problems: 2. Schemes: 2. Steps: 6. Figures: 0. Nothing was stored." in stdout.getvalue()
    data = {"benchmark": "exam", "file": SimpleUploadedFile(path.name, path.read_bytes()), "dry_run": True}
    assert "Problems: 2" in json.dumps(scenario.create_api_client(scenario.lead).post("/api/exams/", data).json())
    assert not is_stored()


def test_the_page_the_command_and_the_api_accept_an_encoding(scenario, client, tmp_path):
    (path := tmp_path / "Proofs.csv").write_text("id,question,full_mark\np,Prove Erdős’s bound.,7\n", "cp1250")
    url = client.post(
        "/exam-drafts/", {"file": SimpleUploadedFile(path.name, path.read_bytes()), "encoding": "cp1250"}
    ).url
    assert "Prove Erdős’s bound." in client.get(url).text
    assert "(1 new or changed)" in client.post(f"{url}import/", follow=True).text
    call_command("import_benchmark", "exam", path, "--encoding", "cp1250", stdout=(stdout := io.StringIO()))
    assert "(0 new or changed)" in stdout.getvalue()
    data = {"benchmark": "exam", "file": SimpleUploadedFile(path.name, path.read_bytes()), "encoding": "cp1250"}
    assert "(0 new or changed)" in scenario.create_api_client(scenario.lead).post("/api/exams/", data).text
