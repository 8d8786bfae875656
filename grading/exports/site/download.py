"""Exports a campaign and publishes it, as one zip file for a lead to download."""

import tempfile
import zipfile
from pathlib import Path
from typing import IO, Any

from benchmarks.progress import ProgressTracker
from grading.exports.site.directory import list_files
from grading.exports.site.disclosure import SiteOptions
from grading.exports.site.publisher import publish_export
from grading.exports.writer import write_export
from grading.models import Campaign
from grading.queries.exports import ExportOptions

EXPORT_SHARE = 0.1
"""The part of the progress that the export counts for."""


def write_campaign_site(
    campaign: Campaign, output: IO[bytes], options: ExportOptions, progress: ProgressTracker
) -> dict[str, Any]:
    """Write the site of `campaign` to `output`. Return its archive's summary, `has_archive` and `warnings`."""
    with tempfile.TemporaryDirectory() as name:
        export_path, site_directory = Path(name, "export.zip"), Path(name, "site")
        with export_path.open("wb") as file:  # It has the names, so that they can be replaced within comments.
            export_progress = ProgressTracker(lambda fraction: progress.report(fraction * EXPORT_SHARE))
            summary = write_export(campaign, file, ExportOptions(documents=False), export_progress)
        publication = publish_export(
            export_path,
            site_directory,
            SiteOptions(options.pseudonyms, options.problem_texts, options.solution_texts, options.full_history),
            report_progress=lambda fraction: progress.report(EXPORT_SHARE + fraction * (1 - EXPORT_SHARE)),
        )
        with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in sorted(list_files(site_directory, site_directory)):
                is_compressed = path.startswith(("archive/", "figures/", "solutions/"))
                archive.write(site_directory / path, path, zipfile.ZIP_STORED if is_compressed else None)
    return summary | {
        "pseudonyms": options.pseudonyms,
        "has_archive": publication.has_archive,
        "warnings": publication.warnings,
    }
