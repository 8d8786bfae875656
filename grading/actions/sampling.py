"""The sampling policy that settles medals: solutions are deferred until the sampler draws them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from benchmarks.errors import InputError
from benchmarks.estimates.attempts import Attempt
from benchmarks.estimates.judge_errors import JudgeErrorModel
from benchmarks.estimates.plans import Plan, SampleKey
from benchmarks.estimates.sampler import advance_plan
from benchmarks.progress import ProgressCallback, discard_progress
from benchmarks.scoring import State
from grading.actions.batches import write_in_batches
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind, PlanReference
from grading.data_directory import acquire_file_lock
from grading.db.bulk import BATCH_SIZE, delete_rows, insert_models
from grading.models import Campaign, Grade, Person, Role, Solution
from grading.models.sampling import SamplePlan
from grading.permissions import Actor, require_member
from grading.queries.estimate_summaries import (
    ModelSummary,
    build_error_model,
    load_model_summaries,
    load_stored_model_summaries,
)
from grading.queries.sampling import (
    StoredAttempt,
    count_model_solutions,
    filter_queued,
    find_busy_attempts,
    get_attempt_solutions,
    get_exam_solutions,
    is_overdue,
    list_skipped_solutions,
    load_exam_reader,
)
from grading.queries.summaries import count_stale_attempts, list_stale_attempts
lazy from grading.celery import send_draw_task

SOLUTIONS_PER_BATCH = 1000
"""One transaction covers whole attempts with at most this many solutions, or else a single attempt."""
SOLUTIONS_PER_CLAIM_BATCH = 250
"""The limit for the draws of a claim, for which the other claims wait."""
MAX_STALE_ATTEMPTS = 10
"""With more stale summaries than this, a claim first tries to draw without recomputing them. Each takes 7 ms."""


def _iter_model_batches(solution_counts: Mapping[str, int], limit: int) -> Iterator[list[str]]:
    """Split the models in `solution_counts` into batches of about `limit` solutions."""
    batch: list[str] = []
    total = 0
    for model, count in solution_counts.items():
        if batch and (total + count > limit or len(batch) == BATCH_SIZE):
            yield batch
            batch, total = [], 0
        batch.append(model)
        total += count
    if batch:
        yield batch


def _iter_id_chunks(campaign: Campaign, condition: Q, progress: ProgressCallback) -> Iterator[Sequence[int]]:
    """Yield the ids of the solutions that match `condition`, by exam and model, so that a chunk has few attempts."""
    exam_ids = list(campaign.exams.values_list("id", flat=True))
    for exam_index, exam_id in enumerate(exam_ids):
        ids = list(get_exam_solutions(exam_id).filter(condition).order_by("model", "id").values_list("id", flat=True))
        for offset in range(0, len(ids), SOLUTIONS_PER_BATCH):
            progress((exam_index + offset / len(ids)) / len(exam_ids))
            yield ids[offset : offset + SOLUTIONS_PER_BATCH]


def set_sampling(
    campaign: Campaign, enabled: bool, *, actor: Actor, progress: ProgressCallback = discard_progress
) -> Campaign:
    """Set `campaign.settles_medals` to `enabled`, and defer or enqueue its solutions accordingly.

    Plans and draws are retained, so sampling can be disabled and enabled again. The lock is taken for one batch at a
    time, in an order that never leaves a solution deferred while sampling is disabled. Every batch is processed even
    if the setting is unchanged, so repeating an interrupted call completes it.
    """
    if not enabled:
        chunks = _iter_id_chunks(campaign, Q(resting=True), progress)
        write_in_batches(campaign.pk, chunks, _enqueue_solutions, actor=actor)
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD) as change:
        campaign = change.campaign
        is_repeated = campaign.settles_medals == enabled
        if not is_repeated:
            campaign.settles_medals = enabled
            campaign.save(update_fields=["settles_medals"])
            change.log({"kind": EventKind.SAMPLING_SET, "settles_medals": enabled})
        if not enabled:
            # Listing every state lets the database use the queue's index.
            campaign.solutions.filter(state__in=list(State), resting__in=[True]).update(resting=False)
            return campaign
    is_deferrable = Q(resting=False) & ~Q(state=State.FINAL)
    if is_repeated:  # Solutions that a reopening or a correction returned to the queue stay in it.
        is_deferrable &= ~Q(Exists(Grade.objects.filter(solution=OuterRef("pk"), set_aside=True)))
    defer_batch = partial(_defer_undrawn, is_deferrable)
    write_in_batches(campaign.pk, _iter_id_chunks(campaign, is_deferrable, progress), defer_batch, actor=actor)
    return campaign


def _enqueue_solutions(_: CampaignTransaction, ids: Sequence[int]) -> None:
    Solution.objects.filter(pk__in=ids).update(resting=False)


def _defer_undrawn(is_deferrable: Q, change: CampaignTransaction, ids: Sequence[int]) -> None:
    """Defer the solutions in `ids` that match `is_deferrable` and are not drawn. They are all of one exam."""
    solutions = Solution.objects.filter(is_deferrable, pk__in=ids)
    rows = list(solutions.values_list("id", "model", "problem__key", "sample", "problem__exam"))
    if not (rows and change.campaign.settles_medals):
        return
    plans = SamplePlan.objects.filter(exam=rows[0][-1], model__in={row[1] for row in rows})
    drawn = {(stored.model, *key) for stored in plans for key in stored.plan.drawn}
    Solution.objects.filter(pk__in=[pk for pk, *key, _ in rows if tuple(key) not in drawn]).update(resting=True)


def _enqueue_deferred(exam_id: int, drawn: Mapping[str, Collection[SampleKey]]) -> None:
    """Return to the queue each model's deferred solutions whose (problem, sample) is in `drawn`."""
    deferred = get_attempt_solutions(exam_id, *drawn).filter(resting=True)
    rows = deferred.values_list("id", "model", "problem__key", "sample")
    for batch in batched([pk for pk, model, problem, sample in rows if (problem, sample) in drawn[model]], BATCH_SIZE):
        Solution.objects.filter(pk__in=batch).update(resting=False)


