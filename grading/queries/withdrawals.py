"""Selects what a withdrawal removes, and previews its effect. Nothing is written."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, NamedTuple

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Sum

from benchmarks.corrections import compute_set_aside, is_ruling_withdrawn
from benchmarks.errors import InputError, format_list, quote_value
from benchmarks.exam import SolutionKey
from benchmarks.text import clean_name, digest, to_canonical_json
from grading.db.bulk import BATCH_SIZE
from grading.exceptions import NotFound
from grading.models import Campaign, Grade, Import, Ruling, SamplePlan, Solution, Suggestion
from grading.models.exams import load_problem
from grading.models.grading_state import GradingState, load_grading_states
from grading.queries.problems import load_solution_problem
from grading.queries.results import list_model_names
from grading.queries.score_impact import ScoreChange, compute_score_impact


def list_imports(campaign: Campaign) -> QuerySet[Import]:
    return campaign.imports.select_related("actor", "grader").order_by("number")


def serialize_import(record: Import) -> dict[str, Any]:
    """Return `record` under the keys of `imports --json` and the API."""
    return {
        "id": record.number,
        "kind": record.kind,
        "withdrawn": record.is_withdrawn,
        "source": record.source,
        "grader": record.grader and record.grader.name,
        "judge": record.judge or None,
        "by": record.actor and record.actor.name,
        "at": record.created.isoformat(timespec="seconds"),
        "rows": record.row_count,
        "withdrawn_rows": record.withdrawn_count,
        "reason": record.reason,
    }


def require_model(campaign: Campaign, model: str) -> str:
    """Return `model` cleaned. Raise InputError unless `campaign` has a solution by it."""
    model, names = clean_name(model, "model's name"), list_model_names(campaign)
    if model not in names:
        hint = f"The models are: {format_list(names, 10)}." if names else "There are none yet."
        raise InputError(f"The campaign has no model named {quote_value(model)}. {hint}")
    return model


@dataclass(frozen=True)
class WithdrawalTarget:
    """The rows of one import (`record`), or all solutions of one `model`."""

    campaign: Campaign
    record: Import | None = None
    model: str = ""

    def __str__(self) -> str:
        if self.record:
            return f"import {self.record.number} ({self.record.description} from {self.record.source})"
        return f"the model {quote_value(self.model)}"

    @property
    def rows(self) -> QuerySet[Any]:
        """The solutions, grades or suggestions that remain to be withdrawn."""
        if not self.record:
            return Solution.objects.filter(problem__in=self.campaign.problems.all(), model=self.model)
        if self.record.grader_id:
            return self.campaign.grades.filter(grader=self.record.grader_id, import_number=self.record.number)
        if self.record.judge:
            return Suggestion.objects.filter(solution__campaign=self.campaign, import_number=self.record.number)
        return self.campaign.solutions.filter(import_number=self.record.number)


def count_model_rows(campaign: Campaign, model: str) -> tuple[int, int]:
    """Return the number of solutions by `model`, and the number of their current grades."""
    counts = WithdrawalTarget(campaign, model=model).rows.aggregate(count=Count("id"), grade_count=Sum("graders"))
    return counts["count"], counts["grade_count"]


def find_target(campaign: Campaign, import_number: int | None, model: str | None) -> WithdrawalTarget:
    """Return the target for exactly one of `import_number` and `model`."""
    if (import_number is None) == (not model):
        raise InputError("Name either an import or a model to withdraw.")
    if model:
        return WithdrawalTarget(campaign, model=require_model(campaign, model))
    if not (record := list_imports(campaign).filter(number=import_number or 0).first()):
        raise NotFound(f"The campaign has no import {import_number}.")
    if record.is_withdrawn:
        raise InputError(f"Import {import_number} is already withdrawn.")
    return WithdrawalTarget(campaign, record)


class GradeWithdrawal(NamedTuple):
    """The effect of withdrawing `grade` on its solution."""

    grade: Grade
    grading_state: GradingState
    """The state afterwards."""
    sets_ruling_aside: bool


def plan_grade_withdrawals(grade_ids: Collection[int]) -> list[GradeWithdrawal]:
    """Return the effect of withdrawing each grade. The grades have one grader, and each has another solution.

    The revision that a grade replaced counts again, unless it was set aside or a later correction would set it aside.
    """
    grades = list(Grade.objects.filter(pk__in=grade_ids).select_related("solution__problem").order_by("id"))
    grading_states = load_grading_states([grade.solution for grade in grades])
    remaining = Grade.objects.filter(solution__in=[grade.solution_id for grade in grades], set_aside=False)
    previous_grades = {
        (previous.solution_id, previous.grader_id): previous
        for previous in remaining.exclude(pk__in=grade_ids).order_by("id")
    }
    withdrawals = []
    for grade in grades:
        state, grader = grading_states[grade.solution_id], grade.grader_id
        if state.grades_by_grader.get(grader) == grade:
            previous = previous_grades.get((grade.solution_id, grader))
            if previous and _is_still_valid(previous, grade.solution):
                state.grades_by_grader[grader] = previous
            else:
                del state.grades_by_grader[grader]
            if not state.grades_by_grader:  # No appealed mark remains.
                state.appeal = ""
        sets_ruling_aside = state.ruling is not None and is_ruling_withdrawn(
            state.ruling.grades, grader, grade.revision, state.grades_by_grader
        )
        if sets_ruling_aside:
            state.ruling = None
        withdrawals.append(GradeWithdrawal(grade, state, sets_ruling_aside))
    return withdrawals


def _is_still_valid(grade: Grade, solution: Solution) -> bool:
    if grade.version_id == solution.problem.version_id:
        return True
    old, new = load_problem(grade.version_id), load_solution_problem(solution)
    return not compute_set_aside(old, new, {grade.grader_id: grade.exact_marks}, None).graders


def list_affected_solutions(rows: QuerySet[Any]) -> QuerySet[Solution]:
    """Return the solutions whose scores or pre-fill `rows` may have determined. An unused trial determined none."""
    if rows.model is Suggestion:
        medians = Suggestion.objects.filter(solution=OuterRef("solution"), panel__has_key="sources")
        rows = rows.filter(Q(trial=False) | Q(selected__isnull=False) | Exists(medians))
    return rows if rows.model is Solution else Solution.objects.filter(pk__in=rows.values("solution"))


def list_affected_plans(campaign: Campaign, solutions: QuerySet[Solution]) -> list[SamplePlan]:
    """Return the sample plans of the attempts that `solutions` belong to."""
    plans = SamplePlan.objects.filter(exam__campaign=campaign).select_related("exam").defer("pins", "extras")
    attempts = set(solutions.values_list("problem__exam", "model").distinct()) if plans.exists() else set()
    plans = plans.filter(exam__in={exam for exam, _ in attempts}, model__in={model for _, model in attempts})
    return [plan for plan in plans if (plan.exam_id, plan.model) in attempts]


@dataclass(frozen=True)
class WithdrawalEffect:
    """The number of rows of each kind that stop counting, and the results that change."""

    solutions: int = 0
    suggestions: int = 0
    grades: int = 0
    rulings: int = 0
    sample_plans: int = 0
    changes: list[ScoreChange] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        names = ("solutions", "suggestions", "grades", "rulings", "sample_plans")
        return {name: getattr(self, name) for name in names}

    @property
    def summary(self) -> str:
        labels = {name.replace("_", " "): count for name, count in self.counts.items()}
        return ", ".join(f"{count:,} {name[:-1] if count == 1 else name}" for name, count in labels.items() if count)

    @property
    def version_token(self) -> str:
        """Changes with any count but that of suggestions, which a running judge keeps adding."""
        return digest(to_canonical_json([self.solutions, self.grades, self.rulings]))[:16]


def preview_withdrawal(target: WithdrawalTarget) -> WithdrawalEffect:
    campaign, rows = target.campaign, target.rows
    plan_count = len(list_affected_plans(campaign, list_affected_solutions(rows)))
    if rows.model is Suggestion:
        return WithdrawalEffect(suggestions=rows.count(), sample_plans=plan_count)
    if rows.model is Grade:
        scores, ruling_count = {}, 0
        for grade, state, sets_ruling_aside in _iter_grade_withdrawals(rows):
            solution = grade.solution
            scores[solution.key] = state.compute_outcome(load_solution_problem(solution), solution.needed).score
            ruling_count += sets_ruling_aside
        changes = compute_score_impact(campaign, scores=scores)
        return WithdrawalEffect(grades=len(scores), rulings=ruling_count, sample_plans=plan_count, changes=changes)
    keys = list(map(SolutionKey._make, rows.values_list("problem__key", "model", "sample")))
    return WithdrawalEffect(
        solutions=len(keys),
        suggestions=rows.exclude(suggestion=None).count(),
        grades=sum(rows.values_list("graders", flat=True)),
        rulings=Ruling.objects.filter(solution__in=rows, set_aside=False).values("solution").distinct().count(),
        sample_plans=plan_count,
        changes=compute_score_impact(campaign, removed=keys),
    )


def _iter_grade_withdrawals(grades: QuerySet[Grade]) -> Iterator[GradeWithdrawal]:
    for batch in batched(list(grades.values_list("id", flat=True)), BATCH_SIZE):
        yield from plan_grade_withdrawals(batch)
