"""Runs of the rules, the judge and `solve`. These rows are the task queue; a Celery message only wakes a worker."""

from django.db import models
from django.utils import timezone

from grading.models.campaigns import Campaign
from grading.models.exams import ProblemVersion
from grading.models.fields import index_foreign_key
from grading.models.solutions import Solution


class JudgeRun(models.Model):
    class Kind(models.TextChoices):
        RULES = "rules"
        JUDGE = "judge"
        SOLVE = "solve"

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="runs")
    kind = models.CharField(max_length=8, choices=Kind)
    judge = models.TextField(help_text="The model that it asks, or the rules.")
    endpoint = models.CharField(max_length=64, help_text="A digest of the address and model that may do it.")
    attended = models.BooleanField(help_text="A command does it, and the server's workers leave it alone.")
    settings = models.JSONField(default=dict, help_text="What its replies depend on, such as the lead's guidance.")
    replaces = models.BigIntegerField(null=True, help_text="When judging again: the newest suggestion that it renews.")
    budget = models.BigIntegerField(null=True, help_text="In tokens.")
    created = models.DateTimeField(default=timezone.now)
    total = models.PositiveIntegerField(default=0)
    done = models.PositiveIntegerField(default=0)
    by_rules = models.PositiveIntegerField(default=0, help_text="Those of `done` whose score the rules settled.")
    failed = models.PositiveIntegerField(default=0)
    cut_off = models.PositiveIntegerField(default=0, help_text="Solver's replies that reached the length limit.")
    failures = models.JSONField(default=list, help_text="A solver's first few. A judge's are on its suggestions.")
    requests = models.PositiveIntegerField(default=0)
    prompt_tokens = models.BigIntegerField(default=0)
    cached_tokens = models.BigIntegerField(default=0)
    completion_tokens = models.BigIntegerField(default=0)
    waiting = models.BooleanField(default=False, help_text="For the provider's rate limit to lift.")
    stopped = models.TextField(default="", help_text="Why it ended early.")
    trial = models.BooleanField(default=False, help_text="Its suggestions do not change the pre-fill.")
    withdrawn = models.BooleanField(default=False, help_text="The solutions of this solve run were withdrawn.")

    @property
    def finished(self) -> int:
        return self.done + self.failed

    @property
    def unfinished_count(self) -> int:
        return self.total - self.finished

    @property
    def remaining(self) -> int:
        """The number of tasks that will still run: 0 if the run was stopped."""
        return 0 if self.stopped else self.unfinished_count

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


class JudgeTask(models.Model):
    """A pending suggestion for a solution, or a pending sample to generate. It is deleted when its result is stored."""

    run = models.ForeignKey(JudgeRun, models.CASCADE, related_name="tasks")
    solution = models.ForeignKey(Solution, models.DO_NOTHING, null=True, db_index=False, related_name="+")
    version = models.ForeignKey(ProblemVersion, models.PROTECT, null=True, db_index=False, related_name="+")
    sample = models.PositiveIntegerField(null=True)
    expires = models.DateTimeField(null=True, help_text="When its worker's lease ends.")

    class Meta:
        indexes = [index_foreign_key("task", "solution")]
        constraints = [
            models.CheckConstraint(
                name="a_solution_or_a_sample",
                condition=models.Q(solution__isnull=False) | models.Q(version__isnull=False, sample__isnull=False),
            )
        ]
