"""A lead tries two judges, compares them and chooses a panel, with a real server, worker and browser."""

import json

from playwright.sync_api import expect

from benchmarks import sample
from tests.support.judging import PROSE, respond_with_marks
from tests.support.scenario import CIRCUIT


def test_lead_tries_two_judges_and_chooses_a_panel(installation, join, judge_server, tmp_path):
    solutions, marks = tmp_path / "solutions.jsonl", tmp_path / "marks.csv"
    solutions.write_text("".join(json.dumps({"id": CIRCUIT, "model": "m", "response": PROSE}) + "\n" for _ in range(4)))
    rows = [f"{CIRCUIT},m,{number},{item},1.5" for number in (1, 2, 3) for item in ("a1", "a2")]
    marks.write_text("\n".join(["id,model,sample,item,mark", *rows]))
    installation.run("import_benchmark", "hipho", sample.EXAM)
    installation.run("import_solutions", solutions, "--campaign", "study")
    installation.run("import_marks", marks, "--campaign", "study", "--grader", "Ann")
    responders = {"careful": respond_with_marks(), "harsh": respond_with_marks(a2=0, s1_1=0)}
    judge_server.respond = lambda request: responders[request["model"]](request)
    installation.env |= {
        "OLYGRADE_JUDGE_URL": judge_server.url,
        "OLYGRADE_JUDGE_MODEL": "careful",
        "OLYGRADE_JUDGE_SECOND_MODEL": "harsh",
    }
    with installation.serve():
        page = join(installation.create_sign_in_link("Lea", "study", "lead"))
        page.get_by_role("link", name="study").click()
        page.get_by_role("link", name="Judges", exact=True).click()
        for name, model, expected_text in ("default", "careful", "100.0%"), ("second", "harsh", "−33.3%"):
            page.locator("#trial select[name=judge]").select_option(name)
            page.get_by_role("button", name="Estimate the trial").click()
            page.get_by_role("button", name=f"Try {model} on 3 solutions").click()
            row = page.get_by_role("row").filter(has=page.get_by_label(f"Use {model}"))
            expect(row).to_contain_text(expected_text, timeout=60_000)
            expect(page.locator("[data-live]")).to_have_count(0, timeout=60_000)
        expect(page.get_by_text("A right on 100.0%, B on 0.0%")).to_be_visible()
        assert installation.get_results("study", "--basis", "suggested")["judges"] == []

        page.get_by_role("link", name="harsh").click()
        page.get_by_role("link", name=CIRCUIT).first.click()
        suggestion = page.locator(".history li", has_text="harsh")
        suggestion.get_by_text("Its marks").click()
        expect(suggestion.get_by_text("a2: 0")).to_be_visible()
        page.get_by_role("link", name="Judges", exact=True).click()
        page.get_by_label("Use careful").check()
        page.get_by_label("Use harsh").check()
        page.get_by_role("button", name="Pre-fill from the ticked judges").click()
        expect(page.get_by_role("link", name="panel of careful + harsh")).to_be_visible(timeout=60_000)
        page.get_by_role("link", name="Results").click()
        page.get_by_role("link", name="Judge only").click()
        expect(page.locator(".note.judge")).to_contain_text("panel of careful + harsh (3 solutions)")
