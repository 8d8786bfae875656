"""Forms for the practice pages."""

from grading.web.forms.base import InputForm, TextField
from grading.web.forms.grading import MarksField


class PracticeGradeForm(InputForm):
    mark = MarksField()
    version = TextField()
