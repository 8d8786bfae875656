"""The Celery tasks, and the periodic sweep for work whose message was lost."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from celery import signals
from django.db import connections

from benchmarks.errors import InputError
from grading.actions.jobs import list_pending_jobs
from grading.actions.policy_changes import apply_abandoned_policy_changes, list_abandoned_policy_changes
from grading.actions.sampling import draw_batches
from grading.actions.summaries import count_unsummarized_changes, refresh_summaries
from grading.celery import DRAW_TASK, JOBS_TASK, PREFILL_TASK, app
from grading.db.locks import shorten_gil_waits
from grading.exceptions import Forbidden, NotFound
from grading.memory import configure_memory
from grading.models import Campaign, Person
from grading.providers.config import load_server_judges
from grading.queries.prefill import list_worker_runs
lazy from grading.llm.worker import run_background_worker
lazy from grading.tasks.job_runner import run_jobs

logger = logging.getLogger(__name__)
SWEEP_SECONDS = 3
MIN_REFRESH_PAUSE_SECONDS, MAX_REFRESH_PAUSE_SECONDS = 2.0, 15.0
BULK_CHANGES_PER_SECOND, MAX_BULK_WAIT_SECONDS = 1000, 30
_stopping = threading.Event()
_prefill_lock = threading.Lock()
_job_slots = threading.BoundedSemaphore(3)


@app.task(name=PREFILL_TASK)
def run_prefill_task() -> None:
    # A second loop would double the requests in flight, and a blocked one would occupy the jobs' thread.
    if _prefill_lock.acquire(blocking=False):
        try:
            run_background_worker(load_server_judges().configs, should_continue=lambda: not _stopping.is_set())
        finally:
            _prefill_lock.release()


@app.task(name=JOBS_TASK)
def run_jobs_task() -> None:
    if _job_slots.acquire(blocking=False):  # A busy thread takes the next job when it finishes.
        try:
            apply_abandoned_policy_changes()
            run_jobs()
        finally:
            _job_slots.release()


@app.task(name=DRAW_TASK)
def run_draw_task(campaign_id: int, exam_id: int, batches: list[list[str]], person_id: int) -> None:
    with suppress(InputError, Forbidden, NotFound):  # The campaign was closed, or the person has left it.
        draw_batches(Campaign.objects.get(pk=campaign_id), exam_id, batches, actor=Person.objects.get(pk=person_id))


def _start_thread(task: Callable[[], object]) -> None:
    """Run `task` in this process, because the broker may be unavailable."""

    def run_task() -> None:
        try:
            task()
        except Exception:
            logger.exception("Background work failed; the next sweep tries again.")
        finally:
            connections.close_all()

    threading.Thread(target=run_task).start()


def _run_sweeps() -> None:
    """Poll for work whose message was lost or whose worker died. Terminate if the parent `serve` has exited."""
    parent_pid, judges, next_sweep_time = os.environ.get("OLYGRADE_PARENT"), load_server_judges().configs, 0.0
    while not _stopping.wait(1):
        if parent_pid and int(parent_pid) != os.getppid():
            os.kill(os.getpid(), signal.SIGTERM)
        elif time.monotonic() >= next_sweep_time:
            next_sweep_time = time.monotonic() + SWEEP_SECONDS
            try:
                if not _prefill_lock.locked() and list_worker_runs(*judges).exists():
                    _start_thread(run_prefill_task)
                if list_pending_jobs().exists() or list_abandoned_policy_changes().exists():
                    _start_thread(run_jobs_task)
            except Exception:
                logger.exception("Looking for waiting work failed; trying again shortly.")
            finally:
                connections.close_all()


def _wait_for_bulk_writes() -> None:
    """Wait, for at most MAX_BULK_WAIT_SECONDS, while a bulk write is running. It would outdate a refresh at once."""
    change_count = count_unsummarized_changes()
    for _ in range(MAX_BULK_WAIT_SECONDS if change_count >= BULK_CHANGES_PER_SECOND else 0):
        if _stopping.wait(1):
            return
        previous_count, change_count = change_count, count_unsummarized_changes()
        if change_count - previous_count < BULK_CHANGES_PER_SECOND:
            return


def _run_summary_refreshes() -> None:
    """Keep the summaries current. A longer refresh is followed by a longer pause, which leaves time for grading."""
    pause_seconds = MIN_REFRESH_PAUSE_SECONDS
    while not _stopping.wait(pause_seconds):
        try:
            _wait_for_bulk_writes()
            start_time = time.monotonic()
            refresh_summaries()
            elapsed_seconds = time.monotonic() - start_time
            pause_seconds = min(max(4 * elapsed_seconds, MIN_REFRESH_PAUSE_SECONDS), MAX_REFRESH_PAUSE_SECONDS)
        except Exception:
            logger.exception("Refreshing the summaries failed; trying again shortly.")
            connections.close_all()
            pause_seconds = MAX_REFRESH_PAUSE_SECONDS


@signals.celeryd_after_setup.connect  # `worker_ready` waits for the broker.
def _start_sweeping(**_: object) -> None:
    configure_memory()
    shorten_gil_waits()
    threading.Thread(target=_run_sweeps, daemon=True).start()
    threading.Thread(target=_run_summary_refreshes, daemon=True).start()


@signals.worker_shutting_down.connect
def _request_stop(**_: object) -> None:
    _stopping.set()
