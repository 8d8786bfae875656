"""The published site in Chromium, from file:// and under a path of a static server."""

import json
import re
import shlex
import threading
from decimal import ROUND_HALF_UP, Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from benchmarks import sample
from tests.support.installation import Installation
from tests.support.judge_server import build_completion, build_full_marks
from tests.support.site import PublishedSite, write_recorded_marks

CAMPAIGN = ("--campaign", "study")
READ_TABLE = "table => [...table.rows].map(row => [...row.cells].map(cell => cell.firstChild?.textContent ?? ''))"
ATTACK = '</script><img src=x onerror="window.attacked=1"><script>window.attacked=1</script>'


def publish_campaign(installation):
    installation.run("export", *CAMPAIGN, "--out", "study.zip", "--no-documents")
    installation.run("publish", "study.zip", "--out", "public site")
    return installation.directory / "public site"


def round_figure(value):
    return str(Decimal(str(value)).quantize(Decimal("0.1"), ROUND_HALF_UP))


def read_cells(page, table_id):
    """Return the text of each cell by its row's and its column's heading."""
    header, *rows = page.locator(f"#{table_id} table").evaluate(READ_TABLE)
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


@pytest.fixture(scope="module")
def study(real_data, tmp_path_factory):
    """The IPhO 2025 study, whose grades are the recorded judge's marks, and so are model-labelled."""
    if not (directory := real_data / "ipho-study").is_dir():
        pytest.skip("ipho-study is absent")
    installation = Installation(tmp_path_factory.mktemp("study"))
    installation.run("import_benchmark", "hipho", real_data / "hipho/IPhO_2025.json")
    installation.run("import_solutions", directory / "solutions.jsonl", *CAMPAIGN)
    installation.run("campaign", "study", "--double", "0")
    installation.replies = write_recorded_marks(directory, installation.directory / "marks.csv")
    installation.run("import_marks", "marks.csv", *CAMPAIGN, "--grader", "model-labelled")
    installation.site = publish_campaign(installation)
    return installation


def test_every_figure_equals_the_results_command(study, visit):
    page, results = visit((study.site / "index.html").as_uri()), study.get_results("study")
    leaderboard = read_cells(page, "leaderboard")
    mns = {by: read_cells(page, f"mns-{by}") for by in ("modality", "field")}
    ranking = page.locator(".ranking tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.querySelectorAll('a, .medal')].map(element => element.textContent))"
    )
    assert results["final"] and len(results["models"]) == len(ranking) == 14
    for model in results["models"]:
        name, (exam,) = model["model"], model["exams"]
        medals = {medal.title(): str(count) for medal, count in model["medals"].items()}
        assert leaderboard[name] == {"IPhO 2025": round_figure(exam["score"]), **medals}
        assert [name, exam["medal"], round_figure(exam["score"])] in ranking
        for by, values in model["mns"].items():
            assert mns[by][name] == {category: round_figure(value) for category, value in values.items()}
    expect(page.locator(".finding")).to_contain_text("no model from the next")
    for name, url in page.locator(".ranking th a").evaluate_all("links => links.map(a => [a.textContent, a.href])"):
        page.goto(url)
        expected = [leaderboard[name]["IPhO 2025"], *mns["modality"][name].values(), *mns["field"][name].values()]
        assert sorted(page.locator(".metrics strong").all_text_contents()) == sorted(expected)
        scores = page.locator(".breakdown .score").all_text_contents()
        assert len(scores) == 39 and round_figure(sum(map(Decimal, scores))) == expected[0]


