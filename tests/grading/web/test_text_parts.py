import re
from html import unescape

from grading.markup.long_text import select_initial_ranges
from tests.support.scenario import CHOICE

PARAGRAPHS = "".join(f"Line {number} has $x_{{{number}}}$ and {'more words ' * 20}.\n\n" for number in range(800))
GAP = re.compile(r'<p class="note text-gap">.*?data-part-url="(.*?)".*?</p>')


def test_the_parts_of_a_long_solution_hold_each_paragraph_once(scenario):
    scenario.add_solutions(text=f"{PARAGRAPHS}<answer>3 A</answer>")
    client = scenario.create_page_client(scenario.ann)
    html = client.get(f"{scenario.url}/grade/").text.partition('<pre class="raw">')[0]
    assert ("Line 400" not in html, html.count('"section-title">Answer')) == (True, 1)
    while gap := GAP.search(html):
        html = html.replace(gap[0], client.get(url := unescape(gap[1])).text)
    assert re.findall(r"<p>Line (\d+) has <", html) == list(map(str, range(800)))
    other = scenario.add_solutions(problem=CHOICE)
    assert client.get(re.sub(r"grade/\w+", f"grade/{other.handle}", url)).status_code == 404


def test_the_initial_ranges_include_the_evidence_and_an_answer_in_the_middle():
    text = f"{PARAGRAPHS}$\\boxed{{3}}$\n\n{PARAGRAPHS}"
    ranges = select_initial_ranges(text, [(50_000, 50_040)])
    assert len(ranges) == 4
    for offset in (0, 50_000, 50_039, len(PARAGRAPHS) + 5, len(text) - 1):
        assert any(start <= offset < end for start, end in ranges)
    assert select_initial_ranges(text[:90_000], []) == [(0, 90_000)]
