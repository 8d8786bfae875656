"""A SQLite backend that queues writers on a file lock.

In SQLite a blocked writer sleeps and retries, so it idles after the lock is released, and a long import can starve
it. Here the next writer always precedes the previous writer's next transaction.
"""

import fcntl
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.db.backends.sqlite3 import base

from grading.data_directory import ensure_private_file
from grading.db.locks import poll_lock, track_lock_wait
from grading.db.regex import SQLITE_FUNCTION, match_regex
from grading.exceptions import LockTimeout

WRITE_STATEMENTS = ("BEGIN IMMEDIATE", "INSERT", "UPDATE", "DELETE")
_polling_lock = threading.Lock()
"""Only one thread of a process polls the file locks. A blocking `flock` can have no timeout."""


def _try_flock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class _Cursor(base.SQLiteCursorWrapper):
    def convert_query(self, query: str, *, param_names: Any = None) -> str:
        """Bypass Django's regular expression, which is slow on a thousand values and is needed only for `%%`."""
        if param_names is None and "%%" not in query:
            return query.replace("%s", "?")
        return super().convert_query(query, param_names=param_names)


class DatabaseWrapper(base.DatabaseWrapper):
    _write_lock: IO[bytes] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(self._execute_with_lock)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Create a missing database file, and its directory, with access for the owner only. Add SQL functions."""
        path = Path(self.settings_dict["NAME"])
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        ensure_private_file(path)
        connection = super().get_new_connection(conn_params)
        connection.create_function(SQLITE_FUNCTION, 3, match_regex, deterministic=True)
        return connection

    def create_cursor(self, name: str | None = None) -> Any:
        return self.connection.cursor(factory=_Cursor)

    def _acquire_write_lock(self) -> None:
        name = self.settings_dict["NAME"]
        with track_lock_wait(name) as timeout:
            deadline = None if timeout is None else time.monotonic() + timeout
            if not _polling_lock.acquire(timeout=timeout or -1):
                raise LockTimeout
            try:
                # The next writer holds `queue_lock`, so the previous writer cannot reacquire the write lock before it.
                with open(f"{name}-door", "ab") as queue_lock:
                    poll_lock(partial(_try_flock, queue_lock), deadline)
                    self._write_lock = open(f"{name}-turn", "ab")  # noqa: SIM115 (closing it releases the lock)
                    poll_lock(partial(_try_flock, self._write_lock), deadline)
            finally:
                _polling_lock.release()

    def _release_write_lock(self) -> None:
        """Release the write lock, unless a transaction is still open."""
        if self._write_lock and not (self.connection and self.connection.in_transaction):
            self._write_lock.close()
            self._write_lock = None

    def _execute_with_lock(self, execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
        if self._write_lock or not sql.startswith(WRITE_STATEMENTS):
            return execute(sql, *arguments)
        try:
            self._acquire_write_lock()
            return execute(sql, *arguments)
        finally:
            self._release_write_lock()

    def commit(self) -> None:
        try:
            super().commit()
        finally:
            self._release_write_lock()

    def rollback(self) -> None:
        try:
            super().rollback()
        finally:
            self._release_write_lock()

    def close(self) -> None:
        try:
            super().close()
        finally:
            if self._write_lock:
                self._write_lock.close()
                self._write_lock = None
