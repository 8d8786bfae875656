"""Reading and driving the grading page in a browser."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


def read_marks(page):
    return page.locator(".item input").evaluate_all("inputs => inputs.map(input => input.value)")


def fetch_grades(page):
    """Return the signed-in member's grades, newest first."""
    url = page.url.partition("/grade/")[0].replace("/campaigns/", "/api/campaigns/")
    return page.request.get(f"{url}/grades/").json()["results"]


def fetch_scores(page):
    return [grade["score"] for grade in fetch_grades(page)]


def wait_for_cooldown(page):
    """Wait until the displayed solution, if there is one, accepts a confirmation."""
    expect(page.locator('.desk.loading, #marks[aria-busy], #marks [aria-disabled="true"]')).to_have_count(0)


def confirm(page, key="Enter"):
    wait_for_cooldown(page)
    form = page.locator(f'#marks[data-draft="{page.locator("#marks").get_attribute("data-draft")}"]')
    page.keyboard.press(key)
    expect(form).to_have_count(0)
    expect(page.locator("#status")).to_contain_text("Saved")
    wait_for_cooldown(page)


def confirm_item(page):
    """Press Enter on the review page, and wait until it has displayed more rows, another item or another page."""
    wait_for_cooldown(page)
    page.keyboard.press("Enter")
    expect(page.locator("#marks[aria-busy]")).to_have_count(0)
    page.wait_for_load_state()
    wait_for_cooldown(page)


def assert_accessible(page):
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        violations = Axe().run(page).response["violations"]
        serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
        assert [(theme, violation["id"], [node["html"] for node in violation["nodes"]]) for violation in serious] == []
