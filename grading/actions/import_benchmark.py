"""Imports a benchmark's exams into the library, and copies them into campaigns."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.db import transaction

from benchmarks.errors import InputError, format_list
from benchmarks.exam import Dataset, Exam
from benchmarks.registry import read_dataset
from grading.actions.transaction import CampaignTransaction
from grading.audit.events import EventKind
from grading.models import CampaignExam, CampaignProblem, Image, LibraryExam, ProblemVersion
from grading.permissions import Actor, require_organiser


@dataclass(frozen=True)
class BenchmarkImport:
    """The result of `import_benchmark`."""

    exams: list[Exam]
    changed_count: int
    """The number of exams that are new or differ from the library's edition."""
    images: dict[str, bytes]
    """The content of each figure by its digest."""
    warnings: list[str]

    @property
    def figure_count(self) -> int:
        return len(self.images)

    @property
    def summary(self) -> str:
        problems = [problem for exam in self.exams for problem in exam.problems]
        schemes = [scheme for problem in problems for scheme in problem.schemes]
        step_count = sum(not item.is_penalty for scheme in schemes for item in scheme)
        return (
            f"Exams: {len(self.exams)} ({self.changed_count} new or changed). Problems: {len(problems):,}. "
            f"Schemes: {len(schemes):,}. Steps: {step_count:,}. Figures: {self.figure_count:,}."
        )


def import_benchmark(
    benchmark: str, path: Path, *, actor: Actor, dry_run: bool = False, encoding: str | None = None
) -> BenchmarkImport:
    """Store the exams at `path` in the library. Campaigns that already use an exam keep their edition.

    With `dry_run`, validate them and return the same result, but store nothing.
    """
    require_organiser(actor)
    dataset = read_dataset(benchmark, path, encoding)
    warnings = list(dataset.warnings)
    changed_count = 0
    with transaction.atomic():
        _reject_duplicate_ids(dataset.exams, path.name)
        for exam in dataset.exams:
            edition = _build_edition(benchmark, exam)
            if LibraryExam.objects.filter(key=exam.id).values(*edition).first() == edition:
                continue
            changed_count += 1
            if CampaignExam.objects.filter(key=exam.id).exists():
                warnings.append(
                    f"{exam.id} has changed. Campaigns that already use it keep their edition; "
                    "start a new campaign to grade this one."
                )
        if not dry_run:
            _store_dataset(benchmark, dataset)
    return BenchmarkImport(dataset.exams, changed_count, dataset.images, warnings)


def _build_edition(benchmark: str, exam: Exam) -> dict[str, Any]:
    """Return the fields of LibraryExam that identify this edition of `exam`."""
    return {
        "benchmark": benchmark,
        "problems": [[problem.id, problem.version] for problem in exam.problems],
        "cutoffs": exam.outline()["cutoffs"],
        "full_mark": exam.full_mark,
    }


def _store_dataset(benchmark: str, dataset: Dataset) -> None:
    images = [Image(digest=digest, content=content) for digest, content in dataset.images.items()]
    Image.objects.bulk_create(images, batch_size=20, ignore_conflicts=True)
    for exam in dataset.exams:
        versions = [ProblemVersion(digest=p.version, content=p.json) for p in exam.problems]
        ProblemVersion.objects.bulk_create(versions, ignore_conflicts=True)
        aliases = {p.id: dataset.aliases[p.id] for p in exam.problems if p.id in dataset.aliases}
        LibraryExam.objects.update_or_create(
            key=exam.id, defaults=_build_edition(benchmark, exam) | {"aliases": aliases}
        )


def _reject_duplicate_ids(exams: list[Exam], source: str) -> None:
    """Raise InputError if another exam has a problem id of `exams`. Solutions files name no exam, only the id."""
    imported_ids = {problem.id for exam in exams for problem in exam.problems}
    for other_exam in LibraryExam.objects.exclude(key__in=[exam.id for exam in exams]):
        if duplicate_ids := [key for key, _ in other_exam.problems if key in imported_ids]:
            raise InputError(
                f"{source}: the exam {other_exam.key} already has the problem id {format_list(duplicate_ids)}"
            )


def copy_exams_to_campaign(change: CampaignTransaction, keys: Collection[str]) -> None:
    """Copy the library's edition of each exam in `keys` into the campaign, unless it already has that exam."""
    campaign = change.campaign
    for library_exam in (
        LibraryExam.objects.filter(key__in=keys).exclude(key__in=campaign.exams.values("key")).order_by("key")
    ):
        versions_by_key = dict(library_exam.problems)
        if duplicate_ids := [key for key in campaign.problems.values_list("key", flat=True) if key in versions_by_key]:
            raise InputError(
                f"{library_exam.key} cannot join the campaign, which has {format_list(duplicate_ids)} in another exam."
            )
        exam = campaign.exams.create(key=library_exam.key, cutoffs=library_exam.cutoffs)
        CampaignProblem.objects.bulk_create(
            CampaignProblem(campaign=campaign, exam=exam, key=key, version_id=version)
            for key, version in versions_by_key.items()
        )
        change.log(
            {
                "kind": EventKind.EXAM_ADDED,
                "exam": exam.key,
                "problems": list(versions_by_key.values()),
                "cutoffs": exam.cutoffs,
            }
        )
