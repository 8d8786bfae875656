from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from grading.actions.import_marks import import_marks
from grading.management import base


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="with id, model, sample, item and mark")
        parser.add_argument("--campaign", required=True)
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("--grader", metavar="NAME", help="load them as this person's grades")
        source.add_argument("--judge", metavar="LABEL", help="load them as this judge's suggestions")
        parser.add_argument("--trial", action="store_true", help="with --judge: do not change the pre-fill")
        parser.add_argument("--regraded", action="store_true", help="also take marks that repeat ones set aside")
        parser.add_argument(
            "--new-grader", action="store_true", help="confirm a new grader whose marks look like a member's"
        )
        parser.add_argument("--encoding", metavar="NAME", help="of a text file without a BOM (default: UTF-8)")

    def run(self, **options: Any) -> None:
        campaign = base.get_campaign_by_name(options["campaign"])
        marks_source = {name: options[name] for name in ("grader", "judge", "regraded", "new_grader", "trial")}
        report = import_marks(campaign, options["file"], actor=None, encoding=options["encoding"], **marks_source)
        self.print_notes(*report.warnings)
        self.stdout.write(report.summary)
