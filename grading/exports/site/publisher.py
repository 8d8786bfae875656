"""Verifies an export and writes its static site."""

import errno
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.errors import format_list, quote_value
from benchmarks.progress import ProgressTracker, discard_progress
from grading.exports.archive_reader import wrap_file_errors
from grading.exports.site.archive import PublishedArchive, publish_archive
from grading.exports.site.assets import copy_assets
from grading.exports.site.directory import list_files, stage_site
from grading.exports.site.disclosure import Disclosure, SiteOptions
from grading.exports.site.history import CampaignHistory
from grading.exports.site.methods_page import write_methods_page
from grading.exports.site.model_pages import write_model_pages
from grading.exports.site.problem_pages import ProblemPageWriter
from grading.exports.site.result_pages import write_result_pages
from grading.exports.site.site import Site
from grading.exports.site.statistics import GradingStatistics
from grading.exports.verify import open_verified_export

# The limits of Cloudflare Pages on its free plan.
MAX_HOSTED_FILES = 20_000
MAX_HOSTED_FILE_BYTES = 25 * 2**20
VERIFICATION_SHARE = 0.15
"""The part of the progress that verification counts for."""


class Publication(NamedTuple):
    summary: dict[str, Any]
    """As `verify_export` returns it."""
    file_count: int
    byte_count: int
    has_archive: bool
    warnings: list[str]


def _list_warnings(site: Site, archive: PublishedArchive, sizes: dict[str, int]) -> list[str]:
    disclosure, warnings = site.disclosure, []
    if disclosure.redacted_texts and disclosure.shows_remarks:
        action = "have pseudonyms in place of names" if disclosure.has_names else "are left out for names"
        if disclosure.is_unchecked:
            action = "are left out, because this archive does not say which of them name a member"
        count, example = len(disclosure.redacted_texts), quote_value(disclosure.redacted_texts[0])
        warnings.append(f"Comments, reasons and labels that {action}: {count:,}, such as {example}.")
    if not disclosure.options.pseudonyms and not disclosure.has_names:
        warnings.append("The archive has pseudonyms, so the site has too. Comments and reasons are shown as written.")
    if archive.withholding_reason:
        warnings.append(
            f"The archive is not beside the site, because {archive.withholding_reason}. "
            "Readers must ask you for it to verify the results."
        )
    if disclosure.private_history and disclosure.shows_remarks:
        names = site.history.list_hidden_model_names()
        warnings.append(
            f"If the {' and '.join(disclosure.private_history)} may be public, publish with the full history "
            f"(--full-history).{f' The names are: {format_list(names)}.' if names else ''}"
        )
    if len(sizes) >= MAX_HOSTED_FILES:
        warnings.append(f"The site has {len(sizes):,} files, and some hosts allow only {MAX_HOSTED_FILES:,}.")
    if large_paths := [path for path, size in sizes.items() if size > MAX_HOSTED_FILE_BYTES]:
        warnings.append(
            f"Some hosts refuse files over {MAX_HOSTED_FILE_BYTES // 2**20} MiB: {format_list(large_paths)}."
        )
    return warnings


def _write_site(site: Site, export_path: Path, progress: ProgressTracker) -> Publication:
    ledger, statistics = site.export.ledger, GradingStatistics()
    copy_assets(site)
    ProblemPageWriter(site, statistics).write_pages(progress, 0.9)
    write_model_pages(site)
    counts = {
        "model": len(ledger.results.models),
        "problem": len(ledger.problems),
        "solution": len(ledger.solutions),
        "grader": len(statistics.grade_counts),
    }
    write_result_pages(site, counts)
    archive = publish_archive(site.export, export_path, site.disclosure, site.directory)
    write_methods_page(site, statistics, archive)
    sizes = {path: (site.directory / path).stat().st_size for path in list_files(site.directory, site.directory)}
    warnings = _list_warnings(site, archive, sizes)
    return Publication(site.export.summary, len(sizes) + 1, sum(sizes.values()), bool(archive.paths), warnings)


def publish_export(
    path: Path,
    output_directory: Path,
    options: SiteOptions,
    *,
    fingerprint: str = "",
    signer: str = "",
    report_progress: Callable[[float], object] = discard_progress,
) -> Publication:
    """Verify the export at `path`, and write its site to `output_directory`. On failure, nothing there is changed.

    If `fingerprint` or `signer` is given, the export's must equal it.
    """
    with stage_site(output_directory) as site_directory, tempfile.TemporaryDirectory() as temporary_directory:
        # The archive is read several times, so it must not change after it is verified.
        with wrap_file_errors(path.name):
            export_path = shutil.copyfile(path, Path(temporary_directory, path.name))
        verification_progress = ProgressTracker(lambda fraction: report_progress(fraction * VERIFICATION_SHARE))
        with open_verified_export(export_path, fingerprint, signer, verification_progress) as export:
            progress = ProgressTracker(report_progress)
            progress.done = VERIFICATION_SHARE
            try:
                history = CampaignHistory(export)
            except sqlite3.OperationalError as error:
                raise OSError(errno.EIO, f"{error}, in the directory for temporary files (TMPDIR)") from None
            site = Site(site_directory, export, Disclosure(export, history, options), history)
            return _write_site(site, export_path, progress)
