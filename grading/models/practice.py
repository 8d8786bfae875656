from django.db import models

from grading.models.campaigns import Campaign
from grading.models.fields import ExactField
from grading.models.marks import Marking
from grading.models.solutions import Solution
from grading.models.users import Person


class PracticeGrade(Marking):
    """Marks that count for nothing. Their author has seen the final marks, and so may never grade the solution."""

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="practice_grades")
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="practice_grades", db_index=False)
    person = models.ForeignKey(Person, models.PROTECT, related_name="+", db_index=False)
    score = ExactField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["solution", "person"], name="one_practice_grade_each")]
