"""The grading page with what the rules and a judge suggest: evidence, unsure items and options."""

import json

import pytest
from playwright.sync_api import expect

from benchmarks import sample
from tests.support.grading_page import assert_accessible, confirm, fetch_grades, fetch_scores, read_marks
from tests.support.installation import Installation
from tests.support.judge_server import JudgeServer, build_completion, build_full_marks

QUOTE = r"with $a = \mu g$ it stops after \[d = \frac{v^2}{2a}\] metres"
WORKED = "The parcel slides down.\n\n" * 60 + f"Then {QUOTE}.\n\n" + "It rests.\n\n" * 60 + r"$\boxed{5.0}$ $\boxed{7}$"
STYLES = (
    r"$a_1*b_2$, \(x\), \[y\] mid-paragraph, costs $3 or $12 beside $v_0$, and $\nosuch$."
    "\n\n\\begin{align}a &= b \\\\ c &= d\\end{align}\n\n$\\begin{pmatrix} 1 \\\\ 2 \\end{pmatrix}$ \ud83d \0 end"
)
LONG = {
    "id": "Long_1",
    "context": "Early words.\n\n" + "Some context.\n\n" * 100 + "Last words.",
    "question": "Why?",
    "marking": [[f"Award 1 pt for thought {n}. Partial points: award 0.5 pt for half of it." for n in range(16)]],
    "answer": [""],
    "answer_type": ["Open-Ended"],
    "unit": [None],
    "points": [16],
    "modality": "text-only",
    "field": "Optics",
    "source": "Long",
}


def respond_as_judge(request):
    reply = build_full_marks(request)
    if "s2.2" in reply:
        reply = {
            item: fields | {"mark": 0} if item in ("a2", "s1.3", "s2.3") else fields for item, fields in reply.items()
        }
        reply["s1.2"]["sure"], reply["s2.2"]["quotes"] = False, [QUOTE]
    elif "Two doubts" in str(request):
        reply["s1.3"]["sure"] = reply["s1.9"]["sure"] = False
    elif "123456" in str(request):
        reply["a1"]["mark"] = reply["a2"]["mark"] = 0
    return build_completion(json.dumps(reply))


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("suggestions"))

    def add(campaign, problem, texts, *flags, blind=0, **more):
        rows = [{"id": problem, "model": "m", "response": text, **more} for text in texts]
        (site.directory / "s.json").write_text(json.dumps(rows))
        site.run("import_solutions", "s.json", "--campaign", campaign, *flags)
        site.run("campaign", campaign, "--blind", blind, "--whole-solutions", "all")
        site.run("judge", "--campaign", campaign, "--url", judge.url, "--model", "loopback")

    (site.directory / "Long.json").write_text(json.dumps([{"information": "None."}, LONG]))
    site.run("import_benchmark", "hipho", "Long.json")
    site.run("import_benchmark", "hipho", sample.EXAM)
    site.run("import_benchmark", "combigraph", sample.COMBINATORICS)
    with JudgeServer() as judge:
        judge.respond = respond_as_judge
        add("judged", "Sample_2027_1", [WORKED] * 12)
        add("long", "Long_1", [STYLES] * 3, reasoning="Private thoughts.")
        add("doubts", "Long_1", ["Two doubts."])
        add("sure", "Sample_2027_2", [r"$\boxed{123456}$ $\boxed{654321}$"])
        add("blind", "combi_3", [r"I count $\boxed{3}$."] * 2, "--options", "hidden", blind=1)
        add("options", "combi_3", [r"I count $\boxed{3}$."], "--options", "hidden")
    with site.serve():
        yield site


def get_highlighted_text(page):
    return "".join(page.evaluate("String([...CSS.highlights.get('evidence')][0])").split())


def test_an_unsure_item_has_the_focus_and_a_steps_evidence_is_shown_across_formulas(open_grading_page):
    page = open_grading_page("judged")
    expect(page.get_by_label("Mark for s1.2")).to_be_focused()
    expect(page.locator(".unsure")).to_have_count(1)
    expect(page.locator('[data-item="a2"] .check')).to_contain_text("7 Rules: incorrect")
    assert get_highlighted_text(page) == "Theparcelslidesdown"
    page.keyboard.press("Shift+G")
    expect(page.get_by_label("Mark for s2.2")).to_be_focused()
    assert get_highlighted_text(page) == "witha=μgitstopsafterd=v22ametres"
    expect(page.locator("math.evidence")).to_have_count(2)
    expect(page.locator("math.evidence").last).to_be_in_viewport(ratio=1)
    page.keyboard.press("r")
    assert get_highlighted_text(page) == "".join(QUOTE.split())
    page.keyboard.type("r")
    assert_accessible(page)


def test_accepting_is_one_key_and_changing_any_mark_two_more(open_grading_page):
    page = open_grading_page("judged")
    confirm(page)
    page.keyboard.press("Shift+H")
    page.keyboard.press("q")
    expect(page.locator(".total")).to_have_text("2 / 3 from scheme 1")
    confirm(page)
    changed, accepted = fetch_grades(page)
    assert (accepted["kind"], changed["kind"]) == ("confirmed", "changed")
    assert changed["marks"] == accepted["marks"] | {"s2.3": "0.5"}


