"""Timeouts for the write lock, so that a suspended process cannot occupy every thread of the web server."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import OperationalError, connection, models

from grading.exceptions import LockTimeout

logger = logging.getLogger(__name__)
TIMEOUT_SECONDS = 5.0
RETRY_TIMEOUT_SECONDS = 0.25
"""The timeout for a lock whose last acquisition timed out. Queued requests then fail fast, and reads get a thread."""
QUERY_CANCELED = "57014"

_has_timeouts = False
_stalled_locks: set[object] = set()


def enable_lock_timeouts() -> None:
    """Make this process raise LockTimeout. Commands and workers do not: they wait, so that they lose no work."""
    global _has_timeouts
    _has_timeouts = True


def shorten_gil_waits() -> None:
    """Lower the thread switch interval. A thread that holds the write lock waits that long for the GIL after each
    query, whenever another thread is computing.
    """
    sys.setswitchinterval(0.0002)


@contextmanager
def track_lock_wait(key: object) -> Iterator[float | None]:
    """Yield the timeout in seconds, or None, for acquiring the lock `key`, and record whether the block timed out."""
    try:
        yield (RETRY_TIMEOUT_SECONDS if key in _stalled_locks else TIMEOUT_SECONDS) if _has_timeouts else None
    except LockTimeout:
        if key not in _stalled_locks:
            logger.warning("Another process has held the write lock for %g s. It may be suspended.", TIMEOUT_SECONDS)
        _stalled_locks.add(key)
        raise
    _stalled_locks.discard(key)


def poll_lock(try_acquire: Callable[[], bool], deadline: float | None) -> None:
    """Call `try_acquire` until it returns True. Raise LockTimeout once `time.monotonic()` passes `deadline`."""
    start = time.monotonic()
    while not try_acquire():
        now = time.monotonic()
        if deadline is not None and now > deadline:
            raise LockTimeout
        time.sleep(0.0003 if now - start < 1 else 0.02)


def lock_row(model: type[models.Model], pk: int) -> None:
    """Lock row `pk` of `model` until the transaction ends. On SQLite, the transaction already locks every row."""
    if connection.vendor == "sqlite":
        return
    sql = f"SELECT 1 FROM {model._meta.db_table} WHERE id = {pk:d} FOR NO KEY UPDATE"
    with track_lock_wait((model, pk)) as timeout, connection.cursor() as cursor:
        if timeout is not None:  # `lock_timeout` would start again for each waiter ahead in the queue.
            sql = f"SET LOCAL statement_timeout = {timeout * 1000:.0f}; {sql}; SET LOCAL statement_timeout = DEFAULT"
        try:
            cursor.execute(sql)
        except OperationalError as error:
            if getattr(error.__cause__, "sqlstate", None) == QUERY_CANCELED:
                raise LockTimeout from None
            raise
