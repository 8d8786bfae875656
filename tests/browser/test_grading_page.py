"""The grading page: its keys, and that no fault loses a mark."""

import json
import re

import pytest
from playwright.sync_api import expect

from benchmarks import sample
from tests.support.grading_page import confirm, fetch_scores, read_marks, wait_for_cooldown
from tests.support.installation import Installation

HOSTILE = (
    "<script>window.ran = 1</script> <img src=/probe onerror='window.ran = 1'> [link](javascript:window.ran=1) "
    r"![image](/probe) $\href{/probe}{x}$ and $v_0$ costs $3 or $12 $\color{white}{42}$"
)


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("grading"))
    installation.run("import_benchmark", "hipho", sample.EXAM)
    rows = [{"id": "Sample_2027_2", "model": "m", "response": HOSTILE}] * 60
    (installation.directory / "s.json").write_text(json.dumps(rows))
    installation.run("import_solutions", "s.json", "--campaign", "c")
    installation.run("campaign", "c", "--blind", "0")  # During a blind grade, the next solution is not sent ahead.
    (installation.directory / "s.json").write_text(json.dumps([rows[0] | {"id": "Sample_2027_4"}] * 2))
    installation.run("import_solutions", "s.json", "--campaign", "no scheme")
    with installation.serve():
        yield installation


@pytest.fixture
def page(open_grading_page):
    return open_grading_page("c")


def test_marking_from_the_keyboard_and_going_back(page):
    page.keyboard.type("fdq0,1j.2jqku")
    assert read_marks(page) == ["1.5", "0", "0.5", "0,1", ".2", ""]
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("s1.4 is still to mark.")
    page.keyboard.type("9")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("s1.4 earns from 0 to 0.75.")
    page.keyboard.type("fcfd 42 中文")
    page.keyboard.press("Escape")
    assert read_marks(page) == ["1.5", "0", "0.5", "0,1", ".2", "0.75"]
    expect(page.locator(".total")).to_have_text("1.55 / 3 from marking scheme")
    confirm(page)
    assert (read_marks(page), fetch_scores(page)) == ([""] * 6, ["1.55"])

    page.keyboard.press("b")
    expect(page.get_by_label("Comment", exact=True)).to_have_value("fd 42 中文")
    expect(page.get_by_label("Mark for a1")).to_be_focused()
    page.keyboard.type("jf")
    confirm(page)
    assert fetch_scores(page) == ["3"]


def test_marking_with_the_mouse_and_skipping(page):
    first = page.locator("#marks").get_attribute("action")
    page.get_by_role("button", name="Skip").click()
    expect(page.locator("#marks")).not_to_have_attribute("action", first)
    for button in page.locator('[data-choice="1.5"]').all():
        button.click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#status")).to_contain_text("Saved")
    assert fetch_scores(page) == ["3"]


def test_right_answers_are_one_key_but_steps_are_never_marked_by_it(page):
    confirm(page, "Shift+Enter")
    page.keyboard.type("d")
    page.keyboard.press("Shift+Enter")
    expect(page.get_by_role("alert")).to_have_text("s1.1 is still to mark.")
    assert (read_marks(page), fetch_scores(page)) == (["0", "1.5", "", "", "", ""], ["3"])
    page.keyboard.type("u")
    assert read_marks(page) == ["0", *[""] * 5]


def test_a_wrong_answer_is_one_key_where_there_is_no_scheme(open_grading_page):
    page = open_grading_page("no scheme")
    confirm(page, "Shift+Backspace")
    assert fetch_scores(page) == ["0"]


def test_a_shift_that_is_still_down_gives_no_verdict(page):
    page.keyboard.down("Shift")
    confirm(page)
    for key in ("Enter", "Backspace", "B", "Enter", "Space", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("alert")).to_have_text("a1 is still to mark.")
    assert (read_marks(page), fetch_scores(page)) == ([""] * 6, ["3"])


