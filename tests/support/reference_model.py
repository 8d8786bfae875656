"""A minimal second implementation of the scoring rules, which shares no code with the product."""

import hashlib
import json
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial


class ReferenceGrade(dict):
    """Marks by item, with the problem that they were given for and the grade that they revise."""

    def __init__(self, marks, problem, previous):
        super().__init__(marks)
        self.problem, self.previous, self.import_id, self.is_withdrawn = problem, previous, None, False


@dataclass
class ReferenceSolution:
    grades: dict = field(default_factory=dict)
    ruling: dict | None = None
    ruled_grades: dict = field(default_factory=dict)
    is_appealed: bool = False
    set_aside: dict = field(default_factory=dict)
    """By a correction's index in its problem's stack: the grades, ruling and ruled grades that it set aside."""

    @property
    def is_ruling_current(self):
        """Grades are compared by identity, since a revision can return to earlier marks."""
        return self.ruled_grades.keys() == self.grades.keys() and all(
            self.grades[grader] is marks for grader, marks in self.ruled_grades.items()
        )


def sum_marks(items, marks):
    return sum(Fraction(marks.get(item.id, 0)) for item in items)


def compute_scheme_score(problem, scheme, marks):
    """An unmarked step earns 0, and an unmarked deduction or cap applies."""
    groups = {step.best_of or step.id for step in scheme if step.kind == "step"}
    earned = sum(
        max(sum_marks([step], marks) for step in scheme if (step.best_of or step.id) == group) for group in groups
    )
    deducted = sum(Fraction(marks.get(item.id, item.points)) for item in scheme if item.kind == "deduction")
    limits = [item.limit for item in scheme if item.kind == "cap" and marks.get(item.id, 1)]
    return min(max(earned - deducted, 0), *map(Fraction, [problem.full_mark, *limits]))


def list_scored_answers(problem):
    return [] if problem.scoring == "steps" else problem.answers


def compute_score(problem, marks):
    if "total" in marks:
        return Fraction(marks["total"])
    scheme_scores = [compute_scheme_score(problem, scheme, marks) for scheme in problem.schemes]
    return max([sum_marks(list_scored_answers(problem), marks), *scheme_scores])


def is_retained_by_correction(old, new, marks):
    """Retain only full marks for unchanged answers, and only if every step mark is within its new maximum."""
    has_full_answer_marks = sum_marks(list_scored_answers(old), marks) == old.full_mark
    return (
        has_full_answer_marks
        and old.answers == new.answers
        and all(mark <= new.items[item_id].points for item_id, mark in marks.items())
    )


def compute_mean(values):
    return sum(values) / len(values)


