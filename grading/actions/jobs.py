"""Starts, leases and finishes background jobs."""

import shutil
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from grading.models import Campaign, Job, Person, Role
from grading.permissions import require_member
lazy from grading.celery import send_jobs_task

JOB_LEASE = timedelta(seconds=30)
JOB_RETENTION = timedelta(days=7)
MAX_JOB_ATTEMPTS = 3
MAX_ROWS_IN_REQUEST = 1000


def is_too_large_for_request(rows: QuerySet[Any]) -> bool:
    """Return whether an action on `rows` belongs in a worker, because there are more than MAX_ROWS_IN_REQUEST."""
    return rows[MAX_ROWS_IN_REQUEST:].exists()


def start_job(campaign: Campaign, kind: str, *, actor: Person, files: Iterable[Path] = (), **arguments: Any) -> Job:
    """Create a job of `kind`, delete jobs older than JOB_RETENTION, and notify the workers.

    `files` are moved into the job's directory, and `arguments["files"]` lists their paths relative to it.
    """
    require_member(actor, campaign.pk, Role.LEAD)
    for old_job in Job.objects.filter(created__lt=timezone.now() - JOB_RETENTION):
        delete_job(old_job)
    # Created with a lease, so that no worker starts it before its files have been moved.
    job = Job.objects.create(campaign=campaign, person=actor, kind=kind, expires=timezone.now() + JOB_RETENTION)
    shutil.rmtree(job.directory, ignore_errors=True)
    try:
        job.directory.mkdir(mode=0o700, parents=True)
        for index, path in enumerate(files):
            (job.directory / str(index)).mkdir()
            shutil.move(path, job.directory / str(index))
            arguments.setdefault("files", []).append(f"{index}/{path.name}")
    except OSError:  # Otherwise the job would appear pending until JOB_RETENTION has passed.
        delete_job(job)
        raise
    job.arguments, job.expires = arguments, None
    job.save()
    transaction.on_commit(send_jobs_task)
    return job


def delete_job(job: Job) -> None:
    """Delete `job` and its directory."""
    shutil.rmtree(job.directory, ignore_errors=True)
    job.delete()


def list_pending_jobs() -> QuerySet[Job]:
    """Return the jobs that have not started, or whose lease has expired because their worker died."""
    unleased = Q(expires=None) | Q(expires__lte=timezone.now())
    return Job.objects.filter(unleased, state__in=[Job.State.WAITING, Job.State.RUNNING])


def lease_job() -> Job | None:
    """Lease and return the oldest pending job, or None. A job that exceeds MAX_JOB_ATTEMPTS is marked failed."""
    for pk in list(list_pending_jobs().order_by("id").values_list("id", flat=True)):
        lease = {"state": Job.State.RUNNING, "expires": timezone.now() + JOB_LEASE, "attempts": F("attempts") + 1}
        if list_pending_jobs().filter(pk=pk).update(**lease):
            job = Job.objects.select_related("campaign", "person").get(pk=pk)
            if job.attempts <= MAX_JOB_ATTEMPTS:
                return job
            finish_job(job, error=f"Its worker stopped {MAX_JOB_ATTEMPTS} times. The server may be short of memory.")
    return None


def _select_leased_job(job: Job) -> QuerySet[Job]:
    """Return a query that matches `job` only while it is running and no other worker has leased it."""
    return Job.objects.filter(pk=job.pk, attempts=job.attempts, state=Job.State.RUNNING)


def renew_job(job: Job) -> None:
    """Extend the lease on `job`, and store its progress."""
    _select_leased_job(job).update(expires=timezone.now() + JOB_LEASE, share_done=job.share_done)


def finish_job(job: Job, result: dict[str, Any] | None = None, error: str = "") -> None:
    state = Job.State.FAILED if error else Job.State.DONE
    _select_leased_job(job).update(state=state, expires=None, share_done=1, result=result or {}, error=error)
