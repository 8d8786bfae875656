"""The handlers of background jobs: export, verify, check, preview, import and the choice of judges."""

import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.progress import ProgressTracker
from benchmarks.text import digest, to_canonical_json
from grading.actions.import_marks import MarksImport, import_marks
from grading.actions.import_solutions import SolutionsImport, import_solutions
from grading.actions.judges import complete_selection
from grading.actions.summaries import check_or_discard_summaries
from grading.actions.uploads import load_settings, revert_to_preview
from grading.audit.consistency import check_consistency
from grading.exports.site.download import write_campaign_site
from grading.exports.verify import verify_export
from grading.exports.writer import write_export
from grading.imports.marks_preview import preview_marks
from grading.imports.marks_settings import MarksImportSettings
from grading.imports.preview import preview_solutions
from grading.models import Job, LibraryExam
from grading.queries.exports import ExportOptions

VOLATILE_PREVIEW_KEYS = {"state_digest", "score_changes"}
"""These change with grades of solutions that the upload does not touch."""


def _make_progress(job: Job) -> ProgressTracker:
    return ProgressTracker(partial(setattr, job, "share_done"))


def run_export_job(job: Job) -> dict[str, Any]:
    options = ExportOptions.load(job.arguments)
    # Each attempt has a file of its own, since a worker that lost its lease may still be writing.
    path = job.directory / f"export-{job.attempts}"
    for previous_path in job.directory.glob("export-*"):
        previous_path.unlink()
    try:
        with path.open("wb") as file:
            write_file = write_campaign_site if options.format == "site" else write_export
            summary = write_file(job.campaign, file, options, _make_progress(job))
    except Exception:
        path.unlink(missing_ok=True)
        raise
    return summary | {"file": path.name, "name": options.build_file_name(job.campaign), "bytes": path.stat().st_size}


def run_verify_job(job: Job) -> dict[str, Any]:
    path = job.directory / job.arguments["files"][0]
    try:
        return verify_export(path, job.arguments["fingerprint"], job.arguments["signer"], _make_progress(job))
    finally:
        path.unlink(missing_ok=True)


def run_check_job(job: Job) -> dict[str, Any]:
    result = check_consistency(job.campaign, _make_progress(job))
    check_or_discard_summaries(job.campaign)
    return result


def run_selection_job(job: Job) -> dict[str, Any]:
    complete_selection(job.campaign, actor=job.person, progress=partial(setattr, job, "share_done"))
    return {}


def _get_input_paths(job: Job) -> list[Path]:
    return [job.directory / name for name in job.arguments["files"]]


def _compute_state_digest(job: Job) -> str:
    """Return a digest of everything that a preview reads besides its files and settings."""
    library = list(LibraryExam.objects.order_by("key").values_list("key", "problems", "aliases"))
    return digest(to_canonical_json([job.campaign.log_head, library]))


def run_preview_job(job: Job) -> dict[str, Any]:
    settings, paths, progress = load_settings(job), _get_input_paths(job), partial(setattr, job, "share_done")
    state = {"state_digest": _compute_state_digest(job)}
    if isinstance(settings, MarksImportSettings):
        return state | preview_marks(job.campaign, paths[0], settings, progress)
    return state | preview_solutions(job.campaign, paths, settings, progress)


def _refresh_outdated_preview(job: Job) -> dict[str, Any] | None:
    """Return a new preview if the import would differ from the one that the lead confirmed, or else None."""
    confirmed = job.arguments.get("confirmed_preview")
    # A later attempt completes an import that has begun.
    if not confirmed or job.attempts > 1 or confirmed.get("state_digest") == _compute_state_digest(job):
        return None
    preview = run_preview_job(job)
    compared_keys = (preview.keys() & confirmed.keys()) - VOLATILE_PREVIEW_KEYS
    return preview | {"outdated": True} if any(preview[key] != confirmed[key] for key in compared_keys) else None


def run_import_job(job: Job) -> dict[str, Any]:
    if preview := _refresh_outdated_preview(job):
        revert_to_preview(job)
        return preview
    settings, paths = load_settings(job), _get_input_paths(job)
    arguments: dict[str, Any] = {
        "actor": job.person,
        "progress": partial(setattr, job, "share_done"),
        **asdict(settings),
    }
    report: MarksImport | SolutionsImport
    if isinstance(settings, MarksImportSettings):
        report = import_marks(job.campaign, paths[0], **arguments)
    else:
        report = import_solutions(job.campaign, paths, **arguments)
    shutil.rmtree(job.directory, ignore_errors=True)
    return {name: getattr(report, name) for name in ("summary", "added", "unchanged", "warnings")}
