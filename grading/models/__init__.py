"""The database models. Writes are in `grading.actions`, and invariants are database constraints."""

from grading.models import summary_triggers
from grading.models.campaigns import Campaign, CampaignExam, CampaignProblem, Flag, Member, Role
from grading.models.claims import Claim, DisputeLease
from grading.models.events import Event
from grading.models.exams import Image, LibraryExam, ProblemVersion
from grading.models.imports import Import
from grading.models.jobs import Job
from grading.models.llm_runs import JudgeRun, JudgeTask
from grading.models.marks import Grade, Ruling, Suggestion
from grading.models.practice import PracticeGrade
from grading.models.sampling import SamplePlan
from grading.models.solutions import Solution, SolutionText
from grading.models.summaries import StaleAttempt, Summary
from grading.models.users import ApiToken, Person, SignInLink

__all__ = [
    "ApiToken",
    "Campaign",
    "CampaignExam",
    "CampaignProblem",
    "Claim",
    "DisputeLease",
    "Event",
    "Flag",
    "Grade",
    "Image",
    "Import",
    "Job",
    "JudgeRun",
    "JudgeTask",
    "LibraryExam",
    "Member",
    "Person",
    "PracticeGrade",
    "ProblemVersion",
    "Role",
    "Ruling",
    "SamplePlan",
    "SignInLink",
    "Solution",
    "SolutionText",
    "StaleAttempt",
    "Suggestion",
    "Summary",
    "summary_triggers",
]
