"""Problems that use each construct of a rubric."""

import json

from benchmarks.exam_files.problems import read_problem
from benchmarks.rubric import ScoringRule

PROOF_ENTRY = {
    "id": "proof_1",
    "question": "Find the most non-attacking kings on a $4 \\times 4$ board, with proof.",
    "points": [7],
    "answer": ["4"],
    "answer_type": ["Numerical Value"],
    "marking": [
        [
            "Award 1 pt for stating the answer $4$.",
            {"text": "Gives a valid arrangement of four kings.", "points": 2, "best_of": "construction"},
            {"text": "Gives a valid arrangement of three kings.", "points": 1, "best_of": "construction"},
            {"text": "Proves the upper bound, or earns 1 for tiling the board.", "allowed_marks": [0, 1, 4]},
            {"text": "Minor gaps, at 1 point each.", "deduct": 2},
            {"text": "The upper bound assumes that a greedy arrangement is optimal.", "cap": 3},
        ],
        [
            {"text": "Solves the problem for every $2n \\times 2n$ board.", "points": 5},
            {"text": "Applies the general result to $n = 2$.", "points": 4},
        ],
    ],
}
HOLISTIC_ENTRY = {
    "id": "proof_2",
    "question": "Find the number of primes $p$ for which $p + 1$ is a square, with proof.",
    "points": [7],
    "answer": ["1"],
    "answer_type": ["Numerical Value"],
    "marking": {"text": "7 for a proof, 6 with a minor gap, 1 for factorizing.", "allowed_marks": [0, 1, 6, 7]},
}


def build_problem(entry, rule=ScoringRule.STEPS):
    return read_problem(entry, "", {}.get, rule)


def write_exam_file(directory, *entries, name="Proofs", **header):
    """Write an exam that is scored by steps, with the two problems above unless `entries` are given."""
    header = {"scoring": "steps", "subject": "mathematics"} | header
    (path := directory / f"{name}.json").write_text(json.dumps([header, *(entries or (PROOF_ENTRY, HOLISTIC_ENTRY))]))
    return path
