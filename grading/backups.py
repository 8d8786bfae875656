"""Write and restore consistent backups of all data.

A backup holds an SQLite database, whichever database it was made from. So it opens in any later release through
the ordinary migrations, and restoring it also moves data between SQLite and PostgreSQL.
"""

import json
import os
import shutil
import sqlite3
import threading
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import batched
from pathlib import Path
from typing import IO

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connection, connections, models, transaction
from django.db.migrations.loader import MigrationLoader

from benchmarks.errors import ErrorContext, InputError
from benchmarks.files import convert_read_errors, open_zip
from grading.data_directory import acquire_file_lock, ensure_private_file
from grading.db.bulk import insert_rows
from grading.db.checkpoints import checkpoint_wal
from grading.exports.signing import KEY_FILE
from grading.models import Campaign, Job, LibraryExam, Person, SignInLink, StaleAttempt, Summary

FORMAT = 1
MANIFEST_FILE, DATABASE_FILE = "backup.json", "database.sqlite3"
SCRATCH_DIRECTORY = "backup.tmp"
FLUSH_INTERVAL_SECONDS = 0.02
TRUNCATION_STEP_BYTES = 16 * 1024**2
BACKUP_ALIAS = "backup"
"""The connection alias of the backup's database."""


@contextmanager
def _connect_backup_database(path: Path) -> Iterator[None]:
    options = {"ENGINE": "django.db.backends.sqlite3", "NAME": path}
    connections.settings[BACKUP_ALIAS] = connections.configure_settings({DEFAULT_DB_ALIAS: options})[DEFAULT_DB_ALIAS]
    try:
        yield
    finally:
        connections[BACKUP_ALIAS].close()
        del connections[BACKUP_ALIAS], connections.settings[BACKUP_ALIAS]


@contextmanager
def _open_scratch_directory() -> Iterator[Path]:
    """Yield an empty private directory, for one backup or restore at a time. It replaces any that a killed one left."""
    directory = settings.HOME / SCRATCH_DIRECTORY
    with acquire_file_lock(settings.HOME, "backup"):
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(mode=0o700)
        try:
            yield directory
        finally:
            shutil.rmtree(directory)


@contextmanager
def _flush_in_background(file: IO[bytes]) -> Iterator[None]:
    """Flush `file` to the disk every FLUSH_INTERVAL_SECONDS. One large flush would delay the annotators' commits."""
    finished = threading.Event()

    def flush_periodically() -> None:
        while not finished.wait(FLUSH_INTERVAL_SECONDS):
            os.fsync(file.fileno())

    with ThreadPoolExecutor(1) as pool:
        flushes = pool.submit(flush_periodically)
        try:
            yield
        finally:
            finished.set()
    flushes.result()  # The kernel reports a write error to only one `fsync`.


def _truncate_in_steps(path: Path) -> None:
    """Free the blocks of `path`, TRUNCATION_STEP_BYTES at a time. Freeing them all would delay other files' flushes."""
    with path.open("r+b") as file:
        for size in reversed(range(0, path.stat().st_size, TRUNCATION_STEP_BYTES)):
            file.truncate(size)
            os.fsync(file.fileno())


def _list_models() -> list[type[models.Model]]:
    """Return the models whose rows are copied between databases. The target's triggers mark its summaries as stale."""
    return [model for model in apps.get_app_config("grading").get_models() if model not in (Job, StaleAttempt, Summary)]


def _copy_rows(source: str, target: str) -> None:
    target_connection = connections[target]
    for model in _list_models():
        fields = model._meta.fields
        rows = model._base_manager.using(source).order_by("pk").values_list(*(field.attname for field in fields))
        prepared_rows = (
            [field.get_db_prep_save(value, target_connection) for field, value in zip(fields, row, strict=True)]
            for row in rows.iterator(200)
        )
        # Small batches, since a row may contain an image and a statement's size is limited.
        for batch in batched(prepared_rows, 20):
            insert_rows(model, [field.name for field in fields], batch, using=target)
    with target_connection.cursor() as cursor:
        for statement in target_connection.ops.sequence_reset_sql(no_style(), _list_models()):
            cursor.execute(statement)


