"""A very long solution opens with its start and its final answer. The rest loads on request."""

import json

import pytest
from playwright.sync_api import expect

from benchmarks import sample
from tests.support.grading_page import fetch_scores
from tests.support.installation import Installation
from tests.support.scenario import CIRCUIT


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("long"))
    text = "".join(f"Step {n}: the current is $I_{{{n}}} = \\frac{{U}}{{R + {n}}}$.\n\n" for n in range(32_000))
    (site.directory / "s.json").write_text(json.dumps([{"id": CIRCUIT, "response": text + r"So $\boxed{3}$ A."}]))
    site.run("import_benchmark", "hipho", sample.EXAM)
    site.run("import_solutions", "s.json", "--campaign", "long", "--model", "m")
    with site.serve():
        yield site


def test_a_solution_of_two_megabytes_loads_in_parts_and_can_be_graded(open_grading_page):
    page = open_grading_page("long")
    text, button = page.locator("#solution .typeset"), page.get_by_role("button", name="Show the next part")
    expect(text).to_contain_text("Step 0:")
    expect(text.locator('menclose[notation="box"]')).to_have_count(1)
    expect(text).not_to_contain_text("Step 500:")
    page.route("**/part/*", lambda route: route.abort(), times=1)
    button.click()
    expect(text.get_by_role("alert")).to_contain_text("could not be loaded")
    button.click()
    expect(text).to_contain_text("Step 500:")
    expect(button).to_have_count(1)
    page.get_by_label("Mark for a1").focus()
    page.keyboard.type("ff")
    page.keyboard.press("Enter")
    expect(page.locator("#marks")).to_have_count(0)
    assert fetch_scores(page) == ["3"]