class ReferenceCampaign:
    def __init__(self, exam, seed, models):
        self.problems = {problem.id: problem for problem in exam.problems}
        self.cutoffs = {name: Fraction(getattr(exam.cutoffs, name)) for name in ("gold", "silver", "bronze")}
        self.seed, self.double_fraction, self.solutions = seed, Fraction(1), {}
        """`solutions` is keyed by (problem, model, sample). A value of None is a recorded "no answer"."""
        self.models, self.draw_names = list(models), {}
        self.import_count = 0
        self.import_ids, self.imported_grades = {}, {}
        """By solution key: the import that added it, and its (grader, grade) pairs from marks files."""
        self.previous_versions = {problem.id: [] for problem in exam.problems}

    def add_grade(self, key, grader, marks):
        solution = self.solutions[key]
        if solution.grades.get(grader) != marks:
            solution.grades[grader] = ReferenceGrade(marks, self.problems[key[0]], solution.grades.get(grader))

    def import_grade(self, key, grader, marks):
        """Add a grade from a marks file. Importing the same file again does not undo a later revision."""
        previous = self.solutions[key].grades.get(grader)
        imported = self.imported_grades.setdefault(key, [])
        last_imported = [grade for person, grade in imported if person == grader and not grade.is_withdrawn][-1:]
        if previous is None or marks not in (previous, *last_imported):
            self.add_grade(key, grader, marks)
            self.import_count += 1
            (grade := self.solutions[key].grades[grader]).import_id = self.import_count
            imported.append((grader, grade))

    def import_solutions(self, keys):
        new_keys = [key for key in keys if key not in self.solutions]
        self.import_count += bool(new_keys)
        for key in new_keys:
            self.solutions[key], self.import_ids[key] = ReferenceSolution(), self.import_count

    def withdraw_solutions(self, keys):
        for key in keys:
            for by_key in (self.solutions, self.import_ids, self.imported_grades):
                by_key.pop(key, None)

    def withdraw_import(self, import_id):
        self.withdraw_solutions([key for key, number in self.import_ids.items() if number == import_id])
        for key, imported in self.imported_grades.items():
            for grader, grade in imported:
                if grade.import_id == import_id:
                    self.withdraw_grade(self.solutions[key], self.problems[key[0]], grader, grade)

    def withdraw_grade(self, solution, problem, grader, grade):
        grade.is_withdrawn = True
        if was_current := solution.grades.get(grader) is grade:
            previous = solution.grades.pop(grader)
            while previous and previous.is_withdrawn:
                previous = previous.previous
            if previous and (
                previous.problem == problem or is_retained_by_correction(previous.problem, problem, previous)
            ):
                solution.grades[grader] = previous
        if solution.ruled_grades.get(grader) is grade or solution.ruled_grades.keys() - solution.grades.keys():
            solution.ruling = None
        for index, (grades, ruling, ruled_grades) in solution.set_aside.items():
            remaining = {person: marks for person, marks in grades.items() if marks is not grade}
            solution.set_aside[index] = remaining, None if ruled_grades.get(grader) is grade else ruling, ruled_grades
        if was_current and not solution.grades:
            solution.is_appealed = False

    def rename_model(self, old, new):
        self.models[self.models.index(old)], self.draw_names[new] = new, self.draw_names.pop(old, old)
        for by_key in (self.solutions, self.import_ids, self.imported_grades):
            for problem, model, sample in list(by_key):
                if model == old:
                    by_key[problem, new, sample] = by_key.pop((problem, model, sample))

    def add_ruling(self, key, marks):
        self.solutions[key].ruling, self.solutions[key].ruled_grades = marks, dict(self.solutions[key].grades)

    def correct_problem(self, new):
        stack = self.previous_versions[new.id]
        stack.append(self.problems[new.id])
        for solution, markings in self.replace_problem(new):
            solution.set_aside[len(stack)] = markings

    def revert_correction(self, problem_id):
        stack = self.previous_versions[problem_id]
        for solution, _ in self.replace_problem(stack.pop()):
            grades, ruling, ruled_grades = solution.set_aside.pop(len(stack) + 1, ({}, None, {}))
            solution.grades = grades | solution.grades
            if ruling and not solution.ruling and ruled_grades.keys() <= solution.grades.keys():
                solution.ruling, solution.ruled_grades = ruling, ruled_grades

    def replace_problem(self, new):
        """Yield each solution to the problem, with the markings that `new` sets aside."""
        old, self.problems[new.id] = self.problems[new.id], new

        is_retained = partial(is_retained_by_correction, old, new)
        for key, solution in self.solutions.items():
            if solution and key[0] == new.id:
                ruling = None
                if solution.ruling and not all(map(is_retained, [solution.ruling, *solution.grades.values()])):
                    ruling, solution.ruling = solution.ruling, None
                grades = {grader: marks for grader, marks in solution.grades.items() if not is_retained(marks)}
                solution.grades = {grader: marks for grader, marks in solution.grades.items() if is_retained(marks)}
                yield solution, (grades, ruling, solution.ruled_grades)

    def count_grades_needed(self, key):
        text = json.dumps(
            [self.seed, "double", key[0], self.draw_names.get(key[1], key[1]), key[2]], separators=(",", ":")
        )
        return (
            2 if int(hashlib.sha256(text.encode()).hexdigest()[:15], 16) % 10**9 < self.double_fraction * 10**9 else 1
        )

    def compute_outcome(self, key):
        """Return the solution's state, and its score or None."""
        solution, problem = self.solutions[key], self.problems[key[0]]
        if solution is None:
            return "final", 0
        if solution.ruling:
            return (
                ("final", compute_score(problem, solution.ruling)) if solution.is_ruling_current else ("disputed", None)
            )
        grades = list(solution.grades.values())
        if len(grades) < self.count_grades_needed(key):
            return "open", None
        if solution.is_appealed:
            return "disputed", None
        for left in grades:
            for right in grades:
                if compute_score(problem, left) != compute_score(problem, right) or any(
                    left[item] != right[item] for item in left if item in right
                ):
                    return "disputed", None
        return "final", compute_score(problem, grades[0])

    def list_scores(self, model, problem):
        return [self.compute_outcome(key)[1] for key in self.solutions if key[:2] == (problem.id, model)] or [None]

    def get_medal(self, value):
        return next((name for name, cutoff in self.cutoffs.items() if value >= cutoff), "none")

    def compute_exam_result(self, model):
        """Return the exam score or None, its lower and upper bounds, and the medal or None."""
        low, high = (
            sum(
                compute_mean(
                    [
                        Fraction(problem.full_mark) * unknown_fraction if score is None else Fraction(score)
                        for score in self.list_scores(model, problem)
                    ]
                )
                for problem in self.problems.values()
            )
            for unknown_fraction in (0, 1)
        )
        return (
            low if low == high else None,
            low,
            high,
            self.get_medal(low) if self.get_medal(low) == self.get_medal(high) else None,
        )

    def compute_mns(self, model, by):
        mns_by_group = {}
        for name in {getattr(problem, by) for problem in self.problems.values()}:
            cells = [
                (problem, self.list_scores(model, problem))
                for problem in self.problems.values()
                if getattr(problem, by) == name
            ]
            is_complete = all(None not in scores for _, scores in cells)
            fractions = (
                compute_mean(list(map(Fraction, scores))) / Fraction(problem.full_mark) for problem, scores in cells
            )
            mns_by_group[name] = float(100 * compute_mean(list(fractions))) if is_complete else None
        return mns_by_group
