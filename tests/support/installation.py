"""Olygrade as a user runs it, with its own processes, data directory and port."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

from tests.support.data import ROOT
from tests.support.services import broker, postgres, wait_until

TEAM_STACK = os.environ.get("OLYGRADE_TEST_STACK") == "team"


def find_chromium():
    names = (os.environ.get("OLYGRADE_TEST_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


START_TIMEOUT = 300
"""In seconds. After a benchmark's import of a million solutions, `serve` first updates their summaries."""


class Installation:
    def __init__(self, directory, program=(sys.executable, ROOT / "manage.py"), *, team=TEAM_STACK):
        """With `team`, use PostgreSQL and Redis."""
        directory.mkdir(exist_ok=True)
        self.directory, self.program = directory, program
        self.home = directory / "home"
        # Never the database, broker or judge of a real installation that this shell is set up for.
        excluded_prefixes = ("DJANGO_SETTINGS_MODULE", "DATABASE_URL", "CELERY_BROKER_URL", "OLYGRADE_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)}
        self.env["OLYGRADE_HOME"] = str(self.home)
        if team:
            self.env |= {"DATABASE_URL": postgres().create_url(), "CELERY_BROKER_URL": broker().create_url()}

    def start(self, *arguments, **options):
        command = [*self.program, *map(str, arguments)]
        return subprocess.Popen(command, env=self.env, cwd=self.directory, text=True, **options)

    def run(self, *arguments, fails=False):
        process = self.start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = process.communicate(timeout=900)
        assert "Traceback" not in err, err
        assert bool(process.returncode) == fails, out + err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def get_results(self, campaign, *flags):
        return json.loads(self.run("results", "--campaign", campaign, "--json", *flags).stdout)

    def create_sign_in_link(self, name, campaign, role):
        return self.run("adduser", name, "--campaign", campaign, "--role", role).stdout.strip()

    def create_token(self, name, campaign, role):
        self.create_sign_in_link(name, campaign, role)
        return self.run("token", name).stdout.strip()

    @contextmanager
    def serve(self, command="serve", port=0, *, allow_errors=False):
        """Run the server. Set `url`, and `links` to the printed sign-in links. `allow_errors` tolerates tracebacks."""
        log = self.directory / "server.log"
        with log.open("w") as file:
            self.server = self.start(command, "--port", port, stdout=file, stderr=file)
        try:
            wait_until(lambda: "Olygrade is at" in log.read_text() or self.server.poll() is not None, START_TIMEOUT)
            output = log.read_text()
            assert self.server.poll() is None, output
            self.url = re.search(r"is at (\S+)/ ", output)[1]
            self.links = re.findall(r"http\S+/welcome/\S+", output)
            yield self
        finally:
            self.server.terminate()
            self.server.wait(30)
        assert allow_errors or "Traceback" not in log.read_text(), log.read_text()
