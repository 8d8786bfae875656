"""Leases, finishes and cancels the tasks of prefill and solve runs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import batched

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind
from grading.db.bulk import BATCH_SIZE
from grading.models import JudgeRun, JudgeTask, Role
from grading.permissions import Actor
from grading.providers.messages import NO_USAGE, RequestErrorKind, Usage
from grading.providers.redaction import remove_server_message

TASK_LEASE = timedelta(seconds=30)
CAMPAIGN_CLOSED_REASON = "The campaign was closed."
SUPERSEDED_REASON = "A later run took over its work."


@dataclass(frozen=True)
class TaskResult[T]:
    """The outcome of one task: its value, its token usage and any error."""

    task: JudgeTask
    value: T
    usage: Usage = NO_USAGE
    error: str = ""
    error_kind: RequestErrorKind | None = None
    by_rules: bool = False


type StoreResultsCallback[T] = Callable[[CampaignTransaction, Sequence[TaskResult[T]]], Sequence[TaskResult[T]]]
"""A callback that stores results and returns those that complete their task. The other tasks are retried."""


def _build_unleased_filter() -> Q:
    return Q(expires=None) | Q(expires__lte=timezone.now())


def lease_tasks(run: JudgeRun, count: int, leased_ids: Collection[int]) -> list[JudgeTask]:
    """Lease and return up to `count` tasks of `run`.

    `leased_ids` are excluded: this worker already has them, though their leases may have expired while it waited for
    the database.
    """
    available_ids = (
        run.tasks.filter(_build_unleased_filter())
        .exclude(pk__in=leased_ids)
        .order_by("id")
        .values_list("id", flat=True)
    )
    if not (ids := list(available_ids[:count])):
        return []
    expires = timezone.now() + TASK_LEASE
    with transaction.atomic():
        # The row lock, or on SQLite the transaction, ensures that only one worker leases each task.
        acquired_ids = list(
            run.tasks.filter(_build_unleased_filter(), pk__in=ids).select_for_update().values_list("id", flat=True)
        )
        JudgeTask.objects.filter(pk__in=acquired_ids).update(expires=expires)
    tasks = JudgeTask.objects.filter(pk__in=acquired_ids).select_related("solution__problem", "solution__text")
    return list(tasks.defer("solution__text__reasoning").order_by("id"))


def renew_leases(task_ids: Collection[int]) -> None:
    for batch in batched(task_ids, BATCH_SIZE):
        JudgeTask.objects.filter(pk__in=batch).update(expires=timezone.now() + TASK_LEASE)


def release_leases(task_ids: Collection[int]) -> None:
    for batch in batched(task_ids, BATCH_SIZE):
        JudgeTask.objects.filter(pk__in=batch).update(expires=None)


def delete_unleased_tasks(run: JudgeRun) -> None:
    """Delete the unleased tasks of a stopped `run`. A leased task is kept, since its request may be in flight."""
    while ids := list(run.tasks.filter(_build_unleased_filter()).values_list("id", flat=True)[:2000]):
        run.tasks.filter(_build_unleased_filter(), id__range=(min(ids), max(ids))).delete()


def set_run_waiting(run: JudgeRun, waiting: bool) -> None:
    """Record whether the requests of `run` are paused by the provider's rate limiter."""
    JudgeRun.objects.filter(pk=run.pk).update(waiting=waiting)


def _mark_stopped(change: CampaignTransaction, run: JudgeRun, reason: str) -> None:
    if JudgeRun.objects.filter(pk=run.pk, stopped="").update(stopped=reason) and not change.campaign.closed:
        change.log(
            {
                "kind": EventKind.SOLVE_STOPPED if run.kind == run.Kind.SOLVE else EventKind.PREFILL_STOPPED,
                "run": run.pk,
                "why": remove_server_message(reason),
            }
        )


def stop_run(run: JudgeRun, reason: str, *, actor: Actor) -> None:
    """Stop `run` with `reason`, and delete its pending tasks. Responses to requests in flight are still stored."""
    with campaign_transaction(run.campaign_id, actor=actor, role=Role.LEAD, allow_closed=True) as change:
        _mark_stopped(change, run, reason)
    delete_unleased_tasks(run)


def stop_superseded_runs(change: CampaignTransaction, previous_runs: Sequence[JudgeRun]) -> None:
    """Mark `previous_runs` as stopped, because a new run takes over their work."""
    for run in previous_runs:
        _mark_stopped(change, run, SUPERSEDED_REASON)


def cancel_runs(change: CampaignTransaction, runs: Iterable[JudgeRun], reason: str) -> None:
    """Stop the unfinished `runs`, and delete even their leased tasks, so that no response in flight is stored."""
    for run in runs:
        if run.unfinished_count:
            _mark_stopped(change, run, reason)
            run.tasks.all().delete()


def finish_tasks[T](run: JudgeRun, results: Sequence[TaskResult[T]], store: StoreResultsCallback[T]) -> None:
    """Pass `results` to `store`, delete the completed tasks, and update the run's counters.

    A result is not stored if another worker has finished its task or the campaign is closed.
    """
    with campaign_transaction(run.campaign_id, actor=None, role=Role.LEAD, allow_closed=True) as change:
        tasks = JudgeTask.objects.filter(pk__in=[result.task.pk for result in results])
        run_id_by_task = dict(tasks.values_list("id", "run_id"))  # Some tasks may have moved to a later run.
        usage = Usage(*map(sum, zip(*(result.usage for result in results), strict=True)))
        _increment_counters(run.pk, **usage.serialize())
        results_to_store = [
            result
            for result in results
            if result.task.pk in run_id_by_task and result.error_kind is not RequestErrorKind.CANCELLED
        ]
        finished = () if change.campaign.closed else store(change, results_to_store)
        tasks.filter(pk__in=[result.task.pk for result in finished]).delete()
        if len(finished) < len(run_id_by_task):
            tasks.update(expires=None)
        for run_id in set(run_id_by_task.values()):
            run_results = [result for result in finished if run_id_by_task[result.task.pk] == run_id]
            failed_count = sum(bool(result.error) for result in run_results)
            _increment_counters(
                run_id,
                done=len(run_results) - failed_count,
                failed=failed_count,
                by_rules=sum(result.by_rules for result in run_results),
            )
        if fatal := next((result for result in results if result.error_kind is RequestErrorKind.FATAL), None):
            _mark_stopped(change, run, fatal.error)


def _increment_counters(run_id: int, **increments: int) -> None:
    if updates := {name: F(name) + increment for name, increment in increments.items() if increment}:
        JudgeRun.objects.filter(pk=run_id).update(**updates)
