"""Database reads for the sequential sampler."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import BooleanField, Count, Exists, ExpressionWrapper, OuterRef, Q, QuerySet
from django.utils import timezone

from benchmarks.estimates.attempts import Attempt, SolutionOutcome
from benchmarks.estimates.plans import SampleKey
from benchmarks.estimates.sampler import SuggestedOutcomes
from benchmarks.exam import Cutoffs, Exam
from benchmarks.scoring import State
from grading.models import Campaign, CampaignExam, CampaignProblem, Claim, Grade, Solution
from grading.models.exams import load_problems
from grading.models.sampling import SamplePlan
from grading.queries.summaries import CampaignLayout

BLOCKED_DRAW_TIMEOUT = timedelta(days=1)
"""How long after a draw its disputed and skipped solutions may block the next draw."""


def get_exam_solutions(exam_id: int) -> QuerySet[Solution]:
    return Solution.objects.filter(problem__in=CampaignProblem.objects.filter(exam=exam_id))


def get_attempt_solutions(exam_id: int, *models: str) -> QuerySet[Solution]:
    return get_exam_solutions(exam_id).filter(model__in=models)


def count_model_solutions(exam_id: int) -> dict[str, int]:
    """Return the number of solutions to the exam by model, in order of name."""
    return dict(sorted(get_exam_solutions(exam_id).values_list("model").annotate(Count("id"))))


def is_overdue(last_drawn: datetime | None) -> bool:
    """Return whether a draw made at `last_drawn` is too old to block the next one."""
    return last_drawn is not None and timezone.now() - last_drawn > BLOCKED_DRAW_TIMEOUT


class OpenSolution(NamedTuple):
    id: int
    graders: int
    needed: int


class StoredAttempt(NamedTuple):
    attempt: Attempt
    suggested: SuggestedOutcomes
    open_solutions: dict[SampleKey, OpenSolution]
    """The solutions that need a grade. Disputed ones do not."""
    last_drawn: datetime | None


@dataclass(frozen=True)
class ExamReader:
    """Loads the attempts on one exam of a campaign."""

    row_id: int
    exam: Exam
    problem_keys: dict[int, str]

    def load_attempts(self, models: Collection[str]) -> list[StoredAttempt]:
        """Return the attempt of each of `models` that has a solution to the exam, in order of name."""
        if not models:
            return []
        # Read plans first: missing a concurrent draw is harmless, but a newer plan could name unread solutions.
        plans = {row.model: row for row in SamplePlan.objects.filter(exam=self.row_id, model__in=models)}
        final: dict[str, dict[SampleKey, SolutionOutcome]] = defaultdict(dict)
        suggested: dict[str, dict[SampleKey, SolutionOutcome]] = defaultdict(dict)
        open_solutions: dict[str, dict[SampleKey, OpenSolution]] = defaultdict(dict)
        make_outcome = cache(SolutionOutcome)  # There are few distinct outcomes.
        for model, problem, sample, pk, state, graders, needed, text, *values in self._fetch_rows(models):
            score, option, options_shown, suggested_score, suggested_option, is_unsure = values
            key = self.problem_keys[problem], sample
            final[model][key] = make_outcome(score, option if text else 0, options_shown)
            suggested[model][key] = make_outcome(suggested_score, suggested_option, None, bool(is_unsure))
            if state == State.OPEN:
                open_solutions[model][key] = OpenSolution(pk, graders, needed)
        return [
            StoredAttempt(
                Attempt(model, self.exam, marks, plans[model].plan if model in plans else None),
                suggested[model],
                open_solutions[model],
                plans[model].last_drawn if model in plans else None,
            )
            for model, marks in sorted(final.items())
        ]

    def _fetch_rows(self, models: Collection[str]) -> list[Any]:
        is_unsure = ~Q(suggestion__unsure=[]) & Q(suggested_score__isnull=False, suggestion__isnull=False)
        rows = Solution.objects.filter(problem__in=list(self.problem_keys), model__in=models).values_list(
            *("model", "problem_id", "sample", "id", "state", "graders", "needed", "text_id"),
            *("score", "option", "options_shown", "suggested_score", "suggested_option"),
            ExpressionWrapper(is_unsure, BooleanField()),
        )
        with connection.cursor() as cursor:  # The ORM would convert the scores from the sampler's units, and slowly.
            cursor.execute(*rows.query.sql_with_params())
            return list(cursor.fetchall())


def load_exam_reader(exam_id: int) -> ExamReader:
    row = CampaignExam.objects.get(pk=exam_id)
    versions = dict(row.problems.order_by("id").values_list("id", "version"))
    exam = Exam(row.key, tuple(load_problems(versions.values())), Cutoffs.load(row.cutoffs))
    return ExamReader(exam_id, exam, {pk: problem.id for pk, problem in zip(versions, exam.problems, strict=True)})


def list_exam_readers(layout: CampaignLayout) -> list[ExamReader]:
    """Return a reader for each exam of the campaign that has problems."""
    ids = {problem.id: pk for pk, problem in layout.problems.items()}
    return [
        ExamReader(layout.exam_ids[ids[exam.problems[0].id]], exam, {ids[p.id]: p.id for p in exam.problems})
        for exam in layout.exams
        if exam.problems[0].id in ids  # The layout may have read its problems before the exam was added.
    ]


def filter_queued(solutions: QuerySet[Solution]) -> QuerySet[Solution]:
    """Restrict `solutions` to those that are queued and that nobody has skipped."""
    is_skipped = Exists(Claim.objects.filter(solution=OuterRef("pk"), skipped=True))
    return solutions.filter(~is_skipped, state=State.OPEN, resting__in=[False])


def find_busy_attempts(campaign: Campaign) -> set[tuple[int, str]]:
    """Return the exam id and model of each attempt that has a solution that `filter_queued` selects."""
    return set(filter_queued(campaign.solutions.all()).values_list("problem__exam", "model").distinct())


def list_skipped_solutions(campaign: Campaign) -> QuerySet[Claim, int]:
    """Return the ids of the solutions that need a grade and that someone has skipped."""
    claims = Claim.objects.filter(member__in=campaign.members.all(), skipped=True, solution__state=State.OPEN)
    return claims.values_list("solution", flat=True).distinct()


def count_unsampled_queued(campaign: Campaign, open_draw_count: int = 0) -> int:
    """Count the queued solutions that have no sample plan and no set-aside grade.

    With `settles_medals` on, a nonzero count means that `set_sampling` has not completed. A queue no longer than
    `open_draw_count` holds only draws, so it is not searched.
    """
    queued = campaign.solutions.filter(state=State.OPEN, resting__in=[False])
    if not queued[open_draw_count:].exists():
        return 0
    plans = SamplePlan.objects.filter(exam=OuterRef("problem__exam"), model=OuterRef("model"))
    set_aside = Grade.objects.filter(solution=OuterRef("pk"), set_aside=True)
    return queued.filter(~Exists(plans), ~Exists(set_aside)).count()


def count_blocked_solutions(campaign: Campaign) -> tuple[int, int]:
    """Return the number of disputed and of skipped solutions among those queued for grading."""
    disputed = campaign.solutions.filter(state=State.DISPUTED, resting__in=[False])
    return disputed.count(), list_skipped_solutions(campaign).filter(solution__resting=False).count()
