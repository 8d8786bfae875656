import shutil
import subprocess
from dataclasses import replace
from decimal import Decimal

import pytest

from benchmarks.combigraph.benchmark import read
from benchmarks.estimates.attempts import Attempt, SolutionOutcome
from benchmarks.estimates.results import compute_estimates
from benchmarks.estimates.sampler import advance_plan
from benchmarks.estimates.tables import build_estimate_tables
from benchmarks.metrics.comparison import compare_models, iter_medal_pairs
from benchmarks.metrics.results import compute_results_from_rows
from benchmarks.reports.comparisons import build_comparison_tables, build_medal_changes_table
from benchmarks.reports.files import build_file_renderers
from benchmarks.reports.formats import render_latex_table, render_markdown_table
from benchmarks.reports.latex import MATH_SYMBOLS, MATH_TEMPLATES, SYMBOLS, TEXT_ESCAPES, split_formulas
from benchmarks.reports.tables import build_distractors_table, build_tables
from benchmarks.reports.types import Table, TableCell
from tests.support.scores import SPLIT, make_answer_rows

pytestmark = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="LaTeX is not installed"
)
MODELS = [r"[Qwen_2.5] 72B & \input{x} 100% #1", "π0.5 ≈ Φ-4 × Łódź ą", "书生 Яндекс 🦙 GPT‑5™"]
PREAMBLE = r"\documentclass{article}\usepackage{booktabs,graphicx}\usepackage[table]{xcolor}\begin{document}"


def compile_latex(sources, directory):
    (directory / "a.tex").write_text(PREAMBLE + "\n" + "\\clearpage\n".join(sources) + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    result = subprocess.run(command, cwd=directory, capture_output=True, timeout=120, check=False)
    assert result.returncode == 0, result.stdout[-1500:].decode(errors="replace")
    return subprocess.check_output(["pdftotext", "a.pdf", "-"], cwd=directory, text=True)


def make_option_table(values):
    return Table("options", "Options", [TableCell("Value")], [[TableCell(v, markup=True)] for v in values], [], list)


def make_rows(exams, get_score):
    return [
        (problem.id, model, sample, get_score(model, problem, sample), None, None)
        for model in MODELS
        for exam in exams
        for problem in exam.problems
        for sample in range(1, 5)
    ]


def estimate_first_round(exams, rows):
    plans, problems = {}, {}
    for exam in exams:
        problems |= dict.fromkeys((problem.id for problem in exam.problems), exam.id)
        marks = {(problem.id, n): SolutionOutcome(None) for problem in exam.problems for n in range(1, 5)}
        plans |= {(model, exam.id): advance_plan(Attempt(model, exam, marks), marks, "seed") for model in MODELS}
    drawn_rows = [
        (p, m, n, score if p not in problems or (p, n) in plans[m, problems[p]].drawn else None, *rest)
        for p, m, n, score, *rest in rows
    ]
    return compute_estimates([*exams, SPLIT], drawn_rows, plans)


def test_every_table_compiles_with_the_real_exams_and_awkward_model_names(hipho, tmp_path):
    exams = hipho.exams
    rows = make_rows(exams, lambda model, problem, sample: problem.full_mark * (sample > MODELS.index(model)))
    rows += [row for model in MODELS for row in make_answer_rows(model, "24", "23", "2-", "22", "20")]
    final = compute_results_from_rows("final", [*exams, SPLIT], rows)
    suggested = compute_results_from_rows("suggested", exams, make_rows(exams, lambda *_: Decimal(0)))
    tables = [
        *build_tables(final),
        *build_tables(suggested),
        build_medal_changes_table(list(iter_medal_pairs(final, suggested))),
        *build_comparison_tables(compare_models("final", *final.models[1:])),
        *build_estimate_tables(estimate_first_round(exams, rows)),
    ]
    files = (build_file_renderers([table], (), "Épreuve — “draft” 草稿")[f"{table.name}.tex"] for table in tables)
    text = compile_latex([render() for render in files], tmp_path)
    assert len({table.name for table in tables}) == 11
    assert all(part in text for part in ("≈", "F=MA", r"\input{x} 100% #1", "[U+4E66]", "(estimated)"))


def test_the_distractors_download_typesets_its_options():
    rows = make_answer_rows("m", "44", "2", "2", "2", "2")
    table = build_distractors_table(compute_results_from_rows("final", [SPLIT], rows))
    assert "& $2^{5}$ &" in render_latex_table(table)
    assert "| $2^{5}$ |" in render_markdown_table(table)


def test_every_real_option_with_a_formula_is_typeset_and_compiles(real_data, tmp_path):
    problems = (problem for exam in read(real_data / "combigraph/problems.jsonl").exams for problem in exam.problems)
    values = sorted({v for problem in problems if problem.options for v in problem.options.values if {*v} & {*"$\\"}})
    table = make_option_table(values)
    assert len(values) > 40
    assert all(part not in render_latex_table(table) for part in (r"\textbackslash", r"\$"))
    assert "frac" not in compile_latex([render_latex_table(table)], tmp_path)


def test_every_known_symbol_and_command_compiles(tmp_path):
    formulas = [f"$x \\{name} {{a}}{{b}}^2$" for name in (*MATH_SYMBOLS, *MATH_TEMPLATES)]
    formulas += [
        r"$\sqrt[n]{x}''^2 \text{ if_a } |a|<b$",
        r"$x^2\left.^3\right)$",
        r"$\frac12^2 \hat{\hat a}_1$",
        r"$a\ $",
    ]
    assert all(any(is_formula for _, is_formula in split_formulas(formula)) for formula in formulas)
    table = make_option_table(formulas)
    characters = "".join([*SYMBOLS, *TEXT_ESCAPES, *map(chr, range(0xA1, 0x250))])
    assert "Options" in compile_latex([render_latex_table(replace(table, notes=[" ".join(characters)]))], tmp_path)


def test_an_unknown_command_or_a_malformed_formula_stays_text(tmp_path):
    values = [r"$\input{x}$", r"$\frac{1}$", "$a^b^c$", "$x^$", "$a}{b$", "${a$", "$a & b$", "$^^5cinput$", "$50% b$"]
    values += ["$" + "{" * 200 + "}" * 200 + "$", r"\(\def\x{\x}\x\)"]
    assert not any(is_formula for value in values for _, is_formula in split_formulas(value))
    assert r"$\input{x}$" in compile_latex([render_latex_table(make_option_table(values[:9]))], tmp_path)
