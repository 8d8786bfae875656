from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from benchmarks.errors import InputError
from grading.exports.writer import write_export
from grading.management import base
from grading.queries.exports import ExportOptions


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        add_argument = parser.add_argument
        add_argument("--campaign", required=True)
        add_argument(
            "--out", required=True, type=Path, metavar="FILE.zip", help="FILE.xlsx or FILE.pdf gives that alone"
        )
        add_argument(
            "--pseudonyms", action="store_true", help="replace people's names; in comments only with --dataset"
        )
        add_argument("--no-documents", action="store_true", help="leave the workbook and the PDFs out of the archive")
        add_argument("--dataset", action="store_true", help="write all marks as Parquet and JSON Lines, in FILE.zip")
        add_argument("--model", default="", help="limit a PDF to one model")
        add_argument("--exam", default="", help="limit a PDF to one exam")

    def run(self, **options: Any) -> None:
        campaign = base.get_campaign_by_name(options["campaign"])
        output_path: Path = options["out"]
        suffix = output_path.suffix.lower().removeprefix(".")
        file_format = suffix if suffix in ("xlsx", "pdf") else "zip"
        if options["dataset"]:
            if suffix != "zip":
                raise InputError(f"A dataset is a ZIP file, so --out must end in .zip, unlike {output_path.name}.")
            file_format = "dataset"
        export_options = ExportOptions(
            file_format, options["pseudonyms"], not options["no_documents"], options["model"], options["exam"]
        )
        with base.write_atomically(output_path) as file:
            summary = write_export(campaign, file, export_options)
        state = "final" if summary["final"] else "partial: not every figure of the campaign is final"
        self.stdout.write(f"Wrote {output_path} ({state}).")
        if "signer" in summary:
            self.stdout.write(f"Signer: {summary['signer']}")
        self.stdout.write(f"Fingerprint: {summary['fingerprint']}")
