"""The grading page's input: repeated presses, keyboard layouts, input methods, the mouse and small viewports."""

import json

import pytest
from playwright.sync_api import expect

from benchmarks import sample
from grading.queries.answer_groups import MAX_BATCH_SIZE
from tests.support.grading_page import confirm, fetch_scores, read_marks, wait_for_cooldown
from tests.support.installation import Installation
from tests.support.judge_server import JudgeServer

SHIFT_MODIFIER = 8
HINDI_KEYS = {"KeyF": "ि", "KeyD": "्", "KeyQ": "ौ", "KeyU": "ह", "KeyC": "म", "Digit0": "०", "Digit2": "२"}


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("input"))
    site.run("import_benchmark", "hipho", sample.EXAM)
    campaigns = {
        "unaided": [("Sample_2027_2", "A line.\n\n" * 200)] * 30,
        "judged": [("Sample_2027_2", r"$\boxed{123456}$")] * 12,
        "batches": [("Sample_2027_4", r"$\boxed{C}$")] * 2 * MAX_BATCH_SIZE,
    }
    with JudgeServer() as judge:
        for campaign, solutions in campaigns.items():
            rows = [{"id": problem_id, "model": "m", "response": text} for problem_id, text in solutions]
            (site.directory / "s.json").write_text(json.dumps(rows))
            site.run("import_solutions", "s.json", "--campaign", campaign)
            site.run("campaign", campaign, "--blind", 0, "--whole-solutions", "all" if campaign == "judged" else "none")
            if campaign != "unaided":
                site.run("judge", "--campaign", campaign, "--url", judge.url, "--model", "loopback")
    with site.serve():
        yield site


@pytest.fixture
def page(open_grading_page):
    return open_grading_page("unaided")


def pause_clock(page):
    """Reload with a paused clock, so that the interval between two presses does not depend on the machine's load."""
    page.clock.install(time=0)
    page.reload()
    wait_for_cooldown(page)
    page.clock.pause_at(3600)


@pytest.mark.parametrize(("campaign", "grade_count"), [("judged", 1), ("batches", MAX_BATCH_SIZE)])
def test_a_second_press_or_click_after_250_ms_does_nothing(open_grading_page, campaign, grade_count):
    page = open_grading_page(campaign)
    pause_clock(page)
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("Saved")
    page.clock.run_for(250)
    for key in ("Enter", "Control+Enter", "Shift+Enter", "s"):
        page.keyboard.press(key)
    page.get_by_role("button", name="Confirm").click(force=True)
    assert page.locator("#marks").get_attribute("aria-busy") is None
    assert len(fetch_scores(page)) == grade_count
    page.clock.resume()
    confirm(page)
    assert len(fetch_scores(page)) == 2 * grade_count


def test_a_held_enter_and_a_double_click_each_make_one_grade(open_grading_page):
    page = open_grading_page("judged")
    page.keyboard.down("Enter")
    expect(page.locator("#status")).to_contain_text("Saved")
    wait_for_cooldown(page)
    page.keyboard.down("Enter")
    page.get_by_role("button", name="Confirm").focus()
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    assert (page.locator("#marks").get_attribute("aria-busy"), len(fetch_scores(page))) == (None, 1)
    page.get_by_role("button", name="Confirm").dblclick(delay=100)
    expect(page.locator("#marks[aria-busy]")).to_have_count(0)
    assert len(fetch_scores(page)) == 2


def test_a_second_press_after_sending_a_flag_confirms_nothing(open_grading_page):
    page = open_grading_page("judged")
    pause_clock(page)
    page.keyboard.type("!The key is wrong.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#status")).to_have_text("Flagged for the lead")
    page.keyboard.press("Control+Enter")
    assert (page.locator("#marks").get_attribute("aria-busy"), fetch_scores(page)) == (None, [])


def test_leave_as_it_is_discards_the_draft(page):
    page.keyboard.type("ff")
    confirm(page)
    page.keyboard.press("b")
    expect(page.get_by_text("You gave this 3")).to_be_visible()
    page.keyboard.type("dcAbandoned")
    page.get_by_role("link", name="Leave as it is").click()
    page.get_by_role("link", name="Back").click()
    expect(page.get_by_text("You gave this 3")).to_be_visible()
    assert (read_marks(page)[:2], page.get_by_label("Comment", exact=True).input_value()) == (["1.5", "1.5"], "")


