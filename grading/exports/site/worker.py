"""Starts a typesetting process. It is apart from `chunks`, which can only be imported once Django is set up."""

import multiprocessing
import os
import signal
import threading

import django

WORKER_NICENESS = 5
"""On a server, the annotators' requests come first."""


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.nice(WORKER_NICENESS)
    django.setup()
