"""The base class of the commands, which migrates the database and reports errors without a traceback."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from benchmarks.errors import InputError, format_list, quote_value
from benchmarks.text import clean_name
from grading.cli import COMMANDS
from grading.data_directory import acquire_file_lock
from grading.exceptions import Forbidden, NotFound
from grading.models import Campaign
from grading.models.summary_triggers import ensure_summary_triggers
lazy from grading.actions.policy_changes import apply_policy

PART_SUFFIX = ".olygrade-part"
DJANGO_OPTIONS = {"--verbosity", "--traceback", "--settings", "--pythonpath", "--no-color", "--force-color"}


def prepare_database() -> None:
    """Apply any pending migrations, under an inter-process lock."""
    with acquire_file_lock(settings.HOME, "migrate"):
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, skip_checks=True)
        ensure_summary_triggers()  # An interrupted migration leaves none.


def _delete_abandoned_parts(directory: Path) -> None:
    """Delete the temporary files in `directory` whose writer was killed. A running writer holds a lock on its file."""
    for part in directory.glob(f".*{PART_SUFFIX}"):
        with suppress(OSError), part.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if part.stat().st_size:  # An empty one may not be locked yet.
                part.unlink()


@contextmanager
def write_atomically(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Yield a temporary file that replaces `path` on success, so that a failure never damages an existing file."""
    temporary_path = path.parent / f".{path.name}.{os.getpid()}{PART_SUFFIX}"
    try:
        _delete_abandoned_parts(path.parent)
        temporary_path.unlink(missing_ok=True)  # In a container, each run may have the same process id.
        with open(temporary_path, "xb", opener=partial(os.open, mode=mode)) as file:
            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            os.fsync(file.fileno())
            temporary_path.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def find_campaign(name: str) -> Campaign | None:
    """Return the campaign called `name`, or None. A pending policy change is completed first."""
    campaign = Campaign.objects.filter(name=clean_name(name, "campaign's name")).first()
    if campaign and campaign.policy_lease:
        apply_policy(campaign)
    return campaign


def get_campaign_by_name(name: str) -> Campaign:
    """Return the campaign called `name`, or raise an InputError that lists the existing campaigns."""
    if campaign := find_campaign(name):
        return campaign
    names = list(Campaign.objects.order_by("name").values_list("name", flat=True))
    hint = f"The campaigns are: {format_list(names, 10)}." if names else "There are none yet."
    raise InputError(f"There is no campaign named {quote_value(name)}. {hint}")


class Command(BaseCommand):
    requires_system_checks: list[str] = []
    suppressed_base_arguments = DJANGO_OPTIONS | {"--version"}
    needs_database = True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.help = COMMANDS[subcommand] + "."
        return super().create_parser(prog_name, subcommand, **kwargs)

    def run(self, **options: Any) -> None:
        raise NotImplementedError

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            if self.needs_database:
                prepare_database()
            self.run(**options)
        except (InputError, NotFound, Forbidden) as error:
            raise CommandError(error) from None
        except OperationalError as error:
            raise CommandError(f"The database failed: {error}") from None
        except BrokenPipeError:  # As in `results | head`.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            raise CommandError(f"{error.filename or settings.HOME}: {error.strerror}") from None

    def run_from_argv(self, argv: list[str]) -> None:
        try:
            super().run_from_argv(argv)
        except KeyboardInterrupt:
            sys.exit(130)

    def print_notes(self, *lines: str) -> None:
        """Write progress or warning `lines` to standard error."""
        for line in lines:
            self.stderr.write(line, style_func=str)

    def print_table(self, rows: list[list[str]]) -> None:
        """Write `rows` to standard output in aligned columns."""
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.stdout.write("  ".join(map(str.ljust, row, widths, strict=False)).rstrip())
