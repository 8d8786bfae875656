"""Writing, grading and correcting a rubric that has a deduction and a cap."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.data import ROOT
from tests.support.grading_page import assert_accessible, confirm, fetch_grades, read_marks, wait_for_cooldown
from tests.support.installation import Installation
from tests.support.rubrics import write_exam_file

MARKS_HEADER = "id,model,sample,item,mark\n"


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    installation = Installation(directory := tmp_path_factory.mktemp("rubrics"))
    installation.run("import_benchmark", "exam", write_exam_file(directory))
    for campaign, problem_id in (("steps", "proof_1"), ("whole", "proof_2"), ("totals", "proof_1")):
        rows = [{"id": problem_id, "model": "m", "response": r"A greedy placement is best, so \boxed{4}."}]
        (directory / "s.json").write_text(json.dumps(rows))
        installation.run("import_solutions", "s.json", "--campaign", campaign)
    installation.run("campaign", "steps", "--blind", "0")
    installation.run("judge", "--campaign", "steps", "--rules-only")
    for grader, marks in (("Ann", ["total,4"]), ("Ben", ["s2.1,5", "s2.2,0"])):
        (directory / "m.csv").write_text(MARKS_HEADER + "".join(f"proof_1,m,1,{mark}\n" for mark in marks))
        installation.run("import_marks", "m.csv", "--campaign", "totals", "--grader", grader)
    with installation.serve():
        yield installation


def test_a_deduction_and_a_cap_are_marked_from_the_keyboard(open_grading_page):
    page = open_grading_page("steps")
    total = page.locator(".total")
    expect(page.locator('[data-item="s1.1"] input')).to_be_focused()
    page.keyboard.type("fff")
    page.keyboard.type("2")
    page.keyboard.press("Enter")
    expect(page.get_by_text("s1.4 earns 0, 1 or 4.")).to_be_visible()
    page.keyboard.type("fv")
    expect(total).to_have_text("7 / 7 from scheme 1")
    page.keyboard.type("1")
    expect(total).to_have_text("6 / 7 from scheme 1")
    page.keyboard.type("jq")
    expect(total).to_have_text("3 / 7 from scheme 1, capped")
    assert_accessible(page)
    confirm(page)
    (grade,) = fetch_grades(page)
    marks = {"a1": "7", "s1.1": "1", "s1.2": "2", "s1.3": "1", "s1.4": "4", "d1.1": "1", "c1.1": "1"}
    assert (grade["score"], grade["marks"]) == ("3", marks)


def test_a_problem_is_marked_as_a_whole(open_grading_page):
    page = open_grading_page("whole")
    page.keyboard.type("w")
    assert read_marks(page) == ["", "6"]
    confirm(page)
    assert [grade["marks"] for grade in fetch_grades(page)] == [{"total": "6"}]


def test_a_breakdown_replaces_a_total_in_a_ruling(site, join):
    page = join(site.create_sign_in_link("Ref", "totals", "adjudicator"))
    page.get_by_role("link", name="totals").click()
    page.get_by_role("link", name="Disputes", exact=True).click()
    page.get_by_role("link", name="Settle").click()
    wait_for_cooldown(page)
    page.get_by_role("button", name="Ann 4").click()
    expect(page.locator(".total")).to_have_text("4 / 7 from a total with no breakdown")
    page.locator('[data-item="s2.1"]').get_by_role("button", name="Ben 5").click()
    page.locator('[data-item="s2.2"] input').fill("1")
    expect(page.locator(".total")).to_have_text("6 / 7 from scheme 2")
    page.get_by_label("Reason for the ruling").fill("The general case holds.")
    wait_for_cooldown(page)
    page.get_by_role("button", name="Rule").click()
    expect(page.get_by_role("row", name="The general case holds.")).to_contain_text("6")


def test_a_spreadsheet_is_previewed_and_imported_and_a_cap_is_corrected(site, join):
    page = join(site.create_sign_in_link("Lea", "whole", "lead"))
    page.get_by_label("Exam file").set_input_files(ROOT / "static/exam-template.csv")
    page.get_by_role("button", name="Preview the exam").click()
    expect(page.get_by_text("Tile the board with four")).to_be_visible()
    page.wait_for_load_state()  # The buttons do nothing until the page's modules have run.
    for item in ("s1.1", "s1.2", "s1.3", "s1.4", "d1.1", "c1.1"):
        page.locator(f'[data-item="{item}"] [data-choice]').last.click()
    expect(page.locator(".total")).to_have_text("3 / 7 from marking scheme, capped")
    assert_accessible(page)
    page.get_by_role("link", name="primes").click()
    expect(page.get_by_role("heading", name="The whole solution")).to_be_visible()
    page.get_by_role("button", name="Import exam-template").click()
    expect(page.get_by_role("row", name="exam-template")).to_contain_text("14")

    page.get_by_role("link", name="whole").click()
    page.get_by_role("link", name="Problems", exact=True).click()
    page.get_by_role("link", name="proof_1").click()
    page.locator(".row", has_text="Cap c1.1").get_by_label("Points").fill("2")
    page.get_by_label("Reason, for the audit log").fill("The jury lowered it.")
    page.get_by_role("button", name="See what this affects").click()
    expect(page.locator(".changes tbody tr")).to_have_count(1)
    expect(page.locator(".changes small")).to_have_text(["Cap: at most 3", "Cap: at most 2"])
    page.get_by_role("button", name="Apply the correction").click()
    expect(page.get_by_role("status")).to_contain_text("Corrected.")
