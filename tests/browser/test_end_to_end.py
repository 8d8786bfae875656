"""IPhO 2025 from upload to a verified export, with real solutions, server, worker and browser."""

import json
import shutil
import zipfile

from playwright.sync_api import expect

from tests.support.grading_page import confirm_item, wait_for_cooldown


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def create_invitation(lead, name, role):
    click(lead, "Team", "link")
    lead.get_by_label("Name").fill(name)
    lead.get_by_label("Role").select_option(role)
    click(lead, "Add")
    return lead.locator(".secret").inner_text()


def disable_cooldown(route):
    """Serve the cooldown's module with no delay, which would add minutes here. `test_input` covers it."""
    response = route.fetch()
    route.fulfill(response=response, body=response.text().replace("COOLDOWN_MS = 500", "COOLDOWN_MS = 0"))


def grade_everything(page, *, dissent=False):
    """Confirms each item of each batch. Returns how many solutions, and how many showed a figure."""
    page.route("**/cooldown.js", disable_cooldown)
    click(page, "Grade", "link")
    expect(page.locator("#marks")).to_be_visible()
    graded = with_figures = 0
    while page.locator("#marks").count():
        assert "gemini" not in page.content().lower() + page.url
        wait_for_cooldown(page)
        page.wait_for_function("() => [...document.querySelectorAll('#problem img')].every(i => i.naturalWidth)")
        solution_count = len(json.loads(page.locator("#batch").text_content()))
        graded += solution_count
        with_figures += solution_count * bool(page.locator("#problem img").count())
        form = page.locator(f'#marks[data-draft="{page.locator("#marks").get_attribute("data-draft")}"]')
        while form.count():
            assert page.locator(".excerpt").count()
            if dissent and (step := page.locator('.item[data-item="s1.2"] [data-choice="0"]')).count():
                page.keyboard.press("a")
                step.first.click()
                dissent = False
            confirm_item(page)
    expect(page.get_by_role("heading", name="Nothing for you to grade")).to_be_visible()
    return graded, with_figures


def test_ipho_2025_from_prefill_to_a_verified_export(installation, judge_server, real_data, hipho, join, tmp_path):
    installation.env |= {"OLYGRADE_JUDGE_URL": judge_server.url, "OLYGRADE_JUDGE_MODEL": "loopback"}
    with installation.serve():
        lead = join(installation.links[0], "Lea")
        lead.get_by_label("Benchmark").select_option("hipho")
        lead.get_by_label("Dataset").set_input_files(shutil.make_archive(tmp_path / "h", "zip", real_data, "hipho"))
        click(lead, "Import exams")
        expect(lead.get_by_role("status")).to_contain_text("Problems: 403. Schemes: 240. Steps: 1,037.")
        lead.get_by_label("New campaign").fill("ipho")
        click(lead, "Create")
        click(lead, "Import solutions", "link")
        lead.get_by_label("Solutions files").set_input_files(real_data / "hipho-solutions/ipho2025.jsonl")
        click(lead, "Preview")
        click(lead, "Import 78 solutions")
        click(lead, "Go to the campaign", "link")
        lead.get_by_label("Share of grades made blind").fill("0")
        click(lead, "Save policy")
        click(lead, "Ask loopback about 78 solutions")
        expect(lead.locator("#prefill")).to_contain_text("78 pre-filled, 0 not.", timeout=90_000)
        assert 0 < len(judge_server.requests) < 78  # The rules settle the rest.
        (exam,) = [exam for exam in hipho.exams if exam.id == "IPhO_2025"]
        with_images = 2 * sum(bool(problem.figures) for problem in exam.problems)

        ann, ben = (join(create_invitation(lead, name, "annotator")) for name in ("Ann", "Ben"))
        referee = join(create_invitation(lead, "Ref", "adjudicator"))
        assert grade_everything(ann) == (78, with_images)
        expect(ann.get_by_text("One person’s marks do not become final")).to_be_visible()
        assert grade_everything(ben, dissent=True) == (78, with_images)
        assert with_images > 40

        click(referee, "ipho", "link")
        click(referee, "Settle disputes", "link")
        click(referee, "Settle", "link")
        expect(referee.locator(".item:visible .controls > b")).to_have_text(["s1.2"])
        expect(referee.locator(".item:visible .suggested")).to_contain_text("Judge:")
        referee.keyboard.type("f")
        referee.keyboard.press("Enter")
        expect(referee.get_by_role("alert")).to_have_text("Give a reason for the ruling.")
        referee.keyboard.type("A model-written test ruling.")
        referee.keyboard.press("Control+Enter")
        expect(referee.get_by_text("No dispute is open")).to_be_visible()

        click(lead, "Results", "link")
        displayed_scores = sorted(map(float, lead.locator("td.gold a").all_inner_texts()))
        click(lead, "Download score sheets", "link")
        click(lead, "Prepare export")
        with lead.expect_download() as download:
            click(lead, "Download", "link")
        download.value.save_as(tmp_path / "ipho.zip")

    for basis in ("final", "suggested"):  # The ruling went the judge's way.
        assert (
            sorted(m["exams"][0]["score"] for m in installation.get_results("ipho", "--basis", basis)["models"])
            == displayed_scores
        )
    assert "Verified: ipho (final)" in installation.run("verify", "ipho.zip").stdout
    with zipfile.ZipFile(tmp_path / "ipho.zip") as genuine, zipfile.ZipFile(tmp_path / "changed.zip", "w") as changed:
        for name in genuine.namelist():
            content = genuine.read(name)
            changed.writestr(name, content.replace(b",a1,0.2", b",a1,0", 1) if name == "marks.csv" else content)
    assert "marks.csv: line" in installation.run("verify", "changed.zip", fails=True).stderr
