"""Stored aggregates of a campaign's tables, and the markers of those that are out of date.

Both tables are derived data that only triggers and `actions.summaries` write. They have no foreign keys, so that a
trigger never constrains the write that fires it.
"""

from django.db import models

from benchmarks.text import MAX_NAME_LENGTH

ALL_MODELS = ""
"""The `model` of the row that holds a section's totals for the campaign."""
MAX_PROBLEM_ID = 2**62


class Summary(models.Model):
    """One section of one model's aggregates."""

    campaign_id = models.BigIntegerField()
    section = models.CharField(max_length=32)
    model = models.CharField(max_length=MAX_NAME_LENGTH)
    # Text, because JSON columns and orjson do not keep integers of more than 64 bits.
    merged = models.TextField(help_text="JSON: the section's value over all exams")
    # A section of counts has a part for each CampaignProblem instead.
    parts = models.TextField(help_text="JSON: its value for each exam, by the id of the CampaignExam")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign_id", "section", "model"], name="one_summary_a_model")]


class StaleAttempt(models.Model):
    """Marks that the rows of one model on one exam have changed since their summaries were stored."""

    campaign_id = models.BigIntegerField()
    exam_id = models.BigIntegerField()
    model = models.CharField(max_length=MAX_NAME_LENGTH)
    change_count = models.BigIntegerField(help_text="It rises with each write, so that a refresh detects a race.")
    # An inclusive range that has the id of each CampaignProblem whose rows have changed. It may be empty.
    first_problem_id = models.BigIntegerField(db_default=0)
    last_problem_id = models.BigIntegerField(db_default=MAX_PROBLEM_ID)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["campaign_id", "model", "exam_id"], name="one_marker_an_attempt")
        ]
