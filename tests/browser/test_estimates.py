"""From choosing the policy to a settled medal, with a real server and browser."""

from playwright.sync_api import expect

from benchmarks import sample
from tests.support.grading_page import wait_for_cooldown
from tests.support.sampling import write_study_files


def test_a_lead_chooses_the_policy_and_a_few_grades_settle_the_medal(installation, join, tmp_path):
    solutions, marks = write_study_files(tmp_path)
    installation.run("import_benchmark", "hipho", sample.EXAM)
    installation.run("import_solutions", solutions, "--campaign", "study")
    installation.run("import_marks", marks, "--campaign", "study", "--judge", "judge")
    installation.run("campaign", "study", "--double", 0, "--blind", 0)
    with installation.serve():
        page = join(installation.links[0], "Lea")
        page.get_by_role("link", name="study").click()
        page.get_by_role("link", name="Settle the medals with less marking").click()
        expect(page.locator("#exams td", has_text="open")).to_contain_text("0.00–12.00")
        page.get_by_role("button", name="Settle medals by sampling").click()
        expect(page.locator(".outlook")).to_contain_text("0 of 1")
        page.locator(".outlook").get_by_role("link", name="Grade").click()

        graded = 0
        page.wait_for_url("**/grade/**")
        while page.locator("#marks").count():
            form = page.locator(f'#marks[action="{page.locator("#marks").get_attribute("action")}"]')
            wait_for_cooldown(page)
            page.keyboard.press("Enter")
            expect(form).to_have_count(0)
            expect(page.locator("#marks, .page")).to_be_visible()
            graded += 1
        page.get_by_role("link", name="See the estimates").click()

        expect(page.locator(".outlook")).to_contain_text(f"{graded} of 100")
        expect(page.locator(".outlook")).to_contain_text("The sampler needs no more grades.")
        expect(page.locator("#exams td.gold")).to_contain_text("≈12.00")
        assert graded < 50
        page.get_by_role("link", name="≈12.00").click()
        expect(page.locator("#draws tbody tr")).to_have_count(graded)
        page.get_by_role("link", name="Tables").click()
        expect(page.locator("#leaderboard")).to_contain_text("unsettled")
    assert installation.get_results("study", "--basis", "estimated")["models"][0]["exams"][0]["medal"] == "gold"
