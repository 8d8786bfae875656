from typing import Any

from django.db import models
from django.db.models import Q

from grading.models.append_only import AppendOnly
from grading.models.campaigns import Campaign
from grading.models.marks import Suggestion

FILTER_COLUMNS = ("kind", "actor", "person", "solution")
SUGGESTION_COLUMNS = {
    "judge": Suggestion.judge.field.name,
    "marks": Suggestion.marks.field.name,
    "score": Suggestion.score.field.name,
    "option": Suggestion.option.field.name,
    "reasons": Suggestion.reasons.field.name,
    "evidence": Suggestion.evidence.field.name,
    "unsure": Suggestion.unsure.field.name,
    "checks": Suggestion.checks.field.name,
    "key_errors": Suggestion.key_errors.field.name,
    "group": Suggestion.group.field.name,
    "error": Suggestion.error.field.name,
    "request": Suggestion.request.field.name,
    "needs_judge": Suggestion.needs_judge.field.name,
    "trial": Suggestion.trial.field.name,
    "panel": Suggestion.panel.field.name,
}
"""The field of Suggestion for each key of a `suggestion.made` event. The keys are frozen."""


def format_solution_tag(problem: str, model: str, sample: int) -> str:
    """Return the value of `Event.solution`. The format is frozen, because existing rows cannot be updated."""
    return f"{problem}, {model}, sample {sample}"


def build_filter_values(kind: str, actor: int | None, data: dict[str, Any]) -> tuple[object, ...]:
    """Return an event's values for `FILTER_COLUMNS`."""
    person = data.get("grader") or data.get("person")
    solution = format_solution_tag(*data["solution"]) if "solution" in data else None
    return kind, actor, None if person == actor else person, solution


class Event(models.Model):
    """One line of a campaign's audit log."""

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="events", db_index=False)
    number = models.PositiveBigIntegerField()
    line = models.TextField(help_text="The JSON that is hashed and exported; it names the previous line's hash.")

    # Copied from `line`, for filtering.
    kind = models.TextField()
    actor = models.BigIntegerField(null=True)
    person = models.BigIntegerField(null=True, help_text="Whom it is about, if that is not the actor.")
    solution = models.TextField(null=True)  # noqa: DJ001 (null keeps it out of the index)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["campaign", "number"], name="log_never_forks"),
            AppendOnly(name="log_is_append_only", key=["campaign_id", "number"]),
        ]
        indexes = [
            models.Index(fields=["campaign", "kind", "number"], name="log_by_kind"),
            models.Index(
                fields=["campaign", "actor", "number", "kind"], name="log_by_actor", condition=Q(actor__isnull=False)
            ),
            models.Index(
                fields=["campaign", "person", "number", "kind"], name="log_by_person", condition=Q(person__isnull=False)
            ),
            models.Index(
                fields=["campaign", "solution", "number"], name="log_by_solution", condition=Q(solution__isnull=False)
            ),
        ]
