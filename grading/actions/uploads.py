"""Upload jobs. An upload is one job, which a worker runs any number of times as a preview and then as the import."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from benchmarks.errors import InputError
from grading.actions.jobs import start_job
from grading.actions.transaction import require_open_campaign
from grading.exceptions import Conflict, NotFound
from grading.imports.marks_settings import MarksImportSettings
from grading.imports.solutions_validator import SolutionImportSettings
from grading.models import Campaign, Job, Person, Role
from grading.permissions import require_member
lazy from grading.celery import send_jobs_task

PREVIEW, IMPORT = "preview", "import"
EDITABLE_UPLOADS = Q(kind=PREVIEW, state=Job.State.DONE) | Q(state=Job.State.FAILED)

type UploadSettings = SolutionImportSettings | MarksImportSettings


def list_upload_jobs(campaign: Campaign) -> QuerySet[Job]:
    """Return the upload jobs of `campaign`, newest first."""
    return campaign.jobs.filter(kind__in=[PREVIEW, IMPORT]).order_by("-id")


def get_upload_job(campaign: Campaign, job_id: int) -> Job:
    if job := list_upload_jobs(campaign).filter(pk=job_id).first():
        return job
    raise NotFound("This campaign has no such upload. One is kept for a week, unless it is discarded.")


def load_settings(job: Job) -> UploadSettings:
    if "whose" in job.arguments:
        return MarksImportSettings.deserialize(job.arguments["whose"])
    return SolutionImportSettings.deserialize(job.arguments.get("settings", {}))


def _serialize_settings(settings: UploadSettings) -> dict[str, Any]:
    """Return the entry of `Job.arguments` that `load_settings` reads."""
    return {"whose" if isinstance(settings, MarksImportSettings) else "settings": settings.serialize()}


def get_preview(job: Job) -> dict[str, Any] | None:
    """Return the finished preview of `job`, or None."""
    return job.result if job.kind == PREVIEW and job.result else None


def count_importable(job: Job) -> int:
    """Return how many solutions the preview of `job` would add or change: 0 if it has an error or an open question."""
    preview, settings = get_preview(job), load_settings(job)
    if not preview or preview["faults"] or preview["needs"]:
        return 0
    if isinstance(settings, MarksImportSettings):
        return int(preview["new"] + preview["revised"] + preview["commented"])
    return 0 if preview["unknown_rows"] and not settings.skip_unknown else int(preview["new"])


def is_previewed(job: Job, settings: UploadSettings) -> bool:
    """Return whether `job` has a finished preview that was made with `settings`. Blank values count as equal."""
    previewed = load_settings(job).serialize()
    return bool(get_preview(job)) and all(
        (value or None) == (previewed[name] or None) for name, value in settings.serialize().items()
    )


def start_upload(campaign: Campaign, paths: Sequence[Path], settings: UploadSettings, *, actor: Person) -> Job:
    """Start a job that previews the solutions files, or the marks file, at `paths`."""
    if isinstance(settings, MarksImportSettings) and len(paths) > 1:
        raise InputError(f"Upload one marks file at a time, not {len(paths)}.")
    require_open_campaign(campaign.pk, actor)
    return start_job(campaign, PREVIEW, actor=actor, files=paths, **_serialize_settings(settings))


def continue_upload(job: Job, kind: str, settings: UploadSettings, *, actor: Person) -> Job:
    """Queue `job` again with `settings`. `kind` is PREVIEW or IMPORT.

    An import with the previewed settings stores that preview, so that the worker can check that it still holds.
    """
    require_open_campaign(job.campaign_id, actor)
    reset_fields = {"state": Job.State.WAITING, "attempts": 0, "share_done": 0, "result": {}, "error": ""}
    confirmed_preview = job.result if kind == IMPORT and is_previewed(job, settings) else None
    arguments = job.arguments | _serialize_settings(settings) | {"confirmed_preview": confirmed_preview}
    editable_job = Job.objects.filter(EDITABLE_UPLOADS, pk=job.pk)
    if not editable_job.update(kind=kind, person=actor, arguments=arguments, created=timezone.now(), **reset_fields):
        raise Conflict("This upload is being read, or has already been imported.")
    transaction.on_commit(send_jobs_task)
    return Job.objects.get(pk=job.pk)


def revert_to_preview(job: Job) -> None:
    """Turn the running import `job` into a preview, because its confirmed preview is outdated."""
    Job.objects.filter(pk=job.pk, attempts=job.attempts, state=Job.State.RUNNING).update(kind=PREVIEW)


def discard_upload(job: Job, *, actor: Person) -> None:
    """Delete `job` and its files. Raise Conflict unless it is a finished preview or has failed."""
    require_member(actor, job.campaign_id, Role.LEAD)
    if not Job.objects.filter(EDITABLE_UPLOADS, pk=job.pk).delete()[0]:
        raise Conflict("This upload is being read, or has already been imported.")
    shutil.rmtree(job.directory, ignore_errors=True)
