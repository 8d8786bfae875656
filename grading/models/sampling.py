from datetime import datetime
from typing import Self

from django.db import models

from benchmarks.estimates.plans import Plan, PlanEntry
from benchmarks.text import MAX_NAME_LENGTH
from grading.models.campaigns import CampaignExam


class SamplePlan(models.Model):
    """The current sample plan of one attempt (one model on one exam). Earlier plans are only in the log."""

    exam = models.ForeignKey(CampaignExam, models.PROTECT, related_name="plans", db_index=False)
    model = models.CharField(max_length=MAX_NAME_LENGTH)
    number = models.PositiveIntegerField()
    round = models.PositiveSmallIntegerField()
    last_drawn = models.DateTimeField()
    extras = models.JSONField(help_text="[problem, sample] pairs")
    pins = models.JSONField(help_text="Each Pin's fields, then the round that draws it")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["exam", "model"], name="one_plan_a_sitting")]

    @classmethod
    def from_plan(cls, exam_id: int, model: str, plan: Plan, last_drawn: datetime) -> Self:
        """Return an unsaved row for `plan`."""
        return cls(
            exam_id=exam_id,
            model=model,
            number=plan.number,
            round=plan.round,
            last_drawn=last_drawn,
            extras=sorted(plan.extras),
            pins=[[*entry.dump(), draw_round] for entry, draw_round in plan.pins.values()],
        )

    @property
    def plan(self) -> Plan:
        entries = {(row[0], row[1]): (PlanEntry.load(row[:-1]), row[-1]) for row in self.pins}
        return Plan(self.number, entries, self.round, frozenset(map(tuple, self.extras)))
