"""A lead appeals a mark, and corrects a problem and reverts that, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from benchmarks import sample
from tests.support.installation import Installation
from tests.support.scenario import CIRCUIT, PARTLY


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    """Two campaigns, each with one solution whose two grades agree."""
    installation = Installation(directory := tmp_path_factory.mktemp("corrections"))
    installation.run("import_benchmark", "hipho", sample.EXAM)
    (directory / "s.json").write_text(json.dumps([{"id": CIRCUIT, "model": "heron", "response": "Working."}]))
    rows = [f"{CIRCUIT},heron,1,{item},{mark}\n" for item, mark in PARTLY.items()]
    (directory / "m.csv").write_text("".join(["id,model,sample,item,mark\n", *rows]))
    for campaign in ("corrections", "appeals"):
        installation.run("import_solutions", "s.json", "--campaign", campaign)
        for grader in ("Ann", "Ben"):
            installation.run("import_marks", "m.csv", "--campaign", campaign, "--grader", grader)
    with installation.serve():
        yield installation


def open_lead_page(site, join, campaign, link_name):
    page = join(site.create_sign_in_link(f"Lead of {campaign}", campaign, "lead"))
    page.get_by_role("link", name=campaign, exact=True).click()
    page.get_by_role("link", name=link_name, exact=True).first.click()
    return page


def test_enter_only_previews_a_correction_and_a_revert_restores_the_grades(site, join):
    page = open_lead_page(site, join, "corrections", "Problems")
    page.get_by_role("link", name=CIRCUIT).click()
    page.locator('[name="1:points"]').nth(0).fill("0.6")
    page.locator('[name="1:points"]').nth(1).fill("0.9")
    for reason in ("A typo", "The jury's erratum"):  # The second Enter is on the preview, which has the apply button.
        page.get_by_label("Reason, for the audit log").fill(reason)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.get_by_text("Nothing is changed yet.")).to_be_visible()
    expect(page.locator(".changes")).to_contain_text("Award 0.6 pt")
    page.get_by_role("button", name="Apply the correction").click()
    expect(page.get_by_text("Corrected: The jury's erratum")).to_be_visible()
    page.get_by_role("button", name="Revert this correction").click()
    page.get_by_label("Reason, for the audit log").fill("It was for another year")
    page.get_by_role("button", name="Revert the correction").click()
    expect(page.get_by_text("Grades that count again: 2.")).to_be_visible()


def test_an_appealed_mark_is_changed_on_the_dispute_page(site, join):
    page = open_lead_page(site, join, "appeals", "Solutions")
    page.get_by_role("link", name=CIRCUIT).first.click()
    page.get_by_role("link", name="Appeal", exact=True).click()
    page.get_by_label("Reason.").fill("The third step is there")
    page.get_by_role("button", name="Send to adjudication").click()
    page.get_by_role("link", name="Open the dispute").click()
    expect(page.get_by_text("A lead appealed this mark: The third step is there")).to_be_visible()
    page.locator('[data-item="s1.3"] input').fill("0.75")
    page.get_by_label("Reason for the ruling").fill("It is")
    page.get_by_role("button", name="Rule").click()
    expect(page.get_by_role("heading", name="Disputes").first).to_be_visible()
    expect(page.get_by_role("cell", name="2.5", exact=True)).to_be_visible()


def test_a_bar_shows_while_a_tab_loads_and_not_after_it_is_cancelled(site, join):
    page = open_lead_page(site, join, "appeals", "Problems")
    page.wait_for_load_state()
    page.route("**/results/", lambda _: None)  # The request stays pending.
    # Playwright's own actions would wait for the navigation.
    displays = page.evaluate("""async () => {
        const getDisplay = () => getComputedStyle(document.querySelector("header progress")).display;
        const displays = [getDisplay()];
        document.querySelector('nav a[href$="/results/"]').click();
        await new Promise((resolve) => setTimeout(resolve, 100));
        displays.push(getDisplay());
        await new Promise((resolve) => {
            navigation.addEventListener("navigateerror", resolve);
            window.stop();
        });
        return [...displays, getDisplay()];
    }""")
    assert displays == ["none", "block", "none"]
