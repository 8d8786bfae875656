import logging
import time
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from grading import server
from grading.actions.credentials import issue_link
from grading.actions.summaries import refresh_summaries
from grading.management import base
from grading.management.messages import BASE_URL_FILE, build_sign_in_url
from grading.models import Person, StaleAttempt
from grading.providers.config import load_server_judges

PROGRESS_INTERVAL_SECONDS = 5


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s; 0 takes a free one")

    def run(self, **options: Any) -> None:
        listener, base_url = server.open_listener(options["host"], options["port"])
        (settings.HOME / BASE_URL_FILE).write_text(base_url)
        self.print_notes(f"Data: {settings.HOME}")
        judges = load_server_judges()
        self.print_notes(*(f"Judge: {judge.model} ({judge.name})" for judge in judges.configs))
        self.print_notes(
            *(error if judges.configs else f"{error} Grading works without one." for error in judges.errors)
        )
        if StaleAttempt.objects.exists():
            self.update_summaries()
        self.print_sign_in_links(base_url)
        self.stdout.write(f"Olygrade is at {base_url}/ (Ctrl-C stops it)")
        self.stdout.flush()
        server.run_server(listener)

    def update_summaries(self) -> None:
        """Refresh the stale summaries, and print the progress every PROGRESS_INTERVAL_SECONDS."""
        self.print_notes("Updating the summaries of what has changed. The server starts when this is done.")
        last_report_time = time.monotonic()

        def report_progress(fraction: float) -> None:
            nonlocal last_report_time
            if time.monotonic() - last_report_time >= PROGRESS_INTERVAL_SECONDS:
                last_report_time = time.monotonic()
                self.print_notes(f"Summaries: {fraction:.0%} updated.")

        try:
            refresh_summaries(report_progress)
        except Exception:  # Readers recompute stale summaries, so grading must not depend on this.
            logging.getLogger(__name__).exception("Refreshing the summaries failed; the worker will try again.")

    def print_sign_in_links(self, base_url: str) -> None:
        if not Person.objects.filter(is_owner=True).exists():
            self.stdout.write(f"Create the owner's account: {build_sign_in_url(issue_link(None), base_url)}")
