"""After random actions, the page, the command, the export and the verifier must match the reference model."""

import io
import json
import os
import random
import re
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace

import pytest
from django.core.management import call_command
from django.utils.html import strip_tags

from benchmarks.exam import SolutionKey
from benchmarks.progress import ProgressTracker
from benchmarks.sample import EXAM as SAMPLE_EXAM
from grading.actions import campaigns
from grading.actions.appeals import appeal_solution
from grading.actions.cutoffs import set_cutoffs
from grading.actions.grades import submit_grade
from grading.actions.import_benchmark import import_benchmark
from grading.actions.no_answers import record_no_answers, remove_no_answers
from grading.actions.problems import correct_problem, reopen_solution, revert_correction
from grading.actions.rename_model import rename_model
from grading.actions.summaries import refresh_summaries
from grading.actions.withdrawals import withdraw
from grading.audit.consistency import check_consistency
from grading.audit.log_reader import replay_campaign
from grading.audit.partial_replay import replay_solutions
from grading.models.grading_state import load_grading_state
from grading.queries.corrections import compute_revert_effect
from grading.queries.score_impact import NO_RESULT
from grading.queries.summary_sections import check_summaries
from grading.queries.withdrawals import find_target
from tests.support.exports import export, parse_csv, verify
from tests.support.reference_model import (
    ReferenceCampaign,
    ReferenceSolution,
    compute_score,
    list_scored_answers,
    sum_marks,
)
from tests.support.rubrics import HOLISTIC_ENTRY, PROOF_ENTRY, write_exam_file
from tests.support.scenario import CHOICE, CIRCUIT, Scenario

SEED_COUNT = int(os.environ.get("OLYGRADE_TEST_HISTORIES", 5))
MODELS = ("one", "two")


@pytest.fixture
def scenario(db, tmp_path, monkeypatch, seed):
    """Fix the campaign's seed, which orders the queue and selects the solutions that are graded twice."""
    monkeypatch.setattr(campaigns, "secrets", SimpleNamespace(token_hex=lambda size: str(seed)))
    return Scenario(tmp_path)


def get_rounding_tolerance(reference):
    """Pages show an exam's score with one decimal place if its full mark is at least 20, and otherwise with two."""
    return 0.0501 if sum(problem.full_mark for problem in reference.problems.values()) >= 20 else 0.00501


