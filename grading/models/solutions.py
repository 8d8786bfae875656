import secrets

from django.db import models
from django.db.models import Q

from benchmarks.exam import SolutionKey
from benchmarks.scoring import State
from benchmarks.text import MAX_NAME_LENGTH
from grading.models.campaigns import Campaign, CampaignProblem
from grading.models.fields import ExactField, index_foreign_key


def generate_handle() -> str:
    return secrets.token_hex(8)


class SolutionText(models.Model):
    """A solution's text, in a separate table so that the queue and the results read only narrow rows.

    Within a campaign, text ids ascend with solution ids. Search relies on that order.
    """

    body = models.TextField()
    reasoning = models.TextField(default="", help_text="What the model thought first. It is shown, but not judged.")


class Solution(models.Model):
    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="solutions", db_index=False)
    problem = models.ForeignKey(CampaignProblem, models.PROTECT, related_name="solutions", db_index=False)
    model = models.CharField(max_length=MAX_NAME_LENGTH)
    sample = models.PositiveIntegerField()
    handle = models.CharField(
        max_length=24, help_text="Random, for addresses: ids follow the file's order, which gives models away."
    )
    text = models.ForeignKey(
        SolutionText, models.PROTECT, null=True, db_index=False, related_name="+", help_text="Null: no answer."
    )
    digest = models.CharField(max_length=64)
    place = models.BigIntegerField(help_text="In the queue: by problem, and at random within it.")
    needed = models.PositiveSmallIntegerField(help_text="Grades that the policy asks for.")
    options_shown = models.BooleanField(null=True, help_text="To the model; null when the problem has none.")
    import_number = models.PositiveIntegerField(null=True, help_text="That of the Import that stored it, if any.")
    resting = models.BooleanField(db_default=False, help_text="Out of the queue until the sampler draws it.")
    appeal = models.TextField(db_default="", default="", help_text="Why a lead sent it to adjudication, if one did.")

    # Derived from the grades and rulings. Only `actions.outcomes` writes these fields.
    graders = models.PositiveSmallIntegerField(default=0)
    state = models.CharField(max_length=8, default=State.OPEN.value)
    score = ExactField(null=True)
    settled_by = models.CharField(max_length=16, default="")
    option = models.PositiveSmallIntegerField(null=True, help_text="The one that the final marks say it chose.")

    suggestion = models.ForeignKey("Suggestion", models.PROTECT, null=True, db_index=False, related_name="+")
    suggested_score = ExactField(null=True)
    suggested_option = models.PositiveSmallIntegerField(null=True)
    group = models.CharField(max_length=32, db_default="", help_text="Its latest suggestion's.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["problem", "model", "sample"], name="one_solution_a_sample"),
            models.UniqueConstraint(fields=["handle"], name="one_solution_a_handle"),
            models.CheckConstraint(
                name="scored_only_when_final",
                condition=Q(state="final", score__isnull=False) | (~Q(state="final") & Q(score__isnull=True)),
            ),
        ]
        indexes = [
            models.Index(fields=["campaign", "state", "resting", "place", "graders", "needed"], name="queue"),
            models.Index(
                fields=["campaign", "suggested_score", "suggestion", "text"],
                name="lacking_prefill",
                condition=Q(suggested_score=None),
            ),
            index_foreign_key("solution", "suggestion"),
        ]

    @property
    def key(self) -> SolutionKey:
        return SolutionKey(self.problem.key, self.model, self.sample)
