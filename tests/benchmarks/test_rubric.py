import json
from dataclasses import replace
from decimal import Decimal

import pytest

from benchmarks.errors import InputError
from benchmarks.exam import Problem
from benchmarks.rubric_parser import list_ignored_marking_keys, parse_scoring_rule
from benchmarks.scoring import check_marks, compute_outcome, compute_score, list_unmarked_items
from tests.support.rubrics import HOLISTIC_ENTRY, PROOF_ENTRY, build_problem

PROOF = build_problem(PROOF_ENTRY)
HOLISTIC = build_problem(HOLISTIC_ENTRY)
FIRST_SCHEME = ("s1.1", "s1.2", "s1.3", "s1.4", "d1.1", "c1.1")


def score_marks(problem, marks):
    return compute_score(problem, check_marks(problem, marks))


def mark_scheme(*marks):
    return dict(zip(FIRST_SCHEME, marks, strict=True))


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ({"a1": 7}, None),
        ({"a1": 7} | mark_scheme(1, 0, 0, 0, 0, 0), 1),
        ({"a1": 0} | mark_scheme(1, 2, 0, 4, 0, 0), 7),
        (mark_scheme(1, 2, 1, 0, 0, 0), 3),
        (mark_scheme(1, 2, 0, 4, 1, 0), 6),
        (mark_scheme(1, 2, 0, 4, 1, 1), 3),
        (mark_scheme(1, 2, 0, 0, 1, 1), 2),
        (mark_scheme(1, 0, 0, 0, 2, 0), 0),
        ({"s1.1": 1, "s1.2": 2, "s1.3": 0, "s1.4": 4, "d1.1": 0}, None),
        ({"s2.1": 5, "s2.2": 4}, 7),
        ({"s2.1": 1, "s2.2": 0, "s1.1": 1, "s1.2": 2, "s1.4": 4}, 3),
        ({"s2.1": 1, "s2.2": 0, "s1.1": 1, "s1.2": 2, "s1.4": 4, "c1.1": 0}, 5),
        ({"total": "4.5"}, Decimal("4.5")),
    ],
)
def test_score_by_steps(marks, expected):
    assert score_marks(PROOF, marks) == expected


def test_holistic_problem_is_scored_by_its_total():
    assert list(HOLISTIC.items) == ["a1", "total"]
    assert list_unmarked_items(HOLISTIC, {"a1": Decimal(7)}) == ["total"]
    assert score_marks(HOLISTIC, {"a1": 7, "total": 1}) == 1
    assert list(build_problem({"id": "p", "question": "Q", "points": [7]}, None).items) == ["total"]


@pytest.mark.parametrize(
    ("problem", "marks", "message"),
    [
        (PROOF, {"s1.4": 2}, "s1.4: 2 is not one of the step's allowed marks: 0, 1, 4"),
        (PROOF, {"c1.1": 3}, "cap's allowed marks: 0, 1"),
        (PROOF, {"d1.1": 3}, "above the deduction's maximum of 2"),
        (PROOF, {"total": 8}, "above the total's maximum of 7"),
        (PROOF, {"total": 6} | mark_scheme(1, 0, 0, 0, 0, 0), "the total is 6, but .* give 1$"),
        (PROOF, {"total": 2, "s2.1": 5}, "give from 5 to 7"),
        (HOLISTIC, {"total": 4}, "allowed marks: 0, 1, 6, 7"),
    ],
)
def test_invalid_marks_are_rejected(problem, marks, message):
    with pytest.raises(InputError, match=message):
        check_marks(problem, marks)


def test_breakdown_replaces_an_equal_total():
    breakdown = check_marks(PROOF, {"total": 5, "s2.1": 5, "s2.2": 0})
    assert breakdown == {"s2.1": 5, "s2.2": 0}
    total = check_marks(PROOF, {"total": 5, "a1": 7, "s1.1": 1})
    assert compute_outcome(PROOF, [total, breakdown], None, 2)[:3] == ("final", breakdown, 5)
    assert compute_outcome(PROOF, [{"total": Decimal(4)}, breakdown], None, 2).state == "disputed"


@pytest.mark.parametrize(
    "problem", [PROOF, HOLISTIC, replace(PROOF, subject="mathematics", alternative_solutions=("B",))]
)
def test_serialization_round_trip(problem):
    assert Problem.load(json.loads(problem.json)) == problem


@pytest.mark.parametrize(
    ("marking", "message"),
    [
        ([{"text": "A", "points": 6}], "scheme 1 adds up to 6"),
        ([{"text": "A", "points": 7, "best_of": "x"}], "no other step"),
        ([{"text": "A", "points": 7, "allowed_marks": [1, 6]}], "the highest is 6, but the maximum is 7"),
        ([{"text": "A", "points": 7, "allowed_marks": "1, 7"}], "must be a list"),
        ([{"text": "A", "points": 7, "deduct": 1}], "only one of"),
        (["Award 7 pts.", {"text": "B", "cap": 7}], "c1.1: a cap must be below the full mark"),
        (["Award 7 pts.", {"text": "B", "deduct": -1}], 'd1.1: "deduct": -1 is negative'),
        (["Award 7 pts.", {"cap": 3}], '"text" is missing'),
        ({"allowed_marks": [1, 6]}, "the highest is 6"),
    ],
)
def test_invalid_marking_is_rejected(marking, message):
    with pytest.raises(InputError, match=message):
        build_problem(PROOF_ENTRY | {"marking": marking})


def test_best_of_ignores_case_and_unicode_form():
    marking = [{"text": "A", "points": 7, "best_of": name} for name in ("é", "E\N{COMBINING ACUTE ACCENT}")]
    assert score_marks(build_problem(PROOF_ENTRY | {"marking": marking}), {"s1.1": 2, "s1.2": 3}) == 3


def test_rule_is_never_guessed():
    with pytest.raises(InputError, match=r'set "scoring" to "steps", .* or "best-of-answers-and-steps"'):
        build_problem(PROOF_ENTRY, None)
    with pytest.raises(InputError, match="'proof', but must be"):
        parse_scoring_rule("proof")


def test_ignored_marking_keys_are_listed():
    assert list_ignored_marking_keys(PROOF_ENTRY) == []
    assert list_ignored_marking_keys({"marking": [{"text": "A", "points": 7, "marks": [0, 7]}]}) == ["marks"]
