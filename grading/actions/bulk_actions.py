"""A lead's actions on every solution. A page runs one in its request only if the campaign is small."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from django.utils import timezone

from benchmarks.errors import InputError
from benchmarks.progress import ProgressCallback, discard_progress
from grading.actions.jobs import is_too_large_for_request, start_job
from grading.actions.prefill import start_background_prefill
from grading.actions.sampling import draw_next_round, set_sampling
from grading.actions.transaction import require_open_campaign
from grading.models import Campaign, Job, Person

RESULT_DISPLAY_TIME = timedelta(minutes=15)


def _switch_sampling(campaign: Campaign, actor: Person, progress: ProgressCallback, *, enabled: bool) -> str:
    set_sampling(campaign, enabled, actor=actor, progress=progress)
    return f"The queue now holds {'only what the sampler draws' if enabled else 'every solution again'}."


def _draw_solutions(campaign: Campaign, actor: Person, progress: ProgressCallback) -> str:
    if drawn_count := draw_next_round(campaign, actor=actor, progress=progress):
        return f"Drawn for marking: {drawn_count:,}."
    return "Nothing was drawn: each score is either settled or waiting for grades."


def _start_prefill(campaign: Campaign, actor: Person, progress: ProgressCallback, **options: Any) -> str:
    run = start_background_prefill(campaign, actor=actor, progress=progress, **options)
    return "" if run else "Every solution has a suggestion already."


ACTIONS: dict[str, Callable[..., str]] = {
    "sampling": _switch_sampling,
    "draw": _draw_solutions,
    "prefill": _start_prefill,
}
"""By job kind. Each can be repeated after an interruption, and returns its message for the lead, if it has one."""


def start_action(campaign: Campaign, kind: str, *, actor: Person, **arguments: Any) -> str:
    """Run the action `kind` and return its message, or in a large campaign start it as a job and return ""."""
    job = find_action_job(campaign, kind)
    if job and not job.is_finished:
        if job.arguments != arguments:
            raise InputError("An earlier request is still being carried out. Try again when it has finished.")
    elif is_too_large_for_request(campaign.solutions.all()):
        require_open_campaign(campaign.pk, actor)
        start_job(campaign, kind, actor=actor, **arguments)
    else:
        return ACTIONS[kind](campaign, actor, discard_progress, **arguments)
    return ""


def run_action_job(job: Job) -> dict[str, Any]:
    progress = partial(setattr, job, "share_done")
    return {"message": ACTIONS[job.kind](job.campaign, job.person, progress, **job.arguments)}


def find_action_job(campaign: Campaign, *kinds: str) -> Job | None:
    """Return the latest job of one of `kinds`, unless it has finished and is older than RESULT_DISPLAY_TIME."""
    job = campaign.jobs.filter(kind__in=kinds).last()
    return None if job and job.is_finished and job.created < timezone.now() - RESULT_DISPLAY_TIME else job
