"""A suspended command, an unresponsive broker, a connection pooler or a killed backup stops nobody's work."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from subprocess import PIPE

import pytest

from tests.grading.test_deployment import populate_campaign
from tests.support import services
from tests.support.api_client import ApiClient, ApiError
from tests.support.data import ROOT
from tests.support.installation import Installation
from tests.support.services import wait_until

# Runs a command, and sends it a signal once the function that its first two arguments name has returned.
SIGNALLED_COMMAND = """
import os, pkgutil, sys
sys.path.insert(0, sys.argv[1])
os.environ["DJANGO_SETTINGS_MODULE"] = "grading.settings"
import django
django.setup()
owner, name, signal_number = pkgutil.resolve_name(sys.argv[2]), sys.argv[3], int(sys.argv[4])
original = getattr(owner, name)
def call_and_signal(*args, **kwargs):
    setattr(owner, name, original)
    result = original(*args, **kwargs)
    print("signalled", flush=True)
    os.kill(os.getpid(), signal_number)
    return result
setattr(owner, name, call_and_signal)
django.core.management.execute_from_command_line(["olygrade", *sys.argv[5:]])
"""


@contextmanager
def signal_command(site, owner, function, signal_number, *arguments):
    program = site.program
    site.program = (sys.executable, "-c", SIGNALLED_COMMAND, ROOT, owner, function, str(int(signal_number)))
    with site.start(*arguments, stdout=PIPE) as process:
        site.program = program
        try:
            assert process.stdout.readline() == "signalled\n"
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("stack", ["sqlite", "team"])
def test_a_suspended_import_gives_writers_a_503_and_reads_continue(stack, tmp_path, request):
    site = request.getfixturevalue("team_installation") if stack == "team" else Installation(tmp_path, team=False)
    populate_campaign(site, 3)
    token = site.create_token("Ann", "c", "annotator")
    (site.directory / "marks.csv").write_text("id,model,sample,item,mark\nSample_2027_2,m,1,a1,1.5\n")
    command = ("import_marks", "marks.csv", "--campaign", "c", "--judge", "j")
    suspended = signal_command(site, "grading.actions.batches", "_is_anyone_grading", signal.SIGSTOP, *command)

    def claim_in_vain(_):
        with pytest.raises(ApiError, match=r"503.*write lock, so this was not saved"):
            ApiClient(site.url, token).confirm_next()

    with site.serve(), suspended as process:
        with ThreadPoolExecutor(20) as pool:
            list(pool.map(claim_in_vain, range(20)))
        assert ApiClient(site.url).fetch("/health/") == b"ok\n"
        assert ApiClient(site.url, token)("grades/")["count"] == 0
        process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 0
        assert ApiClient(site.url, token).confirm_next()


def test_a_job_is_accepted_and_runs_while_redis_is_suspended(team_installation):
    site, redis = team_installation, services.Redis()
    site.env["CELERY_BROKER_URL"] = redis.create_url()
    populate_campaign(site, 3)
    token = site.create_token("Lea", "c", "lead")
    with site.serve(allow_errors=True):  # Celery logs each lost connection.
        lead = ApiClient(site.url, token)

        def run_check():
            job = lead("checks/", {})
            wait_until(lambda: lead(f"checks/{job['id']}/")["state"] == "done")

        run_check()
        redis.process.send_signal(signal.SIGSTOP)
        try:
            run_check()
        finally:
            redis.process.send_signal(signal.SIGCONT)
        run_check()


@pytest.mark.skipif(not services.is_pgbouncer_installed(), reason="PgBouncer is not installed")
def test_commands_and_the_server_work_behind_a_transaction_pooler(team_installation):
    site = team_installation
    site.env["DATABASE_URL"] = services.PgBouncer().convert_url(site.env["DATABASE_URL"])
    populate_campaign(site, 250)
    token = site.create_token("Lea", "c", "lead")
    site.run("campaign", "c", "--double", "0")
    site.run("rename_model", "m", "n", "--campaign", "c")
    with site.serve():
        lead = ApiClient(site.url, token)
        assert lead.confirm_next()
        assert lead("results/")
        for endpoint, body in {"checks/": {}, "exports/": {"documents": False}}.items():
            path = f"{endpoint}{lead(endpoint, body)['id']}/"
            wait_until(lambda path=path: lead(path)["state"] in ("done", "failed"))
            assert not lead(path)["error"]
    site.run("export", "--campaign", "c", "--out", "c.zip", "--no-documents")
    assert "Verified" in site.run("verify", "c.zip").stdout
    site.run("backup", "backup.zip")


def test_the_next_backup_or_restore_deletes_what_a_killed_one_left(tmp_path):
    source, target = Installation(tmp_path / "source", team=False), Installation(tmp_path / "target", team=False)
    populate_campaign(source, 3)

    def list_temporary_files(site):
        return [*site.home.glob("*.tmp/*"), *site.directory.glob(".*part")]

    with signal_command(source, "zipfile:ZipFile", "write", signal.SIGKILL, "backup", "killed.zip"):
        pass
    assert len(list_temporary_files(source)) == 2
    source.run("backup", backup := tmp_path / "source/backup.zip")
    assert not list_temporary_files(source)
    with signal_command(target, "grading.backups", "_extract_backup", signal.SIGKILL, "restore", backup):
        pass
    assert list_temporary_files(target)
    assert "Solutions: 3" in target.run("restore", backup).stdout
    assert not list_temporary_files(target)
