"""Run Gunicorn and a Celery worker under one supervisor."""

import gc
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connections
from django.urls import reverse
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from benchmarks.errors import InputError

WORKER_ARGUMENTS = "-m celery --quiet --app grading.celery worker --pool threads --concurrency 3 --loglevel WARNING"
WORKER_FLAGS = "--without-gossip --without-mingle --without-heartbeat"
RESTART_SECONDS = 3


def open_listener(host: str, port: int) -> tuple[socket.socket, str]:
    """Return a socket that listens on `host` and `port`, and the server's base URL."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another with --port.") from None
    is_wildcard = host in ("", "0.0.0.0", "::")
    hostname = socket.gethostname() if is_wildcard else f"[{host}]" if is_ipv6 else host
    settings.ALLOWED_HOSTS.append("*" if is_wildcard and not settings.PUBLIC_URL else hostname)
    return listener, settings.PUBLIC_URL or f"http://{hostname}:{listener.getsockname()[1]}"


class _Application(BaseApplication):
    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Callable[..., Any]:
        from grading.wsgi import application

        reverse("home")  # Imports the views and indexes their URLs before the fork, so that first requests are fast.
        import_module("grading.celery")  # A claim that draws solutions sends a task.
        import_module("grading.web.views.fonts").load_compressed_font("maths-core.ttf")
        gc.freeze()  # Collections then skip the loaded modules, and the workers keep sharing their pages.
        return application


class _Supervisor(Arbiter):
    """A Gunicorn arbiter that also starts, restarts and stops the Celery worker."""

    celery: subprocess.Popen[bytes] | None = None
    next_start_time = 0.0

    def manage_workers(self) -> None:
        super().manage_workers()
        if (self.celery is None or self.celery.poll() is not None) and time.monotonic() >= self.next_start_time:
            self.next_start_time = time.monotonic() + RESTART_SECONDS
            self.celery = subprocess.Popen(
                [sys.executable, *WORKER_ARGUMENTS.split(), *WORKER_FLAGS.split()],
                cwd=Path(__file__).parent.parent,
                env=os.environ
                | {"OLYGRADE_HOME": str(settings.HOME), "OLYGRADE_PARENT": str(os.getpid())}
                # Celery warns root against pickled messages, which this app does not accept.
                | {"PYTHONWARNINGS": "ignore:You're running the worker with superuser privileges"},
                stdin=subprocess.DEVNULL,
                stdout=sys.stderr,
                start_new_session=True,  # Ctrl-C reaches it once, through stop().
            )

    def stop(self, graceful: bool = True) -> None:
        celery, self.celery = self.celery, None
        if celery:
            celery.terminate()
        super().stop(graceful)
        if celery:
            with suppress(subprocess.TimeoutExpired):
                celery.wait(5)
            celery.kill()


def run_server(listener: socket.socket) -> None:
    """Serve on `listener` until interrupted."""
    connections.close_all()  # A connection must not be shared across a fork.
    options = {
        "bind": f"fd://{listener.detach()}",
        "worker_class": "gthread",
        "workers": min(max(os.cpu_count() or 2, 2), 4),
        "threads": 4,
        "preload_app": True,
        "keepalive": 75,
        "timeout": 120,
        "graceful_timeout": 5,
        "loglevel": "warning",
        "control_socket_disable": True,
    }
    _Supervisor(_Application(options)).run()
