import json
from itertools import product

import pytest

from benchmarks.errors import InputError
from benchmarks.exam import SolutionKey
from grading.actions.campaigns import create_campaign
from grading.actions.import_solutions import import_solutions
from grading.actions.no_answers import record_no_answers
from grading.models import Grade
from grading.queries import solution_search, solutions
from grading.queries.solutions import filter_solutions
from tests.support.scenario import CHOICE, CIRCUIT, RIGHT

TEXT = (
    "Überprüfung: the **total** energy\nis $E = 10\\,\\text{m/s}$, by Kirchhoff’s law. ЭНЕРГИЯ. Cafe\u0301. "
    "The $x$-axis, H$_2$O, $\\Delta \\lambda \\approx 5\\times 10^{3}$ and **总**能量 (50\\%)."
)
MATCHING_QUERIES = [
    *("überprüfung", "ÜBERPRÜFUNG", "u\u0308berprüfung", "энергия", "CAFÉ", "the total energy is", " total  energy "),
    *("E=10 m/s", "𝐸 = 10", "kirchhoff's law", "x-axis", "H2O", "H₂O", "Δλ ≈ 5×10", "总能量", "(50%)"),
    *(r"\text{m/s}", "**total** energy", "$x$", "le_2027_2"),
]


@pytest.fixture
def search_models(scenario):
    scenario.add_solutions(model="match", text=TEXT)
    scenario.add_solutions(model="other", problem=CHOICE, text="Prüfung: total momentum, m/s, x, 50.")
    return lambda **filters: [solution.model for solution in filter_solutions(scenario.campaign, **filters)]


def test_search_ignores_case_unicode_form_and_markup(search_models):
    assert {query: search_models(search=query) for query in MATCHING_QUERIES} == {
        query: ["match"] for query in MATCHING_QUERIES
    }


def test_search_treats_pattern_syntax_as_text_and_keeps_word_order(search_models):
    queries = ["energy total", "to tal", "t.tal", ".*", "(?:", "[a-z]", "t%l", "t_tal", "ü|x", "\\ü", "* " * 200]
    assert {query: search_models(search=query) for query in queries} == {query: [] for query in queries}
    assert search_models(search="  ") == ["match", "other"]
    with pytest.raises(InputError, match="501 characters"):
        search_models(search="a" * 501)


def test_search_folds_comments(scenario):
    scenario.add_solutions()
    scenario.grade(scenario.ann, RIGHT, comment="Größe **fehlt**")
    assert len(filter_solutions(scenario.campaign, search="GRÖßE fehlt")) == 1


def test_part_of_an_id_is_found(scenario, search_models):
    handle = scenario.campaign.solutions.get(model="match").handle
    assert search_models(problem="2027_2") == search_models(problem=CIRCUIT.upper()) == ["match"]
    assert search_models(search=handle[:8]) == ["match"]
    assert search_models(problem="sample_") == ["match", "other"]


def test_a_complete_problem_id_excludes_longer_ids(scenario, search_models):
    scenario.campaign.problems.filter(key=CHOICE).update(key=f"{CIRCUIT}0")
    assert search_models(problem=CIRCUIT) == ["match"]


def test_search_returns_matches_beyond_the_materialized_limit(scenario, monkeypatch):
    monkeypatch.setattr("grading.queries.solutions.MAX_MATERIALIZED_MATCHES", 2)
    scenario.add_solutions(5, text=TEXT)
    assert len(filter_solutions(scenario.campaign, search="total energy")) == 5


@pytest.mark.parametrize("max_listed_texts", [1, 1000])
def test_scanning_the_texts_finds_the_same_solutions_as_a_join(scenario, tmp_path, monkeypatch, max_listed_texts):
    other_campaign, other_path = create_campaign("other", actor=None), tmp_path / "other.jsonl"
    for model, text in {"a": "A pendulum.", "b": "A spring.", "c": "The **pendulum** swings."}.items():
        solution = scenario.add_solutions(3, model=model, text=text)
        other_path.write_text(json.dumps({"id": CIRCUIT, "model": model, "response": "The pendulum swings."}))
        import_solutions(other_campaign, [other_path], actor=None)
        record_no_answers(scenario.campaign, [SolutionKey(CHOICE, model, 1)], actor=scenario.lead)
        scenario.import_marks(solution, RIGHT, grader="Ann")
    scenario.add_solutions(model="a", problem=CHOICE, text="A late pendulum replaces no answer.")
    Grade.objects.filter(solution__model="b").update(comment="Not a pendulum")
    queries = ["pendulum", "PENDULUM swings", "spring", "absent", CHOICE, solution.handle[:8].upper()]

    def search_all():
        searches = product(queries, ["", "waiting"])
        return [list(filter_solutions(scenario.campaign, search=query, status=status)) for query, status in searches]

    expected = search_all()
    assert [len(matches) for matches in expected[::2]] == [8, 3, 3, 0, 3, 1]
    monkeypatch.setattr(solutions, "MAX_LISTED_CANDIDATES", 0)
    monkeypatch.setattr(solutions, "MIN_DENSE_SHARE", 0)
    monkeypatch.setattr(solution_search, "MAX_LISTED_TEXTS", max_listed_texts)
    for window_size in (1, 1000):
        monkeypatch.setattr(solution_search, "MIN_WINDOW_SIZE", window_size)
        assert search_all() == expected
    monkeypatch.setattr(solutions, "MAX_MATERIALIZED_MATCHES", 2)
    assert search_all() == expected
    for filters in ({}, {"model": "c"}, {"problem": CHOICE}, {"grader": "Ann"}):
        rows = filter_solutions(scenario.campaign, search="pendulum", **filters)
        listed = [row for row in filter_solutions(scenario.campaign, **filters) if row in expected[0]]
        assert (len(rows), rows[1:5]) == (len(listed), listed[1:5])
