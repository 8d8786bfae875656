"""The review page: a batch of one problem's solutions, one item at a time."""

import csv
import io
import json
import zipfile

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from benchmarks import sample
from tests.support.grading_page import (
    assert_accessible,
    confirm,
    confirm_item,
    fetch_grades,
    fetch_scores,
    read_marks,
    wait_for_cooldown,
)
from tests.support.installation import Installation
from tests.support.judge_server import JudgeServer, build_completion, build_full_marks, get_prompt
from tests.support.rubrics import write_exam_file
from tests.support.scenario import CHOICE, CIRCUIT

WORKING = "Unquoted opening {number}.\n\nOhm's law is $U = RI$.\n\nMuch later, we add the powers."
LIST_DISPLAYED_HANDLES = """rows => rows.filter((row) => {
    const box = row.querySelector(".evidence-column").getBoundingClientRect();
    const list = row.closest(".items").getBoundingClientRect();
    return box.top >= list.top - 1 && box.bottom <= list.bottom + 1;
}).map((row) => row.dataset.handle)"""


def respond_as_judge(request):
    """Give full marks with two passages for each step. Quote nothing for a2 of a solution that says "Silent"."""
    reply, prompt = build_full_marks(request), get_prompt(request)
    for item, fields in reply.items():
        fields |= {"quotes": ["$U = RI$", "we add the powers"]} if item[0] == "s" else {}
    if "c1.1" in prompt:
        reply |= {item: reply["s1.1"] | {"mark": 0} for item in ("s1.4", "d1.1", "c1.1", "s2.1", "s2.2")}
        reply["a1"] = reply["s1.1"] | {"answer": "", "mark": 0}
    if "Silent" in prompt:
        reply["a2"] |= {"answer": "", "mark": 0}
    return build_completion(json.dumps(reply))


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("review"))
    site.run("import_benchmark", "hipho", sample.EXAM)
    site.run("import_benchmark", "combigraph", sample.COMBINATORICS)
    site.run("import_benchmark", "exam", write_exam_file(site.directory))
    campaigns = {
        "study": (CIRCUIT, [WORKING.format(number=number) for number in range(3)]),
        "silent": (CIRCUIT, ["Silent. " + WORKING, *(WORKING.format(number=number) for number in range(25))]),
        "choice": (CHOICE, [f"Thought {number}.\n\nSo it is $\\boxed{{C}}$." for number in range(4)]),
        **dict.fromkeys(("draft", "tabs", "comments"), (CHOICE, [r"$\boxed{C}$"] * 3)),
        "wide": (CHOICE, [r"$$\boxed{x = " + "a + " * 17 + "C}$$"] * 2),
        "proof": ("proof_1", [WORKING] * 2),
        "options": ("combi_3", [r"I count $\boxed{3}$."] * 2),
    }
    with JudgeServer() as judge:
        judge.respond = respond_as_judge
        for campaign, (problem_id, texts) in campaigns.items():
            rows = [{"id": problem_id, "model": "m", "response": text} for text in texts]
            (site.directory / "s.json").write_text(json.dumps(rows))
            site.run("import_solutions", "s.json", "--campaign", campaign, "--options", "hidden")
            site.run("campaign", campaign, "--blind", 0)
            site.run("judge", "--campaign", campaign, "--url", judge.url, "--model", "loopback")
    with site.serve():
        yield site


