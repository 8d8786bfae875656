"""The effect of correcting a problem, of reverting a correction and of attaching figures. Nothing is written."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from operator import attrgetter
from typing import cast

from django.db.models import prefetch_related_objects

from benchmarks.corrections import attach_figures, compute_restored, compute_set_aside, find_changed_items
from benchmarks.errors import InputError
from benchmarks.exam import Problem, SolutionKey
from benchmarks.scoring import State
from benchmarks.text import digest, to_canonical_json
from grading.models import Campaign, CampaignProblem, Grade, LibraryExam, Ruling, Solution
from grading.models.exams import load_problem, load_problems
from grading.models.grading_state import OUTCOME_COLUMNS, GradingState, load_grading_states
from grading.queries.assignments import select_by_position
from grading.queries.lead_actions import find_revertible_correction


@dataclass
class CorrectionEffect:
    """The effect of replacing a problem with `new_version`. `grades` and `rulings` are those that it sets aside."""

    new_version: Problem
    items: list[str]
    """The ids of the items that change."""
    reverts: int | None
    """The event number of the correction that this reverts, if it does."""
    grades: list[Grade] = field(default_factory=list)
    rulings: list[Ruling] = field(default_factory=list)
    restored_grades: list[Grade] = field(default_factory=list)
    restored_rulings: list[Ruling] = field(default_factory=list)
    kept: int = 0
    """The number of grades that still count."""
    scores: dict[SolutionKey, Decimal | None] = field(default_factory=dict)
    """The final scores that change. None means that the solution is no longer final."""
    outcomes: dict[int, tuple[object, ...]] = field(default_factory=dict)
    """The new values of OUTCOME_COLUMNS, by the id of each solution whose values change."""
    stamp: str = ""
    """A version token of the correction and its effect, so that only a previewed correction is applied."""


def _load_set_aside_markings(problem: CampaignProblem, event_number: int) -> dict[int, GradingState]:
    """Return, by solution id, the latest grades and ruling that the correction at `event_number` set aside."""
    states: dict[int, GradingState] = defaultdict(GradingState)
    for grade in Grade.objects.filter(solution__problem=problem, set_aside_by=event_number).order_by("id"):
        states[grade.solution_id].grades_by_grader[grade.grader_id] = grade
    for ruling in Ruling.objects.filter(solution__problem=problem, set_aside_by=event_number).order_by("id"):
        states[ruling.solution_id].ruling = ruling
    return states


def _set_markings_aside(effect: CorrectionEffect, old: Problem, state: GradingState) -> None:
    """Move the affected grades and ruling from `state` to `effect`."""
    marks_by_grader = {grader: grade.exact_marks for grader, grade in state.grades_by_grader.items()}
    ruling_marks = state.ruling.exact_marks if state.ruling else None
    set_aside = compute_set_aside(old, effect.new_version, marks_by_grader, ruling_marks)
    effect.grades += [state.grades_by_grader.pop(grader) for grader in set_aside.graders]
    effect.kept += len(state.grades_by_grader)
    if state.ruling and set_aside.includes_ruling:
        effect.rulings.append(state.ruling)
        state.ruling = None


def _restore_markings(effect: CorrectionEffect, set_aside: GradingState, state: GradingState) -> None:
    """Add the grades and ruling of `set_aside` that a revert restores to `state` and `effect`."""
    ruled_revisions = set_aside.ruling.grades if set_aside.ruling and not state.ruling else None
    restored = compute_restored(state.grades_by_grader, set_aside.grades_by_grader, ruled_revisions)
    for grader in restored.graders:
        state.grades_by_grader[grader] = set_aside.grades_by_grader[grader]
        effect.restored_grades.append(set_aside.grades_by_grader[grader])
    if set_aside.ruling and restored.includes_ruling:
        state.ruling = set_aside.ruling
        effect.restored_rulings.append(set_aside.ruling)


def compute_correction_effect(problem: CampaignProblem, new: Problem, reverts: int | None = None) -> CorrectionEffect:
    """Return the effect of replacing the campaign's version of `problem` with `new`.

    If `reverts` is set, this also restores what the correction with that event number set aside.
    """
    old = load_problem(problem.version_id)
    changed_ids = find_changed_items(old, new)
    effect = CorrectionEffect(new, [item for item in old.items | new.items if item in changed_ids], reverts)
    set_aside_states = _load_set_aside_markings(problem, reverts) if reverts else {}
    solutions = select_by_position(problem.campaign_id, problem.pk, *State).exclude(graders=0).in_bulk()
    solutions |= Solution.objects.in_bulk(set_aside_states.keys() - solutions.keys())
    states = load_grading_states([solution for solution in solutions.values() if solution.graders or solution.appeal])
    for solution_id, solution in sorted(solutions.items()):
        _set_markings_aside(effect, old, states[solution_id])
        if solution_id in set_aside_states:
            _restore_markings(effect, set_aside_states[solution_id], states[solution_id])
        columns = states[solution_id].compute_columns(new, solution.needed)
        if columns != attrgetter(*OUTCOME_COLUMNS)(solution):
            effect.outcomes[solution_id] = columns
        if (score := cast(Decimal | None, columns[OUTCOME_COLUMNS.index("score")])) != solution.score:
            effect.scores[SolutionKey(problem.key, solution.model, solution.sample)] = score
    grades, rulings = effect.grades + effect.restored_grades, effect.rulings + effect.restored_rulings
    for grade in grades:
        grade.solution = solutions[grade.solution_id]
    prefetch_related_objects(grades, "grader")
    prefetch_related_objects(rulings, "adjudicator")
    grade_ids, ruling_ids = [grade.pk for grade in grades], [ruling.pk for ruling in rulings]
    effect.stamp = digest(to_canonical_json([old.version, new.version, reverts, grade_ids, ruling_ids]))[:16]
    return effect


def compute_revert_effect(problem: CampaignProblem) -> CorrectionEffect:
    """Return the effect of reverting the latest correction of `problem`. Raise InputError if none can be reverted."""
    correction = find_revertible_correction(problem)
    if correction is None:
        raise InputError(f"{problem.key} has no correction that can be reverted.")
    previous = attach_figures(load_problem(correction.previous_version), load_problem(problem.version_id))
    return compute_correction_effect(problem, previous, reverts=correction.number)


@dataclass(frozen=True)
class FigureAttachment:
    """The figures that a campaign lacks, and those of them that the library now has."""

    new_versions: list[Problem]
    """The version with the library's figures, of each problem that gains one."""
    figure_count: int
    still_missing_count: int
    suggestion_count: int
    """The suggestions that were made without the figures, and are invalidated."""

    @property
    def problem_ids(self) -> list[str]:
        return [problem.id for problem in self.new_versions]

    @property
    def stamp(self) -> str:
        return digest(to_canonical_json([problem.version for problem in self.new_versions]))[:16]


