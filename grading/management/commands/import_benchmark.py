from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from benchmarks.marks import format_mark
from benchmarks.registry import BENCHMARK_NAMES
from grading.actions.import_benchmark import import_benchmark
from grading.management import base


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("benchmark", choices=BENCHMARK_NAMES, help="exam reads your own exam")
        parser.add_argument("path", type=Path, help="the data directory, its checkout, a zip, or one file")
        parser.add_argument("--dry-run", action="store_true", help="check the exams, and store nothing")
        parser.add_argument(
            "--encoding", metavar="NAME", help="of your own exam's files without a BOM (default: UTF-8)"
        )

    def run(self, **options: Any) -> None:
        report = import_benchmark(
            options["benchmark"], options["path"], actor=None, dry_run=options["dry_run"], encoding=options["encoding"]
        )
        self.print_notes(*report.warnings)
        rows = [
            [exam.id, str(len(exam.problems)), format_mark(exam.full_mark), "yes" if exam.cutoffs else "no"]
            for exam in report.exams
        ]
        self.print_table([["Exam", "Problems", "Full mark", "Cutoffs"], *rows])
        self.stdout.write(report.summary + " Nothing was stored." * options["dry_run"])
