"""Reads the judge-calibration data: an expert's and two real judges' marks for five models' IPhO 2025 solutions."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from benchmarks.estimates.attempts import SolutionOutcome
from benchmarks.estimates.plans import SampleKey
from benchmarks.exam import Exam
from benchmarks.metrics.aggregation import to_units
from benchmarks.metrics.panel import compute_panel_marks
from benchmarks.registry import read_dataset
from benchmarks.scoring import require_score
from tests.support.data import REAL_DATA

DIRECTORY = REAL_DATA / "judge-calibration"
EXPERT, FIRST_JUDGE, SECOND_JUDGE = "expert", "gemini_3_1_pro_preview", "gemini_3_5_flash"
PREFILLS = {"judge": [FIRST_JUDGE], "second_judge": [SECOND_JUDGE], "panel": [FIRST_JUDGE, SECOND_JUDGE]}


def read_exam() -> Exam:
    return read_dataset("hipho", DIRECTORY / "IPhO25_parts.json").exams[0]


def read_outcomes(exam: Exam, raters: Sequence[str]) -> dict[str, dict[SampleKey, SolutionOutcome]]:
    """Return, by model, the outcomes that a panel of `raters` gives."""
    marks = defaultdict(lambda: defaultdict(dict))
    for rater in raters:
        with (DIRECTORY / f"{rater}.csv").open(newline="") as file:
            for row in csv.DictReader(file):
                marks[row["model"], row["id"], int(row["sample"])][rater][row["item"]] = Decimal(row["mark"])
    problems, outcomes = {problem.id: problem for problem in exam.problems}, defaultdict(dict)
    for (model, problem_id, sample), marks_by_rater in marks.items():
        panel = compute_panel_marks(problems[problem_id], list(marks_by_rater.values()))
        score = to_units(require_score(problems[problem_id], panel.marks))
        outcomes[model][problem_id, sample] = SolutionOutcome(score, is_unsure=bool(panel.conflicts))
    return outcomes