class HistoryGenerator:
    """Applies each random action to both the product and the reference model."""

    def __init__(self, scenario, exam, seed, total_probability=0):
        self.total_probability = total_probability
        self.scenario, self.exam, self.rng = scenario, exam, random.Random(seed)
        self.reference = ReferenceCampaign(exam, scenario.campaign.seed, MODELS)
        self.graders = [scenario.ann, scenario.ben, scenario.cat]
        for slot in self.slots[:-2] if seed % 2 else self.slots:
            self.add_solutions(slot, self.rng.choice([1, 1, 2, 3]))
        record_no_answers(scenario.campaign, [SolutionKey(CHOICE, "two", 7)], actor=None)
        self.reference.solutions[CHOICE, "two", 7] = None

    @property
    def slots(self):
        return [(problem.id, model) for problem in self.exam.problems for model in self.reference.models]

    def add_solutions(self, slot=None, count=1):
        slot = slot or self.rng.choice(self.slots)
        self.scenario.add_solutions(count, *slot)
        self.reference.import_solutions([(*slot, sample) for sample in range(1, count + 1)])

    def get_solution(self, key):
        return self.scenario.campaign.solutions.get(problem__key=key[0], model=key[1], sample=key[2])

    def choose_key(self, predicate=lambda key, solution: True):
        keys = [key for key, solution in self.reference.solutions.items() if solution and predicate(key, solution)]
        return self.rng.choice(keys) if keys else None

    def generate_marks(self, key, all_steps=False):
        problem, rng, previous_grades = self.reference.problems[key[0]], self.rng, self.reference.solutions[key].grades
        if previous_grades and not all_steps and rng.random() < 0.5:
            return rng.choice(list(previous_grades.values()))
        # A ruling must mark the items on which the graders differ, so it is a total only if every grade is.
        can_be_total = not all_steps or all(list(grade) == ["total"] for grade in previous_grades.values())
        if self.total_probability and can_be_total and rng.random() < self.total_probability:
            return {"total": self.generate_step_mark(problem.rubric.total)}
        marks = {part.id: part.points * (rng.random() < 0.7) for part in problem.answers}
        if problem.scoring == "steps" and not all_steps and rng.random() < 0.3:
            marks = {}
        if problem.holistic:
            return marks | {"total": self.generate_step_mark(problem.holistic)}
        if problem.schemes and (
            all_steps or sum_marks(list_scored_answers(problem), marks) < problem.full_mark or rng.random() < 0.2
        ):
            if self.total_probability and rng.random() < 0.3:  # A scheme that the grader began and abandoned.
                marks |= {step.id: self.generate_step_mark(step) for step in rng.choice(problem.schemes)[:-1]}
            for scheme in problem.schemes if all_steps else [rng.choice(problem.schemes)]:
                marks |= {step.id: self.generate_step_mark(step) for step in scheme}
        return marks

    def generate_step_mark(self, step):
        if step.allowed_marks:
            return self.rng.choice(step.allowed_marks)
        return step.points * self.rng.choice([0, 0, 1, 2] if step.is_penalty else [0, 1, 2, 2]) / 2

    def grade_from_queue(self):
        grader = self.rng.choice(self.graders)
        if claim := self.scenario.claim(grader):
            marks = self.generate_marks(key := claim.solution.key)
            submit_grade(claim.solution, marks, actor=grader)
            self.reference.add_grade(key, grader, marks)

    def grade_offline(self, key=None, grader=None):
        key, grader = key or self.choose_key(), grader or self.rng.choice(self.graders)
        self.scenario.import_marks(
            self.get_solution(key), marks := self.generate_marks(key), grader=grader.name, regraded=True
        )
        self.reference.import_grade(key, grader, marks)

    def revise_grade(self):
        if key := self.choose_key(lambda key, solution: solution.grades):
            grader, solution = self.rng.choice(list(self.reference.solutions[key].grades)), self.get_solution(key)
            revision = load_grading_state(solution).grades_by_grader[grader.pk].revision
            submit_grade(solution, marks := self.generate_marks(key), actor=grader, revises=revision)
            self.reference.add_grade(key, grader, marks)

    def submit_ruling(self, key=None):
        if key := key or self.choose_key(
            lambda key, solution: solution.ruling or self.reference.compute_outcome(key)[0] == "disputed"
        ):
            self.scenario.submit_ruling(self.get_solution(key), marks := self.generate_marks(key, all_steps=True))
            self.reference.add_ruling(key, marks)

    def add_suggestion(self):
        solution = self.get_solution(key := self.choose_key())
        self.reference.import_count += self.scenario.import_marks(
            solution, self.generate_marks(key), judge="judge"
        ).added

    def withdraw_import(self):
        """Withdraw an import, usually a recent one, and check the previewed scores."""
        imports = self.scenario.campaign.imports.order_by("number")
        assert len(imports) == self.reference.import_count
        numbers = [record.number for record in imports if not record.is_withdrawn]
        number = self.rng.choice(numbers[-self.rng.choice([3, 10, 100]) :])
        effect = withdraw(find_target(self.scenario.campaign, number, None), "A mistake.", actor=self.scenario.lead)
        self.reference.withdraw_import(number)
        for change in effect.changes:
            if change.after != NO_RESULT:
                low = self.reference.compute_exam_result(change.model)[1]
                assert float(change.after.score.partition("–")[0]) == pytest.approx(
                    low, abs=get_rounding_tolerance(self.reference)
                )
        self.refill_empty_models()

    def withdraw_model(self):
        model = self.rng.choice(self.reference.models)
        withdraw(find_target(self.scenario.campaign, None, model), "A mistake.", actor=self.scenario.lead)
        self.reference.withdraw_solutions([key for key in self.reference.solutions if key[1] == model])
        self.refill_empty_models()

    def refill_empty_models(self):
        present = {key[1] for key, solution in self.reference.solutions.items() if solution}
        for slot in self.slots:
            if slot[1] not in present:
                self.add_solutions(slot)

    def rename_model(self):
        """Rename a model, often to a name that either model had before."""
        old = self.rng.choice(self.reference.models)
        new = self.rng.choice([name for name in (*MODELS, "three", "four") if name not in self.reference.models])
        rename_model(self.scenario.campaign, old, new, actor=self.scenario.lead)
        self.reference.rename_model(old, new)

    def reopen_solution(self):
        if key := self.choose_key(lambda key, solution: solution.grades):
            reopen_solution(self.get_solution(key), "Again.", actor=self.scenario.lead)
            self.reference.solutions[key] = ReferenceSolution()

    def correct_problem(self):
        old = self.rng.choice(list(self.reference.problems.values()))
        if old.schemes and (not old.answers or self.rng.random() < 0.7):
            first, second, *rest = old.schemes[0]
            swapped = replace(first, points=second.points, text=first.text + "!"), replace(second, points=first.points)
            new = replace(old, schemes=((*swapped, *rest), *old.schemes[1:]))
        else:
            part = old.answers[0]
            new = replace(old, answers=(replace(part, reference=part.reference + "0"), *old.answers[1:]))
        correct_problem(self.scenario.campaign.problems.get(key=old.id), new, "A slip.", actor=self.scenario.lead)
        self.reference.correct_problem(new)

    def revert_correction(self):
        if problem_ids := [key for key, versions in self.reference.previous_versions.items() if versions]:
            problem = self.scenario.campaign.problems.get(key=self.rng.choice(problem_ids))
            effect = compute_revert_effect(problem)
            revert_correction(problem, "It was right.", actor=self.scenario.lead, version_token=effect.stamp)
            self.reference.revert_correction(problem.key)
            assert effect.scores == {key: self.reference.compute_outcome(key)[1] for key in effect.scores}

    def appeal_solution(self):
        if key := self.choose_key(
            lambda key, solution: not solution.ruling and self.reference.compute_outcome(key)[0] == "final"
        ):
            version_token = load_grading_state(solution := self.get_solution(key)).version_token
            appeal_solution(solution, "Too generous.", actor=self.scenario.lead, version_token=version_token)
            self.reference.solutions[key].is_appealed = True

    def edit_comment(self):
        if key := self.choose_key(lambda key, solution: solution.grades):
            grade = self.rng.choice(load_grading_state(solution := self.get_solution(key)).grades)
            comment = f"Comment {self.rng.random()}"
            submit_grade(solution, grade.marks, actor=grade.grader, comment=comment, revises=grade.revision)

    def toggle_no_answer(self):
        key = SolutionKey(CHOICE, self.reference.models[1], self.rng.choice([7, 8]))
        if key in self.reference.solutions:
            remove_no_answers(self.scenario.campaign, [key], "It did answer.", actor=self.scenario.lead)
            del self.reference.solutions[key]
        else:
            record_no_answers(self.scenario.campaign, [key], actor=self.scenario.lead)
            self.reference.solutions[key] = None

    def set_policy(self):
        self.scenario.set_policy(double=(fraction := self.rng.choice(["0", "0.5", "1"])))
        self.reference.double_fraction = Fraction(fraction)

    def set_cutoffs(self):
        cutoffs = dict(zip(self.reference.cutoffs, sorted(self.rng.sample(range(4, 12), 3), reverse=True), strict=True))
        set_cutoffs(self.scenario.campaign, self.exam.id, cutoffs, source="The jury", actor=self.scenario.lead)
        self.reference.cutoffs = cutoffs

    def run_actions(self, action_count):
        weights = {self.grade_from_queue: 8, self.grade_offline: 8, self.revise_grade: 4, self.submit_ruling: 6}
        weights |= dict.fromkeys([self.appeal_solution, self.revert_correction, self.toggle_no_answer], 2)
        weights |= dict.fromkeys(
            [
                self.add_solutions,
                self.add_suggestion,
                self.reopen_solution,
                self.correct_problem,
                self.edit_comment,
                self.set_policy,
                self.set_cutoffs,
            ],
            1,
        )
        weights |= {self.withdraw_import: 5, self.rename_model: 2, self.withdraw_model: 0.3}
        for index, action in enumerate(self.rng.choices(list(weights), list(weights.values()), k=action_count)):
            action()
            if index % 5 == 0:
                refresh_summaries()
                check_summaries(self.scenario.campaign)

    def finish(self):
        for slot in self.slots:
            self.add_solutions(slot)
        for key in self.reference.solutions:
            for grader in self.graders:
                if self.reference.compute_outcome(key)[0] == "open":
                    self.grade_offline(key, grader)
            if self.reference.compute_outcome(key)[0] == "disputed":
                self.submit_ruling(key)


