"""The entry point behind `olygrade`, `./run` and `manage.py`."""

import io
import os
import sys

lazy from django.core.management import execute_from_command_line

from grading.data_directory import get_data_directory
from grading.memory import configure_memory

COMMANDS = {
    "demo": "Serve a sample campaign from a data directory of its own",
    "serve": "Run the web server and the worker",
    "import_benchmark": "Read a benchmark's exams from a directory, an archive or a file",
    "import_solutions": "Add models' solutions to a campaign",
    "import_marks": "Load a person's offline grades, or another judge's suggestions",
    "imports": "List the imports of solutions and marks",
    "withdraw": "Show what withdrawing an import or a model affects, and with --yes withdraw it",
    "rename_model": "Rename a model, keeping its grades and draws",
    "campaign": "Create, rename or archive a campaign or change its policy, and print its state",
    "adduser": "Add a member to a campaign, and print a one-time sign-in link",
    "token": "Print a new API token for a person",
    "judge": "Pre-fill marks from an LLM judge, and wait",
    "judges": "Compare the judges with people's marks, or choose those that pre-fill",
    "solve": "Ask a model to solve an exam, and add its solutions to a campaign",
    "check_answers": "Run the answer checker on rows of references and answers",
    "check_working": "Count the solutions whose working is folded away, and save the valid grades",
    "results": "Print exam scores, medals and MNS",
    "export": "Write the audited score sheets",
    "verify": "Check and recompute an export, with no database",
    "publish": "Verify an export and write it as a static site, with no database",
    "backup": "Write a consistent copy of all data, even while the server runs",
    "restore": "Read a backup into an installation that has no data",
}


def format_usage() -> str:
    program = os.environ.get("OLYGRADE_PROGRAM", "olygrade")
    lines = [f"  {name:<18}{description}" for name, description in COMMANDS.items()]
    return "\n".join([f"Usage: {program} COMMAND [--help]", "", *lines])


def main() -> None:
    arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results contain Unicode names, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if arguments in ([], ["help"], ["-h"], ["--help"]):
        print(format_usage())
        return
    if arguments[0] == "demo":
        # Sample marks must never be stored with real ones.
        os.environ["OLYGRADE_HOME"] = str(get_data_directory() / "demo")
        for name in ("DATABASE_URL", "CELERY_BROKER_URL", "OLYGRADE_URL", "OLYGRADE_SECRET_KEY"):
            os.environ.pop(name, None)
    os.environ["DJANGO_SETTINGS_MODULE"] = "grading.settings"

    configure_memory()
    execute_from_command_line([os.environ.get("OLYGRADE_PROGRAM", "olygrade"), *arguments])
