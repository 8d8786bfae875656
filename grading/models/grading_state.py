"""The grades and the ruling that currently count for a solution."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from benchmarks import scoring
from benchmarks.exam import Problem
from benchmarks.text import digest, to_canonical_json
from grading.models import Grade, Ruling, Solution

OUTCOME_COLUMNS = ("graders", "state", "score", "settled_by", "option")


@dataclass
class GradingState:
    """Each grader's latest grade of a solution, in the order of their first grades, and the latest ruling."""

    grades_by_grader: dict[int, Grade] = field(default_factory=dict)
    ruling: Ruling | None = None
    last_revisions: dict[int, int] = field(default_factory=dict)
    """The highest revision by grader id, including the grades that were set aside."""
    appeal: str = ""
    """The reason for the appeal that is in force, or empty."""

    @property
    def grades(self) -> list[Grade]:
        return list(self.grades_by_grader.values())

    @property
    def revisions(self) -> list[list[int]]:
        """The sorted `[grader id, revision]` pairs of the current grades."""
        return sorted([grade.grader_id, grade.revision] for grade in self.grades)

    @property
    def version_token(self) -> str:
        """A token that changes with each new grade or ruling, so that a ruling from a stale page is rejected."""
        marks = [grade.marks for grade in self.grades]  # A withdrawn revision's number is used again.
        return digest(to_canonical_json([self.revisions, marks, self.ruling and self.ruling.pk]))[:16]

    def compute_outcome(self, problem: Problem, grades_needed: int) -> scoring.Outcome:
        ruling = self.ruling
        verdict = scoring.LatestRuling(ruling.exact_marks, ruling.grades == self.revisions) if ruling else None
        grades = [grade.exact_marks for grade in self.grades]
        return scoring.compute_outcome(problem, grades, verdict, grades_needed, is_appealed=bool(self.appeal))

    def compute_columns(self, problem: Problem, grades_needed: int) -> tuple[object, ...]:
        """Return the values of the solution's OUTCOME_COLUMNS."""
        state, marks, score, settled_by = self.compute_outcome(problem, grades_needed)
        return len(self.grades_by_grader), state.value, score, settled_by, scoring.get_option_number(marks)


def load_grading_states(solutions: Collection[Solution]) -> dict[int, GradingState]:
    """Return the grading states by solution id. `solutions` must have been read in the current transaction."""
    states: dict[int, GradingState] = defaultdict(GradingState)
    for grade in Grade.objects.filter(solution__in=[solution.pk for solution in solutions]).order_by("id"):
        state = states[grade.solution_id]
        state.last_revisions[grade.grader_id] = grade.revision
        if not grade.set_aside:
            state.grades_by_grader[grade.grader_id] = grade
    for solution in solutions:
        if solution.appeal:
            states[solution.pk].appeal = solution.appeal
    if adjudicable_ids := [solution.pk for solution in solutions if solution.graders > 1 or solution.appeal]:
        for ruling in Ruling.objects.filter(solution__in=adjudicable_ids, set_aside=False).order_by("id"):
            states[ruling.solution_id].ruling = ruling
    return states


def load_grading_state(solution: Solution) -> GradingState:
    return load_grading_states([solution])[solution.pk]
