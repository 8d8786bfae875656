from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from grading.backups import restore_backup
from grading.management import base
from grading.models import Campaign, Person, Solution


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def run(self, **options: Any) -> None:
        restore_backup(options["file"])
        campaigns, solutions, people = (model.objects.count() for model in (Campaign, Solution, Person))
        self.stdout.write(f"Restored. Campaigns: {campaigns:,}. Solutions: {solutions:,}. People: {people:,}.")
