import signal
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from benchmarks.errors import InputError
from grading.exports.site.disclosure import SiteOptions
from grading.exports.site.publisher import publish_export
from grading.exports.verify import format_verification
from grading.management import base


class Command(base.Command):
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_argument = parser.add_argument
        add_argument("file", type=Path, metavar="FILE.zip")
        add_argument("--out", required=True, type=Path, metavar="DIRECTORY", help="new, empty, or an earlier edition")
        add_argument("--names", action="store_true", help="show people's names, and their comments as written")
        add_argument("--no-problem-texts", action="store_true", help="leave out statements, figures, keys and schemes")
        add_argument("--no-solution-texts", action="store_true", help="leave out the models' solutions")
        add_argument(
            "--full-history",
            action="store_true",
            help="let the archive reveal replaced model names, withdrawn marks and providers' error messages",
        )
        add_argument("--fingerprint", default="", help="fail unless the log has this fingerprint")
        add_argument("--signer", default="", help="fail unless the signing key has this fingerprint")

    def run(self, **options: Any) -> None:
        output_directory: Path = options["out"]
        site_options = SiteOptions(
            pseudonyms=not options["names"],
            problem_texts=not options["no_problem_texts"],
            solution_texts=not options["no_solution_texts"],
            full_history=options["full_history"],
        )
        expected = {name: options[name] for name in ("fingerprint", "signer")}
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up.
        try:
            publication = publish_export(options["file"], output_directory, site_options, **expected)
        except OSError as error:
            raise InputError(f"{output_directory}: cannot be written ({error.strerror})") from None
        finally:
            signal.signal(signal.SIGTERM, previous_handler)
        self.stdout.write(format_verification(publication.summary))
        self.stdout.write(
            f"Wrote {publication.file_count:,} files ({publication.byte_count / 1e6:,.1f} MB). "
            f"Open {output_directory / 'index.html'}."
        )
        self.print_notes(*publication.warnings)