def _count_missing_figures(problems: list[Problem]) -> int:
    return sum(figure.digest is None for problem in problems for figure in problem.figures)


def compute_figure_attachment(campaign: Campaign) -> FigureAttachment:
    """Return what taking the missing figures of `campaign` from the library's editions of its exams would change."""
    problems = load_problems(campaign.problems.order_by("id").values_list("version", flat=True))
    incomplete = [problem for problem in problems if _count_missing_figures([problem])]
    editions = LibraryExam.objects.filter(key__in=campaign.exams.values("key")).values_list("problems", flat=True)
    library_versions = {key: version for edition in editions for key, version in edition} if incomplete else {}
    candidates = [problem for problem in incomplete if problem.id in library_versions]
    updated = list(
        map(attach_figures, candidates, load_problems(library_versions[p.id] for p in candidates), strict=True)
    )
    new_versions = [new for old, new in zip(candidates, updated, strict=True) if new != old]
    figure_count = _count_missing_figures(candidates) - _count_missing_figures(updated)
    changed = campaign.problems.filter(key__in=[problem.id for problem in new_versions])
    suggested = Solution.objects.filter(problem__in=changed, suggestion__isnull=False)
    still_missing_count = _count_missing_figures(incomplete) - figure_count
    return FigureAttachment(new_versions, figure_count, still_missing_count, suggested.count())
