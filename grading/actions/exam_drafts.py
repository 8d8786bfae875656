"""Drafts: uploaded exam files that wait in the data directory while their uploader previews them."""

import secrets
import shutil
import time
from pathlib import Path

from django.conf import settings

from benchmarks.registry import OWN_EXAM
from grading.actions.import_benchmark import BenchmarkImport, import_benchmark
from grading.exceptions import NotFound
from grading.models import Person

DRAFT_LIFETIME_SECONDS = 24 * 60 * 60


def _get_drafts_directory() -> Path:
    return Path(settings.HOME, "exam-drafts")


def _get_draft_directory(token: str, actor: Person) -> Path:
    return _get_drafts_directory() / f"{actor.pk}-{token}"


def _find_draft_file(token: str, pattern: str, actor: Person) -> Path:
    if path := next(_get_draft_directory(token, actor).glob(pattern), None):
        return path
    raise NotFound("This preview has expired, or its exam was imported or discarded. Upload the file again.")


def _import_draft_file(token: str, actor: Person, *, dry_run: bool) -> BenchmarkImport:
    path = _find_draft_file(token, "upload/*", actor)
    encoding = _find_draft_file(token, "encoding", actor).read_text("utf-8") or None
    return import_benchmark(OWN_EXAM, path, actor=actor, dry_run=dry_run, encoding=encoding)


def create_draft(path: Path, encoding: str | None, *, actor: Person) -> str:
    """Validate the exam file at `path`, copy it to a draft of `actor`, and return the draft's token."""
    images = import_benchmark(OWN_EXAM, path, actor=actor, dry_run=True, encoding=encoding).images
    for directory in _get_drafts_directory().glob("*"):
        if directory.stat().st_mtime < time.time() - DRAFT_LIFETIME_SECONDS:
            shutil.rmtree(directory, ignore_errors=True)
    directory = _get_draft_directory(token := secrets.token_hex(16), actor)
    (directory / "upload").mkdir(parents=True)
    shutil.copyfile(path, directory / "upload" / path.name)
    (directory / "encoding").write_text(encoding or "", "utf-8")
    for digest, content in images.items():
        (directory / f"{digest}.image").write_bytes(content)
    return token


def preview_draft(token: str, *, actor: Person) -> BenchmarkImport:
    return _import_draft_file(token, actor, dry_run=True)


def load_draft_image(token: str, digest: str, *, actor: Person) -> bytes:
    return _find_draft_file(token, f"{digest}.image", actor).read_bytes()


def import_draft(token: str, *, actor: Person) -> BenchmarkImport:
    """Store the exams of the draft `token` in the library, and delete the draft."""
    result = _import_draft_file(token, actor, dry_run=False)
    discard_draft(token, actor=actor)
    return result


def discard_draft(token: str, *, actor: Person) -> None:
    shutil.rmtree(_get_draft_directory(token, actor), ignore_errors=True)
