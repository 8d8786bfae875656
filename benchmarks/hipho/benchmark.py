"""The HiPhO plug-in. Its prompt asks for tagged working and boxed answers, in the language of the exam."""

from pathlib import Path

from benchmarks.exam import Dataset, Problem
from benchmarks.exam_files.prompt import build_prompt
from benchmarks.hipho.cutoffs import CUTOFFS
from benchmarks.hipho.reader import read_hipho

EXAM_ORDER = tuple(CUTOFFS)
CUTOFFS_SOURCE = "The HiPhO paper (Yu et al., arXiv 2509.07894), Table 3"
TITLE = "HiPhO"
FILES = "a zip of the repository or its data directory, or one exam’s JSON file"
PROMPT_VERSION = 2


def read(path: Path) -> Dataset:
    return read_hipho(path)


def solver_prompt(problem: Problem) -> str:
    return build_prompt(problem, problem.subject or "physics")
