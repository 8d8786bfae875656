"""Counts and agreement figures over a campaign's solutions, for the methods page."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import combinations

from benchmarks.exam import Problem
from benchmarks.metrics.aggregation import to_units
from benchmarks.metrics.agreement import AgreementStats, GraderPair
from benchmarks.metrics.raters import compare_score
from grading.audit.solution_state import ReplayedSolution
from grading.exports.site.history import SolutionEvents
from grading.exports.site.solution_views import find_grade_method


@dataclass
class JudgeStatistics:
    suggestion_count: int = 0
    prefill_count: int = 0
    against_final: AgreementStats = field(default_factory=AgreementStats)
    against_blind: AgreementStats = field(default_factory=AgreementStats)

    @property
    def comparisons(self) -> tuple[AgreementStats, AgreementStats]:
        return self.against_final, self.against_blind


class GradingStatistics:
    """As on the Quality page, agreement counts each grader's first grade, since a revision may follow another's."""

    def __init__(self) -> None:
        self.outcome_counts: Counter[str] = Counter()
        """By `settled_by`, or by the state of a solution that is not final."""
        self.method_counts: Counter[str] = Counter()
        self.excerpt_grade_count = 0
        self.grade_counts: Counter[int] = Counter()
        self.ruling_counts: Counter[int] = Counter()
        """Both are by person id."""
        self.judges: dict[str, JudgeStatistics] = defaultdict(JudgeStatistics)
        self._pair_counts: Counter[tuple[float, float, int]] = Counter()

    @property
    def grader_pairs(self) -> list[GraderPair]:
        return [GraderPair(*pair, frequency) for pair, frequency in self._pair_counts.items()]

    def add_solution(self, problem: Problem, solution: ReplayedSolution, events: SolutionEvents) -> None:
        outcome = solution.outcome
        self.outcome_counts[outcome.settled_by or outcome.state.value] += 1
        for grade in solution.grades:
            self.grade_counts[grade.person] += 1
            self.method_counts[find_grade_method(grade, events)] += 1
            self.excerpt_grade_count += grade.from_excerpts
        if solution.adjudicator:
            self.ruling_counts[solution.adjudicator] += 1
        first_grades = [events.grades[number] for number in solution.first_grade_numbers]
        shares = [float(Decimal(grade["score"]) / problem.full_mark) for grade in first_grades]
        self._pair_counts.update((left, right, len(shares)) for left, right in combinations(shares, 2))
        blind_scores = tuple(to_units(Decimal(grade["score"])) for grade in first_grades if grade["how"] == "blind")
        for suggestion in events.prefill:
            self.judges[suggestion["judge"]].prefill_count += 1
        for name, suggestion in events.suggestions.items():
            judge = self.judges[name]
            judge.suggestion_count += 1
            if suggestion["score"] is None or name in events.precedent_judges:
                continue
            score, full_mark = to_units(Decimal(suggestion["score"])), to_units(problem.full_mark)
            if outcome.score is not None:
                judge.against_final += compare_score(score, (to_units(outcome.score),), full_mark)
            if blind_scores:
                judge.against_blind += compare_score(score, blind_scores, full_mark)
