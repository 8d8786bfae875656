"""Loads problems and exams as the dataclasses that `benchmarks` scores."""

from collections import defaultdict

from django.db.models import Case, Count, Q, QuerySet, When

from benchmarks.errors import InputError, format_list, quote_value
from benchmarks.exam import Cutoffs, Exam, Problem
from benchmarks.registry import get_exam_position
from benchmarks.text import clean_name
from grading.models import Campaign, CampaignExam, CampaignProblem, Image, Solution
from grading.models.exams import load_problem, load_problems


def load_solution_problem(solution: Solution) -> Problem:
    """Return the campaign's current version of the problem that `solution` answers."""
    return load_problem(solution.problem.version_id)


def load_image(digest: str) -> bytes:
    return bytes(Image.objects.get(pk=digest).content)


def load_campaign_exams(campaign: Campaign) -> list[Exam]:
    """Return the exams of `campaign` that have problems, with its corrections and cutoffs, ordered by key."""
    rows = list(campaign.problems.order_by("id").values_list("exam_id", "version_id"))
    problems = defaultdict(list)
    for (exam_id, _), problem in zip(rows, load_problems(version for _, version in rows), strict=True):
        problems[exam_id].append(problem)
    exams = campaign.exams.filter(pk__in=list(problems)).order_by("key")
    return [Exam(exam.key, tuple(problems[exam.pk]), Cutoffs.load(exam.cutoffs)) for exam in exams]


def list_problems(campaign: Campaign) -> QuerySet[CampaignProblem]:
    """Return the problems of `campaign`, ordered by `open_flags` descending and then in exam order."""
    exam_keys = sorted(campaign.exams.values_list("key", flat=True), key=get_exam_position)
    exam_index = Case(*(When(exam__key=key, then=index) for index, key in enumerate(exam_keys)), default=0)
    problems = campaign.problems.annotate(open_flags=Count("flags", filter=Q(flags__resolved=False)))
    return problems.select_related("exam").order_by("-open_flags", exam_index.asc(), "id")


def get_campaign_exam(campaign: Campaign, key: str) -> CampaignExam:
    """Return the exam `key` of `campaign`, or raise an InputError that lists its exams."""
    if exam := campaign.exams.filter(key=clean_name(key, "exam's id")).first():
        return exam
    keys = sorted(campaign.exams.values_list("key", flat=True))
    hint = f"The exams are: {format_list(keys, 20)}." if keys else "There are none yet."
    raise InputError(f"The campaign has no exam {quote_value(key)}. {hint}")
