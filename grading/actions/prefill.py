"""Starts and stops prefill runs, and stores their suggestions."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import Unpack, cast

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet

from benchmarks.errors import InputError
from benchmarks.progress import ProgressCallback, discard_progress
from benchmarks.text import sanitize_text
from grading.actions import runs
from grading.actions.batches import MIN_BATCH_SIZE, optimistic_transaction, write_in_batches
from grading.actions.runs import TaskResult
from grading.actions.suggestions import apply_chosen_judges, record_suggestions, select_suggestions
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind, PrefillSettings
from grading.db.bulk import BATCH_SIZE, insert_rows
from grading.models import Campaign, Event, JudgeRun, JudgeTask, Role, Solution, Suggestion
from grading.permissions import Actor
from grading.providers.config import MAX_SETTING_VALUES, ModelConfig, load_judge_config, parse_positive_int
from grading.queries.judges import IS_VALID, RULES_JUDGE, list_valid_suggestions
from grading.queries.prefill import filter_unfinished_runs, list_prefill_runs
from grading.queries.prefill_plan import PrefillPlan, RunOptions, plan_prefill
lazy from grading.celery import send_prefill_task

logger = logging.getLogger(__name__)
TASK_BATCH_SIZE = 5000
MAX_GUIDANCE_LENGTH = 10_000


def start_prefill_run(
    campaign: Campaign,
    judge: ModelConfig | None,
    *,
    actor: Actor,
    attended: bool = False,
    budget: int | None = None,
    progress: ProgressCallback = discard_progress,
    **options: Unpack[RunOptions],
) -> JudgeRun | None:
    """Create a prefill run and its tasks, or return None if no solution needs one.

    If `judge` is None, only the answer checker runs. `attended` means that the caller processes the run, so that
    workers ignore it. `budget` is in tokens.
    """
    campaign = Campaign.objects.get(pk=campaign.pk)
    # Selecting precedents reads many rows, so it is done before the lock is taken.
    plan = plan_prefill(campaign, judge, **options)
    reusable_ids = sorted(plan.reusable.values_list("id", flat=True))
    write_in_batches(campaign.pk, batched(reusable_ids, BATCH_SIZE), _reuse_trial_suggestions, actor=actor)
    settings = plan.settings

    def read_plan(current: Campaign) -> tuple[PrefillPlan, list[int]]:
        plan = plan_prefill(current, judge, settings, **options)
        return plan, list(plan.solutions.order_by("place").values_list("id", flat=True))

    with optimistic_transaction(campaign.pk, read_plan, _has_judge_changes, actor=actor) as (change, (plan, ids)):
        if not ids:
            return None
        run = campaign.runs.create(
            kind=plan.kind,
            judge=plan.name,
            endpoint=judge.endpoint if judge else "",
            attended=True,  # Workers leave it alone until it has all its tasks.
            trial=plan.trial,
            settings=plan.settings,
            replaces=plan.replaces,
            budget=min(filter(None, (budget, judge.budget)), default=None) if judge else None,
            total=len(ids),
        )
        superseded_runs = [] if plan.is_partial else _list_competing_runs(change.campaign, run)
        runs.stop_superseded_runs(change, superseded_runs)
        change.log(
            {
                "kind": EventKind.PREFILL_STARTED,
                "run": run.pk,
                "judge": run.judge,
                "solutions": run.total,
                "again": plan.replaces is not None,
                "trial": run.trial,
                **cast(PrefillSettings, run.settings),
            }
        )
        enqueue_tasks = partial(_enqueue_tasks, run, plan, superseded_runs)
        enqueue_tasks(change, ids[:MIN_BATCH_SIZE])  # Only a run with a task can be stopped or superseded.
    chunks = batched(ids[MIN_BATCH_SIZE:], TASK_BATCH_SIZE)
    write_in_batches(campaign.pk, chunks, enqueue_tasks, actor=actor, on_commit=lambda n: progress(n / len(ids)))
    JudgeRun.objects.filter(pk=run.pk).update(attended=attended)
    for superseded in superseded_runs:
        runs.delete_unleased_tasks(superseded)
    run.refresh_from_db()
    return run


def _has_judge_changes(events: QuerySet[Event]) -> bool:
    return events.filter(kind__in=(EventKind.PREFILL_STARTED, EventKind.JUDGES_CHOSEN)).exists()


def _list_competing_runs(campaign: Campaign, run: JudgeRun) -> list[JudgeRun]:
    """Return the other unfinished runs whose tasks `run` would repeat."""
    competing = campaign.runs.filter(kind=run.kind, trial=run.trial).exclude(pk=run.pk)
    if run.trial or campaign.judges:
        competing = competing.filter(judge=run.judge)
    return list(filter_unfinished_runs(competing))


def _reuse_trial_suggestions(change: CampaignTransaction, suggestion_ids: Sequence[int]) -> None:
    """Pre-fill the solutions of `suggestion_ids` from them, so that a trial is not paid for twice."""
    suggestions = Suggestion.objects.filter(IS_VALID, pk__in=suggestion_ids).order_by("id")
    selection = dict(suggestions.values_list("solution", "id"))
    if change.campaign.judges:
        apply_chosen_judges(change, selection.keys())
    else:
        select_suggestions(change, selection)


def _enqueue_tasks(
    run: JudgeRun, plan: PrefillPlan, superseded_runs: list[JudgeRun], change: CampaignTransaction, ids: Sequence[int]
) -> None:
    """Give `run` a task for each solution in `ids` that `plan` still covers, in order, unless it was stopped."""
    if not JudgeRun.objects.filter(pk=run.pk, stopped="").exists():
        return
    is_covered = Exists(plan.solutions.filter(pk=OuterRef("pk")))  # Otherwise SQLite scans the campaign's index.
    covered_ids = set(Solution.objects.filter(is_covered, pk__in=ids).values_list("id", flat=True))
    JudgeRun.objects.filter(pk=run.pk).update(total=F("total") - (len(ids) - len(covered_ids)))
    # A leased task moves to the new run with its lease, so that a request in flight is not paid for twice.
    # Idle tasks move too: leasing takes no campaign lock, so one that stayed behind could be requested twice.
    tasks = list(JudgeTask.objects.filter(solution__in=covered_ids).values_list("id", "run", "solution"))
    for previous in _list_competing_runs(change.campaign, run) if tasks else ():
        moved = JudgeTask.objects.filter(pk__in=[pk for pk, run_id, _ in tasks if run_id == previous.pk])
        moved_count = moved.update(run=run)
        if previous not in superseded_runs:
            JudgeRun.objects.filter(pk=previous.pk).update(total=F("total") - moved_count)
    own_tasks = JudgeTask.objects.filter(pk__in=[pk for pk, _, _ in tasks]).values_list("run", "solution")
    covered_ids -= {solution_id for run_id, solution_id in own_tasks if run_id == run.pk}
    insert_rows(JudgeTask, ("solution", "run"), ((pk, run.pk) for pk in ids if pk in covered_ids))


def start_background_prefill(
    campaign: Campaign,
    *,
    actor: Actor,
    judge: str | None = None,
    rules_only: bool = False,
    budget: object = None,
    progress: ProgressCallback = discard_progress,
    **options: Unpack[RunOptions],
) -> JudgeRun | None:
    """Start a prefill run for the workers, with the server's judge of the name `judge`, or else its default one.

    `budget` can only lower the server's budget.
    """
    token_budget = (
        None if budget in (None, "") else parse_positive_int(budget, "The token budget", MAX_SETTING_VALUES["budget"])
    )
    config = None if rules_only else load_judge_config(name=judge)
    run = start_prefill_run(campaign, config, actor=actor, budget=token_budget, progress=progress, **options)
    transaction.on_commit(send_prefill_task)
    return run


def stop_prefill_runs(campaign: Campaign, *, actor: Actor, trial: bool = False) -> None:
    """Stop the unfinished prefill runs of `campaign`: its trials if `trial` is set, and otherwise the others."""
    for run in filter_unfinished_runs(list_prefill_runs(campaign).filter(trial=trial)):
        runs.stop_run(run, "A lead stopped it.", actor=actor)


def set_guidance(campaign: Campaign, guidance: str, *, actor: Actor) -> Campaign:
    """Set the `guidance` that is sent to the judge. It applies only to runs that start afterwards."""
    guidance = sanitize_text(guidance).strip()
    if len(guidance) > MAX_GUIDANCE_LENGTH:
        raise InputError(f"The guidance has {len(guidance):,} characters, and can have {MAX_GUIDANCE_LENGTH:,}.")
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD) as change:
        if guidance != change.campaign.guidance:
            change.campaign.guidance = guidance
            change.campaign.save(update_fields=["guidance"])
            change.log({"kind": EventKind.GUIDANCE_SET, "guidance": guidance})
        return change.campaign


def store_suggestions(
    change: CampaignTransaction, results: Sequence[TaskResult[Suggestion]], run: JudgeRun
) -> list[TaskResult[Suggestion]]:
    """Store the suggestions in `results`, and return the results whose tasks are complete.

    A result for an outdated problem version is not returned, so its task is retried. A failure never replaces a
    suggestion that has a score.
    """
    ids, is_separate = [result.value.solution_id for result in results], run.trial or bool(change.campaign.judges)
    rows = Solution.objects.filter(pk__in=ids).values_list(
        "id", "problem__version", "suggested_score", "suggestion__judge"
    )
    current_by_id = {pk: columns for pk, *columns in rows}
    failed_ids = [result.value.solution_id for result in results if result.error]
    own_scores = dict(list_valid_suggestions(failed_ids).filter(judge=run.judge).values_list("solution", "score"))
    finished, suggestions = [], []
    for result in results:
        version, suggested_score, judge = current_by_id[result.value.solution_id]
        if version != result.value.version_id:
            continue
        finished.append(result)
        replaced_score = own_scores.get(result.value.solution_id) if is_separate else suggested_score
        if result.error and replaced_score is not None:
            logger.warning(
                "%s keeps its suggestion, because the judge failed: %s", result.value.solution.key, result.error
            )
            continue
        if is_separate or run.kind == JudgeRun.Kind.JUDGE or judge in (None, RULES_JUDGE):
            suggestions.append(result.value)
    record_suggestions(change, suggestions, trial=run.trial)
    return finished
