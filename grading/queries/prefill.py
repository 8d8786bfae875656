"""The solutions that a prefill run covers, and the state of prefill runs."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from grading.models import Campaign, JudgeRun, JudgeTask, Solution, Suggestion
from grading.providers.config import ModelConfig
from grading.queries.solution_counts import count_solutions
from grading.queries.solutions import STATUS_FILTERS

NEEDS_CONFIRMATION = Q(suggestion__in=Suggestion.objects.filter(needs_judge=True).values("id"))


def filter_unfinished_runs(runs: QuerySet[JudgeRun]) -> QuerySet[JudgeRun]:
    """Return the `runs` that still have tasks."""
    return runs.filter(Exists(JudgeTask.objects.filter(run=OuterRef("pk"))))


def list_worker_runs(*judges: ModelConfig) -> QuerySet[JudgeRun]:
    """Return the unfinished background runs that a worker configured with `judges` may process.

    A run that uses a judge is processed only by workers that have the same endpoint.
    """
    return filter_unfinished_runs(
        JudgeRun.objects.filter(attended=False, endpoint__in=["", *(judge.endpoint for judge in judges)])
    )


def list_prefill_runs(campaign: Campaign) -> QuerySet[JudgeRun]:
    """Return the judge and rules runs of `campaign`, newest first."""
    return campaign.runs.exclude(kind=JudgeRun.Kind.SOLVE).order_by("-id")


def get_current_run(campaign: Campaign, *, trial: bool = False) -> JudgeRun | None:
    """Return the latest active prefill run of `campaign`, or its latest one if none is active. Likewise for `trial`."""
    runs = list_prefill_runs(campaign).filter(trial=trial)
    return filter_unfinished_runs(runs.filter(stopped="")).first() or runs.first()


@dataclass(frozen=True)
class PrefillCoverage:
    """Counts of the solutions that have a text, by the state of their suggestion."""

    prefilled: int
    """The suggestion has a score."""
    failed: int
    """The suggestion has an error and no score."""
    undecided: int
    """The suggestion has no score, as when the rules find a wrong answer and the problem has steps."""
    unseen: int
    """There is no suggestion."""

    @property
    def lacking(self) -> int:
        return self.failed + self.undecided + self.unseen


def _list_failed_solutions(campaign: Campaign) -> QuerySet[Solution]:
    return campaign.solutions.filter(**STATUS_FILTERS["judge_failed"])


def compute_prefill_coverage(campaign: Campaign) -> PrefillCoverage:
    counts: Counter[str] = Counter()
    for group, count in count_solutions(campaign).items():
        counts[group.suggestion_status] += count
    return PrefillCoverage(counts["prefilled"], counts["failed"], counts["undecided"], counts["unseen"])


def has_scores_to_confirm(campaign: Campaign) -> bool:
    """Return whether the rules gave any pre-fill a score that a judge must confirm."""
    # A subquery, since a join would start from the campaign's solutions instead of the partial index.
    is_prefill = Exists(campaign.solutions.filter(pk=OuterRef("solution"), suggestion=OuterRef("pk")))
    return Suggestion.objects.filter(is_prefill, needs_judge=True).exists()


def list_latest_failures(campaign: Campaign, count: int) -> list[Solution]:
    return list(
        _list_failed_solutions(campaign).select_related("problem", "suggestion").order_by("-suggestion_id")[:count]
    )


def list_run_failures(run: JudgeRun, count: int) -> list[Suggestion]:
    """Return up to `count` of the failures that `run` stored, newest first."""
    failures = Suggestion.objects.filter(
        solution__campaign=run.campaign_id, judge=run.judge, score=None, created__gte=run.created, error__gt=""
    )
    return list(failures.select_related("solution__problem").order_by("-id")[:count]) if count else []
