"""Problem flags, marking notes, corrections and their reverts, and reopened solutions."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import batched

from django.db.models import Q, QuerySet

from benchmarks.corrections import attach_figures
from benchmarks.exam import Problem
from grading.actions.batches import optimistic_transaction, write_in_batches
from grading.actions.grades import clean_note, reload_solution
from grading.actions.outcomes import store_outcome_columns, store_outcomes
from grading.actions.suggestions import clear_current_suggestions
from grading.actions.transaction import CampaignTransaction, campaign_transaction, require_open_campaign
from grading.audit.events import EventKind
from grading.exceptions import Stale
from grading.models import (
    Campaign,
    CampaignProblem,
    Claim,
    Event,
    Flag,
    Grade,
    Person,
    ProblemVersion,
    Role,
    Ruling,
    Solution,
)
from grading.models.exams import load_problem
from grading.models.grading_state import load_grading_states
from grading.permissions import Actor
from grading.queries.corrections import (
    CorrectionEffect,
    FigureAttachment,
    compute_correction_effect,
    compute_figure_attachment,
    compute_revert_effect,
)

STALE_PREVIEW_MESSAGE = "The problem or its grades have changed since you looked. Check what it affects now."


def flag_problem(problem: CampaignProblem, text: str, *, actor: Person) -> Flag:
    """Report an error in `problem` to the leads. Idempotent while the flag is open."""
    text = clean_note(text, "flag", required_message="Say what is wrong with the problem or its scheme.")
    with campaign_transaction(problem.campaign_id, actor=actor, role=Role.ANNOTATOR) as change:
        flag, created = Flag.objects.get_or_create(problem=problem, person=actor, text=text, resolved=False)
        if created:
            change.log({"kind": EventKind.PROBLEM_FLAGGED, "problem": problem.key, "text": text})
        return flag


def resolve_flags(problem: CampaignProblem, flag_ids: Collection[int], *, actor: Actor) -> None:
    """Resolve the flags of `problem` that are in `flag_ids`. A flag that the lead has not seen stays open."""
    with campaign_transaction(problem.campaign_id, actor=actor, role=Role.LEAD) as change:
        if count := problem.flags.filter(pk__in=flag_ids, resolved=False).update(resolved=True):
            change.log({"kind": EventKind.FLAGS_RESOLVED, "problem": problem.key, "count": count})


def set_note(problem: CampaignProblem, note: str, *, actor: Actor) -> None:
    """Set the marking `note` that graders of `problem` see."""
    problem.note = clean_note(note, "note")
    with campaign_transaction(problem.campaign_id, actor=actor, role=Role.LEAD) as change:
        if CampaignProblem.objects.filter(pk=problem.pk).exclude(note=problem.note).update(note=problem.note):
            change.log({"kind": EventKind.NOTE_SET, "problem": problem.key, "note": problem.note})


def _open_correction(
    problem: CampaignProblem, compute_effect: Callable[[CampaignProblem], CorrectionEffect], actor: Actor
) -> AbstractContextManager[tuple[CampaignTransaction, CorrectionEffect]]:
    """Return a transaction with the current effect of a correction of `problem`, computed without the lock."""

    def has_conflict(events: QuerySet[Event]) -> bool:
        is_relevant = Q(solution=None) | Q(solution__startswith=f"{problem.key}, ")
        is_policy_pending = Campaign.objects.filter(pk=problem.campaign_id).exclude(policy_lease=None).exists()
        return is_policy_pending or events.filter(is_relevant).exists()

    return optimistic_transaction(
        problem.campaign_id,
        lambda _: compute_effect(CampaignProblem.objects.get(pk=problem.pk)),
        has_conflict,
        actor=actor,
    )


def correct_problem(
    problem: CampaignProblem, new_version: Problem, reason: str, *, actor: Actor, version_token: str | None = None
) -> CorrectionEffect:
    """Make `new_version` the campaign's version of `problem`, and set aside the affected grades and rulings.

    Raise Stale if `version_token` is set and differs from that of the current impact, as when grades were added
    after the lead saw the preview.
    """
    reason = clean_note(reason, "reason", required_message="A correction needs a reason.")
    compute_effect = partial(compute_correction_effect, new=new_version)
    with _open_correction(problem, compute_effect, actor) as (change, effect):
        current = CampaignProblem.objects.get(pk=problem.pk)
        if current.version_id != problem.version_id or version_token not in (None, effect.stamp):
            raise Stale(STALE_PREVIEW_MESSAGE)
        change.log(
            {
                "kind": EventKind.PROBLEM_CORRECTED,
                "problem": problem.key,
                "version": new_version.version,
                "previous_version": current.version_id,
                "reason": reason,
            }
        )
        change.flush()  # This makes `log_length` the number of the event.
        _apply_effect(problem, effect, set_aside_by=change.campaign.log_length)
        return effect


def revert_correction(problem: CampaignProblem, reason: str, *, actor: Actor, version_token: str) -> CorrectionEffect:
    """Revert the latest correction of `problem`, and restore the grades and rulings that it set aside.

    Grades made since are set aside if the revert affects them. Raise Stale unless `version_token` is that of the
    current effect, so that a repeated request cannot revert an earlier correction too.
    """
    reason = clean_note(reason, "reason", required_message="A revert needs a reason.")
    with _open_correction(problem, compute_revert_effect, actor) as (change, effect):
        problem.refresh_from_db()
        if version_token != effect.stamp:
            raise Stale(STALE_PREVIEW_MESSAGE)
        assert effect.reverts
        change.log(
            {
                "kind": EventKind.CORRECTION_REVERTED,
                "problem": problem.key,
                "correction": effect.reverts,
                "version": effect.new_version.version,
                "reason": reason,
            }
        )
        _apply_effect(problem, effect, set_aside_by=None)
        return effect


def attach_missing_figures(campaign: Campaign, reason: str, *, actor: Actor, version_token: str) -> FigureAttachment:
    """Give the problems of `campaign` the missing figures that the library has. Grades and rulings are unchanged.

    Raise Stale unless `version_token` is that of the current `compute_figure_attachment`.
    """
    reason = clean_note(reason, "reason", required_message="Attaching figures needs a reason.")
    require_open_campaign(campaign.pk, actor)
    attachment = compute_figure_attachment(campaign)
    if version_token != attachment.stamp:
        raise Stale("The available figures have changed since you looked. Check what it affects now.")

    def attach_batch(change: CampaignTransaction, sources: Sequence[Problem]) -> None:
        for source in sources:
            problem = campaign.problems.get(key=source.id)  # It may have been corrected since.
            if (new := attach_figures(load_problem(problem.version_id), source)).version != problem.version_id:
                _replace_version(problem, new)
                change.log(
                    {"kind": EventKind.FIGURES_ATTACHED, "problem": new.id, "version": new.version, "reason": reason}
                )

    write_in_batches(campaign.pk, batched(attachment.new_versions, 1), attach_batch, actor=actor)
    return attachment


def _replace_version(problem: CampaignProblem, new_version: Problem) -> None:
    """Store `new_version` as that of `problem`, and invalidate the claims and suggestions for the previous one."""
    ProblemVersion.objects.get_or_create(digest=new_version.version, defaults={"content": new_version.json})
    problem.version_id = new_version.version
    problem.save(update_fields=["version"])
    # Active claims displayed the previous version, and skips may have been caused by its error.
    Claim.objects.filter(solution__problem=problem).delete()
    clear_current_suggestions(problem.solutions.exclude(text=None).exclude(suggestion=None))


def _apply_effect(problem: CampaignProblem, effect: CorrectionEffect, set_aside_by: int | None) -> None:
    """Store `effect`. `set_aside_by` is the number of the event whose revert would restore what it sets aside."""
    _replace_version(problem, effect.new_version)
    set_aside, restored = {"set_aside": True, "set_aside_by": set_aside_by}, {"set_aside": False, "set_aside_by": None}
    for revisions in _select_revisions(effect.grades):
        revisions.filter(set_aside=False).update(**set_aside)
    Ruling.objects.filter(solution__in=[r.solution_id for r in effect.rulings], set_aside=False).update(**set_aside)
    for revisions in _select_revisions(effect.restored_grades):
        revisions.filter(set_aside_by=effect.reverts).update(**restored)
    restored_ids = [ruling.solution_id for ruling in effect.restored_rulings]
    Ruling.objects.filter(solution__in=restored_ids, set_aside_by=effect.reverts).update(**restored)
    Solution.objects.filter(pk__in={grade.solution_id for grade in effect.grades}, resting=True).update(resting=False)
    store_outcome_columns(effect.outcomes)


def _select_revisions(grades: Iterable[Grade]) -> list[QuerySet[Grade]]:
    """Return queries for every revision of `grades`, one for each grader."""
    solution_ids = defaultdict(list)
    for grade in grades:
        solution_ids[grade.grader_id].append(grade.solution_id)
    return [Grade.objects.filter(solution__in=ids, grader=grader) for grader, ids in solution_ids.items()]


def reopen_solution(solution: Solution, reason: str, *, actor: Actor) -> None:
    """Set aside the grades and rulings of `solution` for good, end its appeal, and return it to the queue."""
    reason = clean_note(reason, "reason", required_message="Say why the solution is reopened.")
    with campaign_transaction(solution.campaign_id, actor=actor, role=Role.LEAD) as change:
        solution = reload_solution(solution)
        if not solution.graders:
            raise Stale("This solution has no grade to set aside.")
        solution.grades.update(set_aside=True, set_aside_by=None)
        solution.rulings.update(set_aside=True, set_aside_by=None)
        solution.resting, solution.appeal = False, ""
        solution.save(update_fields=["resting", "appeal"])
        change.log({"kind": EventKind.SOLUTION_REOPENED, "solution": solution.key, "reason": reason})
        store_outcomes([solution], load_grading_states([solution]))
