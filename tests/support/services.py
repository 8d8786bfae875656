"""PostgreSQL, PgBouncer and Redis servers on loopback, which last as long as the process that starts them."""

import atexit
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from functools import cache
from itertools import count
from pathlib import Path

import psycopg


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _find_program(name):
    """Debian keeps PostgreSQL's servers off PATH."""
    return shutil.which(
        name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")])
    )


def are_installed():
    return all(map(_find_program, ("initdb", "postgres", "redis-server")))


def is_pgbouncer_installed():
    return bool(_find_program("pgbouncer"))


class _Service:
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port, self.numbers = find_free_port(), count(1)
        self.directory = tempfile.mkdtemp(prefix="olygrade-service-")
        self.options = {"cwd": self.directory, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        atexit.register(shutil.rmtree, self.directory, ignore_errors=True)
        self.command = self.prepare()
        self.start()
        atexit.register(self.stop)

    def drop_root(self):
        if os.geteuid() == 0:
            shutil.chown(self.directory, "nobody")
            self.options["user"] = "nobody"

    def start(self):
        self.process = subprocess.Popen(self.command, **self.options)
        wait_until(self.is_ready)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def is_ready(self):
        assert self.process.poll() is None, f"{self.command[0]} did not start"
        try:
            self.connect()
        except psycopg.OperationalError, ConnectionError:
            return False
        return True


class Postgres(_Service):
    stop_signal = signal.SIGINT  # Does not wait for clients to leave.

    def prepare(self):
        self.drop_root()
        flags = ["--no-sync", "--auth=trust", "--username=olygrade", "--encoding=UTF8", "--locale=C.UTF-8"]
        subprocess.run([_find_program("initdb"), *flags, "data"], check=True, **self.options)
        return [_find_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]

    def get_url(self, database="postgres"):
        return f"postgres://olygrade@127.0.0.1:{self.port}/{database}"

    def connect(self):
        psycopg.connect(self.get_url()).close()

    def create_url(self):
        name = f"installation_{next(self.numbers)}"
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)


class PgBouncer(_Service):
    """A transaction pooler for `postgres()`. It discards a session's state after each transaction."""

    def prepare(self):
        Path(self.directory, "users.txt").write_text('"olygrade" ""\n')
        Path(self.directory, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres().port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users.txt\npool_mode = transaction\nserver_round_robin = 1\n"
            "server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
        )
        self.drop_root()
        return [_find_program("pgbouncer"), "pgbouncer.ini"]

    def convert_url(self, url):
        return url.replace(f":{postgres().port}/", f":{self.port}/")

    def connect(self):
        psycopg.connect(self.convert_url(postgres().get_url())).close()


class Redis(_Service):
    def prepare(self):
        return [
            _find_program("redis-server"),
            *f"--bind 127.0.0.1 --port {self.port} --databases 999 --save".split(),
            "",
        ]

    def connect(self):
        socket.create_connection(("127.0.0.1", self.port)).close()

    def create_url(self):
        return f"redis://127.0.0.1:{self.port}/{next(self.numbers)}"


postgres, broker = cache(Postgres), cache(Redis)
