"""The grading page's running score equals the server's, on the same marks."""

import json
import random

import pytest

from benchmarks import sample
from benchmarks.errors import InputError
from benchmarks.marks import format_mark
from benchmarks.scoring import check_mark, check_marks, compute_score
from tests.support.installation import Installation
from tests.support.rubrics import PROOF_ENTRY, build_problem, write_exam_file

PROBLEM_IDS = [f"Sample_2027_{number}" for number in range(1, 6)] + [PROOF_ENTRY["id"]]
CASE_COUNT = 400
TYPED_MARKS = ["0,5", ".5", "0.500000", "０．５", " 0.5 ", "0.", "0.5000001", "-0.5", "9", "NaN", "half", "0.5.0"]
ENTER_MARKS = """cases => cases.map(marks => {
  const form = document.querySelector("#marks");
  const inputs = [...form.querySelectorAll(".item input")];
  for (const input of inputs) input.value = marks[input.closest(".item").dataset.item] ?? "";
  inputs[0].dispatchEvent(new InputEvent("input", { bubbles: true }));
  return [form.querySelector("[data-total]").textContent, inputs.every(input => input.ariaInvalid === "false")];
})"""


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    installation = Installation(directory := tmp_path_factory.mktemp("scoring"))
    installation.run("import_benchmark", "hipho", sample.EXAM)
    installation.run("import_benchmark", "exam", write_exam_file(directory))
    for problem_id in PROBLEM_IDS:
        (directory / "s.json").write_text(json.dumps([{"id": problem_id, "model": "m", "response": "Working."}]))
        installation.run("import_solutions", "s.json", "--campaign", problem_id)
    with installation.serve():
        yield installation


def list_test_marks(item):
    if item.kind == "answer":
        return [0 * item.points, item.points]
    return item.allowed_marks or [item.points * tenths / 10 for tenths in range(11)]


def generate_cases(problem):
    """Yield random marks, in which each item is unmarked, zero, full or, for a step, partial."""
    generator = random.Random(problem.id)
    for _ in range(CASE_COUNT):
        blank_probability = generator.choice([0, 0.15, 0.5])
        yield {
            item.id: format_mark(generator.choice(list_test_marks(item)))
            for item in problem.items.values()
            if generator.random() >= blank_probability
        }


def is_accepted(problem, item_id, text):
    try:
        check_mark(problem, item_id, text)
    except InputError:
        return False
    return True


@pytest.mark.parametrize("problem_id", PROBLEM_IDS)
def test_the_page_and_the_server_agree_on_scores_and_valid_marks(open_grading_page, sample_exam, problem_id):
    problems = (*sample_exam.problems, build_problem(PROOF_ENTRY))
    problem = next(problem for problem in problems if problem.id == problem_id)
    page = open_grading_page(problem_id)

    cases = list(generate_cases(problem))
    scores = [compute_score(problem, check_marks(problem, marks)) for marks in cases]
    assert None in scores
    assert len(set(scores)) > 2
    expected = [["–" if total is None else format_mark(total), True] for total in scores]
    assert page.evaluate(ENTER_MARKS, cases) == expected

    typed = [(item_id, text) for item_id in problem.items for text in TYPED_MARKS]
    results = page.evaluate(ENTER_MARKS, [{item_id: text} for item_id, text in typed])
    assert [is_valid for _, is_valid in results] == [is_accepted(problem, *case) for case in typed]
