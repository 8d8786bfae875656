"""Backup and restore, as commands, within and between the two databases."""

import errno
import os
import stat
import threading
import zipfile
from urllib.parse import urlsplit

import pytest

from grading import backups
from grading.exports.signing import KEY_FILE, load_signing_key
from tests.support.api_client import ApiClient, ApiError
from tests.support.installation import Installation


def read_export(site):
    """Export the demo campaign, and return every file's bytes by name, including the signer's."""
    site.run("export", "--campaign", "Sample olympiad", "--out", "export.zip", "--no-documents")
    with zipfile.ZipFile(site.directory / "export.zip") as export:
        return {name: export.read(name) for name in export.namelist()}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The demo's data, backed up while its server runs."""
    site = Installation(tmp_path_factory.mktemp("source"), team=False)
    with site.serve("demo"):
        site.env["OLYGRADE_HOME"] = str(site.home / "demo")
        site.secret = site.run("token", "Demo annotator").stdout.strip()
        site.exported = read_export(site)
        site.run("backup", "backup.zip")
    site.backup = site.directory / "backup.zip"
    return site


def test_a_restored_installation_has_all_data_and_accepts_grades(source, installation):
    assert stat.S_IMODE(source.backup.stat().st_mode) == 0o600
    assert "Campaigns: " in installation.run("restore", source.backup).stdout
    assert read_export(installation) == source.exported
    with installation.serve():
        assert ApiClient(installation.url, source.secret).confirm_next()
    assert "already has data" in installation.run("restore", source.backup, fails=True).stderr


def test_a_restore_never_replaces_another_signing_key(source, installation):
    installation.home.mkdir()
    load_signing_key(installation.home)
    before = (installation.home / KEY_FILE).read_bytes()
    assert "another signing key" in installation.run("restore", source.backup, fails=True).stderr
    assert (installation.home / KEY_FILE).read_bytes() == before


def test_a_backup_moves_to_postgresql_and_back(source, team_installation, tmp_path):
    with team_installation.serve():
        (first_run_link,) = team_installation.links
        team_installation.run("restore", source.backup)
        assert read_export(team_installation) == source.exported
        with pytest.raises(ApiError, match="410"):
            ApiClient(team_installation.url).fetch(urlsplit(first_run_link).path)
        assert ApiClient(team_installation.url, source.secret).confirm_next()
        team_installation.run("backup", tmp_path / "again.zip")
    restored = Installation(tmp_path / "back", team=False)
    restored.run("restore", tmp_path / "again.zip")
    assert read_export(restored) == read_export(team_installation) != source.exported


def test_an_invalid_backup_is_rejected_and_changes_nothing(source, installation):
    def write_modified_backup(name, **changes):
        with zipfile.ZipFile(source.backup) as original, zipfile.ZipFile(installation.directory / name, "w") as copy:
            for entry in original.namelist():
                copy.writestr(entry, changes.get(entry.partition(".")[0]) or original.read(entry))
        return name

    (installation.directory / "cut.zip").write_bytes(source.backup.read_bytes()[:-200])
    for file, cause in {
        "cut.zip": "not a valid zip",
        source.directory / "export.zip": "not an Olygrade backup",
        write_modified_backup("later.zip", backup='{"format": 2}'): "later release",
        write_modified_backup("damaged.zip", database="x" * 5000): "damaged",
    }.items():
        assert cause in installation.run("restore", file, fails=True).stderr
    installation.run("restore", source.backup)


def test_an_error_of_a_background_flush_fails_the_backup(tmp_path, monkeypatch):
    failed = threading.Event()

    def fail_to_flush(_):
        failed.set()
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", fail_to_flush)
    with (
        (tmp_path / "backup.zip").open("wb") as file,
        pytest.raises(OSError, match="Input/output error"),
        backups._flush_in_background(file),
    ):
        failed.wait(30)