@pytest.mark.parametrize("width", [390, 1440])
def test_a_score_opens_down_to_the_mark_of_a_step(study, visit, width):
    page, urls = visit("about:blank"), []
    page.set_viewport_size({"width": width, "height": 844})
    page.on("request", lambda request: urls.append(request.url))

    def assert_page_fits():
        assert page.evaluate("document.documentElement.scrollWidth") == width

    for name in ("charts", "exams", "methods", "index"):
        page.goto((study.site / f"{name}.html").as_uri())
        assert_page_fits()
    page.locator("#mns-modality tr", has_text="MiniMax M2.7").get_by_role("link").first.click()
    expect(page.locator(".metric:visible")).to_contain_text("It is the mean, over 8 problems")
    expect(page.locator(".breakdown tbody tr:visible")).to_have_count(8)
    assert_page_fits()
    page.locator(".breakdown tr", has_text="IPhO_2025_1_A_2").locator(".score").click()
    expect(page.locator(".verdict")).to_contain_text(re.compile(r"MiniMax M2.7, sample 1\s+0.4\s+of 0.5"))
    page.reload()  # The address alone leads to the solution.
    step, verdict = page.locator('[data-item="s1.3"]'), study.replies["IPhO_2025_1_A_2", "MiniMax M2.7", 1]["s1.3"]
    expect(step.locator(".score")).to_have_text(f"{verdict['mark']:g}")
    expect(step).to_contain_text("Award 0.1 pt if the answer correctly gives the numerical value")
    expect(step.locator(".opinion")).to_contain_text("Person 1")
    expect(page.locator(".response math").first).to_be_visible()
    assert_page_fits()
    font_states = page.evaluate("Promise.all([...document.fonts].map(font => font.load().then(() => font.status)))")
    assert font_states == ["loaded", "loaded"]  # The core subset and the whole maths font.
    assert [url for url in urls if not url.startswith(study.site.as_uri())] == []


def test_the_command_on_the_methods_page_verifies_the_archive_beside_it(study, visit):
    page = visit((study.site / "methods.html").as_uri())
    program, *arguments = shlex.split(page.locator(".command").inner_text())
    reader = Installation(study.site / "archive")
    assert program == "olygrade" and "Verified: study (final)" in reader.run(*arguments).stdout
    assert not reader.home.exists()
    assert PublishedSite(study.site).list_broken_links() == []


def test_under_a_path_of_a_server_text_is_inert_and_quotes_are_highlighted(installation, judge_server, visit):
    text = f"{ATTACK} [link](https://example.invalid) ![](https://example.invalid/a.png)\n\nOhm's law applies."
    row = {"id": "Sample_2027_2", "model": f"../{ATTACK}", "response": text, "reasoning": ATTACK}
    (installation.directory / "solutions.jsonl").write_text(json.dumps(row))
    verdict = {"reason": ATTACK, "quotes": ["Ohm's law applies"]}
    judge_server.respond = lambda request: build_completion(
        json.dumps({item: fields | verdict for item, fields in build_full_marks(request).items()})
    )
    installation.run("import_benchmark", "hipho", sample.EXAM)
    installation.run("import_solutions", "solutions.jsonl", *CAMPAIGN)
    installation.run("judge", *CAMPAIGN, "--url", judge_server.url, "--model", ATTACK)
    publish_campaign(installation)
    handler = partial(SimpleHTTPRequestHandler, directory=installation.directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = visit(f"http://127.0.0.1:{server.server_port}/public%20site/")
        for name in ("Charts", "Methods", "Leaderboard"):
            page.get_by_role("link", name=name, exact=True).click()
            expect(page.locator("main")).to_contain_text(ATTACK)
            expect(page.locator("main :is(img, script)")).to_have_count(0)
        page.locator(".ranking td.value a").click()
        page.locator(".breakdown .score").click()
        expect(page.locator(".response .prose")).to_contain_text(ATTACK)
        expect(page.locator("#solution :is(img, script), .response a")).to_have_count(0)
        page.locator('[data-evidence="s1.1"]').click()
        assert page.evaluate("[...CSS.highlights.get('evidence')].map(String)") == ["Ohm's law applies"]
        assert page.evaluate("window.attacked") is None
        page.goto(page.url + "9")
        expect(page.get_by_role("alert")).to_contain_text("This edition has no such solution")
        assert page.locator(".statement img").first.evaluate("image => image.decode().then(() => image.naturalWidth)")
        server.shutdown()
