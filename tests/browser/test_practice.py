"""A new annotator practises, and changes no result."""

import json

import pytest
from playwright.sync_api import expect

from benchmarks import sample
from tests.support.grading_page import assert_accessible, wait_for_cooldown
from tests.support.installation import Installation
from tests.support.scenario import CIRCUIT, MODEL, PARTLY


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("practice"))
    site.run("import_benchmark", "hipho", sample.EXAM)
    (site.directory / "s.json").write_text(
        json.dumps([{"id": CIRCUIT, "model": MODEL, "response": "So $I = 3$ A."}] * 2)
    )
    site.run("import_solutions", "s.json", "--campaign", "study")
    site.run("campaign", "study", "--double", 0)
    rows = [f"{CIRCUIT},{MODEL},{n},{item},{mark},About {item}." for n in (1, 2) for item, mark in PARTLY.items()]
    (site.directory / "marks.csv").write_text("\n".join(["id,model,sample,item,mark,comment", *rows]))
    site.run("import_marks", "marks.csv", "--campaign", "study", "--grader", "Expert")
    with site.serve():
        yield site


def test_new_annotator_practises_and_the_lead_sees_their_score(site, join):
    page = join(site.create_sign_in_link("Trainee", "study", "annotator"))
    results = site.run("results", "--campaign", "study", "--json").stdout
    page.get_by_role("link", name="study").click()
    page.get_by_role("link", name="Practice", exact=True).click()
    page.get_by_role("link", name="Start practising").click()
    expect(page.locator("#marks input:focus")).to_have_count(1)
    assert_accessible(page)
    wait_for_cooldown(page)
    for key in ("c", "f", "f", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("You gave 3, and the final score is 1.75. The marks differ on a2.")).to_be_visible()
    expect(page.locator('[data-item="a2"] .item-comment')).to_have_text("A grader: About a2.")
    assert MODEL not in page.content() and "Expert" not in page.content()
    assert_accessible(page)

    expect(page.get_by_role("link", name="Next")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#marks input:focus")).to_have_count(1)
    for item, mark in PARTLY.items():
        page.locator(f'[name="mark:{item}"]').fill(mark)
    wait_for_cooldown(page)
    page.keyboard.press("Enter")
    expect(page.get_by_text("You gave the final score, 1.75.")).to_be_visible()
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("No solution is left to practise on.")).to_be_visible()
    assert_accessible(page)
    assert site.run("results", "--campaign", "study", "--json").stdout == results

    lead = join(site.create_sign_in_link("Lead", "study", "lead"))
    lead.get_by_role("link", name="study").click()
    lead.get_by_role("link", name="Quality", exact=True).click()
    expect(lead.get_by_role("row", name="Trainee")).to_contain_text("50.0%")
