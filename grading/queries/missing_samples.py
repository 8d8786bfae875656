"""The samples that a solve run still has to generate."""

from collections.abc import Sequence
from difflib import get_close_matches

from benchmarks.errors import InputError, format_list, quote_value
from benchmarks.exam import Problem
from grading.models import Campaign, LibraryExam, Solution
from grading.models.exams import load_problems

MissingSample = tuple[Problem, int]


def _load_exam_problems(campaign: Campaign | None, exam: str) -> list[Problem]:
    """Return the problems of `exam`: the corrected edition in `campaign` if it has one, or else the library's."""
    versions = (
        campaign.problems.filter(exam__key=exam).order_by("id").values_list("version", flat=True) if campaign else []
    )
    if versions:
        return load_problems(versions)
    if source := LibraryExam.objects.filter(key=exam).first():
        return load_problems(version for _, version in source.problems)
    keys = list(LibraryExam.objects.order_by("key").values_list("key", flat=True))
    hint = (
        f"Did you mean {format_list(get_close_matches(exam, keys, 1) or keys, 20)}?"
        if keys
        else "Import a benchmark first."
    )
    raise InputError(f"No imported exam is named {quote_value(exam)}. {hint}")


def list_missing_samples(
    campaign: Campaign | None, exams: Sequence[str], model: str, samples: int
) -> list[MissingSample]:
    """Return the (problem, sample number) pairs up to `samples` for which `model` has no solution.

    The pairs are ordered by problem, so that the provider can cache the prompt. A recorded "no answer" counts as a
    solution.
    """
    solutions = Solution.objects.filter(problem__in=campaign.problems.all() if campaign else [], model=model)
    solved = set(solutions.values_list("problem__key", "sample"))
    return [
        (problem, sample)
        for exam in dict.fromkeys(exams)
        for problem in _load_exam_problems(campaign, exam)
        for sample in range(1, samples + 1)
        if (problem.id, sample) not in solved
    ]
