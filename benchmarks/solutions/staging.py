"""Temporary storage for an import's rows between validation and saving. It is on disk, so memory use is constant."""

import pickle
import sqlite3
import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import IO, Any


class Spool[T]:
    """A temporary file of pickled batches, which are all written and then read back in order."""

    def __init__(self, file: IO[bytes], executor: Executor) -> None:
        self._file, self._executor = file, executor
        self._pending_write = executor.submit(file.flush)
        self._batch_count = 0

    def add(self, batch: list[T]) -> None:
        """Write `batch` in a background thread, while the caller builds the next. `batch` must not change."""
        if batch:
            self._pending_write.result()
            self._pending_write = self._executor.submit(pickle.dump, batch, self._file)
            self._batch_count += 1

    def __iter__(self) -> Iterator[list[T]]:
        """Yield each batch, while a background thread reads the next."""
        self._pending_write.result()
        self._executor.submit(self._file.seek, 0)  # After any read that an abandoned iteration left pending.
        return self._executor.map(lambda _: pickle.load(self._file), range(self._batch_count), buffersize=1)


@contextmanager
def open_spool() -> Iterator[Spool[Any]]:
    """Yield an empty Spool, and delete its file on exit."""
    with tempfile.TemporaryFile(buffering=2**20) as file, ThreadPoolExecutor(1) as executor:
        yield Spool(file, executor)


@contextmanager
def open_staging_database(schema: str) -> Iterator[sqlite3.Connection]:
    """Yield a temporary SQLite database with `schema`. It is deleted afterwards, even if the process is killed."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.executescript(f"PRAGMA journal_mode=OFF; PRAGMA cache_size=-16000; {schema}")
            yield database
    except sqlite3.OperationalError as error:
        raise OSError(0, f"{error}, in the directory for temporary files (TMPDIR)") from None