def test_the_page_opens_without_its_font_and_preloads_every_module(page):
    page.route("**/maths-core.ttf", lambda route: None)
    scripts = []
    page.on("request", lambda request: request.resource_type == "script" and scripts.append(request.url))
    page.reload(wait_until="commit")
    expect(page.get_by_label("Mark for a1")).to_be_focused()
    declared = page.locator("script[src], link[rel=modulepreload]").evaluate_all("all => all.map(e => e.src ?? e.href)")
    assert sorted(scripts) == sorted(declared)


def test_the_whole_maths_font_loads_only_for_a_rare_character(page):
    get_statuses = "document.fonts.ready.then((fonts) => [...fonts].map((font) => font.status))"
    assert page.evaluate(get_statuses) == ["loaded", "unloaded"]
    with page.expect_response("**/maths.ttf") as response:
        page.locator("#solution math mi").first.evaluate("(element) => element.textContent = '\\u{1D524}'")
    assert response.value.ok
    assert page.evaluate(get_statuses) == ["loaded", "loaded"]


def test_a_leads_top_bar_is_one_row(open_grading_page):
    page = open_grading_page("c", "lead")
    for address in (page.url, page.url.removesuffix("grade/")):
        page.goto(address)
        page.locator(".top nav a").first.evaluate("tab => tab.append(' with a very long name'.repeat(4))")
        for width in (1440, 1024):
            page.set_viewport_size({"width": width, "height": 700})
            assert page.locator(".top").bounding_box()["height"] < 50
            expect(page.get_by_role("button", name="Sign out")).to_be_in_viewport(ratio=1)


def test_marks_survive_a_reload(page):
    page.keyboard.type("fdcnote")
    page.reload()
    expect(page.get_by_label("Comment", exact=True)).to_have_value("note")
    assert read_marks(page)[:3] == ["1.5", "0", ""]


@pytest.mark.parametrize("fault", ["offline", "500", "reply lost"])
def test_the_page_stays_on_a_fault_and_a_retry_makes_one_grade(page, fault):
    def fail(route):
        if fault == "reply lost":
            route.fetch()
        return route.fulfill(status=500, body="<h1>Oops") if fault == "500" else route.abort()

    page.route("**/confirm/", fail, times=1)
    page.keyboard.type("ff")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Your marks are still here")
    assert read_marks(page)[:2] == ["1.5", "1.5"]
    confirm(page)
    assert fetch_scores(page) == ["3"]


def test_marks_survive_an_expired_login(page, request):
    page.keyboard.type("ff")
    page.context.clear_cookies()
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Sign in again").click()
    page.get_by_label("Name").fill(request.node.name[-60:])
    page.get_by_label("Password").fill("a long enough phrase")
    page.keyboard.press("Enter")
    expect(page.locator("[data-total]")).to_have_text("3")
    confirm(page)
    assert fetch_scores(page) == ["3"]


def test_a_solution_is_inert_and_the_page_fetches_only_its_own_files(page, site):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.reload(wait_until="networkidle")
    assert not [url for url in fetched if "probe" in url or not url.startswith(site.url)]
    assert (page.evaluate("window.ran"), page.locator("#solution :is(a, img, script)").count()) == (None, 0)
    expect(page.locator("#solution .prose")).to_contain_text("<script>window.ran = 1</script>")
    expect(page.locator("#solution mn").last).not_to_have_css("color", "rgb(255, 255, 255)")
    page.keyboard.press("r")
    expect(page.locator("#solution .raw")).to_have_text(HOSTILE)
    expect(page.locator("#solution .raw")).to_be_visible()


def test_a_figure_zooms_and_pans_and_keys_do_nothing_behind_it(page):
    page.keyboard.press("g")
    figure = page.locator("#zoom img")
    expect(figure).to_have_attribute("style", re.compile("width"))
    fitted = figure.bounding_box()
    page.keyboard.type("f++")
    zoomed = figure.bounding_box()
    assert zoomed["width"] == pytest.approx(fitted["width"] * 1.25**2, abs=2)
    page.mouse.move(700, 450)
    page.mouse.down()
    page.mouse.move(600, 450, steps=2)
    assert figure.bounding_box()["x"] == pytest.approx(zoomed["x"] - 100, abs=2)
    page.keyboard.press("Escape")
    expect(page.get_by_label("Mark for a1")).to_be_focused()
    assert read_marks(page) == [""] * 6


