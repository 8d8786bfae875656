"""Syncs and checkpoints SQLite's write-ahead log without the write lock, after a bulk write or a long read.

Otherwise a commit would do so while it holds the lock, and every annotator would wait for it.
"""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from django.db import OperationalError, connection, connections

MAX_CHECKPOINT_PASSES = 4
MAX_OVERLAPPED_FRAMES = 4000
"""SQLite reuses its log only after a checkpoint that no transaction overlaps, so one follows this many frames."""
BULK_WRITE_PRAGMAS = {"wal_autocheckpoint": 0, "synchronous": "NORMAL", "cache_spill": 0, "temp_store": "MEMORY"}
"""A transaction that spills its cache writes its pages to the log several times. `temp_store` applies to the copy that
each statement makes of the pages that it changes.
"""


def _run_pragma(pragma: str) -> Any:
    with connection.cursor() as cursor:
        return cursor.execute(f"PRAGMA {pragma}").fetchone()


def _can_checkpoint() -> bool:
    return connection.vendor == "sqlite" and not connection.in_atomic_block


def _sync_wal() -> None:
    with open(f"{connection.settings_dict['NAME']}-wal", "rb") as wal:
        os.fsync(wal)


def checkpoint_wal() -> int:
    """Copy the write-ahead log into the database, and return its frame count, or 0 if there can be no checkpoint.

    SQLite flushes the database only in a pass that no commit overlaps. Once the log is long enough for the next
    commit to checkpoint it, passes are therefore repeated until one finds no new frame.
    """
    if not _can_checkpoint():
        return 0
    (frame_limit,), frame_count = _run_pragma("wal_autocheckpoint"), 0
    with suppress(OperationalError):  # The data remains in the log, and a later commit tries again.
        for _ in range(MAX_CHECKPOINT_PASSES):
            previous_count = frame_count
            is_busy, frame_count, _ = _run_pragma("wal_checkpoint(PASSIVE)")
            if not is_busy and (frame_count < frame_limit or frame_count == previous_count):
                break
    return frame_count


class Checkpointer:
    """Runs `checkpoint_wal` in `executor`, one call at a time. With no executor, it does nothing."""

    def __init__(self, executor: Executor | None = None) -> None:
        self._executor = executor
        self._pending: Future[int] | None = None

    def run_checkpoint(self, *, can_overlap: bool) -> None:
        """Start a checkpoint. Wait for it, unless `can_overlap` lets it continue during the next transaction."""
        if self._executor:
            frame_count = self._pending.result() if self._pending else 0
            self._pending = self._executor.submit(checkpoint_wal)
            if not can_overlap or frame_count > MAX_OVERLAPPED_FRAMES:
                self._pending.result()
                self._pending = None


@contextmanager
def defer_checkpoint() -> Iterator[Checkpointer]:
    """Apply BULK_WRITE_PRAGMAS to the transactions in the block. They are atomic, but durable only once it exits."""
    if not _can_checkpoint():
        yield Checkpointer()
        return
    previous_values = {name: _run_pragma(name)[0] for name in BULK_WRITE_PRAGMAS}
    try:
        with ThreadPoolExecutor(1) as executor:
            try:
                for name, value in BULK_WRITE_PRAGMAS.items():
                    _run_pragma(f"{name}={value}")
                yield Checkpointer(executor)
            finally:
                executor.submit(connections.close_all)
                for name, value in previous_values.items():
                    _run_pragma(f"{name}={value}")
        checkpoint_wal()  # Before the sync, during which a grade's commit would start one while it holds the lock.
    finally:
        _sync_wal()  # A checkpoint syncs nothing while a reader or another checkpoint blocks it.
