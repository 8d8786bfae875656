import shutil
import subprocess
import sys

import pytest

from benchmarks import sample
from benchmarks.errors import InputError
from benchmarks.registry import build_solver_prompt, read_dataset
from tests.support.data import ROOT


def test_options_are_hidden_only_for_standalone_problems():
    shelf, _, islands, lamps, yes_no = read_dataset("combigraph", sample.COMBINATORICS).exams[0].problems
    assert not any(value in build_solver_prompt(shelf) for value in ("15", "10", "20", "12"))
    assert build_solver_prompt(islands).count("[figure1]") == 1
    assert "A) 1\nB) 3\nC) 6\nD) 7\nE) A and B" in build_solver_prompt(lamps)
    assert lamps.context in build_solver_prompt(yes_no)
    assert "\\boxed{Yes} or \\boxed{No}" in build_solver_prompt(yes_no)
    assert not any(p.reference_solution in build_solver_prompt(p) for p in (shelf, islands, lamps, yes_no))


def test_a_prompt_has_the_exam_language_and_figures_but_no_key(hipho):
    for exam in hipho.exams:
        for problem in exam.problems:
            prompt = build_solver_prompt(problem)
            assert prompt.startswith("请解答") == exam.id.startswith(("CPhO", "PanMechanics")), problem.id
            assert all(text in prompt for text in (problem.data_sheet, problem.context, problem.question))
            assert all(f"[figure{figure.number}]" in prompt for figure in problem.figures)
            assert not any(step.text in prompt for scheme in problem.schemes for step in scheme)
            assert not any(part.reference in prompt for part in problem.answers)


def test_an_unknown_benchmark_lists_the_known_ones():
    with pytest.raises(InputError, match="combigraph, exam, hipho"):
        read_dataset("../hipho", sample.EXAM)


def test_the_documented_plugin_module_adds_a_benchmark(tmp_path):
    shutil.copytree(ROOT / "benchmarks", tmp_path / "benchmarks")
    (tmp_path / "benchmarks/sums").mkdir()
    example = (ROOT / "docs/benchmarks.md").read_text("utf-8").split("```python\n")[1].split("```")[0]
    (tmp_path / "benchmarks/sums/benchmark.py").write_text(example)
    (tmp_path / "sums.jsonl").write_text('{"id": "s1", "question": "What is 2 + 2?", "answer": 4}\n')
    script = (
        "from benchmarks.registry import *; "
        "print(BENCHMARK_NAMES, build_solver_prompt(read_dataset('sums', Path('sums.jsonl')).exams[0].problems[0]))"
    )
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert process.stdout.startswith("['combigraph', 'exam', 'hipho', 'sums'] What is 2 + 2?")