def test_a_figure_zooms_on_the_leads_page_for_its_problem(open_grading_page):
    page = open_grading_page("c", "lead")
    page.get_by_role("link", name="Problems").click()
    page.get_by_role("link", name="Sample_2027_2").click()
    small = page.get_by_alt_text("Figure 1").bounding_box()
    page.get_by_alt_text("Figure 1").click()
    expect(page.locator("#zoom img")).to_have_attribute("style", re.compile("width"))
    assert page.locator("#zoom img").bounding_box()["width"] > small["width"]


def test_the_next_solution_is_in_the_page_before_it_is_asked_for_but_waits_for_the_server(page):
    expect(page.locator("[data-waiting] math").first).to_be_attached()
    waiting, held = page.locator("[data-waiting]").element_handle(), []
    page.route("**/confirm/", lambda route: held.append(route))
    page.keyboard.type("ff")
    with page.expect_request("**/confirm/"):
        page.keyboard.press("Enter")
    page.keyboard.type("kd")
    assert (waiting.get_attribute("id"), read_marks(page)[:2]) == (None, ["1.5", "1.5"])
    held[0].continue_()
    expect(page.locator("#status")).to_contain_text("Saved")
    assert waiting.get_attribute("id") == "solution"


def test_a_draft_from_another_tab_never_replaces_the_grade(page):
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.get_by_label("Mark for a1")).to_be_focused()
    page.keyboard.type("ff")
    confirm(page)
    other.keyboard.type("z")
    other.keyboard.press("Enter")
    expect(other.get_by_role("alert")).to_contain_text("that grade stands")
    page.keyboard.press("b")
    expect(page.get_by_text("You gave this 3")).to_be_visible()
    assert (read_marks(page)[:2], fetch_scores(page)) == (["1.5", "1.5"], ["3"])


def test_a_flag_reaches_the_lead_and_leaves_the_marks_alone(page, open_grading_page):
    page.keyboard.type("f!The key, f 3, is wrong.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#status")).to_have_text("Flagged for the lead")
    page.keyboard.type("d")
    assert read_marks(page)[:3] == ["1.5", "0", ""]
    lead = open_grading_page("c", "lead", "lead ")
    lead.get_by_role("link", name="Problems").click()
    lead.get_by_role("link", name="Sample_2027_2").first.click()
    expect(lead.get_by_text("The key, f 3, is wrong.")).to_be_visible()


def test_undo_and_stray_keys_never_leave_a_mark_that_was_not_meant(page):
    page.keyboard.type("fd1u0.5uj-1j1/2")
    assert read_marks(page) == ["1.5", "0", "", "-1", "1/2", ""]
    expect(page.locator('[aria-invalid="true"]')).to_have_count(2)
    page.keyboard.type("uuuuv")
    assert read_marks(page) == ["1.5", "1.5", "", "", "", ""]
    page.keyboard.type("uu")
    page.keyboard.type("dfdv")
    assert read_marks(page) == ["0", "1.5", "0", "0.5", "0.75", "0.75"]


def test_nothing_of_one_solution_carries_over_to_the_next(page):
    page.keyboard.type("fdffffcnote")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#status")).to_contain_text("Saved")
    state = "form => [form.action, [...new FormData(form)], form.innerHTML.replace(/\\s|Saved[^<]*/g, '')]"
    wait_for_cooldown(page)
    swapped = page.locator("#marks").evaluate(state)
    page.reload()
    expect(page.get_by_label("Mark for a1")).to_be_focused()
    wait_for_cooldown(page)
    assert page.locator("#marks").evaluate(state) == swapped