def assert_partial_replays_match(campaign):
    campaign.refresh_from_db()
    complete = dict(replay_campaign(campaign, ProgressTracker(), 1).solutions.items())
    for model in {key.model for key in complete}:
        partial = replay_solutions(campaign, campaign.solutions.filter(model=model), ProgressTracker(), 1).solutions
        assert [entry for entry in partial.items() if entry[0].model == model] == [
            entry for entry in complete.items() if entry[0].model == model
        ]


def assert_matches_reference(scenario, reference, documents):
    call_command("results", "--campaign", "study", "--json", stdout=(stdout := io.StringIO()), stderr=io.StringIO())
    files = export(scenario, documents=documents)
    final = verify(scenario, files)["final"]
    check_consistency(scenario.campaign)
    check_summaries(scenario.campaign)
    assert_partial_replays_match(scenario.campaign)
    get_key = lambda row: (row["id"], row["model"], int(row["sample"]))  # noqa: E731
    scores = {
        get_key(row): (row["state"], Fraction(row["score"]) if row["score"] else None)
        for row in parse_csv(files["scores.csv"])
    }
    assert scores == {key: reference.compute_outcome(key) for key in reference.solutions}
    marks_by_key = {}
    for row in parse_csv(files["marks.csv"]):
        marks_by_key.setdefault(get_key(row), {})[row["item"]] = Decimal(row["mark"])
    assert {key: compute_score(reference.problems[key[0]], marks) for key, marks in marks_by_key.items()} == {
        key: final_score
        for key, (state, final_score) in scores.items()
        if state == "final" and reference.solutions[key]
    }
    page = scenario.create_page_client(scenario.lead).get(f"{scenario.url}/results/").text
    tolerance = get_rounding_tolerance(reference)
    for model in reference.models:
        *numbers, medal = reference.compute_exam_result(model)
        for results in (json.loads(stdout.getvalue()), json.loads(files["results.json"])):
            model_results = next(
                model_results for model_results in results["models"] if model_results["model"] == model
            )
            assert [model_results["exams"][0][name] for name in ("score", "low", "high", "medal")] == [
                *(None if number is None else float(number) for number in numbers),
                medal,
            ]
            assert model_results["mns"] == {by: reference.compute_mns(model, by) for by in ("modality", "field")}
        row = next(row for row in parse_csv(files["exams.csv"]) if row["model"] == model)
        assert [float(row["low"]), float(row["high"])] == pytest.approx(numbers[1:], abs=1e-6)
        assert row["medal"] == (medal or "")
        cell = re.search(rf">{model}</.*?(<td.*?</td>)", page, re.S)[1]
        displayed = re.search(r"([\d.]+)(?:–([\d.]+))?", strip_tags(cell.replace("<", " <")))
        assert [float(displayed[1]), float(displayed[2] or displayed[1])] == pytest.approx(numbers[1:], abs=tolerance)
        assert [name for name in reference.cutoffs if name in cell.split(">")[0]] == [medal] * (
            medal in reference.cutoffs
        )
    assert final == all(reference.compute_exam_result(model)[0] is not None for model in reference.models)
    return final