def test_from_a_batch_through_a_changed_row_and_a_ruling_to_a_verified_export(site, open_grading_page, join):
    ann = open_grading_page("study", name="Ann ")
    expect(ann.locator(".outline button")).to_have_text(["a1", "a2"])
    expect(ann.locator("#marks > header")).to_contain_text("0 of 3")
    assert_accessible(ann)
    confirm_item(ann)
    ann.keyboard.type("jdkcNo value is given.")
    ann.keyboard.press("Escape")
    ann.keyboard.type("u")
    assert read_marks(ann) == ["1.5"] * 3
    ann.keyboard.type("0")
    ann.reload()
    expect(ann.locator(".criterion h3")).to_contain_text("a2")
    assert read_marks(ann) == ["1.5", "0", "1.5"]
    confirm_item(ann)
    expect(ann.locator(".criterion h3")).to_contain_text("1 solution needs it")
    expect(ann.locator(".excerpt")).to_have_text(["Ohm's law is U=RI.", "Much later, we add the powers."])
    ann.locator('[data-choice="0"]').click()
    for _ in range(3):
        confirm_item(ann)
    expect(ann.get_by_role("button", name="Confirm and save 3")).to_be_visible()
    assert fetch_grades(ann) == []
    confirm_item(ann)
    expect(ann.locator("#status")).to_have_text(f"Saved 3 grades for {CIRCUIT}")
    assert sorted((grade["kind"], grade["score"], grade["from_excerpts"]) for grade in fetch_grades(ann)) == [
        ("changed", "2", True),
        *[("confirmed", "3", True)] * 2,
    ]

    ben = open_grading_page("study", name="Ben ")
    confirm_item(ben)
    confirm_item(ben)
    lead = join(site.create_sign_in_link("Lea", "study", "lead"))
    lead.goto(ann.url.replace("/grade/", "/disputes/"))
    lead.get_by_role("link", name="Settle").click()
    expect(lead.locator(".item-comment")).to_contain_text("No value is given.")
    expect(lead.locator(".history")).to_contain_text("changed the suggestion, from excerpts")
    lead.locator('[data-item="a2"] [data-choice="1.5"]').click()
    lead.get_by_label("Reason for the ruling").fill("A model-written test ruling.")
    lead.keyboard.press("Control+Enter")
    expect(lead.get_by_text("No dispute is open")).to_be_visible()
    lead.get_by_role("link", name="Quality").click()
    expect(lead.get_by_role("row", name="excerpts")).to_contain_text("16.7%")
    assert_accessible(lead)

    site.run("export", "--campaign", "study", "--out", "study.zip")
    assert "Verified: study" in site.run("verify", "study.zip").stdout
    with zipfile.ZipFile(site.directory / "study.zip") as archive:
        rows = list(csv.DictReader(io.StringIO(archive.read("scores.csv").decode())))
        sheet = archive.read(next(name for name in archive.namelist() if name.endswith(".pdf")))
    assert sorted((row["score"], row["settled_by"], row["grades_from_excerpts"]) for row in rows) == [
        *[("3", "agreement", "2")] * 2,
        ("3", "ruling", "2"),
    ]
    sheet_text = PdfReader(io.BytesIO(sheet)).pages[0].extract_text()
    assert "* Made from excerpts, without the whole solution: 6 of 6 grades." in sheet_text
    assert "A*, B*" in sheet_text


def test_enter_displays_every_row_and_each_unquoted_solution_before_it_confirms(open_grading_page):
    page = open_grading_page("silent")
    page.set_viewport_size({"width": 1024, "height": 700})
    page.reload()
    seen_handles = set()
    while "a1" in page.locator(".criterion h3").inner_text():
        seen_handles |= set(page.locator(".item").evaluate_all(LIST_DISPLAYED_HANDLES))
        confirm_item(page)
    assert len(seen_handles) == 26
    while (
        "a2" in page.locator(".criterion h3").inner_text() and not page.locator(":focus-within > * > .caution").count()
    ):
        confirm_item(page)
    expect(page.locator("#solution")).to_be_visible()
    expect(page.locator("#solution .typeset")).to_contain_text("Silent")
    expect(page.locator(".item:focus-within")).to_contain_text("Nothing is quoted")
    assert_accessible(page)
    page.keyboard.type("kk")
    expect(page.locator("#solution")).to_be_hidden()
    assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [1024, 700]
    page.keyboard.type("z")
    marks = read_marks(page)
    assert (marks[0], marks[-3:], marks) == ("1.5", ["0"] * 3, sorted(marks, reverse=True))
    page.keyboard.type("u9")
    while not page.get_by_role("alert").count():
        confirm_item(page)
    expect(page.get_by_role("alert")).to_have_text("a2 earns 0 or 1.5.")
    page.keyboard.type("fb")
    expect(page.locator(".criterion h3")).to_contain_text("a1")
    page.keyboard.press("?")
    assert_accessible(page)


def test_a_stack_is_one_row_until_unfolded_and_a_solution_can_be_opened_and_pulled_out(open_grading_page):
    page = open_grading_page("choice")
    expect(page.locator(".excerpt:visible")).to_have_text(["So it is C."])
    page.keyboard.type("d")
    assert read_marks(page) == ["0"] * 4
    page.keyboard.type("uajo")
    expect(page.locator(".excerpt:visible")).to_have_count(4)
    expect(page.locator("#solution math.evidence")).to_be_in_viewport()
    text = page.locator("#solution .typeset").inner_text()
    page.keyboard.type("o")
    expect(page.locator("#problem")).to_be_visible()
    page.keyboard.type("dkxjxu")
    page.reload()
    page.get_by_role("button", name="Put back 1").wait_for()
    wait_for_cooldown(page)
    confirm(page)
    assert page.locator("#solution .typeset").inner_text() == text
    assert read_marks(page) == ["0"]
    confirm(page)
    assert [(grade["score"], grade["from_excerpts"]) for grade in fetch_grades(page)] == [
        ("0", False),
        *[("1", True)] * 3,
    ]


