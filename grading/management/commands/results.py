import json
import textwrap
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from benchmarks.errors import InputError
from benchmarks.estimates.results import BASIS as ESTIMATED
from benchmarks.estimates.results import Estimates
from benchmarks.estimates.tables import build_estimate_tables, format_exam_estimates
from benchmarks.marks import format_mark
from benchmarks.metrics.comparison import ModelComparison
from benchmarks.metrics.results import ExamResult, Results
from benchmarks.reports.files import ReportFiles, get_download_name
from benchmarks.reports.formats import format_text_rows
from benchmarks.reports.formatting import format_count
from benchmarks.reports.types import Table
from benchmarks.text import clean_name
from grading.management import base
from grading.management.messages import format_single_grader_warning
from grading.queries.estimates import get_estimates
from grading.queries.progress import compute_progress
from grading.queries.reports import (
    REPORT_BASES,
    build_campaign_tables,
    build_model_comparison_tables,
    build_report_files,
)
from grading.queries.results import get_results, load_model_comparison


def _format_coverage(result: ExamResult) -> str:
    bounds = result.bounds
    notes = [f"{bounds.scored} of {bounds.solutions} solutions"]
    if bounds.unsolved:
        notes.append(f"no solution to {bounds.unsolved} of {bounds.problems} problems")
    if result.bounds.uneven:
        notes.append("uneven samples ({} to {})".format(*bounds.sample_counts))
    if bounds.no_answers:
        notes.append(format_count(bounds.no_answers, "recorded zero"))
    return "; ".join(notes)


def _format_full_mark(result: ExamResult) -> str:
    human_full_mark = result.exam.cutoffs and result.exam.cutoffs.full_mark_human
    return format_mark(result.exam.full_mark) + (f" (humans {format_mark(human_full_mark)})" if human_full_mark else "")


def _build_exam_rows(results: Results) -> list[list[str]]:
    """Return one row per model and exam, since a terminal is too narrow for the leaderboard."""
    rows = [["Model", "Exam", "Score", "Full mark", "Medal", "Marked"]]
    for model in results.ranked:
        for exam, result in model.exams.items():
            rows.append(
                [
                    model.model,
                    exam,
                    result.display,
                    _format_full_mark(result),
                    result.medal_label,
                    _format_coverage(result),
                ]
            )
    return rows


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--campaign", required=True)
        parser.add_argument(
            "--basis",
            choices=REPORT_BASES,
            default="final",
            help="people's final marks, the judge's, or estimates from both",
        )
        parser.add_argument("--compare", nargs=2, metavar="MODEL", help="two models side by side")
        output = parser.add_mutually_exclusive_group()
        output.add_argument("--json", action="store_true")
        output.add_argument("--out", type=Path, metavar="DIRECTORY", help="write every table and chart there")

    def run(self, **options: Any) -> None:
        campaign, basis = base.get_campaign_by_name(options["campaign"]), options["basis"]
        model_names = [clean_name(name, "model") for name in options["compare"] or ()]
        report: ModelComparison | Estimates | Results
        if model_names:
            report = load_model_comparison(campaign, basis, *model_names)
        else:
            report = get_estimates(campaign) if basis == ESTIMATED else get_results(campaign, basis)
        empty_message = f"{campaign.name} has no solutions yet."
        if options["json"]:
            self.stdout.write(json.dumps(report.dump(), ensure_ascii=False, indent=1))
        elif options["out"]:
            self.save_files(build_report_files(campaign, basis, *model_names), options["out"], basis)
        elif isinstance(report, ModelComparison):
            tables = build_model_comparison_tables(campaign, basis, *model_names)
            self.print_tables(tables, {}, "No problem is fully marked for both models yet.")
        elif isinstance(report, Estimates):
            self.print_tables(build_estimate_tables(report), {"exams": format_exam_estimates(report)}, empty_message)
        else:
            self.print_tables(
                build_campaign_tables(campaign, report), {"leaderboard": _build_exam_rows(report)}, empty_message
            )
        if campaign.notice:
            self.print_notes(campaign.notice)
        if isinstance(report, Results) and basis == "final" and not report.final:
            self.print_notes(*format_single_grader_warning(campaign, compute_progress(campaign)))

    def print_tables(self, tables: list[Table], row_overrides: dict[str, list[list[str]]], empty_message: str) -> None:
        if not tables:
            self.stdout.write(empty_message)
        for index, table in enumerate(tables):
            self.stdout.write("\n" * bool(index) + table.title)
            if table.rows:
                self.print_table(row_overrides.get(table.name) or format_text_rows(table))
            if table.notes:
                self.stdout.write(textwrap.fill(" ".join(table.notes), 110, break_on_hyphens=False))

    def save_files(self, files: ReportFiles, output_directory: Path, basis: str) -> None:
        if not files:
            raise InputError("There are no results to write yet.")
        output_directory.mkdir(parents=True, exist_ok=True)
        for name, render in files.items():
            path = output_directory / get_download_name(name, basis)
            path.write_text(render(), encoding="utf-8")
            self.stdout.write(str(path))
