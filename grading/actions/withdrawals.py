"""Withdraws an import or a model.

Withdrawn rows are deleted, so no query has to exclude them. The audit log keeps their events.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from typing import Any

from django.db.models import Count, Exists, F, OuterRef, QuerySet

from benchmarks.errors import InputError
from benchmarks.progress import ProgressCallback, discard_progress
from benchmarks.scoring import State
from grading.actions.batches import write_in_batches
from grading.actions.grades import clean_note
from grading.actions.jobs import is_too_large_for_request, start_job
from grading.actions.outcomes import store_outcomes
from grading.actions.runs import cancel_runs
from grading.actions.suggestions import apply_chosen_judges, clear_current_suggestions, set_current_suggestions
from grading.actions.transaction import CampaignTransaction, campaign_transaction, require_open_campaign
from grading.audit.events import EventKind, Withdrawal
from grading.db.bulk import BATCH_SIZE, delete_rows, delete_with_dependents
from grading.exceptions import Stale
from grading.models import Campaign, Claim, Grade, Job, JudgeRun, JudgeTask, Person, Role, Ruling, Solution, Suggestion
from grading.permissions import Actor
from grading.queries.judges import HAS_PREFILLED, list_valid_suggestions
from grading.queries.sampling import get_attempt_solutions
from grading.queries.withdrawals import (
    WithdrawalEffect,
    WithdrawalTarget,
    find_target,
    list_affected_plans,
    list_affected_solutions,
    plan_grade_withdrawals,
    preview_withdrawal,
)

WITHDRAWAL_JOB = "withdrawal"


def clean_reason(reason: str) -> str:
    return clean_note(reason, "reason", required_message="A withdrawal needs a reason.")


def withdraw(
    target: WithdrawalTarget,
    reason: str,
    *,
    actor: Actor,
    version_token: str | None = None,
    progress: ProgressCallback = discard_progress,
) -> WithdrawalEffect:
    """Withdraw the rows of `target`, and return the effect.

    Each batch has its own transaction, so that grading continues, and repeating an interrupted withdrawal completes
    it. Raise Stale if `version_token` is set and differs from that of the current preview.
    """
    campaign, record = target.campaign, target.record
    details = Withdrawal(reason=clean_reason(reason), import_number=record.number if record else None)
    effect = preview_withdrawal(target)
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD) as change:
        if version_token not in (None, effect.version_token):
            raise Stale("Solutions or grades have changed since the preview, so nothing was withdrawn. Check it again.")
        _retire_solve_runs(change, target)
    table, ids = target.rows.model, sorted(target.rows.values_list("id", flat=True))

    def withdraw_batch(change: CampaignTransaction, batch: Sequence[int]) -> None:
        rows = table.objects.filter(pk__in=batch)  # Without any that a concurrent withdrawal has deleted.
        if rows.exists():
            _discard_plans(change, list_affected_solutions(rows))
            _count_withdrawn_rows(change, rows, details["reason"])
            _BATCH_HANDLERS[table](change, rows, details)

    write_in_batches(
        campaign.pk,
        batched(ids, BATCH_SIZE),
        withdraw_batch,
        actor=actor,
        on_commit=lambda count: progress(count / len(ids)),
    )
    return effect


def start_withdrawal(
    target: WithdrawalTarget, reason: str, *, actor: Person, version_token: str | None = None
) -> WithdrawalEffect | Job:
    """Withdraw a small `target` and return the effect, or return the job that withdraws a large one."""
    if not is_too_large_for_request(target.rows):
        return withdraw(target, reason, actor=actor, version_token=version_token)
    require_open_campaign(target.campaign.pk, actor)
    import_number = target.record.number if target.record else None
    arguments: dict[str, Any] = {
        "import": import_number,
        "model": target.model,
        "label": str(target),
        "reason": clean_reason(reason),
    }
    for job in list_withdrawal_jobs(target.campaign).filter(state__in=[Job.State.WAITING, Job.State.RUNNING]):
        if (job.arguments["import"], job.arguments["model"]) == (import_number, target.model):
            return job  # As after a double click.
    return start_job(target.campaign, WITHDRAWAL_JOB, actor=actor, version_token=version_token, **arguments)


def list_withdrawal_jobs(campaign: Campaign) -> QuerySet[Job]:
    """Return the withdrawal jobs of `campaign`, newest first."""
    return campaign.jobs.filter(kind=WITHDRAWAL_JOB).order_by("-id")


def run_withdrawal_job(job: Job) -> dict[str, Any]:
    """Run a job from `start_withdrawal`. A later attempt withdraws the rows that remain."""
    arguments, is_resumed = job.arguments, job.attempts > 1
    try:
        target = find_target(job.campaign, arguments["import"], arguments["model"])
    except InputError:
        if is_resumed:  # The previous attempt stopped after its last batch.
            return {"summary": ""}
        raise
    effect = withdraw(
        target,
        arguments["reason"],
        actor=job.person,
        version_token=None if is_resumed else arguments["version_token"],
        progress=partial(setattr, job, "share_done"),
    )
    return effect.counts | {"summary": effect.summary, "score_changes": [change.dump() for change in effect.changes]}


def _retire_solve_runs(change: CampaignTransaction, target: WithdrawalTarget) -> None:
    """Stop the solve runs of `target`, and let later runs under the same name use other settings."""
    runs = change.campaign.runs.filter(kind=JudgeRun.Kind.SOLVE)
    runs = runs.filter(pk=target.record.run_id or 0) if target.record else runs.filter(settings__name=target.model)
    cancel_runs(change, runs, "Its solutions were withdrawn.")
    runs.update(withdrawn=True)


def _count_withdrawn_rows(change: CampaignTransaction, rows: QuerySet[Any], reason: str) -> None:
    for number, count in rows.values_list("import_number").annotate(Count("id")):
        if number:
            imports = change.campaign.imports.filter(number=number)
            imports.update(withdrawn_count=F("withdrawn_count") + count, reason=reason)


def _discard_plans(change: CampaignTransaction, solutions: QuerySet[Solution]) -> None:
    """Discard the sample plans that rest on `solutions`, and defer their attempts until the sampler plans again."""
    campaign = change.campaign
    for plan in list_affected_plans(campaign, solutions):
        change.log({"kind": EventKind.PLAN_DISCARDED, "model": plan.model, "exam": plan.exam.key, "plan": plan.number})
        campaign.discarded_plan_number = max(campaign.discarded_plan_number, plan.number)
        campaign.save(update_fields=["discarded_plan_number"])
        plan.delete()
        if campaign.settles_medals:
            _defer_ungraded(get_attempt_solutions(plan.exam_id, plan.model).filter(state=State.OPEN))


def _defer_ungraded(solutions: QuerySet[Solution]) -> None:
    """Take `solutions` out of the queue, except those that a reopening or a correction returned to it."""
    solutions.exclude(Exists(Grade.objects.filter(solution=OuterRef("pk"), set_aside=True))).update(resting=True)


def _withdraw_solutions(change: CampaignTransaction, solutions: QuerySet[Solution], details: Withdrawal) -> None:
    keys = [list(key) for key in solutions.order_by("id").values_list("problem__key", "model", "sample")]
    change.log({"kind": EventKind.SOLUTIONS_WITHDRAWN, "solutions": keys, **details})
    for table in (Grade, Suggestion):
        _count_withdrawn_rows(change, table.objects.filter(solution__in=solutions), details["reason"])
    for run_id, count in JudgeTask.objects.filter(solution__in=solutions).values_list("run").annotate(Count("id")):
        JudgeRun.objects.filter(pk=run_id).update(total=F("total") - count)
    delete_with_dependents(solutions)


def _withdraw_grades(change: CampaignTransaction, grades: QuerySet[Grade], details: Withdrawal) -> None:
    withdrawals = plan_grade_withdrawals(list(grades.values_list("id", flat=True)))
    grader, rows, ungraded_ids, unappealed_ids = withdrawals[0].grade.grader_id, [], [], []
    for grade, grading_state, _ in withdrawals:
        current = grading_state.grades_by_grader.get(grader)
        rows.append([*grade.solution.key, grade.revision, current and current.revision])
        if grade.solution.appeal and not grading_state.appeal:
            rows[-1].append(True)
            unappealed_ids.append(grade.solution_id)
        if not current:
            ungraded_ids.append(grade.solution_id)
    change.log({"kind": EventKind.GRADES_WITHDRAWN, "grader": grader, "solutions": rows, **details})
    delete_rows(grades)
    Solution.objects.filter(pk__in=unappealed_ids).update(appeal="")
    for grade, _, _ in withdrawals:
        if grade.set_aside_by:
            _prevent_restoring(grade)
    states = {grade.solution_id: grading_state for grade, grading_state, _ in withdrawals}
    remaining = Grade.objects.filter(solution__in=list(states), grader=grader, set_aside=False)
    remaining.filter(solution__in=ungraded_ids).update(set_aside=True)
    earlier = Grade.objects.filter(solution=OuterRef("solution"), grader=grader, set_aside=False, pk__lt=OuterRef("pk"))
    remaining.filter(~Exists(earlier), kind=Grade.Kind.OFFLINE, first=False).update(first=True)
    revisions = {grade.solution_id: [grader, grade.revision] for grade, _, _ in withdrawals}
    restorable = Ruling.objects.filter(solution__in=list(states), set_aside_by__isnull=False).order_by("id")
    for ruling in {(ruling.solution_id, ruling.set_aside_by): ruling for ruling in restorable}.values():
        if revisions[ruling.solution_id] in ruling.grades:  # A revert must not restore it.
            restorable.filter(solution=ruling.solution_id, set_aside_by=ruling.set_aside_by).update(set_aside_by=None)
    ruled_ids = [grade.solution_id for grade, _, sets_ruling_aside in withdrawals if sets_ruling_aside]
    Ruling.objects.filter(solution__in=ruled_ids).update(set_aside=True)
    store_outcomes([withdrawal.grade.solution for withdrawal in withdrawals], states)
    if change.campaign.settles_medals:
        _defer_ungraded(Solution.objects.filter(pk__in=list(states), state=State.OPEN))


def _prevent_restoring(grade: Grade) -> None:
    """Keep a revert from restoring the revisions before the withdrawn `grade`, unless a later one remains."""
    revisions = Grade.objects.filter(
        solution=grade.solution_id, grader=grade.grader_id, set_aside_by=grade.set_aside_by
    )
    if not revisions.filter(revision__gt=grade.revision).exists():
        revisions.update(set_aside_by=None)


def _withdraw_suggestions(change: CampaignTransaction, suggestions: QuerySet[Suggestion], details: Withdrawal) -> None:
    """Delete `suggestions`, and the panels' medians of them.

    Where one was the pre-fill, the chosen judges determine the next. If there are none, it is the previous pre-fill
    for the problem's version.
    """
    solution_by_id = dict(suggestions.values_list("id", "solution"))
    related = Suggestion.objects.filter(solution__in=list(solution_by_id.values())).order_by("id")
    for pk, solution_id, panel in related.values_list("id", "solution", "panel"):
        if not solution_by_id.keys().isdisjoint(panel.get("sources", ())):
            solution_by_id[pk] = solution_id
    ids, solution_ids = list(solution_by_id), set(solution_by_id.values())
    previous_ids = {}
    if not change.campaign.judges:
        earlier = list_valid_suggestions(solution_ids).filter(HAS_PREFILLED, pk__lt=F("solution__suggestion"))
        previous_ids = dict(earlier.exclude(pk__in=ids).values_list("solution", "id"))
    suggestions = Suggestion.objects.filter(pk__in=ids)
    columns = "solution__problem__key", "solution__model", "solution__sample", "id", "solution", "solution__suggestion"
    rows, restored_ids = [], set()
    for *key, pk, solution_id, current_id in suggestions.order_by("id").values_list(*columns):
        if current_id in solution_by_id and (current_id := previous_ids.get(solution_id)):
            restored_ids.add(current_id)
        rows.append([*key, pk, current_id])
    change.log({"kind": EventKind.SUGGESTIONS_WITHDRAWN, "solutions": rows, **details})
    clear_current_suggestions(Solution.objects.filter(suggestion__in=ids))
    set_current_suggestions(restored_ids)
    Grade.objects.filter(suggestion__in=ids).update(suggestion=None)
    Claim.objects.filter(suggestion__in=ids, skipped=True).update(suggestion=None)  # A skip outlasts its suggestion.
    delete_rows(Claim.objects.filter(suggestion__in=ids))
    delete_rows(suggestions)
    if change.campaign.judges:
        apply_chosen_judges(change, solution_ids)


_BATCH_HANDLERS: dict[type, Callable[[CampaignTransaction, QuerySet[Any], Withdrawal], None]] = {
    Solution: _withdraw_solutions,
    Grade: _withdraw_grades,
    Suggestion: _withdraw_suggestions,
}
