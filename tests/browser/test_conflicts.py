"""Marks survive what other people do meanwhile: a lease that is taken over, another grade or another ruling."""

import json

import pytest
from playwright.sync_api import expect

from benchmarks import sample
from tests.support.api_client import ApiClient
from tests.support.grading_page import assert_accessible, confirm, read_marks, wait_for_cooldown
from tests.support.installation import Installation
from tests.support.scenario import CIRCUIT, PARTLY, SAME_TOTAL

EXPIRE_LEASES = """
from django.utils import timezone
from grading.models import Claim
Claim.objects.update(expires=timezone.now())
"""


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("conflicts"))
    site.run("import_benchmark", "hipho", sample.EXAM)
    for campaign, problem_id, count in (
        ("disputes", CIRCUIT, 1),
        ("leases", CIRCUIT, 2),
        ("revision", CIRCUIT, 3),
    ):
        rows = [{"id": problem_id, "model": "m", "response": r"$\boxed{C}$"}] * count
        (site.directory / "s.json").write_text(json.dumps(rows))
        site.run("import_solutions", "s.json", "--campaign", campaign)
    for campaign in ("leases", "revision"):
        site.run("campaign", campaign, "--double", 0, "--blind", 0)
    with site.serve():
        yield site


def test_a_reload_after_a_takeover_shows_a_message_and_the_marks_until_dismissed(site, open_grading_page):
    ann = open_grading_page("leases", name="Ann ")
    ann.keyboard.type("fdqc<b>Long</b> thoughts")
    site.run("shell", "--command", EXPIRE_LEASES)
    ben = open_grading_page("leases", name="Ben ")
    for _ in range(2):
        confirm(ben, "Shift+Enter")
    for _ in range(2):
        ann.reload()
        expect(ann.get_by_role("alert")).to_contain_text(f"{CIRCUIT}: The solution that you had open was reassigned")
        expect(ann.locator("#unsaved pre")).to_have_text("a1: 1.5, a2: 0, s1.1: 0.5 <b>Long</b> thoughts")
    assert_accessible(ann)
    ann.get_by_role("button", name="Dismiss").click()
    ann.reload(wait_until="networkidle")
    expect(ann.get_by_role("alert")).to_have_count(0)


def test_a_takeover_during_a_revision_is_reported_when_the_queue_resumes(site, open_grading_page):
    ann = open_grading_page("revision", name="Ann ")
    confirm(ann, "Shift+Enter")
    ann.keyboard.type("db")
    expect(ann.get_by_text("You gave this 3")).to_be_visible()
    site.run("shell", "--command", EXPIRE_LEASES)
    open_grading_page("revision", name="Ben ")
    confirm(ann)
    expect(ann.locator("#unsaved pre")).to_have_text("a1: 0")


def test_a_dispute_shows_what_it_needs_and_keeps_a_draft_through_other_grades_and_rulings(site, join):
    ann, ben, lead = (
        ApiClient(site.url, site.create_token(name, "disputes", role))
        for name, role in (("Ann", "annotator"), ("Ben", "annotator"), ("Lea", "lead"))
    )
    for client, marks in ((ann, PARTLY), (ben, SAME_TOTAL)):
        handle = client("claim/", {})["assignment"]["handle"]
        client(f"grades/{handle}/", {"marks": marks})
    page = join(site.create_sign_in_link("Ref", "disputes", "adjudicator"))
    page.goto(f"{site.url}/campaigns/1/disputes/")
    page.get_by_role("link", name="Settle").click()
    expect(page.get_by_label("Mark for s1.3")).to_be_focused()

    page.keyboard.press("Shift+B")
    page.keyboard.type("fcBoth are right.")
    expect(page.locator(".total")).to_have_text("– / 3 2 still to mark")
    expect(page.locator(".unresolved .controls > b")).to_have_text(["s1.3", "s1.4"])
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_have_text("The graders differ on s1.3, so it needs a mark.")
    page.keyboard.type("v")
    expect(page.locator(".total")).to_have_text("3 / 3 from final answers")
    expected_marks = read_marks(page)

    def assert_draft_is_restored():
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("Your marks and reason are kept")
        expect(page.get_by_label("Reason for the ruling")).to_have_value("Both are right.")
        expect(page.get_by_label("Mark for a2")).to_be_visible()
        assert read_marks(page) == expected_marks

    ben(f"grades/{handle}/", {"marks": PARTLY, "revises": 1})
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("no longer in dispute")
    expect(page.locator("#unsaved pre")).to_contain_text("s1.3: 0.75, s1.4: 0.75 Both are right.")

    ben(f"grades/{handle}/", {"marks": SAME_TOTAL, "revises": 2})
    assert_draft_is_restored()
    stamp = lead(f"disputes/{handle}/")["stamp"]
    lead(f"disputes/{handle}/", {"marks": PARTLY, "reason": "First.", "stamp": stamp})
    assert_draft_is_restored()
    wait_for_cooldown(page)
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text(f"Ruled {CIRCUIT}: 3")