def import_rubric_exam(directory):
    """Replace the sample exam with one that has every construct of a rubric, under both scoring rules."""
    header, *entries = json.loads(SAMPLE_EXAM.read_text("utf-8"))
    common = {"source": entries[0]["source"], "modality": "TO", "field": "Mechanics"}
    hipho_rule = {"scoring": "best-of-answers-and-steps", "image_question": []}
    exam_entries = [entry | hipho_rule for entry in entries if entry["id"] in (CHOICE, CIRCUIT)]
    exam_entries += [PROOF_ENTRY | common, HOLISTIC_ENTRY | common]
    exam_entries += [PROOF_ENTRY | common | hipho_rule | {"id": "either", "marking": PROOF_ENTRY["marking"][:1]}]
    path = write_exam_file(directory, *exam_entries, cutoffs=header["cutoffs"])
    return import_benchmark("exam", path, actor=None).exams[0]


@pytest.mark.parametrize("seed", range(SEED_COUNT))
@pytest.mark.parametrize("has_rubrics", [False, True])
def test_every_interface_matches_the_reference_model(scenario, sample_exam, seed, has_rubrics):
    exam = import_rubric_exam(scenario.directory) if has_rubrics else sample_exam
    generator = HistoryGenerator(scenario, exam, seed, total_probability=0.25 * has_rubrics)
    for _ in range(3):
        generator.run_actions(42)
        assert_matches_reference(scenario, generator.reference, documents=False)
    generator.finish()
    campaigns.set_closed(scenario.campaign, True, actor=scenario.lead)
    assert assert_matches_reference(scenario, generator.reference, documents=True)
