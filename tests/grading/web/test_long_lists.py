import html
import re
from itertools import product

import pytest

from grading.actions.summaries import refresh_summaries
from grading.queries import solution_search, solutions
from grading.queries.solutions import STATUS_FILTERS, SolutionFilter, filter_solutions
from grading.web.views import results
from tests.support.scenario import CHOICE, CIRCUIT, PARTLY, RIGHT, SAME_TOTAL


@pytest.mark.parametrize("max_sorted_rows", [0, 2000])
def test_counted_lists_equal_their_queries(scenario, monkeypatch, max_sorted_rows):
    monkeypatch.setattr(solutions, "MAX_SORTED_ROWS", max_sorted_rows)
    for model, marks in {"a": [], "b": [RIGHT], "c": [RIGHT, RIGHT], "d": [PARTLY, SAME_TOTAL]}.items():
        solution = scenario.add_solutions(2, model=model)
        refresh_summaries()
        for grader, grader_marks in zip(["Ann", "Ben"], marks, strict=False):
            scenario.import_marks(solution, grader_marks, grader=grader)
    scenario.add_solutions(model="c", problem=CHOICE)
    for filters in product(["", "unknown", *STATUS_FILTERS], ["", "c"], ["", "absent"], [""], ["", "ben", "Nobody"]):
        selection = SolutionFilter(scenario.campaign, *filters)
        rows, expected = selection.list_rows(), list(selection.rows.order_by("problem_id", "model", "sample"))
        assert (len(rows), list(rows), rows[1:3]) == (len(expected), expected, expected[1:3]), filters
    assert SolutionFilter(scenario.campaign, problem=CIRCUIT).list_rows()[-1].key == (CIRCUIT, "d", 2)


@pytest.fixture
def stepwise_search(monkeypatch):
    """Make each request of a search read two solutions."""
    monkeypatch.setattr(solutions, "SEARCH_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr(solution_search, "MIN_WINDOW_SIZE", 2)


@pytest.mark.usefixtures("stepwise_search")
@pytest.mark.parametrize("max_listed", [0, 20_000])
def test_a_search_resumes_and_keeps_its_matches(scenario, monkeypatch, max_listed):
    monkeypatch.setattr(solutions, "MAX_LISTED_CANDIDATES", max_listed)
    for index, model in enumerate("abcdefg"):
        solution = scenario.add_solutions(model=model, text="A pendulum." if index in (0, 3) else "A spring.")
    scenario.import_marks(solution, RIGHT, grader="Ann")
    solution.grades.update(comment="Not a pendulum")
    client, query, shares = scenario.create_page_client(scenario.lead), "?search=pendulum", []
    while query:
        response = client.get(f"{scenario.url}/solutions/{query}")
        shares.append(response.context["scan"].share_done)
        link = re.search(r'id="continue-search" href="(.*?)"', response.text)
        query = link and html.unescape(link[1])
    assert shares == [2 / 7, 4 / 7, 6 / 7, 1]
    assert [row.model for row in response.context["page"]] == ["a", "d", "g"]
    assert [row.model for row in filter_solutions(scenario.campaign, search="pendulum")] == ["a", "d", "g"]


def test_a_search_pauses_at_its_limit_and_later_pages_have_the_same_matches(scenario, monkeypatch):
    monkeypatch.setattr(solutions, "MAX_MATERIALIZED_MATCHES", 105)
    scenario.add_solutions(110, text="A pendulum.")
    client = scenario.create_page_client(scenario.lead)

    def follow_link(response, label):
        query = re.search(rf'href="([^"]*)">{label}<', response.text)[1]
        return client.get(f"{scenario.url}/solutions/{html.unescape(query)}")

    first = client.get(f"{scenario.url}/solutions/?search=pendulum")
    pages = first, follow_link(first, "Next"), follow_link(first, "Show later matches")
    assert [row.sample for page in pages for row in page.context["page"]] == list(range(1, 111))
    assert ["only the later matches" in page.text for page in pages] == [False, False, True]


def test_results_are_paginated_by_rank_and_downloads_are_not(scenario, monkeypatch):
    monkeypatch.setattr(results, "MODELS_PER_PAGE", 2)
    for model, marks in {"heron": PARTLY, "ibis": None, "stork": RIGHT}.items():
        solution = scenario.add_solutions(model=model)
        if marks:
            scenario.import_marks(solution, marks, judge="j")
    client = scenario.create_page_client(scenario.lead)

    def list_models(path):
        text = client.get(f"{scenario.url}/results/{path}&basis=suggested").text
        return list(dict.fromkeys(re.findall("heron|ibis|stork", text)))

    assert list_models("?page=1") == list_models("charts/?page=1") == ["stork", "heron"]
    assert list_models("?page=2") == list_models("charts/?page=2") == ["ibis"]
    assert list_models("download/?file=leaderboard.md") == ["stork", "heron", "ibis"]
