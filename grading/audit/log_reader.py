"""Reads the audit log from the database."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from benchmarks.errors import ErrorContext, InputError
from benchmarks.progress import ProgressTracker
from grading.audit.replay import ReplayedCampaign
from grading.db.checkpoints import checkpoint_wal
from grading.models import Campaign
from grading.models.exams import load_problem, load_problems

LONG_SNAPSHOT_SECONDS = 2
"""SQLite cannot checkpoint past an open snapshot, so its write-ahead log grows while one lasts."""


@contextmanager
def open_snapshot() -> Iterator[None]:
    """Open a read transaction that sees one snapshot and blocks no writer. `atomic` would take SQLite's write lock."""
    if connection.in_atomic_block:
        yield
        return
    start_time = time.monotonic()
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")
    if time.monotonic() - start_time >= LONG_SNAPSHOT_SECONDS:
        checkpoint_wal()


def iter_log_lines(campaign: Campaign) -> Iterator[str]:
    """Return the log's lines up to `campaign.log_length`, which excludes events added since `campaign` was loaded."""
    events = campaign.events.filter(number__lte=campaign.log_length).order_by("number")
    return events.values_list("line", flat=True).iterator(chunk_size=200)


def replay_campaign(campaign: Campaign, progress: ProgressTracker, until: float) -> ReplayedCampaign:
    """Replay the campaign's log, advancing `progress` to `until`. Raise InputError if the log is damaged."""
    load_problems(campaign.problems.values_list("version", flat=True))  # Fills the cache in one query.
    with ErrorContext("The audit log is damaged"):
        replay = ReplayedCampaign(
            progress.track_stage(iter_log_lines(campaign), campaign.log_length, until), load_problem
        )
        if replay.chain.head != campaign.log_head:
            raise InputError("its last events were changed or removed")
    return replay