def _write_snapshot(path: Path) -> None:
    """Write a consistent SQLite copy of the database to `path`, without blocking writers."""
    if connection.vendor == "sqlite":
        source_uri = f"{Path(connection.settings_dict['NAME']).resolve().as_uri()}?mode=ro"
        with closing(sqlite3.connect(source_uri, uri=True)) as source:
            source.execute("VACUUM INTO ?", [str(path)])
        checkpoint_wal()
        # Sessions are credentials, and jobs need files that the backup does not include.
        with closing(sqlite3.connect(path)) as copy:
            copy.executescript(f"PRAGMA secure_delete=ON; DELETE FROM django_session; DELETE FROM {Job._meta.db_table}")
        return
    with _connect_backup_database(path):
        call_command("migrate", database=BACKUP_ALIAS, verbosity=0, skip_checks=True)
        with transaction.atomic(), transaction.atomic(BACKUP_ALIAS):
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            _copy_rows(DEFAULT_DB_ALIAS, BACKUP_ALIAS)


def write_backup(output_file: IO[bytes]) -> None:
    """Write a zip of the manifest, a database snapshot and the signing key, if any, to `output_file`."""
    with _open_scratch_directory() as directory:
        with (database := directory / DATABASE_FILE).open("wb") as database_file, _flush_in_background(database_file):
            _write_snapshot(database)
        with (
            _flush_in_background(output_file),
            zipfile.ZipFile(output_file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            archive.writestr(MANIFEST_FILE, json.dumps({"format": FORMAT}))
            archive.write(database, DATABASE_FILE)
            if (key_path := settings.HOME / KEY_FILE).exists():
                archive.write(key_path, KEY_FILE)
        _truncate_in_steps(database)


def _extract_backup(path: Path, directory: Path) -> None:
    with convert_read_errors():
        archive = open_zip(path, shutil.disk_usage(directory).free)
    with archive, convert_read_errors():
        if not {MANIFEST_FILE, DATABASE_FILE} <= set(archive.namelist()):
            raise InputError("this is not an Olygrade backup; an export cannot be restored")
        if archive.read(MANIFEST_FILE) != json.dumps({"format": FORMAT}).encode():
            raise InputError("a later release made this backup; upgrade Olygrade first")
        archive.extractall(directory, {DATABASE_FILE, KEY_FILE} & set(archive.namelist()))


def _migrate_backup_database() -> None:
    loader = MigrationLoader(connections[BACKUP_ALIAS])
    if loader.applied_migrations.keys() - loader.disk_migrations.keys():
        raise InputError("a later release made this backup; upgrade Olygrade first")
    call_command("migrate", database=BACKUP_ALIAS, verbosity=0, skip_checks=True)


def _require_empty() -> None:
    if any(model.objects.exists() for model in (Campaign, LibraryExam, Person)):
        raise InputError(
            "This installation already has data, which a restore would lose. "
            "Restore into a new OLYGRADE_HOME, or an empty PostgreSQL database."
        )


def _restore_key(key_path: Path) -> None:
    installed_key_path = settings.HOME / KEY_FILE
    if installed_key_path.exists() and installed_key_path.read_bytes() != key_path.read_bytes():
        raise InputError(
            f"{installed_key_path} is another signing key, which a restore would lose. Move it away first."
        )
    shutil.copyfile(key_path, ensure_private_file(installed_key_path))


def _copy_pages(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    (page_size,) = target.execute("PRAGMA page_size").fetchone()
    if source.execute("PRAGMA page_size").fetchone() != (page_size,):  # In WAL mode, page sizes must match.
        source.executescript(f"PRAGMA journal_mode=DELETE; PRAGMA page_size={page_size}; VACUUM")
    source.backup(target)


def restore_backup(path: Path) -> None:
    """Restore the backup at `path` atomically. Raise InputError if the installation already has data."""
    with _open_scratch_directory() as directory:
        _require_empty()
        with ErrorContext(path.name):
            _extract_and_restore(path, directory)


def _extract_and_restore(path: Path, directory: Path) -> None:
    _extract_backup(path, directory)
    with _connect_backup_database(directory / DATABASE_FILE):
        try:
            _migrate_backup_database()
        except DatabaseError as error:
            raise InputError(f"its database is damaged ({error})") from None
        # Restore the key first, so that no restored campaign is ever signed with another key.
        if (directory / KEY_FILE).exists():
            _restore_key(directory / KEY_FILE)
        if connection.vendor == "sqlite":
            _copy_pages(connections[BACKUP_ALIAS].connection, connection.connection)
        else:
            with transaction.atomic():
                SignInLink.objects.all().delete()  # A first-run link would make a second owner.
                _copy_rows(BACKUP_ALIAS, DEFAULT_DB_ALIAS)
            connection.cursor().execute("ANALYZE")