def test_a_row_changed_after_a_lost_response_opens_for_revision(open_grading_page):
    def drop_response(route):
        route.fetch()
        route.abort()

    page = open_grading_page("choice")
    page.route("**/review/save/", drop_response, times=1)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.keyboard.type("ajd")
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("All 4 were already saved, including the 1")
    expect(page.get_by_label("Mark for a1")).to_be_focused()
    page.keyboard.press("d")
    confirm(page)
    assert fetch_scores(page) == ["0", *["1"] * 3]


def test_an_option_marks_its_answer_and_an_edit_carries_over_to_the_single_page(open_grading_page):
    page = open_grading_page("options")
    key = page.locator(".criterion").get_attribute("data-key")
    assert_accessible(page)
    page.keyboard.type("d")
    expect(page.get_by_role("alert")).to_contain_text("Give the number of the option")
    page.keyboard.type(f"0{key}")
    page.get_by_role("button", name="One at a time").click()
    expect(page.get_by_label("Mark for a1")).to_have_value("1")
    page.get_by_role("button", name="Review by item").click()
    expect(page.locator(".criterion")).to_be_visible()
    confirm(page)
    assert [grade["marks"] for grade in fetch_grades(page)] == [{"a1": "1", "option": key}] * 2


def test_a_draft_from_the_single_page_keeps_its_solution_out_of_the_batch(open_grading_page):
    page = open_grading_page("draft")
    page.get_by_role("button", name="One at a time").click()
    expect(page.get_by_role("button", name="Review by item")).to_be_visible()
    wait_for_cooldown(page)
    page.get_by_label("Comment", exact=True).fill("Begun here.")
    page.get_by_role("button", name="Review by item").click()
    expect(page.get_by_role("button", name="Confirm and save 2")).to_be_visible()
    expect(page.get_by_role("button", name="Put back")).to_be_hidden()  # It would overwrite the draft.
    confirm(page)
    expect(page.get_by_label("Comment", exact=True)).to_have_value("Begun here.")


def test_a_second_tab_saves_the_marks_that_the_first_changed(open_grading_page):
    first = open_grading_page("tabs")
    second = first.context.new_page()
    second.goto(first.url)
    expect(second.locator(".excerpt:visible")).to_have_count(1)
    first.keyboard.type("ajd")
    expect(second.locator(".excerpt:visible")).to_have_count(3)
    assert read_marks(second) == ["1", "0", "1"]
    wait_for_cooldown(second)
    confirm(second)
    assert sorted(fetch_scores(second)) == ["0", "1", "1"]


def test_an_item_comment_is_kept_and_edited_on_the_single_page(open_grading_page):
    page = open_grading_page("comments")
    page.keyboard.type("acFrom the batch.")
    page.get_by_role("button", name="One at a time").click()
    expect(page.get_by_role("button", name="Review by item")).to_be_visible()
    field = page.get_by_label("Comment on a1")
    expect(field).to_have_value("From the batch.")
    page.keyboard.press("t")
    page.keyboard.press("End")
    page.keyboard.type(" Added 0.")
    page.reload()
    expect(field).to_have_value("From the batch. Added 0.")
    assert_accessible(page)
    wait_for_cooldown(page)
    confirm(page)
    [grade] = fetch_grades(page)
    assert (grade["score"], grade["comment"], grade["item_comments"]) == ("1", "", {"a1": "From the batch. Added 0."})
    page.keyboard.press("b")
    expect(field).to_have_value("From the batch. Added 0.")
    field.click()
    expect(field).to_be_focused()
    field.clear()
    wait_for_cooldown(page)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#status")).to_contain_text("Saved")
    assert [grade["item_comments"] for grade in fetch_grades(page)] == [{}]


def test_a_wide_formula_is_scaled_to_fit_its_row(open_grading_page):
    formula = open_grading_page("wide").locator(".excerpt .display").first
    assert formula.evaluate(
        "element => [element.style.fontSize !== '', element.scrollWidth - element.clientWidth]"
    ) == [
        True,
        0,
    ]


def test_a_cap_that_is_not_applied_opens_the_solution_and_is_applied_by_key(open_grading_page):
    page = open_grading_page("proof")
    page.get_by_role("button", name="c1.1").click()
    expect(page.locator("#solution .typeset")).to_be_visible()
    expect(page.locator(".criterion h3")).to_contain_text("at most 3")
    assert_accessible(page)
    page.keyboard.type("q")
    assert read_marks(page) == ["1", "0"]
