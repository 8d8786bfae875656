"""Run background jobs. A job may run again after its worker dies, so each handler must be idempotent."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pkgutil import resolve_name

from django.db import OperationalError, connection

from benchmarks.errors import InputError
from grading.actions import jobs
from grading.actions.bulk_actions import ACTIONS
from grading.exceptions import Forbidden, NotFound
from grading.models import Job

logger = logging.getLogger(__name__)
RENEWAL_INTERVAL_SECONDS = 1

# Each handler takes the Job and returns its result. It reports progress by setting `job.share_done`.
HANDLERS = {
    "export": "grading.tasks.job_handlers:run_export_job",
    "verify": "grading.tasks.job_handlers:run_verify_job",
    "check": "grading.tasks.job_handlers:run_check_job",
    "preview": "grading.tasks.job_handlers:run_preview_job",
    "import": "grading.tasks.job_handlers:run_import_job",
    "withdrawal": "grading.actions.withdrawals:run_withdrawal_job",
    "judges": "grading.tasks.job_handlers:run_selection_job",
    **dict.fromkeys(ACTIONS, "grading.actions.bulk_actions:run_action_job"),
}


def run_jobs() -> None:
    """Lease and run waiting jobs until none remains, recording each result or error."""
    while job := jobs.lease_job():
        try:
            with _renew_lease_in_background(job):
                result = resolve_name(HANDLERS[job.kind])(job)
        except (InputError, Forbidden, NotFound) as error:
            jobs.finish_job(job, error=str(error))
        except OSError as error:
            jobs.finish_job(job, error=f"A file could not be read or written: {error.strerror or error}.")
        except Exception:
            logger.exception("Job %s (%s) failed.", job.pk, job.kind)
            jobs.finish_job(job, error="The server failed to do this. Its log has the cause.")
        else:
            jobs.finish_job(job, result)


@contextmanager
def _renew_lease_in_background(job: Job) -> Iterator[None]:
    finished = threading.Event()

    def renew_periodically() -> None:
        while not finished.wait(RENEWAL_INTERVAL_SECONDS):
            with suppress(OperationalError):  # The job's own transaction may hold the lock for a while.
                jobs.renew_job(job)
        connection.close()

    threading.Thread(target=renew_periodically, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
