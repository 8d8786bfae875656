"""Suggestions, grades and rulings. Their marks never change."""

from itertools import batched

from django.db import models
from django.utils import timezone

from benchmarks.marks import Marks, load_marks
from grading.models.campaigns import Campaign
from grading.models.exams import ProblemVersion
from grading.models.fields import ExactField, index_foreign_key
from grading.models.solutions import Solution
from grading.models.users import Person

MAX_NOTE_LENGTH = 10_000
HAS_COMMENT = models.Q(comment__gt="") | ~models.Q(item_comments={})


class Marking(models.Model):
    version = models.ForeignKey(ProblemVersion, models.PROTECT, db_index=False, related_name="+")
    marks = models.JSONField(help_text="Decimal strings, by item")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    @property
    def exact_marks(self) -> Marks:
        return load_marks(self.marks)


class Suggestion(Marking):
    solution = models.ForeignKey(Solution, models.PROTECT, related_name="suggestions", db_index=False)
    judge = models.TextField(help_text="The name of the judge, or of the panel")
    score = ExactField(null=True, help_text="Null when the judge failed or left it undecided.")
    option = models.PositiveSmallIntegerField(null=True)
    reasons = models.JSONField(default=dict)
    evidence = models.JSONField(default=dict, help_text="By item, [start, end, start, end, ...] of its passages")
    unsure = models.JSONField(default=list, help_text="The items that need a person's eye first")
    checks = models.JSONField(default=dict, help_text="By answer part, the checker's verdict, answer and reason")
    key_errors = models.JSONField(default=dict, help_text="By item, the error that the judge sees in the key or step")
    group = models.CharField(max_length=32, default="", help_text="Equal where the same sure answers settle the score.")
    error = models.TextField(default="")
    request = models.JSONField(default=dict, help_text="Prompt version and token use")
    import_number = models.PositiveIntegerField(null=True, help_text="That of the Import that stored it, if any.")
    reply = models.TextField(default="")
    needs_judge = models.BooleanField(default=False, help_text="The rules gave a score that a judge must confirm.")
    trial = models.BooleanField(default=False, help_text="It is not the pre-fill unless an event selects it.")
    selected = models.DateTimeField(null=True, help_text="When an event last selected it as the pre-fill")
    panel = models.JSONField(default=dict, help_text="For a panel's median, a PanelRecord")

    class Meta:
        indexes = [
            models.Index(fields=["solution", "judge", "version", "score"], name="suggestions_by_judge"),
            models.Index(fields=["id"], name="scores_to_confirm", condition=models.Q(needs_judge=True)),
        ]

    @property
    def item_rows(self) -> list[tuple[str, str, str]]:
        """The id, mark and reason of each marked item."""
        return [(item, mark, self.reasons.get(item, "")) for item, mark in self.marks.items()]

    @property
    def passages(self) -> dict[str, list[tuple[int, ...]]]:
        """By item id, the start and end offsets of each passage of the solution that is quoted as evidence."""
        return {item: list(batched(offsets, 2, strict=True)) for item, offsets in self.evidence.items()}


class Grade(Marking):
    class Kind(models.TextChoices):
        CONFIRMED = "confirmed", "confirmed the suggestion"
        CHANGED = "changed", "changed the suggestion"
        GROUP = "group", "confirmed the suggestion in a group"
        UNAIDED = "unaided", "had no suggestion"
        BLIND = "blind", "graded blind"
        REVISED = "revised", "revised their grade"
        OFFLINE = "offline", "graded offline"

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="grades", db_index=False)
    solution = models.ForeignKey(Solution, models.PROTECT, related_name="grades", db_index=False)
    grader = models.ForeignKey(Person, models.PROTECT, related_name="grades", db_index=False)
    revision = models.PositiveIntegerField()
    first = models.BooleanField(help_text="It revises no grade, so its author had seen nobody else's.")
    kind = models.CharField(max_length=16, choices=Kind)
    score = ExactField()
    import_number = models.PositiveIntegerField(null=True, help_text="That of the Import that stored it, if any.")
    comment = models.TextField(default="")
    item_comments = models.JSONField(default=dict, help_text="Comment text by item id")
    from_excerpts = models.BooleanField(db_default=False, default=False, help_text="The whole solution was not shown.")
    set_aside = models.BooleanField(default=False, help_text="By a reopening or a correction; it no longer counts.")
    set_aside_by = models.PositiveBigIntegerField(null=True, help_text="The event whose revert would restore it")
    suggestion = models.ForeignKey(
        Suggestion, models.PROTECT, null=True, db_index=False, related_name="+", help_text="The one they saw."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["solution", "grader", "revision"], name="one_grade_a_revision")]
        indexes = [
            models.Index(fields=["campaign", "id"], name="latest_grades"),
            models.Index(fields=["campaign", "grader", "id"], name="grades_by_grader"),
            index_foreign_key("grade", "suggestion"),
            models.Index(fields=["solution"], name="commented_grades", condition=HAS_COMMENT),
        ]

    @property
    def provenance(self) -> str:
        """How the grade was made, as the pages word it."""
        return self.get_kind_display() + ", from excerpts" * self.from_excerpts


class Ruling(Marking):
    solution = models.ForeignKey(Solution, models.PROTECT, related_name="rulings")
    adjudicator = models.ForeignKey(Person, models.PROTECT, related_name="rulings")
    score = ExactField()
    reason = models.TextField()
    grades = models.JSONField(help_text="The [grader id, revision] pairs that it rests on")
    own_grade = models.BooleanField(help_text="The adjudicator made one of those grades.")
    set_aside = models.BooleanField(default=False, help_text="By a reopening or a correction; it no longer counts.")
    set_aside_by = models.PositiveBigIntegerField(null=True, help_text="The event whose revert would restore it")

    class Meta:
        constraints = [models.CheckConstraint(name="ruling_has_a_reason", condition=~models.Q(reason=""))]