class DrawGroup(NamedTuple):
    """Attempts on one exam that are drawn together, with the same error model."""

    exam_id: int
    batches: list[list[str]]
    error_model: JudgeErrorModel


class _IdleAttempt(NamedTuple):
    round: int
    exam_id: int
    model: str
    solution_count: int


def _iter_due_groups(
    campaign: Campaign, summaries: Sequence[ModelSummary], exam_ids: Collection[int], *, is_claim: bool
) -> Iterator[DrawGroup]:
    """Yield the attempts that are due in `summaries` and have no unskipped solution in the queue, lowest round first.

    An empty `exam_ids` selects all exams. A claim waits for blocked draws, and has smaller batches.
    """
    if not any(summary.due_attempts for summary in summaries):
        return
    rows = SamplePlan.objects.filter(exam__campaign=campaign).values_list("exam", "model", "round", "last_drawn")
    plans = {(exam_id, model): (number, last_drawn) for exam_id, model, number, last_drawn in rows}
    busy, idle_attempts = find_busy_attempts(campaign), []
    for summary in summaries:
        for exam_id, solution_count, is_blocked in summary.due_attempts:
            if (key := (exam_id, summary.model)) not in busy and (not exam_ids or exam_id in exam_ids):
                round_number, last_drawn = plans.get(key, (0, None))
                if not (is_claim and is_blocked) or is_overdue(last_drawn):
                    idle_attempts.append(_IdleAttempt(round_number, *key, solution_count))
    error_model, limit = build_error_model(summaries), SOLUTIONS_PER_CLAIM_BATCH if is_claim else SOLUTIONS_PER_BATCH
    for exam_id, group in groupby(sorted(idle_attempts), attrgetter("exam_id")):
        batches = list(_iter_model_batches({idle.model: idle.solution_count for idle in group}, limit))
        yield DrawGroup(exam_id, batches, error_model)


def _iter_unplanned_groups(
    campaign: Campaign, exam_ids: Collection[int], error_model: JudgeErrorModel
) -> Iterator[DrawGroup]:
    """Yield the attempts that have a stale summary and no plan. An empty `exam_ids` selects all exams."""
    stale_exam_ids = list_stale_attempts(campaign)
    for exam_id in sorted(exam_ids or campaign.exams.values_list("id", flat=True)):
        models = {model for model, ids in stale_exam_ids.items() if exam_id in ids}
        models -= set(SamplePlan.objects.filter(exam=exam_id).values_list("model", flat=True))
        if models:
            counts = {model: count for model, count in count_model_solutions(exam_id).items() if model in models}
            yield DrawGroup(exam_id, list(_iter_model_batches(counts, SOLUTIONS_PER_CLAIM_BATCH)), error_model)


