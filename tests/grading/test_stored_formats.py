"""The bytes that are stored or hashed. Every expected value is the output of the first release."""

import json
from dataclasses import dataclass
from decimal import Decimal

from benchmarks.estimates.plans import PlanEntry, make_plan
from benchmarks.exam import AnswerPart, Cutoffs, Figure, Options, Problem, SolutionKey, Step
from benchmarks.scoring import count_required_grades
from benchmarks.text import digest, to_canonical_json
from grading.models import Event
from grading.queries.exports import ExportOptions
from tests.support.scenario import RIGHT
from tests.support.suggestions import store_suggestions

PROBLEM_JSON = (
    '{"answers":[{"id":"a1","points":"1.5","reference":"3","type":"Numerical Value","unit":"A"}],"benchmark":"b",'
    '"context":"C","data_sheet":"D","field":"Optics","figures":[{"digest":"d","in_solution":true,"name":"f.png",'
    '"number":1}],"full_mark":"1.5","id":"p","kind":"K","measure":"avg@k","modality":"TI","options":{"key":2,'
    '"lettered":false,"standalone":true,"values":["2","3"]},"question":"Q","reference_solution":"R","schemes":[[{'
    '"id":"s1.1","partial_marks":["0.5"],"points":"1.5","text":"S"}]],"technique":"T"}'
)


def test_a_problem_has_its_released_json_and_version():
    points = Decimal("1.50")
    figures, answers = (Figure(1, "f.png", "d", True),), (AnswerPart("a1", points, "3", "Numerical Value", "A"),)
    schemes, options = ((Step("s1.1", points, "S", (Decimal("0.5"),)),),), Options(("2", "3"), 2, True)
    problem = Problem(
        "p", "D", "C", "Q", figures, answers, schemes, points, "TI", "Optics", "b", "avg@k", options, "R", "K", "T"
    )
    assert (problem.json, problem.version) == (PROBLEM_JSON, digest(PROBLEM_JSON))
    assert Problem.load(json.loads(PROBLEM_JSON)) == problem


def test_a_new_optional_field_does_not_change_a_version():
    @dataclass(frozen=True)
    class ExtendedProblem(Problem):
        language: str = ""

    assert ExtendedProblem.load(json.loads(PROBLEM_JSON)).version == digest(PROBLEM_JSON)


def test_cutoffs_have_their_released_keys():
    stored = {"gold": "3", "silver": "2", "bronze": "1", "full_mark_human": "5", "best_human": "4"}
    cutoffs = Cutoffs(*map(Decimal, stored.values()))
    assert (cutoffs.dump(), Cutoffs.load(stored)) == (stored, cutoffs)


def test_a_plan_entry_and_a_solution_key_have_their_released_order():
    entry = PlanEntry(problem="p", sample=1, score_weight=2, prediction=3, option=4, stratum=5, bias=6, stddev=7)
    assert (entry.dump(), PlanEntry.load(entry.dump())) == (["p", 1, 2, 3, 4, 5, 6, 7], entry)
    assert to_canonical_json(SolutionKey(problem="p", model="m", sample=1)) == '["p","m",1]'


def test_a_seed_gives_its_released_draws():
    samples = range(1, 21)
    assert [n for n in samples if count_required_grades("seed", Decimal("0.3"), "p", "m", n) == 2] == [
        1,
        3,
        6,
        8,
        14,
        16,
    ]
    plan = make_plan("seed", "m", 1, [PlanEntry("p", n, 2, None, None, 0, 0, 1) for n in samples])
    assert sorted(n for _, n in plan.drawn) == [1, 4, 5, 7, 10, 11, 13, 14, 15, 16, 17, 19]


def test_a_queued_export_has_its_released_arguments():
    arguments = {"format": "pdf", "pseudonyms": True, "documents": False, "model": "m", "exam": "e"}
    assert ExportOptions.load(arguments) == ExportOptions("pdf", True, False, "m", "e")
    later_arguments = {"problem_texts": True, "solution_texts": True, "full_history": False}
    assert ExportOptions.load(arguments).dump() == arguments | later_arguments


def test_a_suggestion_event_has_its_released_keys_and_tag(scenario):
    store_suggestions([scenario.add_solutions()], RIGHT, reasons={"a1": "Correct."}, unsure=["a2"])
    event = Event.objects.get(kind="suggestion.made")
    assert event.solution == "Sample_2027_2, secret-model, sample 1"
    required_keys = {"id", "solution", "version", "judge", "marks", "score", "option"}
    assert json.loads(event.line)["data"].keys() == required_keys | {"reasons", "unsure"}
