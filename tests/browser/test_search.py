"""An unfinished search continues in the page, with a real server and browser."""

import json

from playwright.sync_api import expect

from benchmarks import sample


def test_an_unfinished_search_continues_by_itself(installation, join, tmp_path):
    texts = {"heron": "A pendulum.", "ibis": "A spring.", "stork": "Another pendulum."}
    rows = ({"id": "Sample_2027_1", "model": model, "sample": 1, "response": text} for model, text in texts.items())
    (path := tmp_path / "solutions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    installation.run("import_benchmark", "hipho", sample.EXAM)
    installation.run("import_solutions", path, "--campaign", "c")
    with installation.serve():
        page = join(installation.create_sign_in_link("Lea", "c", "lead"))
        page.goto(f"{installation.url}/campaigns/1/solutions/?search=pendulum&until=1")  # It stops after one solution.
        expect(page.locator("#solution-count")).to_have_text("2")
        expect(page.locator("tbody td:nth-child(2)")).to_have_text(["heron", "stork"])
        expect(page.get_by_role("progressbar")).to_have_count(0)
