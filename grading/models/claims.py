from django.db import models

from grading.models.campaigns import Member
from grading.models.fields import index_foreign_key
from grading.models.marks import Suggestion
from grading.models.solutions import Solution


class Claim(models.Model):
    """A member's lease on a solution. It is exclusive until it expires, and is deleted when they grade the solution."""

    solution = models.ForeignKey(Solution, models.CASCADE, related_name="claims", db_index=False)
    member = models.ForeignKey(Member, models.CASCADE, related_name="claims", db_index=False)
    expires = models.DateTimeField(db_index=True)
    skipped = models.BooleanField(default=False)
    ahead = models.BooleanField(default=False, help_text="Made ready, but not yet shown. Others can take it over.")
    batch = models.CharField(max_length=24, default="", help_text="Equal for claims that were handed out as a group.")
    blind = models.BooleanField()
    suggestion = models.ForeignKey(Suggestion, models.PROTECT, null=True, db_index=False, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["solution", "member"], name="one_claim_each")]
        indexes = [
            models.Index(fields=["member", "skipped", "ahead", "-expires", "id"], name="claims_in_resume_order"),
            models.Index(fields=["member", "batch", "skipped"], name="claims_of_a_batch"),
            index_foreign_key("claim", "suggestion"),
        ]


class DisputeLease(models.Model):
    """The dispute that an adjudicator has open. It sends others to another dispute, but never blocks their ruling."""

    member = models.OneToOneField(Member, models.CASCADE, related_name="+")
    solution = models.OneToOneField(Solution, models.CASCADE, related_name="+")
    expires = models.DateTimeField()
