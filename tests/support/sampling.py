"""Twenty samples of the sample exam, which the judge gives full marks."""

import json

from benchmarks import sample
from benchmarks.hipho.reader import read_hipho
from grading.actions import grades
from grading.actions.import_marks import import_marks
from grading.actions.import_solutions import import_solutions
from grading.actions.sampling import set_sampling
from tests.support.scenario import Scenario

PROBLEMS = {problem.id: problem for problem in read_hipho(sample.EXAM).exams[0].problems}


def make_full_marks(problem):
    return {item.id: str(item.points) for item in PROBLEMS[problem].items.values()}


def make_zero_marks(problem):
    return dict.fromkeys(PROBLEMS[problem].items, "0")


def write_study_files(directory, model="heron", samples=range(1, 21)):
    """Write the solutions and the judge's marks to `directory`, and return both paths."""
    keys = [{"id": problem, "model": model, "sample": number} for problem in PROBLEMS for number in samples]
    solutions = [key | {"response": f"Attempt {key['sample']}."} for key in keys]
    marks = [key | {"item": item, "mark": mark} for key in keys for item, mark in make_full_marks(key["id"]).items()]
    for name, rows in (("study.jsonl", solutions), ("judge.jsonl", marks)):
        (directory / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return directory / "study.jsonl", directory / "judge.jsonl"


def add_study_data(scenario, **options):
    solutions, marks = write_study_files(scenario.directory, **options)
    import_solutions(scenario.campaign, [solutions], actor=None)
    import_marks(scenario.campaign, marks, actor=None, judge="judge")


def start_study(directory, monkeypatch):
    """Return a scenario with the study's data, single grading and sampling."""
    with monkeypatch.context() as patch:  # So that every run draws the same solutions.
        patch.setattr("secrets.token_hex", lambda size: "0" * 2 * size)
        scenario = Scenario(directory)
    scenario.set_policy(double=0)
    add_study_data(scenario)
    scenario.campaign = set_sampling(scenario.campaign, True, actor=scenario.lead)
    return scenario


def grade_queue(scenario, person=None, marks=make_full_marks, limit=1000):
    person, graded = person or scenario.ann, []
    while len(graded) < limit and (assignment := scenario.claim(person)):
        grades.submit_grade(assignment.solution, marks(assignment.problem.id), actor=person)
        graded.append(assignment.solution)
    return graded
