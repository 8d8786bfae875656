from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from grading.exports.editions import format_extension, verify_extension
from grading.exports.verify import format_verification, verify_export
from grading.management import base


class Command(base.Command):
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE.zip")
        parser.add_argument("--fingerprint", default="", help="fail unless the log has this fingerprint")
        parser.add_argument("--signer", default="", help="fail unless the signing key has this fingerprint")
        parser.add_argument(
            "--extends", type=Path, metavar="EARLIER.zip", help="fail unless the log continues this export's"
        )

    def run(self, **options: Any) -> None:
        path, expected = options["file"], (options["fingerprint"], options["signer"])
        if options["extends"]:
            self.stdout.write(format_extension(verify_extension(path, options["extends"], *expected)))
        else:
            self.stdout.write(format_verification(verify_export(path, *expected)))