def _load_draw_summaries(campaign: Campaign) -> list[ModelSummary]:
    """Return summaries that are current for every attempt that could be drawn.

    A draw outdates the summary of each attempt that it makes busy. If many are stale, those are not recomputed.
    """
    if count_stale_attempts(campaign) <= MAX_STALE_ATTEMPTS:
        return load_model_summaries(campaign)
    busy = find_busy_attempts(campaign)
    return load_model_summaries(campaign, lambda model, exam_ids: any((pk, model) not in busy for pk in exam_ids))


def _iter_claim_groups(campaign: Campaign, exam_ids: Collection[int]) -> Iterator[DrawGroup]:
    """Yield the groups to draw for a claim, in order.

    An import, a correction or a busy team leaves many summaries stale. Their stored values then give the
    first candidates, since `_draw_batch` checks each against the tables, and any error model gives unbiased plans.
    """
    if count_stale_attempts(campaign) > MAX_STALE_ATTEMPTS:
        summaries = load_stored_model_summaries(campaign)
        yield from _iter_due_groups(campaign, summaries, exam_ids, is_claim=True)
        yield from _iter_unplanned_groups(campaign, exam_ids, build_error_model(summaries))
    yield from _iter_due_groups(campaign, _load_draw_summaries(campaign), exam_ids, is_claim=True)


def fetch_or_draw[T](campaign: Campaign, take: Callable[[], T | None], *, actor: Person) -> T | None:
    """Return the result of `take`. If it is None and `campaign` uses sampling, draw more solutions and retry.

    One request at a time draws, and only until `take` succeeds. The worker draws for the rest of that exam. One exam
    is drawn at a time, so that annotators stay on one problem and plans use the errors seen on the previous exams.
    """
    if (result := take()) is not None:
        return result
    member = require_member(actor, campaign.pk, Role.ANNOTATOR)
    if not member.campaign.settles_medals:
        return None
    with acquire_file_lock(Path(settings.HOME, "cache"), f"draws-{campaign.pk}"):
        # The previous holder of the lock may have drawn solutions, which it logged.
        has_new_events = campaign.events.filter(number__gt=campaign.log_length).exists()
        if has_new_events and (result := take()) is not None:
            return result
        for group in _iter_claim_groups(member.campaign, member.exams):
            for index, models in enumerate(group.batches, 1):
                _draw_batch(campaign, group, models, actor, wait_for_blocked=True)
                # Even if that drew nothing: another process may have drawn first, or may be disabling sampling.
                if (result := take()) is not None:
                    if group.batches[index:]:
                        send_draw_task(campaign.pk, group.exam_id, group.batches[index:], actor.pk)
                    return result
        return None


def draw_batches(campaign: Campaign, exam_id: int, batches: list[list[str]], *, actor: Actor) -> None:
    """Draw for each idle attempt on the exam that needs it, among the models in `batches`."""
    is_outdated = count_stale_attempts(campaign) > MAX_STALE_ATTEMPTS
    summaries = (load_stored_model_summaries if is_outdated else load_model_summaries)(campaign)
    group = DrawGroup(exam_id, batches, build_error_model(summaries))
    for models in batches:
        _draw_batch(campaign, group, models, actor, wait_for_blocked=True)


def draw_next_round(campaign: Campaign, *, actor: Actor, progress: ProgressCallback = discard_progress) -> int:
    """Draw for every attempt that needs it, without waiting for blocked draws. Return the number enqueued."""
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD) as change:
        if not change.campaign.settles_medals:
            raise InputError("Nothing is drawn while the queue holds every solution. Choose to settle medals first.")
    groups = _iter_due_groups(campaign, _load_draw_summaries(campaign), (), is_claim=False)
    batches, drawn_count = [(group, models) for group in groups for models in group.batches], 0
    for index, (group, models) in enumerate(batches):
        progress(index / len(batches))
        drawn_count += _draw_batch(campaign, group, models, actor, wait_for_blocked=False)
    return drawn_count


class _Draws(NamedTuple):
    """The successive plans that bring `attempt` a queued solution, or exhaust it."""

    attempt: Attempt
    plans: list[Plan]
    enqueued_count: int