def press_layout_key(session, code, key, modifiers=0):
    event = {"code": code, "key": key, "modifiers": modifiers}
    session.send("Input.dispatchKeyEvent", event | {"type": "keyDown", "text": key})
    session.send("Input.dispatchKeyEvent", event | {"type": "keyUp"})


def press_hindi_key(session, code):
    press_layout_key(session, code, HINDI_KEYS.get(code, "."))


def press_pinyin_key(session, code):
    """Send the events of an input method: a key that it consumed, followed by its composition."""
    event = {"code": code, "key": "Process", "windowsVirtualKeyCode": 229}
    session.send("Input.dispatchKeyEvent", event | {"type": "rawKeyDown"})
    text = "。" if code == "Period" else code[-1].lower()
    session.send("Input.imeSetComposition", {"text": text, "selectionStart": 1, "selectionEnd": 1})
    session.send("Input.dispatchKeyEvent", event | {"type": "keyUp"})


@pytest.mark.parametrize("press_key", [press_hindi_key, press_pinyin_key])
def test_shortcuts_and_digits_work_in_any_script_and_a_comment_keeps_its_text(page, press_key):
    session = page.context.new_cdp_session(page)
    for code in ("KeyF", "KeyD", "KeyQ", "KeyF", "KeyU", "Digit0", "Period", "Digit2", "KeyC"):
        press_key(session, code)
    assert read_marks(page) == ["1.5", "0", "0.5", "0.2", "", ""]
    expect(page.get_by_label("Comment", exact=True)).to_be_focused()
    expect(page.get_by_label("Comment", exact=True)).to_have_value("")
    press_key(session, "KeyF")
    expect(page.get_by_label("Comment", exact=True)).to_have_value("ि" if press_key is press_hindi_key else "f")
    assert read_marks(page) == ["1.5", "0", "0.5", "0.2", "", ""]


def test_shifted_and_punctuation_keys_of_other_layouts(page):
    session = page.context.new_cdp_session(page)
    press_layout_key(session, "KeyC", "ण", SHIFT_MODIFIER)
    press_layout_key(session, "KeyQ", ";")  # Greek
    press_layout_key(session, "KeyE", ".")  # Dvorak
    assert read_marks(page) == ["", "", "0.5", ".", "", ""]
    press_layout_key(session, "Slash", "य़", SHIFT_MODIFIER)
    expect(page.locator("#keys")).to_be_visible()


def test_undo_and_unmark_with_the_mouse(page):
    page.locator('[data-item="a1"] [data-choice="1.5"]').click()
    page.locator('[data-item="a2"] [data-choice="0"]').click()
    page.locator('[data-item="a1"] .prose').click()
    page.get_by_role("button", name="Unmark").click()
    assert read_marks(page)[:2] == ["", "0"]
    for expected in (["1.5", "0"], ["1.5", ""]):
        page.get_by_role("button", name="Undo").click()
        assert read_marks(page)[:2] == expected


def test_the_solution_is_in_a_small_viewport_and_keys_scroll_it(page):
    solution = page.locator("#solution")
    for width, height in ((780, 360), (850, 700), (400, 750)):  # The first is 1366 pixels at 175% zoom.
        page.set_viewport_size({"width": width, "height": height})
        page.reload()
        expect(page.get_by_label("Mark for a1")).to_be_focused()
        for locator in (solution, page.get_by_label("Mark for a1"), page.get_by_role("button", name="Confirm")):
            expect(locator).to_be_in_viewport(ratio=0.99)
        assert solution.bounding_box()["height"] > 200
        scroll_top = solution.evaluate("pane => pane.scrollTop")
        page.keyboard.press("Shift+Space")
        assert solution.evaluate("pane => pane.scrollTop") < scroll_top - 100
        page.keyboard.press("l")
        assert page.locator("#problem").evaluate("pane => pane.scrollTop") > 0