def test_marking_an_unsure_item_focuses_the_next_one_and_marking_any_other_item_one_down(open_grading_page):
    page = open_grading_page("doubts")
    page.keyboard.type("dqd")
    page.keyboard.press("Shift+A")
    page.keyboard.type("qd")
    assert read_marks(page) == ["0.5", "0", "0", *["1"] * 5, "0.5", "0", *["1"] * 6]


def test_with_no_unsure_item_the_focus_passes_over_what_the_rules_decided(open_grading_page):
    page = open_grading_page("sure")
    expect(page.locator(".check .incorrect")).to_have_count(2)
    expect(page.get_by_label("Mark for s1.1")).to_be_focused()


def test_a_verdict_neither_changes_nor_confirms_a_suggestion(open_grading_page):
    page = open_grading_page("judged")
    suggested = read_marks(page)
    for key in ("Shift+Enter", "Shift+Backspace"):
        page.keyboard.press(key)
        expect(page.get_by_role("alert")).to_contain_text("No answer is left to mark")
    assert (read_marks(page), fetch_grades(page)) == (suggested, [])


def test_a_right_option_is_one_key_and_a_wrong_one_still_needs_its_number(open_grading_page):
    page = open_grading_page("blind")
    confirm(page, "Shift+Enter")
    page.keyboard.press("Shift+Backspace")
    expect(page.get_by_role("alert")).to_contain_text("Give the number of the option")
    assert (read_marks(page), fetch_scores(page)) == (["0", ""], ["1"])


def test_switching_scheme_and_the_level_that_counts(open_grading_page):
    page = open_grading_page("judged")
    page.keyboard.type("ajjf")
    expect(page.locator(".total")).to_have_text("3 / 3 from scheme 2")
    page.keyboard.type("a")
    expect(page.get_by_label("Mark for s1.1")).to_be_focused()


def test_with_16_steps_a_key_touches_one_step_and_typing_a_comment_none(open_grading_page):
    page = open_grading_page("long")
    page.keyboard.type("0.25")
    page.keyboard.press("Shift+P")
    page.keyboard.type("qc1 0 fd 16")
    assert read_marks(page) == ["0.25", *["1"] * 14, "0.5"]


def test_every_style_is_typeset_and_long_context_and_reasoning_are_folded(open_grading_page):
    page = open_grading_page("long")
    page.set_viewport_size({"width": 1024, "height": 700})
    expect(page.locator("#solution math")).to_have_count(6)
    expect(page.locator("#solution .latex")).to_have_text(r"$\nosuch$")
    expect(page.locator("#solution .typeset")).to_contain_text("costs $3 or $12 beside")
    expect(page.locator("#solution .typeset")).to_contain_text("end")
    expect(page.locator("#problem").get_by_text("Last words.")).to_be_visible()
    for key, pane, words in (("i", "#problem", "Early words."), ("m", "#solution", "Private thoughts.")):
        expect(page.locator(pane).get_by_text(words)).to_be_hidden()
        page.keyboard.press(key)
        expect(page.locator(pane).get_by_text(words)).to_be_in_viewport()
    assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [1024, 700]
    page.keyboard.press("?")
    assert_accessible(page)


def test_an_option_is_confirmed_corrected_disputed_and_recorded_with_its_answer_in_step(site, join, open_grading_page):
    ann, ben = open_grading_page("options", name="Ann "), open_grading_page("options", name="Ben ")
    expect(ann.locator("#problem img")).to_be_visible()
    expect(ann.get_by_text("Reference solution")).to_be_visible()
    expect(ann.get_by_text("The model was not shown these options")).to_be_visible()
    expect(ann.locator(".given")).to_have_text("3")
    expect(ann.locator(".option.chosen .prose")).to_have_text("3")
    key = ann.locator(".option", has_text="key").get_attribute("data-choice")
    _, option = read_marks(ann)
    assert_accessible(ann)
    confirm(ann)

    for keys, expected_marks in ((key, ["1", key]), ("0", ["0", "0"]), ("f", ["1", key]), ("d", ["0", ""])):
        ben.keyboard.type(keys)
        assert read_marks(ben) == expected_marks
    ben.keyboard.press("Enter")
    expect(ben.get_by_role("alert")).to_contain_text("Give the number of the option")
    ben.get_by_text("None of them").click()
    confirm(ben)
    assert fetch_scores(ann) == fetch_scores(ben) == ["0"]

    lead = join(site.create_sign_in_link("Lea", "options", "lead"))
    campaign = ann.url.removesuffix("grade/")
    lead.goto(f"{campaign}disputes/")
    lead.get_by_role("link", name="Settle").click()
    expect(lead.locator('[data-item="option"] input')).to_be_focused()
    assert_accessible(lead)
    lead.keyboard.type(f"{option}cIt does say 3.")
    lead.keyboard.press("Control+Enter")
    expect(lead.get_by_text("No dispute is open")).to_be_visible()
    lead.goto(f"{campaign}solutions/{fetch_grades(ann)[0]['handle']}/")
    expect(lead.locator(".option.chosen .prose")).to_have_text("3")
    assert_accessible(lead)
    record = lead.url
    lead.get_by_text("Reopen", exact=True).click()
    lead.get_by_label("Reason for reopening").fill("Look again.")
    lead.get_by_role("button", name="Reopen this solution").click()
    expect(lead.get_by_role("status")).to_contain_text("back in the queue")
    lead.goto(record)
    expect(lead.get_by_text("set aside", exact=True)).to_have_count(3)
