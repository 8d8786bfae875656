from decimal import Decimal

from django.db import models
from django.db.models import Q
from django.utils import timezone

from benchmarks.text import MAX_NAME_LENGTH
from grading.models.exams import ProblemVersion
from grading.models.fields import ExactField
from grading.models.users import Person


class Role(models.TextChoices):
    """Each role includes the permissions of the roles listed before it."""

    ANNOTATOR = "annotator"
    ADJUDICATOR = "adjudicator"
    LEAD = "lead"


class WholeSolutions(models.TextChoices):
    """The grades that must be made from the whole solution, and not from excerpts."""

    NONE = "none", "No grade"
    SECOND = "second", "The second grade"
    ALL = "all", "Every grade"


class Campaign(models.Model):
    name = models.CharField(max_length=MAX_NAME_LENGTH, unique=True)
    notice = models.TextField(default="", help_text="Shown on each of its pages, and kept in its exports.")
    seed = models.CharField(max_length=32)
    double_share = ExactField(default=Decimal(1))
    blind_share = ExactField(default=Decimal("0.1"))
    whole_solutions = models.CharField(max_length=8, choices=WholeSolutions, db_default="none", default="none")
    settles_medals = models.BooleanField(default=False, help_text="The queue holds only what the sampler draws.")
    guidance = models.TextField(default="", help_text="A lead's addition to the judge's prompt.")
    judges = models.JSONField(default=list, help_text="The judges chosen to pre-fill; empty if the latest run does.")
    selection_cursor = models.BigIntegerField(null=True, help_text="While `judges` is applied: the last solution's id.")
    closed = models.BooleanField(default=False, help_text="Its marks can no longer change.")
    archived = models.BooleanField(db_default=False, help_text="It is closed, and listed apart on the home page.")
    draw_names = models.JSONField(default=dict, help_text="For each renamed model, the name that its draws hash.")
    discarded_plan_number = models.PositiveIntegerField(
        default=0, help_text="The highest of any discarded sample plan."
    )
    policy_lease = models.DateTimeField(null=True, help_text="Set while solutions lag behind `double_share`.")
    created = models.DateTimeField(default=timezone.now)
    log_length = models.PositiveBigIntegerField(default=0)
    log_head = models.CharField(max_length=64, default="")

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="shares_within_0_and_1",
                condition=Q(double_share__gte=0, double_share__lte=1, blind_share__gte=0, blind_share__lte=1),
            )
        ]

    def get_draw_name(self, model: str) -> str:
        """Return the name that the draws of `model` hash: the one that it had before any rename."""
        name: str = self.draw_names.get(model, model)
        return name


class Member(models.Model):
    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="members", db_index=False)
    person = models.ForeignKey(Person, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)
    bookmark = models.BigIntegerField(default=0, help_text="The place in the queue that they have reached.")
    exams = models.JSONField(default=list, help_text="The ids of the CampaignExams that they grade; empty for all.")
    reviews_by_item = models.BooleanField(db_default=True, default=True, help_text="False: one solution at a time.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign", "person"], name="one_role_each")]

    def has_role(self, role: Role) -> bool:
        """Return whether the member's role is `role` or a higher one."""
        return Role.values.index(self.role) >= Role.values.index(role)

    @property
    def is_lead(self) -> bool:
        return self.has_role(Role.LEAD)

    @property
    def can_adjudicate(self) -> bool:
        return self.has_role(Role.ADJUDICATOR)


class CampaignExam(models.Model):
    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="exams", db_index=False)
    key = models.CharField(max_length=MAX_NAME_LENGTH)
    cutoffs = models.JSONField(null=True)
    cutoffs_source = models.TextField(default="", help_text="Where a lead took them from; empty for the dataset's.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign", "key"], name="one_edition_of_an_exam")]


class CampaignProblem(models.Model):
    """The version of a problem that a campaign grades. Ids ascend in the exam's order."""

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="problems", db_index=False)
    exam = models.ForeignKey(CampaignExam, models.PROTECT, related_name="problems")
    key = models.CharField(max_length=MAX_NAME_LENGTH)
    version = models.ForeignKey(ProblemVersion, models.PROTECT, related_name="+")
    note = models.TextField(default="", help_text="A lead's marking note, which every grader of the problem sees.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign", "key"], name="one_version_of_a_problem")]


class Flag(models.Model):
    """A member's report of an error in a problem, its key or its scheme."""

    problem = models.ForeignKey(CampaignProblem, models.PROTECT, related_name="flags")
    person = models.ForeignKey(Person, models.PROTECT, related_name="+")
    text = models.TextField()
    created = models.DateTimeField(default=timezone.now)
    resolved = models.BooleanField(default=False)
