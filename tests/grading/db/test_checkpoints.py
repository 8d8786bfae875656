"""A bulk write or a long read checkpoints SQLite's write-ahead log itself, without the write lock."""

import os
from pathlib import Path

import pytest
from django.db import ConnectionHandler
from django.utils.connection import ConnectionProxy

from grading.actions import batches
from grading.audit import log_reader
from grading.db import checkpoints

BLOB_SIZE = 1_000_000
WRITE_BLOB = f"INSERT INTO blobs VALUES (zeroblob({BLOB_SIZE}))"


@pytest.fixture
def cursor(tmp_path, monkeypatch, django_db_blocker):
    """A cursor on the SQLite database `db`, which `checkpoints` uses, and whose commits checkpoint after 10 frames."""
    options = {"init_command": "PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=10"}
    handler = ConnectionHandler(
        {"default": {"ENGINE": "grading.db.sqlite3", "NAME": tmp_path / "db", "OPTIONS": options}}
    )
    monkeypatch.setattr(checkpoints, "connections", handler)
    monkeypatch.setattr(checkpoints, "connection", ConnectionProxy(handler, "default"))
    with django_db_blocker.unblock():
        yield handler["default"].cursor().execute("CREATE TABLE blobs (body)")
        handler.close_all()


def test_a_bulk_write_is_checkpointed_after_its_commit(cursor, tmp_path):
    with checkpoints.defer_checkpoint():
        cursor.execute(WRITE_BLOB)
        assert (tmp_path / "db").stat().st_size < BLOB_SIZE
    assert (tmp_path / "db").stat().st_size > BLOB_SIZE


def test_the_log_is_reused_during_a_long_bulk_write(cursor, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "MAX_OVERLAPPED_FRAMES", 500)
    with checkpoints.defer_checkpoint() as checkpointer:
        for _ in range(30):
            cursor.execute(WRITE_BLOB)
            checkpointer.run_checkpoint(can_overlap=True)
    assert cursor.execute("SELECT count(*) FROM blobs").fetchone() == (30,)
    assert (tmp_path / "db-wal").stat().st_size < 8 * BLOB_SIZE


def test_a_failed_bulk_write_is_synced_and_restores_the_pragmas(cursor, tmp_path, monkeypatch):
    def read_pragmas():
        return [cursor.execute(f"PRAGMA {name}").fetchone() for name in checkpoints.BULK_WRITE_PRAGMAS]

    synced_paths, expected_pragmas = [], read_pragmas()
    monkeypatch.setattr(os, "fsync", lambda file: synced_paths.append(Path(file.name)))
    with pytest.raises(KeyboardInterrupt), checkpoints.defer_checkpoint():
        raise KeyboardInterrupt
    cursor.execute(WRITE_BLOB)
    assert (tmp_path / "db").stat().st_size > BLOB_SIZE
    assert (synced_paths, read_pragmas()) == ([tmp_path / "db-wal"], expected_pragmas)


def test_a_failed_checkpoint_does_not_fail_the_committed_write(cursor):
    cursor.execute(WRITE_BLOB)
    cursor.execute(WRITE_BLOB)
    with checkpoints.defer_checkpoint():
        cursor.execute("SELECT 1 FROM blobs")  # SQLite refuses a checkpoint while this statement is open.
    assert len(cursor.fetchall()) == 2


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("long_snapshot_seconds", "expected"), [(0, ["snapshot", "write"]), (600, ["write"])])
def test_a_checkpoint_follows_a_long_snapshot_and_an_atomic_write(
    scenario, cursor, monkeypatch, long_snapshot_seconds, expected
):
    calls = []
    monkeypatch.setattr(log_reader, "LONG_SNAPSHOT_SECONDS", long_snapshot_seconds)
    monkeypatch.setattr(log_reader, "checkpoint_wal", lambda: calls.append("snapshot"))
    monkeypatch.setattr(checkpoints, "checkpoint_wal", lambda: calls.append("write"))
    with batches.optimistic_transaction(scenario.campaign.pk, bool, bool, actor=None):
        assert "write" not in calls
    assert calls == expected