def _compute_draws(
    campaign: Campaign, attempts: Sequence[StoredAttempt], error_model: JudgeErrorModel, wait_for_blocked: bool
) -> list[_Draws]:
    """Return the draws of each of `attempts` that needs any. Nothing is written."""
    skipped_ids = set(list_skipped_solutions(campaign)) if attempts else set()

    def compute_attempt_draws(stored: StoredAttempt) -> _Draws:
        attempt, plans = stored.attempt, []
        gradable = {key for key, solution in stored.open_solutions.items() if solution.id not in skipped_ids}
        while plan := advance_plan(
            attempt,
            stored.suggested,
            campaign.seed,
            error_model,
            wait_for_blocked=wait_for_blocked and not is_overdue(stored.last_drawn),
            draw_name=campaign.get_draw_name(attempt.model),
            # A discarded plan's number would repeat its random numbers, which favour the solutions that it drew.
            first_plan_number=campaign.discarded_plan_number + 1,
        ):
            plans.append(plan)
            if (drawn := plan.find_new_draws(attempt.plan)) & gradable:
                return _Draws(stored.attempt, plans, len(drawn & attempt.unknown))
            attempt = replace(attempt, plan=plan)
        return _Draws(stored.attempt, plans, 0)

    return [draws for draws in map(compute_attempt_draws, attempts) if draws.plans]


def _draw_batch(
    campaign: Campaign, group: DrawGroup, models: Sequence[str], actor: Actor, *, wait_for_blocked: bool
) -> int:
    """Draw for those of `models` that have no unskipped solution in the queue. Return the number enqueued.

    The draws are computed before the lock is taken, and again under it only for the attempts that changed meanwhile.
    """
    campaign = Campaign.objects.get(pk=campaign.pk)
    attempts = load_exam_reader(group.exam_id).load_attempts(models)
    if not (all_draws := _compute_draws(campaign, attempts, group.error_model, wait_for_blocked)):
        return 0
    with campaign_transaction(campaign.pk, actor=actor, role=Role.ANNOTATOR) as change:
        current = change.campaign
        if not current.settles_medals:
            return 0
        if current.log_length != campaign.log_length:
            if (current.discarded_plan_number, current.draw_names) != (
                campaign.discarded_plan_number,
                campaign.draw_names,
            ):
                attempts = []
            reloaded = load_exam_reader(group.exam_id).load_attempts([draws.attempt.model for draws in all_draws])
            unchanged = {stored.attempt.model for stored in reloaded if stored in attempts}
            changed = [stored for stored in reloaded if stored.attempt.model not in unchanged]
            all_draws = [draws for draws in all_draws if draws.attempt.model in unchanged]
            all_draws += _compute_draws(current, changed, group.error_model, wait_for_blocked)
        busy = set(filter_queued(get_attempt_solutions(group.exam_id, *models)).values_list("model", flat=True))
        all_draws = [draws for draws in all_draws if draws.attempt.model not in busy]
        _store_draws(change, group.exam_id, all_draws)
    return sum(draws.enqueued_count for draws in all_draws)


def _store_draws(change: CampaignTransaction, exam_id: int, all_draws: Sequence[_Draws]) -> None:
    """Log `all_draws`, store each attempt's last plan, and enqueue the solutions that they draw."""
    drawn: dict[str, set[SampleKey]] = {}
    rows = []
    for attempt, plans, _ in all_draws:
        drawn[attempt.model] = set()
        for previous, plan in zip([attempt.plan, *plans[:-1]], plans, strict=True):
            reference: PlanReference = {"model": attempt.model, "exam": attempt.exam.id, "plan": plan.number}
            if previous is None or previous.number != plan.number:
                entries = [entry.dump() for entry, _ in plan.pins.values()]
                change.log({"kind": EventKind.SAMPLE_PLANNED, **reference, "solutions": entries})
            keys = sorted(plan.find_new_draws(previous))
            change.log({"kind": EventKind.SAMPLE_DRAWN, **reference, "round": plan.round, "solutions": keys})
            drawn[attempt.model].update(keys)
        rows.append(SamplePlan.from_plan(exam_id, attempt.model, plans[-1], change.now))
    delete_rows(SamplePlan.objects.filter(exam=exam_id, model__in=list(drawn)))
    insert_models(rows)
    _enqueue_deferred(exam_id, drawn)
