"""The grading page in Firefox, which lays out MathML differently from Chromium."""

import json
import shutil

import pytest

from benchmarks import sample
from tests.support.data import ROOT
from tests.support.firefox import ENTER, launch_firefox
from tests.support.installation import Installation
from tests.support.site import PublishedSite

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
RESPONSE = rf"$$a = b \vec{{r}} + c$$ Then ${'x + ' * 80} y$, so \boxed{{42}}. <script>window.ran = 1</script>"

pytestmark = pytest.mark.skipif(not FIREFOX, reason="Firefox is not on PATH")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("site"))
    site.run("import_benchmark", "hipho", sample.EXAM)
    (site.directory / "s.json").write_text(
        json.dumps([{"id": "Sample_2027_2", "model": "m", "response": RESPONSE}] * 3)
    )
    site.run("import_solutions", "s.json", "--campaign", "c")
    with site.serve(), launch_firefox(FIREFOX, tmp_path_factory.mktemp("profile")) as page:
        page.set_viewport(1440, 900)
        page.open_url(site.create_sign_in_link("annotator", "c", "annotator"))
        page.evaluate_script("document.querySelector('[type=password]').focus()")
        page.type_keys("a long enough phrase" + ENTER)
        link = "[...document.links].find(link => link.textContent.trim() === 'Grade')"
        page.wait_until(link)
        page.open_url(page.evaluate_script(f"{link}.href"))
        page.wait_until("document.querySelector('.desk :focus')")
        page.evaluate_script("document.fonts.ready.then(() => true)")
        yield page
        assert page.script_errors == []


def test_formula_with_a_vector_stays_on_one_line(page):
    first, *_, last = page.evaluate_script(
        "[...document.querySelectorAll('#solution .display mi')].map(term => term.getBoundingClientRect())"
    )
    assert last["left"] > first["right"]
    assert last["top"] < first["bottom"]


def test_wide_formula_scrolls_without_its_pane(page):
    overflow = "(element => element.scrollWidth - element.clientWidth)(document.querySelector('{}'))"
    assert page.evaluate_script(overflow.format("#solution .wide")) > 0
    assert page.evaluate_script(overflow.format("#solution")) == 0


def test_marking_from_the_keyboard_and_going_back(page):
    read_marks = "[...document.querySelectorAll('.item input')].map(input => input.value)"
    page.type_keys("fdq0,1j.2jf")
    marks = page.evaluate_script(read_marks)
    assert marks == ["1.5", "0", "0.5", "0,1", ".2", "0.75"]
    page.type_keys(ENTER)
    page.wait_until("document.querySelector('#status').textContent.includes('Saved')")
    grades = page.evaluate_script(
        "fetch('/api' + location.pathname.split('/grade/')[0] + '/grades/').then(r => r.json())"
    )
    assert [grade["score"] for grade in grades["results"]] == ["1.55"]
    page.wait_until(f"{read_marks}.join('') === ''")
    page.type_keys("b")
    page.wait_until(f"{read_marks}[0] === '1.5'")
    assert page.evaluate_script("window.ran") is None


def test_a_published_solution_opens_from_a_file(page, tmp_path):
    Installation(tmp_path).run("publish", ROOT / "tests/fixtures/release_632cfc4/export-physics.zip", "--out", "site")
    address = next(iter(PublishedSite(tmp_path / "site").read_solutions()))
    grading_url = page.evaluate_script("location.href")
    page.open_url(f"{(tmp_path / 'site').as_uri()}/{address}")
    page.wait_until("document.querySelector('.response math')")
    assert page.evaluate_script("getComputedStyle(document.querySelector('.panes')).display") == "grid"
    assert page.evaluate_script("document.fonts.load('1em \"STIX Two Math Core\"').then(fonts => fonts.length)") == 1
    page.open_url(grading_url)
    page.wait_until("document.querySelector('.desk :focus')")
